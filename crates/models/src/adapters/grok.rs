//! The `grok` adapter, for xAI's Grok CLI. It has not been run against the real client.

use countersign_core::adapter::Pictures;
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use super::common::fault::Fault;
use super::common::json::{Lenient, Optional, Text, parse_or_default};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("grok.toml"),
    logins: Logins { paths: &[".grok"], variables: &["GROK_HOME"], moved_by: &[] },
    agent_files: &["AGENTS.md", ".grok"],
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

/// The object that Grok prints at the end of its turn.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct GrokOutput {
    r#type: Text,
    error: Lenient<Value>,
    structured_output: Lenient<Map<String, Value>>,
    text: Optional<String>,
}

/// Reads the output of `grok --output-format json`.
struct GrokReader;

impl EventReader for GrokReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        let output: GrokOutput = parse_or_default(event);
        if !output.error.is_null() || *output.r#type == "error" {
            turn.fail(Fault::from_error_object(&output.error), &event.to_string());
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
