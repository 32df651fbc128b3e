//! Reads a client's JSON lines as they come, since the log may drop the middle of a long run.

use std::time::Duration;

use countersign_core::Result;
use countersign_core::input::over_limit;
use countersign_core::registry::Kind;
use countersign_sandbox::{ANSWER_GRACE, Ending, Output};
use serde_json::Value;

use super::dialects::Turn;
use crate::job::Receipt;

pub(super) struct Stream {
    limit: usize,
    line: Vec<u8>,
    turn: Turn,
    /// The latest thing that the client has done, until it is taken.
    pub(super) activity: Option<String>,
}

/// Where the clients' events have a tool's name and its input, or else what the model says.
const TOOLS: [(&str, &str); 4] = [
    ("/message/content/0/name", "/message/content/0/input"),
    ("/item/type", "/item"),
    ("/tool_name", "/parameters"),
    ("/part/tool", "/part/state/input"),
];
const SUBJECTS: [&str; 7] =
    ["/command", "/file_path", "/filePath", "/path", "/pattern", "/changes/0/path", "/text"];
const WORDS: [&str; 2] = ["/message/content/0/text", "/part/text"];

fn activity(event: &Value) -> Option<String> {
    let text = |value: &Value, pointer: &str| value.pointer(pointer)?.as_str().map(String::from);
    let tool = TOOLS.iter().find_map(|(name, input)| {
        let subject = SUBJECTS.iter().find_map(|key| text(event.pointer(input)?, key));
        Some(format!("{} {}", text(event, name)?, subject.unwrap_or_default()))
    });
    tool.or_else(|| WORDS.iter().find_map(|pointer| text(event, pointer)))
}

impl Stream {
    /// `marker` is the key that the answer has.
    pub(super) fn new(kind: Kind, marker: &'static str, limit: usize) -> Self {
        Self { limit, line: Vec::new(), turn: Turn::new(kind, marker), activity: None }
    }

    /// Once the turn has ended, gives the time that the client has left.
    pub(super) fn feed(&mut self, piece: &[u8]) -> Option<Duration> {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= self.limit {
                self.line.extend(part);
            }
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
        self.turn
            .result
            .as_ref()
            .map(|_| if self.turn.is_runaway() { Duration::ZERO } else { ANSWER_GRACE })
    }

    /// The reply, or `None` if the turn never ended.
    pub(super) fn finish(
        &mut self,
        output: &Output,
        notes: &mut Receipt,
    ) -> Option<Result<String>> {
        self.end_line();
        let code = if let Ending::Exited(code) = output.ending { Some(code) } else { None };
        self.turn.close(code, &output.stdout.text());
        self.turn.served.iter().for_each(|name| notes.served(name));
        notes.usage = self.turn.usage;
        let too_long = |text: &String| text.len() > self.limit;
        self.turn.result.take().map(|result| {
            if result.as_ref().is_ok_and(too_long) { Err(self.over_limit()) } else { result }
        })
    }

    fn over_limit(&self) -> countersign_core::Error {
        over_limit("a message", "reply_bytes", self.limit)
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let said = self.turn.message.iter().flatten().map(String::len).sum::<usize>();
        if line.len().max(said) > self.limit {
            // An earlier message must not stand in for one that could not be read.
            self.turn.message = Some(Err(self.over_limit()));
        } else if let (Ok(event), None) = (serde_json::from_slice(&line), &self.turn.result) {
            self.activity = activity(&event).or(self.activity.take());
            self.turn.read(&event);
        }
    }
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;
    use serde_json::json;

    use super::*;

    fn check(kind: Kind, events: &[Value]) -> (Option<Result<String, Code>>, Vec<String>) {
        let (mut stream, mut notes) = (Stream::new(kind, "status", 1000), Receipt::default());
        let text = events.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
        text.as_bytes().chunks(7).for_each(|piece| _ = stream.feed(piece));
        let (stdout, stderr, elapsed) = Default::default();
        let output = Output { ending: Ending::Exited(0), stdout, stderr, elapsed };
        let result =
            stream.finish(&output, &mut notes).map(|result| result.map_err(|error| error.code));
        (result, notes.served_models)
    }

    #[test]
    fn each_clients_tool_call_is_its_activity() {
        let events = [
            (
                json!({"message": {"content": [{"name": "Bash", "input": {"command": "ls"}}]}}),
                "Bash ls",
            ),
            (
                json!({"item": {"type": "command_execution", "command": "ls"}}),
                "command_execution ls",
            ),
            (json!({"tool_name": "write_file", "parameters": {"file_path": "a"}}), "write_file a"),
            (json!({"part": {"tool": "read", "state": {"input": {"filePath": "a"}}}}), "read a"),
        ];
        events.iter().for_each(|(event, words)| assert_eq!(activity(event).unwrap(), *words));
    }

    #[test]
    fn claude_is_judged_by_is_error() {
        let said = |model| json!({"type": "assistant", "message": {"model": model}});
        let failure = json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": 401});
        assert_eq!(
            check(Kind::Claude, &[said("<synthetic>"), failure]),
            (Some(Err(Code::Authentication)), vec![])
        );
        let success =
            json!({"type": "result", "subtype": "success", "is_error": false, "result": "hi"});
        assert_eq!(
            check(Kind::Claude, &[said("m"), success]),
            (Some(Ok("hi".into())), vec!["m".into()])
        );
    }

    #[test]
    fn geminis_reply_is_what_it_says_after_its_last_tool() {
        let said = |text: &str| json!({"type": "message", "role": "assistant", "content": text});
        let models = json!({"asked": {"total_tokens": 0}, "served": {"total_tokens": 5}});
        let end =
            |status: &str| json!({"type": "result", "status": status, "stats": {"models": models}});
        let events =
            [said("old"), json!({"type": "tool_use"}), said("a"), said("b"), end("success")];
        assert_eq!(check(Kind::Gemini, &events), (Some(Ok("ab".into())), vec!["served".into()]));
        assert_eq!(check(Kind::Gemini, &[said("a"), end("error")]).0, Some(Err(Code::Outage)));
    }

    #[test]
    fn opencode_must_stop_by_itself_and_is_stopped_when_it_runs_away() {
        let said = json!({"type": "text", "part": {"text": "a"}});
        let end = |reason: &str| json!({"type": "step_finish", "part": {"reason": reason}});
        assert_eq!(check(Kind::Opencode, &[said.clone(), end("stop")]).0, Some(Ok("a".into())));
        assert_eq!(check(Kind::Opencode, &[said.clone(), end("tool-calls")]).0, None);
        assert_eq!(
            check(Kind::Opencode, &[said, end("length")]).0,
            Some(Err(Code::UnreadableReply))
        );
        assert_eq!(check(Kind::Opencode, &vec![end("unknown"); 3]).0, Some(Err(Code::Outage)));
    }

    #[test]
    fn a_codex_message_counts_only_if_it_is_the_last_of_a_completed_turn() {
        let said = |text: &str| json!({"type": "item.completed", "item": {"type": "agent_message", "text": text}});
        let (completed, failed) =
            (json!({"type": "turn.completed"}), json!({"type": "turn.failed"}));
        assert_eq!(check(Kind::Codex, &[said("a")]).0, None);
        assert_eq!(check(Kind::Codex, &[said("a"), failed]).0, Some(Err(Code::AdapterFailed)));
        let long = [said("a"), said(&"b".repeat(2000)), completed.clone()];
        assert_eq!(check(Kind::Codex, &long).0, Some(Err(Code::LimitExceeded)));
        let moved = json!({"type": "item.completed", "item": {"type": "error", "message": "model rerouted: a -> b (why)"}});
        assert_eq!(
            check(Kind::Codex, &[moved, said("a"), completed]),
            (Some(Ok("a".into())), vec!["b".into()])
        );
    }
}
