//! What a run shows on a terminal, and that no worker can take the terminal over.

use serde_json::json;

use crate::support::*;

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs `script`"]
fn a_terminal_shows_the_step_and_the_workers_activity_and_none_of_its_control_characters() {
    let mut world = World::new();
    world.set("TERM", "xterm");
    let event = json!({"type": "assistant", "message": {"content": [{"name": "Bash", "input": {"command": "make \x1b]0;title\x07"}}]}});
    world.agent(
        &format!("#!/bin/sh\n{}; sleep 1; {FIX}; {}", say(event), CLAUDE_DONE),
        json!({"model": "m"}),
    );
    world.model("s", approves);
    let screen = world.on_terminal("run Fix", "");
    assert!(
        screen.contains("work by w")
            && screen.contains("Bash make \\u{1b}]0;title")
            && screen.contains("\x1b[36m"),
        "{screen}"
    );
    assert!(!screen.contains("\x1b]"));
    world.set("NO_COLOR", "1");
    let screen = world.on_terminal("run Fix", "");
    assert!(
        screen.contains("work by w") && !screen.contains("\x1b[36m") && !screen.contains("\x1b[2m")
    );
    assert!(!world.line("run Fix").passed().stderr.contains('\x1b'));
}

#[test]
#[ignore = "needs script, for a terminal"]
fn an_agent_that_opens_the_terminal_freezes_nothing() {
    let world = World::new();
    world.agent(
        &format!("#!/bin/sh\nsh -c 'read answer < /dev/tty'; {FIX}; {CLAUDE_DONE}"),
        json!({"timeout_secs": 60}),
    );
    world.model("s", approves);
    assert_eq!(world.sh("script -qec 'true < /dev/tty && echo has one' /dev/null"), "has one");
    world.sh(&format!("script -qec '{} run Fix' /dev/null", env!("CARGO_BIN_EXE_countersign")));
    world.line("status").passed();
}

#[test]
fn chinese_text_can_be_shortened_anywhere() {
    for pad in ["", "a", "ab"] {
        let long = format!("{pad}{}", "发票金额".repeat(3000));
        let (world, text, name) = (World::new(), long.clone(), format!("{pad}{}", "文".repeat(80)));
        world.write("check.sh", format!("echo {long}; echo {long} >&2; grep -q 190 total.txt"));
        world.commit();
        world.model("w", move |packet| match packet["attempt"].as_u64() {
            Some(1) => done(&format!("echo 'TODO {text}' > {name}")),
            Some(2) => done(&format!("{FIX}; echo {text} > {name}")),
            _ if packet["rejected"].is_null() => say(&text),
            _ => say(json!({"status": "blocked", "summary": text})),
        });
        let text = long.clone();
        world.model_with(
            "s",
            json!({}),
            json!({"max_diff_bytes": 20_000}),
            audits(move |_| say(revise(&text))),
        );
        world.run(json!({"objective": long, "criteria": [long]})).blocked("worker_blocked");
        world.line("status").blocked("worker_blocked");
        assert_eq!(world.line("list").code, 0);
        world.run(json!({long.as_str(): 1})).failed("invalid_input");
    }
}
