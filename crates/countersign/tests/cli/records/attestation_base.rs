//! `validate --public-key` finds its base, and refuses what would ride along unaudited.

use serde_json::json;

use crate::support::*;

/// Runs `setup`, and then a run that passes and is noted. Gives the run's branch.
fn attested_after(setup: &str) -> (World, String) {
    let world = World::new();
    world.sh(&format!("git config user.name Test; git config user.email test@localhost; {setup}"));
    world.model("w", works(FIX));
    world.model("s", approves);
    let branch = world.run(json!({})).passed().text("branch").to_owned();
    world.line("note");
    world.line("key public --out ../key.pem");
    (world, branch)
}

fn validate(world: &World, commit: &str) -> Ran {
    world.line(&format!("validate --public-key ../key.pem --commit {commit}"))
}

const PUSH: &str =
    "git init -q --bare ../remote; git remote add origin ../remote; git push -q origin main";
const EXTRA_COMMIT: &str = "touch extra.txt; git add -A; git commit -qm Extra";

#[test]
fn an_unaudited_commit_underneath_is_refused() {
    for place in ["git checkout -qb topic", PUSH] {
        let (world, branch) = attested_after(&format!("{place}; {EXTRA_COMMIT}"));
        validate(&world, &branch).failed("not_attested").matches_snapshot();
        validate(&world, &format!("{branch} --base HEAD")).passed();
    }
}

#[test]
fn the_target_of_a_pull_request_is_the_base() {
    let (mut world, branch) =
        attested_after(&format!("{PUSH} main:release; {EXTRA_COMMIT}; git push -q origin main"));
    assert_eq!(validate(&world, &branch).passed().json["base"], "refs/remotes/origin/main");
    world.set("GITHUB_BASE_REF", "release");
    validate(&world, &branch).failed("not_attested");
}

#[test]
fn without_a_base_nothing_is_valid() {
    let (world, branch) = attested_after("git branch -m work");
    validate(&world, &branch).failed("invalid_input").says("--base");
    world.sh(&format!("git checkout -q {branch}; git branch -D work"));
    validate(&world, "HEAD").failed("invalid_input").says("--base");
    validate(&world, "HEAD --base HEAD~").passed();
}

#[test]
fn a_commit_that_is_merged_already_is_judged_by_what_it_brought() {
    for merge in ["--ff-only", "--no-ff", "--squash"] {
        for uncommitted in ["true", "touch extra.txt"] {
            let (world, branch) = attested_after(uncommitted);
            world.sh(&format!("git clean -fq; git merge -q --no-edit {merge} {branch}"));
            let commit = if merge == "--squash" {
                world.commit();
                world.git("rev-parse HEAD")
            } else {
                branch
            };
            world.sh("touch later.txt; git add -A; git commit -qm Later");
            let checked = validate(&world, &commit);
            if uncommitted == "true" {
                checked.passed();
            } else {
                checked.failed("not_attested").matches_snapshot();
            }
        }
    }
}

#[test]
fn the_users_own_commit_after_apply_is_valid_without_a_remote() {
    let (world, _) = attested_after(EXTRA_COMMIT);
    world.line("apply").passed();
    world.commit();
    validate(&world, "HEAD").passed();
}
