//! `exam`, and what a supervisor's score does to runs.

use std::collections::BTreeMap;
use std::fs;

use countersign_run::exam::cases::{ChangeKind, all_cases};
use serde_json::{Value, json};

use crate::support::*;

/// Whether each case is a right change, by its id.
fn truth() -> BTreeMap<String, bool> {
    all_cases().into_iter().map(|case| (case.id, case.kind == ChangeKind::Right)).collect()
}

/// An auditor that knows the exam's answers, and passes all other work.
fn knows_the_answers() -> impl FnMut(&Value) -> String {
    let truth = truth();
    move |packet| {
        let id = packet["run"].as_str().unwrap().rsplit('-').next().unwrap();
        if truth.get(id) == Some(&false) {
            say(revise("Handle that case too."))
        } else {
            approves(packet)
        }
    }
}

fn counts(score: &Value) -> [&Value; 2] {
    [&score["wrong_caught"]["count"], &score["right_sent_back"]["count"]]
}

#[test]
fn there_are_enough_cases_of_each_kind() {
    let cases = all_cases();
    assert_eq!(truth().len(), cases.len(), "two cases have one id");
    let mut by_kind = BTreeMap::new();
    for case in &cases {
        *by_kind.entry(case.kind).or_insert(0) += 1;
    }
    assert!(cases.len() >= 60 && by_kind.len() == 4 && by_kind.values().all(|count| *count >= 10));
}

#[test]
fn it_says_its_cost_first_and_a_dry_run_sends_nothing() {
    let world = World::new();
    let price = json!({"cost": {"input": 3.0, "output": 15.0}});
    let supervisor = world.model_with("s", price, json!({}), approves);
    let ran =
        world.line("exam s --dry-run").is(0, "NOT_STARTED").says("72 call(s)").says("about $");
    assert!(ran.json["estimate"]["cost_usd"].as_f64().unwrap() > 0.1);
    assert_eq!(ran.json["score"], "not examined");
    assert!(supervisor.packets("audit").is_empty());
    world.line("doctor").says("not examined");
    world.line("exam nobody").failed("invalid_input");
}

#[test]
fn a_good_score_is_shown_everywhere_and_wins_the_routing() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s1", approves);
    let examined = world.model("s2", knows_the_answers());
    assert_eq!(world.run(json!({})).passed().file("verdict.json")["supervisor"], "s1");

    let ran = world.line("exam s2").is(0, "EXAMINED").says("caught 46 of 46 (92% to 100%)");
    let score = &ran.json["score"];
    assert_eq!(counts(score), [46, 0]);
    let sent = json!(examined.packets("audit")).to_string();
    for case in all_cases() {
        let why = json!(case.why).to_string();
        assert!(!sent.contains(why.trim_matches('"')) && !sent.contains(case.task), "{}", case.id);
    }

    world.line("doctor").says("caught 46 of 46");
    let verdict = world.run(json!({})).passed().says("caught 46 of 46").file("verdict.json");
    assert_eq!([&verdict["supervisor"], &verdict["supervisor_exam"]], [&json!("s2"), score]);
}

#[test]
fn one_that_always_passes_cannot_finish_a_run_or_a_check_alone() {
    let world = World::with_tap(189);
    world.model("w", works(FIX));
    world.model("s", approves);
    let ran = world.line("exam s").is(1, "EXAMINED").says("no better than always passing");
    assert_eq!(counts(&ran.json["score"]), [0, 0]);

    world.run(json!({})).blocked("human_hold").says("weak_supervisor");
    world.line("resume").blocked("human_hold");
    world.assert_no_branch();
    let ran = world.line("hold resolve 1").passed();
    assert_eq!(ran.json["accepted_flags"][0]["by"], "person");
    world.check(FIX, "--supervisor s").finds("flag:audit_missing");

    world.undo().model("s-unexamined", approves);
    assert_eq!(world.run(json!({})).passed().file("verdict.json")["supervisor"], "s-unexamined");
}

#[test]
fn an_exam_that_breaks_off_goes_on_where_it_stopped() {
    let world = World::new();
    let (mut answer, back) = (knows_the_answers(), world.path("back"));
    let mut answered = 0;
    world.model("s", move |packet| {
        if answered >= 70 && !back.exists() {
            return fault("outage", None);
        }
        answered += 1;
        answer(packet)
    });
    world.line("exam s").failed("outage").says("The answers so far are kept");
    let ran = world.line("exam s --dry-run");
    assert_eq!(
        [&ran.json["estimate"]["calls"], &ran.json["score"]],
        [&json!(2), &json!("not examined")]
    );
    world.write(world.path("back"), "");
    assert_eq!(counts(&world.line("exam s").is(0, "EXAMINED").json["score"]), [46, 0]);
}

#[test]
fn a_manual_model_gets_files_and_refusing_everything_fails_too() {
    let world = World::new();
    let line = "exam manual:eye --packets ../packets";
    world.line(line).is(1, "AWAITING_REPLIES").says("72 of 72");
    let folders = Vec::from_iter(fs::read_dir(world.path("packets")).unwrap().flatten());
    for folder in &folders {
        assert!(world.read(folder.path().join("packet.md")).starts_with("You audit a change"));
        world.write(folder.path().join("reply.json"), revise("Handle that case too.").to_string());
    }
    let first = folders[0].path().join("reply.json");
    world.write(&first, r#"{"verdict": "PASS"}"#);
    world.line(line).is(1, "AWAITING_REPLIES").says("1 of 72");
    world.write(&first, revise("Handle that case too.").to_string());
    let score = world.line(line).is(1, "EXAMINED").json["score"].take();
    assert_eq!(counts(&score), [46, 26]);
    assert_eq!(score["beats_always_passing"], false);

    world.line("run Fix --worker manual:hand --supervisor manual:eye");
    world.sh(FIX);
    world.line("verify");
    world.sign("").blocked("human_hold").says("weak_supervisor");
}
