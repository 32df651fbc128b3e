//! The commands that the README and the manual show, completions and man pages.

use serde_json::json;

use crate::support::docs::{REPOSITORY, block, with_the_binary_on_path};
use crate::support::*;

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
