//! What earlier releases have stored. `scripts/samples` made each archive in `tests/stored`, and
//! none is ever changed or removed.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::fs::{self, File};

use serde_json::json;

use crate::support::*;

/// The records hold this path.
const TOP: &str = "/tmp/countersign-samples";

fn check(archive: &str, more: impl Fn(&mut World)) {
    let turn = File::open("/tmp").unwrap();
    turn.lock().unwrap();
    let mut world = World::new();
    let archive = format!("{}/tests/stored/{archive}.tar.gz", env!("CARGO_MANIFEST_DIR"));
    world.sh(&format!("rm -rf {TOP}; tar --no-same-owner -xzf {archive} -C /tmp"));
    world.set("COUNTERSIGN_HOME", &format!("{TOP}/state"));
    let records: BTreeMap<String, String> =
        serde_json::from_str(&world.read(format!("{TOP}/records.json"))).unwrap();
    assert!(records.len() >= 8);
    for (dir, status) in &records {
        let validated = world.cs(&["validate", dir]).is(0, status);
        assert_eq!(validated.json["notes"], json!([]), "{dir}");
        let page = world.read(world.cs(&["report", "--run", dir]).text("report"));
        assert!(page.contains(status));
    }

    enter(&mut world, "passed");
    let passed = world.line("apply").passed();
    assert_eq!(world.read("total.txt"), "190");
    let attestation = passed.dir().join("attestation.json").display().to_string();
    let commit = passed.text("commit");
    let line = format!("validate {attestation} --public-key ../public.pem --commit {commit}");
    assert_eq!(world.line(&line).code, 0);
    enter(&mut world, "waiting");
    world.sign("").passed();
    world.line("validate").passed();
    enter(&mut world, "action");
    world.line("action perform").refused("action_started");
    enter(&mut world, "loop");
    world.line("loop oversee");
    world.line("loop preflight").says("set aside");
    let job = world.line("jobs list").json["jobs"][0]["id"].take();
    assert_eq!(world.cs(&["jobs", "result", job.as_str().unwrap()]).json["result"], "hi\n");
    more(&mut world);
    fs::remove_dir_all(TOP).unwrap();
}

fn enter(world: &mut World, project: &str) {
    world.project = [TOP, project].iter().collect();
}

#[test]
fn runs_loops_reviews_and_teams_from_before_campaigns_open_and_go_on() {
    check("e92a650", |_| {});
}

#[test]
fn the_first_campaigns_and_foremen_open_and_go_on() {
    check("campaigns-1", |world| {
        enter(world, "campaign");
        let foreman = world.line("foreman status --model supervisor");
        assert_eq!(foreman.json["exam"]["starter"]["cases"], 36);
        assert_eq!(world.line("supervise status --reason Morning").counts([138, 2, 0]).code, 0);
        world.write("mended", "");
        world.line("batch run m.json --retry-failed").is(0, "COMPLETED").counts([140, 0, 0]);
    });
}
