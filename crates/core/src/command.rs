//! Commands as users write them: an argument array, or a string.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// A program and its arguments. Never empty.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Words")]
pub struct CommandLine(Vec<String>);

/// A command before it is split.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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

/// The characters of `line` that a shell would act on.
fn operators(line: &str) -> impl Iterator<Item = char> {
    let (mut quote, mut escaped) = (None, false);
    line.trim().chars().filter(move |&c| {
        match (quote, c) {
            _ if std::mem::take(&mut escaped) => {}
            (Some(open), _) if open == c => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => escaped = true,
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => quote = Some(c),
            (None, _) => return "|&;<>()*?[~!\n".contains(c),
            _ => {}
        }
        false
    })
}

/// Whether a shell would do more with `line` than split it. Built-ins have no program to start.
fn uses_shell(line: &str) -> bool {
    let built_in = ["exit", "exec", "cd", ".", ":", "command"];
    operators(line).next().is_some()
        || line.split_whitespace().next().is_some_and(|word| built_in.contains(&word))
}

impl CommandLine {
    fn script(&self) -> Option<&str> {
        match self.0.as_slice() {
            [shell, flag, line] if shell == "sh" && flag == "-c" => Some(line),
            _ => None,
        }
    }

    /// The words as they are stored. `countersign_shell::strict_argv` gives those to start it with.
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
        match self.script() {
            Some(line) => out.write_str(line),
            None => out.write_str(
                &shlex::try_join(self.0.iter().map(String::as_str)).map_err(|_| fmt::Error)?,
            ),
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
