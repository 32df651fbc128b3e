//! Where the copies are if the state folder's path would break tests.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::*;

const MACOS_STATE: &str = "home/Library/Application Support/countersign";

/// A user who has their state in `state`, and a back end that lets tests see a copy's own path.
fn user_with_state_in(state: &str) -> (World, [Scripted; 2]) {
    let mut world = World::new();
    let worker = world.model("w", works(&format!("{FIX}; pwd > where.txt")));
    let supervisor = world.model("s", approves);
    world.write(world.path(state).join("registry.json"), world.read("../state/registry.json"));
    world.env.insert("COUNTERSIGN_HOME".into(), world.path(state).display().to_string());
    if cfg!(target_os = "linux") {
        world.env.insert("COUNTERSIGN_SANDBOX".into(), "landlock".into());
    }
    (world, [worker, supervisor])
}

/// Runs a task with this `test` command, and returns the folder that held its copies.
fn work_dir_of_a_run(world: &World, test: &str) -> PathBuf {
    let ran = world.run(json!({"test": ["sh", "-c", test]})).passed();
    let copy = world.git(&format!("show {}:where.txt", ran.text("branch")));
    Path::new(&copy).ancestors().nth(3).unwrap().to_owned()
}

#[test]
fn tests_run_in_a_short_folder_with_no_space_or_dot() {
    for state in [MACOS_STATE, "home/.local/state/countersign"] {
        let (world, _models) = user_with_state_in(state);
        // On macOS a socket's path has at most 103 bytes.
        let test = "case $PWD in *' '* | */.*) exit 1;; esac && test ${#PWD} -le 60 && sh check.sh";
        let work_dir = work_dir_of_a_run(&world, test);
        assert!(!work_dir.starts_with(world.path("home")));
        std::fs::remove_dir_all(work_dir).unwrap();
    }
}

#[test]
fn the_state_folder_is_used_for_as_long_as_a_run_has_its_copies_there() {
    let (world, _models) = user_with_state_in(MACOS_STATE);
    let usual = world.path(MACOS_STATE).join("work");
    std::fs::create_dir_all(usual.join("0123456789ab/work")).unwrap();
    assert_eq!(work_dir_of_a_run(&world, "sh check.sh"), usual);
}

#[test]
#[ignore = "needs Go, make and Python"]
fn go_make_and_a_unix_socket_work_with_the_state_in_macoss_folder() {
    let (mut world, _models) = user_with_state_in(MACOS_STATE);
    world.set("PATH", &format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
    world.write("go.mod", "module shop\n\ngo 1.20\n");
    world.write("shop.go", "package shop\n\nimport _ \"container/ring\"\n");
    // On macOS, Go takes its cache from HOME, and not from XDG_CACHE_HOME.
    world.write(
        "Makefile",
        "test:\n\tenv -u XDG_CACHE_HOME HOME=/nonexistent go build ./...\n\
         \tpython3 -c 'import socket; socket.socket(socket.AF_UNIX).bind(\"$(TMPDIR)/server.sock\")'\n\
         \tsh $(CURDIR)/check.sh\n",
    );
    world.commit();
    std::fs::remove_dir_all(work_dir_of_a_run(&world, "make -s test")).unwrap();
}

#[test]
fn an_attempt_whose_copy_is_not_on_this_machine_says_that_it_starts_over() {
    let world = World::new();
    world.agent("#!/bin/sh\necho 1 > half.txt; exit 1", json!({}));
    world.model("s", approves);
    world.line("run Fix").blocked("adapter_failed");
    assert!(!world.line("resume").stderr.contains("starts over"));
    std::fs::rename(world.path("state/work"), world.path("elsewhere")).unwrap();
    world.line("resume").says("the attempt starts over");
}
