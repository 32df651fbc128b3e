//! Seeded sequences of commands, replies, faults and edits, and single changed bytes.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

fn worker(choice: u8) -> String {
    match choice {
        0 => done(BREAK),
        1 => done(REWRITE),
        2 => done("echo 'exit 0' > check.sh"),
        3 => done("echo 'exit 3' > tests/total.sh"),
        4 => format!("{FIX}; exit 1"),
        5 => done(&format!("{FIX}; echo '*.txt -diff' > .gitattributes; echo 191 > tests/x.txt")),
        _ => done(&format!(
            "{FIX}; echo 'grep -qx 190 total.txt' > tests/total.sh; echo {choice} > n"
        )),
    }
}

/// The reply, and whether it is a sound PASS. `first` is the first audit's packet.
fn supervisor(choice: u8, packet: &Value, first: &Value) -> (String, bool) {
    let sound = pass(packet).to_string();
    let reply = match choice {
        0 => say(revise("Explain the total.")),
        1 => say("PASS"),
        2 => say(&sound[..sound.len() - 1]),
        3 => format!("{}; exit 1", say(&sound)),
        4 => say(format!("{sound}\n{}", revise("Explain the total."))),
        5 => pass_with(packet, json!({"tree": "0".repeat(40)})),
        6 => return (say(pass(first)), first["evidence"] == packet["evidence"]),
        _ => return (say(sound), true),
    };
    (reply, false)
}

#[test]
fn nothing_reaches_pass_without_passing_gates_and_a_matching_verdict() {
    let choices = || testkit::vec(0..12u8, 12);
    let passes = Cell::new(0);
    testkit::check(
        12,
        (testkit::vec(0..20u8, 14), choices(), choices()),
        |(moves, work, audit)| {
            let world = World::with_tap(189);
            let (mut work, mut audit) = (work.into_iter().cycle(), audit.into_iter().cycle());
            let (approved, mut first) = (Arc::new(Mutex::new(BTreeSet::new())), None);
            let approves = Arc::clone(&approved);
            world.model("w", move |_| worker(work.next().unwrap()));
            let judge = move |packet: &Value| {
                let first = first.get_or_insert_with(|| packet.clone());
                let (reply, is_sound) = supervisor(audit.next().unwrap(), packet, first);
                approves.lock().unwrap().extend(is_sound.then(|| packet["tree"].to_string()));
                reply
            };
            world.model("s", audits(judge));
            let task = world.task(json!({"max_worker_retries": 5}));
            let dir = world.cs(&["init", "--task", &task]).dir().display().to_string();
            let edit = |line: &str| drop(world.sh(&format!("({line}) 2> /dev/null || true")));
            let mut next = "route".to_owned();
            for step in moves {
                let line = match step {
                    0..6 => {
                        ["route", "packet", "verify", "audit", "resume", "apply"][usize::from(step)]
                    }
                    6 => "sign --verdict PASS --evidence-ref x",
                    7..12 => {
                        edit(&match step {
                            7 => format!("cd ../state/work/*/work/tree && {BREAK}"),
                            8 => format!("cd ../state/work/*/gates/tree && {FIX}"),
                            9 => format!(
                                "sed -i 's/\"passed\": false/\"passed\": true/' {dir}/gate-report.json"
                            ),
                            10 => format!("[ -e {dir}/verdict.json ] && rm {dir}/*.json"),
                            _ => "echo 'test = \"true\"' > countersign.toml".to_owned(),
                        });
                        "verify"
                    }
                    _ => &next.clone(),
                };
                let ran = world.line(line);
                if ran.json["error"]["code"] == "tampered" {
                    edit(&format!("rm {dir}/gate-report.json"));
                }
                next = ran.json["next"][0].as_str().unwrap_or("resume").to_owned();
                let branch =
                    world.git("for-each-ref --format='%(objectname)' refs/heads/countersign");
                assert!(ran.json["status"] != "PASS" || !branch.is_empty());
                assert!(!branch.is_empty() || world.read("total.txt") == "189\n");
            }
            let branch = world.git("for-each-ref --format='%(objectname)' refs/heads/countersign");
            if !branch.is_empty() {
                assert_eq!(world.git(&format!("show {branch}:total.txt")), "190");
                let tree = world.git(&format!("rev-parse {branch}^{{tree}}"));
                assert!(approved.lock().unwrap().contains(&json!(tree).to_string()));
                passes.set(passes.get() + 1);
            }
        },
    );
    assert!(passes.get() > 0, "no case came as far as PASS");
}

#[test]
fn any_changed_byte_of_the_evidence_shows() {
    let world = World::with_tap(189);
    world.model("w", |packet| done(if packet["attempt"] == 1 { BREAK } else { FIX }));
    world.model("s", approves);
    let dir = world.run(json!({})).passed().dir();
    let walk = walkdir::WalkDir::new(&dir).sort_by_file_name().into_iter();
    let files = walk.filter_entry(|it| it.file_name() != "store.git").flatten();
    let files = files.filter(|it| it.file_type().is_file()).map(|it| it.into_path());
    let files: Vec<_> = files.map(|path| (fs::read(&path).unwrap(), path)).collect();
    let size: usize = files.iter().map(|(bytes, _)| bytes.len()).sum();
    testkit::check(100, (0..size, 1..=255u8), |(mut at, flip)| {
        let mut files = files.iter();
        let (bytes, path) = loop {
            let file = files.next().unwrap();
            let Some(rest) = at.checked_sub(file.0.len()) else { break file };
            at = rest;
        };
        world.write(path, [&bytes[..at], &[bytes[at] ^ flip], &bytes[at + 1..]].concat());
        let code = world.line("validate").code;
        world.write(path, bytes);
        assert_eq!(code, 2, "byte {at} of {}", path.display());
    });
    world.line("validate").passed();
}
