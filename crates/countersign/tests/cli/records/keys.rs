//! The key stays with the controller.

use serde_json::json;

use crate::support::*;

const KEY: &str = "3f9a1c5e7b2d4f6081a3c5e7092b4d6f8a1c3e5079b2d4f6e8c0a2b4d6f81357";

fn world_with_key() -> World {
    let mut world = World::new();
    world.env.insert("CMS_SUPERVISION_KEY".into(), KEY.into());
    world
}

#[test]
fn whatever_asks_for_the_key_is_refused() {
    for adapter in [
        json!({"env": ["CMS_SUPERVISION_KEY"]}),
        json!({"api_key_env": "CMS_SUPERVISION_KEY"}),
        json!({"env": ["ALIAS"]}),
        json!({"read": ["keys/supervision.key"]}),
    ] {
        let mut world = world_with_key();
        world.env.insert("ALIAS".into(), format!("Bearer {KEY}"));
        world.model_with("w", json!({}), adapter, works(FIX));
        world.model("s", approves);
        world.run(json!({})).failed("key_requested");
    }
    for grants in [json!({"env": ["CMS_SUPERVISION_KEY"]}), json!({"write": ["state/keys"]})] {
        world_with_key().run(json!({"sandbox": grants})).failed("key_requested");
    }
}

#[test]
fn a_key_in_a_packet_reply_or_artifact_blocks_the_run_and_is_never_recorded() {
    let in_reply = say(json!({"status": "done", "summary": KEY.to_uppercase()}));
    let in_log = format!("echo 'echo {}\"\"{}' > check.sh", &KEY[..30], &KEY[30..]);
    for (task, work) in [
        (json!({"objective": format!("Use {KEY}")}), done(FIX)),
        (json!({}), format!("{FIX}; {in_reply}")),
        (json!({}), done(&format!("{FIX}; echo {KEY} >&2"))),
        (json!({}), done(&format!("{FIX}; echo {KEY} > notes.txt"))),
        (json!({}), done(&in_log)),
    ] {
        let world = world_with_key();
        world.model("w", move |_| work.clone());
        let supervisor = world.model("s", approves);
        let ran = world.run(task).blocked("key_leaked");
        assert!(!ran.records(KEY) && !ran.records(&KEY.to_uppercase()));
        world.cs(&["resume"]).blocked("key_leaked");
        world.cs(&["verify"]).blocked("key_leaked");
        assert!(supervisor.packets("audit").is_empty());
    }
}

#[test]
fn a_key_in_the_project_ends_the_run_before_anything_is_sent() {
    let mut world = world_with_key();
    world.write("notes.txt", format!("CMS_SUPERVISION_KEY={KEY}\n"));
    world.model("w", works(FIX));
    let supervisor = world.model("s", approves);
    world.run(json!({})).blocked("key_leaked").says("notes.txt");
    // Its base was never tried, so a new key does not let it go on.
    world.cs(&["key", "rotate"]);
    world.set("CMS_SUPERVISION_KEY", &"5d".repeat(32));
    world.cs(&["resume"]).blocked("key_leaked").matches_snapshot();
    assert!(supervisor.packets("plan").is_empty());
}

#[test]
fn replacing_a_leaked_key_lets_the_run_go_on() {
    let world = World::new();
    let old = world.cs(&["key", "show"]).json["id"].clone();
    let mut leak = Some(world.read(world.path("state/keys/supervision.key")));
    world
        .model("w", move |_| done(&format!("{FIX}; echo {} >&2", leak.take().unwrap_or_default())));
    world.model("s", approves);
    assert_eq!(world.run(json!({})).blocked("key_leaked").json["next"], json!(["key rotate"]));
    assert_eq!(world.cs(&["key", "rotate"]).json["retired"], old);
    world.cs(&["resume"]).passed();
    world.cs(&["validate"]).passed();
}

#[test]
fn a_retired_key_in_the_environment_signs_nothing_more() {
    let mut world = world_with_key();
    world.model("w", works(FIX));
    world.model("s", approves);
    world.cs(&["init", "Fix it"]).is(0, "PLANNED");
    world.cs(&["key", "rotate"]).matches_snapshot();
    world.cs(&["resume"]).failed("invalid_key").says("retired");
    world.env.insert("CMS_SUPERVISION_KEY".into(), "5d".repeat(32));
    world.cs(&["resume"]).passed();
}
