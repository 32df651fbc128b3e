//! Runs beside each other, `notify`, `halt` and `gc`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn many_runs_share_a_repository() {
    let world = World::new();
    let _models = (
        world.model("w", |packet| done(&format!("{FIX}; echo {} > run.txt", packet["run"]))),
        world.model("s", approves),
    );
    let quiet = std::process::Stdio::null;
    let start = |_| world.start(&["run", "Fix"]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    for mut run in [0; 6].map(start) {
        assert!(run.wait().unwrap().success());
    }
    let runs = world.line("list").json["runs"].take();
    assert_eq!(runs.as_array().unwrap().len(), 6);
    for run in runs.as_array().unwrap().iter().map(|run| run["run"].as_str().unwrap()) {
        assert_eq!(world.git(&format!("show countersign/{run}:run.txt")), run);
        world.line(&format!("validate {run}")).passed();
    }
}

#[test]
fn the_notify_command_is_told_when_a_run_ends_or_needs_a_person() {
    let mut world = World::new();
    world.env.insert("CMS_SUPERVISION_KEY".into(), "ab".repeat(32));
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.write("../state/config.toml", "notify = 'cat > ../result; echo $COUNTERSIGN_EVENT $COUNTERSIGN_STATUS$CMS_SUPERVISION_KEY >> ../told'");
    world.run(json!({"holds": ["Ask first"]})).blocked("human_hold");
    world.line("hold resolve 1");
    assert_eq!(
        world.line("resume").passed().json,
        world.read("../result").parse::<Value>().unwrap()
    );
    world.line("resume").passed();
    assert_eq!(world.read("../told"), "needs_person BLOCKED\nended PASS\n");
    world.line("run Fix --notify false").passed().matches_snapshot();
    world.write("countersign.toml", "notify = 'true'");
    world.line("run Fix").failed("invalid_input").matches_snapshot();
}

#[test]
fn a_halt_takes_no_pass_back() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.run(json!({})).passed();
    assert_eq!(world.line("halt --reason Stop --scope global").code, 0);
    world.run(json!({})).failed("halted");
    world.line("resume").passed();
}

#[test]
fn gc_frees_the_copies_and_keeps_the_evidence_and_unfinished_work() {
    let world = World::new();
    let mut first = Some(format!("echo half > half.txt; {}", fault("quota", None)));
    let _models =
        (world.model("w", move |_| first.take().unwrap_or(done(FIX))), world.model("s", approves));
    let stalled = world.run(json!({})).blocked("quota");
    let passed = world.run(json!({})).passed();
    let stillborn = world.path("state/runs/20260101-000000-000abcde");
    std::fs::create_dir(&stillborn).unwrap();
    std::fs::File::open(&stillborn)
        .unwrap()
        .set_modified(std::time::SystemTime::now() - Duration::from_secs(60))
        .unwrap();

    let planned = world.line("gc --dry-run").json["removed"].take();
    let ran = world.line("gc").says("can go on there");
    assert!(
        ran.json["freed_bytes"].as_u64() > Some(0)
            && ran.json["removed"] == planned
            && !stillborn.exists()
    );
    assert_eq!(world.read(format!("{}/half.txt", stalled.text("workspace"))), "half\n");
    world.line("gc --all");
    assert_eq!(world.sh("ls ../state/work"), "");
    assert_eq!(
        world.git(&format!(
            "--git-dir {}/store.git show unfinished:half.txt",
            stalled.text("run_dir")
        )),
        "half"
    );
    world.line(&format!("resume {}", stalled.text("run"))).passed();
    world.line(&format!("validate {}", passed.text("run"))).passed();
    world.line(&format!("apply {}", passed.text("run"))).passed();
}

#[test]
fn a_run_goes_on_after_its_copies_and_the_temp_folder_are_cleared() {
    let mut world = World::new();
    world.sh("mkdir ../tmp");
    world.env.insert("TMPDIR".into(), world.path("tmp").display().to_string());
    let (sender, is_working) = std::sync::mpsc::channel();
    let mut has_hung = false;
    world.model("w", move |packet| match packet["attempt"].as_u64() {
        Some(1) => done("echo kept > first.txt"),
        _ if !std::mem::replace(&mut has_hung, true) => {
            sender.send(()).map(|()| "exec sleep 600".to_owned()).unwrap()
        }
        _ => done(FIX),
    });
    world.model("s", approves);
    let quiet = std::process::Stdio::null;
    let mut controller =
        world.start(&["run", "Fix"]).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    is_working.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
    controller.kill().and_then(|()| controller.wait()).unwrap();
    world.sh("rm -rf ../tmp/* ../state/work");
    let ran = world.line("resume").passed();
    world.line("gc --all");
    world.line(&format!("apply {}", ran.text("run"))).passed();
    assert_eq!(world.read("first.txt"), "kept\n");
}
