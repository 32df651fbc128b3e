//! Reads a client's JSON lines as they come, since the log may drop the middle of a long run.

use std::time::Duration;

use countersign_core::input::over_limit;
use countersign_core::{Error, Result};
use countersign_sandbox::{ANSWER_GRACE, Ending, Output};
use serde_json::Value;

use super::turn::{EventReader, Turn};
use crate::call::Receipt;

/// Splits a client's output into lines, and hands each event to the client's reader.
pub(super) struct EventStream {
    reader: Box<dyn EventReader>,
    turn: Turn,
    /// The most bytes that a line or a message may have.
    limit: usize,
    /// The line that has not ended yet.
    line: Vec<u8>,
}

impl EventStream {
    pub(super) fn new(reader: Box<dyn EventReader>, turn: Turn, limit: usize) -> Self {
        Self { reader, turn, limit, line: Vec::new() }
    }

    /// Reads more output. Once the turn has ended, the result is the time that the client has left.
    pub(super) fn feed(&mut self, piece: &[u8]) -> Option<Duration> {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= self.limit {
                self.line.extend(part);
            }
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
        match self.turn.result {
            None => None,
            Some(_) if self.turn.is_runaway => Some(Duration::ZERO),
            Some(_) => Some(ANSWER_GRACE),
        }
    }

    pub(super) fn take_activity(&mut self) -> Option<String> {
        self.turn.activity.take()
    }

    /// Fills in `receipt`, and returns the reply, or `None` if the turn never ended.
    pub(super) fn finish(
        &mut self,
        output: &Output,
        receipt: &mut Receipt,
    ) -> Option<Result<String>> {
        self.end_line();
        let exit_code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        self.reader.finish(exit_code, &output.stdout.text(), &mut self.turn);
        for name in &self.turn.served_models {
            receipt.add_served_model(name);
        }
        receipt.usage = self.turn.usage;
        match self.turn.result.take() {
            Some(Ok(text)) if text.len() > self.limit => Some(Err(self.over_limit())),
            result => result,
        }
    }

    fn over_limit(&self) -> Error {
        over_limit("a message", "reply_bytes", self.limit)
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let message_bytes = match &self.turn.message {
            Some(Ok(text)) => text.len(),
            _ => 0,
        };
        if line.len().max(message_bytes) > self.limit {
            // An earlier message must not stand in for one that could not be read.
            self.turn.message = Some(Err(self.over_limit()));
        } else if self.turn.result.is_none() && !line.is_empty() {
            match serde_json::from_slice(&line) {
                Ok(event @ Value::Object(_)) => self.reader.read(&event, &mut self.turn),
                _ => tracing::debug!(bytes = line.len(), "skipped a line that is no event"),
            }
        }
    }
}

/// Replays events for the tests of the clients' readers.
#[cfg(test)]
pub(crate) mod testing {
    use countersign_core::Code;

    use super::*;

    /// What a reader has made of some events.
    pub(crate) struct Replayed {
        pub(crate) result: Option<Result<String, Code>>,
        pub(crate) served_models: Vec<String>,
        pub(crate) activity: Option<String>,
    }

    /// Feeds `events` to `reader` in small pieces, as a client that then exits with 0.
    pub(crate) fn replay(reader: impl EventReader + 'static, events: &[Value]) -> Replayed {
        let mut stream = EventStream::new(Box::new(reader), Turn::new("client", "status"), 1000);
        let text = events.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
        for piece in text.as_bytes().chunks(7) {
            stream.feed(piece);
        }
        let output = Output {
            ending: Ending::Exited(0),
            stdout: Default::default(),
            stderr: Default::default(),
            elapsed: Duration::ZERO,
        };
        let mut receipt = Receipt::default();
        let result = stream.finish(&output, &mut receipt);
        Replayed {
            result: result.map(|result| result.map_err(|error| error.code)),
            served_models: receipt.served_models,
            activity: stream.take_activity(),
        }
    }
}
