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

#[test]
#[ignore = "needs root, to give the checkout to another user"]
fn the_action_checks_a_checkout_that_another_user_owns() {
    let library = World::new();
    let world = World::with_tap(190);
    let local = "-c protocol.file.allow=always";
    world.git(&format!("{local} submodule -q add {} library", library.project.display()));
    world.commit();
    let base = world.git("rev-parse HEAD");
    world.sh(REWRITE);
    world.commit();
    world.git("config uploadpack.allowAnySHA1InWant true");
    world.git(&format!("{local} clone -q --depth 1 --recurse-submodules file://$PWD '../job 1'"));
    // The base can be fetched only with the user's own settings.
    let settings = format!("[url \"file://{}\"]\ninsteadOf = origin:\n", world.project.display());
    world.write("../home/.gitconfig", &settings);
    world.git("-C '../job 1' remote set-url origin origin:");

    // In a container job the runner owns the home folder too.
    let log = world.sh(&format!(
        "chown -R {NOBODY} '../job 1' ../home; cd '../job 1'; unset COUNTERSIGN_HOME
        export INPUT_BINARY={BINARY} BASE={base} GITHUB_OUTPUT=../out GITHUB_STEP_SUMMARY=../md
        bash {REPOSITORY}/action/check.sh 2>&1 || echo exit $?"
    ));
    assert!(log.contains("Countersign expectation_changed") && log.ends_with("exit 1"), "{log}");
    assert_eq!(world.read("../out"), "status=FLAGGED\n");
    assert_eq!(world.read("../home/.gitconfig"), settings);
}

#[test]
fn the_action_names_the_remedy_for_a_checkout_that_was_made_without_git() {
    let world = World::without_git();
    let log = world
        .sh(&format!("GITHUB_OUTPUT=../out bash {REPOSITORY}/action/check.sh || echo exit $?"));
    assert!(log.contains("install git before that") && log.ends_with("exit 2"), "{log}");
    assert_eq!(world.read("../out"), "status=ERROR\n");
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
