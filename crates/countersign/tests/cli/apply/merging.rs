//! The user's own work is included in a run, and never lost to one.

use serde_json::json;

use crate::support::*;

fn passed(world: &World, work: &str) -> Ran {
    world.model("w", works(&format!("{FIX}; {work}")));
    world.model("s", approves);
    world.run(json!({})).passed()
}

#[test]
fn uncommitted_work_is_a_parent_commit_and_apply_brings_only_the_workers_change() {
    let world = World::new();
    world.write("notes.txt", "one\n");
    world.write(".gitignore", "private\n");
    world.commit();
    world.sh("echo staged >> notes.txt; git add notes.txt; echo unstaged >> notes.txt; echo draft > draft.txt; touch private");
    let state = || {
        world
            .sh("GIT_OPTIONAL_LOCKS=0 git status --porcelain; cksum .git/index; git rev-parse HEAD")
    };
    let before = state();
    let ran = passed(&world, "read line < draft.txt; [ -e private ] || echo $line > copy.txt");
    assert_eq!(state(), before);
    assert!(ran.stderr.find("draft.txt").unwrap() < ran.stderr.find("sending").unwrap());
    let files = |range: &str| {
        world.git(&format!("diff --name-only {}", range.replace('B', ran.text("branch"))))
    };
    assert_eq!(
        (files("B^ B"), files("HEAD B^")),
        ("copy.txt\ntotal.txt".into(), "draft.txt\nnotes.txt".into())
    );

    assert_eq!(world.cs(&["apply"]).passed().json["exact"], true);
    assert_eq!(
        world.git("status --porcelain"),
        "MM notes.txt\n M total.txt\n?? copy.txt\n?? draft.txt"
    );
    assert_eq!(world.read("copy.txt"), "draft\n");
    assert_eq!(world.cs(&["apply"]).passed().json["files"], json!([]));
}

#[test]
fn later_edits_are_merged() {
    let world = World::new();
    world.write("list.txt", "1\n2\n3\n4\n5\n");
    passed(&world, "echo 6 >> list.txt");
    world.write("list.txt", "0\n1\n2\n3\n4\n5\n");
    world.commit();
    assert_eq!(world.cs(&["apply"]).passed().matches_snapshot().json["exact"], false);
    assert_eq!(world.read("list.txt"), "0\n1\n2\n3\n4\n5\n6\n");
}

#[test]
fn a_conflict_writes_nothing() {
    for edit in [
        "echo 200 > total.txt",
        "rm total.txt",
        "echo mine > new.txt",
        "echo mine > new.txt; echo new.txt > .gitignore",
        "mkdir new.txt; echo mine > new.txt/file",
    ] {
        let world = World::new();
        passed(&world, "echo theirs > new.txt; echo theirs > also.txt");
        world.sh(edit);
        let state = || world.sh("find . -name .git -prune -o -type f -exec cksum {} + | sort");
        let before = state();
        world.cs(&["apply"]).refused("conflict").says("nothing was written");
        assert_eq!(state(), before, "{edit}");
    }
}

#[test]
fn apply_brings_the_signed_tree_even_if_the_branch_was_changed() {
    let world = World::new();
    let ran = passed(&world, "true");
    world.git(&format!("checkout -q {}", ran.text("branch")));
    world.write("total.txt", "666\n");
    world.commit();
    world.git("checkout -q main");
    world.cs(&["apply"]).passed();
    assert_eq!(world.read("total.txt"), "190\n");
}

#[test]
fn a_private_file_stays_private() {
    let world = World::new();
    world.sh("chmod 600 total.txt");
    passed(&world, "true");
    world.cs(&["apply"]).passed();
    assert_eq!(world.sh("stat -c %a total.txt; cat total.txt"), "600\n190");
}

#[test]
fn a_file_does_not_replace_a_submodule_that_holds_the_users_work() {
    let world = World::new();
    world.sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library sub");
    world.commit();
    let work = format!("{FIX}; rm -r sub; echo theirs > sub; echo Done");
    world.register(json!({"id": "w", "adapter": {"kind": "cli", "argv": ["sh", "-c", work]}}));
    world.model("s", approves);
    world.run(json!({})).passed();
    world.write("sub/draft.txt", "mine");
    world.cs(&["apply"]).refused("conflict");
    assert_eq!(world.read("sub/draft.txt"), "mine");
}
