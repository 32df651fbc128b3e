//! What a stand-in for a client gets of the user's login, and what it can do to that login.

use serde_json::{Value, json};

use crate::support::token_service::{access_token, refresh_token};
use crate::support::*;

const CLAUDE_LOGIN: &str = "../home/.claude/.credentials.json";
const GROK_LOGIN: &str = "../home/.grok/auth.json";
const GROK_DONE: &str = r#"echo '{"text": "Done."}'"#;
const REFUSED: &str = r#"echo '{"type": "result", "is_error": true, "api_error_status": 401}'"#;

fn claude_login(number: u32) -> Value {
    let expiry = 4_000_000_000_000 + u64::from(number);
    json!({"claudeAiOauth": {"accessToken": format!("access-{number}"), "refreshToken": refresh_token(number), "expiresAt": expiry}})
}

fn with_agent(script: &str, keys: Value) -> World {
    let world = World::new();
    world.agent(&format!("#!/bin/sh\n{script}\n"), keys);
    world.model("s", approves);
    world
}

/// Shell that waits until `file` has `text`, for a minute at most.
fn await_text(file: &str, text: &str) -> String {
    format!("for _ in $(seq 600); do grep -q {text} {file} && break; sleep 0.1; done")
}

#[test]
fn a_worker_gets_no_refresh_token_and_nothing_that_it_writes_reaches_the_login() {
    let codex = |number| json!({"tokens": {"access_token": access_token(number, 9000 + i64::from(number)), "refresh_token": refresh_token(number)}});
    let opencode = |number| json!({"acme": {"type": "oauth", "access": access_token(number, 9000), "refresh": refresh_token(number)}});
    let mut blank = claude_login(1);
    blank["claudeAiOauth"]["accessToken"] = "".into();
    blank["claudeAiOauth"]["refreshToken"] = "".into();
    let claudes = "$CLAUDE_CONFIG_DIR/.credentials.json";
    for (kind, file, copy, login, forged) in [
        ("claude", CLAUDE_LOGIN, claudes, claude_login(0), claude_login(1)),
        ("claude", CLAUDE_LOGIN, claudes, claude_login(0), blank),
        ("codex", "../home/.codex/auth.json", "$CODEX_HOME/auth.json", codex(0), codex(1)),
        (
            "opencode",
            "../home/.local/share/opencode/auth.json",
            "$XDG_DATA_HOME/opencode/auth.json",
            opencode(0),
            opencode(1),
        ),
    ] {
        let script = format!(
            "grep -q access {copy} && ! grep -q refresh-token {copy} && echo only-an-access-token; echo '{forged}' > {copy}"
        );
        let world = with_agent(&script, json!({"kind": kind, "model": "acme/m"}));
        world.write(file, login.to_string());
        world.run(json!({})).is(1, "BLOCKED").says("only-an-access-token");
        assert_eq!(world.read(file), login.to_string());
    }
}

#[test]
fn a_running_call_is_handed_what_the_users_own_client_has_refreshed() {
    for (kind, file, copy, done) in [
        ("claude", CLAUDE_LOGIN, "$CLAUDE_CONFIG_DIR/.credentials.json", CLAUDE_DONE),
        ("grok", GROK_LOGIN, "$GROK_HOME/auth.json", GROK_DONE),
    ] {
        let world = World::new();
        let started = world.write("../shared/started", "");
        let wait = await_text(copy, "access-1");
        let script = format!(
            "#!/bin/sh\necho yes > {started}; {wait}; grep -q access-1 {copy} && {FIX} && {done}"
        );
        world.agent(&script, json!({"kind": kind, "write": [world.path("shared")]}));
        world.model("s", approves);
        let file = world.write(file, claude_login(0).to_string());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                eventually(|| std::fs::read(&started).is_ok_and(|text| !text.is_empty()));
                std::fs::write(&file, claude_login(1).to_string()).unwrap();
            });
            world.run(json!({})).passed();
        });
    }
}

#[test]
fn a_token_that_falls_due_during_a_call_is_renewed_outside_the_sandbox() {
    let world = World::new();
    let mut login = claude_login(0);
    let soon = (crate::support::token_service::now() + 293) * 1000;
    login["claudeAiOauth"]["expiresAt"] = soon.into();
    let file = world.write(CLAUDE_LOGIN, login.to_string());
    let copy = "$CLAUDE_CONFIG_DIR/.credentials.json";
    let script = format!(
        "#!/bin/sh\n[ $1 = auth ] && [ -z \"$(ls -A)\" ] && echo '{}' > {file} && exit\n{}; grep -q access-1 {copy} && {FIX} && {CLAUDE_DONE}",
        claude_login(1),
        await_text(copy, "access-1")
    );
    world.agent(&script, json!({}));
    world.model("s", approves);
    world.run(json!({})).passed();
}

#[test]
fn a_login_that_is_lent_whole_comes_back_however_the_controller_ends() {
    use rustix::process::{Pid, Signal, kill_process};
    for signal in [Signal::INT, Signal::KILL] {
        let world = World::new();
        let file = world.write(GROK_LOGIN, r#"{"token": "old"}"#);
        let step = world.write("../shared/step", "");
        let script = format!(
            "#!/bin/sh\necho started > {step}; {}\necho '{{\"token\": \"new\"}}' > $GROK_HOME/auth.json\n\
             echo refreshed > {step}; sleep 100",
            await_text(&step, "go")
        );
        world.agent(&script, json!({"kind": "grok", "write": [world.path("shared")]}));
        world.model("s", approves);
        let quiet = std::process::Stdio::null;
        let mut controller =
            world.start(&["run", "Fix"]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
        let send = |signal| kill_process(Pid::from_child(&controller), signal).unwrap();
        eventually(|| world.read(&step).contains("started"));
        send(Signal::STOP);
        world.write(&step, "go");
        eventually(|| world.read(&step).contains("refreshed"));
        assert!(world.read(&file).contains("old"));
        send(signal);
        send(Signal::CONT);
        controller.wait().unwrap();
        (signal == Signal::KILL).then(|| world.line("gc --all"));
        assert_eq!(world.read(&file), "{\"token\": \"new\"}\n");
    }
}

#[test]
fn doctor_is_not_ready_without_a_credential_and_says_how_to_get_one() {
    for (kind, advice) in [
        ("claude", "claude setup-token"),
        ("codex", "codex login"),
        ("gemini", "GEMINI_API_KEY"),
        ("opencode", "ACME_API_KEY"),
    ] {
        let mut world = with_agent("echo 1.0", json!({"kind": kind, "model": "acme/m"}));
        // None of these is a credential of these clients.
        world.write(CLAUDE_LOGIN, r#"{"claudeAiOauth": {"accessToken": "", "refreshToken": ""}, "mcpOAuth": {"a": {"accessToken": "b"}}}"#);
        world.write("../home/.codex/auth.json", "{}");
        world.set("OPENAI_API_KEY", "made-up");
        for line in ["doctor", "doctor --worker w --supervisor s"] {
            world.line(line).blocked("authentication").says(advice);
        }
        for name in ["ANTHROPIC_API_KEY", "CODEX_API_KEY", "GEMINI_API_KEY", "ACME_API_KEY"] {
            world.set(name, "made-up");
        }
        world.line("doctor").is(0, "READY");
    }
    let world = with_agent("echo 1.0", json!({"kind": "codex"}));
    world.write("../home/.codex/config.toml", "model_provider = 'ollama'");
    world.line("doctor").is(0, "READY").says("at http://localhost:11434/v1");
    let ran = World::new().line("doctor --worker anthropic:a --supervisor google:g");
    assert_ne!(ran.says("GEMINI_API_KEY").code, 0);
}

#[test]
fn the_keychain_is_read_only_with_consent_and_otherwise_the_error_names_the_way_round() {
    let gemini = json!({"token": {"accessToken": "access-0"}});
    let codex = json!({"tokens": {"access_token": "access-0", "refresh_token": refresh_token(0)}});
    for (kind, tool, item, stored, seen_in) in [
        (
            "claude",
            "security",
            "-s Claude Code-credentials",
            claude_login(0),
            "cat $CLAUDE_CONFIG_DIR/.credentials.json",
        ),
        (
            "codex",
            "security",
            "-s Codex Auth -a cli|$hash",
            codex.clone(),
            "cat $CODEX_HOME/auth.json",
        ),
        (
            "codex",
            "secret-tool",
            "service Codex Auth username cli|$hash",
            codex,
            "cat $CODEX_HOME/auth.json",
        ),
        ("gemini", "secret-tool", "account default-api-key", gemini, "echo $GEMINI_API_KEY"),
    ] {
        let script = format!(
            "[ $1 = --version ] && exit; {seen_in} | grep -v refresh-token | grep -q access-0 && echo has-the-token && exit; {REFUSED}"
        );
        let mut world = with_agent(&script, json!({"kind": kind}));
        let asked = world.path("asked");
        let lookup = format!(
            "#!/bin/sh\ntouch {}; hash=$(printf %s ~/.codex | sha256sum | cut -c-16)\n\
             case \"$*\" in *\"{item}\") echo '{stored}' ;; *) exit 44 ;; esac",
            asked.display()
        );
        world.program(&format!("bin/{tool}"), &lookup);
        world.set("PATH", &format!("{}:/usr/bin:/bin", world.path("bin").display()));
        let consent = format!("`use_keychain = true` under [vendors.{kind}]");
        world.line("doctor").blocked("authentication").says(&consent);
        if kind == "claude" {
            world
                .run(json!({}))
                .blocked("authentication")
                .says(&consent)
                .says("claude setup-token");
        }
        assert!(!asked.exists());

        world.write("../state/config.toml", format!("vendors.{kind}.use_keychain = true"));
        world.line("doctor").is(0, "READY");
        world.run(json!({})).is(1, "BLOCKED").says("has-the-token");
    }
}
