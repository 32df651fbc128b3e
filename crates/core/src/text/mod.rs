//! Decoding bytes into text, and shortening and cleaning text, always on character boundaries.

mod encoding;

use serde::Serialize;
use serde_json::Value;

pub use self::encoding::{DecodeError, TextEncoding, decode, decode_lossy};
use crate::error::{Error, Result};

/// The start of `text`, at most `limit` bytes of it.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(limit)])
}

/// The end of `text`, at most `limit` bytes of it.
pub fn tail(text: &str, limit: usize) -> String {
    let text = text.trim();
    match text.len().checked_sub(limit) {
        Some(cut @ 1..) => format!("…{}", &text[text.ceil_char_boundary(cut)..]),
        _ => text.to_owned(),
    }
}

/// A length of time, to the precision that a person wants.
pub fn duration(secs: u64) -> String {
    match secs {
        ..60 => format!("{secs} s"),
        60..3600 => format!("{} min {} s", secs / 60, secs % 60),
        _ => format!("{} h {} min", secs / 3600, secs % 3600 / 60),
    }
}

/// The start and the end of a log, where test runners put what matters.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = text.trim();
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 4);
    let tail = text.ceil_char_boundary(text.len() - limit * 3 / 4);
    format!("{}\n[{} bytes left out]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Spells out the characters that could steer a terminal or reorder what it shows.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

/// A code fence that nothing in `text` can close.
pub fn fence(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

/// `text` as a Markdown code block that it cannot break out of.
pub fn fenced(text: &str) -> String {
    format!("{0}\n{1}\n{0}", fence(text), text.strip_suffix('\n').unwrap_or(text))
}

/// The candidate most like `word`, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate))
        .filter(|(likeness, _)| *likeness > 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A list for a sentence: the first `limit` items, then how many more there are.
pub fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The text of the JSON file that holds `value`, or an error if a path in it is not UTF-8.
///
/// Use this for a value with a path that has come from the user's disk or environment unchecked.
pub fn try_document(value: &impl Serialize) -> Result<String> {
    match serde_json::to_string_pretty(value) {
        Ok(json) => Ok(json + "\n"),
        Err(error) => Err(Error::invalid(
            format!("cannot be written as JSON: {error}"),
            "Use paths in UTF-8.",
        )),
    }
}

/// The text of the JSON file that holds `value`, whose paths are known to be UTF-8.
///
/// # Panics
/// If a path in `value` is not UTF-8. Where one could be, use [`try_document`].
pub fn document(value: &impl Serialize) -> String {
    try_document(value).expect("the value's paths were checked on the way in")
}

/// The name that an enum's variant has in JSON, so that messages and JSON cannot disagree.
pub fn name(variant: &impl Serialize) -> String {
    match serde_json::to_value(variant).unwrap_or_default() {
        Value::String(name) => name,
        other => other.to_string(),
    }
}

/// The [`name`] of an enum's variant, with spaces between its words.
pub fn in_words(variant: &impl Serialize) -> String {
    name(variant).replace('_', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chinese_text_is_cut_between_characters_at_every_limit() {
        let text = "发票的四舍五入".repeat(4);
        for limit in 0..text.len() {
            assert!(text.starts_with(shorten(&text, limit).trim_end_matches('…')));
            assert!(excerpt(&text, limit).contains("bytes left out"));
        }
    }

    #[test]
    fn quoted_text_cannot_close_its_fence() {
        assert_eq!(fenced("a\n````\nb\n"), "`````\na\n````\nb\n`````");
    }

    #[test]
    fn a_path_that_is_not_utf8_is_an_error() {
        use std::os::unix::ffi::OsStrExt;
        let path = std::path::Path::new(std::ffi::OsStr::from_bytes(b"caf\xe9"));
        assert_eq!(try_document(&path).unwrap_err().hint, "Use paths in UTF-8.");
    }

    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(printable("a\x1b[2J\r\u{202e}é\n"), "a\\u{1b}[2J\\r\\u{202e}é\n");
    }
}
