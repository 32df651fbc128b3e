//! A shell gives a pipeline or a list the exit code of its last part. This crate rewrites a command
//! so that a failure in any part counts.
//!
//! The result is plain POSIX shell for the shell that the user named. It does not use `pipefail`:
//! dash lacks that option, it turns `tests | head` into a false alarm and `! tests | grep FAIL`
//! into a false pass, and it does nothing for lists. Every part still runs as it would have. A
//! command is rewritten each time that it is started, and is stored and shown only as the user
//! wrote it.
//!
//! [`invocations`] reads a script for another purpose: to list the programs that it starts.

mod invocations;
mod kind;
mod programs;
mod purpose;
mod rewrite;
mod script;
mod script_arguments;
mod syntax;
mod words;

use countersign_core::Result;
use countersign_core::command::CommandLine;

pub use invocations::{EXAMINERS, Invocation, invocations};
pub use programs::program_name;
pub use purpose::Purpose;
pub use script_arguments::{Dialect, scripts_in};
pub use words::{TextPart, placeholder, split_at_placeholders};

/// The arguments with which to start `command`. Refuses one whose failures cannot be made to count.
pub fn strict_argv(command: &CommandLine, purpose: Purpose) -> Result<Vec<String>> {
    strict_words(command.argv(), purpose).map_err(|error| error.within(format!("`{command}`")))
}

/// Rewrites a program and its arguments so that every failure counts. Only the words that a shell
/// will run as its script are changed.
pub fn strict_words(words: &[String], purpose: Purpose) -> Result<Vec<String>> {
    rewrite::rewrite_words(words, purpose, 0)
}
