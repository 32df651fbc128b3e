//! Projects of the shapes that people have.

use serde_json::json;

use crate::support::*;

/// Runs a worker with a shell's full powers, and applies the result.
fn check(world: &World, work: &str) -> Ran {
    world.agent(&format!("#!/bin/sh -e\n{FIX}\n{work}\n{}", CLAUDE_DONE), json!({}));
    world.model("s", approves);
    let ran = world.run(json!({"max_worker_retries": 0})).passed();
    assert_eq!(world.cs(&["apply"]).passed().json["exact"], true);
    world.cs(&["validate"]).passed();
    assert_eq!(world.read("total.txt").trim(), "190");
    ran
}

#[test]
fn a_folder_outside_git() {
    let world = World::without_git();
    let ran = check(&world, "git diff --exit-code check.sh").says("total.txt");
    assert!(!world.project.join(".git").exists());
    assert_eq!(
        world.git(&format!("-C {} show {}:total.txt", ran.text("repository"), ran.text("branch"))),
        "190"
    );
}

#[test]
fn a_repository_without_a_commit() {
    let world = World::without_git();
    world.git("init -q");
    let ran = check(&world, "");
    assert_eq!(world.git(&format!("rev-list --count {}", ran.text("branch"))), "2");
}

#[test]
fn a_linked_worktree_of_a_shallow_clone() {
    let mut world = World::new();
    world.commit();
    world.git("clone -q --depth 1 \"file://$PWD\" ../shallow");
    world.git("-C ../shallow worktree add -q -b linked '../linked tree'");
    world.project = world.path("linked tree");
    check(&world, "git log > /dev/null");
    assert_eq!(world.git("fsck --no-dangling"), "");
}

#[test]
fn a_project_in_a_subfolder() {
    let mut world = World::new();
    world.sh("mkdir -p app/src; git mv check.sh total.txt countersign.toml app; touch top.txt");
    world.commit();
    world.project = world.project.join("app");
    assert_eq!(
        check(&world, "test -e ../top.txt").file("verdict.json")["files_audited"],
        json!(["total.txt"])
    );

    world.project = world.project.join("src");
    world.cs(&["init", "Reach out", "--worker", "manual"]);
    world.cs(&["route"]);
    world.write("../../top.txt", "changed");
    assert_eq!(world.cs(&["verify"]).says("../top.txt").failed_gates(), ["allowed_paths"]);
}

#[test]
fn renames_modes_links_odd_names_and_the_workers_own_commits() {
    let world = World::new();
    world.sh(
        "mkdir dir; echo a > dir/a; echo b > file; echo c > old; head -c 999 /dev/zero > data.bin",
    );
    world.commit();
    let work = "rm -r dir file; echo now a file > dir; mkdir file; echo b > file/b; mv old 'new näme'
        chmod +x check.sh; ln -s total.txt link; printf x > \"$(printf 'bad\\377')\"; touch ':(top)*' ./-n; mkfifo pipe
        printf '\\377' >> data.bin; git add -A; git -c user.name=w -c user.email=w@w commit -qm Mine";
    assert!(check(&world, work).doubts("binary_files"));
    assert_eq!(
        world.sh("test -x check.sh; test ! -e old; cat dir file/b 'new näme' link bad? ':(top)*'"),
        "now a file\nb\nc\n190\nx"
    );
}

#[test]
fn the_bases_line_endings_hold() {
    let world = World::new();
    world.write(".gitattributes", "*.bat text eol=crlf\n");
    world.write("run.bat", "one\r\n");
    world.commit();
    let ran = check(&world, "printf 'two\\r\\n' >> run.bat");
    assert_eq!(
        world.git(&format!("rev-parse {}^", ran.text("branch"))),
        world.git("rev-parse HEAD")
    );
    assert_eq!(world.git(&format!("show {}:run.bat", ran.text("branch"))), "one\ntwo");
    assert_eq!(world.read("run.bat"), "one\r\ntwo\r\n");
}

#[test]
fn dependency_folders_are_borrowed_and_cannot_be_written() {
    let world = World::new();
    world.write("node_modules/lib/index.sh", "true\n");
    world.write("check.sh", format!(". node_modules/lib/index.sh\n{}", world.read("check.sh")));
    check(
        &world,
        "test -e node_modules/lib/index.sh; (echo 'exit 0' > node_modules/lib/index.sh) || true",
    );
    assert_eq!(world.read("node_modules/lib/index.sh"), "true\n");
}

#[test]
fn our_own_state_inside_the_project_is_no_part_of_it() {
    let mut world = World::new();
    world.model("w", works(FIX));
    world.model("s", approves);
    world.sh("mv ../state .state");
    world.env.insert("COUNTERSIGN_HOME".into(), world.project.join(".state").display().to_string());
    for _ in 0..2 {
        let ran = world.cs(&["run", "Fix it", "--runs-dir", "runs"]).passed();
        let files = world.git(&format!("ls-tree -r --name-only {}", ran.text("branch")));
        assert_eq!(files, "check.sh\ncountersign.toml\ntotal.txt");
    }
}

#[test]
fn a_subfolder_with_tests_does_not_escape_the_policy_above_it() {
    let mut world = World::new();
    world.write("countersign.toml", "holds = [\"legal\"]\n");
    world.write("pkg/test_a.py", "");
    world.model("w", works(FIX));
    world.model("s", approves);
    world.project = world.project.join("pkg");
    world.run(json!({})).blocked("human_hold");
}

#[test]
fn a_workspace_link_leads_to_the_candidate() {
    let world = World::new();
    world.sh("mkdir -p lib node_modules/@my; echo false > lib/a.sh; ln -s ../../lib node_modules/@my/lib");
    world.write("check.sh", ". node_modules/@my/lib/a.sh\n");
    check(&world, "echo true > lib/a.sh");
}

#[test]
fn a_filtered_file_is_never_committed_in_clear() {
    let world = World::new();
    world.git("config filter.crypt.clean 'tr a-z n-za-m'");
    world.write(".gitattributes", "*.secret filter=crypt\n");
    world.write("old.secret", "plain\n");
    world.commit();
    world.write("new.secret", "plain\n");
    let ran = check(&world, "").matches_snapshot();
    assert_eq!(world.git(&format!("diff --name-only HEAD {}", ran.text("branch"))), "total.txt");
    assert_eq!(world.read("old.secret"), "plain\n");
}

#[test]
fn work_inside_a_submodule_that_is_not_checked_out_is_not_dropped_silently() {
    let world = World::new();
    world.sh("touch .gitmodules; mkdir sub; git update-index --add --cacheinfo 160000,$(echo x | git hash-object --stdin),sub");
    world.model("w", works(&format!("{FIX}; echo work > sub/file")));
    world.model("s", approves);
    world.run(json!({})).blocked("invalid_input").matches_snapshot();
}

#[test]
fn attempts_outlive_the_pruning_of_what_was_staged() {
    let world = World::new();
    world.sh("echo 188 > total.txt; git add total.txt");
    world.model("w", works("echo 1 > total.txt"));
    world.model("s", approves);
    world.run(json!({"max_worker_retries": 0})).blocked("no_worker");
    world.sh("git reset -q --hard; git gc -q --prune=now");
    assert_eq!(world.cs(&["validate"]).is(0, "BLOCKED").json["notes"], json!([]));
}
