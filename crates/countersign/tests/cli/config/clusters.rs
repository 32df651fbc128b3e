//! What clusters have: NFS, whose rules `nfs.c` imitates, and an old git.

#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::backlog_loop::{does_each_entry, ends, example};
use crate::support::campaign::{GATED, job};
use crate::support::*;

/// Has the binary, and the helpers that it detaches, run under the rules of NFS.
fn on_nfs(mut world: World) -> World {
    let source = world.write("../nfs.c", include_str!("nfs.c"));
    let [library, log] = ["nfs.so", "nfs.log"].map(|name| world.path(name).display().to_string());
    world.sh(&format!("cc -Wall -Werror -shared -fPIC -DLOG='\"{log}\"' -o {library} {source}"));
    world.set("LD_PRELOAD", &library);
    world
}

/// Asserts that no rule was broken, and that files with these names were locked.
#[track_caller]
fn assert_locked(world: &World, names: &[&str]) {
    let log = world.lines("../nfs.log");
    let broken: Vec<_> = log.iter().filter(|line| !line.starts_with("file ")).collect();
    assert!(broken.is_empty(), "{broken:?}");
    for name in names {
        assert!(log.iter().any(|line| line.ends_with(&format!("/{name}"))), "{name}");
    }
}

#[test]
fn a_campaign_on_nfs_has_one_runner() {
    let world = on_nfs(World::new());
    world.manifest(&[job(GATED, 2, json!({}))], json!({}));
    world.batch("--detach").is(0, "RUNNING");
    world.batch("--detach").failed("run_busy");
    world.batch("").failed("run_busy");
    assert_eq!(world.line("batch status").json["has_runner"], true);
    world.write("go", "");
    eventually(|| world.line("batch status").json["has_runner"] == false);
    world.line("batch report").is(0, "COMPLETED").counts([2, 0, 0]);
    assert_locked(&world, &["c/.lock", "runner.log", "ledger.jsonl"]);
}

#[test]
fn a_run_on_nfs_has_one_driver_as_a_detached_job_and_can_be_applied() {
    let world = on_nfs(World::new());
    let go = world.write("../signal/go", "");
    let wait = format!("until [ -s {go} ]; do :; done; {FIX}");
    let worker = world.model_with("w", json!({}), json!({"read": [go]}), works(&wait));
    world.model("s", approves);
    // The MCP server starts its runs in this way.
    let job = world.cs(&["jobs", "start", "--", env!("CARGO_BIN_EXE_countersign"), "run", "Fix"]);
    eventually(|| !worker.packets("work").is_empty());
    assert_eq!(world.line(&format!("jobs status {}", job.text("id"))).text("state"), "running");
    world.line("resume").failed("run_busy");
    assert_eq!(world.line("gc").json["kept"].as_array().unwrap().len(), 1);
    world.write(&go, "go");
    assert_eq!(world.line(&format!("jobs wait {}", job.text("id"))).text("state"), "done");
    assert_eq!(world.line("apply").code, 0);
    assert_eq!(world.git("status --porcelain --ignored"), " M total.txt");
    world.line("check").finds("");
    assert_eq!(world.sh("find ../state/work -name 'check-*'"), "");
    assert_locked(&world, &[".lock", "job.json", ".git/.countersign-apply.lock"]);
}

#[test]
fn a_loop_on_nfs_waits_for_a_process_on_another_host() {
    let world = on_nfs(example("lock_file = '../lock'"));
    let _models = (world.model("w", does_each_entry), world.model("s", approves));
    world.write("../lock", json!({"pid": i32::MAX, "host": "another-node"}).to_string());
    assert_eq!(world.line("loop cycle").says("holds the lock").code, 1);
    world.sh("rm ../lock");
    ends(world.line("loop cycle"), "completed");
    assert_locked(&world, &["lock", ".lock"]);
}

#[test]
fn no_lock_file_is_left_in_a_folder_that_was_named_by_mistake() {
    let world = World::new();
    world.write("../c/mine", "");
    world.manifest(&[job("true", 1, json!({}))], json!({}));
    world.batch("").failed("invalid_input");
    for command in ["status", "resume"] {
        assert_eq!(world.line(&format!("{command} --run ../c")).code, 2);
    }
    assert_eq!(world.sh("ls -A ../c"), "mine");
}

#[test]
fn a_git_that_is_too_old_is_named_before_anything_runs() {
    let mut world = World::new();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.set("PATH", &format!("{}:/usr/bin:/bin", world.path("bin").display()));
    let install = |version: &str| {
        let script = format!(
            "#!/bin/sh\n[ \"$1\" = --version ] && exec echo git version {version}\nexec /usr/bin/git \"$@\""
        );
        world.program("bin/git", &script);
    };
    install("2.27.0");
    for command in ["doctor", "check", "run Fix"] {
        world.line(command).failed("git").says("needs git 2.30 or later").says("is 2.27");
    }
    install("2.30.2");
    world.line("doctor").says("2.30; 2.30 or later is needed");
}
