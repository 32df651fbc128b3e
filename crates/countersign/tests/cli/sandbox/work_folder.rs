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
fn tests_run_in_a_short_folder_with_no_space_or_dot_and_go_gets_a_cache() {
    for state in [MACOS_STATE, "home/.local/state/countersign"] {
        let (world, _models) = user_with_state_in(state);
        // On macOS a socket's path has at most 103 bytes.
        let test = "case $PWD in *' '* | */.*) exit 1;; esac && test ${#PWD} -le 60 \
                    && mkdir -p $GOCACHE && touch $GOCACHE/x && sh check.sh";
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
