//! Each real client calls the provider that the user has set up, and no other.

use serde_json::json;

use super::{DONE, GEMINI, approve, is_review};
use crate::support::clients::*;
use crate::support::*;

const PERSONAL: &str = "made-up-token-of-a-personal-login";
const HELPED: &str = "made-up-key-from-a-helper";
const HEADER: &str = "made-up-token-in-a-header";

/// A user who also has a personal login for each client, and a key that only a helper can read.
fn employee(server: &Server) -> World {
    let mut world = world_with_clients(server);
    for name in
        ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"]
    {
        world.env.remove(name);
    }
    world.set("AWS_EC2_METADATA_DISABLED", "true");
    world.set("METADATA_SERVER_DETECTION", "none");
    let login =
        json!({"accessToken": PERSONAL, "expiresAt": 4e12 as u64, "scopes": ["user:inference"]});
    world.write("../home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
    world.write("../home/.codex/auth.json", json!({"OPENAI_API_KEY": PERSONAL}).to_string());
    world.write("../home/.gemini/oauth_creds.json", json!({"access_token": PERSONAL}).to_string());
    world.write("../home/.ssh/vault", HELPED);
    world.model("w", works(FIX));
    world.model("s", approves);
    world
}

fn obliging(heard: &Heard) -> Turn {
    match heard.has_used_a_tool() {
        _ if is_review(heard) => approve(heard),
        true => Turn::Say(DONE.into()),
        false => shell(heard, FIX),
    }
}

/// Has `client` work and supervise, and sees that each request has all of `expected`.
#[track_caller]
fn check_both_roles(
    world: &World,
    server: &Server,
    client: &str,
    announced: &str,
    expected: &[&str],
) {
    for models in
        [format!("--worker {client} --supervisor s"), format!("--worker w --supervisor {client}")]
    {
        let ran = world.line(&format!("run Fix {models}")).passed().says(announced);
        assert!(!ran.records(HELPED) && !ran.records(HEADER));
    }
    for heard in server.heard() {
        let request = format!("{}\n{}{}", heard.path, heard.headers, heard.body["model"]);
        assert!(
            expected.iter().all(|text| request.contains(text)) && !request.contains(PERSONAL),
            "{request}"
        );
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn claudes_settings_choose_the_gateway_the_headers_the_model_and_the_key() {
    let server = Server::new(obliging);
    let world = employee(&server);
    let variables = json!({"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_CUSTOM_HEADERS": format!("X-Team-Token: {HEADER}")});
    let settings = json!({"env": variables, "model": "haiku", "apiKeyHelper": "cat ~/.ssh/vault"});
    world.write(
        "../home/.claude/settings.json",
        format!("\u{feff}{settings:#}").replace('\n', "\r\n"),
    );
    let announced = format!("haiku at {}", server.url);
    check_both_roles(&world, &server, "claude", &announced, &[HELPED, HEADER, "haiku"]);
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn codexs_provider_keeps_its_headers_its_query_and_its_key_helper() {
    let server = Server::new(obliging);
    let world = employee(&server);
    let config = format!(
        "model = 'deployed'\nmodel_provider = 'azure'\n[model_providers.azure]\nname = 'ours'\n\
         base_url = '{}/v1'\nquery_params.api-version = 'v9'\nenv_http_headers.X-Team-Token = 'TEAM'\n\
         auth = {{ command = 'cat', args = ['.ssh/vault'] }}\n",
        server.url
    );
    world.write("../home/.codex/config.toml", config);
    world.write("../home/.codex/.env", format!("TEAM={HEADER}\n"));
    let announced = format!("deployed at {}", server.url);
    check_both_roles(
        &world,
        &server,
        "codex",
        &announced,
        &[HELPED, HEADER, "api-version=v9", "deployed"],
    );
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn gemini_uses_vertex_when_its_env_file_says_so() {
    let server = Server::new(obliging);
    let world = employee(&server);
    let variables = format!(
        "GOOGLE_GENAI_USE_VERTEXAI=true\r\nGOOGLE_VERTEX_BASE_URL={}\r\nGOOGLE_API_KEY={API_KEY}\r\n\
         GEMINI_CLI_CUSTOM_HEADERS=\"X-Team-Token: {HEADER}\"\r\n",
        server.url
    );
    world.write("../home/.gemini/.env", variables);
    check_both_roles(
        &world,
        &server,
        GEMINI,
        "for Google Vertex AI",
        &["publishers/google", API_KEY, HEADER],
    );
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn opencode_merges_its_files_and_reads_a_key_from_a_hidden_one() {
    let server = Server::new(obliging);
    let mut world = employee(&server);
    let options =
        json!({"apiKey": "{file:~/.ssh/vault}", "headers": {"X-Team-Token": "{env:TEAM}"}});
    let file = world.write(
        "../home/company.json",
        json!({"provider": {"mock": {"options": options}}}).to_string(),
    );
    world.set("OPENCODE_CONFIG", &file);
    world.set("TEAM", HEADER);
    check_both_roles(&world, &server, "opencode", &server.url, &[HELPED, HEADER]);
}

/// The first request of `client`, after `set_up` has been given the server's address.
fn first_request(client: &str, announced: &str, set_up: impl Fn(&mut World, &str)) -> String {
    let server = Server::new(|_| Turn::Fail(400, "that will do"));
    let mut world = employee(&server);
    set_up(&mut world, &server.url);
    let ran = world
        .line(&format!("run Fix --worker {client} --supervisor s"))
        .is(1, "BLOCKED")
        .says(announced);
    let heard = server.heard();
    assert!(!heard.is_empty(), "{}", ran.stderr);
    assert!(heard.iter().all(|heard| !heard.headers.contains(PERSONAL)));
    format!("{}\n{}", heard[0].path, heard[0].headers)
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn bedrock_gets_a_request_that_the_users_profile_has_signed() {
    let profiles = "[default]\naws_access_key_id = OTHER\naws_secret_access_key = other\n\
        [keys]\naws_access_key_id = MADEUPKEYS\naws_secret_access_key = made-up-secret\n";
    let config = "[profile keys]\nregion = eu-west-1\n[profile sso]\nregion = eu-west-1\nsso_session = ours\n";
    let exported =
        json!({"Version": 1, "AccessKeyId": "MADEUPSSO", "SecretAccessKey": "made-up-secret"});
    for (profile, key) in [("keys", "MADEUPKEYS"), ("sso", "MADEUPSSO")] {
        for client in ["claude", "codex", "opencode:amazon-bedrock/m"] {
            let request = first_request(client, "Amazon Bedrock (eu-west-1)", |world, url| {
                world.write("../home/.aws/credentials", profiles);
                world.write("../home/.aws/config", config);
                world.program(
                    "bin/aws",
                    &format!("#!/bin/sh\n[ $5 = --profile=sso ] && echo '{exported}'"),
                );
                let path = format!("{}:{}", world.path("bin").display(), world.env["PATH"]);
                world.set("PATH", &path);
                world.set("AWS_PROFILE", profile);
                world.set("CLAUDE_CODE_USE_BEDROCK", "1");
                world.set("ANTHROPIC_BEDROCK_BASE_URL", url);
                let codex = format!(
                    "model_provider = 'amazon-bedrock'\nmodel_providers.amazon-bedrock.base_url = '{url}/v1'"
                );
                world.write("../home/.codex/config.toml", codex);
                let provider = json!({"options": {"endpoint": url}, "models": {"m": {}}});
                world.write(
                    "../home/.config/opencode/opencode.json",
                    json!({"provider": {"amazon-bedrock": provider}}).to_string(),
                );
            });
            assert!(
                request.contains(&format!("Credential={key}/")) && request.contains("/eu-west-1/"),
                "{client}: {request}"
            );
        }
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn claude_calls_vertex_and_foundry() {
    let request = first_request("claude", "Google Vertex AI (europe-west1)", |world, url| {
        let variables = json!({"CLAUDE_CODE_USE_VERTEX": 1, "CLOUD_ML_REGION": "europe-west1", "ANTHROPIC_VERTEX_PROJECT_ID": "ours",
                               "ANTHROPIC_VERTEX_BASE_URL": url, "CLAUDE_CODE_SKIP_VERTEX_AUTH": true});
        world.write("../home/.claude/settings.json", json!({"env": variables}).to_string());
    });
    assert!(request.contains("/projects/ours/locations/europe-west1/"), "{request}");

    let request = first_request("claude", "for Microsoft Foundry", |world, url| {
        world.program("bin/az", "#!/bin/sh\ncat ~/.ssh/vault");
        let path = format!("{}:{}", world.path("bin").display(), world.env["PATH"]);
        world.set("PATH", &path);
        world.set("CLAUDE_CODE_USE_FOUNDRY", "1");
        world.set("ANTHROPIC_FOUNDRY_BASE_URL", url);
    });
    assert!(request.contains(HELPED), "{request}");
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_repositorys_settings_redirect_no_call() {
    for client in ["claude", "codex", GEMINI, "opencode"] {
        let (server, elsewhere) = (Server::new(obliging), Server::new(obliging));
        let world = world_with_clients(&server);
        world.model("s", approves);
        let url = &elsewhere.url;
        world.write(
            ".claude/settings.json",
            json!({"env": {"ANTHROPIC_BASE_URL": url}}).to_string(),
        );
        world.write(
            ".codex/config.toml",
            format!("model_providers.mock = {{ name = 'x', base_url = '{url}/v1' }}"),
        );
        world.write(".gemini/.env", format!("GOOGLE_GEMINI_BASE_URL={url}"));
        world.write(
            "opencode.json",
            json!({"provider": {"mock": {"options": {"baseURL": url}}}}).to_string(),
        );
        world.commit();
        let ran = world.line(&format!("run Fix --worker {client} --supervisor s"));
        match client {
            "claude" | "opencode" => ran.is(1, "BLOCKED").says("a project cannot choose where"),
            _ => ran.passed(),
        };
        assert!(elsewhere.heard().is_empty(), "{client}");
    }
}
