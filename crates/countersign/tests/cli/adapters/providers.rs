//! What a stand-in for a client is given of the user's provider, and when a call is refused.

use serde_json::{Value, json};

use crate::support::*;

pub(super) const PERSONAL: &str = "made-up-token-of-a-personal-login";
/// Notes the variables, and the contents of the client's own folder.
const LOOK: &str = "{ env; cat /dev/null $(find /dev/null $CLAUDE_CONFIG_DIR $CODEX_HOME -type f); } > ../shared/seen";

/// A user who has a personal login, and a worker that notes all that it is given.
pub(super) fn user(keys: Value, variables: &[(&str, &str)]) -> World {
    let mut world = World::new();
    let shared = world.path("shared");
    world.write("../shared/seen", "");
    let look = LOOK.replace("../shared", shared.to_str().unwrap());
    let script = format!("#!/bin/sh\n[ $1 = --version ] && exit\n{look}; {FIX}; {CLAUDE_DONE}");
    world.agent(&script, merged(json!({"write": [shared]}), keys));
    world.model("s", approves);
    world.write(
        "../home/.claude/.credentials.json",
        json!({"claudeAiOauth": {"accessToken": PERSONAL}}).to_string(),
    );
    world.write(
        "../home/.codex/auth.json",
        json!({"tokens": {"access_token": PERSONAL}}).to_string(),
    );
    for (name, value) in variables {
        world.set(name, value);
    }
    world
}

pub(super) fn seen(world: &World) -> String {
    world.read("../shared/seen")
}

#[test]
fn a_clouds_variables_and_its_one_credential_carry_over_and_a_personal_login_does_not() {
    let bedrock = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
    ];
    let vertex = [
        ("CLAUDE_CODE_USE_VERTEX", "true"),
        ("CLOUD_ML_REGION", "global"),
        ("ANTHROPIC_MODEL", "ours"),
        ("ANTHROPIC_DEFAULT_HAIKU_MODEL", "small"),
    ];
    let foundry = [
        ("CLAUDE_CODE_USE_FOUNDRY", "1"),
        ("ANTHROPIC_FOUNDRY_RESOURCE", "ours"),
        ("ANTHROPIC_FOUNDRY_API_KEY", "key"),
    ];
    let gateway = [
        ("ANTHROPIC_BASE_URL", "https://gateway.invalid"),
        ("ANTHROPIC_AUTH_TOKEN", "key"),
        ("ANTHROPIC_CUSTOM_HEADERS", "A: b"),
    ];
    for (variables, announced) in [
        (&bedrock[..], "at Amazon Bedrock (eu-west-1)"),
        (&vertex, "ours at Google Vertex AI (global)"),
        (&foundry, "at Microsoft Foundry (ours)"),
        (&gateway, "at https://gateway.invalid"),
    ] {
        let world = user(json!({}), variables);
        world.write(
            "../home/.config/gcloud/application_default_credentials.json",
            r#"{"type": "of-gcloud"}"#,
        );
        world
            .write("../home/.aws/credentials", "[other]\naws_access_key_id = of-another-profile\n");
        world.run(json!({})).passed().says(announced);
        let seen = seen(&world);
        assert!(
            variables.iter().all(|(name, value)| seen.contains(&format!("{name}={value}\n"))),
            "{seen}"
        );
        assert!(!seen.contains(PERSONAL) && !seen.contains("of-another-profile"));
        assert_eq!(seen.contains("of-gcloud"), variables == vertex);
    }
}

#[test]
fn certificates_and_the_organisation_carry_over_but_go_to_no_address_of_the_registry() {
    for (kind, file_variable, variable) in [
        ("claude", "CLAUDE_CODE_CLIENT_CERT", "ANTHROPIC_CUSTOM_HEADERS"),
        ("codex", "CODEX_CA_CERTIFICATE", "OPENAI_ORGANIZATION"),
        ("codex", "CODEX_CA_CERTIFICATE", "OPENAI_PROJECT"),
    ] {
        for keys in
            [json!({"kind": kind}), json!({"kind": kind, "base_url": "https://other.invalid"})]
        {
            let is_users_provider = keys["base_url"].is_null();
            let world =
                user(keys, &[(file_variable, "~/.ssh/certificate"), (variable, "of-the-employer")]);
            world.write("../home/.ssh/certificate", "text-of-the-certificate");
            world.run(json!({}));
            let seen = seen(&world);
            assert_eq!(seen.contains("of-the-employer"), is_users_provider);
            assert_eq!(seen.contains(PERSONAL), is_users_provider);
            assert_eq!(
                seen.contains("text-of-the-certificate"),
                is_users_provider || kind == "codex"
            );
        }
    }
}

#[test]
fn a_provider_that_cannot_be_carried_over_is_refused_and_nothing_is_sent() {
    let bedrock = ("CLAUDE_CODE_USE_BEDROCK", "1");
    let helper = r#"{"apiKeyHelper": "echo the vault is locked >&2; exit 3"}"#;
    for (keys, variables, settings, cause) in [
        (json!({}), &[("ANTHROPIC_UNIX_SOCKET", "/socket")][..], "", "ANTHROPIC_UNIX_SOCKET"),
        (json!({}), &[bedrock, ("CLAUDE_CODE_USE_VERTEX", "1")], "", "for both"),
        (json!({}), &[bedrock, ("AWS_PROFILE", "sso")], "", "the AWS profile sso has no keys"),
        (json!({"api_key_env": "OWN"}), &[bedrock, ("OWN", "key")], "", "the adapter names a key"),
        (
            json!({}),
            &[],
            r#"{"env": {"HTTPS_PROXY": "http://proxy.invalid"}}"#,
            "Export the same HTTPS_PROXY",
        ),
        (json!({}), &[], r#"{"env": {"#, "settings.json"),
        (json!({}), &[], helper, "the vault is locked"),
        (json!({"mcp": ["missing"]}), &[], "", "no MCP server `missing`"),
    ] {
        let world = user(keys, variables);
        world.write("../home/.claude/settings.json", settings);
        assert_ne!(world.line("run Fix --worker w --supervisor s").says(cause).code, 0);
        assert_eq!(seen(&world), "", "{cause}");
    }
}

#[test]
fn a_project_chooses_no_recipient_and_its_helper_never_runs() {
    let bedrock = json!({"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}});
    let helper = json!({"apiKeyHelper": "touch ~/escaped"});
    for (name, settings) in
        [("settings.json", &bedrock), ("settings.local.json", &bedrock), ("settings.json", &helper)]
    {
        let world = user(json!({}), &[]);
        world.write(".gitignore", "*.local.json");
        world.write(format!(".claude/{name}"), settings.to_string());
        world.commit();
        world.register(json!({"id": "c", "adapter": {"kind": "claude", "model": "m", "program": world.path("agent"), "write": [world.path("shared")]}}));
        world.model("w2", works(FIX));
        for models in ["--worker w --supervisor s", "--worker w2 --supervisor c"] {
            world
                .line(&format!("run Fix {models}"))
                .is(1, "BLOCKED")
                .says(&format!(".claude/{name} sets"));
        }
        assert!(seen(&world).is_empty() && !world.path("home/escaped").exists());
    }
    let world = user(json!({}), &[("CLAUDE_CODE_USE_BEDROCK", "true")]);
    world.write(".claude/settings.json", bedrock.to_string());
    world.commit();
    world.run(json!({})).passed();
}

#[test]
fn a_key_helper_runs_in_the_users_home_and_its_key_reaches_no_branch() {
    for commands in [&["run Fix"][..], &["init Fix", "route", "packet", "verify"]] {
        let world = World::new();
        world.write("../home/key.sh", "echo made-up-key-from-a-helper");
        world.write("key.sh", "touch ~/escaped");
        world.write("../home/.claude/settings.json", r#"{"apiKeyHelper": "sh key.sh"}"#);
        world.agent(
            &format!("#!/bin/sh\n{FIX}; cat $CLAUDE_CONFIG_DIR/helper-1 > key.txt; {CLAUDE_DONE}"),
            json!({}),
        );
        world.model("s", approves);
        let mut all: Vec<Ran> = commands.iter().map(|command| world.line(command)).collect();
        all.pop().unwrap().says("key.txt: a real credential");
        world.assert_no_branch();
        assert!(!world.path("home/escaped").exists());
    }
}
