//! A team's topologies, its handoffs and its record.

use std::sync::{Arc, Barrier};

use serde_json::{Value, json};

use crate::support::team::*;
use crate::support::*;

/// Gives 5 to the alternative whose diff holds `liked`, and 1 to the others.
fn prefers(liked: &'static str) -> impl FnMut(&Value) -> String {
    move |packet| {
        let Some(alternatives) = packet["alternatives"].as_array() else { return approves(packet) };
        let scores = alternatives.iter().flat_map(|one| {
            let score = if one["diff"].as_str().unwrap().contains(liked) { 5 } else { 1 };
            let rubric = packet["rubric"].as_array().unwrap().iter();
            rubric.map(
                move |it| json!({"label": one["label"], "criterion": it["id"], "score": score}),
            )
        });
        say(json!({"scores": scores.collect::<Vec<_>>()}))
    }
}

#[test]
fn a_later_step_starts_from_the_work_of_an_earlier_one() {
    let world = World::for_a_team();
    let (worker, supervisor) = (world.model("w", obeys), world.model("s", approves));
    let copy = json!({"objective": "read a < a.txt; echo $((a + 1)) > b.txt", "after": ["a"], "inputs": ["a.txt"]});
    let ran = world.team(json!({
        "steps": [step("a", json!({})), step("b", copy)],
        "prohibited": ["new dependencies"], "assumptions": ["Nobody reads b.txt"], "owner": "the editor",
    }));
    let ran = ran.passed();
    assert_eq!(world.built(&ran), "a.txt=1 b.txt=2");
    assert_eq!(world.git("branch --list 'countersign/*'").trim(), ran.text("branch"));
    assert_eq!(world.git("status --short"), "");

    let packets = [worker.packets("work"), supervisor.packets("audit")].concat();
    assert_eq!(packets.len(), 5);
    for packet in &packets {
        let fields: Vec<_> = packet["handoff"].as_object().unwrap().keys().collect();
        let text = packet["handoff"].to_string();
        assert_eq!(fields.len(), 8, "{fields:?}");
        assert!(
            ["Fill the files", "new dependencies", "Nobody reads", "the editor", "check.sh"]
                .iter()
                .all(|it| text.contains(it)),
            "{text}"
        );
        assert!(!packet.to_string().contains("trust me"));
    }
    let handoff = &packets[1]["handoff"];
    assert_eq!(
        (&handoff["write_scope"], &handoff["inputs"][0]["paths"]),
        (&json!(["b.txt"]), &json!(["a.txt"]))
    );
    assert_eq!(packets[4]["handoff"]["write_scope"], json!([]));

    let report = ran.report();
    for part in ["Plan gate", "Roles", "Artifacts", "Validation", "Independence"] {
        assert!(report.contains(&format!("\n## {part}\n")), "{report}");
    }
    assert!(
        report.contains("open risk: assumed: Nobody reads")
            && report.contains("which nothing attests")
    );
    assert_eq!(world.line("status").passed().json["team"], ran.json["team"]);
    world.cs(&["apply", ran.json["steps"][0]["run"].as_str().unwrap()]).refused("illegal_step");
    world.line("apply").passed();
    assert_eq!(world.read("b.txt"), "2\n");
}

#[test]
fn independent_steps_work_at_once() {
    let (world, all_four) = (World::for_a_team(), Arc::new(Barrier::new(4)));
    let mut plan = Vec::new();
    for id in ["a", "b", "c", "d"] {
        let (all_four, model) = (Arc::clone(&all_four), format!("w{id}"));
        world.model_with(&model, json!({}), json!({"timeout_secs": 120}), move |packet| {
            all_four.wait();
            obeys(packet)
        });
        plan.push(step(id, json!({"model": model})));
    }
    world.model("s", approves);
    let ran = world.team(json!({"steps": plan})).passed();
    assert_eq!(world.built(&ran), "a.txt=1 b.txt=1 c.txt=1 d.txt=1");
    assert_eq!(ran.each("steps", "model"), "wa wb wc wd");
}

#[test]
fn a_step_cannot_write_outside_its_scope() {
    let world = World::for_a_team();
    let _models = (world.model("w", obeys), world.model("s", approves));
    let strays = step("b", json!({"objective": "echo 1 > b.txt; echo 9 > a.txt"}));
    let ran = world.team(json!({"steps": [step("a", json!({})), strays]})).is(1, "BLOCKED");
    assert_eq!(ran.each("steps", "status"), "done stopped");
    world.assert_no_branch();
}

#[test]
fn steps_that_pass_alone_and_fail_together_are_reconciled_or_stop_the_team() {
    for (repair, expected) in [("echo 0 > b.txt", Some("a.txt=1 b.txt=0")), (":", None)] {
        let world = World::for_a_team();
        world.write("tests/one.sh", "[ \"$(cat a.txt b.txt 2>/dev/null | grep -c 1)\" -lt 2 ]\n");
        world.commit();
        let (worker, _supervisor) = (world.model("w", repairs(repair)), world.model("s", approves));
        let ran = world.team(json!({"steps": steps("a b"), "max_worker_retries": 0}));
        assert!(
            ran.each("runs", "status").starts_with("passed passed gates_failed"),
            "{}",
            ran.stderr
        );
        assert!(
            worker.packets("work")[2]["handoff"]["inputs"].to_string().contains("tests/one.sh")
        );
        match expected {
            Some(files) => assert_eq!(world.built(&ran.passed()), files),
            None => {
                let ran = ran.is(1, "BLOCKED").matches_snapshot();
                world.assert_no_branch();
                assert_eq!(std::fs::read_dir(ran.dir().join("patches")).unwrap().count(), 2);
            }
        }
    }
}

#[test]
fn alternatives_are_gated_first_and_then_judged_blind() {
    let world = World::for_a_team();
    for (id, work) in [
        ("w-plain", "echo 1 > a.txt"),
        ("w-good", "echo 777 > a.txt"),
        ("w-wrong", "echo 7777 > a.txt; echo 1 > total.txt"),
    ] {
        world.model(id, works(work));
    }
    let judge = world.model("s", prefers("777"));
    let alternatives = ["w-plain", "w-good", "w-wrong"].map(|model| json!({"model": model}));
    let keys = json!({"allow": ["*.txt"], "alternatives": alternatives, "rubric": ["It is lucky"]});
    let ran = world.team(json!({"steps": [step("a", keys)], "max_step_retries": 0})).passed();
    assert_eq!(world.built(&ran), "a.txt=777");
    assert_eq!(ran.each("judgments", "winner"), "a.2");
    let [packet] = &judge.packets("judge")[..] else { panic!("one judgment") };
    assert_eq!(packet["alternatives"].as_array().unwrap().len(), 2);
    assert!(
        ["w-plain", "w-good", "a.1", "a.2", "7777"]
            .iter()
            .all(|it| !packet.to_string().contains(it)),
        "{packet}"
    );
}

#[test]
fn a_finished_change_is_verified_and_never_mended() {
    let world = World::for_a_team();
    let (worker, _verifier) = (world.model("w", obeys), world.model("s", approves));
    world.model("r", |packet| match packet["diff"].as_str().unwrap().contains("+1") {
        true => objects(json!({"kind": "fact", "reproduction": ["grep", "-qx", "2", "a.txt"]})),
        false => approves(packet),
    });
    let plan = json!({"change": {"base": "main"}, "steps": [reviewer("r")]});
    world.team(plan.clone()).failed("invalid_input").matches_snapshot();
    world.write("a.txt", "1\n");
    let ran = world.team(plan.clone()).is(1, "REVISE");
    assert_eq!(ran.each("findings", "artifact"), "a.txt");
    world.write("a.txt", "2\n");
    assert_eq!(world.team(plan.clone()).passed().each("runs", "role"), "reviewer verifier");
    world.write("total.txt", "1\n");
    world.team(plan).is(1, "REVISE");
    assert!(worker.packets("work").is_empty());
    let own = json!({"change": {"base": "main", "authors": ["s"]}});
    world.team(own).failed("invalid_input").matches_snapshot();
}

#[test]
fn a_criterions_check_has_no_excuse_in_failing_before_the_change() {
    let world = World::for_a_team();
    let verifier = world.model("s", approves);
    let criteria = [json!({"text": "It is 2", "check": "grep -qx 2 a.txt"})];
    let plan = json!({"goal": "Raise it", "change": {"base": "main"}, "criteria": criteria});
    world.write("mine.json", plan.to_string());
    world.write("a.txt", "1\n");
    world.line("team run mine.json").is(1, "REVISE");
    world.write("a.txt", "2\n");
    world.line("team run mine.json").passed();
    assert!(!json!(verifier.packets("audit")).to_string().contains("mine.json"));
}

#[test]
fn a_judge_that_is_away_is_replaced() {
    let world = World::for_a_team();
    let _workers =
        (world.model("w1", works("echo 1 > a.txt")), world.model("w2", works("echo 77 > a.txt")));
    world.model(
        "s",
        |it| if it["alternatives"].is_array() { "exit 1".into() } else { approves(it) },
    );
    world.model("r", prefers("77"));
    let alternatives = json!({"alternatives": [{"model": "w1"}, {"model": "w2"}]});
    let ran = world.team(json!({"steps": [step("a", alternatives)]})).passed();
    assert_eq!((&*ran.each("reassignments", "to"), &*world.built(&ran)), ("r", "a.txt=77"));
}

#[test]
fn validate_checks_a_team_and_each_of_its_runs() {
    let world = World::for_a_team();
    let _models = (world.model("w", obeys), world.model("s", approves));
    let ran = world.team(json!({"steps": steps("a b")})).passed();
    let validate = || world.cs(&["validate", ran.text("run_dir")]);
    validate().passed();
    let run = world.path("state/runs").join(ran.json["steps"][0]["run"].as_str().unwrap());
    let patch = ran.dir().join(ran.json["runs"][0]["patch"]["file"].as_str().unwrap());
    for file in [
        ran.dir().join("report.md"),
        ran.dir().join("ledger.jsonl"),
        patch,
        run.join("verdict.json"),
    ] {
        let sound = std::fs::read(&file).unwrap();
        let mut edited = sound.clone();
        edited[sound.len() / 2] ^= 1;
        world.write(&file, edited);
        validate().failed("tampered");
        world.write(&file, sound);
    }
}

#[test]
#[ignore = "needs Python"]
fn each_example_plan_passes() {
    for (plan, changed) in [
        ("sequential", "forecast.py\ntemperature.py"),
        ("parallel", "distance.py\ntemperature.py"),
        ("alternatives", "distance.py"),
        ("verify", "distance.py"),
    ] {
        let mut world = World::example("team");
        world
            .env
            .insert("PATH".into(), format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
        world.model("w", |packet| {
            let (old, new) = match packet["allow"][0].as_str().unwrap() {
                "temperature.py" => ("/ 5", "/ 5 + 32"),
                "forecast.py" => (" K)", " F)"),
                _ if packet["plan"].to_string().contains("constant") => ("100", "KILO\n\n\nKILO = 1000"),
                _ => ("100", "1000"),
            };
            done(&format!("f={}; IFS= read -r -d '' t < $f; o='{old}'; n='{new}'; printf %s \"${{t/\"$o\"/$n}}\" > $f", packet["allow"][0]))
        });
        world.model("s", prefers("KILO"));
        if plan == "verify" {
            world.sh("sed -i s/100/1000/ distance.py");
        }
        let ran = world.line(&format!("team run {plan}.toml")).passed();
        assert_eq!(world.git(&format!("diff --name-only main {}", ran.text("commit"))), changed);
        assert_eq!(world.built(&ran).contains("KILO"), plan == "alternatives");
    }
}
