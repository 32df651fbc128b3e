//! Parallel calls and the user's own client share one login through a refresh.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use super::DONE;
use crate::support::clients::*;
use crate::support::token_service::*;
use crate::support::*;

const CODEX_LOGIN: &str = "../home/.codex/auth.json";
const CLAUDE_LOGIN: &str = "../home/.claude/.credentials.json";

/// A model that fixes the total, for whoever has a valid token.
fn model_behind(tokens: &TokenService) -> Server {
    let tokens = tokens.clone();
    Server::new(move |heard| match heard.said() {
        _ if !tokens.accepts(heard) => Turn::Fail(401, "the token has expired"),
        said if said.contains("Say OK.") => Turn::Say("OK".into()),
        _ if heard.has_used_a_tool() => Turn::Say(DONE.into()),
        _ => shell(heard, FIX),
    })
}

/// A user of Codex whose access token says that it lasts `lifetime` seconds more.
fn codex_user(tokens: &TokenService, server: &Server, lifetime: i64) -> World {
    let mut world = world_with_clients(server);
    let access = access_token(0, lifetime);
    let login = json!({"id_token": access, "access_token": access, "refresh_token": refresh_token(0), "account_id": "account"});
    let login =
        json!({"auth_mode": "chatgpt", "tokens": login, "last_refresh": "2026-01-01T00:00:00Z"});
    world.write(CODEX_LOGIN, login.to_string());
    let config = format!(
        "chatgpt_base_url = '{}'\nmodel_provider = 'mock'\n[model_providers.mock]\nname = 'mock'\n\
         base_url = '{}/v1'\nrequires_openai_auth = true\n",
        tokens.url, server.url
    );
    world.write("../home/.codex/config.toml", config);
    world.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", &format!("{}/oauth/token", tokens.url));
    world.model("s", approves);
    world
}

fn claude_user(tokens: &TokenService, server: &Server, lifetime: i64) -> (World, TlsProxy) {
    let mut world = world_with_clients(server);
    world.env.remove("ANTHROPIC_API_KEY");
    let login = json!({"accessToken": access_token(0, lifetime), "refreshToken": refresh_token(0),
                       "expiresAt": (now() + lifetime) * 1000, "scopes": ["user:inference", "user:profile"]});
    world.write(CLAUDE_LOGIN, json!({"claudeAiOauth": login}).to_string());
    world.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    world.model("s", approves);
    let proxy = tokens.stand_in_for_vendors(&mut world, &server.url);
    (world, proxy)
}

/// Starts eight runs with `worker` and the user's own `command` at once, and sees them all succeed.
fn check_eight_runs_beside(world: &World, worker: &str, command: &str) {
    // This makes the signing key.
    world.line("doctor");
    let start = |_| -> Child {
        let mut run = world.start(&["run", "Fix", "--worker", worker, "--supervisor", "s"]);
        run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let runs: Vec<Child> = (0..8).map(start).collect();
    assert!(world.sh(&format!("cd ~; {command}")).contains("OK"));
    for run in runs {
        let output = run.wait_with_output().unwrap();
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(result["status"], "PASS", "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn eight_codex_calls_and_a_plain_one_share_a_login_through_its_refresh() {
    let tokens = TokenService::new();
    let world = codex_user(&tokens, &model_behind(&tokens), -60);
    let plain = "codex exec --skip-git-repo-check 'Say OK.'";
    check_eight_runs_beside(&world, "codex", plain);
    assert_eq!(tokens.refreshes(), 1);
    assert!(world.read(CODEX_LOGIN).contains(&refresh_token(1)));

    // The user's client can still refresh what we have left it.
    tokens.revoke_access_tokens();
    assert!(world.sh(plain).contains("OK"));
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn eight_claude_calls_and_a_plain_one_share_a_login_through_its_refresh() {
    let tokens = TokenService::new();
    let (world, _proxy) = claude_user(&tokens, &model_behind(&tokens), -60);
    check_eight_runs_beside(&world, "claude", "claude -p 'Say OK.'");
    assert_eq!(tokens.refreshes(), 1);
    assert!(world.read(CLAUDE_LOGIN).contains(&refresh_token(1)));
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_token_that_has_expired_or_is_refused_is_renewed_once_for_all_calls() {
    for lifetime in [-60, 36_000] {
        for worker in ["codex", "claude"] {
            let tokens = TokenService::new();
            let server = model_behind(&tokens);
            let (codex, claude) =
                (codex_user(&tokens, &server, lifetime), claude_user(&tokens, &server, lifetime));
            let (world, login) =
                if worker == "codex" { (&codex, CODEX_LOGIN) } else { (&claude.0, CLAUDE_LOGIN) };
            world.line("doctor");
            let mut runs = [(); 2]
                .map(|()| world.start(&["run", "Fix", "--worker", worker, "--supervisor", "s"]));
            std::thread::scope(|scope| {
                for run in &mut runs {
                    scope.spawn(|| assert!(!Ran::of(run).passed().records(".signature")));
                }
            });
            assert_eq!(tokens.refreshes(), 1, "{worker} {lifetime}");
            assert!(world.read(login).contains(&refresh_token(1)));
        }
    }
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn opencode_renews_its_providers_login_outside_the_sandbox() {
    let tokens = TokenService::new();
    let server = Server::new(|_| Turn::Fail(400, "that will do"));
    let mut world = world_with_clients(&server);
    let _proxy = tokens.stand_in_for_vendors(&mut world, &server.url);
    world.env.remove("OPENAI_API_KEY");
    let login = json!({"type": "oauth", "access": access_token(0, -60), "refresh": refresh_token(0), "expires": 1000});
    let file = world
        .write("../home/.local/share/opencode/auth.json", json!({"openai": login}).to_string());
    world.write(
        "../home/.config/opencode/opencode.json",
        r#"{"provider": {"openai": {"models": {"gpt-5.5": {}}}}}"#,
    );
    world.model("s", approves);
    world
        .line("run Fix --worker opencode:openai/gpt-5.5 --supervisor s")
        .is(1, "BLOCKED")
        .says("that will do");
    assert!(
        server
            .heard()
            .iter()
            .any(|heard| heard.said().contains("Work packet") && tokens.accepts(heard))
    );
    assert!(tokens.refreshes() == 1 && world.read(file).contains(&refresh_token(1)));
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn a_key_that_gemini_has_stored_in_its_own_file_is_used() {
    let server = Server::new(|_| Turn::Fail(400, "that will do"));
    let mut world = world_with_clients(&server);
    world.env.remove("GEMINI_API_KEY");
    let store = r#"
        const crypto = require("crypto"), os = require("os"), iv = crypto.randomBytes(12);
        const key = crypto.scryptSync("gemini-cli-oauth", `${os.hostname()}-${os.userInfo().username}-gemini-cli`, 32);
        const entry = {serverName: "default-api-key", token: {accessToken: "made-up-typed-key", tokenType: "ApiKey"}};
        const cipher = crypto.createCipheriv("aes-256-gcm", key, iv);
        const text = JSON.stringify({"gemini-cli-api-key": {"default-api-key": JSON.stringify(entry)}});
        const sealed = cipher.update(text, "utf8", "hex") + cipher.final("hex");
        process.stdout.write([iv.toString("hex"), cipher.getAuthTag().toString("hex"), sealed].join(":"));"#;
    world.sh(&format!("mkdir ~/.gemini; node -e '{store}' > ~/.gemini/gemini-credentials.json"));
    world.model("s", approves);
    world.line(&format!("run Fix --worker {} --supervisor s", super::GEMINI)).is(1, "BLOCKED");
    assert!(server.heard()[0].headers.contains("made-up-typed-key"));
}
