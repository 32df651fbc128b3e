//! The backlog loop, with a person at work in the same repository.

use serde_json::json;

use crate::support::backlog_loop::{
    BRANCH, does_each_entry, does_nothing, ends, example, shell_worker,
};
use crate::support::*;

/// The reviewer warns of B3, which is the first entry.
fn with_a_warning() -> World {
    let world = example("");
    world.model("w", does_each_entry);
    world.model("s", |packet| {
        let is_first = packet["objective"].as_str().unwrap().contains("B3 —");
        pass_with(packet, json!({"warning": is_first.then_some("Read it.")}))
    });
    world
}

#[track_caller]
fn takes(world: &World, id: &str) -> Ran {
    let ran = ends(world.line("loop cycle"), "completed");
    assert_eq!(ran.text("slice_id"), id);
    ran
}

#[test]
fn a_cycle_builds_on_no_side_branch_that_is_checked_out() {
    let world = with_a_warning();
    takes(&world, "B3");
    world.git("switch -q countersign/loop-held/B3");
    does_nothing(&world, "preflight_failed").matches_snapshot();
    world.git("switch -qc private main");
    world.commit();
    does_nothing(&world, "preflight_failed").matches_snapshot();
    world.sh("echo \"base = 'private'\" >> countersign.toml");
    world.commit();
    world.line("loop oversee");
    takes(&world, "B4");
}

#[test]
fn what_is_taken_off_the_remote_is_not_pushed_again_and_what_never_got_there_is() {
    let world = with_a_warning();
    world.program("remote/hooks/pre-receive", "#!/bin/sh\nexit 1");
    assert_eq!(world.line("loop cycle").json["pushed"], false);
    world.sh("rm ../remote/hooks/pre-receive");
    let rejected = takes(&world, "B4");
    world.git(&format!("-C ../remote branch -D {BRANCH} countersign/loop-held/B3"));
    takes(&world, "B3").matches_snapshot();
    assert_eq!(world.git(&format!("-C ../remote branch --list {BRANCH}")), "");
    assert!(
        world.git("for-each-ref refs/countersign/withdrawn").contains(rejected.text("head_sha"))
    );
}

#[test]
fn an_edit_beside_a_tick_is_no_conflict_and_nor_does_a_dead_cycles_lock_stop_the_overseer() {
    let world = example("lock_file = '../lock'");
    let _models = (world.model("w", does_each_entry), world.model("s", approves));
    world.write("BACKLOG.md", "- [ ] **B3 — One.**\n");
    world.commit();
    world.git("push -q origin main");
    takes(&world, "B3");
    world.write("BACKLOG.md", "- [ ] **B3 — One.**\n- [ ] **B4 — Two.**\n");
    world.commit();
    world.git("push -q origin main");
    world.sh("echo '{\"flock\": true}' > ../lock; touch -d '2 hours ago' ../lock");
    assert_eq!(world.line("loop oversee").code, 0);
    takes(&world, "B4");
    assert_eq!(world.git(&format!("show {BRANCH}:BACKLOG.md")).matches("[x]").count(), 2);
}

#[test]
fn an_oracle_is_protected_behind_a_link_and_as_a_module() {
    for (oracle, script) in
        [("sh check", "scripts/verify.sh"), ("sh -c true -m scripts.chk", "scripts/chk.py")]
    {
        let world = example("");
        world
            .write("countersign.toml", format!("[loop]\noracle = '{oracle}'\nallow_edit = ['**']"));
        world.sh("ln -s scripts/verify.sh check; echo pass > scripts/chk.py");
        world.commit();
        world.git("push -q origin main");
        world.line("loop oversee");
        shell_worker(&world, &format!("echo 'exit(0)' > {script}"));
        world.model("s", approves);
        does_nothing(&world, "protected_path").says(script);
    }
}
