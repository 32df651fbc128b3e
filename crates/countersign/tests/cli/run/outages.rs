//! A model's service fails: the fault is named, waited for within a bound, and uses no revision.

use serde_json::{Value, json};

use crate::support::*;

fn events(world: &World, kind: &str) -> usize {
    world.line("status").json["events"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["type"] == kind)
        .count()
}

#[test]
fn each_kind_of_fault_is_named_and_uses_no_revision_and_no_other_worker() {
    for (kind, code) in [
        ("quota", "quota"),
        ("rate_limit", "rate_limited"),
        ("authentication", "authentication"),
        ("outage", "outage"),
    ] {
        let world = World::new();
        world.model("w", move |_| fault(kind, None));
        let (other, _supervisor) = (world.model("w2", works(FIX)), world.model("s", approves));
        let ran = world.run(json!({"max_worker_retries": 0})).blocked(code);
        assert_eq!((&ran.json["attempts"], &ran.json["exclusions"]), (&json!(1), &json!({})));
        assert!(other.packets("work").is_empty());
    }
}

#[test]
fn a_stated_reset_and_a_passing_fault_are_waited_for() {
    let mut turns =
        vec![Turn::Fail(503, "busy"), Turn::Limit("1", json!({"code": "insufficient_quota"}))];
    let server = Server::new(move |heard| match heard.is_plan() {
        true => Turn::Say(plan().to_string()),
        false => turns.pop().unwrap_or_else(|| Turn::Say(heard.pass().to_string())),
    });
    let world = World::new();
    world.write("../state/config.toml", "[waiting]\npauses_secs = [1]");
    world.model("w", works(FIX));
    world.register(
        json!({"id": "s", "adapter": {"kind": "openai", "model": "m", "base_url": server.url}}),
    );
    let ran = world.line("run Fix --max-wait 1m").passed().says("(quota)").says("(outage)");
    assert_eq!((&ran.json["attempts"], events(&world, "waiting")), (&json!(1), 2));
}

#[test]
fn no_wait_is_made_for_a_reset_past_the_bound_or_a_refused_login() {
    for (kind, after, options) in [
        ("quota", Some(7200), "--max-wait 1h"),
        ("quota", None, "--max-wait 1h"),
        ("authentication", Some(1), "--max-wait 1h"),
        ("rate_limit", Some(1), "--max-wait 0"),
        ("quota", Some(600), "--max-wait 1h --max-time 5m"),
    ] {
        let world = World::new();
        let (worker, _supervisor) =
            (world.model("w", move |_| fault(kind, after)), world.model("s", approves));
        world.line(&format!("run Fix {options}")).is(1, "BLOCKED");
        assert_eq!(
            (worker.packets("work").len(), events(&world, "waiting")),
            (1, 0),
            "{kind} {options}"
        );
    }
}

#[test]
fn an_audit_in_parts_goes_on_from_the_part_that_met_the_fault() {
    let world = World::new();
    world.model("w", works(&format!("{FIX}; printf 'a line\\n%.0s' {{1..60}} > long.txt")));
    let mut has_failed = false;
    let supervisor =
        world.model_with("s", json!({}), json!({"max_diff_bytes": 400}), move |packet| {
            if packet["part"] == 2 && !std::mem::replace(&mut has_failed, true) {
                fault("quota", None)
            } else {
                approves(packet)
            }
        });
    world.run(json!({})).blocked("quota");
    world.line("resume").passed();
    let parts: Value =
        supervisor.packets("audit").iter().map(|packet| packet["part"].clone()).collect();
    assert_eq!(parts.as_array().unwrap()[..3], [1, 2, 2]);
}

#[test]
fn a_reviewer_that_is_out_of_quota_is_waited_for_within_the_bound() {
    let world = World::new();
    let worker = world.model("w", works(FIX));
    let mut resets = vec![3600, 1];
    world.model(
        "s",
        audits(move |packet| {
            resets.pop().map_or(approves(packet), |secs| fault("quota", Some(secs)))
        }),
    );
    world.line("run Fix --max-wait 30").blocked("quota").says("waiting").matches_snapshot();
    world.line("resume").passed();
    assert_eq!(worker.packets("work").len(), 1);
}
