//! The only place that writes to the terminal.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use countersign_core::Result;
use countersign_core::text::{document, printable};
use serde::Serialize;
use serde_json::json;

/// What a command has to show.
pub(crate) struct Outcome {
    pub(crate) json: String,
    summary: String,
    success: bool,
}

impl Outcome {
    pub(crate) fn new(success: bool, result: &impl Serialize, summary: String) -> Self {
        Self { json: document(result), summary, success }
    }

    pub(crate) fn without_json(self) -> Self {
        Self { json: String::new(), ..self }
    }

    /// Of one of our own helpers, which has nothing to show.
    pub(crate) fn served((): ()) -> Self {
        Self { json: String::new(), summary: String::new(), success: true }
    }
}

/// Writes a line to stderr. Any of it may come from a model or a log, so it is made printable.
pub(crate) fn say(text: &str) {
    // A closed pipe is no reason to stop a run.
    let _ = writeln!(io::stderr(), "{}", printable(text.trim_end()));
}

/// Asks a yes-or-no question. Without a person to ask, there is no answer.
pub(crate) fn confirm(question: &str) -> Option<bool> {
    if !io::stdin().is_terminal() {
        return None;
    }
    let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub(crate) fn finish(outcome: Result<Outcome>, force_json: bool) -> ExitCode {
    let (json, summary, code) = match outcome {
        Ok(outcome) => (outcome.json, outcome.summary, u8::from(!outcome.success)),
        Err(error) => {
            (document(&json!({"error": error})), format!("error: {error}\n{}", error.hint), 2)
        }
    };
    say(&summary);
    if force_json || !io::stdout().is_terminal() {
        let _ = io::stdout().write_all(json.as_bytes());
    }
    ExitCode::from(code)
}
