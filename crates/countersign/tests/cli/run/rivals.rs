//! `run --rival` and `check --rival`, in a project whose only way to compare is by its tests.

use serde_json::{Value, json};

use crate::support::team::step;
use crate::support::*;

/// Bash that fixes the total, sets the tax and adds a test of it.
fn solution(tax: u32) -> String {
    format!("{FIX}; echo {tax} > tax.cfg; echo 'grep -qx {tax} tax.cfg' > tests/tax{tax}.sh")
}

fn with_rival_branch(work: &str) -> World {
    let world = World::with_tap(189);
    world.git("checkout -qb other");
    world.sh(work);
    world.commit();
    world.git("checkout -q main");
    world
}

#[test]
fn each_is_run_on_the_others_tests() {
    let world = with_rival_branch(&solution(5));
    let ran = world.check(&solution(4), "--rival other");
    ran.finds("flag:rival_differs flag:rival_differs")
        .says("the rival fails tests that the change passes")
        .says("tests/tax4.sh")
        .says("tests/tax5.sh");
    let ran = world.undo().check(&format!("{FIX}; echo 5 > tax.cfg"), "--rival other").finds("");
    assert_eq!(ran.json["proof"]["against_rival"]["tests"], json!({"compared": 5, "different": 0}));
}

#[test]
fn a_rival_that_could_show_nothing_is_refused() {
    let world = with_rival_branch(FIX);
    for (rival, cause) in
        [("main", "the base"), ("other", "the change itself"), ("nowhere", "nowhere")]
    {
        world.check(FIX, &format!("--rival {rival}")).failed("invalid_input").says(cause);
    }
}

#[test]
fn a_comparison_that_runs_out_of_time_is_a_flag() {
    let world = with_rival_branch(&format!("{FIX}; echo 'sleep 600' > tests/slow.sh"));
    let options = format!("--rival other --task {}", world.task(json!({"proof_timeout_secs": 1})));
    world.check(FIX, &options).is(1, "FLAGGED").says("proof_timeout_secs");
}

#[test]
fn the_rival_works_once_and_blind_and_the_supervisor_decides() {
    let world = World::with_tap(189);
    // It looks for the rival's work in git, and gets the tax right once it is told of the difference.
    let script = format!(
        "#!/bin/sh\ngrep -q tests/tax5.sh && tax=5 || tax=4; {FIX}; echo $tax > tax.cfg\n\
         git cat-file --batch-all-objects --batch | grep -a 'by-riva[l]' >> seen.txt\n{CLAUDE_DONE}"
    );
    world.agent(&script, json!({}));
    let rival = world.model("w-rival", works(&format!("{}; : > by-rival", solution(5))));
    let supervisor = world.model("s", audits(upholds_flags));
    let ran = world.line("run Fix --rival w-rival").passed();
    assert_eq!(ran.json["assignments"]["rival"], "w-rival");
    assert_eq!(flag_rules(&supervisor.packets("audit")[0]), "rival_differs");
    assert_eq!((rival.packets("work").len(), &ran.json["attempts"]), (1, &json!(2)));

    world.line("apply").passed();
    assert_eq!(world.git("status --short"), " M total.txt\n?? seen.txt\n?? tax.cfg");
    assert_eq!(world.read("seen.txt"), "");
    world.line("validate").passed();
}

#[test]
fn the_rival_is_a_third_model_of_another_family_than_the_worker() {
    let world = World::with_tap(189);
    world.model_with("w", json!({"family": "w-rival"}), json!({}), works(FIX));
    world.model("w-rival", works(FIX));
    world.model_with("s", json!({"roles": ["worker", "supervisor"]}), json!({}), approves);
    world.line("run Fix --rival w-rival").blocked("no_worker").says("the rival's family");
    world.line("run Fix --rival s --supervisor s").failed("same_model");
    world.line("run Fix --rival manual:hand").failed("invalid_input").says("check --rival");
}

#[test]
fn a_rival_that_gives_up_is_a_flag_and_no_agreement() {
    let world = World::with_tap(189);
    world.model("w", works(FIX));
    world.model("w-rival", |_| say(json!({"status": "blocked", "summary": "It is too hard."})));
    let supervisor = world.model("s", approves);
    let ran = world.line("run Fix --rival w-rival").passed();
    assert_eq!(ran.json["proof"]["against_rival"], Value::Null);
    assert!(
        supervisor.packets("audit")[0]["flags"].to_string().contains("the rival made no change")
    );
}

#[test]
fn a_teams_judge_is_told_where_the_alternatives_differ() {
    let world = World::with_tap(190);
    world.model("w4", works(&solution(4)));
    world.model("w5", works(&solution(5)));
    let judge = world.model("s", |packet| {
        let Some(alternatives) = packet["alternatives"].as_array() else { return approves(packet) };
        let score = |one: &Value| json!({"label": one["label"], "criterion": "r1", "score": 3});
        say(json!({"scores": Vec::from_iter(alternatives.iter().map(score))}))
    });
    let alternatives = json!([{"model": "w4"}, {"model": "w5"}]);
    let keys = json!({"allow": ["tax.cfg", "tests"], "alternatives": alternatives, "rubric": ["It is right"]});
    let ran = world.team(json!({"steps": [step("a", keys)]})).passed();
    let differences = judge.packets("judge")[0]["differences"].to_string();
    assert!(differences.contains("tax4.sh") && differences.contains("tax5.sh"), "{differences}");
    assert!(ran.report().contains("With A as the change and B as the rival"));
}
