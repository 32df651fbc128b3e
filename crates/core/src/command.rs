//! Commands as users write them: an argument array, or a string.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A program and its arguments. Never empty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Words")]
pub struct CommandLine(Vec<String>);

/// A command before it is split.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a command: a string, or an array of strings")]
pub enum Words {
    Line(String),
    Array(Vec<String>),
}

impl Words {
    /// Splits a string as a shell would, but leaves operators and expansions as plain text.
    pub fn split(&self) -> Result<Vec<String>> {
        let words = match self {
            Self::Array(words) => words.clone(),
            Self::Line(line) => shlex::split(line).ok_or_else(|| {
                Error::invalid(format!("the command `{line}` has an unclosed quote"), "Close it.")
            })?,
        };
        if words.first().is_none_or(String::is_empty) || words.iter().any(|w| w.contains('\0')) {
            return Err(Error::invalid("a command is empty or holds a NUL", "Name a program."));
        }
        Ok(words)
    }
}

impl TryFrom<Words> for CommandLine {
    type Error = Error;

    fn try_from(words: Words) -> Result<Self> {
        let split = words.split()?;
        let assigns = split[0].split_once('=').is_some_and(|(name, _)| !name.contains('/'));
        Ok(Self(match words {
            Words::Line(line) if assigns || uses_shell(&line) => {
                vec!["sh".to_owned(), "-c".to_owned(), line]
            }
            _ => split,
        }))
    }
}

/// Whether a shell would do more with `line` than split it.
fn uses_shell(line: &str) -> bool {
    let mut quote = None;
    let mut chars = line.trim().chars();
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => drop(chars.next()),
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(c),
            (None, _) if "|&;<>()*?[~!\n".contains(c) => return true,
            _ => {}
        }
    }
    // Built-ins have no program to start.
    matches!(line.split_whitespace().next(), Some("exit" | "exec" | "cd" | "." | ":" | "command"))
}

impl CommandLine {
    pub fn argv(&self) -> &[String] {
        &self.0
    }
}

impl FromStr for CommandLine {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        Words::Line(line.to_owned()).try_into()
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_slice() {
            [shell, flag, line] if shell == "sh" && flag == "-c" => out.write_str(line),
            words => {
                let line = shlex::try_join(words.iter().map(String::as_str));
                out.write_str(&line.map_err(|_| fmt::Error)?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: &[&str]) {
        assert_eq!(line.parse::<CommandLine>().unwrap().argv(), expected);
    }

    #[test]
    fn plain_strings_are_split() {
        check("pytest -k 'a and (b)' \"x;y\"", &["pytest", "-k", "a and (b)", "x;y"]);
        check("go test ./... -count=1", &["go", "test", "./...", "-count=1"]);
    }

    #[test]
    fn operators_go_through_the_shell() {
        for line in ["a && b", "a | b", "a > f", "A=1 b", "a \"$B\"", "a *.py", "exit 1"] {
            check(line, &["sh", "-c", line]);
        }
    }

    #[test]
    fn broken_commands_are_refused() {
        for line in ["", "  ", "a 'b", "# a comment"] {
            assert!(line.parse::<CommandLine>().is_err(), "{line:?}");
        }
    }
}
