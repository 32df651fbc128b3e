//! Turns what the JSON and TOML parsers say into an error that a user can act on.
//!
//! Neither parser, nor serde, has types for the faults that we tell apart, so this is the one file
//! that reads their wording. The tests in the parent module fail if that wording changes.

use crate::Error;
use crate::text::{nearest, shorten};

/// Whether a parser's message says that it has stopped at its own limit on nesting.
pub(super) fn is_nesting_limit(message: &str) -> bool {
    message.contains("recurs")
}

/// A file that could not be parsed.
pub(super) struct InputFile<'a> {
    pub(super) name: &'a str,
    pub(super) text: &'a str,
}

impl InputFile<'_> {
    pub(super) fn json_error(&self, error: &serde_json::Error) -> Error {
        let message = error.to_string();
        let position = format!(" at line {} column {}", error.line(), error.column());
        self.error(error.line(), message.strip_suffix(&position).unwrap_or(&message))
    }

    pub(super) fn toml_error(&self, error: &toml::de::Error) -> Error {
        let before = error.span().and_then(|span| self.text.get(..span.start)).unwrap_or("");
        let mut explained = self.error(1 + before.matches('\n').count(), error.message());
        let table = before.lines().rfind(|line| line.starts_with('[') && line.contains(']'));
        if error.message().contains("map, expected a sequence") {
            explained.hint = "An item of a list has double brackets, as in [[models]].".into();
        } else if let Some(table) = table
            && error.message().starts_with("unknown field")
        {
            explained.hint += &format!(
                " A key that is not meant for {} goes above it.",
                shorten(table.trim(), 80)
            );
        }
        explained
    }

    /// The error for `problem` on `line`, which it quotes.
    pub(super) fn error(&self, line: usize, problem: &str) -> Error {
        let source = self.text.lines().nth(line.saturating_sub(1)).unwrap_or("");
        let source = shorten(source.trim_ascii(), 160);
        let (problem, hint) = spelling_help(problem)
            .unwrap_or_else(|| (shorten(problem.trim(), 300), likely_fix(&source).to_owned()));
        Error::invalid(format!("{}, line {line}: {problem}\n  {line} | {source}", self.name), hint)
    }
}

/// The problem and the hint for an unknown key or value. Serde words those as
/// ``unknown field `x`, expected one of `a`, `b` ``.
fn spelling_help(problem: &str) -> Option<(String, String)> {
    let nouns = [("unknown field", "key"), ("unknown variant", "value")];
    let (_, noun) = nouns.into_iter().find(|(start, _)| problem.starts_with(start))?;
    let mut quoted = problem.split('`').skip(1).step_by(2);
    let word = quoted.next()?;
    let known: Vec<&str> = quoted.collect();
    let mut hint = format!("The known {noun}s are: {}.", known.join(", "));
    if let Some(near) = nearest(word, known) {
        hint = format!("Did you mean `{near}`? {hint}");
    }
    Some((format!("unknown {noun} `{}`", shorten(word, 80)), hint))
}

/// A hint for a line with a syntax error. A parser says only what it expected, and some of what
/// pasting brings is hard to see.
fn likely_fix(line: &str) -> &'static str {
    if line.contains('\u{a0}') {
        "It has a no-break space. Type an ordinary one."
    } else if line.contains(['“', '”']) {
        "It has curly quotation marks. Type straight ones."
    } else if line.starts_with("```") {
        "Remove the Markdown code fence."
    } else if line.starts_with("//") {
        "JSON has no comments, and those of TOML start with #."
    } else {
        "Correct that line, then try again."
    }
}
