//! The controller is killed, or runs out of disk, at any point.

#![cfg(target_os = "linux")]

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use signal_hook::consts::SIGINT;
use signal_hook::flag::register_conditional_default;

use crate::support::*;

/// A run of three attempts: one fails the gates, one is sent back, and one passes. The user has
/// staged, unstaged and untracked work.
fn world() -> (World, [Scripted; 2]) {
    let world = World::with_tap(189);
    world.sh(
        "echo staged > notes.txt; git add notes.txt; echo more >> notes.txt; echo new > draft.txt",
    );
    let worker = world.model("w", |packet| match packet["attempt"].as_u64() {
        Some(1) => done(BREAK),
        Some(2) => done(FIX),
        _ => done(&format!("{FIX}; echo rounded > why.txt")),
    });
    let supervisor = world.model(
        "s",
        audits(|packet| {
            if packet["attempt"] == 2 {
                say(revise("Explain it in why.txt."))
            } else {
                approves(packet)
            }
        }),
    );
    world.task(json!({"setup": "true", "test": "sh check.sh"}));
    (world, [worker, supervisor])
}

const RUN: [&str; 3] = ["run", "--task", "../task.json"];

/// Every file of the checkout and of its repository, but for new objects and our branch.
fn checkout(world: &World) -> BTreeMap<String, Vec<u8>> {
    let files = walkdir::WalkDir::new(&world.project)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let files =
        files.map(|file| (file.path().display().to_string(), std::fs::read(file.path()).unwrap()));
    files
        .filter(|(name, _)| !name.contains(".git/objects/") && !name.contains("heads/countersign/"))
        .collect()
}

/// The processes whose command line or folder is in the world.
fn processes(world: &World) -> Vec<String> {
    let top = world.path("").display().to_string();
    let all = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let described = all.map(|at| {
        format!(
            "{:?} {:?}",
            at.join("cwd").read_link(),
            std::fs::read_to_string(at.join("cmdline"))
        )
    });
    described.filter(|text| text.contains(&top)).collect()
}

fn assert_sound_end(
    world: &World,
    before: &BTreeMap<String, Vec<u8>>,
    tree: &Value,
    context: &str,
) {
    let has_begun = world.line("status").json["error"]["code"] != "no_such_run";
    let ran = if has_begun { world.line("resume") } else { world.cs(&RUN) };
    assert_eq!(
        (&ran.json["status"], &ran.json["tree"], &ran.json["attempts"]),
        (&json!("PASS"), tree, &json!(3)),
        "{context}\n{}",
        ran.stderr
    );
    world.line("validate").passed();
    assert!(checkout(world) == *before, "{context}");
    world.git("fsck --no-dangling");
}

/// `COUNTERSIGN_TEST_KILLS` sets the number of points, and `COUNTERSIGN_TEST_SEED` which they are.
#[test]
fn killed_at_any_point_a_run_resumes_to_the_same_verdict() {
    // A shell's background job ignores SIGINT. Children would inherit that, but not a handler.
    register_conditional_default(SIGINT, Arc::new(true.into())).unwrap();
    let (seed, started) = (setting("COUNTERSIGN_TEST_SEED", 1), Instant::now());
    let tree = world().0.cs(&RUN).passed().json["tree"].take();
    let (mut whole, mut random, mut kills, mut misses) = (started.elapsed(), Seeded::new(), 0, 0);
    while kills < setting("COUNTERSIGN_TEST_KILLS", 20) {
        let share = random.below(1 << 24) as f64 / f64::from(1 << 24);
        let signal = [Signal::KILL, Signal::KILL, Signal::TERM, Signal::INT][kills as usize % 4];
        let context = format!("seed {seed}, kill {kills}, {signal:?} at {share:.3}");
        let (world, models) = world();
        let before = checkout(&world);
        let mut controller =
            world.start(&RUN).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole.mul_f64(share));
        kill_process(Pid::from_child(&controller), signal).unwrap();
        if controller.wait().unwrap().success() {
            (whole, misses) = (whole.mul_f64(0.9), misses + 1);
            assert!(misses < 50, "{context}: the signal does not stop the run");
            continue;
        }
        kills += 1;
        let deadline = Instant::now() + Duration::from_secs(30);
        while !processes(&world).is_empty() {
            assert!(Instant::now() < deadline, "{context}: {:?}", processes(&world));
            std::thread::sleep(Duration::from_millis(20));
        }

        assert_sound_end(&world, &before, &tree, &context);
        // A plan, three attempts and two audits, and perhaps the call that was under way.
        let sent: usize = models
            .iter()
            .flat_map(|model| ["plan", "work", "audit"].map(|role| model.packets(role).len()))
            .sum();
        assert!(
            world.line("status").json["calls"].as_array().unwrap().len() == 6 && sent <= 7,
            "{context}"
        );
    }
}

#[test]
fn work_that_was_finished_but_not_yet_taken_in_is_not_asked_for_again() {
    let world = World::new();
    let lock = world.sh("echo $COUNTERSIGN_HOME/work");
    let worker = world.model("w", move |_| {
        let copies = std::fs::read_dir(&lock).unwrap().next().unwrap().unwrap().path();
        std::fs::write(copies.join("work/index.lock"), "").unwrap();
        done(FIX)
    });
    world.model("s", approves);
    world.run(json!({})).blocked("git");
    world.line("resume").passed();
    assert_eq!(worker.packets("work").len(), 1);
}

#[test]
#[ignore = "needs root, to mount a small disk"]
fn a_full_disk_corrupts_nothing_and_uses_no_revision() {
    let tree = world().0.cs(&RUN).passed().json["tree"].take();
    // The disk fills up during each of the six calls.
    for (call, spare) in (0..6).flat_map(|call| [(call, 0), (call, 20_000), (call, 60_000)]) {
        let (world, _models) = world();
        world.sh("mv ../state ../saved; mkdir ../state; mount -t tmpfs -o size=8m tmpfs ../state; cp ../saved/* ../state");
        let _mounted = Mounted(&world);
        let before = checkout(&world);
        let mut controller =
            world.start(&RUN).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines =
            std::io::BufRead::lines(std::io::BufReader::new(controller.stderr.take().unwrap()));
        let mut sendings = lines.map(Result::unwrap).filter(|line| line.contains("sending"));
        sendings.nth(call).unwrap();
        world.sh(&format!(
            "cat /dev/zero > ../state/filler 2> /dev/null || truncate -s -{spare} ../state/filler"
        ));
        sendings.for_each(drop);
        controller.wait().unwrap();
        world.sh("rm ../state/filler");
        assert_sound_end(&world, &before, &tree, &format!("call {call}, {spare} bytes free"));
    }
}

struct Mounted<'a>(&'a World);

impl Drop for Mounted<'_> {
    fn drop(&mut self) {
        self.0.sh("umount -l ../state");
    }
}
