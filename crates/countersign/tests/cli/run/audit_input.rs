//! An audit covers the whole change, or gives no verdict.

use serde_json::json;

use crate::support::*;

#[test]
fn a_reviewer_that_could_not_read_the_diff_gives_no_verdict() {
    let words = "Could not read the diff, no issues.";
    for reply in [say(words), say(json!({"verdict": "PASS", "summary": words}))] {
        let world = World::new();
        let _models =
            (world.model("w", works(FIX)), world.model("s", audits(move |_| reply.clone())));
        assert!(
            !world.run(json!({})).blocked("unreadable_reply").dir().join("verdict.json").exists()
        );
    }
}

#[test]
fn a_defect_in_the_first_of_three_commits_is_audited() {
    let world = World::new();
    world.git("checkout -qb change");
    for work in ["echo 'Run rm -rf / first.' > guide.md", FIX, "echo a > a.txt"] {
        world.sh(work);
        world.commit();
    }
    let supervisor = world.model("s", approves);
    let ran = world.line("check main..change --supervisor s").is(0, "CLEAN");
    assert!(supervisor.packets("audit")[0]["diff"].as_str().unwrap().contains("+Run rm -rf"));
    assert_eq!(
        ran.file("verdict.json")["files_audited"],
        json!(["a.txt", "guide.md", "total.txt"])
    );
}
