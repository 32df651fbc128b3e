//! Commands as users write them: an argument array, or a string.
//!
//! A string is split into words, unless it needs a shell. Then it becomes `sh -c STRING`.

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
        if words.first().is_none_or(String::is_empty)
            || words.iter().any(|word| word.contains('\0'))
        {
            return Err(Error::invalid("a command is empty or holds a NUL", "Name a program."));
        }
        Ok(words)
    }
}

impl TryFrom<Words> for CommandLine {
    type Error = Error;

    fn try_from(words: Words) -> Result<Self> {
        let argv = words.split()?;
        match words {
            Words::Line(line) if needs_shell(&line, &argv[0]) => {
                Ok(Self(vec!["sh".to_owned(), "-c".to_owned(), line]))
            }
            _ => Ok(Self(argv)),
        }
    }
}

/// The shell's own commands, which have no program to start.
const SHELL_BUILT_INS: &[&str] = &["exit", "exec", "cd", ".", ":", "command"];

/// The characters that a shell acts on only outside quotes.
const UNQUOTED_OPERATORS: &str = "|&;<>()*?[~!\n";

/// Whether a shell would do more with `line` than split it. `program` is its first word, unquoted.
fn needs_shell(line: &str, program: &str) -> bool {
    let sets_variable = program.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    let is_built_in =
        line.split_whitespace().next().is_some_and(|word| SHELL_BUILT_INS.contains(&word));
    sets_variable || is_built_in || has_operator(line)
}

/// Whether `line` has a character that a shell would act on, given the quotes around it.
fn has_operator(line: &str) -> bool {
    let mut open_quote = None;
    let mut characters = line.trim().chars();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (Some(quote), _) if quote == character => open_quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                // The escaped character means nothing to the shell.
                characters.next();
            }
            (_, '$' | '`') => return true,
            (None, '\'' | '"') => open_quote = Some(character),
            (None, _) if UNQUOTED_OPERATORS.contains(character) => return true,
            _ => {}
        }
    }
    false
}

impl CommandLine {
    /// The script, if the command is `sh -c SCRIPT`.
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
        if let Some(script) = self.script() {
            return out.write_str(script);
        }
        let line = shlex::try_join(self.0.iter().map(String::as_str)).map_err(|_| fmt::Error)?;
        out.write_str(&line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_argv(line: &str, expected: &[&str]) {
        assert_eq!(line.parse::<CommandLine>().unwrap().argv(), expected);
    }

    #[test]
    fn plain_strings_are_split() {
        assert_argv("pytest -k 'a and (b)' \"x;y\"", &["pytest", "-k", "a and (b)", "x;y"]);
        assert_argv("go test ./... -count=1", &["go", "test", "./...", "-count=1"]);
    }

    #[test]
    fn operators_go_through_the_shell() {
        for line in ["a && b", "a | b", "a > f", "A=1 b", "a \"$B\"", "a *.py", "exit 1"] {
            assert_argv(line, &["sh", "-c", line]);
        }
    }

    #[test]
    fn broken_commands_are_refused() {
        for line in ["", "  ", "a 'b", "# a comment"] {
            assert!(line.parse::<CommandLine>().is_err(), "{line:?}");
        }
    }
}
