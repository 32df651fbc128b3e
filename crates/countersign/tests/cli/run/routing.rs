//! The worker and the supervisor are two models.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn if_nobody_qualifies_the_run_is_blocked_before_any_call() {
    for (keys, reason) in [
        (json!({"capabilities": ["vision"]}), "lacks the capability `code`"),
        (json!({"roles": ["supervisor"], "available": false}), "no `worker` role"),
        (json!({"available": false}), "unavailable"),
        (json!({"underlying": "one"}), "same model as the supervisor"),
    ] {
        let world = World::new();
        world.model_with("w", keys, json!({}), works(FIX));
        let supervisor = world.model_with("s", json!({"underlying": "one"}), json!({}), approves);
        world.run(json!({})).blocked("no_worker").says(reason);
        assert!(supervisor.packets("plan").is_empty());
    }
}

#[test]
fn nobody_supervises_their_own_work() {
    let world = World::new();
    world.model_with("s", json!({"roles": ["worker", "supervisor"]}), json!({}), approves);
    world.model("w", works(FIX));
    world
        .cs(&["run", "Fix it", "--worker", "s", "--supervisor", "s"])
        .blocked("no_worker")
        .matches_snapshot();
    world.cs(&["init", "Fix it", "--worker", "s", "--supervisor", "s"]).is(0, "PLANNED");
    assert_eq!(world.cs(&["route"]).blocked("no_worker").json["next"], json!([]));
}

fn served_by(name: &str, reply: Value) -> String {
    say(merged(reply, json!({"served_model": name})))
}

fn fixes_as(name: &'static str) -> impl FnMut(&Value) -> String {
    move |_| format!("{FIX}; {}", served_by(name, json!({"status": "done"})))
}

#[test]
fn a_worker_whose_receipt_matches_the_supervisors_is_excluded() {
    let world = World::new();
    let twin = world.model("w1", fixes_as("acme/big"));
    world.model("w2", fixes_as("small"));
    world.model("s", |p| served_by("big", if p["role"] == "plan" { plan() } else { pass(p) }));
    let ran = world.run(json!({})).passed().says("both are big");
    assert_eq!(
        (twin.packets("work").len(), &ran.file("verdict.json")["worker"]),
        (1, &json!("w2"))
    );
    assert!(!ran.doubts("model_unverified"));
}

#[test]
fn an_audit_served_by_the_workers_model_or_by_a_stranger_is_refused() {
    for (auditor, code) in [("small", "same_model"), ("other", "supervisor_changed")] {
        let world = World::new();
        world.model("w", fixes_as("small"));
        world.model("s", move |p| {
            if p["role"] == "plan" { served_by("big", plan()) } else { served_by(auditor, pass(p)) }
        });
        world.run(json!({})).blocked(code);
        world.assert_no_branch();
    }
}

#[test]
fn one_family_will_do_and_the_receipt_says_so() {
    let world = World::new();
    world.model_with("w", json!({"family": "s"}), json!({}), works(FIX));
    world.model("s", approves);
    assert!(world.run(json!({})).passed().matches_snapshot().doubts("same_family"));
}

#[test]
fn earlier_runs_decide_between_equals() {
    let world = World::new();
    let weak = world.model("w1", works("echo 1 > total.txt"));
    world.model("w2", works(FIX));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0})).passed();
    world
        .run(json!({}))
        .passed()
        .says("w2: another family than the supervisor's, passed 1 of 1 earlier");
    assert_eq!(weak.packets("work").len(), 1);
}

#[test]
fn a_named_worker_that_is_missing_is_not_swapped_and_can_be_waited_for() {
    let mut world = World::new();
    let other = world.model("w1", works(FIX));
    world.model_with("w2", json!({}), json!({"api_key_env": "W2_KEY"}), works(FIX));
    world.model("s", approves);
    world.cs(&["run", "Fix it", "--worker", "w2"]).blocked("no_worker").matches_snapshot();
    world.env.insert("W2_KEY".into(), "made-up".into());
    world.cs(&["resume"]).passed();
    assert!(other.packets("work").is_empty());
}
