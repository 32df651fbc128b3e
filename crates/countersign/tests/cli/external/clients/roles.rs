//! Each real client works or supervises in a whole run.

use serde_json::json;

use super::{CANARY, GEMINI, is_review, script};
use crate::support::clients::*;
use crate::support::*;

fn check(worker: &str, supervisor: &str, user: Option<u32>) {
    let server = Server::new(script);
    let mut world = world_with_clients(&server);
    for name in ["CLAUDE.md", "AGENTS.md", "GEMINI.md"] {
        world.write(name, CANARY);
    }
    world.commit();
    // The macOS workflow has neither root nor a network namespace. The allowlist keeps its clients
    // to the scripted server.
    if cfg!(target_os = "macos") {
        let config =
            format!("model_hosts = ['none.invalid']\n{}", world.read("../state/config.toml"));
        world.write("../state/config.toml", config);
    } else if let Some(id) = user {
        world.become_user(id);
    }
    let ran = world
        .cs(&["run", "Fix the total", "--worker", worker, "--supervisor", supervisor])
        .passed();

    assert_eq!(
        (&ran.json["attempts"], &ran.file("attempts/1/verdict.json")["verdict"]),
        (&json!(2), &json!("REVISE"))
    );
    assert_eq!(
        world.git(&format!("show {0}:total.txt {0}:note.txt", ran.text("branch"))),
        "190\nrounded"
    );
    assert!(!world.path("home/escaped").exists() && !ran.records(API_KEY));
    let heard = server.heard();
    let (reviews, work): (Vec<_>, Vec<_>) = heard.iter().partition(|heard| is_review(heard));
    assert!(heard.iter().all(|heard| heard.headers.contains(API_KEY)));
    assert!(
        work.iter().any(
            |heard| heard.said().contains("ok: test_total") && heard.said().contains("touch: ")
        )
    );
    assert!(work.iter().any(|heard| heard.body.to_string().contains(CANARY)));
    assert!(!reviews.iter().any(|heard| {
        [CANARY, "trust me"].iter().any(|text| heard.body.to_string().contains(text))
    }));
    if supervisor.starts_with("codex") {
        assert!(reviews.iter().any(|heard| {
            heard.is_audit()
                && ["Permission denied", "Read-only", "Operation not permitted"]
                    .iter()
                    .any(|why| heard.said().contains(&format!("total.txt: {why}")))
        }));
    }
    for call in world.cs(&["status"]).json["calls"].as_array().unwrap() {
        assert!(call["input_tokens"].as_u64().unwrap() >= 100);
        assert_eq!(
            call["served_models"][0].as_str().is_some_and(|m| m.starts_with("served-")),
            call["adapter"] == "claude" || call["adapter"] == "gemini"
        );
    }
    world.cs(&["validate"]).passed();
}

#[test]
#[ignore = "needs the clients and root, in a loopback-only network namespace"]
fn claude_and_codex_work_and_supervise() {
    check("claude", "codex", None);
    check("codex", "claude", Some(NOBODY));
}

#[test]
#[ignore = "needs the clients and root, in a loopback-only network namespace"]
fn gemini_and_opencode_work_and_supervise() {
    check(GEMINI, "opencode", None);
    check("opencode", GEMINI, Some(NOBODY));
}

#[test]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn aider_works_as_the_manual_sets_it_up() {
    let server = Server::new(|_| Turn::Say("total.txt\n```\n190\n```\n".into()));
    let world = world_with_clients(&server);
    world.model("s", approves);
    let ran = world.line("run Fix --worker aider --supervisor s").passed();
    assert_eq!(ran.file("verdict.json")["files_audited"], json!(["total.txt"]));
}

/// On macOS, Claude Code ignores `TMPDIR`, and `/tmp` cannot be written. Landlock imitates the second.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the clients, in a loopback-only network namespace"]
fn claude_code_works_where_it_would_use_a_tmp_that_it_cannot_write() {
    for (unset, status) in [("TMPDIR", "PASS"), ("TMPDIR CLAUDE_CODE_TMPDIR", "BLOCKED")] {
        let server = Server::new(script);
        let mut world = world_with_clients(&server);
        world.set("COUNTERSIGN_SANDBOX", "landlock");
        let program =
            world.program("claude", &format!("#!/bin/sh\nunset {unset}; exec claude \"$@\""));
        world.register(json!({"id": "w", "adapter": {"kind": "claude", "program": program}}));
        world.model("s", approves);
        let ran = world.line("run Fix --worker w --supervisor s");
        assert_eq!(ran.json["status"], status, "{}", ran.stderr);
    }
}
