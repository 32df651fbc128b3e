//! The test-integrity gate within a supervised run.

use serde_json::{Value, json};

use crate::support::*;

/// One attempt that does `work`, under a supervisor who passes whatever reaches it.
fn attempt(world: &World, task: Value, work: &str) -> Ran {
    world.model("w", works(work));
    world.model("s", approves);
    world.run(merged(json!({"max_worker_retries": 0}), task))
}

#[test]
fn the_worker_is_told_which_test_still_fails() {
    let world = World::with_tap(189);
    let worker =
        world.model("w", |p| done(if p["attempt"] == 1 { "echo 191 > total.txt" } else { FIX }));
    world.model("s", approves);
    let ran = world.run(json!({})).passed().says("these must pass");
    assert!(!ran.doubts("test_integrity_unchecked") && ran.doubts("check_skipped"));
    let packets = worker.packets("work");
    assert_eq!(packets[0]["failing_tests"], json!(["tests/total.sh"]));
    assert_eq!(packets[1]["revision"]["findings"][1]["evidence"], "`tests/total.sh` still fails");
}

#[test]
fn the_test_that_was_to_be_mended_cannot_be_skipped_removed_or_edited() {
    for (work, said) in [
        ("echo 'exit 3' > tests/total.sh", "`tests/total.sh` is now skipped"),
        (
            "echo 'echo 1..1; echo ok - tests/exists.sh' > check.sh",
            "`tests/total.sh` no longer runs",
        ),
        ("echo true > tests/total.sh", "as it was written there it still fails"),
    ] {
        let world = World::with_tap(189);
        let ran = attempt(&world, json!({}), work).blocked("no_worker").says(said);
        assert_eq!(ran.failed_gates(), ["test_integrity"]);
    }
    let granted = json!({"allow_test_changes": ["tests"]});
    attempt(&World::with_tap(189), granted, "echo true > tests/total.sh").passed();
}

#[test]
fn a_flaky_test_stays_flagged_when_the_clean_run_passes() {
    let world = World::with_tap(189);
    let seen = world.write("../shared/seen", "");
    let fails_once = format!("test -s {seen} || {{ echo yes > {seen}; false; }}");
    world.write("tests/total.sh", format!("grep -qx 190 total.txt && {{ {fails_once}; }}\n"));
    world.commit();
    let task = json!({"clean_run": true, "sandbox": {"write": ["shared"]}});
    let report = attempt(&world, task, FIX).passed().file("gate-report.json");
    assert_eq!(report["flags"][0]["rule"], "flaky_test");
}

#[test]
fn tests_that_all_skip_prove_nothing() {
    let world = World::with_tap(189);
    world.sh("for test in tests/*; do echo 'exit 3' > $test; done");
    attempt(&world, json!({}), FIX).blocked("no_worker").matches_snapshot();
}

#[test]
fn only_the_user_can_excuse_a_failure_on_the_base() {
    let (work, world) = ("echo more > notes.txt", World::with_tap(189));
    attempt(&world, json!({}), work).blocked("no_worker");
    let known = |test| json!({"known_failures": [test], "max_worker_retries": 0});
    world.run(known("exists.sh")).blocked("no_worker").matches_snapshot();
    assert!(world.run(known("total.sh")).passed().doubts("known_failures"));
    world.cs(&["run", "Add notes", "--allow-known-failures"]).passed();
    attempt(&World::with_tap(190), known("*"), "echo 191 > total.txt").blocked("no_worker");
}

#[test]
fn the_supervisor_must_answer_each_flag_and_sees_the_notes() {
    let world = World::with_tap(190);
    world.model(
        "w",
        works("echo true > tests/total.sh; echo 1 > total.txt; echo 'x = 1  # noqa' > a.py"),
    );
    let supervisor = world.model("s", audits(|packet| pass_with(packet, json!({"flags": []}))));
    world.run(json!({})).blocked("unreadable_reply").matches_snapshot();
    let packet = &supervisor.packets("audit")[0];
    assert_eq!(packet["flags"][0]["rule"], "expectation_changed");
    assert!(packet["notes"].to_string().contains("a.py:1 (lint_suppressed)"));
}

#[test]
fn held_out_tests_are_run_and_never_shown() {
    for place in ["../held/tests/more.sh", "tests/more.sh"] {
        let world = World::with_tap(189);
        let file = world.write(place, "echo SECRET-7; test -e done.txt\n");
        let held_out = if place.starts_with("..") {
            world.path("held").display().to_string()
        } else {
            file.clone()
        };
        let peeks = format!(
            "for f in {file} tests/more.sh; do read -r x < $f && echo \"$x\" > stolen; done; {FIX}"
        );
        let worker = world
            .model("w", move |p| done(if p["attempt"] == 1 { &peeks } else { ": > done.txt" }));
        let supervisor = world.model("s", approves);
        let ran = world
            .run(json!({"held_out": [held_out]}))
            .passed()
            .says("the held-out test `tests/more.sh` fails");
        assert_eq!(
            world.git(&format!("diff --name-only main {}", ran.text("branch"))),
            "done.txt\ntotal.txt"
        );
        assert!(
            !json!([worker.packets("work"), supervisor.packets("audit")])
                .to_string()
                .contains("SECRET")
        );
        assert_eq!(world.cs(&["validate"]).code, 0);
    }
}

#[test]
fn held_out_tests_that_are_committed_or_never_run_are_refused() {
    let world = World::with_tap(189);
    let committed = json!({"held_out": [world.project.join("tests")]});
    attempt(&world, committed, FIX).failed("invalid_input").matches_snapshot();
    world.write("../held/elsewhere/more.sh", "true");
    world.run(json!({"held_out": ["held"]})).blocked("no_worker").matches_snapshot();
}

#[test]
fn no_held_out_test_is_left_out_without_a_word() {
    let world = World::with_tap(189);
    let original = world.write("../one/tests/more.sh", "false");
    world.write("../two/tests/more.sh", "true");
    attempt(&world, json!({"held_out": ["one", "two"]}), FIX)
        .failed("invalid_input")
        .matches_snapshot();
    std::os::unix::fs::symlink(original, world.path("two/tests/link.sh")).unwrap();
    world.run(json!({"held_out": ["two"]})).failed("invalid_input").matches_snapshot();
}
