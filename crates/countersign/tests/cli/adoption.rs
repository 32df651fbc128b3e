//! A newcomer's way in: the documented commands, the terminal, `setup`, the action and the git hook.

use std::path::Path;

use serde_json::json;

use crate::support::*;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const BINARY: &str = env!("CARGO_BIN_EXE_countersign");

fn with_the_binary_on_path(mut world: World) -> World {
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), world.env["PATH"]);
    world.set("PATH", &path);
    world
}

/// The first code block of a page that has `sign` in it.
fn block(page: &str, sign: &str) -> String {
    let text = std::fs::read_to_string(Path::new(REPOSITORY).join(page)).unwrap();
    let found = text.split("```").skip(1).step_by(2).find(|block| block.contains(sign));
    found
        .unwrap_or_else(|| panic!("{page} has no block with {sign}"))
        .split_once('\n')
        .unwrap()
        .1
        .to_owned()
}

/// Runs its calls of the binary, each of which must exit 0.
#[track_caller]
fn follow(world: &World, page: &str, sign: &str) {
    let block = block(page, sign);
    let calls: Vec<&str> = block.lines().filter(|line| line.starts_with("countersign ")).collect();
    assert!(calls.len() > 1);
    world.sh(&calls.join("\n"));
}

#[test]
fn the_readmes_commands_work_as_they_are_written() {
    let mut world = with_the_binary_on_path(World::new());
    world.set("BROWSER", "true");
    world.model_with("claude", json!({"roles": ["worker"]}), json!({}), works(FIX));
    world.model("codex", approves);
    follow(&world, "README.md", "countersign apply");
    assert_eq!(world.read("total.txt"), "190\n");
    follow(&world, "docs/agents.md", "hook install");
}

#[test]
#[ignore = "needs Python and pytest"]
fn the_readmes_cheat_and_the_campaign_pages_commands_are_real() {
    let mut world = World::example("pages");
    world.set("PATH", &format!("{}:/usr/bin:/bin", needed("COUNTERSIGN_TEST_RUNNERS")));
    let world = with_the_binary_on_path(world);
    let shown = block("README.md", "$ countersign check");
    let (commands, said): (Vec<_>, Vec<_>) = shown.lines().partition(|line| line.starts_with("$ "));
    let printed =
        world.sh(&format!("exec 2>&1; set +e\n{}\ntrue", commands.join("\n").replace("$ ", "")));
    said.iter().for_each(|line| {
        assert!(printed.contains(line.trim_end_matches('…')), "{line}\n{printed}")
    });

    world.sh(&format!("cp {REPOSITORY}/examples/campaign/* ."));
    assert!(block("docs/campaigns.md", "[[jobs]]").ends_with(&world.read("sweep.toml")));
    follow(&world, "docs/campaigns.md", "batch report");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs `script`"]
fn a_terminal_shows_the_step_and_the_workers_activity_and_none_of_its_control_characters() {
    let mut world = World::new();
    world.set("TERM", "xterm");
    let event = json!({"type": "assistant", "message": {"content": [{"name": "Bash", "input": {"command": "make \x1b]0;title\x07"}}]}});
    world.agent(
        &format!("#!/bin/sh\n{}; sleep 1; {FIX}; {}", say(event), crate::adapters::CLAUDE_DONE),
        json!({"model": "m"}),
    );
    world.model("s", approves);
    let screen = world.on_terminal("run Fix", "");
    assert!(
        screen.contains("work by w")
            && screen.contains("Bash make \\u{1b}]0;title")
            && screen.contains("\x1b[36m"),
        "{screen}"
    );
    assert!(!screen.contains("\x1b]"));
    world.set("NO_COLOR", "1");
    let screen = world.on_terminal("run Fix", "");
    assert!(
        screen.contains("work by w") && !screen.contains("\x1b[36m") && !screen.contains("\x1b[2m")
    );
    assert!(!world.line("run Fix").passed().stderr.contains('\x1b'));
}

#[test]
fn setup_writes_a_policy_that_loads_with_every_example_in_it_and_never_replaces_one() {
    let world = World::new();
    world.sh("rm countersign.toml; touch go.mod");
    assert!(world.line("setup").json["policy"].is_null());
    world.line("setup --yes").says("commit it");
    let written = world.read("countersign.toml");
    assert!(written.contains("\ntest = \"go test ./...\"\n"));
    world.sh("sed -E 's/^# ([a-z]+ = |\\[)/\\1/' countersign.toml > all; mv all countersign.toml");
    let edited = world.read("countersign.toml");
    assert!(world.line("setup --yes").json["policy"].is_null());
    assert_eq!(world.read("countersign.toml"), edited);
    world.model("w", works(FIX));
    world.model("s", approves);
    assert!(edited != written && world.line("doctor Fix --test true").json["error"].is_null());
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let world = with_the_binary_on_path(World::new());
    let complete = "countersign completions bash > ../it; . ../it; COMP_WORDS=(countersign batch re) COMP_CWORD=2";
    assert_eq!(
        world.sh(&format!(
            "bash -c '{complete}; _countersign countersign re batch; echo $COMPREPLY'"
        )),
        "report"
    );
    world.line("man --out ../man");
    assert!(world.read("../man/countersign-hook-install.1").contains("max\\-revisions"));
    assert!(!world.path("man/countersign-batch-slot.1").exists());
}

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
