//! What a client's events have said so far about its turn.

use countersign_core::Result;
use countersign_core::reply::extract;
use countersign_core::text::shorten;
use countersign_core::usage::Usage;
use serde_json::Value;

use crate::adapters::common::fault::Fault;

const MAX_SERVED_MODELS: usize = 100;

/// Where the input of a tool has the thing that the tool is used on.
const TOOL_SUBJECTS: &[&str] =
    &["/command", "/file_path", "/filePath", "/path", "/pattern", "/changes/0/path", "/text"];

/// Reads the events of one client, during one turn.
pub(crate) trait EventReader: Send {
    /// Notes what `event` says. No more events are read once the turn has a result.
    fn read(&mut self, event: &Value, turn: &mut Turn);

    /// Notes what shows only when the client has ended. A client that was stopped has no exit code.
    fn finish(&mut self, _exit_code: Option<i32>, _stdout: &str, _turn: &mut Turn) {}
}

/// The state of a client's turn.
pub(crate) struct Turn {
    kind: &'static str,
    reply_key: &'static str,
    pub(crate) served_models: Vec<String>,
    pub(crate) usage: Usage,
    /// The latest message, or why it could not be read. Failed turns have messages too.
    pub(crate) message: Option<Result<String>>,
    /// How the turn ended. A turn that never gets a result has failed.
    pub(crate) result: Option<Result<String>>,
    /// The latest thing that the client has done, until it is reported.
    pub(crate) activity: Option<String>,
    /// Whether the client would go on for ever, and so is stopped without a grace period.
    pub(crate) is_runaway: bool,
}

impl Turn {
    pub(super) fn new(kind: &'static str, reply_key: &'static str) -> Self {
        Self {
            kind,
            reply_key,
            served_models: Vec::new(),
            usage: Usage::default(),
            message: None,
            result: None,
            activity: None,
            is_runaway: false,
        }
    }

    pub(crate) fn add_served_model(&mut self, name: &str) {
        let is_known = self.served_models.iter().any(|known| known == name);
        if !is_known && self.served_models.len() < MAX_SERVED_MODELS {
            self.served_models.push(shorten(name, 200));
        }
    }

    /// Makes the use of a tool the latest activity.
    pub(crate) fn note_tool_use(&mut self, tool: &str, input: &Value) {
        let subject = TOOL_SUBJECTS.iter().find_map(|pointer| input.pointer(pointer)?.as_str());
        self.activity = Some(format!("{tool} {}", subject.unwrap_or_default()));
    }

    /// Adds `text` to the latest message.
    pub(crate) fn append(&mut self, text: &str) {
        if let Ok(message) = self.message.get_or_insert(Ok(String::new())) {
            *message += text;
        }
    }

    /// Whether the latest message holds a reply to the question.
    pub(crate) fn has_reply(&self) -> bool {
        matches!(&self.message, Some(Ok(text)) if extract::<Value>(text, self.reply_key).is_ok())
    }

    /// Ends the turn, with the latest message as its reply.
    pub(crate) fn succeed(&mut self) {
        self.result = Some(self.message.take().unwrap_or(Ok(String::new())));
    }

    /// Ends the turn with `fault`, which the client has explained as `why`.
    pub(crate) fn fail(&mut self, fault: Fault, why: &str) {
        let message = format!("{} failed: {}", self.kind, shorten(why, 600));
        self.result = Some(Err(fault.into_error(message)));
    }
}
