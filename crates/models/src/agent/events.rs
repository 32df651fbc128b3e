//! Reads a client's JSON lines as they come, since the log may drop the middle of a long run.

use countersign_core::Result;
use countersign_core::identity::Usage;
use countersign_core::input::over_limit;
use countersign_core::registry::Kind;
use countersign_core::text::shorten;
use serde_json::Value;

use crate::caller::{Notes, failed_with};

pub(super) struct Stream {
    kind: Kind,
    limit: usize,
    line: Vec<u8>,
    served: Vec<String>,
    usage: Usage,
    /// The latest message. Failed turns have them too.
    message: Option<Result<String>>,
    result: Option<Result<String>>,
}

impl Stream {
    pub(super) fn new(kind: Kind, limit: usize) -> Self {
        let (line, served, usage, message, result) = Default::default();
        Self { kind, limit, line, served, usage, message, result }
    }

    /// Returns whether the turn has ended.
    pub(super) fn feed(&mut self, piece: &[u8]) -> bool {
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            if self.line.len() <= self.limit {
                self.line.extend(part);
            }
            if part.ends_with(b"\n") {
                self.end_line();
            }
        }
        self.result.is_some()
    }

    /// The reply, or `None` if the turn never ended.
    pub(super) fn finish(&mut self, notes: &mut Notes) -> Option<Result<String>> {
        self.end_line();
        self.served.iter().for_each(|name| notes.served(name));
        notes.usage = self.usage;
        self.result.take()
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if line.len() > self.limit {
            // An earlier message must not stand in for one that could not be read.
            self.message = Some(Err(over_limit("a message", "reply_bytes", self.limit)));
        } else if let (Ok(event), None) = (serde_json::from_slice(&line), &self.result) {
            if self.kind == Kind::Claude { self.claude(&event) } else { self.codex(&event) }
        }
    }

    fn serve(&mut self, name: &str) {
        if !self.served.iter().any(|known| known == name) && self.served.len() < 100 {
            self.served.push(shorten(name, 200));
        }
    }

    fn claude(&mut self, event: &Value) {
        match event["type"].as_str() {
            // Only here is the served model named; other events echo the request.
            Some("assistant") => match event["message"]["model"].as_str() {
                None | Some("<synthetic>") => {}
                Some(name) => self.serve(name),
            },
            Some("result") => {
                let usage = &event["usage"];
                let inputs =
                    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
                self.usage = Usage {
                    input_tokens: inputs
                        .iter()
                        .filter_map(|key| usage[key].as_u64())
                        .reduce(u64::saturating_add),
                    output_tokens: usage["output_tokens"].as_u64(),
                    cost_usd: event["total_cost_usd"].as_f64(),
                };
                let text = event["result"].as_str().unwrap_or_default();
                // A failure can have the subtype "success" too.
                self.result =
                    Some(if event["is_error"] == false && event["subtype"] == "success" {
                        let structured =
                            Some(&event["structured_output"]).filter(|value| !value.is_null());
                        Ok(structured.map_or_else(|| text.to_owned(), Value::to_string))
                    } else {
                        let why = if text.is_empty() {
                            event["subtype"].to_string()
                        } else {
                            shorten(text, 600)
                        };
                        let logged_out = text.starts_with("Not logged in").then_some(401);
                        let status = event["api_error_status"].as_u64().or(logged_out);
                        Err(failed_with(status, format!("Claude Code failed: {why}")))
                    });
            }
            _ => {}
        }
    }

    fn codex(&mut self, event: &Value) {
        let item = &event["item"];
        match (event["type"].as_str(), item["type"].as_str()) {
            (Some("item.completed"), Some("agent_message")) => {
                self.message = item["text"].as_str().map(|text| Ok(text.to_owned()));
            }
            (Some("item.completed"), Some("error")) => {
                let rerouted =
                    item["message"].as_str().and_then(|m| m.strip_prefix("model rerouted: "));
                let target =
                    rerouted.and_then(|text| text.split(" -> ").nth(1)?.split_whitespace().next());
                target.into_iter().for_each(|name| self.serve(name));
            }
            (Some("turn.completed"), _) => {
                self.usage.input_tokens = event["usage"]["input_tokens"].as_u64();
                self.usage.output_tokens = event["usage"]["output_tokens"].as_u64();
                self.result = Some(self.message.take().unwrap_or(Ok(String::new())));
            }
            (Some("turn.failed"), _) => {
                let why = event["error"]["message"].as_str().unwrap_or_default();
                let status =
                    why.split("status ").nth(1).and_then(|rest| rest.get(..3)?.parse().ok());
                self.result =
                    Some(Err(failed_with(status, format!("Codex failed: {}", shorten(why, 600)))));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;
    use serde_json::json;

    use super::*;

    fn check(kind: Kind, events: &[Value]) -> (Option<Result<String, Code>>, Vec<String>) {
        let (mut stream, mut notes) = (Stream::new(kind, 1000), Notes::default());
        let text = events.iter().map(Value::to_string).collect::<Vec<_>>().join("\n");
        text.as_bytes().chunks(7).for_each(|piece| _ = stream.feed(piece));
        let result = stream.finish(&mut notes).map(|result| result.map_err(|error| error.code));
        (result, notes.served_models)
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
