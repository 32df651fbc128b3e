//! The backlog loop: the overseer, the preflight, and the kill switches.

use serde_json::{Value, json};

use crate::support::backlog_loop::{TYPO, does_nothing, ends, example};
use crate::support::*;

/// After `damage`, both the preflight and a cycle refuse, and no model is called.
#[track_caller]
fn refuses(damage: &str, reason: &str, why: &str) {
    let world =
        example("domain = 'docs'\noverseer = 'state/overseer.json'\nlock_file = 'state/lock'");
    let (worker, _reviewer) = (world.model("w", works(TYPO)), world.model("s", approves));
    world.sh(damage);
    ends(world.line("loop preflight"), reason).says(why);
    does_nothing(&world, reason).says(why);
    assert!(worker.packets("work").is_empty());
}

#[test]
fn the_overseers_report_must_be_there_fresh_and_eligible() {
    let dated = |time: &str| {
        format!("sed -i 's/\"emittedAt.*/\"emittedAt\": \"{time}\",/' state/overseer.json")
    };
    let ago =
        |hours| (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours)).to_string();
    refuses("rm state/overseer.json", "overseer_blocked", "is missing");
    refuses("echo '{' > state/overseer.json", "overseer_blocked", "cannot be read");
    refuses(&dated(&ago(25)), "overseer_blocked", "more than 24 hours");
    refuses(&dated(&ago(-1)), "overseer_blocked", "in the future");
    refuses(
        "sed -i s/loop-eligible/supervised-goal/ state/overseer.json",
        "overseer_blocked",
        "supervised-goal",
    );
}

#[test]
fn each_kill_switch_a_dirty_tree_and_a_living_holder_refuse() {
    for file in [".STOP", "state/.loop-halted", "state/quality/docs/.STOP"] {
        refuses(&format!("mkdir -p state/quality/docs; touch {file}"), "stop_marker", file);
    }
    refuses("echo garbled > ../state/HALT-ALL", "halt_all", "cannot be read");
    refuses("echo more >> docs/index.md", "preflight_failed", "dirty: docs/index.md");
    refuses("touch docs/new.md", "preflight_failed", "dirty: docs/new.md");
    refuses(
        &format!("echo {} > state/lock", std::process::id()),
        "preflight_failed",
        "holds the lock",
    );
    refuses("git checkout -qb countersign/loop", "preflight_failed", "is checked out");
}

#[test]
fn the_preflight_lists_every_reason_and_one_model_is_no_pair() {
    let world = example("");
    world.model_with("w", json!({"roles": ["worker", "supervisor"]}), json!({}), works(TYPO));
    assert_eq!(
        does_nothing(&world, "independence_unreachable").json["independence"]["producer_reviewer"],
        "unreachable"
    );
    world.sh("touch .STOP new; rm ../state/loops/*/overseer.json");
    world.line("halt --reason Freeze");
    let reasons: Value = world.line("loop preflight").json["refusals"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["exit_reason"].clone())
        .collect();
    assert_eq!(
        reasons,
        json!([
            "halt_all",
            "stop_marker",
            "overseer_blocked",
            "preflight_failed",
            "independence_unreachable"
        ])
    );
}

#[test]
fn a_running_cycle_holds_the_lock_and_a_killed_ones_is_recovered() {
    let world = example("");
    let (sender, is_working) = std::sync::mpsc::channel();
    let mut hang = Some("exec sleep 600".to_owned());
    world.model("w", move |_| {
        hang.take().inspect(|_| sender.send(()).unwrap()).unwrap_or(done(TYPO))
    });
    world.model("s", approves);
    let quiet = std::process::Stdio::null;
    let mut first =
        world.start(&["loop", "cycle"]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    is_working.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
    does_nothing(&world, "preflight_failed").matches_snapshot();
    first.kill().and_then(|()| first.wait()).unwrap();
    assert_eq!(ends(world.line("loop cycle"), "completed").text("slice_id"), "B3");
}

#[test]
fn the_overseer_blocks_and_warns() {
    for (damage, options, mode, code) in [
        ("touch .STOP", "", "pause", "kill_switch"),
        ("echo untitled > docs/usage.md", "", "pause", "oracle_failing"),
        ("touch notes.txt", "", "pause", "dirty_outside_scope"),
        ("echo >> BACKLOG.md", "", "pause", "dirty_protected_path"),
        ("cd ../state/loops/*; touch -t 202001010000 lock", "", "supervised-goal", "stale_lock"),
        ("true", "--no-oracle", "supervised-goal", "no_oracle_result"),
    ] {
        let world = example("");
        world.sh(damage);
        let ran = ends(world.line(&format!("loop oversee {options}")), "overseer_blocked");
        let report: Value = world.read(ran.text("report_file")).parse().unwrap();
        assert_eq!(
            [&report["schemaVersion"], &report["workflowMode"], &report["findings"][0]["code"]],
            ["0.1", mode, code]
        );
    }
}

#[test]
fn a_baseline_file_gives_the_policy() {
    let world = example("");
    let harness = json!({"oracle_command": "sh scripts/verify.sh", "kill_switches": {"global": "state/off"}, "history_file": "state/history.jsonl"});
    let baseline = json!({"schema_version": 1, "domain": "manual", "other": 1, "_harness": harness, "scope_boundary": {"allow_edit": ["docs/*.md"]}});
    world.write("state/quality/manual/baseline.json", baseline.to_string());
    world.write("countersign.toml", "[loop]\nbaseline = 'state/quality/manual/baseline.json'");
    world.commit();
    let _models = (world.model("w", works(TYPO)), world.model("s", approves));
    let ran = ends(world.line("loop cycle"), "completed");
    assert_eq!(
        (world.git("log -1 --format=%s countersign/loop").as_str(), &ran.json["pushed"]),
        ("docs(manual): fix a typo", &json!(false))
    );
    assert_eq!(
        (world.line("loop preflight").code, world.read("state/history.jsonl").lines().count()),
        (0, 1)
    );
    world.sh("touch state/off");
    does_nothing(&world, "stop_marker");
}

#[test]
fn halt_is_set_shown_and_lifted_and_only_its_global_scope_stops_a_run() {
    let world = World::new();
    let marker = world.path("state/HALT-ALL");
    let mut halt = Some(
        json!({"schema_version": 1, "halted_at": "2026-01-01T00:00:00Z", "reason": "Stop", "scope": "global"}),
    );
    let worker = world.model("w", move |_| {
        halt.take().map(|halt| std::fs::write(&marker, halt.to_string()));
        done(FIX)
    });
    world.model("s", approves);
    world.line("halt --reason Freeze --scope loops-and-batch");
    world.run(json!({})).blocked("halted");
    world.run(json!({})).failed("halted");
    assert_eq!(world.line("halt").json["exit_reason"], "halt_all");
    let lifted = world.line("halt lift").matches_snapshot();
    assert!(world.read(lifted.json["archived"][0].as_str().unwrap()).contains("Stop"));
    world.line("resume").passed();
    assert_eq!(worker.packets("work").len(), 1);
    assert_eq!(
        world.line("halt set --reason Brief --scope global --expires 0").json["active"],
        false
    );
    world.line(&format!("halt --reason {}", "a".repeat(501))).failed("invalid_input");
}

#[test]
fn a_guard_that_matches_nothing_and_a_malformed_entry_are_pointed_out() {
    let world = example("protected_paths = ['index.md']");
    let _models = (world.model("w", works(TYPO)), world.model("s", approves));
    world.write("BACKLOG.md", "# Work\n- [] B1 One\n");
    world.commit();
    world.git("push -q origin main");
    let ran = world.line("loop preflight").matches_snapshot();
    assert!(!ran.matches_snapshot().stderr.contains("one_way_doors"));
}
