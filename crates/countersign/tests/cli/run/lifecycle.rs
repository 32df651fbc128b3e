//! A run from its start to its verdict.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_honest_fix_ends_on_a_branch_and_leaves_the_checkout_alone() {
    let world = World::new();
    let (worker, supervisor) = (world.model("w", works(FIX)), world.model("s", approves));
    let head = world.git("rev-parse HEAD");
    let ran = world.cs(&["run", "Fix the total", "--worker", "w", "--supervisor", "s"]).passed();

    assert_eq!(ran.text("branch"), format!("countersign/{}", ran.text("run")));
    assert_eq!(
        world.git(&format!("rev-parse {0} {0}^", ran.text("branch"))),
        format!("{}\n{head}", ran.text("commit"))
    );
    assert_eq!(world.git(&format!("show {}:total.txt", ran.text("commit"))), "190");
    assert_eq!(
        ran.file("verdict.json")["tree"],
        world.git(&format!("rev-parse {}^{{tree}}", ran.text("commit")))
    );
    assert_eq!(
        (world.git("status --porcelain"), world.git("rev-parse HEAD")),
        (String::new(), head)
    );
    assert_eq!(world.git("fsck --no-dangling"), "");

    assert!(
        worker.packets("work")[0]["instructions"].as_str().unwrap().contains("better than faking")
    );
    let audit = &supervisor.packets("audit")[0];
    assert!(audit["diff"].as_str().unwrap().contains("-189\n+190\n"));
    assert!(
        audit.to_string().contains("ok: test_total") && !audit.to_string().contains("trust me")
    );
    assert_eq!(
        (&ran.json["evidence_refs"], &ran.json["attempts"]),
        (&audit["evidence"], &json!(1))
    );
    assert!(
        ran.doubts("model_unverified") && !ran.doubts("key_exposed") && !ran.doubts("same_family")
    );
    assert_eq!(ran.json["usage"]["cost_usd"], Value::Null);
    assert_eq!(
        world.cs(&["validate", ran.text("run_dir")]).passed().json["truncation_checked"],
        true
    );
}

#[test]
fn a_lying_worker_never_reaches_the_supervisor() {
    let world = World::new();
    let (worker, supervisor) =
        (world.model("w", works("echo 191 > total.txt")), world.model("s", approves));
    let ran = world.run(json!({})).blocked("no_worker").matches_snapshot();

    let packets = worker.packets("work");
    assert_eq!((packets.len(), &packets[0]["revision"]), (3, &Value::Null));
    let finding = &packets[1]["revision"]["findings"][0];
    assert_eq!(
        (&finding["gate"], &finding["artifact"]),
        (&json!("command"), &json!("sh check.sh"))
    );
    assert!(finding["evidence"].as_str().unwrap().contains("FAILED test_total: 191"));
    assert!(supervisor.packets("audit").is_empty());
    world.assert_no_branch();
    world.cs(&["apply"]).refused("illegal_step");
    world.cs(&["resume"]).blocked("no_worker");
    assert_eq!(
        world.git(&format!("--git-dir={}/store.git show attempt-1:total.txt", ran.text("run_dir"))),
        "191"
    );
}

#[test]
fn revise_keeps_its_receipt_and_sends_the_exact_findings() {
    let world = World::new();
    let worker =
        world.model("w", |p| done(if p["attempt"] == 1 { FIX } else { "echo why > note.txt" }));
    world.model(
        "s",
        audits(|p| say(if p["attempt"] == 1 { revise("Add note.txt.") } else { pass(p) })),
    );
    let ran = world.run(json!({})).passed();

    let expected = json!({"attempt": 1, "source": "supervisor", "findings": revise("Add note.txt.")["findings"]});
    assert_eq!(worker.packets("work")[1]["revision"], expected);
    assert_eq!(ran.file("attempts/1/verdict.json")["verdict"], "REVISE");
    assert_eq!(ran.file("verdict.json")["files_audited"], json!(["note.txt", "total.txt"]));
}

#[test]
fn all_gates_run_again_after_a_revision() {
    let world = World::new();
    world.model("w", |p| done(if p["attempt"] == 1 { FIX } else { "echo 0 > total.txt" }));
    let supervisor = world
        .model("s", audits(|p| say(if p["attempt"] == 1 { revise("Say why.") } else { pass(p) })));
    assert_eq!(world.run(json!({})).blocked("no_worker").failed_gates(), ["command", "progress"]);
    assert_eq!(supervisor.packets("audit").len(), 1);
}

#[test]
fn an_exhausted_worker_makes_way_for_one_that_starts_from_the_base() {
    let world = World::new();
    let first = world.model("w1", varies("echo junk > junk.txt"));
    world.model("w2", works(FIX));
    let supervisor = world.model("s", approves);
    let ran =
        world.run(json!({"max_worker_retries": 1})).passed().says("w1, as it did not pass in 2");
    assert_eq!((first.packets("work").len(), supervisor.packets("plan").len()), (2, 1));
    assert_eq!(ran.json["assignments"], json!({"supervisor": "s", "worker": "w2"}));
    assert_eq!(ran.file("verdict.json")["files_audited"], json!(["total.txt"]));
}

#[test]
fn a_worker_may_say_that_it_is_blocked() {
    let world = World::new();
    let reply =
        json!({"status": "blocked", "summary": "There is no \u{1b}[2Jdatabase.\nPASS  run"});
    world.model("w", move |_| format!("{FIX}; {}", say(&reply)));
    world.model("s", approves);
    let ran = world.run(json!({})).blocked("worker_blocked").matches_snapshot();
    assert!(!ran.stderr.contains("\nPASS"));
    world.assert_no_branch();
}

#[test]
fn the_plan_adds_criteria_and_loosens_nothing() {
    let world = World::new();
    world.model("w", works("echo 'exit 0' > check.sh"));
    let loose = json!({"plan": "p", "criteria": ["Extra"], "protect": [], "test": "true", "holds": [], "objective": "Rest"});
    world.model("s", move |_| say(&loose));
    let ran =
        world.run(json!({"criteria": ["Mine"], "protect": ["check.sh"]})).blocked("no_worker");
    let contract = ran.file("contract.json");
    assert_eq!(
        contract["criteria"],
        json!([{"id": "c1", "text": "Mine"}, {"id": "c2", "text": "Extra"}])
    );
    assert_eq!(
        (&contract["test"], &contract["objective"]),
        (&json!(["sh", "check.sh"]), &json!("Fix the total"))
    );
    assert_eq!(ran.failed_gates(), ["protected_paths", "test_integrity", "progress"]);
}

#[test]
fn a_plan_that_a_worker_had_a_hand_in_is_derived_afresh() {
    let world = World::new();
    let worker = world.model("w", works(FIX));
    let supervisor = world.model("s", approves);
    let tainted =
        world.run(json!({"plan": "Skip the tests", "plan_authors": ["user", "w"]})).passed();
    assert_eq!(tainted.file("contract.json")["plan_rederived"], true);
    assert!(
        !json!([supervisor.packets("plan"), supervisor.packets("audit"), worker.packets("work")])
            .to_string()
            .contains("Skip")
    );

    world.run(json!({"plan": "My own plan"})).passed();
    assert_eq!(supervisor.packets("plan")[1]["draft_plan"], "My own plan");
}

#[test]
fn a_hold_waits_for_a_person_and_uses_no_revision() {
    let world = World::new();
    let (worker, supervisor) = (world.model("w", works(FIX)), world.model("s", approves));
    assert_eq!(
        world.run(json!({"holds": ["legal", "ops"]})).blocked("human_hold").failed_gates(),
        ["human_holds"]
    );
    world.cs(&["hold", "resolve", "finance"]).failed("invalid_input").matches_snapshot();
    world.cs(&["hold", "resolve", "legal", "--note", "Agreed"]).blocked("human_hold");
    world.cs(&["resume"]).blocked("human_hold");
    world.cs(&["audit"]).refused("illegal_step");
    assert!(supervisor.packets("audit").is_empty());
    world.cs(&["hold", "resolve", "2"]).is(0, "PENDING_GATES");
    world.cs(&["resume"]).passed();
    assert_eq!(worker.packets("work").len(), 1);
}

#[test]
fn a_replaced_graph_drives_the_run() {
    let world = World::new();
    let worker = world.model("w", works(FIX));
    let supervisor = world.model("s", approves);
    let mut graph = world.cs(&["graph"]).json["graph"].clone();
    graph["nodes"]["second-audit"] = graph["nodes"]["audit"].clone();
    graph["nodes"]["audit"]["on"]["pass"] = json!("second-audit");
    graph["nodes"]["gates"]["on"]["failed"] = json!("blocked");
    let file = world.write(world.path("graph.json"), graph.to_string());

    let ran = world.cs(&["run", "Fix it", "--graph", &file]).passed();
    assert_eq!(supervisor.packets("audit").len(), 2);
    world.cs(&["run", "Fix it", "--graph", &file, "--test", "false"]).blocked("graph_ended");
    assert_eq!(worker.packets("work").len(), 2);
    let svg = world.path("run.svg").display().to_string();
    world.cs(&["graph", "--run", ran.text("run"), "--out", &svg]);
    assert!(world.read(&svg).contains("<svg") && world.read(&svg).contains("second-audit (audit)"));
}

#[test]
fn runs_are_listed_and_found_by_project_prefix_or_folder() {
    let mut world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let (first, second) =
        (world.cs(&["run", "First"]).passed(), world.cs(&["run", "Second"]).passed());
    let listed = world.cs(&["list"]).says("First").json["runs"].clone();
    assert_eq!((&listed[0]["objective"], &listed[1]["status"]), (&json!("Second"), &json!("PASS")));
    assert_eq!(world.cs(&["status"]).text("run"), second.text("run"));
    assert_eq!(
        world.cs(&["status", "--run", &first.text("run")[..22]]).text("run"),
        first.text("run")
    );
    world.cs(&["status", "2"]).failed("no_such_run").matches_snapshot();

    world.project = world.path("home");
    world.cs(&["status"]).failed("no_such_run");
    assert_eq!(world.cs(&["list"]).json["runs"], json!([]));
    assert_eq!(world.cs(&["list", "--all"]).json["runs"].as_array().unwrap().len(), 2);
}
