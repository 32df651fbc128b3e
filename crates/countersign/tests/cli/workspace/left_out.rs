//! Untracked secrets, very large files and hidden edits reach no model and no commit.

use serde_json::json;

use crate::support::*;

const SECRET: &str = "made-up-secret-value";

fn token() -> String {
    format!("ghp_{}", "a1".repeat(18))
}

/// Each entry of the result's `left_out`, as `PATH:REASON`.
fn left_out(ran: &Ran) -> String {
    let files = ran.json["left_out"].as_array().unwrap().iter();
    let named = files.map(|file| format!("{}:{}", file["path"], file["reason"]).replace('"', ""));
    named.collect::<Vec<_>>().join(" ")
}

/// Asserts that no object of the run's store, its own or the user's, holds a secret.
#[track_caller]
fn assert_not_stored(world: &World, ran: &Ran) {
    let store = ran.dir().join("store.git");
    let objects = format!("git -C {} cat-file --batch-all-objects --batch", store.display());
    let objects = world.sh(&objects);
    assert!(objects.contains("190"));
    assert!(!objects.contains(SECRET) && !objects.contains(&token()) && !ran.records(SECRET));
}

fn hide_edit(world: &World, flag: &str, file: &str) {
    world.sh(&format!("git update-index {flag} {file}; echo {SECRET} >> {file}"));
}

fn with_settings() -> World {
    let world = World::new();
    world.write("settings.ini", "a\nb\nc\nd\n");
    world.write("local.py", "a = 1\n");
    world.commit();
    world
}

#[test]
fn secrets_and_large_files_are_left_out_in_and_outside_git() {
    let without_commit = World::without_git();
    without_commit.git("init -q");
    for world in [World::new(), without_commit, World::without_git()] {
        world.write("api/.env", SECRET);
        world.write("notes.txt", token());
        world.write("dump.bin", vec![0; 10_000_001]);
        world.write(".env.example", "TOKEN=\n");
        world.write("secrets.py", "import os\n");
        let sees = "for file in api/.env notes.txt dump.bin; do [ -e $file ] && exit 1; done";
        world.model("w", works(&format!("{sees}; [ -e .env.example -a -e secrets.py ] && {FIX}")));
        world.model("s", approves);
        let ran = world.run(json!({})).passed().says(".worktreeinclude").matches_snapshot();
        assert_eq!(left_out(&ran), "api/.env:secret_name dump.bin:large notes.txt:secret_content");
        assert_not_stored(&world, &ran);
        assert_eq!(world.line("apply").passed().json["exact"], true);
        assert_eq!(world.read("api/.env"), SECRET);
        assert_not_stored(&world, &ran);
    }
}

#[test]
fn git_add_commits_a_file_and_worktreeinclude_only_lends_it() {
    let world = World::new();
    world.sh("echo fixture > test.pem; git add test.pem; echo .env > .worktreeinclude");
    world.write(".env", format!("{SECRET}\n"));
    world.model("w", works(&format!("[ -e .env -a -e test.pem ] && {FIX}")));
    world.model("s", approves);
    let ran = world.run(json!({"commands": ["test -e .env"]})).passed();
    assert_eq!(left_out(&ran), "");
    assert_not_stored(&world, &ran);
    assert_eq!(ran.json["uncommitted"], json!([".worktreeinclude", "test.pem"]));
    ran.matches_snapshot();
}

#[test]
fn a_hidden_edit_is_left_out_and_apply_merges_with_it() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let world = with_settings();
        hide_edit(&world, flag, "settings.ini");
        world.git(&format!("update-index {flag} local.py"));
        world.model("w", works(&format!("{FIX}; printf 'A\\nb\\nc\\nd\\n' > settings.ini")));
        world.model("s", approves);
        let ran = world.run(json!({})).passed();
        assert_eq!(left_out(&ran), "settings.ini:hidden_edit");
        assert_eq!(ran.json["uncommitted"], json!([]));
        assert_eq!(world.line("apply").passed().json["exact"], false);
        assert_eq!(world.read("settings.ini"), format!("A\nb\nc\nd\n{SECRET}\n"));
        assert_not_stored(&world, &ran);
    }
}

#[test]
fn apply_does_not_overwrite_a_file_that_was_left_out() {
    let world = World::new();
    world.write("prod.env", SECRET);
    world.model("w", works(&format!("{FIX}; echo theirs > prod.env")));
    world.model("s", approves);
    world.run(json!({})).passed();
    world.line("apply").refused("conflict").says("prod.env");
    assert_eq!(world.sh("cat total.txt prod.env"), format!("189\n{SECRET}"));
}

#[test]
fn a_sparse_checkout_has_deleted_and_hidden_nothing() {
    let world = World::new();
    world.write("far/file.txt", "far\n");
    world.commit();
    world.git("sparse-checkout set near");
    let _models = (world.model("w", works(FIX)), world.model("s", approves));
    let ran = world.run(json!({})).passed();
    assert_eq!(left_out(&ran), "");
    assert_eq!(world.git(&format!("diff --name-only HEAD {}", ran.text("branch"))), "total.txt");
}

fn begin_by_hand(world: &World) {
    world.register(json!({"id": "me", "roles": ["worker"], "adapter": {"kind": "manual"}}));
    world.model("s", approves);
    world.run(json!({})).is(1, "AWAITING_WORK");
    world.sh(FIX);
}

#[test]
fn a_manual_workers_later_secrets_are_left_out_too() {
    let world = with_settings();
    hide_edit(&world, "--skip-worktree", "settings.ini");
    world.write("old_script.py", format!("TOKEN = '{}'\n", token()));
    begin_by_hand(&world);
    world.write(".env", SECRET);
    world.line("verify").matches_snapshot();
    let ran = world.line("resume").passed();
    let expected = ".env:secret_name old_script.py:secret_content settings.ini:hidden_edit";
    assert_eq!(left_out(&ran), expected);
    assert_not_stored(&world, &ran);
}

#[test]
fn a_manual_workers_code_or_hidden_edit_cannot_escape_the_gates() {
    for (work, file, way_on) in [
        (format!("echo \"T = '{}'\" > new.py", token()), "new.py", "git add new.py"),
        (
            "git update-index --assume-unchanged local.py; echo 'a = 2' > local.py".to_owned(),
            "local.py",
            "git update-index --no-assume-unchanged local.py",
        ),
        (
            "git update-index --skip-worktree local.py; rm local.py".to_owned(),
            "local.py",
            "git update-index --no-skip-worktree local.py",
        ),
    ] {
        let world = with_settings();
        begin_by_hand(&world);
        world.sh(&work);
        world.line("verify").blocked("invalid_input").says(&format!("{file} has changed"));
        world.assert_no_branch();
        world.sh(way_on);
        world.line("verify");
        let ran = world.line("resume").passed();
        assert!(world.git(&format!("diff --name-only HEAD {}", ran.text("branch"))).contains(file));
    }
}

#[test]
fn a_supervised_check_sends_none_of_it_and_is_not_clean_without_an_edit() {
    let world = with_settings();
    let supervisor = world.model("s", approves);
    world.write(".env", SECRET);
    let ran = world.check(FIX, "--supervisor s").is(0, "CLEAN");
    assert_eq!(left_out(&ran), ".env:secret_name");
    assert_not_stored(&world, &ran);

    hide_edit(&world, "--skip-worktree", "settings.ini");
    assert_not_stored(&world, &world.line("check --supervisor s").is(1, "FLAGGED"));
    world.write("new.py", format!("TOKEN = '{}'\n", token()));
    world.line("check --supervisor s").is(1, "FAILED").says("new.py");
    let sent = json!(supervisor.packets("audit")).to_string();
    assert!(sent.contains("total.txt") && !sent.contains(SECRET) && !sent.contains(&token()));

    let plain = world.line("check").is(1, "FLAGGED").says("hidden_edit");
    assert_eq!(plain.json["files"], json!([".env", "new.py", "settings.ini", "total.txt"]));
}

#[test]
fn a_check_flags_the_edits_that_it_cannot_take() {
    let world = with_settings();
    world.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub
        git config filter.plain.clean cat; echo 'settings.ini filter=plain' > .gitattributes");
    world.commit();
    world.check(FIX, "").is(0, "CLEAN");
    for (edit, file) in
        [("echo e >> settings.ini", "settings.ini"), ("echo 'a = 2' > sub/local.py", "sub")]
    {
        let ran = world.check(edit, "").is(1, "FLAGGED");
        let findings = ran.json["findings"].as_array().unwrap();
        assert!(findings.iter().any(|it| it["rule"] == "hidden_edit" && it["path"] == file));
    }
}

#[test]
fn a_split_index_hides_no_edit_from_a_check() {
    let world = with_settings();
    world.git("update-index --split-index");
    hide_edit(&world, "--assume-unchanged", "settings.ini");
    world.check(FIX, "--static").finds("flag:hidden_edit");
}

#[test]
fn ignored_files_that_a_worker_makes_are_kept_with_the_run() {
    let world = World::new();
    world.write(".gitignore", "*.log\n");
    world.commit();
    world.model("w", works(&format!("{FIX}; echo findings > notes.log")));
    world.model("s", approves);
    let ran = world.run(json!({})).passed();
    assert_eq!(left_out(&ran), "notes.log:ignored");
    assert_eq!(world.read(ran.dir().join("ignored/1/notes.log")), "findings\n");
    assert_eq!(world.line("validate").code, 0);
}

#[test]
fn a_file_that_git_only_intends_to_add_counts_as_untracked() {
    let world = World::new();
    world.write(".env", SECRET);
    world.write("new.txt", "Kept\n");
    world.git("add -N .");
    world.model("w", works(&format!("[ -e new.txt ] && {FIX}")));
    world.model("s", approves);
    let ran = world.run(json!({})).passed();
    assert_eq!(left_out(&ran), ".env:secret_name");
    assert_not_stored(&world, &ran);
}
