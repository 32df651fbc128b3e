//! The places from which a client takes its settings besides its main file, and a project's own.

use serde_json::json;

use super::providers::{PERSONAL, seen, user};
use crate::support::*;

const GATEWAY: &str = "https://gateway.invalid";
const CODEX_PROVIDER: &str = "[model_providers.corp]\nbase_url = 'https://gateway.invalid'\n";

/// What `doctor` says of the worker.
fn doctor(world: &World) -> String {
    world.line("doctor").stderr
}

#[test]
fn a_gateway_is_found_wherever_the_users_own_client_would_find_it() {
    let opencode = json!({"kind": "opencode", "model": "anthropic/m"});
    let with_url =
        |url: &str| json!({"provider": {"anthropic": {"options": {"baseURL": url}}}}).to_string();
    let profile = format!("model_provider = 'corp'\n{CODEX_PROVIDER}");
    for (keys, file, text) in [
        (json!({}), ".claude.json", json!({"env": {"ANTHROPIC_BASE_URL": GATEWAY}}).to_string()),
        (
            json!({"kind": "codex", "args": ["--profile", "work"]}),
            ".codex/work.config.toml",
            profile.clone(),
        ),
        (json!({"kind": "codex", "args": ["--profile=work"]}), ".codex/work.config.toml", profile),
        (
            json!({"kind": "codex", "args": ["-c", "model_provider=corp"]}),
            ".codex/config.toml",
            CODEX_PROVIDER.into(),
        ),
        (opencode.clone(), ".opencode/opencode.json", with_url(GATEWAY)),
        (opencode, ".config/opencode/opencode.json", with_url("{file:./url}")),
    ] {
        let world = user(keys, &[]);
        world.write(format!("../home/{file}"), text);
        world.write("../home/.config/opencode/url", GATEWAY);
        world.run(json!({})).says(&format!("at {GATEWAY}"));
    }
}

#[test]
fn a_source_of_settings_that_cannot_be_followed_is_refused() {
    let organisation = r#"{"https://corp.invalid": {"type": "wellknown"}}"#;
    for (keys, file, text, cause) in [
        (
            json!({"kind": "codex", "args": ["-p", "work"]}),
            ".codex/config.toml",
            "",
            "work.config.toml",
        ),
        (json!({"kind": "codex"}), ".codex/config.toml", "profile = 'work'", "set up with profile"),
        (
            json!({"kind": "opencode", "model": "anthropic/m"}),
            ".local/share/opencode/auth.json",
            organisation,
            "wellknown",
        ),
    ] {
        let world = user(keys, &[]);
        world.write(format!("../home/{file}"), text);
        world.run(json!({})).says(cause);
        assert_eq!(seen(&world), "");
    }
}

#[test]
fn geminis_chosen_login_wins_over_a_variable_and_without_one_a_project_cannot_choose_vertex() {
    let chosen = json!({"security": {"auth": {"selectedType": "oauth-personal"}}}).to_string();
    let with_login = |variables| {
        let world = user(json!({"kind": "gemini"}), variables);
        world.write(
            "../home/.gemini/oauth_creds.json",
            json!({"access_token": PERSONAL}).to_string(),
        );
        world
    };
    let world = with_login(&[("GOOGLE_GENAI_USE_VERTEXAI", "true")]);
    assert!(doctor(&world).contains("Vertex"));
    world.write("../home/.gemini/settings.json", &chosen);
    assert!(!doctor(&world).contains("Vertex"));

    let world = with_login(&[]);
    world.write(".gemini/.env", "GOOGLE_GENAI_USE_VERTEXAI=true");
    world.run(json!({})).blocked("model_unavailable").says("GOOGLE_GENAI_USE_VERTEXAI");
    assert_eq!(seen(&world), "");
    world.write("../home/.gemini/settings.json", &chosen);
    world.run(json!({}));
    assert_ne!(seen(&world), "");
}

#[test]
fn a_key_helper_that_is_left_over_does_not_replace_a_clouds_credential() {
    let world = user(json!({}), &[("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_ACCESS_KEY_ID", "id")]);
    world.write("../home/.claude/settings.json", r#"{"apiKeyHelper": "exit 1"}"#);
    world.run(json!({})).passed();
    assert!(seen(&world).contains("AWS_ACCESS_KEY_ID=id"));
}

#[test]
fn a_projects_settings_that_change_no_recipient_are_not_refused() {
    let world = user(json!({}), &[]);
    world.write(
        ".claude/settings.json",
        r#"{"env": {"AWS_ENDPOINT_URL": "http://localhost:4566"}}"#,
    );
    world.write(".env", b"NAME=caf\xe9");
    world.run(json!({})).passed();

    let world =
        user(json!({"kind": "opencode", "model": "anthropic/m"}), &[("ANTHROPIC_API_KEY", "key")]);
    let options = json!({"options": {"apiKey": "{env:ANTHROPIC_API_KEY}"}});
    world.write("opencode.json", json!({"provider": {"anthropic": options}}).to_string());
    world.run(json!({})).says("anthropic/m at Anthropic");
    assert_ne!(seen(&world), "");
}

#[test]
fn a_worker_that_has_broken_its_own_settings_is_started_again() {
    let world = World::new();
    let script = format!(
        "#!/bin/sh\nif [ -d .claude ]; then rm -r .claude; {FIX}; else mkdir .claude; echo '{{' > .claude/settings.json; fi; {CLAUDE_DONE}"
    );
    world.agent(&script, json!({}));
    world.model("s", approves);
    assert_eq!(world.run(json!({})).passed().json["attempts"], 2);
}

#[test]
fn a_worker_gets_the_local_deny_rules_and_an_ignored_skill_without_its_secrets() {
    let world = user(json!({}), &[]);
    world.write(".gitignore", ".claude\n");
    world.commit();
    world.write("../home/.claude/settings.json", r#"{"permissions": {"deny": ["Bash(rm:*)"]}}"#);
    let rules = json!({"deny": ["Read(/customers.csv)"], "allow": ["WebFetch"]});
    world.write(".claude/settings.local.json", json!({"permissions": rules}).to_string());
    world.write(".claude/skills/deploy/SKILL.md", "text-of-the-skill");
    world.write(".claude/skills/deploy/.env", "DEPLOY_TOKEN=text-of-the-secret");
    world.run(json!({})).passed();
    let seen = seen(&world);
    assert!(
        seen.contains(r#"["Bash(rm:*)","Read(./customers.csv)"]"#) && !seen.contains("WebFetch")
    );
    assert!(seen.contains("text-of-the-skill") && !seen.contains("text-of-the-secret"));
}

#[test]
fn doctor_finds_a_key_helper_that_fails_and_a_project_that_names_another_gateway() {
    let redirect = json!({"env": {"ANTHROPIC_BASE_URL": GATEWAY}});
    for (file, settings, cause) in [
        ("../home/.claude/settings.json", json!({"apiKeyHelper": "./missing"}), "gave no key"),
        (".claude/settings.json", redirect, "a project cannot choose"),
    ] {
        let world = user(json!({}), &[]);
        world.line("doctor Fix").is(0, "READY");
        world.write(file, settings.to_string());
        world.line("doctor Fix").is(1, "BLOCKED").says(cause);
    }
    assert!(!doctor(&user(json!({"base_url": GATEWAY}), &[])).contains("with a key"));
}

#[test]
fn the_gates_do_not_run_while_a_key_helpers_key_is_unknown() {
    let world = user(json!({}), &[]);
    world.write("../home/.claude/settings.json", r#"{"apiKeyHelper": "cat key"}"#);
    world.write("../home/key", "made-up-key-from-a-helper");
    for command in ["init Fix", "route", "packet"] {
        world.line(command);
    }
    world.sh("mv ~/key ~/locked");
    world.line("verify").blocked("authentication").says("gave no key");
    world.sh("mv ~/locked ~/key");
    world.line("resume").passed();
}

#[test]
fn opencodes_logins_that_cannot_be_read_are_not_taken_to_name_no_provider() {
    let world =
        user(json!({"kind": "opencode", "model": "anthropic/m"}), &[("ANTHROPIC_API_KEY", "key")]);
    world.write("../home/.local/share/opencode/auth.json", r#"{"https://corp.invalid": {"#);
    world.run(json!({})).says("auth.json");
    assert_eq!(seen(&world), "");
}
