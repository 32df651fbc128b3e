//! The only place that writes to the terminal.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use countersign_core::Result;
use countersign_core::text::{document, printable};
use serde::Serialize;
use serde_json::{Value, json};

use crate::live;

/// What a command has to show.
pub(crate) struct Outcome {
    pub(crate) json: String,
    summary: String,
    success: bool,
    /// It is a file for another program, and is printed on a terminal too.
    is_file: bool,
}

impl Outcome {
    pub(crate) fn new(success: bool, result: &impl Serialize, summary: String) -> Self {
        Self { json: document(result), summary, success, is_file: false }
    }

    pub(crate) fn file(text: String, as_json: bool) -> Self {
        let json = if as_json { document(&json!({"text": text})) } else { text };
        Self { json, summary: String::new(), success: true, is_file: true }
    }

    pub(crate) fn without_json(self) -> Self {
        Self { json: String::new(), ..self }
    }

    /// Of one of our own helpers, which has nothing to show.
    pub(crate) fn served((): ()) -> Self {
        Self::file(String::new(), false)
    }
}

/// Adds the fields of `more` to a result.
pub(crate) fn extend(object: &mut Value, more: Value) {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
}

/// Writes a line to stderr. Any of it may come from a model or a log, so it is made printable.
pub(crate) fn say(text: &str) {
    // A closed pipe is no reason to stop a run.
    live::above(|| drop(writeln!(io::stderr(), "{}", printable(text.trim_end()))));
}

/// Asks a yes-or-no question. Without a person to ask, there is no answer.
pub(crate) fn confirm(question: &str) -> Option<bool> {
    if !io::stdin().is_terminal() {
        return None;
    }
    live::clear();
    let _ = write!(io::stderr(), "{} [y/N] ", printable(question));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub(crate) fn finish(outcome: Result<Outcome>, force_json: bool) -> ExitCode {
    let is_file = outcome.as_ref().is_ok_and(|outcome| outcome.is_file);
    let (json, summary, code) = match outcome {
        Ok(outcome) => (outcome.json, outcome.summary, u8::from(!outcome.success)),
        Err(error) => {
            (document(&json!({"error": error})), format!("error: {error}\n{}", error.hint), 2)
        }
    };
    live::clear();
    if !summary.is_empty() {
        say(&summary);
    }
    if force_json || is_file || !io::stdout().is_terminal() {
        let _ = io::stdout().write_all(json.as_bytes());
    }
    ExitCode::from(code)
}
