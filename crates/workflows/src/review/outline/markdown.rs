//! Scans a Markdown document and its YAML front matter.

use std::collections::BTreeMap;

use countersign_source::prose::Markup;
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::scan::{Heading, Scan, plain_text};

pub(super) fn scan(text: &str) -> Scan {
    let (body_start, keys) = read_front_matter(text).unwrap_or_default();
    let mut scan = Scan { keys, front_matter: 0..body_start, end: text.len(), ..Scan::default() };
    let mut item_end = 0;
    let parser = Parser::new_ext(&text[body_start..], Options::ENABLE_TABLES);
    for (event, span) in parser.into_offset_iter() {
        let span = body_start + span.start..body_start + span.end;
        match event {
            Event::Start(Tag::Heading { level, .. }) => {
                let title = plain_text(text, &span, Markup::Markdown);
                scan.headings.push(Heading { level: level as usize, title, span });
            }
            Event::Start(Tag::Item | Tag::TableRow) => {
                item_end = item_end.max(span.end);
                scan.blocks.push(span);
            }
            Event::Start(Tag::Paragraph) if span.start >= item_end => scan.blocks.push(span),
            _ => {}
        }
    }
    scan
}

/// Returns where the front matter ends, and its keys. Each key is parsed by itself, since one
/// title with a colon would make the whole of it invalid YAML.
fn read_front_matter(text: &str) -> Option<(usize, BTreeMap<String, String>)> {
    let start = text.len() - text.trim_start().len();
    let mut lines = text[start..].split_inclusive('\n');
    let opening = lines.next().filter(|line| line.trim_end() == "---")?;
    let mut end = start + opening.len();
    let mut entries = Vec::<String>::new();
    for line in lines {
        end += line.len();
        if matches!(line.trim_end(), "---" | "...") {
            return Some((end, entries.iter().filter_map(|entry| key_and_value(entry)).collect()));
        }
        let is_continuation = line.starts_with([' ', '\t', '-', '\n']);
        match entries.last_mut() {
            Some(entry) if is_continuation => *entry += line,
            _ => entries.push(line.to_owned()),
        }
    }
    None
}

/// Parses one entry of the front matter, unless its value is empty. A list gives its first item.
fn key_and_value(entry: &str) -> Option<(String, String)> {
    let (key, rest) = entry.split_once(':')?;
    let events: Result<Vec<_>, _> = saphyr_parser::Parser::new_from_str(entry).collect();
    let value = match events {
        Ok(events) => {
            let mut scalars = events.into_iter().filter_map(|(event, _)| match event {
                saphyr_parser::Event::Scalar(text, ..) => Some(text),
                _ => None,
            });
            // The first scalar is the key.
            scalars.nth(1)?.trim().to_owned()
        }
        Err(_) => rest.trim().to_owned(),
    };
    if matches!(value.as_str(), "" | "~" | "null") {
        return None;
    }
    Some((key.trim().trim_matches(['"', '\'']).to_owned(), value))
}
