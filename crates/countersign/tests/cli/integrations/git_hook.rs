//! The pre-commit hook, installed by hand or by the `pre-commit` program.

use crate::support::docs::{REPOSITORY, block, with_the_binary_on_path};
use crate::support::*;

/// The hook is in place.
fn check_commits(world: &World) {
    let commit =
        |options: &str| world.git(&format!("commit -qm Work {options} 2>&1 && echo made || true"));
    world.sh("echo 'Be brief' > CLAUDE.md; echo 190 > total.txt; git add total.txt; echo '' >> countersign.toml");
    assert!(commit("").ends_with("made"));
    let refused = commit("-a");
    assert!(refused.contains("policy_changed") && !refused.ends_with("made"), "{refused}");
}

#[test]
fn the_git_hook_reads_only_what_is_being_committed() {
    let world = with_the_binary_on_path(World::new());
    world.sh(&format!("mkdir -p .git/hooks; cp {REPOSITORY}/action/pre-commit .git/hooks"));
    check_commits(&world);
}

#[test]
#[ignore = "needs pre-commit"]
fn pre_commit_takes_the_hook_from_our_repository() {
    let mut world = World::new();
    world.set("PATH", &format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
    let world = with_the_binary_on_path(world);
    world.sh(&format!(
        "mkdir ../ours; cp -R {REPOSITORY}/action {REPOSITORY}/.pre-commit-hooks.yaml ../ours"
    ));
    ["init -q", "add -A", "commit -qm Ours", "tag v0.1.0"]
        .iter()
        .for_each(|it| drop(world.git(&format!("-C ../ours {it}"))));
    let config = block("docs/ci.md", "repos:")
        .replace("https://github.com/OWNER/countersign", &world.path("ours").display().to_string());
    world.write(".pre-commit-config.yaml", config);
    world.commit();
    world.sh("pre-commit install");
    check_commits(&world);
}
