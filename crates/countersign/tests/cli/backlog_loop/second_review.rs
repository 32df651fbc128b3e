//! A loop's slice is a PASS, and is attested, only once every review has agreed.

use std::sync::mpsc;

use serde_json::json;

use crate::support::backlog_loop::{BRANCH, TYPO, does_each_entry, does_nothing, ends, example};
use crate::support::*;

fn with_a_one_way_door() -> World {
    let world = example("");
    world.sh(
        "sed -i.old 's|^one_way_doors.*|one_way_doors = [\"docs/**\"]|' countersign.toml; rm *.old",
    );
    world.commit();
    world.git("push -q origin main");
    world.line("loop oversee");
    world.model("w", works(TYPO));
    world.model("s", approves);
    world
}

/// The latest run shows as `held` or `rejected` everywhere, and nothing attests to it.
#[track_caller]
fn is_no_pass(world: &World, why: &str) {
    let status = world.line("status").blocked(why);
    let shown = format!("BLOCKED, {why}");
    assert_eq!(world.line("list").says(&shown).json["runs"][0]["blocker"], why);
    world.line("validate").is(0, "BLOCKED").says(&shown);
    assert!(world.read(world.line("report").is(0, "BLOCKED").text("report")).contains(&shown));
    world.line("resume").blocked(why);
    world.line("note").refused("illegal_step");
    assert!(status.json["attestation"].is_null() && !status.records("payloadType"));
}

#[test]
fn a_second_reviewer_rejects_it() {
    let world = with_a_one_way_door();
    world.model("s2", |_| say(revise("Keep the old wording.")));
    does_nothing(&world, "review_failed");
    is_no_pass(&world, "rejected");
}

#[test]
fn there_is_no_second_reviewer_or_none_that_answers() {
    for has_second in [false, true] {
        let world = with_a_one_way_door();
        if has_second {
            world.model("s2", |_| "exit 1".into());
        }
        ends(world.line("loop cycle"), "independence_unreachable");
        is_no_pass(&world, "held");
    }
}

#[test]
fn a_reviewer_warns() {
    let world = with_a_one_way_door();
    world.model("s2", |it| pass_with(it, json!({"warning": "Customers read this."})));
    assert_eq!(ends(world.line("loop cycle"), "completed").json["held"], true);
    world.line("status").matches_snapshot();
    is_no_pass(&world, "held");
}

#[test]
fn the_controller_is_killed_before_the_second_review() {
    let world = with_a_one_way_door();
    let (asked, was_asked) = mpsc::channel();
    world.model("s2", move |_| {
        asked.send(()).unwrap();
        "exec sleep 600".into()
    });
    let mut controller = world.start(&["loop", "cycle"]).spawn().unwrap();
    was_asked.recv().unwrap();
    controller.kill().unwrap();
    controller.wait().unwrap();
    is_no_pass(&world, "held");
}

#[test]
fn committed_slices_validate_one_after_another() {
    let world = example("");
    world.model("w", does_each_entry);
    world.model("s", approves);
    world.line("key public --out ../key.pem");
    let validate = || world.line(&format!("validate --public-key ../key.pem --commit {BRANCH}"));
    let first = ends(world.line("loop cycle"), "completed");
    ends(world.line("loop cycle"), "completed");
    world.line("note");
    validate().failed("not_attested").matches_snapshot();
    world.line(&format!("note {}", first.text("run_dir")));
    validate().passed().matches_snapshot();
}
