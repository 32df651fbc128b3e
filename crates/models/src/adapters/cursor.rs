//! The `cursor` adapter, for Cursor's agent. It has not been run against the real client.

use countersign_core::adapter::Pictures;
use countersign_sandbox::Logins;
use serde_json::Value;

use super::claude::ClaudeReader;
use super::common::client::Client;
use super::common::client::turn::{EventReader, Turn};
use crate::adapter::{AdapterDefinition, Harness};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: CLIENT.kind,
    data: include_str!("cursor.toml"),
    logins: Logins {
        paths: &[".cursor", ".config/cursor"],
        variables: &["CURSOR_CONFIG_DIR"],
        moved_by: &[],
    },
    agent_files: &["AGENTS.md", ".cursor", ".cursorrules", ".cursorignore"],
    load: |tables| CLIENT.load(tables),
};

const CLIENT: Client = Client {
    kind: "cursor",
    keys: &["model", "program", "args", "api_key_env", "env", "read", "write"],
    pictures: Pictures::NotCarried,
    names_served_model: false,
    reports_progress: true,
    harness: Harness { variables: &["CURSOR_AGENT"], hides_family: true },
    new_reader: || Box::new(CursorReader::default()),
};

/// Reads Cursor's events, which have the shape of Claude Code's. A model that they name is no
/// receipt, though, as it may only echo the request.
#[derive(Default)]
struct CursorReader(ClaudeReader);

impl EventReader for CursorReader {
    fn read(&mut self, event: &Value, turn: &mut Turn) {
        self.0.read(event, turn);
        turn.served_models.clear();
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::adapters::common::client::stream::testing::replay;

    #[test]
    fn a_model_that_cursor_names_is_no_receipt() {
        let said = json!({"type": "assistant", "message": {"model": "m"}});
        let end =
            json!({"type": "result", "subtype": "success", "is_error": false, "result": "hi"});
        let replayed = replay(CursorReader::default(), &[said, end]);
        assert_eq!(replayed.result, Some(Ok("hi".into())));
        assert!(replayed.served_models.is_empty());
    }
}
