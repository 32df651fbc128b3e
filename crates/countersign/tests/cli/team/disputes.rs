//! Objections, which are settled by their kind and never by a vote.

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;

/// Step `a` writes 1. Two reviewers pass it, and a third objects with `keys`.
fn two_against_one(keys: Value, repair: &'static str) -> (World, Scripted, Ran) {
    let world = World::for_a_team();
    world.model("w", repairs(repair));
    let verifier = world.model("s", approves);
    world.model("r1", approves);
    world.model("r2", approves);
    world.model("r3", move |_| objects(keys.clone()));
    let steps = [step("a", json!({})), reviewer("r1"), reviewer("r2"), reviewer("r3")];
    let ran = world.team(json!({"steps": steps, "max_worker_retries": 0, "max_step_retries": 0}));
    (world, verifier, ran)
}

fn reproduced_by(script: &str) -> Value {
    json!({"kind": "fact", "reproduction": ["sh", "-c", script]})
}

#[test]
fn a_failing_reproduction_wins_against_two_passes() {
    let (world, _, ran) = two_against_one(reproduced_by("grep -qx 2 a.txt"), "echo 2 > a.txt");
    let ran = ran.passed();
    assert_eq!(world.built(&ran), "a.txt=2");
    let dispute = &ran.json["disagreements"][0];
    assert_eq!(
        (&dispute["decision"], &dispute["passed_by"]),
        (&json!("upheld"), &json!(["by-r1", "by-r2"]))
    );
    let last = ran.json["runs"].as_array().unwrap().last().unwrap();
    assert!(
        last["role"] == "verifier" && last["checks"].to_string().contains("grep -qx 2"),
        "{last}"
    );
    assert!(ran.report().contains("decision: upheld, as its reproduction fails"));
}

#[test]
fn until_it_passes_only_the_user_can_set_it_aside() {
    let (world, _, ran) = two_against_one(reproduced_by("grep -qx 2 a.txt"), "echo 3 > a.txt");
    let id = ran.is(1, "BLOCKED").says("--overrule").each("disagreements", "id");
    world.line("resume").is(1, "BLOCKED");
    world.assert_no_branch();
    world.line("team resume --overrule d0").failed("invalid_input").says(&id);
    let ran = world.line(&format!("team resume --overrule {id}")).passed();
    assert_eq!(world.built(&ran), "a.txt=1");
    assert!(ran.json["open_risks"].to_string().contains(&id));
}

#[test]
fn what_no_check_upholds_is_recorded_and_changes_nothing() {
    for (keys, decision, noted_in) in [
        (reproduced_by("grep -qx 1 a.txt"), "dismissed", "disagreements"),
        (json!({"kind": "scope"}), "follow_up", "follow_ups"),
        (json!({"kind": "risk"}), "open_risk", "open_risks"),
        (json!({"kind": "trade_off"}), "referred", "disagreements"),
    ] {
        let (world, verifier, ran) = two_against_one(keys, "echo 2 > a.txt");
        let ran = ran.passed();
        assert_eq!(
            (&*world.built(&ran), &*ran.each("disagreements", "decision")),
            ("a.txt=1", decision)
        );
        assert_eq!(ran.json[noted_in].as_array().unwrap().len(), 1);
        let asked = verifier.packets("audit").pop().unwrap()["criteria"].to_string();
        assert_eq!(asked.contains("too low"), decision == "referred");
    }
}

#[test]
fn a_breakers_experiment_is_contained_and_leaves_nothing_behind() {
    let world = World::for_a_team();
    let _models = (world.model("w", obeys), world.model("s", approves));
    let (outside, keys) = (world.path("outside"), world.path("state/keys"));
    let script =
        format!("echo 9 > a.txt; echo 9 > {}; ! cat {}/*key*", outside.display(), keys.display());
    world.model("b", move |_| objects(reproduced_by(&script)));
    let breaker = json!({"id": "break", "role": "breaker", "model": "b"});
    let ran = world.team(json!({"steps": [step("a", json!({})), breaker]})).passed();
    assert_eq!(ran.json["disagreements"][0]["experiment"]["passed"], true);
    assert!(world.built(&ran) == "a.txt=1" && !outside.exists());
}

#[test]
fn a_reviewer_without_a_verdict_is_never_taken_for_a_pass() {
    let world = World::for_a_team();
    let _models = (
        world.model("w", obeys),
        world.model("s", approves),
        world.model("r", |_| say("Looks fine!")),
    );
    let ran = world.team(json!({"steps": [step("a", json!({})), reviewer("r")]})).is(1, "BLOCKED");
    assert_eq!(ran.each("steps", "status"), "done stopped");
    world.assert_no_branch();
}

#[test]
fn the_verifiers_objection_is_not_asked_away() {
    let world = World::for_a_team();
    world.model("w", repairs(":"));
    let verifier = world.model("s", |packet| match objective(packet) {
        "Fill the files" => objects(json!({})),
        _ => approves(packet),
    });
    world.team(json!({"steps": steps("a b"), "max_worker_retries": 0})).is(1, "BLOCKED");
    world.line("team resume").is(1, "BLOCKED");
    let amended = world.plan(json!({"steps": steps("a b"), "max_worker_retries": 0, "risks": [{"text": "Slow", "check": "true"}]}));
    world.cs(&["team", "resume", "--plan", &amended]).is(1, "BLOCKED");
    assert_eq!(
        verifier.packets("audit").iter().filter(|it| objective(it) == "Fill the files").count(),
        1
    );
    world.assert_no_branch();
}

#[test]
fn an_objection_outlives_a_resume_and_the_reviewer_that_raised_it() {
    let world = World::for_a_team();
    let _models = (world.model("w", repairs(":")), world.model("s", approves));
    let critic = world.model("r", |_| objects(reproduced_by("grep -qx 2 a.txt")));
    let early = merged(reviewer("r"), json!({"after": ["a"]}));
    let plan =
        |steps| world.plan(json!({"steps": steps, "max_worker_retries": 0, "max_step_retries": 0}));
    let (a, b) = (step("a", json!({})), step("b", json!({})));
    let failing = step("b", json!({"commands": ["false"]}));
    let ran = world.cs(&["team", "run", &plan(json!([a, failing, early]))]).is(1, "BLOCKED");
    assert_eq!(ran.each("steps", "status"), "done stopped waiting");
    assert!(critic.packets("audit").is_empty());

    for steps in [json!([a, b, early]), json!([a, b])] {
        let ran = world.cs(&["team", "resume", "--plan", &plan(steps)]).is(1, "BLOCKED");
        assert_eq!(ran.each("disagreements", "decision"), "upheld");
    }
    world.assert_no_branch();
}

#[test]
fn a_reproduction_that_hangs_must_pass_on_the_result() {
    let world = World::for_a_team();
    world.write("countersign.toml", "no_tests = true\ncommand_timeout_secs = 5\n");
    world.commit();
    let _models = (world.model("w", repairs("echo 2 > a.txt")), world.model("s", approves));
    world.model("r", |_| objects(reproduced_by("while grep -qx 1 a.txt; do sleep 1; done")));
    let ran = world.team(json!({"steps": [step("a", json!({})), reviewer("r")]})).passed();
    assert_eq!(world.built(&ran.says("did not end in time")), "a.txt=2");
}

#[test]
fn a_fresh_try_at_a_step_gets_no_second_verdict_on_the_same_files() {
    let world = World::for_a_team();
    let mut has_objected = false;
    world.model("w", obeys);
    world.model("s", move |packet| match std::mem::replace(&mut has_objected, true) {
        true => approves(packet),
        false => objects(json!({})),
    });
    let ran = world.team(json!({"steps": steps("a"), "max_worker_retries": 0})).is(1, "BLOCKED");
    assert_eq!(ran.each("runs", "status"), "objected gates_failed");
}

#[test]
fn an_audit_that_has_begun_waits_for_its_model_and_only_the_team_goes_on_with_it() {
    let world = World::for_a_team();
    let mut first = Some(say("I object, in prose."));
    world.model("w", obeys);
    world.model("s", move |packet| match objective(packet) {
        "Fill the files" => first.take().unwrap_or(fault("quota", None)),
        _ => approves(packet),
    });
    let spare = world.model("s-spare", approves);
    let ran = world.team(json!({"steps": steps("a")})).blocked("quota");
    assert!(spare.packets("audit").is_empty());
    let amended = world.plan(json!({"steps": steps("a b")}));
    world.cs(&["team", "resume", "--plan", &amended]).failed("invalid_input").matches_snapshot();
    let run = ran.json["runs"][1]["run"].as_str().unwrap();
    assert_eq!(world.line(&format!("audit --run {run}")).matches_snapshot().code, 1);
}

/// Its `setup` fails while the file that comes with it exists: everywhere, or only on the base.
fn with_frail_setup(is_only_on_base: bool) -> (World, std::path::PathBuf) {
    let world = World::for_a_team();
    let (folder, outage) = (world.path("service"), world.path("service/down"));
    world.write(folder.join("up"), "");
    let excuse = if is_only_on_base { "test -e a.txt" } else { "false" };
    world.write(
        "countersign.toml",
        format!("no_tests = true\nsetup = '{excuse} || test ! -e {}'", outage.display()),
    );
    world.commit();
    world.write(world.path("state/config.toml"), format!("[sandbox]\nread = [{folder:?}]"));
    world.line("trust").is(0, "TRUSTED");
    (world, outage)
}

#[test]
fn a_setup_that_fails_for_a_while_disarms_no_reproduction() {
    let (world, outage) = with_frail_setup(false);
    let (_models, begun) =
        ((world.model("w", repairs("echo 2 > a.txt")), world.model("s", approves)), outage.clone());
    world.model("r", move |_| {
        std::fs::write(&begun, "").unwrap();
        objects(reproduced_by("grep -qx 2 a.txt"))
    });
    let ran = world.team(json!({"steps": [step("a", json!({})), reviewer("r")]}));
    assert_eq!(ran.blocked("command_cannot_run").each("disagreements", "decision"), "");
    let amended = world.plan(json!({"steps": steps("a")}));
    world.cs(&["team", "resume", "--plan", &amended]).failed("invalid_input").matches_snapshot();
    std::fs::remove_file(outage).unwrap();
    assert_eq!(world.built(&world.line("team resume").passed()), "a.txt=2");
}

#[test]
fn the_verifier_does_not_go_without_the_bases_results() {
    let (world, outage) = with_frail_setup(true);
    let mut begun = Some(outage.clone());
    world.model("w", obeys);
    world.model("s", move |packet| {
        begun.take().into_iter().for_each(|file| std::fs::write(file, "").unwrap());
        approves(packet)
    });
    world.team(json!({"steps": steps("a")})).blocked("command_cannot_run");
    std::fs::remove_file(outage).unwrap();
    world.line("team resume").passed();
}

#[test]
fn an_objection_that_the_verifier_has_upheld_can_still_be_overruled() {
    let world = World::for_a_team();
    world.model("w", repairs(":"));
    world.model("r", |_| objects(json!({"kind": "trade_off"})));
    world.model("s", |packet| match packet["criteria"].to_string().contains("too low") {
        true => objects(json!({})),
        false => approves(packet),
    });
    let steps = [step("a", json!({})), reviewer("r")];
    let ran = world.team(json!({"steps": steps, "max_worker_retries": 0})).is(1, "BLOCKED");
    world.line(&format!("team resume --overrule {}", ran.each("disagreements", "id"))).passed();
}
