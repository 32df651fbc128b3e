//! Git in a copy knows what git in the user's checkout does.

use serde_json::json;

use crate::support::*;

/// Makes `script` the project's test, which must also find the right total.
fn with_test(world: &World, script: &str) {
    world.write("check.sh", format!("set -ex\n{script}\ngrep -qx 190 total.txt\n"));
    world.commit();
}

fn passes_in_a_run_and_a_check(world: &World) {
    world.model("w", works(FIX));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0})).passed();
    world.check(FIX, "").is(0, "CLEAN");
}

/// Replaces the project with a clone of it, made with `options`.
fn clone_with(world: &World, options: &str) {
    let origin = world.path("origin").display().to_string();
    world.sh(&format!(
        "git config uploadpack.allowFilter true; mkdir {origin}; mv .git {origin}; rm -r ./*
        git clone -q {options} file://{origin} ."
    ));
}

#[test]
fn tests_see_the_tags_the_branches_and_the_remotes() {
    let world = World::new();
    world.git("tag -a v1.4.0 -m Release");
    world.git("branch older");
    world.git("update-ref refs/remotes/origin/main HEAD");
    world.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main");
    world.git("remote add origin https://me:made-up-token@example.invalid/shop.git");
    world.git("branch countersign/another-run");
    with_test(
        &world,
        r#"git describe | grep ^v1.4.0-
        [ "$(git show v1.4.0:total.txt older:total.txt origin/HEAD:total.txt | xargs)" = '189 189 189' ]
        [ "$(git branch --format '%(refname:short)' | xargs)" = 'main older' ]
        [ "$(git branch --show-current)" = main ]
        [ "$(git remote get-url origin)" = https://example.invalid/shop.git ]
        if grep -r made-up-token .git/config; then exit 1; fi"#,
    );
    passes_in_a_run_and_a_check(&world);
}

#[test]
fn a_detached_checkout_has_a_detached_copy() {
    let world = World::new();
    with_test(&world, r#"git rev-parse HEAD; [ -z "$(git branch --show-current)" ]"#);
    world.git("checkout -q --detach");
    passes_in_a_run_and_a_check(&world);
}

#[test]
fn a_worker_commits_in_the_users_name_without_signing_and_cannot_push() {
    let world = World::new();
    world.sh("git init -q --bare ../remote; git remote add origin ../remote
        git config user.name 'A \"B\" C'; git config user.email a@example.invalid
        git config commit.gpgsign true; git config --global tag.gpgsign true");
    let work = format!(
        "{FIX}; git commit -qam Fix; git tag -m Tag fixed
        [ \"$(git log -1 --format=%an)\" = 'A \"B\" C' ]
        git push origin HEAD 2>&1 | grep pushing-is-off >&2"
    );
    world.agent(&format!("#!/bin/sh -e\n{work}\n{CLAUDE_DONE}"), json!({}));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0})).passed();
}

fn with_far_folder(world: &World) {
    world.write("far/tests/broken.sh", "exit 1\n");
    world.write("far/package.json", "{}\n");
    world.write("far/notes.txt", "Notes\n");
    world.write("near/notes.txt", "Near\n");
    with_test(
        world,
        "git diff --quiet HEAD; test -e near/notes.txt
        if grep -qs More far/notes.txt; then test -e far/package.json; else test ! -e far; fi",
    );
}

#[test]
fn a_copy_lacks_what_a_sparse_checkout_does_until_a_change_touches_it() {
    let world = World::new();
    with_far_folder(&world);
    world.sh(&format!("git checkout -qb topic; {FIX}; echo More >> far/notes.txt"));
    world.commit();
    world.sh("git checkout -q main; git sparse-checkout set near");
    passes_in_a_run_and_a_check(&world);
    assert_eq!(
        world.git("ls-tree -r --name-only $(git branch --list 'countersign/*') far/notes.txt"),
        "far/notes.txt"
    );

    world.undo().line("check --head topic").finds("");
}

#[test]
fn a_file_that_a_worker_writes_outside_a_sparse_checkout_is_tested_with_its_folder() {
    let world = World::new();
    with_far_folder(&world);
    world.git("sparse-checkout set near");
    let work = format!("{FIX}; mkdir far; echo More > far/notes.txt");
    world.agent(&format!("#!/bin/sh -e\n{work}\n{CLAUDE_DONE}"), json!({}));
    world.model("s", approves);
    let ran = world.run(json!({"max_worker_retries": 0})).passed();
    let changed = world.git(&format!("diff --name-only HEAD {}", ran.text("branch")));
    assert_eq!(changed, "far/notes.txt\ntotal.txt");
}

#[test]
fn a_partial_clone_has_its_base_fetched_into_the_store_alone() {
    for (filter, options) in [("blob:none", ""), ("tree:0", ""), ("blob:none", "--static")] {
        let world = World::new();
        world.sh(&format!("git checkout -qb topic; {FIX}"));
        world.commit();
        clone_with(&world, &format!("--filter={filter}"));
        let state = "find .git -type f | sort | xargs cksum";
        let before = world.sh(state);
        world.line(&format!("check {options}")).says("Nothing has changed");
        world.line(&format!("check --base origin/main {options}")).finds("");
        assert_eq!(world.sh(state), before);

        world.sh("mv ../origin ../gone");
        world.line("check --base origin/main").failed("git").says("this partial clone lacks files");
    }
}

#[test]
fn a_sparse_partial_clone_needs_nothing_from_outside_its_cone() {
    let world = World::new();
    with_far_folder(&world);
    clone_with(&world, "--filter=blob:none --sparse");
    world.sh("git sparse-checkout set near; mv ../origin ../gone");
    passes_in_a_run_and_a_check(&world);
    world.undo().line("apply").passed();
}
