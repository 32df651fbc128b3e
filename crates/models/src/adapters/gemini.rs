//! The `gemini` adapter, for Google's Gemini CLI.

use countersign_core::adapter::Pictures;
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use super::common::fault::{Fault, seconds_from_now};
use super::common::json::{Lenient, Optional, Text, parse_or_default};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("gemini.toml"),
    logins: Logins { paths: &[".gemini"], variables: &[], moved_by: &[("", "GEMINI_CLI_HOME")] },
    agent_files: &["GEMINI.md", ".gemini", ".geminiignore"],
    load: |tables| CLIENT.load(tables),
};

pub(super) const CLIENT: Client = Client {
    kind: "gemini",
    keys: &["model", "program", "args", "base_url", "api_key_env", "env", "read", "write", "mcp"],
    // Gemini CLI leaves out an attached file without a word.
    pictures: Pictures::NotCarried,
    names_served_model: true,
    reports_progress: true,
    harness: Harness { variables: &[], hides_family: false },
    new_reader: || Box::new(GeminiReader),
};

/// The HTTP statuses that can be told from the exit code, which is the status modulo 256.
const HTTP_STATUSES: &[u16] = &[400, 401, 403, 404, 429, 500, 502, 503, 504];
const NOT_LOGGED_IN_EXIT_CODE: i32 = 41;

#[derive(Default, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum GeminiEvent {
    Message {
        role: Text,
        content: Text,
    },
    ToolUse {
        tool_name: Text,
        parameters: Lenient<Value>,
    },
    Result {
        status: Text,
        stats: Lenient<Stats>,
        error: Lenient<Failure>,
    },
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
struct Stats {
    input_tokens: Optional<u64>,
    output_tokens: Optional<u64>,
    /// The [`ModelStats`] of each model, in the order of their use.
    models: Lenient<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
struct ModelStats {
    total_tokens: Lenient<u64>,
}

#[derive(Default, Deserialize)]
struct Failure {
    message: Optional<String>,
}

/// Reads the events of `gemini -o stream-json`. The reply is what follows the last use of a tool.
struct GeminiReader;

impl EventReader for GeminiReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        match parse_or_default(event) {
            GeminiEvent::Message { role, content } if *role == "assistant" => turn.append(&content),
            GeminiEvent::ToolUse { tool_name, parameters } => {
                turn.note_tool_use(&tool_name, &parameters);
                turn.message = None;
            }
            GeminiEvent::Result { status, stats, error } => {
                for (name, counts) in stats.models.iter() {
                    if *parse_or_default::<ModelStats>(counts).total_tokens > 0 {
                        turn.add_served_model(name);
                    }
                }
                turn.usage.input_tokens = *stats.input_tokens;
                turn.usage.output_tokens = *stats.output_tokens;
                if *status == "success" {
                    turn.succeed();
                } else {
                    // The exit code will say if it was something other than an outage.
                    let why = error.message.as_deref().unwrap_or("its stream broke off");
                    turn.fail(Fault::outage(), why);
                }
            }
            GeminiEvent::Message { .. } | GeminiEvent::Other => {}
        }
    }

    fn finish(&mut self, exit_code: Option<i32>, _: &str, turn: &mut Turn) {
        let Some(status) = exit_code.and_then(http_status) else { return };
        let why = match &turn.result {
            Some(Ok(_)) => return,
            Some(Err(error)) => error.message.clone(),
            None => "gemini is not logged in".to_owned(),
        };
        let mut fault = Fault { status: Some(status.into()), ..Fault::default() };
        if why.contains("exhausted your") {
            fault.add_name("quota");
        }
        let delay =
            why.split("retry after ").nth(1).and_then(|rest| rest.split('s').next()?.parse().ok());
        fault.resets_at = delay.map(seconds_from_now);
        turn.result = Some(Err(fault.into_error(why)));
    }
}

/// The HTTP status that an exit code stands for, if it stands for one.
fn http_status(exit_code: i32) -> Option<u16> {
    if exit_code == NOT_LOGGED_IN_EXIT_CODE {
        return Some(401);
    }
    HTTP_STATUSES.iter().copied().find(|status| i32::from(status % 256) == exit_code)
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;
    use serde_json::json;

    use super::*;
    use crate::adapters::common::client::stream::testing::replay;

    #[test]
    fn geminis_reply_is_what_it_says_after_its_last_tool() {
        let said = |text: &str| json!({"type": "message", "role": "assistant", "content": text});
        let tool = json!({"type": "tool_use", "tool_name": "write_file", "parameters": {"file_path": "a"}});
        let models = json!({"asked": {"total_tokens": 0}, "served": {"total_tokens": 5}});
        let end =
            |status: &str| json!({"type": "result", "status": status, "stats": {"models": models}});
        let replayed =
            replay(GeminiReader, &[said("old"), tool, said("a"), said("b"), end("success")]);
        assert_eq!(replayed.result, Some(Ok("ab".into())));
        assert_eq!(replayed.served_models, ["served"]);
        assert_eq!(replayed.activity.unwrap(), "write_file a");
        assert_eq!(
            replay(GeminiReader, &[said("a"), end("error")]).result,
            Some(Err(Code::Outage))
        );
    }
}
