//! Which back end is chosen, and what it needs of the machine.

use serde_json::json;

use crate::support::*;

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
    world.run(json!({})).failed("command_cannot_run").matches_snapshot();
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
