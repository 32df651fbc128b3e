//! What the gates' report tells the worker and the supervisor.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_failed_test_is_named_once_beside_the_command_that_ran_it() {
    let world = World::with_tap(189);
    let task = json!({"setup": "true", "commands": ["false"]});
    let ran = attempt(&world, task, BREAK);
    assert_eq!(ran.failed_gates(), ["command", "command"]);
    let [setup, tests, other] = &ran.seen_by("command")[..] else { panic!("{}", ran.stderr) };
    assert_eq!((setup.len(), tests.len(), other.len()), (1, 2, 1));
    assert_eq!(tests[1]["text"], "`tests/total.sh` still fails");
    assert!(other[0]["correction"].as_str().unwrap().contains("so that `false` exits 0"));
}

#[test]
fn a_commands_exit_code_and_whole_output_are_evidence() {
    let world = World::new();
    let ran = attempt(&world, json!({}), "echo 'seq 5000; exit 7' > check.sh");
    let seen = &ran.seen_by("command")[0][0];
    assert_eq!(seen["exit_code"], 7);
    let output = world.read(ran.dir().join("blobs").join(seen["blob"].as_str().unwrap()));
    assert_eq!(output.lines().count(), 5000);
    assert!(ran.file("gate-report.json")["millis"].as_u64().unwrap() > 0);
}

#[test]
fn only_a_command_that_failed_gets_the_sandboxs_hint() {
    let task = json!({"commands": ["echo Permission denied", "echo Permission denied; false"]});
    let world = World::new();
    let ran = attempt(&world, task, BREAK);
    let has_hint = |gate: &Vec<Value>| gate[0]["text"].as_str().unwrap().contains("[sandbox]");
    let hints: Vec<bool> = ran.seen_by("command").iter().map(has_hint).collect();
    assert_eq!(hints, [false, false, true]);
}

#[test]
fn a_gate_that_passes_says_what_it_established() {
    let world = World::with_tap(189);
    let ran = attempt(&world, json!({}), &format!("{FIX}; echo '# noqa' > a.py"));
    let [seen] = &ran.seen_by("test_integrity")[0][..] else { panic!("{}", ran.stderr) };
    let counts = "2 tests passed, 0 failed and 0 were skipped; these checks ran: ";
    assert!(seen["text"].as_str().unwrap().starts_with(counts), "{seen}");
}

#[test]
fn thirty_failures_are_named_and_the_rest_are_listed_as_one() {
    for (count, named) in [(30, 30), (31, 31), (35, 31)] {
        let work = format!("{FIX}; touch $(seq {count})");
        let world = World::new();
        let ran = attempt(&world, json!({"allow": ["total.txt"]}), &work);
        let seen = &ran.seen_by("allowed_paths")[0];
        assert_eq!(seen.len(), named);
        assert_eq!(seen[named - 1]["text"] == "these fail in the same way", count > 30);
    }
}

#[test]
fn commands_that_failed_are_not_run_again_without_their_cache() {
    let runs = |work| {
        let world = World::new();
        attempt(&world, json!({"clean_run": true}), work).seen_by("command")
    };
    assert_eq!((runs(FIX).len(), runs(BREAK).len()), (2, 1));
}

#[test]
fn another_trees_output_is_still_owned_up_to_when_the_same_tree_is_tested_again() {
    let world = World::new();
    let task = json!({"clean_run": false, "max_worker_retries": 3});
    attempt(&world, task, BREAK).is(1, "REVISE");
    world.cs(&["route"]);
    let report = world.cs(&["verify"]).file("gate-report.json");
    assert_eq!((&report["attempt"], &report["reused_cache"]), (&json!(2), &json!(true)));
}
