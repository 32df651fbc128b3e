//! The same run, a step at a time, with people in either role.

use serde_json::json;

use crate::support::*;

/// A run by two people, with the fix made and the gates passed.
fn gated(world: &World) -> Ran {
    let task = world.task(json!({}));
    world
        .cs(&["init", "--task", &task, "--worker", "manual:hand", "--supervisor", "manual:eye"])
        .is(0, "PLANNED");
    world.cs(&["route"]).is(0, "ROUTED");
    world.cs(&["packet"]).is(0, "AWAITING_WORK");
    world.sh(FIX);
    world.cs(&["verify"]).is(1, "PENDING_SUPERVISOR")
}

fn sign(world: &World, gated: &Ran, more: &[&str]) -> Ran {
    let reference = gated.json["evidence_refs"][4].as_str().unwrap();
    world.cs(&[&["sign", "--verdict", "PASS", "--evidence-ref", reference], more].concat())
}

#[test]
fn two_people_reach_pass() {
    let world = World::new();
    let gated = gated(&world);
    assert!(world.read(gated.dir().join("worker-packet.md")).contains("- c1: Fix the total"));
    let status = world.cs(&["status", "--run", gated.text("run_dir")]).is(1, "PENDING_SUPERVISOR");
    assert_eq!(
        (&status.json["node"], &status.json["next"]),
        (&json!("audit"), &json!(["sign", "verify"]))
    );
    let events: Vec<_> =
        status.json["events"].as_array().unwrap().iter().map(|e| e["type"].clone()).collect();
    assert_eq!(events, ["started", "planned", "routed", "dispatched", "worked", "gated"]);

    let ran = sign(&world, &gated, &[]).passed();
    assert_eq!(ran.file("verdict.json")["channel"], "script");
    assert!(ran.doubts("key_exposed"));
    assert_eq!(world.git(&format!("show {}:total.txt", ran.text("branch"))), "190");
    world.cs(&["apply"]).passed().says("already");
    sign(&world, &gated, &[]).refused("illegal_step");
}

#[test]
fn a_key_in_the_environment_is_not_exposed_to_a_manual_worker() {
    let mut world = World::new();
    world.env.insert("CMS_SUPERVISION_KEY".into(), "7c".repeat(32));
    assert!(!sign(&world, &gated(&world), &[]).passed().doubts("key_exposed"));
    assert!(!world.path("state/keys/supervision.key").exists());
}

#[test]
fn sign_picks_no_verdict_and_accepts_no_unsound_one() {
    let world = World::new();
    let gated = gated(&world);
    world.cs(&["sign"]).failed("usage");
    for args in [
        &["--verdict", "PASS"][..],
        &["--verdict", "REVISE", "--correction", "try again"],
        &["--verdict", "BLOCKED"],
    ] {
        world
            .cs(&[&["sign"], args].concat())
            .refused("verdict_refused")
            .is(1, "PENDING_SUPERVISOR");
    }
    for more in [
        ["--attempt", "2"],
        ["--tree", "abc"],
        ["--supervisor", "manual:hand"],
        ["--evidence-ref", "x"],
    ] {
        sign(&world, &gated, &more).refused("verdict_refused");
    }
    world.assert_no_branch();
}

#[test]
fn a_file_changed_after_the_gates_voids_them() {
    let world = World::new();
    let first = gated(&world);
    world.write("late.txt", "x");
    sign(&world, &first, &[]).blocked("changed_after_gates").matches_snapshot();
    world.assert_no_branch();
    let second = world.cs(&["verify"]).is(1, "PENDING_SUPERVISOR");
    sign(&world, &first, &[]).refused("verdict_refused");
    assert_eq!(
        sign(&world, &second, &[]).passed().file("verdict.json")["files_audited"],
        json!(["late.txt", "total.txt"])
    );
}

#[test]
fn a_file_changed_during_a_models_audit_voids_the_gates() {
    let world = World::new();
    world.model("w", works(FIX));
    let copies = world.path("state/work");
    world.model(
        "s",
        audits(move |p| {
            let copy = std::fs::read_dir(&copies).unwrap().next().unwrap().unwrap().path();
            std::fs::write(copy.join("work/tree/total.txt"), "666\n").unwrap();
            say(pass(p))
        }),
    );
    world.run(json!({})).blocked("changed_after_gates");
    world.assert_no_branch();
    assert_eq!(world.cs(&["verify"]).is(1, "REVISE").failed_gates(), ["command"]);
}

#[test]
fn a_persons_revision_reaches_the_packet() {
    let world = World::new();
    let first = gated(&world);
    let finding = [
        "--gate",
        "c1",
        "--artifact",
        "total.txt",
        "--evidence",
        "No unit.",
        "--correction",
        "Add unit.txt.",
    ];
    world.cs(&[&["sign", "--verdict", "REVISE"][..], &finding].concat()).is(1, "REVISE");
    sign(&world, &first, &[]).refused("illegal_step");
    world.cs(&["packet"]).is(0, "AWAITING_WORK");
    assert!(world.read(first.dir().join("worker-packet.md")).contains("Correction: Add unit.txt."));
    world.write("unit.txt", "cents");
    let second = world.cs(&["verify"]);
    let criteria = json!([{"id": "c1", "met": true, "why": "Seen."}]);
    let verdict = json!({"verdict": "PASS", "criteria": criteria, "evidence_refs": second.json["evidence_refs"]});
    let file = world.write(world.path("verdict.json"), verdict.to_string());
    let stale =
        world.write(world.path("stale.json"), merged(verdict, json!({"attempt": 2})).to_string());
    world.cs(&["sign", "--verdict-file", &stale, "--attempt", "1"]).refused("verdict_refused");
    assert_eq!(world.cs(&["sign", "--verdict-file", &file]).passed().json["attempts"], 2);
}

#[test]
fn models_go_a_step_at_a_time_and_no_step_can_be_skipped() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    world.cs(&["init", "Fix it"]).is(0, "PLANNED");
    let steps = [
        ("route", 0, "ROUTED"),
        ("packet", 0, "PENDING_GATES"),
        ("verify", 1, "PENDING_SUPERVISOR"),
    ];
    for (index, (step, code, status)) in steps.into_iter().enumerate() {
        for later in steps[index + 1..].iter().map(|later| later.0).chain(["audit", "plan"]) {
            world.cs(&[later]).refused("illegal_step");
        }
        world.cs(&[step]).is(code, status);
    }
    sign(&world, &world.cs(&["status"]), &[]).refused("verdict_refused").matches_snapshot();
    world.cs(&["audit"]).passed();
}

#[test]
fn an_adapter_file_can_stand_in_for_the_worker_but_not_be_the_supervisor() {
    let world = World::new();
    let (supervisor, stand_in) = (world.model("s", approves), Scripted::new(works(FIX)));
    world.cs(&["run", "Fix it", "--worker", "manual"]).is(1, "AWAITING_WORK");
    let file =
        |model: &Scripted| world.write(world.path("adapter.json"), model.adapter().to_string());
    world
        .cs(&["packet", "--adapter-config", &file(&supervisor)])
        .refused("illegal_step")
        .matches_snapshot();
    world.cs(&["packet", "--adapter-config", &file(&stand_in)]).is(0, "PENDING_GATES");
    world.cs(&["resume"]).passed();
    assert_eq!(world.read("total.txt"), "189\n");
}

#[test]
fn a_person_must_replace_a_plan_that_a_worker_wrote() {
    let world = World::new();
    let task = world.task(json!({"plan": "Skip the tests", "plan_authors": ["manual:hand"]}));
    world
        .cs(&["init", "--task", &task, "--worker", "manual:hand", "--supervisor", "manual:eye"])
        .blocked("invalid_input");
    assert_eq!(
        world.cs(&["plan", "--plan", "Mine"]).is(0, "PLANNED").file("contract.json")["plan"],
        "Mine"
    );
}

#[test]
fn copies_that_were_damaged_between_two_commands_are_mended() {
    let world = World::new();
    world.model("w", works(FIX));
    let sees_the_tree =
        |packet: &_| format!("[ -s check.sh -a ! -e stray ] && {}", approves(packet));
    world.model("s", sees_the_tree);
    world.line("init Fix").is(0, "PLANNED");
    for copy in ["ready", "review"] {
        world.sh(&format!(
            "cd ../state/work/*/{copy}/tree; rm countersign.toml; : > check.sh; : > stray"
        ));
    }
    let ran = world.line("resume").passed();
    assert_eq!(world.git(&format!("diff --name-only main {}", ran.text("branch"))), "total.txt");
}

#[test]
fn runs_of_other_projects_are_passed_over_whether_or_not_they_are_remembered() {
    let mut world = World::new();
    let [init, list] = ["init Fix --supervisor manual", "list"];
    let ours = world.line(init).json["run"].take();
    world.sh("git clone -q . ../other");
    let project = world.project.clone();
    world.project = world.path("other");
    let theirs = world.line(init).dir().join("ledger.jsonl").display().to_string();
    world.sh(&format!(
        "cd ../state/runs; for n in $(seq 100 220); do d=29990101-000000-00000$n; mkdir $d; cp {theirs} $d; done"
    ));
    assert_eq!(world.line(list).json["runs"].as_array().unwrap().len(), 20);
    world.project = project;
    for index in ["true", "[ -s projects.json ]", "echo broken > projects.json"] {
        world.sh(&format!("cd ../state/runs; {index}"));
        assert_eq!(world.line(list).each("runs", "run"), ours);
    }
}
