//! Scans an HTML document, whose end tags may be left out.
//!
//! Its front matter is its `<meta>` tags and the definition list above its first section.

use std::ops::Range;

use countersign_source::prose::Markup;
use html5gum::{DefaultEmitter, Token, Tokenizer};

use super::scan::{Heading, Scan, normalize_title, plain_text};

/// The terms of that definition list that are short for a key of front matter.
const SHORT_KEYS: [(&str, &str); 3] = [
    ("artifact", "artifact_contract"),
    ("readiness", "artifact_readiness"),
    ("source", "product_contract_source"),
];
/// The elements that are one block, whatever they hold.
const ITEMS: [&str; 4] = ["li", "tr", "dt", "dd"];
/// The elements that are a block if they are outside any item.
const BLOCKS: [&str; 4] = ["p", "div", "blockquote", "section"];
/// The other elements that matter to the structure.
const OTHERS: [&str; 12] =
    ["ul", "ol", "dl", "table", "main", "body", "h1", "h2", "h3", "h4", "h5", "h6"];
/// Elements that lie deeper than this count as a part of the one around them.
const DEEPEST: usize = 64;

/// The state of a scan between two tags.
struct HtmlScanner<'a> {
    text: &'a str,
    scan: Scan,
    /// The name and the start of each open element, the outermost first.
    open: Vec<(&'static str, usize)>,
    /// The latest `<dt>` of the front matter, which is the key for the next `<dd>`.
    term: String,
}

pub(super) fn scan(text: &str) -> Scan {
    let mut emitter = DefaultEmitter::<usize>::new_with_span();
    emitter.naively_switch_states(true);
    let scan = Scan { end: text.len(), ..Scan::default() };
    let mut scanner = HtmlScanner { text, scan, open: Vec::new(), term: String::new() };
    for token in Tokenizer::new_with_emitter(text, emitter).flatten() {
        match token {
            Token::StartTag(tag) if tag.name.as_slice() == b"meta" => {
                let attribute = |name: &[u8]| {
                    Some(String::from_utf8_lossy(&tag.attributes.get(name)?.value).into_owned())
                };
                if let (Some(key), Some(value)) = (attribute(b"name"), attribute(b"content")) {
                    scanner.scan.keys.insert(key, value);
                }
            }
            Token::StartTag(tag) => scanner.start_tag(&tag.name, tag.span.start),
            Token::EndTag(tag) => scanner.end_tag(&tag.name, tag.span.start..tag.span.end),
            _ => {}
        }
    }
    scanner.close_from(0, text.len()..text.len());
    scanner.scan
}

impl HtmlScanner<'_> {
    /// Opens an element. That ends any open paragraph, and an item ends the item before it.
    fn start_tag(&mut self, name: &[u8], start: usize) {
        let mut known = ITEMS.into_iter().chain(BLOCKS).chain(OTHERS);
        let Some(name) = known.find(|known| known.as_bytes() == name) else { return };
        let is_ended = |open: &str| open == "p" || (ITEMS.contains(&open) && ITEMS.contains(&name));
        let ended = self.open.iter().rev().take_while(|(open, _)| is_ended(open)).count();
        self.close_from(self.open.len() - ended, start..start);
        if self.open.len() < DEEPEST {
            self.open.push((name, start));
        }
    }

    /// Closes the innermost element called `name`, and first those inside it that are still open.
    fn end_tag(&mut self, name: &[u8], tag: Range<usize>) {
        if let Some(depth) = self.open.iter().rposition(|(open, _)| open.as_bytes() == name) {
            self.close_from(depth + 1, tag.start..tag.start);
            self.close_from(depth, tag);
        }
    }

    /// Closes the open elements from `depth` on. `end_tag` is empty where it was left out.
    fn close_from(&mut self, depth: usize, end_tag: Range<usize>) {
        while self.open.len() > depth
            && let Some((name, start)) = self.open.pop()
        {
            if matches!(name, "main" | "body") {
                self.scan.end = self.scan.end.min(end_tag.start);
            }
            self.add_element(name, start..end_tag.end);
        }
    }

    fn add_element(&mut self, name: &'static str, span: Range<usize>) {
        let scan = &mut self.scan;
        let words = || plain_text(self.text, &span, Markup::Html);
        let is_in_front_matter = scan.front_matter.is_empty()
            && scan.headings.last().is_none_or(|heading| heading.level == 1);
        match name.as_bytes() {
            [b'h', digit] => {
                let level = usize::from(digit - b'0');
                scan.headings.push(Heading { level, title: words(), span: span.clone() });
            }
            b"dt" if is_in_front_matter => self.term = normalize_title(&words()).replace(' ', "_"),
            b"dd" if is_in_front_matter => {
                let known = SHORT_KEYS.iter().find(|(short, _)| *short == self.term);
                let key = known.map_or(self.term.as_str(), |(_, key)| key);
                scan.keys.insert(key.to_owned(), words());
            }
            b"dl" if is_in_front_matter => scan.front_matter = span.clone(),
            _ => {}
        }
        let is_in_item = self.open.iter().any(|(open, _)| ITEMS.contains(open));
        if ITEMS.contains(&name) || (BLOCKS.contains(&name) && !is_in_item) {
            scan.blocks.push(span);
        }
    }
}
