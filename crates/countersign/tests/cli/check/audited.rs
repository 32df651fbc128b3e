//! `check --supervisor`.

use serde_json::json;

use crate::support::*;

#[test]
fn a_signed_pass_answers_the_flags_and_leaves_the_repository_alone() {
    let world = World::with_tap(190);
    let supervisor = world.model("s", approves);
    world.sh(REWRITE);
    let ran = world.cs(&["check", "--supervisor", "s", "--objective", "Raise the total"]);
    let ran = ran.finds("note:expectation_changed").matches_snapshot();
    assert_eq!(
        [&ran.json["verdict"], &ran.file("verdict.json")["tree"]],
        ["PASS", ran.text("tree")]
    );
    let packet = &supervisor.packets("audit")[0];
    assert_eq!(
        [&packet["objective"], &packet["flags"][0]["rule"]],
        ["Raise the total", "expectation_changed"]
    );
    world.assert_no_branch();
    assert_eq!(world.cs(&["validate"]).code, 0);
    world.cs(&["apply"]).refused("illegal_step");
}

#[test]
fn a_failed_gate_never_reaches_the_supervisor() {
    let world = World::with_tap(190);
    let supervisor = world.model("s", approves);
    let ran = world.check("echo 191 > total.txt; rm tests/total.sh", "--supervisor s");
    assert_eq!(ran.finds("fail:test_removed").json["verdict"], json!(null));
    assert!(supervisor.packets("audit").is_empty());
}

#[test]
fn without_a_pass_nothing_is_clean() {
    let world = World::with_tap(189);
    world.model("s", audits(|_| say(revise("Explain the total."))));
    world.model("s2", audits(|_| say("I could not read the diff. No issues.")));
    world.model("s3", |_| "exit 1".into());
    world.check(FIX, "--supervisor s").finds("fail:supervisor_objects").matches_snapshot();
    for supervisor in ["s2", "s3", "manual:eye"] {
        world
            .check("", &format!("--allow-flags --supervisor {supervisor}"))
            .finds("flag:audit_missing");
    }
    world.check("", "--supervisor nobody").failed("invalid_input");
}
