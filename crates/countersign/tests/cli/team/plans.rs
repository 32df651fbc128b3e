//! The plan gate, the planner and the inventory.

use serde_json::json;

use crate::support::team::*;
use crate::support::*;

#[test]
fn a_plan_that_does_not_hold_is_refused_before_any_call() {
    let world = World::for_a_team();
    let worker =
        world.model_with("w", json!({"roles": ["worker", "supervisor"]}), json!({}), obeys);
    world.model("s", approves);
    let a = |keys| json!({"steps": [step("a", keys)]});
    for (plan, expected) in [
        (
            json!({"steps": [step("a", json!({"allow": ["api/**"]})), step("b", json!({"allow": ["**/*.py"]}))]}),
            "write scopes overlap",
        ),
        (a(json!({"alow": []})), "allow"),
        (a(json!({"inputs": ["nowhere.txt"]})), "nowhere.txt"),
        (a(json!({"model": "nobody"})), "nobody"),
        (merged(a(json!({})), json!({"allow": ["docs/**"]})), "outside the team's"),
        (merged(a(json!({"model": "w"})), json!({"supervisor": "w"})), "it is the builder"),
        (json!({"steps": [step("a", json!({"model": "w"})), reviewer("w")]}), "it is the builder"),
        (
            json!({"assumptions": [{"text": "It is there", "check": "test -e nowhere"}]}),
            "does not hold",
        ),
        (json!({"migration": "Drop a column"}), "rollback"),
    ] {
        world.team(plan).failed("invalid_input").says(expected);
    }
    assert!(worker.packets("work").is_empty());
    assert_eq!(world.sh("ls ../state/runs/teams"), "");
    let again = json!({"objective": "echo 2 > a.txt", "allow": ["*.txt"], "after": ["a"]});
    let ran = world.team(json!({"steps": [step("a", json!({})), step("b", again)]})).passed();
    assert_eq!(world.built(&ran), "a.txt=2");
}

#[test]
fn the_checks_that_the_contract_names_must_pass_on_the_whole() {
    let world = World::for_a_team();
    let _models = (world.model("w", repairs(":")), world.model("s", approves));
    let risks = [json!({"text": "A leak", "check": "test ! -e b.txt"})];
    let ran = world
        .team(json!({"steps": steps("a b"), "risks": risks, "max_repairs": 0}))
        .is(1, "BLOCKED");
    assert!(ran.report().contains("failed: \\`test"), "{}", ran.report());
    world.assert_no_branch();
}

#[test]
fn a_planner_proposes_a_file_that_runs_and_sets_no_command() {
    let world = World::for_a_team();
    let worker = world.model("w-famous", obeys);
    let planner = world.model("s", |packet| match packet["role"].as_str() {
        Some("propose") => say(json!({
            "reason": "separable", "why": "Two files.", "criteria": ["Both hold 1"], "test": "true",
            "steps": [step("a", json!({"test": "true", "model": "claude"})), step("b", json!({"allow": ["*.txt"]}))],
        })),
        _ => approves(packet),
    });
    world.cs(&["team", "plan", "Fill the files"]).is(0, "PROPOSED").matches_snapshot();
    let (plan, packet) = (world.read("team.toml"), planner.packets("propose")[0].to_string());
    assert!(!plan.contains("true") && !plan.contains("claude"), "{plan}");
    assert!(packet.contains("total.txt") && !packet.contains("famous"));
    assert!(worker.packets("work").is_empty());
    world.line("team plan Again").failed("invalid_input").matches_snapshot();
    assert_eq!(world.read("team.toml"), plan);
    assert_eq!(world.built(&world.line("team run team.toml").passed()), "a.txt=1 b.txt=1");

    let worker = &world.line("team inventory").json["models"][0];
    assert_eq!(
        (&worker["record"], &worker["privacy"]),
        (&json!({"passed": 2, "attempts": 2}), &json!(null))
    );
}

#[test]
fn a_planner_that_gives_no_plan_leaves_no_file() {
    let world = World::for_a_team();
    world.model("s", |_| say(json!({"reason": "none", "steps": []})));
    world.line("team plan Anything").failed("unreadable_reply");
    assert!(!world.project.join("team.toml").exists());
}
