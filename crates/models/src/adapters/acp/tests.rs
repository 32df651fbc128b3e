//! Which entries of the registry are a known client, and which are refused.

use countersign_core::identity::Identity;
use countersign_core::registry::Model;
use serde_json::{Value, json};

use super::*;
use crate::adapters::{gemini, opencode};
use crate::vendors::Vendors;

fn checked(config: Value) -> Result<AdapterConfig> {
    let mut config = serde_json::from_value(config).unwrap();
    Vendors::with(&toml::Table::new())?.check(&mut config).map(|()| config)
}

fn acp(argv: &str) -> Value {
    json!({"kind": "acp", "argv": argv})
}

#[test]
fn a_client_is_known_by_its_program_or_its_package_and_by_no_other_word() {
    let client = |argv| checked(acp(argv)).unwrap().client.map(|kind| kind.to_string());
    for argv in ["gemini --acp", "/opt/bin/gemini --acp", "npx -y @google/gemini-cli@1 --acp"] {
        assert_eq!(client(argv).as_deref(), Some("gemini"), "{argv}");
    }
    assert_eq!(client("pnpm dlx opencode-ai acp").as_deref(), Some("opencode"));
    for argv in ["agent gemini", "npx other --provider gemini", "npx @google/gemini-cli-fork"] {
        assert_eq!(client(argv), None, "{argv}");
    }
}

#[test]
fn a_login_is_renewed_by_the_client_and_never_by_its_bare_launcher() {
    let data = [ADAPTER.data, gemini::ADAPTER.data, opencode::ADAPTER.data];
    let mut tables = VendorTables::merge(&data, &toml::Table::new());
    let settings: AcpSettings = tables.take(ADAPTER.kind).unwrap();
    let clients = KnownClient::load_all(&mut tables, settings.clients).unwrap();
    let opencode = clients.iter().find(|client| client.kind() == "opencode").unwrap();
    let command = |line: &str| {
        opencode.plain_command(&Vec::from_iter(line.split(' ').map(String::from))).join(" ")
    };
    assert_eq!(command("npx -y opencode-ai acp --port 0"), "npx -y opencode-ai");
    assert_eq!(command("sh wrapper.sh"), "opencode");
}

#[test]
fn a_client_is_one_model_whether_or_not_it_is_reached_over_acp() {
    let are_one = |a: Value, b: Value| {
        let identity = |id: &str, config| {
            Identity::of(&Model::new(id.parse().unwrap(), None, checked(config).unwrap()))
        };
        identity("a", a).same_as(&identity("b", b)).is_some()
    };
    assert!(are_one(acp("gemini --acp"), json!({"kind": "gemini", "model": "x"})));
    assert!(are_one(acp("gemini --acp"), acp("/bin/gemini --experimental-acp")));
    assert!(are_one(acp("gemini --acp -m x"), json!({"kind": "google", "model": "x"})));
    let named = json!({"kind": "acp", "argv": "opencode acp", "model": "p/x"});
    assert!(are_one(named, json!({"kind": "opencode"})));
    assert!(!are_one(acp("gemini --acp -m x"), acp("gemini --acp --model=y")));
    assert!(!are_one(acp("gemini --acp"), acp("opencode acp")));
    assert!(!are_one(acp("one"), acp("another")));
}

#[test]
fn an_entry_whose_recipient_would_be_announced_wrongly_is_refused() {
    for (config, cause) in [
        (json!({"kind": "acp", "argv": "gemini --acp -m x", "model": "y"}), "`argv` asks for"),
        (json!({"kind": "acp", "argv": "agent", "base_url": "http://a"}), "`base_url`"),
        (json!({"kind": "acp", "argv": "agent", "client": "nobody"}), "`nobody`"),
        (json!({"kind": "acp", "argv": "agent", "mcp": ["docs"]}), "`mcp`"),
        (acp("opencode"), "`acp`"),
    ] {
        let error = checked(config).unwrap_err();
        assert!(error.message.contains(cause), "{error}");
    }
}
