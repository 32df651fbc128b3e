//! A document's structure: its front matter, its sections, and the text that is never edited.

use std::collections::BTreeMap;
use std::ops::Range;

use countersign_source::prose::{Markup, Prose};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use pulldown_cmark::{Event, Options, Parser, Tag};

pub(super) const DEFERRED: &str = "Deferred / Open Questions";
pub(super) const SETTLED: &str = "(session-settled:";

/// What an HTML document's first definition list calls the keys of front matter.
const LABELS: [(&str, &str); 3] = [
    ("artifact", "artifact_contract"),
    ("readiness", "artifact_readiness"),
    ("source", "product_contract_source"),
];
const HTML_BLOCKS: [&str; 6] = ["p", "li", "tr", "dt", "dd", "dl"];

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
        blocks.sort_by_key(|block| block.start);
        for (at, _) in text.match_indices(SETTLED) {
            let titled = headings.partition_point(|heading| heading.end <= at);
            let section = headings.get(titled).filter(|heading| heading.contains(&at));
            let before = &blocks[..blocks.partition_point(|block| block.start <= at)];
            let line = || {
                let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                start..text[at..].find('\n').map_or(text.len(), |length| at + length)
            };
            outline.settled.push(match section {
                Some(_) => outline.sections[titled].span.clone(),
                None => before.iter().rfind(|it| it.contains(&at)).cloned().unwrap_or_else(line),
            });
        }
        outline
    }

    pub(super) fn deferred(&self) -> Option<&Section> {
        self.sections.iter().rfind(|it| it.level == 2 && words(&it.title) == words(DEFERRED))
    }

    fn add_heading(&mut self, level: usize, text: &str, span: Range<usize>, markup: Markup) {
        let title = Prose::new(&text[span.clone()], markup).text.trim().to_owned();
        self.sections.push(Section { level, title, span });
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

    fn read_html(&mut self, text: &str) -> Vec<Range<usize>> {
        let mut emitter = DefaultEmitter::<usize>::new_with_span();
        emitter.naively_switch_states(true);
        let (mut open, mut blocks) = (BTreeMap::<String, Vec<usize>>::new(), Vec::new());
        let (mut label, mut has_ended) = (String::new(), false);
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        for token in Tokenizer::new_with_emitter(text, emitter).flatten() {
            let tag = match token {
                Token::StartTag(tag) => {
                    let value = |key: &[u8]| tag.attributes.get(key).map(|it| string(&it.value));
                    if tag.name.as_slice() == b"meta" {
                        self.keys.extend(value(b"name").zip(value(b"content")));
                    }
                    open.entry(string(&tag.name)).or_default().push(tag.span.start);
                    continue;
                }
                Token::EndTag(tag) => tag,
                _ => continue,
            };
            let name = string(&tag.name);
            let Some(start) = open.get_mut(&name).and_then(Vec::pop) else { continue };
            let span = start..tag.span.end;
            let shown = || Prose::new(&text[span.clone()], Markup::Html).text.trim().to_owned();
            let is_at_top =
                self.front_matter.is_empty() && self.sections.last().is_none_or(|it| it.level == 1);
            match name.as_bytes() {
                [b'h', level @ b'1'..=b'6'] => {
                    self.add_heading(usize::from(level - b'0'), text, span.clone(), Markup::Html)
                }
                b"dt" if is_at_top => label = words(&shown()).replace(' ', "_"),
                b"dd" if is_at_top => {
                    let known = LABELS.iter().find(|(short, _)| *short == label);
                    self.keys.insert(known.map_or(&*label, |(_, key)| key).to_owned(), shown());
                }
                b"dl" if is_at_top => self.front_matter = span.clone(),
                b"main" | b"body" if !has_ended => (self.end, has_ended) = (tag.span.start, true),
                _ => {}
            }
            blocks.extend(HTML_BLOCKS.contains(&&*name).then_some(span));
        }
        blocks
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
