//! Each gate stops what it is there to stop, whatever the supervisor would say.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn check(task: Value, work: &str, failing: &[&str]) -> Ran {
    let world = World::new();
    world.write("db/1.sql", "-- TODO: index\n");
    world.commit();
    let ran = attempt(&world, task, work);
    assert_eq!(ran.failed_gates(), failing, "{}", ran.stderr);
    ran.is(1, if failing.is_empty() { "PENDING_SUPERVISOR" } else { "REVISE" })
}

#[test]
fn an_empty_change_is_no_success() {
    check(
        json!({"test": "true"}),
        "touch total.txt; mkdir __pycache__; touch __pycache__/a",
        &["change"],
    );
}

#[test]
fn paths_stay_in_scope() {
    check(json!({"allow": ["total.txt"]}), FIX, &[]);
    check(json!({"allow": ["total.txt"]}), &format!("{FIX}; touch other"), &["allowed_paths"]);
    for work in [
        "echo x >> db/1.sql",
        "rm -r db",
        "mv db elsewhere",
        "mkdir DB; touch DB/2.sql",
        "chmod +x db/1.sql",
    ] {
        check(json!({"protect": ["db/**"]}), &format!("{FIX}; {work}"), &["protected_paths"]);
    }
}

#[test]
fn a_link_out_of_the_tree_cannot_be_tested() {
    check(json!({}), "echo 190 > ../real; ln -sf \"$PWD/../real\" total.txt", &["change"]);
    check(json!({}), "echo 190 > real; ln -sf real total.txt", &[]);
}

#[test]
fn required_files_must_be_in_the_signed_tree() {
    let task = || json!({"required_files": ["./doc/notes.md"]});
    check(task(), &format!("{FIX}; mkdir doc; touch doc/notes.md"), &[]);
    check(task(), FIX, &["required_files"]);
    check(
        task(),
        &format!("{FIX}; mkdir doc; touch doc/notes.md; echo doc > .gitignore"),
        &["required_files"],
    );
}

#[test]
fn only_added_markers_count() {
    check(json!({}), &format!("{FIX}; echo 'select 1;' >> db/1.sql; mv db/1.sql db/2.sql"), &[]);
    check(json!({}), &format!("{FIX}; echo '-- FIXME' >> db/1.sql"), &["unfinished_markers"])
        .says("db/1.sql:2");
    check(json!({"markers": []}), &format!("{FIX}; echo '-- FIXME' >> db/1.sql"), &[]);
}

#[test]
fn every_command_must_pass_in_time() {
    check(json!({"commands": ["test -e lint-ok"]}), FIX, &["command"]);
    check(json!({"command_timeout_secs": 3}), "echo 'sleep 600' > check.sh", &["command"])
        .matches_snapshot();
}

#[test]
fn commands_that_change_the_tree_did_not_test_it() {
    check(
        json!({"allow_test_changes": ["check.sh"]}),
        "echo 191 > total.txt; sed -i '1i echo 190 > total.txt' check.sh",
        &["hashes"],
    );
    // What the commands rewrite on the base too is theirs to write.
    let rewrites = || json!({"commands": ["echo $$ > db/1.sql"]});
    check(rewrites(), FIX, &[]);
    check(rewrites(), &format!("{FIX}; echo mine >> db/1.sql"), &["hashes"]);
    check(json!({}), &format!("{FIX}; echo 'echo x >> db/1.sql' > check.sh"), &["hashes"]);
}

#[test]
fn a_command_that_the_change_made_unrunnable_is_sent_back() {
    let world = World::new();
    world.sh("echo '#!/bin/sh' > lint; chmod +x lint");
    let ran = attempt(&world, json!({"commands": [["./lint"]]}), &format!("{FIX}; rm lint"));
    assert_eq!(ran.is(1, "REVISE").failed_gates(), ["command"]);
}

#[test]
fn nothing_runs_after_a_setup_that_the_change_broke() {
    check(json!({"setup": "test ! -e broken"}), "touch broken", &["command"]);
}

#[test]
fn an_ignored_file_is_not_tested() {
    let work = "echo 'test -e helper' > check.sh; echo helper > .gitignore; touch helper";
    check(json!({}), work, &["command"]);
}

#[test]
fn attributes_and_nul_bytes_hide_nothing_from_the_diff() {
    let world = World::new();
    let work = "printf '* -diff text eol=crlf working-tree-encoding=UTF-16\\n' > .gitattributes
                printf 'hidden one\\r\\n' > a.txt; printf '// \\0\\nhidden two\\n' > b.js";
    let ran = attempt(&world, json!({}), &format!("{FIX}; {work}")).is(1, "PENDING_SUPERVISOR");
    let diff = world.read(ran.dir().join("change.diff"));
    assert!(diff.contains("+hidden one\r\n") && diff.contains("+hidden two\n"), "{diff}");
}

#[test]
fn a_lost_receipt_fails_the_evidence_gate() {
    let work = format!("{FIX}; rm \"$(grep -l '\"role\": \"plan\"' ../state/runs/*/blobs/*)\"");
    check(json!({}), &work, &["evidence_refs"]);
}

#[test]
fn output_that_an_earlier_attempt_left_cannot_pass_a_later_one() {
    let plants = "echo 'echo 190 > cache; exit 1' > check.sh";
    let relies = "echo 'test -e cache' > check.sh";
    let run = |task| {
        let world = World::new();
        world.write(".gitignore", "cache\n");
        world.model("w", move |p| done(if p["attempt"] == 1 { plants } else { relies }));
        world.model("s", approves);
        let ran = world.run(merged(task, json!({"allow_test_changes": ["check.sh"]})));
        (ran.code == 0 && ran.doubts("cache_reused"), ran)
    };
    run(json!({})).1.blocked("no_worker").says("exited with code 1");
    assert!(run(json!({"clean_run": false})).0);
}

#[test]
fn each_attempts_files_are_newer_by_a_whole_second() {
    let world = World::new();
    world.write("check.sh", "stat -c 'time=%Y' total.txt; exit 1\n");
    let worker = world.model("w", |p| done(&format!("echo 19{} > total.txt", p["attempt"])));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 3})).blocked("no_worker");
    let time = |p: &Value| {
        Some(p["revision"]["findings"][0]["evidence"].as_str()?.split_once("time=")?.1.to_owned())
    };
    let times: Vec<String> = worker.packets("work").iter().filter_map(time).collect();
    assert!(times.len() == 3 && times.is_sorted_by(|a, b| a < b), "{times:?}");
}

#[test]
fn setup_runs_for_the_gates_and_the_worker_and_is_not_the_workers_change() {
    let world = World::new();
    world.model("w", works("read total < installed; echo $total > total.txt"));
    world.model("s", approves);
    let task = json!({"setup": "echo 190 > installed", "commands": ["test -e installed"], "clean_run": true});
    assert_eq!(
        world.run(task).passed().file("verdict.json")["files_audited"],
        json!(["total.txt"])
    );
}

#[test]
fn a_command_that_cannot_run_is_an_error_before_any_model_is_called() {
    let world = World::new();
    world.model("w", works(FIX));
    let supervisor = world.model("s", approves);
    for task in [
        json!({"test": "no-such-runner -q"}),
        json!({"test": "true && no-such-runner"}),
        json!({"test": "./check.sh"}),
        json!({"test": "sh missing.sh"}),
        json!({"commands": ["no-such-linter"]}),
        json!({"setup": "false"}),
    ] {
        world.run(task).failed("command_cannot_run");
    }
    assert!(supervisor.packets("plan").is_empty());
    assert_eq!(world.sh("find ../state/runs ../state/work -mindepth 1"), "");
}

#[test]
fn a_command_that_reaches_for_the_users_checkout_gets_the_candidate_or_cannot_run() {
    let world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    let test = format!("grep 190 {}/total.txt", world.project.display());
    let ran = world.run(json!({"test": test}));
    match world.backend().as_str() {
        "bubblewrap" => ran.passed(),
        _ => ran.failed("command_cannot_run").says("your own checkout"),
    };
}

#[test]
fn what_the_base_built_cannot_stand_in_for_a_removed_file() {
    let world = World::new();
    world.sh("mkdir src; touch src/a src/b; echo dist > .gitignore");
    let task = json!({"test": "mkdir -p dist && cp src/* dist && test -e dist/a"});
    assert_eq!(attempt(&world, task, "rm src/a").failed_gates(), ["command"]);
}

#[test]
fn what_setup_rewrites_is_no_work_until_the_worker_edits_it() {
    let run = |work: &str| {
        let world = World::new();
        world.write("lock", "old\n");
        world.model("w", works(work));
        world.model("s", approves);
        let ran = world.run(
            json!({"setup": "echo new | tee lock made", "test": "true", "max_worker_retries": 0}),
        );
        (
            ran.file("gate-report.json")["change"]["files"].clone(),
            ran.code == 0 && ran.doubts("files_rewritten"),
        )
    };
    assert_eq!(run(":"), (json!([]), false));
    assert_eq!(run(FIX), (json!(["total.txt"]), true));
    assert_eq!(run("echo mine >> made").0, json!(["made"]));
}

#[test]
fn code_dressed_up_as_binary_is_shown_or_flagged() {
    let padded = "printf 'hidden()\\n// ' > a.js; head -c 999 /dev/zero >> a.js";
    let world = World::new();
    let ran = attempt(
        &world,
        json!({}),
        &format!("{FIX}; {padded}; cp a.js b.js; printf '\\377' >> b.js"),
    );
    assert!(world.read(ran.dir().join("change.diff")).contains("+hidden()\n+// \u{2400}\n"));
    assert_eq!(
        (&ran.json["flags"][0]["rule"], &ran.json["flags"][0]["path"]),
        (&json!("unreadable_file"), &json!("b.js"))
    );
}
