//! Nothing starts from, or writes to, a working tree that is amid a merge or the like.

use serde_json::json;

use crate::support::backlog_loop::{does_nothing, example};
use crate::support::*;

/// On `main`, with a branch `topic` that conflicts with it.
fn diverged(world: &World) {
    world.sh("git config user.name Test; git config user.email test@localhost
        echo one > notes.txt; git add -A; git commit -qm One; git switch -qc topic
        echo two > notes.txt; git commit -qam Two; git switch -q main
        echo three > notes.txt; git commit -qam Three");
}

#[test]
fn a_run_names_the_operation_and_calls_no_model() {
    for (start, words) in [
        ("git merge topic", "git merge --abort"),
        ("git merge topic || git add -A", "git merge --continue"),
        ("git rebase topic", "git rebase --abort"),
        ("git rebase --apply topic", "git rebase --abort"),
        ("git cherry-pick topic", "git cherry-pick --abort"),
        ("git cherry-pick topic main || git commit -qam Both", "git cherry-pick --continue"),
        ("git revert --no-edit topic", "git revert --abort"),
        ("git format-patch -1 --stdout topic | git am", "git am --abort"),
        (
            "echo four > notes.txt; git stash; git switch topic; git stash pop",
            "unmerged: notes.txt",
        ),
    ] {
        let world = World::new();
        diverged(&world);
        world.model("w", works(FIX));
        let supervisor = world.model("s", approves);
        world.sh(&format!("{start} || true"));
        world.run(json!({})).failed("invalid_input").says(words);
        assert!(supervisor.packets("plan").is_empty());
    }
}

#[test]
fn only_the_worktree_that_is_amid_a_merge_is_refused_and_a_plain_check_goes_on() {
    let mut world = World::new();
    diverged(&world);
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.sh("git worktree add -q ../linked topic; cd ../linked; git merge main || true");
    world.run(json!({})).passed();
    world.project = world.path("linked");
    for line in ["init Fix", "check --supervisor s"] {
        world.line(line).failed("invalid_input").matches_snapshot();
    }
    world.sh(&format!("{FIX}; echo both > notes.txt; git add -A"));
    world.line("check --static").is(0, "CLEAN");
    world.line("check").is(0, "CLEAN");
}

#[test]
fn apply_waits_for_the_end_of_a_rebase() {
    let world = World::new();
    diverged(&world);
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    world.run(json!({})).passed();
    world.sh("git rebase topic || true");
    world.line("apply").failed("invalid_input").matches_snapshot();
    assert_eq!(world.read("total.txt"), "189\n");
    world.git("rebase --abort");
    world.line("apply").passed();
}

#[test]
fn the_loop_refuses_even_if_no_file_differs() {
    let world = example("");
    diverged(&world);
    world.git("merge -q --no-commit -s ours topic");
    does_nothing(&world, "preflight_failed").matches_snapshot();
}

#[test]
fn a_campaign_of_supervised_shards_is_refused_at_once() {
    let world = World::new();
    diverged(&world);
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let task = world.task(json!({}));
    world.write("sweep.toml", format!("[[jobs]]\nname = 'fix'\ntask = '{task}'\n"));
    world.sh("git merge topic || true");
    world.line("batch run sweep.toml").failed("invalid_input").matches_snapshot();
}
