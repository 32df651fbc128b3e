//! The real clients, set up for the scripted server.

use serde_json::json;

use super::{Heard, Server, Turn, World, merged, needed};

pub(crate) const API_KEY: &str = "made-up-key-for-tests";

/// A call of the shell tool, as the client that sent `heard` names it.
pub(crate) fn shell(heard: &Heard, command: &str) -> Turn {
    match &heard.path {
        path if path.contains("/messages") => Turn::Call("Bash", json!({"command": command})),
        path if path.contains("/responses") => Turn::Call("exec_command", json!({"cmd": command})),
        path if path.contains("/models/") => {
            Turn::Call("run_shell_command", json!({"command": command}))
        }
        _ => Turn::Call("bash", json!({"command": command, "description": "Work"})),
    }
}

/// A user who has the clients on their PATH, each set up for the scripted server.
pub(crate) fn world_with_clients(server: &Server) -> World {
    let routes = std::fs::read_to_string("/proc/net/route").unwrap_or_default();
    assert!(
        routes.lines().count() <= 1,
        "real clients run only in a loopback-only network namespace"
    );
    let mut world = World::new();
    world
        .env
        .insert("PATH".into(), format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_CLIENTS")));
    let settings = [
        ("ANTHROPIC_BASE_URL", server.url.as_str()),
        ("ANTHROPIC_API_KEY", API_KEY),
        ("MOCK_KEY", API_KEY),
        ("GOOGLE_GEMINI_BASE_URL", server.url.as_str()),
        ("GEMINI_API_KEY", API_KEY),
        ("OPENAI_API_BASE", &format!("{}/v1", server.url)),
        ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ];
    world.env.extend(settings.map(|(name, value)| (name.into(), value.into())));
    let provider = format!(
        "name = \"mock\"\nbase_url = \"{}/v1\"\nenv_key = \"MOCK_KEY\"\nwire_api = \"responses\"",
        server.url
    );
    world.write(
        "../home/.codex/config.toml",
        format!("model_provider = \"mock\"\n[model_providers.mock]\n{provider}\nstream_max_retries = 0\nrequest_max_retries = 0\n"), );
    let options = json!({"baseURL": format!("{}/v1", server.url), "apiKey": "{env:MOCK_KEY}"});
    let provider =
        json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}});
    world.write(
        "../home/.config/opencode/opencode.jsonc",
        format!("// Mine\n{}", json!({"model": "mock/m", "provider": {"mock": provider}})),
    );
    world.write("../state/config.toml", "[vendors]\nclaude.env.CLAUDE_CODE_MAX_RETRIES = '0'\ngemini.config.general.maxAttempts = 1\n");
    let manual = include_str!("../../../../../docs/models.md");
    let aider = manual
        .split("```toml")
        .filter_map(|block| block.split("```").next())
        .find(|block| block.contains("\"aider\""))
        .unwrap();
    let aider = json!(aider.parse::<toml::Table>().unwrap())["models"][0].take();
    let keys = json!({"model": "openai/gpt-4o", "env": ["OPENAI_API_BASE", "LITELLM_LOCAL_MODEL_COST_MAP"]});
    world.register(merged(
        aider.clone(),
        json!({"adapter": merged(aider["adapter"].clone(), keys)}),
    ));
    world.env.insert("OPENAI_API_KEY".into(), API_KEY.into());
    world
}
