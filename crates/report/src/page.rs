//! The contents of a report. Every string in a page is plain text, and may come from anyone.

use crate::chart::{Plot, Timeline};
use crate::diff::AnnotatedFile;
use crate::tone::Tone;

/// The comment at the start of an HTML or pull request report. A report may replace a file that
/// starts with it, and no other file.
pub const MARKER: &str = "<!-- Countersign report -->";

/// A whole report.
pub struct Page {
    /// The result in one word, such as `PASS`.
    pub status: String,
    pub tone: Tone,
    pub title: String,
    /// The work that is reported on, such as `run` and its id.
    pub subject: String,
    pub blocks: Vec<Block>,
}

/// A part of a page. Renderers leave out the blocks that are empty, so builders need not check.
pub enum Block {
    Section {
        title: String,
        blocks: Vec<Block>,
    },
    /// A part that the reader can open and close. It starts open only if its tone is bad.
    Details {
        tone: Tone,
        summary: String,
        blocks: Vec<Block>,
    },
    Text(String),
    Facts(Facts),
    List(Vec<String>),
    Table(Table),
    /// A command's output, whose lines and spacing are kept.
    Log(String),
    /// The steps that a run took through its graph.
    Path(Vec<PathStep>),
    Diff(Vec<AnnotatedFile>),
    Image {
        caption: String,
        media_type: String,
        bytes: Vec<u8>,
    },
    Timeline(Timeline),
    Plot(Plot),
}

impl Block {
    pub fn section(title: impl Into<String>, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self::Section { title: title.into(), blocks: blocks.into_iter().collect() }
    }

    pub fn details(
        tone: Tone,
        summary: impl Into<String>,
        blocks: impl IntoIterator<Item = Block>,
    ) -> Self {
        Self::Details { tone, summary: summary.into(), blocks: blocks.into_iter().collect() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Section { blocks, .. } => blocks.iter().all(Self::is_empty),
            Self::Text(text) | Self::Log(text) => text.is_empty(),
            Self::Facts(facts) => facts.0.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Table(table) => table.rows.is_empty(),
            Self::Path(steps) => steps.is_empty(),
            Self::Diff(files) => files.is_empty(),
            Self::Details { .. } | Self::Image { .. } | Self::Timeline(_) | Self::Plot(_) => false,
        }
    }
}

/// One step through a run's graph.
pub struct PathStep {
    pub tone: Tone,
    pub node: String,
    /// How the step ended. It is empty for the node at which the run stands.
    pub outcome: String,
}

/// A text with a short label.
pub struct Fact {
    pub label: String,
    pub text: String,
}

/// Labelled texts, in order. A label may be used more than once.
#[derive(Default)]
pub struct Facts(Vec<Fact>);

impl Facts {
    /// Adds a fact, unless its text is empty.
    pub fn add(&mut self, label: impl Into<String>, text: impl ToString) {
        let text = text.to_string();
        if !text.is_empty() {
            self.0.push(Fact { label: label.into(), text });
        }
    }

    /// Adds a fact if there is a text for it.
    pub fn add_optional(&mut self, label: impl Into<String>, text: Option<impl ToString>) {
        if let Some(text) = text {
            self.add(label, text);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Fact> {
        self.0.iter()
    }
}

/// Rows of text under fixed column names.
pub struct Table {
    pub(crate) columns: &'static [&'static str],
    pub(crate) rows: Vec<TableRow>,
}

/// One row of a table. Its tone colours its first cell.
pub(crate) struct TableRow {
    pub(crate) tone: Tone,
    pub(crate) cells: Vec<String>,
}

impl Table {
    pub fn new(columns: &'static [&'static str]) -> Self {
        Self { columns, rows: Vec::new() }
    }

    pub fn add(&mut self, tone: Tone, cells: impl Into<Vec<String>>) {
        self.rows.push(TableRow { tone, cells: cells.into() });
    }

    /// The first `max_rows` rows, followed by a line that counts the others and says where they
    /// are, such as "in report.json".
    pub fn truncated(mut self, max_rows: usize, where_the_rest_is: &str) -> Vec<Block> {
        if self.rows.len() <= max_rows {
            return vec![Block::Table(self)];
        }
        let more = self.rows.len() - max_rows;
        self.rows.truncate(max_rows);
        vec![Block::Table(self), Block::Text(format!("And {more} more, {where_the_rest_is}."))]
    }
}
