//! What a command ends with: a summary for stderr, a result for stdout, and an exit code.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use countersign_core::text::{document, try_document};
use countersign_core::{Error, Result};
use serde::Serialize;

use crate::args::GlobalArgs;
use crate::results::CommandResult;
use crate::results::general::{ErrorResult, TextResult};
use crate::terminal::live;
use crate::terminal::print::say;

const EXIT_NEEDS_ATTENTION: u8 = 1;
const EXIT_INVALID_INPUT: u8 = 2;

/// When stdout gets the JSON result.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PrintJson {
    Always,
    UnlessTerminal,
}

impl From<&GlobalArgs> for PrintJson {
    fn from(global: &GlobalArgs) -> Self {
        if global.json { Self::Always } else { Self::UnlessTerminal }
    }
}

/// What a command has to show. It stands for success unless [`Self::succeeds_if`] says otherwise.
pub(crate) struct CommandOutput {
    /// An error here means that the result has a path which JSON cannot hold.
    stdout: Result<String>,
    summary: String,
    is_success: bool,
    /// Whether `stdout` is a file for another program, which is printed on a terminal too.
    is_file: bool,
}

impl CommandOutput {
    pub(crate) fn new(result: &impl CommandResult, summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..Self::message(result) }
    }

    /// An answer for the program that started a hidden command. It has no schema and no summary.
    pub(crate) fn message(message: &impl Serialize) -> Self {
        Self {
            stdout: try_document(message),
            summary: String::new(),
            is_success: true,
            is_file: false,
        }
    }

    /// A file for another program, printed as it is.
    pub(crate) fn file(text: String) -> Self {
        Self { stdout: Ok(text), summary: String::new(), is_success: true, is_file: true }
    }

    /// A file that is not JSON. With `--json` it is wrapped in a result.
    pub(crate) fn text_file(text: String, global: &GlobalArgs) -> Self {
        Self::file(if global.json { document(&TextResult { text }) } else { text })
    }

    /// The output of a server or a helper, which has used stdout for its own protocol.
    pub(crate) fn nothing() -> Self {
        Self::file(String::new())
    }

    pub(crate) fn succeeds_if(self, is_success: bool) -> Self {
        Self { is_success, ..self }
    }

    /// This output, or the error if its result could not be written as JSON.
    fn printable(self) -> Result<Self> {
        let stdout = self.stdout?;
        Ok(Self { stdout: Ok(stdout), ..self })
    }

    pub(crate) fn failed(self) -> Self {
        Self { is_success: false, ..self }
    }

    pub(crate) fn without_json(self) -> Self {
        Self { stdout: Ok(String::new()), ..self }
    }
}

/// The JSON result of a command, whether it ended with an output or with an error.
pub(crate) fn json_of(output: Result<&CommandOutput, &Error>) -> String {
    match output.and_then(|output| output.stdout.as_ref()) {
        Ok(json) => json.clone(),
        Err(error) => document(&ErrorResult { error }),
    }
}

/// Prints a command's output or its error, and returns the exit code.
pub(crate) fn finish(output: Result<CommandOutput>, print_json: PrintJson) -> ExitCode {
    let output = output.and_then(CommandOutput::printable);
    let code = match &output {
        Ok(output) if output.is_success => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(EXIT_NEEDS_ATTENTION),
        Err(_) => ExitCode::from(EXIT_INVALID_INPUT),
    };
    let output = output.unwrap_or_else(|error| {
        let summary = format!("error: {error}\n{}", error.hint);
        CommandOutput::new(&ErrorResult { error: &error }, summary)
    });
    live::clear();
    if !output.summary.is_empty() {
        say(&output.summary);
    }
    if print_json == PrintJson::Always || output.is_file || !io::stdout().is_terminal() {
        // A closed pipe ends the program quietly.
        let _ = io::stdout().write_all(json_of(Ok(&output)).as_bytes());
    }
    code
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;

    use super::*;

    #[test]
    fn a_result_with_a_path_that_is_not_utf8_becomes_an_error() {
        let output = CommandOutput::message(&Path::new(OsStr::from_bytes(b"caf\xe9")));
        assert!(json_of(Ok(&output)).contains("Use paths in UTF-8."));
        assert!(output.printable().is_err());
    }
}
