//! Reports to look at. Each kind of work becomes a [`Page`] of plain text, and only the two renderers
//! make markup, so nothing that a model, a file or a log says can become any.

pub(crate) mod campaign;
pub(crate) mod change;
mod charts;
mod diff;
pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod review;
pub(crate) mod run;
pub(crate) mod team;

use self::charts::{Plot, Timeline};
use self::diff::FileDiff;

/// Each report starts with it, so that one may replace another and nothing else.
pub(crate) const MARK: &str = "<!-- Countersign report -->";

pub(crate) struct Page {
    /// Such as `PASS`.
    pub(crate) status: String,
    pub(crate) tone: Tone,
    pub(crate) title: String,
    /// What it is a report of.
    pub(crate) subject: String,
    pub(crate) blocks: Vec<Block>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

pub(crate) enum Block {
    Section(String, Vec<Block>),
    /// With a summary, and shut unless its tone is bad.
    Fold(Tone, String, Vec<Block>),
    Text(String),
    Facts(Vec<(String, String)>),
    List(Vec<String>),
    /// A row's tone is its first cell's.
    Table(&'static [&'static str], Vec<(Tone, Vec<String>)>),
    Log(String),
    /// The steps that were taken, each with how it ended.
    Path(Vec<(Tone, String, String)>),
    Diff(Vec<FileDiff>),
    Image {
        caption: String,
        media_type: String,
        bytes: Vec<u8>,
    },
    Timeline(Timeline),
    Plot(Plot),
}

impl Tone {
    pub(crate) fn of(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}

impl Block {
    fn is_empty(&self) -> bool {
        match self {
            Self::Section(_, blocks) => blocks.iter().all(Self::is_empty),
            Self::Text(text) | Self::Log(text) => text.is_empty(),
            Self::Facts(facts) => facts.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Table(_, rows) => rows.is_empty(),
            Self::Path(steps) => steps.is_empty(),
            Self::Diff(files) => files.is_empty(),
            Self::Fold(..) | Self::Image { .. } | Self::Timeline(_) | Self::Plot(_) => false,
        }
    }
}

fn section(title: &str, blocks: impl IntoIterator<Item = Block>) -> Block {
    Block::Section(title.to_owned(), blocks.into_iter().collect())
}

/// Without those that have nothing to say.
fn facts<'a>(all: impl IntoIterator<Item = (&'a str, Option<String>)>) -> Block {
    let said = all.into_iter().filter_map(|(label, text)| Some((label.to_owned(), text?)));
    Block::Facts(said.filter(|(_, text)| !text.is_empty()).collect())
}

/// The first `most` rows, and a line that counts the rest.
fn table(
    head: &'static [&'static str],
    rows: impl IntoIterator<Item = (Tone, Vec<String>)>,
    most: usize,
    rest: &str,
) -> [Block; 2] {
    let mut rows = rows.into_iter();
    let shown = Block::Table(head, rows.by_ref().take(most).collect());
    [
        shown,
        Block::Text(
            Some(rows.count())
                .filter(|more| *more > 0)
                .map(|more| format!("And {more} more, {rest}."))
                .unwrap_or_default(),
        ),
    ]
}
