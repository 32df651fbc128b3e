//! A shell gives a pipeline or a list the exit code of its last part. This crate rewrites a command
//! so that a failure in any part counts.
//!
//! The result is plain POSIX shell for the shell that the user named, so it needs no `pipefail`,
//! which dash lacks. Every part still runs as it would have. A command is rewritten each time that
//! it is started, and is stored and shown only as the user wrote it.

mod invocation;
mod programs;
mod rewrite;
mod script;
mod syntax;
mod words;

use countersign_core::command::CommandLine;
use countersign_core::task::GateSettings;
use countersign_core::{Code, Error, Result};

pub use invocation::{Dialect, scripts_in};
pub use words::{Part, placeholder, split_at_placeholders};

/// What a command's exit code is used for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It judges a change. So `tests || true` must fail when the tests do.
    Check,
    /// It does work, such as a setup or a shard, and may choose to ignore a failure.
    Work,
}

impl Purpose {
    /// The purpose of a command that runs under `terms`. One that they do not name is a check.
    pub fn of(command: &CommandLine, terms: &GateSettings) -> Self {
        let does_work = terms.setup.as_ref() == Some(command)
            || terms.action.as_ref().is_some_and(|action| action.command == *command);
        let is_check = terms.checks().any(|check| check == command);
        if does_work && !is_check { Self::Work } else { Self::Check }
    }
}

/// The arguments with which to start `command`. Refuses one whose failures cannot be made to count.
pub fn strict_argv(command: &CommandLine, purpose: Purpose) -> Result<Vec<String>> {
    strict_words(command.argv(), purpose).map_err(|error| error.within(format!("`{command}`")))
}

/// The same for a program and its arguments. Only those that are a shell's script are changed.
pub fn strict_words(words: &[String], purpose: Purpose) -> Result<Vec<String>> {
    strict_nested_words(words, purpose, 0)
}

/// `depth` is the number of shells that these words are inside of.
fn strict_nested_words(words: &[String], purpose: Purpose, depth: usize) -> Result<Vec<String>> {
    if purpose == Purpose::Check && programs::Call(words.to_vec()).finds_and_ignores_a_check() {
        return Err(refusal(
            "`find` ignores the exit code of an `-exec` that ends in `;`, unlike `+`",
        ));
    }
    let mut strict = words.to_vec();
    for (index, dialect) in scripts_in(words) {
        match dialect {
            Dialect::Posix => strict[index] = rewrite::rewrite(&words[index], purpose, depth)?,
            Dialect::Other if words[index].contains(['|', ';', '\n']) => {
                return Err(refusal(
                    "it has a pipeline or a list for a shell other than sh or bash",
                ));
            }
            Dialect::Other => {}
        }
    }
    Ok(strict)
}

fn refusal(reason: &str) -> Error {
    Error::new(
        Code::CommandCannotRun,
        format!("a part of it could fail unnoticed, as {reason}"),
        "Write it as plain `sh`, or move it into a script file that exits non-zero on any failure.",
    )
}
