//! Every way to reach a model. No code outside this folder names a vendor.
//!
//! Each adapter is one file or folder here, with its data in a TOML file beside it, and one line of
//! [`ADAPTERS`]. `common` has what several adapters share.

mod acp;
mod anthropic;
mod claude;
mod cli;
mod codex;
mod command;
mod common;
mod cursor;
mod gemini;
mod google;
mod grok;
mod llama_cpp;
mod manual;
mod older_records;
mod ollama;
mod openai;
mod opencode;

use countersign_sandbox::Logins;

pub use self::acp::cancel_calls;
pub use self::common::client::login::loan::return_logins;
pub use self::older_records::{read_stored_registry, upgrade_event};
use crate::adapter::AdapterDefinition;

/// The adapters, in the order in which messages and schemas list them.
pub(crate) const ADAPTERS: &[AdapterDefinition] = &[
    claude::ADAPTER,
    codex::ADAPTER,
    gemini::ADAPTER,
    opencode::ADAPTER,
    cursor::ADAPTER,
    grok::ADAPTER,
    acp::ADAPTER,
    cli::ADAPTER,
    command::ADAPTER,
    openai::ADAPTER,
    openai::RESPONSES_ADAPTER,
    anthropic::ADAPTER,
    google::ADAPTER,
    ollama::ADAPTER,
    llama_cpp::ADAPTER,
    manual::ADAPTER,
];

/// The values that an entry's `kind` can have.
pub fn adapter_kinds() -> Vec<&'static str> {
    ADAPTERS.iter().map(|definition| definition.kind).collect()
}

/// Where the vendors' programs keep credentials. A host that starts contained processes must be
/// given these.
pub fn logins() -> Vec<Logins> {
    ADAPTERS.iter().map(|definition| definition.logins).collect()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use countersign_sandbox::Host;
    use countersign_source::instructs_agents;

    use super::*;
    use crate::adapters::common::client::settings::ClientSettings;
    use crate::vendor_tables::VendorTables;

    fn host(variables: &[(&str, &str)]) -> Host {
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
        Host::new(variables, Vec::new(), &logins(), |_| false)
    }

    #[test]
    fn a_change_to_any_agents_files_is_flagged() {
        for definition in ADAPTERS {
            for file in definition.agent_files {
                assert!(
                    instructs_agents(Path::new(file)),
                    "add {file} to agent_files.txt in source"
                );
            }
        }
    }

    #[test]
    fn each_clients_login_is_hidden_where_it_usually_is_and_where_it_can_be_moved() {
        let mut clients = 0;
        for definition in ADAPTERS {
            let mut tables = VendorTables::merge(&[definition.data], &toml::Table::new());
            let client: ClientSettings = tables.take(definition.kind).unwrap_or_default();
            if client.home_variable.is_empty() {
                continue;
            }
            clients += 1;
            let host = host(&[("HOME", "/no/home"), (&client.home_variable, "/no/moved")]);
            let usual = Path::new("/no/home").join(&client.home).join(&client.login_file);
            assert!(host.hides(&usual), "{}", usual.display());
            let moved = Path::new("/no/moved").join(&client.login_file);
            assert!(host.hides(&moved), "{}: {}", definition.kind, moved.display());
        }
        assert!(clients >= 6);
    }

    #[test]
    fn the_vendors_other_credentials_are_hidden_too() {
        let host = host(&[
            ("HOME", "/no/home"),
            ("CURSOR_CONFIG_DIR", "/no/cursor"),
            ("OPENCODE_CONFIG", "/no/opencode.json"),
        ]);
        for path in [
            "/no/home/.claude.json",
            "/no/home/.claude.json.backup",
            "/no/home/.cursor/x",
            "/no/home/.config/opencode/opencode.json",
            "/no/home/.ollama/id_ed25519",
            "/no/cursor/x",
            "/no/opencode.json",
        ] {
            assert!(host.hides(Path::new(path)), "{path}");
        }
    }
}
