//! The outline of an HTML document, whose end tags may be left out.

use std::ops::Range;

use countersign_source::prose::Markup;
use html5gum::{DefaultEmitter, Token, Tokenizer};

use super::{Outline, shown, words};

/// What an HTML document's first definition list calls the keys of front matter.
const LABELS: [(&str, &str); 3] = [
    ("artifact", "artifact_contract"),
    ("readiness", "artifact_readiness"),
    ("source", "product_contract_source"),
];
/// Each is one item, whatever it holds.
const ITEMS: [&str; 4] = ["li", "tr", "dt", "dd"];
const BLOCKS: [&str; 4] = ["p", "div", "blockquote", "section"];
const OTHERS: [&str; 12] =
    ["ul", "ol", "dl", "table", "main", "body", "h1", "h2", "h3", "h4", "h5", "h6"];
/// Elements that lie deeper count as a part of the one around them.
const DEEPEST: usize = 64;

struct Reader<'a> {
    outline: &'a mut Outline,
    text: &'a str,
    /// Each open element, with its start.
    open: Vec<(&'static str, usize)>,
    blocks: Vec<Range<usize>>,
    label: String,
}

impl Outline {
    /// Gives the items, and the blocks outside them.
    pub(super) fn read_html(&mut self, text: &str) -> Vec<Range<usize>> {
        let mut emitter = DefaultEmitter::<usize>::new_with_span();
        emitter.naively_switch_states(true);
        let mut reader = Reader {
            outline: self,
            text,
            open: Vec::new(),
            blocks: Vec::new(),
            label: String::new(),
        };
        let known = |name: &[u8]| {
            ITEMS.into_iter().chain(BLOCKS).chain(OTHERS).find(|it| it.as_bytes() == name)
        };
        for token in Tokenizer::new_with_emitter(text, emitter).flatten() {
            match token {
                Token::StartTag(tag) if tag.name.as_slice() == b"meta" => {
                    let value = |key: &[u8]| {
                        Some(String::from_utf8_lossy(&tag.attributes.get(key)?.value).into_owned())
                    };
                    reader.outline.keys.extend(value(b"name").zip(value(b"content")));
                }
                Token::StartTag(tag) => {
                    known(&tag.name).into_iter().for_each(|it| reader.start(it, tag.span.start))
                }
                Token::EndTag(tag) => {
                    let depth = reader
                        .open
                        .iter()
                        .rposition(|(name, _)| name.as_bytes() == tag.name.as_slice());
                    if let Some(depth) = depth {
                        reader.close(depth + 1, tag.span.start..tag.span.start);
                        reader.close(depth, tag.span.start..tag.span.end);
                    }
                }
                _ => {}
            }
        }
        reader.close(0, text.len()..text.len());
        reader.blocks
    }
}

impl Reader<'_> {
    fn start(&mut self, name: &'static str, at: usize) {
        let is_ended = |open: &str| open == "p" || (ITEMS.contains(&open) && ITEMS.contains(&name));
        let depth =
            self.open.iter().rposition(|(open, _)| !is_ended(open)).map_or(0, |last| last + 1);
        self.close(depth, at..at);
        self.open.extend((self.open.len() < DEEPEST).then_some((name, at)));
    }

    /// Ends the elements from `depth` on, with the end tag at `tag`.
    fn close(&mut self, depth: usize, tag: Range<usize>) {
        while self.open.len() > depth
            && let Some((name, start)) = self.open.pop()
        {
            let (outline, span) = (&mut *self.outline, start..tag.end);
            let is_at_top = outline.front_matter.is_empty()
                && outline.sections.last().is_none_or(|it| it.level == 1);
            match name.as_bytes() {
                [b'h', level] => outline.add_heading(
                    usize::from(level - b'0'),
                    self.text,
                    span.clone(),
                    Markup::Html,
                ),
                b"dt" if is_at_top => {
                    self.label = words(&shown(self.text, &span, Markup::Html)).replace(' ', "_")
                }
                b"dd" if is_at_top => {
                    let known = LABELS.iter().find(|(short, _)| *short == self.label);
                    let key = known.map_or(&*self.label, |(_, key)| key);
                    outline.keys.insert(key.to_owned(), shown(self.text, &span, Markup::Html));
                }
                b"dl" if is_at_top => outline.front_matter = span.clone(),
                b"main" | b"body" => outline.end = outline.end.min(tag.start),
                _ => {}
            }
            let is_in_item = self.open.iter().any(|(open, _)| ITEMS.contains(open));
            self.blocks.extend(
                (ITEMS.contains(&name) || (BLOCKS.contains(&name) && !is_in_item)).then_some(span),
            );
        }
    }
}
