//! A document's structure: its front matter, its sections, and the text that is never edited.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::LazyLock;

use countersign_source::prose::{Markup, Prose};
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

mod html;

pub(super) const DEFERRED: &str = "Deferred / Open Questions";
pub(super) static SETTLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\((?:[*_ ]|<\w+>)*session-settled:").expect("it compiles"));

/// Of a heading or a value, no more is read.
const LONGEST_TITLE: usize = 2000;

#[derive(Default)]
pub(super) struct Outline {
    pub(super) keys: BTreeMap<String, String>,
    pub(super) front_matter: Range<usize>,
    pub(super) sections: Vec<Section>,
    pub(super) settled: Vec<Range<usize>>,
    /// Where text can be added at the end.
    pub(super) end: usize,
}

pub(super) struct Section {
    pub(super) level: usize,
    pub(super) title: String,
    /// With its heading and its subsections.
    pub(super) span: Range<usize>,
}

/// Only the words, so that two spellings of a title are equal.
pub(super) fn words(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

fn shown(text: &str, span: &Range<usize>, markup: Markup) -> String {
    let end = text.floor_char_boundary(span.end.min(span.start + LONGEST_TITLE));
    Prose::new(&text[span.start..end], markup).text.trim().to_owned()
}

impl Outline {
    pub(super) fn of(text: &str, markup: Markup) -> Self {
        let mut outline = Self { end: text.len(), ..Self::default() };
        let mut blocks = match markup {
            Markup::Html => outline.read_html(text),
            _ => outline.read_markdown(text),
        };
        // Until now, a section's span is its heading's.
        let headings: Vec<_> = outline.sections.iter().map(|it| it.span.clone()).collect();
        let mut next = [outline.end; 7];
        for section in outline.sections.iter_mut().rev() {
            section.span.end = next[section.level].max(section.span.end);
            next[section.level..].fill(section.span.start);
        }
        let mut marks: BTreeSet<usize> = SETTLED.find_iter(text).map(|mark| mark.start()).collect();
        let mut holds_mark =
            |span: &Range<usize>| marks.extract_if(span.clone(), |_| true).count() > 0;
        let marked =
            headings.iter().zip(&outline.sections).filter(|(heading, _)| holds_mark(heading));
        outline.settled = marked.map(|(_, section)| section.span.clone()).collect();
        // A mark belongs to the smallest block around it, or else to its line.
        blocks.sort_by_key(Range::len);
        let lines = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end - line.len()..*end)
        });
        outline.settled.extend(blocks.into_iter().chain(lines).filter(holds_mark));
        outline
    }

    pub(super) fn deferred(&self) -> Option<&Section> {
        self.sections.iter().rfind(|it| it.level == 2 && words(&it.title) == words(DEFERRED))
    }

    fn add_heading(&mut self, level: usize, text: &str, span: Range<usize>, markup: Markup) {
        self.sections.push(Section { level, title: shown(text, &span, markup), span });
    }

    /// Gives the list items, the table rows, and the paragraphs outside them.
    fn read_markdown(&mut self, text: &str) -> Vec<Range<usize>> {
        self.read_front_matter(text);
        let (body, mut blocks, mut in_item_until) = (self.front_matter.end, Vec::new(), 0);
        for (event, span) in
            Parser::new_ext(&text[body..], Options::ENABLE_TABLES).into_offset_iter()
        {
            let span = body + span.start..body + span.end;
            match event {
                Event::Start(Tag::Heading { level, .. }) => {
                    self.add_heading(level as usize, text, span, Markup::Markdown)
                }
                Event::Start(Tag::Item | Tag::TableRow) => {
                    in_item_until = in_item_until.max(span.end);
                    blocks.push(span);
                }
                Event::Start(Tag::Paragraph) if span.start >= in_item_until => blocks.push(span),
                _ => {}
            }
        }
        blocks
    }

    /// Each key is read by itself, as one title with a colon would make all of it invalid YAML.
    fn read_front_matter(&mut self, text: &str) {
        let blank = text.len() - text.trim_start().len();
        let mut lines = text[blank..].split_inclusive('\n');
        let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else { return };
        let (mut end, mut entries) = (blank + opening.len(), Vec::<String>::new());
        for line in lines {
            end += line.len();
            if matches!(line.trim_end(), "---" | "...") {
                self.front_matter = 0..end;
                self.keys = entries.iter().filter_map(|entry| key_and_value(entry)).collect();
                return;
            }
            match entries.last_mut().filter(|_| line.starts_with([' ', '\t', '-', '\n'])) {
                Some(entry) => *entry += line,
                None => entries.push(line.to_owned()),
            }
        }
    }
}

/// Of a list, the value is the first item.
fn key_and_value(entry: &str) -> Option<(String, String)> {
    let (key, rest) = entry.split_once(':')?;
    let events: Result<Vec<_>, _> = saphyr_parser::Parser::new_from_str(entry).collect();
    let value = match events {
        Ok(events) => {
            let mut scalars = events.into_iter().filter_map(|(event, _)| match event {
                saphyr_parser::Event::Scalar(text, ..) => Some(text),
                _ => None,
            });
            scalars.nth(1)?.trim().to_owned()
        }
        Err(_) => rest.trim().to_owned(),
    };
    let is_set = !matches!(&*value, "" | "~" | "null");
    is_set.then(|| (key.trim().trim_matches(['"', '\'']).to_owned(), value))
}
