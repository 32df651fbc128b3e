//! Projects of the shapes that people have.

use serde_json::json;

use crate::support::*;

/// Runs a worker with a shell's full powers, and applies the result.
fn check(world: &World, work: &str) -> Ran {
    let program = world.write(
        world.path("agent"),
        format!("#!/bin/sh -e\n{FIX}\n{work}\n{}", crate::adapters::CLAUDE_DONE),
    );
    world.sh(&format!("chmod +x {program}"));
    world.register(
        json!({"id": "w", "roles": ["worker"], "adapter": {"kind": "claude", "program": program}}),
    );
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
        head -c 9 /dev/zero >> data.bin; git add -A; git -c user.name=w -c user.email=w@w commit -qm Mine";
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
        assert_eq!(files, ".state/registry.json\ncheck.sh\ncountersign.toml\ntotal.txt");
    }
}
