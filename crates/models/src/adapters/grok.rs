//! The `grok` adapter, for xAI's Grok CLI. It has not been run against the real client.

use countersign_core::adapter::Pictures;
use countersign_core::usage::Usage;
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use super::common::early_stop::EarlyStop;
use super::common::fault::Fault;
use super::common::json::{Lenient, Optional, Text, parse_or_default, sum_known};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("grok.toml"),
    logins: Logins { paths: &[".grok"], variables: &["GROK_HOME"], moved_by: &[] },
    agent_files: &["AGENT.md", "AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude", ".grok"],
    load: |tables| CLIENT.load(tables),
};

const CLIENT: Client = Client {
    kind: "grok",
    keys: &["model", "effort", "program", "args", "api_key_env", "env", "read", "write"],
    pictures: Pictures::NotCarried,
    names_served_model: false,
    reports_progress: false,
    harness: Harness { variables: &[], hides_family: false },
    new_reader: || Box::new(GrokReader),
};

/// Grok's errors have only a message. These are its own fixed words, with the fault that they name.
const FAULT_SENTENCES: &[(&str, &str)] = &[
    ("Not signed in", "authentication"),
    ("Authentication required", "authentication"),
    ("reached your free Grok Build usage limit", "quota"),
    ("hit the rate limit for your plan", "rate_limit"),
    ("API rate limit", "rate_limit"),
    ("Model is temporarily overloaded", "outage"),
    ("No response from model for", "outage"),
    ("Resource not found", "model_unavailable"),
];

/// The object that Grok prints at the end of its turn.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GrokOutput {
    r#type: Text,
    message: Text,
    error: Lenient<Value>,
    structured_output: Lenient<Map<String, Value>>,
    text: Optional<String>,
    stop_reason: Optional<String>,
    usage: Lenient<TokenCounts>,
    #[serde(rename = "total_cost_usd")]
    total_cost_usd: Optional<f64>,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    /// Those that did not come from a cache or go into one.
    input_tokens: Optional<u64>,
    cache_read_input_tokens: Optional<u64>,
    cache_creation_input_tokens: Optional<u64>,
    output_tokens: Optional<u64>,
}

/// The JSON with which an error's message may end.
#[derive(Default, Deserialize)]
struct ErrorData {
    http_status: Optional<u64>,
    error_kind: Text,
}

impl GrokOutput {
    fn usage(&self) -> Usage {
        let tokens = &self.usage;
        Usage {
            input_tokens: sum_known(&[
                *tokens.input_tokens,
                *tokens.cache_read_input_tokens,
                *tokens.cache_creation_input_tokens,
            ]),
            output_tokens: *tokens.output_tokens,
            cost_usd: *self.total_cost_usd,
        }
    }

    /// Why the turn did not come to its natural end, which is spelt `end_turn` or `EndTurn`.
    fn early_stop(&self) -> Option<EarlyStop> {
        let reason = self.stop_reason.as_deref()?;
        if reason.replace('_', "").eq_ignore_ascii_case("endturn") {
            None
        } else {
            Some(EarlyStop::new(reason))
        }
    }
}

/// Ends `turn` with the error that `output` reports.
fn fail(output: &GrokOutput, turn: &mut Turn) {
    let message = output.message.as_str();
    let data = message.find('{').and_then(|start| serde_json::from_str(&message[start..]).ok());
    let data: ErrorData = data.unwrap_or_default();
    if data.error_kind.starts_with("max_tokens") {
        turn.result = Some(Err(EarlyStop::new("max_tokens").to_error("", None)));
        return;
    }
    let mut fault = Fault::from_error_object(&output.error);
    fault.status = fault.status.or(*data.http_status);
    for (sentence, name) in FAULT_SENTENCES {
        if message.contains(sentence) {
            fault.add_name(name);
        }
    }
    let why = if message.is_empty() { output.error.to_string() } else { message.to_owned() };
    turn.fail(fault, &why);
}

/// Reads the output of `grok --output-format json`.
struct GrokReader;

impl EventReader for GrokReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        let output: GrokOutput = parse_or_default(event);
        if output.usage() != Usage::default() {
            turn.usage = output.usage();
        }
        if !output.error.is_null() || *output.r#type == "error" {
            fail(&output, turn);
        } else if let Some(stop) = output.early_stop() {
            turn.result =
                Some(Err(stop.to_error(output.text.as_deref().unwrap_or_default(), None)));
        } else if !output.structured_output.is_empty() {
            turn.result = Some(Ok(Value::Object(output.structured_output.0).to_string()));
        } else if let Some(text) = output.text.0 {
            turn.result = Some(Ok(text));
        }
    }

    /// Reads the whole output again, as its one object may span many lines.
    fn finish(&mut self, exit_code: Option<i32>, stdout: &str, turn: &mut Turn) {
        turn.result = None;
        for value in serde_json::Deserializer::from_str(stdout).into_iter::<Value>() {
            match value {
                Ok(object @ Value::Object(_)) => self.read(&object, turn),
                Ok(_) => {}
                Err(_) => break,
            }
        }
        if matches!(turn.result, Some(Ok(_))) && exit_code.is_some_and(|code| code != 0) {
            turn.result = None;
        }
    }
}
