//! Where the copies are if the state folder has a space in its path, as it has on macOS.

use serde_json::json;

use crate::support::*;

/// A user whose state is where macOS has it. Only bubblewrap would hide the copy's own path.
fn mac_user() -> World {
    let mut world = World::new();
    world.sh("mkdir -p ~/Library/'Application Support' ../state; ln -s \"$PWD/../state/registry.json\" ../registry");
    world.sh("mkdir ~/Library/'Application Support'/countersign; mv ../registry ~/Library/'Application Support'/countersign/registry.json");
    let state = world.path("home/Library/Application Support/countersign");
    world.env.insert("COUNTERSIGN_HOME".into(), state.display().to_string());
    if cfg!(target_os = "linux") {
        world.env.insert("COUNTERSIGN_SANDBOX".into(), "landlock".into());
    }
    world
}

#[test]
fn tests_run_in_a_short_folder_without_a_space_and_go_gets_a_cache_of_its_own() {
    let world = mac_user();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let home = world.path("home").display().to_string();
    // A socket's path has at most 103 bytes there, and this leaves 40 of them after `/Users/someone`.
    let script = format!(
        "cat $PWD/total.txt && test ${{#PWD}} -le {} && mkdir -p $GOCACHE && touch $GOCACHE/x && sh check.sh",
        home.len() + 49
    );
    world.run(json!({"test": ["sh", "-c", script]})).passed();
    assert!(world.path("home/.countersign").is_dir());
}

#[test]
fn the_state_folder_is_used_for_as_long_as_a_run_has_its_copies_there() {
    let world = mac_user();
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let usual = world.path("home/Library/Application Support/countersign/work");
    std::fs::create_dir_all(usual.join("0123456789ab/work")).unwrap();
    world.run(json!({})).passed();
    assert!(!world.path("home/.countersign").exists());

    std::fs::remove_dir_all(usual.join("0123456789ab")).unwrap();
    world.run(json!({})).passed();
    assert!(world.path("home/.countersign").exists());
}
