//! What a finished command left: how it ended, and what it printed.

use std::borrow::Cow;
use std::time::Duration;

use countersign_core::text::excerpt;
use countersign_runners::without_colour;
use countersign_sandbox::{Ending, Output, explain_denial};

/// The result of one command. Unlike the sandbox's own output, a unit test can make one.
#[derive(Debug, Clone)]
pub struct CommandOutput {
    pub ending: Ending,
    /// Stdout and stderr together. The middle of a very long log has been left out.
    pub log: Vec<u8>,
    pub elapsed: Duration,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let log = output.stdout.bytes().into_owned();
        Self { ending: output.ending, log, elapsed: output.elapsed }
    }
}

impl CommandOutput {
    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Exited(0)
    }

    pub fn timed_out(&self) -> bool {
        matches!(self.ending, Ending::TimedOut(_))
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        }
    }

    /// The log, without the escape codes for colours and the like.
    pub fn text(&self) -> Cow<'_, str> {
        match String::from_utf8_lossy(&self.log) {
            Cow::Borrowed(text) => without_colour(text),
            Cow::Owned(text) => without_colour(&text).into_owned().into(),
        }
    }

    /// Describes the end of the command for a message, as in "exited with code 1". `suffix` goes
    /// on the same line. Then come at most `limit` bytes of the log, and a hint if the sandbox may
    /// have caused a failure.
    pub(crate) fn describe(&self, suffix: &str, limit: usize) -> String {
        let log = self.text();
        let description = format!("{}{suffix}\n{}", self.ending, excerpt(&log, limit));
        let description = description.trim_end();
        if !self.succeeded()
            && let Some(hint) = explain_denial(&log)
        {
            return format!("{description}\n{hint}");
        }
        description.to_owned()
    }
}
