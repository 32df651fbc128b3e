//! The GitHub action, on the kinds of clone that a pull request gets.

use serde_json::{Value, json};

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

/// Stands in for GitHub's `gh`, with the file `../api/PATH` as the answer for each path.
const GH: &str = "#!/bin/sh\ncat \"../api/${3#repos/o/r/}\"\n";

#[test]
#[ignore = "needs jq"]
fn only_a_maintainers_own_unedited_comment_accepts_a_finding() {
    let world = World::with_tap(190);
    let base = world.git("rev-parse HEAD");
    let found = world.check(REWRITE, "").finds("flag:expectation_changed");
    let id = found.json["findings"][0]["id"].as_str().unwrap();
    world.commit();
    world.program("bin/gh", GH);
    let answer =
        |path: &str, value: Value| world.write(format!("../api/{path}"), value.to_string());
    for (login, permission) in
        [("admin", "admin"), ("writer", "write"), ("author", "write"), ("reader", "read")]
    {
        answer(&format!("collaborators/{login}/permission"), json!({"permission": permission}));
    }
    let settings = "export PATH=$PWD/../bin:$PATH GITHUB_REPOSITORY=o/r GH_TOKEN=made-up ACCEPTANCES=../accepted";
    let accepted = |event: &str| {
        let log = world.sh(&format!("{settings} {event}; bash {REPOSITORY}/action/acceptances.sh"));
        (world.read("../accepted"), log)
    };
    let (none, log) = accepted("PULL_NUMBER=7");
    assert!(none.is_empty() && log.contains("the comments could not be read"), "{log}");

    answer("pulls/7", json!({"user": {"login": "author"}}));
    let line = format!("countersign check --accept '{id}=it's $(meant)'");
    let comment = |login: &str, keys: Value| {
        let user = json!({"login": login, "type": "User"});
        merged(json!({"user": user, "body": line, "created_at": "1", "updated_at": "1"}), keys)
    };
    let mut comments = vec![
        comment("reader", json!({})),
        comment("stranger", json!({})),
        comment("author", json!({})),
        comment("admin", json!({"body": format!("countersign check --accept '{id}=WHY'")})),
        comment("admin", json!({"updated_at": "2"})),
        comment("admin", json!({"user": {"login": "admin", "type": "Bot"}})),
        comment("admin", json!({"body": format!("> {line}\r\nNo.")})),
    ];
    answer("issues/7/comments", json!(comments));
    let (none, log) = accepted("PULL_NUMBER=7");
    assert!(none.is_empty() && log.contains("reader has no write access"), "{log}");

    comments.push(comment("writer", json!({"body": format!("Fine.\r\n{line}\r\nThanks.")})));
    answer("issues/7/comments", json!(comments));
    for event in ["PULL_NUMBER=7", "GITHUB_REF=refs/heads/gh-readonly-queue/main/pr-7-abc"] {
        assert_eq!(accepted(event).0, format!("{id}=writer: it's $(meant)\n"));
    }
    world.sh(&format!(
        "{settings} INPUT_BINARY={BINARY} BASE={base} GITHUB_OUTPUT=../out GITHUB_STEP_SUMMARY=../md
        bash {REPOSITORY}/action/check.sh"
    ));
    assert_eq!(world.read("../out"), "status=CLEAN\n");
    assert!(world.read("../md").contains("writer: it"));
}
