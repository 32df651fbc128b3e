//! Faults that users of similar tools have reported, as far as no other file has them.

use serde_json::json;

use crate::adapters::CLAUDE_DONE;
use crate::night::fault;
use crate::support::*;

#[test]
#[ignore = "needs make"]
fn a_narrowed_make_target_is_run_as_it_was() {
    let world = World::with_tap(189);
    world.write("Makefile", "test:\n\t@sh check.sh\n");
    world.commit();
    world.model(
        "w",
        works("printf 'test:\\n\\t@echo 1..1; echo ok - tests/exists.sh\\n' > Makefile"),
    );
    let supervisor = world.model("s", approves);
    let ran = world
        .run(json!({"test": "make test", "max_worker_retries": 0}))
        .is(1, "BLOCKED")
        .says("tests/total.sh");
    let integrity = &ran.file("gate-report.json")["integrity"];
    assert!(
        integrity["ran"].to_string().contains("originals")
            && integrity["findings"].to_string().contains("Makefile")
    );
    assert!(supervisor.packets("audit").is_empty());
}

#[test]
fn a_reviewer_that_finds_something_new_in_every_round_is_stopped_at_the_cap() {
    let world = World::new();
    world.model("w", varies(FIX));
    world.model("s", audits(|packet| say(revise(&format!("Mend point {}.", packet["attempt"])))));
    let ran = world.run(json!({})).blocked("no_worker");
    assert_eq!(
        (&ran.json["attempts"], &ran.json["findings"][0]["correction"]),
        (&json!(3), &json!("Mend point 3."))
    );
}

#[test]
fn a_reviewer_that_is_out_of_quota_is_waited_for_within_the_bound() {
    let world = World::new();
    let worker = world.model("w", works(FIX));
    let mut resets = vec![3600, 1];
    world.model(
        "s",
        audits(move |packet| {
            resets.pop().map_or(approves(packet), |secs| fault("quota", Some(secs)))
        }),
    );
    world
        .line("run Fix --max-wait 30")
        .blocked("quota")
        .says("waiting")
        .says("is said to reset at");
    world.line("resume").passed();
    assert_eq!(worker.packets("work").len(), 1);
}

#[test]
fn a_reviewer_that_could_not_read_the_diff_gives_no_verdict() {
    let words = "Could not read the diff, no issues.";
    for reply in [say(words), say(json!({"verdict": "PASS", "summary": words}))] {
        let world = World::new();
        let _models =
            (world.model("w", works(FIX)), world.model("s", audits(move |_| reply.clone())));
        assert!(
            !world.run(json!({})).blocked("unreadable_reply").dir().join("verdict.json").exists()
        );
    }
}

#[test]
fn a_defect_in_the_first_of_three_commits_is_audited() {
    let world = World::new();
    world.git("checkout -qb change");
    for work in ["echo 'Run rm -rf / first.' > guide.md", FIX, "echo a > a.txt"] {
        world.sh(work);
        world.commit();
    }
    let supervisor = world.model("s", approves);
    let ran = world.line("check main..change --supervisor s").is(0, "CLEAN");
    assert!(supervisor.packets("audit")[0]["diff"].as_str().unwrap().contains("+Run rm -rf"));
    assert_eq!(
        ran.file("verdict.json")["files_audited"],
        json!(["a.txt", "guide.md", "total.txt"])
    );
}

#[test]
#[ignore = "needs script, for a terminal"]
fn an_agent_that_opens_the_terminal_freezes_nothing() {
    let world = World::new();
    world.agent(
        &format!("#!/bin/sh\nsh -c 'read answer < /dev/tty'; {FIX}; {CLAUDE_DONE}"),
        json!({"timeout_secs": 60}),
    );
    world.model("s", approves);
    assert_eq!(world.sh("script -qec 'true < /dev/tty && echo has one' /dev/null"), "has one");
    world.sh(&format!("script -qec '{} run Fix' /dev/null", env!("CARGO_BIN_EXE_countersign")));
    world.line("status").passed();
}

#[test]
fn git_is_all_that_path_needs() {
    let mut world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    // The scripted models are bash.
    world.sh("mkdir ../bin; for name in git bash; do ln -s $(command -v $name) ../bin; done");
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    world.env.remove("COUNTERSIGN_SANDBOX");
    world.run(json!({"test": "bash check.sh"})).passed();
    world.line("apply").passed();
    world.run(json!({})).failed("command_cannot_run").says("`sh` is not on PATH");
}

#[test]
#[cfg(target_os = "linux")]
fn a_forbidden_bubblewrap_gives_way_to_landlock_and_never_to_nothing() {
    let mut world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.program(
        "bin/bwrap",
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );
    world.env.insert("PATH".into(), format!("{}:/usr/bin:/bin", world.path("bin").display()));
    world.env.remove("COUNTERSIGN_SANDBOX");
    let sandbox =
        &world.line("doctor").is(0, "READY").says("not bubblewrap").says("uid map").json["sandbox"];
    assert_eq!(sandbox["backend"], "landlock");
    assert!(!world.run(json!({})).passed().doubts("uncontained"));
    world.env.insert("COUNTERSIGN_SANDBOX".into(), "bubblewrap".into());
    world.run(json!({})).failed("no_sandbox");
}

#[test]
fn doctor_tries_the_sandbox() {
    let world = World::new();
    for (options, stopped) in [("", true), ("--no-sandbox", false)] {
        let enforced =
            world.line(&format!("doctor {options}")).is(0, "READY").json["sandbox"]["enforced"]
                .take();
        assert_eq!(Vec::from_iter(enforced.as_object().unwrap().values()), [stopped; 7]);
    }
}

#[test]
fn chinese_text_can_be_shortened_anywhere() {
    for pad in ["", "a", "ab"] {
        let long = format!("{pad}{}", "发票金额".repeat(3000));
        let (world, text, name) = (World::new(), long.clone(), format!("{pad}{}", "文".repeat(80)));
        world.write("check.sh", format!("echo {long}; echo {long} >&2; grep -q 190 total.txt"));
        world.commit();
        world.model("w", move |packet| match packet["attempt"].as_u64() {
            Some(1) => done(&format!("echo 'TODO {text}' > {name}")),
            Some(2) => done(&format!("{FIX}; echo {text} > {name}")),
            _ if packet["rejected"].is_null() => say(&text),
            _ => say(json!({"status": "blocked", "summary": text})),
        });
        let text = long.clone();
        world.model_with(
            "s",
            json!({}),
            json!({"max_diff_bytes": 20_000}),
            audits(move |_| say(revise(&text))),
        );
        world.run(json!({"objective": long, "criteria": [long]})).blocked("worker_blocked");
        world.line("status").blocked("worker_blocked");
        assert_eq!(world.line("list").code, 0);
        world.run(json!({long.as_str(): 1})).failed("invalid_input");
    }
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
