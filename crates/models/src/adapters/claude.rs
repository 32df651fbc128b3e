//! The `claude` adapter, for Claude Code.

use countersign_core::adapter::Pictures;
use countersign_core::usage::Usage;
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::Value;

use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use super::common::fault::Fault;
use super::common::json::{Lenient, Optional, Text, parse_or_default, sum_known};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("claude.toml"),
    logins: Logins {
        paths: &[".claude", ".claude.json", ".claude.json.backup"],
        variables: &["CLAUDE_CONFIG_DIR"],
        moved_by: &[],
    },
    agent_files: &[
        "CLAUDE.md",
        "CLAUDE.local.md",
        ".claude",
        ".claude.json",
        ".claude-plugin",
        ".mcp.json",
    ],
    load: |tables| CLIENT.load(tables),
};

const CLIENT: Client = Client {
    kind: "claude",
    keys: &[
        "model",
        "effort",
        "program",
        "args",
        "base_url",
        "api_key_env",
        "env",
        "read",
        "write",
        "mcp",
        "image_edge",
    ],
    pictures: Pictures::Carried,
    names_served_model: true,
    reports_progress: true,
    harness: Harness { variables: &["CLAUDECODE"], hides_family: false },
    new_reader: || Box::new(ClaudeReader::default()),
};

/// The model that is named in a message which Claude Code has written itself, about a failure.
const SYNTHETIC_MODEL: &str = "<synthetic>";

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum ClaudeEvent {
    Assistant {
        message: Lenient<Message>,
        error: Optional<String>,
    },
    RateLimitEvent {
        rate_limit_info: Lenient<RateLimit>,
    },
    Result(Box<TurnResult>),
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct Message {
    model: Optional<String>,
    content: Lenient<Vec<Lenient<ContentBlock>>>,
}

/// A part of a message: the use of the tool `name`, or some `text`.
#[derive(Default, Deserialize)]
struct ContentBlock {
    name: Optional<String>,
    input: Lenient<Value>,
    text: Optional<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RateLimit {
    status: Text,
    resets_at: Optional<i64>,
}

#[derive(Deserialize)]
struct TurnResult {
    subtype: Text,
    is_error: Optional<bool>,
    result: Text,
    structured_output: Option<Value>,
    usage: Lenient<TokenCounts>,
    total_cost_usd: Optional<f64>,
    api_error_status: Optional<u64>,
    api_error: Text,
    api_error_type: Text,
    terminal_reason: Text,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    input_tokens: Optional<u64>,
    cache_creation_input_tokens: Optional<u64>,
    cache_read_input_tokens: Optional<u64>,
    output_tokens: Optional<u64>,
}

/// Reads the events of `claude --output-format stream-json`.
#[derive(Default)]
pub(super) struct ClaudeReader {
    /// What earlier events have said about a failure that may yet end the turn.
    fault: Fault,
}

impl EventReader for ClaudeReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        match parse_or_default(event) {
            ClaudeEvent::Assistant { message, error } => {
                // Only here is the served model named; other events echo the request.
                match message.model.as_deref() {
                    Some(SYNTHETIC_MODEL) => self.fault.names.extend(error.0),
                    Some(name) => turn.add_served_model(name),
                    None => {}
                }
                let Some(block) = message.content.first() else { return };
                if let Some(tool) = &*block.name {
                    turn.note_tool_use(tool, &block.input);
                } else if let Some(text) = &*block.text {
                    turn.activity = Some(text.clone());
                }
            }
            ClaudeEvent::RateLimitEvent { rate_limit_info: limit } => {
                self.fault.resets_at =
                    if *limit.status == "rejected" { *limit.resets_at } else { None };
            }
            ClaudeEvent::Result(result) => self.end_turn(*result, turn),
            ClaudeEvent::Other => {}
        }
    }
}

impl ClaudeReader {
    fn end_turn(&mut self, end: TurnResult, turn: &mut Turn) {
        let tokens = &end.usage;
        turn.usage = Usage {
            input_tokens: sum_known(&[
                *tokens.input_tokens,
                *tokens.cache_creation_input_tokens,
                *tokens.cache_read_input_tokens,
            ]),
            output_tokens: *tokens.output_tokens,
            cost_usd: *end.total_cost_usd,
        };
        // A failure can have the subtype "success" too.
        if *end.is_error == Some(false) && *end.subtype == "success" {
            let structured = end.structured_output.map(|output| output.to_string());
            turn.result = Some(Ok(structured.unwrap_or(end.result.0)));
            return;
        }
        let mut fault = std::mem::take(&mut self.fault);
        fault.status = *end.api_error_status;
        if fault.status.is_none() && end.result.starts_with("Not logged in") {
            fault.status = Some(401);
        }
        fault.add_name(&end.api_error);
        fault.add_name(&end.api_error_type);
        if fault.status.is_none() && *end.terminal_reason == "api_error" {
            fault.add_name("outage");
        }
        turn.fail(fault, if end.result.is_empty() { &end.subtype } else { &end.result });
    }
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;
    use serde_json::json;

    use super::*;
    use crate::adapters::common::client::stream::testing::replay;

    #[test]
    fn claude_is_judged_by_is_error() {
        let said = |model| json!({"type": "assistant", "message": {"model": model}});
        let failure = json!({"type": "result", "subtype": "success", "is_error": true, "api_error_status": 401});
        let failed = replay(ClaudeReader::default(), &[said(SYNTHETIC_MODEL), failure]);
        assert_eq!(failed.result, Some(Err(Code::Authentication)));
        assert!(failed.served_models.is_empty());

        let success =
            json!({"type": "result", "subtype": "success", "is_error": false, "result": "hi"});
        let succeeded = replay(ClaudeReader::default(), &[said("m"), success]);
        assert_eq!(succeeded.result, Some(Ok("hi".into())));
        assert_eq!(succeeded.served_models, ["m"]);

        let unsure = json!({"type": "result", "subtype": "success", "result": "hi"});
        assert_eq!(
            replay(ClaudeReader::default(), &[unsure]).result,
            Some(Err(Code::AdapterFailed))
        );
    }

    #[test]
    fn a_tool_call_is_the_activity() {
        let content = json!([{"name": "Bash", "input": {"command": "ls"}}]);
        let event = json!({"type": "assistant", "message": {"content": content}});
        assert_eq!(replay(ClaudeReader::default(), &[event]).activity.unwrap(), "Bash ls");
    }
}
