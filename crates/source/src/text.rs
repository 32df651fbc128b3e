//! Small helpers for the text of code.

use regex::Regex;

/// Compiles one of our own regular expressions, with `\w`, `\s` and `\b` read as ASCII. Their
/// Unicode tables take longer to compile than a small change takes to read.
pub(crate) fn compile_regex(pattern: &str) -> Regex {
    let ascii = pattern
        .replace(r"\w", "[[:word:]]")
        .replace(r"\s", "[[:space:]]")
        .replace(r"\b", r"(?-u:\b)");
    Regex::new(&ascii).expect("our own patterns compile")
}

/// The name that a chain of members and calls starts from: `it` in `it.each([1])`.
pub(crate) fn first_segment(chain: &str) -> &str {
    chain.split(['.', '(', '`', '<']).next().unwrap_or_default().trim()
}

/// The last name of a path: `c` in `a.b.c`, `a::b::c` or `a->b->c`.
pub(crate) fn last_segment(path: &str) -> &str {
    let path = path.rsplit("->").next().unwrap_or(path);
    path.rsplit(['.', ':']).next().unwrap_or(path).trim()
}

pub(crate) fn contains_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

pub(crate) fn starts_with_any(text: &str, starts: &[impl AsRef<str>]) -> bool {
    starts.iter().any(|start| text.starts_with(start.as_ref()))
}

pub(crate) fn ends_with_any(text: &str, endings: &[impl AsRef<str>]) -> bool {
    endings.iter().any(|ending| text.ends_with(ending.as_ref()))
}
