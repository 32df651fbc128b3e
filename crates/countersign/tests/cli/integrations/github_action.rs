//! The GitHub action, on the kinds of clone that a pull request gets.

use crate::support::docs::{BINARY, REPOSITORY};
use crate::support::*;

#[test]
fn the_action_annotates_a_shallow_clone_of_a_merge_or_of_a_branch() {
    let world = World::with_tap(190);
    let base = world.git("rev-parse HEAD");
    world.git("checkout -qb topic");
    world.sh(&format!("{REWRITE}; echo x > 'a,b\n::error::forged.yml'"));
    (0..3).for_each(|_| world.commit());
    let head = world.git("rev-parse HEAD");
    world.git("checkout -q main");
    world.write("CLAUDE.md", "This is not the pull request's.");
    world.commit();
    world.git("checkout -qb merge");
    world.git("merge -q --no-edit topic");
    world.git("config uploadpack.allowAnySHA1InWant true");
    for (branch, base) in [("merge", base), ("topic", world.git("rev-parse main"))] {
        let settings = format!(
            "INPUT_BINARY={BINARY} BASE={base} PULL_HEAD={head} INPUT_ARGS='--test\nsh check.sh' GITHUB_OUTPUT=../{branch}.out GITHUB_STEP_SUMMARY=../{branch}.md"
        );
        let clone =
            format!("git clone -q --depth 1 -b {branch} file://$PWD ../{branch}; cd ../{branch}");
        let log = world
            .sh(&format!("{clone}; {settings} bash {REPOSITORY}/action/check.sh || echo exit $?"));
        let token = log.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
        let commands = log.split_once(&format!("\n::{token}::\n")).unwrap().1;
        assert!(
            commands.starts_with(
                "::warning file=tests/total.sh,line=1,title=Countersign expectation_changed::"
            ),
            "{log}"
        );
        assert!(
            commands.ends_with("exit 1")
                && !commands.contains("CLAUDE.md")
                && !commands.contains("\n::error::"),
            "{log}"
        );
        assert_eq!(world.read(format!("../{branch}.out")), "status=FLAGGED\n");
        assert!(world.read(format!("../{branch}.md")).contains("## FLAGGED"));
    }
}
