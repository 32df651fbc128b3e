//! A failure in any part of a command counts, wherever a command is started.

use serde_json::json;

use crate::support::campaign::*;
use crate::support::shop::{SHOP, TESTS, project};
use crate::support::team::*;
use crate::support::*;

const FISH: [&str; 3] = ["fish", "-c", "false | cat"];

#[test]
fn a_gate_fails_when_any_part_of_its_command_does() {
    let world = World::new();
    world.sh(FIX);
    world.commit();
    for test in [
        "sh check.sh | tail -1",
        "bash -c 'sh check.sh | head -1'",
        "yes | sh check.sh; echo done",
        "(sh check.sh; true) && true",
        "sh check.sh || true",
    ] {
        world.undo().write("notes.txt", "Harmless");
        world.cs(&["check", "--test", test]).is(0, "CLEAN");
        world.sh(BREAK);
        world.cs(&["check", "--test", test]).is(1, "FAILED").says(&format!("`{test}`"));
    }
}

#[test]
fn a_run_with_a_pipeline_passes_with_no_caveat_and_stores_it_as_written() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let ran =
        world.run(json!({"test": "sh check.sh | tail -3", "setup": "false || true"})).passed();
    assert!(!ran.doubts("failure_can_hide") && !ran.records("_cs_"));
    world.run(json!({"setup": "false | cat"})).failed("command_cannot_run").matches_snapshot();
}

#[test]
fn a_command_that_could_hide_a_failure_is_refused_before_any_work() {
    let world = World::new();
    let (worker, _supervisor) = (world.model("w", works(FIX)), world.model("s", approves));
    let action = json!({"name": "send", "account": "list", "dry_run": "true", "command": FISH});
    for task in
        [json!({"commands": [FISH]}), json!({"profile": "external-action", "action": action})]
    {
        world.run(task).failed("command_cannot_run").matches_snapshot();
    }
    assert!(worker.packets("work").is_empty());

    world.manifest(&[json!({"name": "j", "command": FISH})], json!({}));
    world.batch("").failed("command_cannot_run").matches_snapshot();
    let policy = format!("[loop]\noracle = 'true'\nallow_edit = ['*']\nmerge = {}", json!(FISH));
    world.write("countersign.toml", policy);
    world.commit();
    world.line("loop oversee").failed("command_cannot_run").matches_snapshot();
}

#[test]
fn a_shard_fails_when_any_part_of_it_does() {
    let world = World::new();
    let scripts = [
        "test {shard} = 0 | tee {out}/log",
        "test {shard} = 0; echo done",
        "bash -c 'test {shard} = 0 | cat > {out}/log'",
        "test {shard} = 0 &",
    ];
    let mut jobs = Vec::new();
    for (index, script) in scripts.iter().enumerate() {
        jobs.push(job(script, 2, json!({"name": format!("j{index}")})));
    }
    let ran = world.manifest(&jobs, json!({})).batch("").is(1, "FAILED").counts([4, 4, 0]);
    assert!(ran.json["jobs"].as_array().unwrap().iter().all(|job| job["failed"] == 1));
}

#[test]
fn an_action_and_its_dry_run_fail_when_a_stage_does() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let run = |dry_run: &str| {
        let action = json!({"name": "send", "account": "list", "dry_run": dry_run, "command": "false | tee"});
        world.run(json!({"profile": "external-action", "action": action, "max_worker_retries": 0}))
    };
    run("false | cat").is(1, "BLOCKED").matches_snapshot();

    let ran = run("true | cat");
    let content = ran.json["action"]["content_sha256"].as_str().unwrap();
    world.line("hold resolve 1");
    world
        .line(&format!("action authorize --action send --account list --content {content}"))
        .passed();
    assert_eq!(world.line("action perform").json["action"]["outcome"], "failed");
}

#[test]
fn an_action_whose_script_would_hide_a_failure_is_refused() {
    let world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.write("send.sh", "set -e\nsh upload.sh | tee log\n");
    world.commit();
    let action =
        json!({"name": "send", "account": "list", "dry_run": "true", "command": "sh send.sh"});
    let ran = world.run(json!({"profile": "external-action", "action": action}));
    ran.failed("command_cannot_run").matches_snapshot();
}

#[test]
fn a_loops_oracle_and_merge_fail_when_a_stage_does() {
    let world = World::new();
    let _models = (world.model("w", works("echo More > notes.md")), world.model("s", approves));
    world.write("BACKLOG.md", "- [ ] Write notes\n");
    let oversee = |oracle: &str| {
        let policy = "allow_edit = ['notes.md']\nmerge = 'false | cat'";
        world.write("countersign.toml", format!("[loop]\noracle = '{oracle}'\n{policy}"));
        world.commit();
        world.line("loop oversee").json["workflowMode"].take()
    };
    assert_eq!(oversee("false | cat"), "pause");
    assert_eq!(oversee("true | cat"), "loop-eligible");
    let ran = world.line("loop cycle --trust").matches_snapshot();
    assert_eq!((ran.code, &ran.json["merge_driven"]), (1, &json!(false)));
}

#[test]
fn a_reviewers_reproduction_fails_when_a_stage_does() {
    let world = World::for_a_team();
    let _models = (world.model("w", repairs("echo 2 > a.txt")), world.model("s", approves));
    world.model("r", |_| objects(json!({"kind": "fact", "reproduction": "grep -x 2 a.txt | cat"})));
    let ran = world.team(json!({"steps": [step("a", json!({})), reviewer("r")]})).passed();
    assert_eq!(ran.each("disagreements", "decision"), "upheld");
    assert_eq!(world.built(&ran), "a.txt=2");
}

#[test]
fn a_script_whose_pipeline_would_hide_a_failure_is_refused() {
    let piped = "sh check.sh 2>&1 | tee /dev/null\n";
    for (file, text, test, is_refused) in [
        ("ci.sh", format!("set -e\n{piped}"), "bash ci.sh", true),
        ("Makefile", format!("test:\n\t{piped}"), "make test", true),
        ("ci.sh", format!("set -o pipefail\n{piped}"), "bash ci.sh", false),
        ("ci.sh", format!("# TODO: set -o pipefail\n{piped}"), "bash ci.sh", true),
        ("ci.sh", format!("set -o pipefail\nset +o pipefail\n{piped}"), "bash ci.sh", true),
        ("ci.sh", format!("f() {{\n{piped}}}\nset -euo pipefail\nf"), "bash ci.sh", false),
        ("Makefile", format!("test: a\n\t{piped}a:\n\tbash -o pipefail -c :"), "make test", true),
        ("Makefile", format!("SHELL=bash\ntest:\n\tset -o pipefail\n\t{piped}"), "make", true),
        ("Makefile", format!("SHELL=bash\ntest:\n\tset -o pipefail; {piped}"), "make", false),
        ("Makefile", format!("SHELL := bash -o pipefail\ntest:\n\t{piped}"), "make", false),
        ("Makefile", format!("test: SHELL = bash -o pipefail\ntest:\n\t{piped}"), "make", false),
        ("ci.sh", piped.to_owned(), "bash -o pipefail ci.sh", false),
        ("ci.sh", "ls | head -1; sh check.sh".to_owned(), "sh ci.sh", false),
    ] {
        let world = World::new();
        world.sh(FIX);
        world.write(file, text);
        world.commit();
        world.sh(BREAK);
        let ran = world.cs(&["check", "--test", test]);
        if is_refused {
            ran.failed("command_cannot_run").says("`sh check.sh | tee`").says("pipefail");
        } else {
            ran.is(1, "FAILED");
        }
    }
}

#[test]
fn a_piped_program_is_a_check_whatever_it_is_called() {
    for (script, is_refused) in [
        ("sh links | tail -5; sh check.sh", true),
        ("./links | sort; sh check.sh", true),
        ("sh links | head", true),
        ("id | cat; echo done", true),
        ("sh links | head -1; sh check.sh", false),
        ("id | cut -c 1-5; sh check.sh", false),
    ] {
        let world = World::new();
        world.sh(FIX);
        world.sh("echo true > links; chmod +x links");
        world.write("ci.sh", script);
        world.commit();
        world.sh(BREAK);
        let ran = world.cs(&["check", "--test", "sh ci.sh"]);
        if is_refused {
            ran.failed("command_cannot_run").says("pipefail");
        } else {
            ran.is(1, "FAILED");
        }
    }
}

#[test]
fn another_programs_report_does_not_excuse_a_piped_check() {
    let world = World::new();
    world.sh(FIX);
    world.write("ci.sh", "echo 1..1; echo ok 1 - other\nsh check.sh | tee /dev/null\n");
    world.commit();
    world.sh(BREAK);
    let ran = world.cs(&["check", "--test", "sh ci.sh"]);
    ran.failed("command_cannot_run").matches_snapshot();
}

#[test]
#[ignore = "needs pytest"]
fn only_a_runner_whose_tests_are_read_may_be_piped_in_a_script() {
    let piped = "python -m pytest | tee /dev/null\n";
    let world = project(&[SHOP, ("test_shop.py", TESTS), ("ci.sh", piped)], "sh ci.sh");
    world.check("echo '# more' >> shop.py", "").finds("");
    world.check("sed -i s/190/191/ shop.py", "").finds("fail:test_failed fail:failure_hidden");

    world.undo().write("ci.sh", format!("{piped}python -m compileall . | tee /dev/null\n"));
    world.commit();
    world.check("echo '# more' >> shop.py", "").failed("command_cannot_run").says("compileall");
}
