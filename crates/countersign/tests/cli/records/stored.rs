//! What earlier releases have stored. `scripts/samples` made each archive in `tests/stored`, and
//! none that a release wrote is ever changed or removed.

#![cfg(target_os = "linux")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use countersign_files::FileLock;
use serde_json::{Value, json};

use crate::support::*;

/// The records hold this path.
const TOP: &str = "/tmp/countersign-samples";

/// An unpacked archive. Only one at a time can be at [`TOP`].
struct Samples {
    world: World,
    _lock: FileLock,
}

impl Samples {
    fn unpack(archive: &str) -> Self {
        let lock = FileLock::acquire(format!("{TOP}.lock").as_ref()).unwrap();
        let mut world = World::new();
        let archive = format!("{}/tests/stored/{archive}.tar.gz", env!("CARGO_MANIFEST_DIR"));
        world.sh(&format!("rm -rf {TOP}; tar --no-same-owner -xzf {archive} -C /tmp"));
        world.set("COUNTERSIGN_HOME", &format!("{TOP}/state"));
        Self { world, _lock: lock }
    }

    /// `records.json` has each record's folder with its status. `named.json` has the folders of
    /// those that a test asks for by name.
    fn index(&self, file: &str) -> BTreeMap<String, String> {
        let text = fs::read_to_string(format!("{TOP}/{file}")).unwrap_or("{}".into());
        serde_json::from_str(&text).unwrap()
    }

    /// The folders of the slices that passed their first review, and were then rejected or held.
    fn unaccepted_slices(&self) -> Vec<String> {
        let mut named = self.index("named.json");
        ["rejected_slice", "held_slice"].iter().filter_map(|name| named.remove(*name)).collect()
    }

    #[track_caller]
    fn assert_opens(&self, dir: &str, status: &str) {
        let validated = self.world.cs(&["validate", dir]).is(0, status);
        assert_eq!(validated.json["notes"], json!([]), "{dir}");
        let page = self.world.read(self.world.cs(&["report", "--run", dir]).text("report"));
        assert!(page.contains(status), "{dir}");
    }
}

impl Drop for Samples {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(TOP);
    }
}

fn check(archive: &str, more: impl Fn(&mut World)) {
    let mut samples = Samples::unpack(archive);
    let records = samples.index("records.json");
    assert!(records.len() >= 8);
    let tested_apart = samples.unaccepted_slices();
    for (dir, status) in &records {
        if !tested_apart.contains(dir) {
            samples.assert_opens(dir, status);
        }
    }

    let world = &mut samples.world;
    enter(world, "passed");
    let passed = world.line("apply").passed();
    assert_eq!(world.read("total.txt"), "190");
    let attestation = passed.dir().join("attestation.json").display().to_string();
    let commit = passed.text("commit");
    let line = format!("validate {attestation} --public-key ../public.pem --commit {commit}");
    assert_eq!(world.line(&line).code, 0);
    enter(world, "waiting");
    world.sign("").passed();
    world.line("validate").passed();
    enter(world, "action");
    world.line("action perform").refused("action_started");
    enter(world, "loop");
    world.line("loop oversee");
    world.line("loop preflight").says("set aside");
    let job = world.line("jobs list").json["jobs"][0]["id"].take();
    assert_eq!(world.cs(&["jobs", "result", job.as_str().unwrap()]).json["result"], "hi\n");
    more(world);
}

fn enter(world: &mut World, project: &str) {
    world.project = [TOP, project].iter().collect();
}

fn finish_campaign(world: &mut World) {
    enter(world, "campaign");
    let foreman = world.line("foreman status --model supervisor");
    assert_eq!(foreman.json["exam"]["starter"]["cases"], 36);
    assert_eq!(world.line("supervise status --reason Morning").counts([138, 2, 0]).code, 0);
    world.write("mended", "");
    world.line("batch run m.json --retry-failed").is(0, "COMPLETED").counts([140, 0, 0]);
}

#[test]
fn every_record_of_5fece16_opens_and_its_unfinished_ones_go_on() {
    check("5fece16", |world| {
        finish_campaign(world);
        for (project, line) in [
            ("planned", "resume"),
            ("over-budget", "resume --max-tokens 1000"),
            ("held-team", "team resume --allow-external"),
        ] {
            enter(world, project);
            let resumed = world.line(line).passed();
            world.cs(&["validate", resumed.text("run_dir")]).passed();
        }
        enter(world, "outage");
        world.line("resume").blocked("outage");
        enter(world, "foreman");
        world.line("batch run --dir ../unwatched").is(0, "COMPLETED");
        let ladder =
            world.line("foreman status --model foreman --registry ../foreman-registry.json");
        assert_eq!(ladder.text("step"), "limited");
        assert!(world.line("halt").json.to_string().contains("A short pause"));
    });
}

#[test]
fn a_pass_that_todays_rules_would_refuse_stands_under_its_own() {
    let samples = Samples::unpack("5fece16");
    let named = samples.index("named.json");
    for (name, file, sign) in [
        ("hard_coded", "gate-report.json", "hard_coded"),
        ("no_test_command", "verdict.json", "no_commands"),
        ("pipe", "verdict.json", "failure_can_hide"),
        ("own_grants", "ledger.jsonl", "countersign-samples/granted"),
    ] {
        let dir = &named[name];
        assert!(samples.world.read(format!("{dir}/{file}")).contains(sign), "{name}");
        samples.world.cs(&["status", "--run", dir]).passed();
        samples.assert_opens(dir, "PASS");
    }
    let status = samples.world.cs(&["status", "--run", &named["hard_coded"]]);
    assert_eq!(status.json["accepted_flags"][0]["channel"], "adapter");
}

#[test]
fn such_a_pass_is_judged_again_if_it_had_not_landed() {
    let samples = Samples::unpack("5fece16");
    let dir = &samples.index("named.json")["hard_coded"];
    // As if the controller had been killed before its last entry.
    samples.world.sh(&format!(
        "cd {dir}; sed -i '$d' ledger.jsonl; rm attestation.json {TOP}/state/keys/heads/$(basename {dir}).json"
    ));
    samples.world.cs(&["validate", dir]).is(0, "LANDING");
    samples.world.cs(&["resume", "--run", dir]).blocked("human_hold").says("hard_coded");
}

#[test]
fn slices_that_were_rejected_or_held_are_intact_and_show_as_such() {
    let samples = Samples::unpack("5fece16");
    let named = samples.index("named.json");
    for (name, blocker) in [("rejected_slice", "rejected"), ("held_slice", "held")] {
        let dir = &named[name];
        samples.assert_opens(dir, "BLOCKED");
        let status = samples.world.cs(&["status", "--run", dir]).blocked(blocker);
        assert_eq!(status.json["attestation"], Value::Null);
        samples.world.cs(&["note", "--run", dir]).refused("illegal_step");
    }
}

/// The events of each kind of ledger at 5fece16, which begins with the first of them.
const EVENTS: [&str; 6] = [
    "started called planned routed dispatched worked reread gated hold_resolved signed refused \
     retried exhausted excluded stalled waiting budgeted resumed key_leaked landed applied aborted \
     seconded delivered authorised revoked dry_run_expired action_started action_ended",
    "review_started peer_started called peer_replied concluded decided",
    "team_started directed amended commissioned reassigned stopped called judged settled collapsed \
     concluded",
    "team_proposed called",
    "campaign_frozen launched reopened running ended dropped submitted paused controlled probed \
     called proposed judged stopped",
    "ladder_begun examined restarted moved proposed judged learnt forgotten",
];

/// The files that 5fece16 stores, as shell patterns under the folder that comes first.
const FILES: [&str; 11] = [
    "state registry.json HALT-ALL halts/*.json hooks/*.json runs/projects.json work/bases/*.json",
    "state/keys supervision.key retired/*.key heads/*.json actions/*/started",
    "state/runs/* ledger.jsonl blobs/* contract.json worker-packet.md gate-report.json change.diff \
     verdict.json attestation.json attempts/*/verdict.json images/*/* action.log store.git/HEAD \
     report.html pull-request.md",
    "state/runs/reviews/* ledger.jsonl blobs/* report.md *-peer.json",
    "state/runs/teams/* ledger.jsonl blobs/* report.md patches/*.patch",
    "state/runs/campaigns/* ledger.jsonl ledger.snapshot blobs/* report.json results.jsonl \
     store.git/HEAD code/tree/* out/*/*/output.log out/*/*/run.json out/*/*/*/metrics.json \
     out/*/.spot out/*/*/*/earlier",
    "slurm-campaign/slurm/* array.json steering.json slurm-id held *.orders *.news *.log",
    "state/foreman ledger.jsonl blobs/*",
    "state/jobs/* job.json end.json result stderr.log receipts.json reap",
    "state/loops/* overseer.json cycle.json history.jsonl",
    ". public.pem cancelled-campaign/runner.log home/.claude/settings.json applied/.git/refs/notes/*",
];

#[test]
fn the_archive_of_5fece16_holds_every_kind_of_event_and_file() {
    let samples = Samples::unpack("5fece16");
    let mut stored = BTreeSet::new();
    for ledger in samples.world.sh(&format!("find {TOP} -name ledger.jsonl")).lines() {
        let mut first = None;
        for line in samples.world.read(ledger).lines() {
            let entry: Value = serde_json::from_str(line).unwrap();
            let event = entry["event"]["type"].as_str().unwrap();
            stored.insert(format!("{}: {event}", first.get_or_insert(event.to_owned())));
        }
    }
    let mut expected = BTreeSet::new();
    for events in EVENTS {
        let (first, _) = events.split_once(' ').unwrap();
        expected.extend(events.split(' ').map(|event| format!("{first}: {event}")));
    }
    assert_eq!(stored, expected);

    for files in FILES {
        let (folder, patterns) = files.split_once(' ').unwrap();
        for pattern in patterns.split(' ') {
            samples.world.sh(&format!("ls -d {TOP}/{folder}/{pattern}"));
        }
    }
}
