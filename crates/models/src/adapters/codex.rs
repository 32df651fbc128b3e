//! The `codex` adapter, for OpenAI's Codex CLI.

use countersign_core::adapter::Pictures;
use countersign_sandbox::Logins;
use jiff::{ZonedDateTime, civil};
use serde::Deserialize;
use serde_json::Value;

use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use super::common::fault::Fault;
use super::common::json::{Lenient, Optional, Text, parse_or_default};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("codex.toml"),
    logins: Logins { paths: &[".codex"], variables: &["CODEX_HOME"], moved_by: &[] },
    agent_files: &["AGENTS.md", "AGENTS.override.md", ".agents", ".codex"],
    load: |tables| CLIENT.load(tables),
};

const CLIENT: Client = Client {
    kind: "codex",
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
    names_served_model: false,
    reports_progress: true,
    harness: Harness {
        variables: &["CODEX_SANDBOX", "CODEX_SESSION_ID", "CODEX_THREAD_ID"],
        hides_family: false,
    },
    new_reader: || Box::new(CodexReader),
};

/// Words in Codex's fixed sentences about a failure, each with the fault that it stands for.
const FAULT_PHRASES: &[(&str, &str)] = &[
    ("hit your usage limit", "quota"),
    ("Quota exceeded", "quota"),
    ("stream disconnected", "outage"),
    ("onnection", "outage"),
    ("high demand", "outage"),
    ("at capacity", "outage"),
    ("access token", "authentication"),
];

#[derive(Default, Deserialize)]
#[serde(tag = "type")]
enum CodexEvent {
    #[serde(rename = "item.started", alias = "item.updated")]
    ItemUnderWay { item: Lenient<Value> },
    #[serde(rename = "item.completed")]
    ItemCompleted { item: Lenient<Value> },
    #[serde(rename = "turn.completed")]
    TurnCompleted { usage: Lenient<TokenCounts> },
    #[serde(rename = "turn.failed")]
    TurnFailed { error: Lenient<Failure> },
    #[default]
    #[serde(other)]
    Other,
}

/// Something that Codex does in a turn. Each type of tool has more fields of its own.
#[derive(Default, Deserialize)]
struct Item {
    r#type: Text,
    text: Optional<String>,
    message: Text,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    input_tokens: Optional<u64>,
    output_tokens: Optional<u64>,
}

#[derive(Default, Deserialize)]
struct Failure {
    message: Text,
}

/// Reads the events of `codex exec --json`.
struct CodexReader;

impl EventReader for CodexReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        match parse_or_default(event) {
            CodexEvent::ItemUnderWay { item } => {
                turn.note_tool_use(&parse_or_default::<Item>(&item).r#type, &item);
            }
            CodexEvent::ItemCompleted { item: fields } => {
                let item: Item = parse_or_default(&fields);
                turn.note_tool_use(&item.r#type, &fields);
                if *item.r#type == "agent_message" {
                    turn.message = item.text.0.map(Ok);
                } else if *item.r#type == "error"
                    && let Some(model) = rerouted_to(&item.message)
                {
                    turn.add_served_model(model);
                }
            }
            CodexEvent::TurnCompleted { usage } => {
                turn.usage.input_tokens = *usage.input_tokens;
                turn.usage.output_tokens = *usage.output_tokens;
                turn.succeed();
            }
            CodexEvent::TurnFailed { error } => {
                turn.fail(parse_fault(&error.message, &ZonedDateTime::now()), &error.message);
            }
            CodexEvent::Other => {}
        }
    }
}

/// The model that served in place of the requested one, from `model rerouted: A -> B (WHY)`.
fn rerouted_to(message: &str) -> Option<&str> {
    message.strip_prefix("model rerouted: ")?.split(" -> ").nth(1)?.split_whitespace().next()
}

/// Reads a failure from Codex's sentence about it, as its events have nothing else.
fn parse_fault(message: &str, now: &ZonedDateTime) -> Fault {
    let mut fault = Fault { resets_at: parse_reset_time(message, now), ..Fault::default() };
    // What follows the first colon is quoted from the server.
    let own_words = message.split(':').next().unwrap_or_default();
    for (phrase, name) in FAULT_PHRASES {
        if own_words.contains(phrase) {
            fault.add_name(name);
        }
    }
    if let Some(rest) = message.split("status").nth(1) {
        fault.status =
            rest.trim_start_matches([':', ' ']).get(..3).and_then(|code| code.parse().ok());
    }
    fault
}

/// The time in "try again at TIME", which is in the local zone, in seconds since 1970.
fn parse_reset_time(message: &str, now: &ZonedDateTime) -> Option<i64> {
    let (_, text) = message.rsplit_once("ry again at ")?;
    let mut text = text.trim_end_matches('.').to_owned();
    for ordinal_ending in ["st,", "nd,", "rd,", "th,"] {
        text = text.replace(ordinal_ending, ",");
    }
    let time = match civil::DateTime::strptime("%b %d, %Y %I:%M %p", &text) {
        Ok(time) => time,
        Err(_) => now.date().to_datetime(civil::Time::strptime("%I:%M %p", &text).ok()?),
    };
    let time = time.to_zoned_datetime(now.time_zone().clone()).ok()?;
    // Codex leaves the seconds out.
    Some(time.timestamp().as_second() + 60)
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;
    use serde_json::json;

    use super::*;
    use crate::adapters::common::client::stream::testing::replay;

    #[test]
    fn codexs_reset_is_read_in_the_local_zone() {
        let now: ZonedDateTime = "2026-03-01T10:00[+02:00]".parse().unwrap();
        let minutes = |time: &str| {
            let message = format!(
                "You’ve hit your usage limit. Upgrade (https://x), or try again at {time}."
            );
            let fault = parse_fault(&message, &now);
            assert_eq!(fault.names, ["quota"]);
            fault.resets_at.map(|at| (at - now.timestamp().as_second()) / 60)
        };
        assert_eq!(
            ["1:30 PM", "Mar 2nd, 2026 10:00 AM", "dawn"].map(minutes),
            [Some(211), Some(1441), None]
        );
    }

    #[test]
    fn a_codex_message_counts_only_if_it_is_the_last_of_a_completed_turn() {
        let item = |item: Value| json!({"type": "item.completed", "item": item});
        let said = |text: &str| item(json!({"type": "agent_message", "text": text}));
        let completed = json!({"type": "turn.completed"});
        let failed = json!({"type": "turn.failed"});
        assert_eq!(replay(CodexReader, &[said("a")]).result, None);
        assert_eq!(
            replay(CodexReader, &[said("a"), failed]).result,
            Some(Err(Code::AdapterFailed))
        );
        let long = [said("a"), said(&"b".repeat(2000)), completed.clone()];
        assert_eq!(replay(CodexReader, &long).result, Some(Err(Code::LimitExceeded)));

        let moved = item(json!({"type": "error", "message": "model rerouted: a -> b (why)"}));
        let rerouted = replay(CodexReader, &[moved, said("a"), completed]);
        assert_eq!(rerouted.result, Some(Ok("a".into())));
        assert_eq!(rerouted.served_models, ["b"]);
    }

    #[test]
    fn a_tool_call_is_the_activity() {
        let event =
            json!({"type": "item.started", "item": {"type": "command_execution", "command": "ls"}});
        assert_eq!(replay(CodexReader, &[event]).activity.unwrap(), "command_execution ls");
    }
}
