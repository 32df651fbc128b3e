//! The `opencode` adapter, for OpenCode, which serves many vendors' models.

use countersign_core::adapter::Pictures;
use countersign_core::reply::unreadable;
use countersign_core::text::shorten;
use countersign_core::usage::Usage;
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::Value;

use super::acp::SessionExport;
use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use super::common::fault::Fault;
use super::common::json::{Lenient, Optional, Text, parse_or_default, sum_known};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("opencode.toml"),
    logins: Logins {
        paths: &[".config/opencode", ".local/share/opencode"],
        variables: &["OPENCODE_CONFIG"],
        moved_by: &[],
    },
    agent_files: &["AGENTS.md", "opencode.json", "opencode.jsonc", ".opencode"],
    load: |tables| CLIENT.load(tables),
};

pub(super) const CLIENT: Client = Client {
    kind: "opencode",
    keys: &[
        "model",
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
    names_served_model: false,
    reports_progress: true,
    harness: Harness { variables: &[], hides_family: false },
    new_reader: || Box::new(OpencodeReader::default()),
};

/// After a stream that ends without a reason, OpenCode asks again for ever.
const MAX_BROKEN_STEPS: u32 = 3;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum OpencodeEvent {
    StepStart {},
    Text {
        part: Lenient<TextPart>,
    },
    ToolUse {
        part: Lenient<ToolPart>,
    },
    StepFinish {
        part: Lenient<FinishedStep>,
    },
    Error {
        error: Lenient<Failure>,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct TextPart {
    text: Text,
}

#[derive(Default, Deserialize)]
struct ToolPart {
    tool: Text,
    state: Lenient<ToolState>,
}

#[derive(Default, Deserialize)]
struct ToolState {
    input: Lenient<Value>,
}

#[derive(Default, Deserialize)]
struct FinishedStep {
    reason: Text,
    tokens: Lenient<TokenCounts>,
    /// The cost in US dollars, which is 0 for a model whose price OpenCode does not know.
    cost: Lenient<f64>,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    input: Optional<u64>,
    output: Optional<u64>,
    reasoning: Optional<u64>,
    cache: Lenient<CacheCounts>,
}

#[derive(Default, Deserialize)]
struct CacheCounts {
    read: Optional<u64>,
    write: Optional<u64>,
}

#[derive(Default, Deserialize)]
struct Failure {
    name: Text,
    data: Lenient<FailureData>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FailureData {
    message: Optional<String>,
    status_code: Optional<u64>,
    response_headers: Lenient<Value>,
    response_body: Text,
    is_retryable: Lenient<bool>,
}

/// Reads the events of `opencode run --format json`, which has no event for the end of a turn.
#[derive(Default)]
struct OpencodeReader {
    /// Whether the latest step ended because the model stopped by itself.
    has_stopped: bool,
    /// How many steps in a row have ended without a reason.
    broken_steps: u32,
}

impl EventReader for OpencodeReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        match parse_or_default(event) {
            OpencodeEvent::StepStart {} => {
                turn.message = None;
                self.has_stopped = false;
            }
            OpencodeEvent::Text { part } => {
                turn.append(&part.text);
                turn.activity = Some(part.0.text.0);
            }
            OpencodeEvent::ToolUse { part } => turn.note_tool_use(&part.tool, &part.state.input),
            OpencodeEvent::StepFinish { part } => self.finish_step(&part, turn),
            OpencodeEvent::Error { error } => {
                turn.fail(error.fault(), error.data.message.as_ref().unwrap_or(&error.name));
            }
            OpencodeEvent::Other => {}
        }
    }

    fn finish(&mut self, exit_code: Option<i32>, _: &str, turn: &mut Turn) {
        if turn.result.is_none() && self.has_stopped && exit_code == Some(0) {
            turn.succeed();
        }
    }
}

impl OpencodeReader {
    fn finish_step(&mut self, step: &FinishedStep, turn: &mut Turn) {
        let tokens = &step.tokens;
        let usage = &mut turn.usage;
        usage.input_tokens = sum_known(&[
            usage.input_tokens,
            *tokens.input,
            *tokens.cache.read,
            *tokens.cache.write,
        ]);
        usage.output_tokens = sum_known(&[usage.output_tokens, *tokens.output, *tokens.reasoning]);
        if *step.cost > 0.0 {
            *usage.cost_usd.get_or_insert(0.0) += *step.cost;
        }
        let reason = step.reason.as_str();
        self.has_stopped = reason == "stop";
        self.broken_steps = if reason == "unknown" { self.broken_steps + 1 } else { 0 };
        // Without a reply it may go on, as it does after summing up a long context.
        if self.has_stopped && turn.has_reply() {
            turn.succeed();
        } else if matches!(reason, "length" | "content-filter") {
            turn.result = Some(Err(unreadable(format!("the reply was cut off ({reason})"))));
        } else if self.broken_steps >= MAX_BROKEN_STEPS {
            turn.is_runaway = true;
            turn.fail(Fault::outage(), "its streams keep breaking off");
        }
    }
}

impl Failure {
    fn fault(&self) -> Fault {
        let data = &self.data;
        let header = |name: &str| data.response_headers[name].as_str().map(String::from);
        let mut fault = Fault::from_response(*data.status_code, header, &data.response_body);
        if *self.name == "ProviderAuthError" {
            fault.add_name("authentication");
        }
        if *data.is_retryable {
            fault.add_name("outage");
        }
        fault
    }
}

/// Reads what `opencode export` has printed.
pub(super) fn read_export(printed: &str) -> Option<SessionExport> {
    let export: Value = serde_json::from_str(printed).ok()?;
    let tokens: TokenCounts = parse_or_default(export["info"].get("tokens")?);
    let usage = Usage {
        input_tokens: sum_known(&[*tokens.input, *tokens.cache.read, *tokens.cache.write]),
        output_tokens: sum_known(&[*tokens.output, *tokens.reasoning]),
        cost_usd: export["info"]["cost"].as_f64().filter(|cost| *cost > 0.0),
    };
    let last = &export["messages"].as_array()?.last()?["info"];
    let failure = match (last.get("error"), last["finish"].as_str()) {
        (Some(error), _) => {
            let error: Failure = parse_or_default(error);
            let why = shorten(error.data.message.as_ref().unwrap_or(&error.name), 600);
            Some(error.fault().into_error(format!("{} failed: {why}", CLIENT.kind)))
        }
        (None, Some(reason @ ("length" | "content-filter"))) => {
            Some(unreadable(format!("the reply was cut off ({reason})")))
        }
        _ => None,
    };
    Some(SessionExport { usage, failure })
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;
    use serde_json::json;

    use super::*;
    use crate::adapters::common::client::stream::testing::replay;

    #[test]
    fn opencode_must_stop_by_itself_and_is_stopped_when_it_runs_away() {
        let result = |events: &[Value]| replay(OpencodeReader::default(), events).result;
        let said = json!({"type": "text", "part": {"text": "a"}});
        let end = |reason: &str| json!({"type": "step_finish", "part": {"reason": reason}});
        assert_eq!(result(&[said.clone(), end("stop")]), Some(Ok("a".into())));
        assert_eq!(result(&[said.clone(), end("tool-calls")]), None);
        assert_eq!(
            result(&[said.clone(), end("stop"), json!({"type": "step_start", "part": {}})]),
            None
        );
        assert_eq!(result(&[said, end("length")]), Some(Err(Code::UnreadableReply)));
        assert_eq!(result(&vec![end("unknown"); 3]), Some(Err(Code::Outage)));
    }

    #[test]
    fn a_tool_call_is_the_activity() {
        let part = json!({"tool": "read", "state": {"input": {"filePath": "a"}}});
        let event = json!({"type": "tool_use", "part": part});
        assert_eq!(replay(OpencodeReader::default(), &[event]).activity.unwrap(), "read a");
    }
}
