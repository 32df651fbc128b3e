//! `hook install` and `mcp install` change nothing else in an agent's settings, and keep a backup.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

const CLAUDE: &str = "../home/.claude/settings.json";
const CODEX: &str = "../home/.codex/config.toml";
const GEMINI: &str = "../home/.gemini/settings.json";

#[test]
fn numbers_escapes_layout_and_comments_stay_as_they_were_written() {
    let plain =
        "{\n\t\"id\": 12345678901234567890123,\n\t\"more\": [1.10, 1e999, -0, \"\\u00e9\"]\n}\n";
    let commented = plain.replace("{\n", "{\n\t// Mine\n");
    for (agent, file, before) in [
        ("claude", CLAUDE, plain.to_owned()),
        ("claude", CLAUDE, plain.replace('\n', "\r\n")),
        ("gemini", GEMINI, commented),
    ] {
        let world = World::new();
        world.write(file, &before);
        world.line(&format!("hook install {agent}")).is(0, "INSTALLED");
        let installed = world.read(file);
        assert!(installed.starts_with(&before[..=before.find(']').unwrap()]), "{installed}");
        world.line(&format!("hook remove {agent}")).is(0, "REMOVED");
        assert_eq!(world.read(file), before);
    }
}

#[test]
fn each_earlier_content_is_kept_in_a_private_backup() {
    let world = World::new();
    assert_eq!(world.line("hook install codex").json["backup"], Value::Null);
    let mut backups = Vec::new();
    for before in ["\u{feff}{\"a\": 1}", "{\"a\": 2}"] {
        world.write(CLAUDE, before);
        let ran = world.line("hook install claude").says("settings.json.backup-");
        backups.push((ran.text("backup").to_owned(), before));
    }
    for (backup, before) in backups {
        assert_eq!(world.read(&backup), before);
        assert_eq!(std::fs::metadata(backup).unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert_eq!(world.line("hook install claude").json["backup"], Value::Null);
}

#[test]
fn the_hook_goes_under_the_key_that_the_agent_reads() {
    let world = World::new();
    world.write(CLAUDE, r#"{"hooks": {}, "hooks": {"Stop": []}}"#);
    world.line("hook install claude").is(0, "INSTALLED");
    let settings: Value = world.read(CLAUDE).parse().unwrap();
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["type"], "command");
}

#[test]
fn codex_is_given_the_names_of_the_variables_and_keeps_its_other_settings() {
    let entry = "countersign = { command = 'old', env_vars = ['MINE'], tool_timeout_sec = 99 }";
    for before in [
        "# Mine\r\nmodel = 'm' # the best\r\n".to_owned(),
        format!("# Mine\n[mcp_servers]\n{entry}\n"),
        "# Mine\nmcp_servers = { other = { command = 'x' } }\n".to_owned(),
    ] {
        let mut world = World::new();
        world.set("EXPORTED_KEY", "made-up-key-for-tests");
        world.model_with("w", json!({}), json!({"api_key_env": "LATER_KEY"}), works(FIX));
        world.write(CODEX, &before);
        let ran = world.line("mcp install codex --worker w").is(0, "INSTALLED");
        assert_eq!(world.read(ran.text("backup")), before);
        let text = world.read(CODEX);
        assert!(text.starts_with("# Mine") && !text.contains("made-up"), "{text}");
        assert_eq!(text.starts_with(&before), before.contains('\r'));
        let server =
            json!(text.parse::<toml::Table>().unwrap())["mcp_servers"]["countersign"].take();
        assert_eq!(server["args"], json!(["mcp", "--worker=w"]));
        let is_passed = |name: &str| server["env_vars"].as_array().unwrap().contains(&json!(name));
        for name in
            ["COUNTERSIGN_HOME", "EXPORTED_KEY", "LATER_KEY", "OPENAI_API_KEY", "VIRTUAL_ENV"]
        {
            assert!(is_passed(name), "{name}");
        }
        assert_eq!(is_passed("MINE") && server["tool_timeout_sec"] == 99, before.contains(entry));
        world.line("mcp install codex --worker w").is(0, "INSTALLED");
        assert_eq!(world.read(CODEX), text);
    }
}

#[test]
fn settings_that_cannot_take_the_server_are_left_alone() {
    let world = World::new();
    for (agent, file, broken) in [
        ("codex", CODEX, "model = "),
        ("codex", CODEX, "mcp_servers = 1"),
        ("gemini", GEMINI, "[]"),
        ("gemini", GEMINI, "{\"mcpServers\": []}"),
    ] {
        world.write(file, broken);
        world.line(&format!("mcp install {agent}")).failed("invalid_input");
        assert_eq!(world.read(file), broken);
    }
    world.line("mcp install claude").failed("usage").says("claude mcp add");
}
