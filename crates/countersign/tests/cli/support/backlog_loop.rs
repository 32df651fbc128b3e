//! The example backlog, and assertions about a cycle of the loop.

use serde_json::{Value, json};

use crate::support::*;

pub(crate) const BRANCH: &str = "countersign/loop";

pub(crate) const TYPO: &str =
    "printf '# Usage\\n\\nRun it to receive the sum.\\n\\nVersion 1.\\n' > docs/usage.md";

/// The example, with more of `[loop]`, pushed to a bare remote and overseen.
pub(crate) fn example(policy: &str) -> World {
    let world = World::example("backlog");
    world.write("countersign.toml", world.read("countersign.toml") + policy);
    world.commit();
    world.sh("git init -q --bare -b main ../remote; git remote add origin ../remote; git push -q origin main");
    assert_eq!(world.line("trust").code, 0);
    assert_eq!(world.line("loop oversee").json["workflowMode"], "loop-eligible");
    world
}

#[track_caller]
pub(crate) fn ends(ran: Ran, reason: &str) -> Ran {
    let code = i32::from(!["completed", "backlog_empty"].contains(&reason));
    assert_eq!(
        (ran.json["exit_reason"].as_str(), ran.code),
        (Some(reason), code),
        "{}",
        ran.stderr
    );
    ran
}

pub(crate) fn refs(world: &World) -> String {
    world.sh("git for-each-ref refs/heads; git -C ../remote for-each-ref; git rev-parse HEAD; git status --porcelain --untracked-files=no")
}

/// A cycle that must end for this reason, on record, with nothing committed or pushed.
#[track_caller]
pub(crate) fn does_nothing(world: &World, reason: &str) -> Ran {
    let before = refs(world);
    let ran = ends(world.line("loop cycle"), reason);
    assert_eq!((refs(world), &ran.json["head_sha"]), (before, &json!(null)));
    let stored: Value = world.read(ran.text("evidence_file")).parse().unwrap();
    assert_eq!(
        (&stored["exit_reason"], &stored["cycle_id"]),
        (&json!(reason), &ran.json["cycle_id"])
    );
    ran
}

pub(crate) fn does_each_entry(packet: &Value) -> String {
    done(match &packet["objective"].as_str().unwrap()[2..4] {
        "B1" => "printf '# Install\\n\\nRun make install.\\n' > docs/install.md",
        "B2" => "echo '- [Install](install.md)' >> docs/index.md",
        "B3" => TYPO,
        "B4" => "printf '# Usage\\n\\nRun it to receive the sum.\\n' > docs/usage.md",
        _ => "echo 'Report bugs in the issue tracker.' >> docs/index.md",
    })
}

pub(crate) fn shell_worker(world: &World, work: &str) {
    world.agent(&format!("#!/bin/sh -e\n{work}\n{}", CLAUDE_DONE), json!({}));
}
