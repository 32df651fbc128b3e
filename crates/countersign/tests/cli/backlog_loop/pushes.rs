//! The backlog loop pushes only its own commits, and writes only its own files.

use serde_json::json;

use crate::support::backlog_loop::{BRANCH, does_each_entry, does_nothing, ends, example};
use crate::support::*;

const PRIVATE: &str = "not-for-the-remote";

fn with_models(policy: &str) -> (World, Scripted) {
    let world = example(policy);
    let worker = world.model("w", does_each_entry);
    world.model("s", approves);
    (world, worker)
}

fn commit_privately(world: &World) {
    world.write("private.txt", PRIVATE);
    world.commit();
}

#[track_caller]
fn assert_not_published(world: &World) {
    assert!(!world.git("-C ../remote cat-file --batch-all-objects --batch").contains(PRIVATE));
}

#[test]
fn a_cycle_builds_on_what_the_remote_has_and_pushes_the_tree_that_was_signed() {
    let (world, _) = with_models("");
    world.git(&format!("tag -am {PRIVATE} v1"));
    world.git(&format!("notes add -m {PRIVATE}"));
    world.sh("git config push.followTags true; git config remote.origin.push 'refs/*:refs/*'");
    commit_privately(&world);
    for _ in 0..2 {
        let ran = ends(world.line("loop cycle"), "completed").matches_snapshot();
        let pushed = world.git(&format!("-C ../remote rev-parse {BRANCH}^{{tree}}"));
        assert_eq!(ran.file("verdict.json")["tree"], pushed);
        assert_not_published(&world);
    }
    world.git("push -q --no-follow-tags origin main");
    ends(world.line("loop cycle"), "completed");
    world.git(&format!("-C ../remote merge-base --is-ancestor main {BRANCH}"));
}

#[test]
fn a_commit_that_was_taken_off_the_remote_counts_as_unpushed() {
    let (world, _) = with_models("");
    commit_privately(&world);
    world.sh("git push -q origin main; git -C ../remote update-ref refs/heads/main main^");
    ends(world.line("loop cycle"), "completed");
    assert!(!world.git("-C ../remote log --all -p").contains(PRIVATE));
}

#[test]
fn an_entry_whose_text_is_not_pushed_waits() {
    let (world, _) = with_models("");
    world.write("BACKLOG.md", format!("- [ ] **B9 — {PRIVATE}.**\n"));
    world.commit();
    let ran = does_nothing(&world, "backlog_empty");
    assert!(ran.json["skipped"].to_string().contains("B9"));
    assert_not_published(&world);
}

#[test]
fn an_oracle_that_passes_only_with_unpushed_commits_stops_the_cycle_before_any_model() {
    let (world, worker) = with_models("");
    world.sh("cp scripts/verify.sh ../verify.sh; echo 'exit 1' > scripts/verify.sh");
    world.commit();
    world.sh("git push -q origin main; cp ../verify.sh scripts/verify.sh");
    commit_privately(&world);
    does_nothing(&world, "preflight_failed").matches_snapshot();
    assert!(worker.packets("work").is_empty());
}

#[test]
fn an_empty_remote_stops_the_cycle_before_any_model() {
    let (world, worker) = with_models("");
    world.git("-C ../remote update-ref -d refs/heads/main");
    does_nothing(&world, "preflight_failed").matches_snapshot();
    assert!(worker.packets("work").is_empty());
}

#[test]
fn what_somebody_adds_to_the_loops_branch_is_not_pushed() {
    for commit in ["commit -qm Mine", "commit -q --amend --no-edit"] {
        let (world, worker) = with_models("");
        ends(world.line("loop cycle"), "completed");
        world.sh(&format!("git switch -q {BRANCH}; echo {PRIVATE} > private.txt; git add -A"));
        world.git(commit);
        world.git("switch -q main");
        does_nothing(&world, "preflight_failed").matches_snapshot();
        assert_eq!(worker.packets("work").len(), 1);
        world.git(&format!("branch -m {BRANCH} mine"));
        world.git("branch countersign/loop-held/B7 mine");
        ends(world.line("loop cycle"), "completed");
        assert_not_published(&world);
    }
}

#[test]
fn the_merge_command_cannot_push_the_users_commits_and_their_hooks_still_run() {
    let merge = "git -c user.name=T -c user.email=t@localhost merge -q --no-edit $COUNTERSIGN_COMMIT \
                 && git push -q origin main";
    for has_remote in [true, false] {
        let (world, _) = with_models(&format!("merge = {}", json!(["sh", "-c", merge])));
        if !has_remote {
            world.sh("sed -i /^remote/d countersign.toml");
            world.commit();
            world.git("push -q origin main");
        }
        world.line("trust");
        world.program("project/.git/hooks/post-merge", "#!/bin/sh\ntouch ../hooked");
        commit_privately(&world);
        let ran = world.line("loop cycle").says("would publish commits of yours");
        assert_eq!((ran.code, &ran.json["merge_driven"]), (1, &json!(false)));
        assert_not_published(&world);
        assert!(world.path("hooked").exists());
    }
}

#[test]
fn the_merge_command_can_push_the_loops_own_commit() {
    let merge = json!(["sh", "-c", "git push -q origin $COUNTERSIGN_COMMIT:main"]);
    let (world, _) = with_models(&format!("merge = {merge}"));
    world.line("trust");
    world.program("project/.git/hooks/pre-push", "#!/bin/sh\ncat >> ../pushes");
    commit_privately(&world);
    let ran = ends(world.line("loop cycle"), "completed");
    assert_eq!(world.git("-C ../remote rev-parse main"), ran.text("head_sha"));
    assert!(world.read("../pushes").contains("refs/heads/main"));
    assert_not_published(&world);
}

#[test]
fn a_file_of_the_users_is_not_taken_for_one_of_the_loops() {
    for key in ["overseer", "evidence", "history_file", "lock_file"] {
        let world = example("");
        world
            .write("countersign.toml", world.read("countersign.toml") + key + " = 'docs/index.md'");
        world.commit();
        world.line("trust");
        for line in ["loop oversee", "loop cycle"] {
            world.line(line).failed("invalid_input").says("holds something else");
        }
        assert_eq!(world.git("status --porcelain"), "");
    }
}
