//! The backlog loop: cycles that start a run.

use serde_json::{Value, json};

use crate::support::backlog_loop::{
    BRANCH, TYPO, does_each_entry, does_nothing, ends, example, refs, shell_worker,
};
use crate::support::*;

#[test]
fn five_entries_are_worked_off_one_a_call_and_pushed() {
    let world = example("");
    let _worker = world.model("w", does_each_entry);
    let reviewer = world.model("s", |packet| {
        format!("for file in *; do [ -e \"$file\" ] && exit 1; done; {}", approves(packet))
    });
    for (count, id) in (1..).zip(["B3", "B4", "B1", "B2", "B5"]) {
        let ran = ends(world.line("loop cycle"), "completed");
        assert_eq!(
            (ran.text("slice_id"), ran.text("head_sha")),
            (id, &*world.git(&format!("-C ../remote rev-parse {BRANCH}")))
        );
        assert_eq!(world.git(&format!("rev-list --count main..{BRANCH}")), count.to_string());
        assert!(
            world.git(&format!("show {BRANCH} -- BACKLOG.md")).contains(&format!("+- [x] **{id}"))
        );
        assert_eq!(
            world.git(&format!("rev-parse {BRANCH}^{{tree}}")),
            ran.file("verdict.json")["tree"]
        );
        assert_eq!(
            (&ran.json["oracle_exit"], &ran.json["files_changed"], &ran.json["reviews"][0]["vote"]),
            (&json!(0), &json!(1), &json!("pass"))
        );
        assert_eq!(
            ran.json["independence"],
            json!({"producer_reviewer": "held", "fresh_context": "held", "cross_vendor": "not_required", "rewrite_budget": "held"})
        );
        world.line(&format!("validate {}", ran.text("run_dir"))).passed();
    }
    does_nothing(&world, "backlog_empty");
    assert_eq!(
        world.git(&format!("log -1 --format=%s {BRANCH}")),
        "docs: say where to report bugs"
    );
    assert_eq!(world.git("branch --format='%(refname:short)'"), format!("{BRANCH}\nmain"));
    assert!(
        reviewer.packets("plan").is_empty()
            && !reviewer.packets("audit")[0].to_string().contains("trust me")
    );
}

#[test]
fn a_fresh_clone_goes_on_from_the_remote_and_from_a_main_that_has_moved() {
    let mut world = example("");
    let _models = (world.model("w", does_each_entry), world.model("s", approves));
    let first = ends(world.line("loop cycle"), "completed");
    world.sh("git clone -q --single-branch ../remote ../clone");
    world.project = world.path("clone");
    world.write("news.txt", "Later work.");
    world.commit();
    world.git("push -q origin main");
    world.line("loop oversee");
    assert_eq!(ends(world.line("loop cycle"), "completed").text("slice_id"), "B4");
    world.git(&format!("fetch -q origin {BRANCH}"));
    for ancestor in [first.text("head_sha"), "main"] {
        world.git(&format!("merge-base --is-ancestor {ancestor} FETCH_HEAD"));
    }
    world.write("docs/usage.md", "# Another text\n");
    world.commit();
    world.git("push -q origin main");
    does_nothing(&world, "preflight_failed").matches_snapshot();
}

#[test]
fn touching_what_is_protected_aborts_untested_and_sets_the_entry_aside() {
    for work in [
        "mkdir policies; git mv docs/usage.md policies/",
        "git mv docs/private/a.md docs/a.md",
        "mkdir docs/PRIVATE; echo '# b' > docs/PRIVATE/b.md",
        "mkdir Policies; touch Policies/a",
        "echo 'max_lines = 600' >> countersign.toml",
        "sed -i 's/\\[ \\]/[x]/' BACKLOG.md",
        "echo 'exit 0' > scripts/verify.sh",
        "touch .STOP",
        "touch .env.local",
    ] {
        let world = example("protected_paths = ['docs/private/**']");
        world.sh("sed -i 's/^allow_edit.*/allow_edit = [\"**\"]/' countersign.toml; mkdir docs/private; echo '# a' > docs/private/a.md");
        world.commit();
        world.git("push -q origin main");
        shell_worker(&world, work);
        let reviewer = world.model("s", approves);
        let ran = does_nothing(&world, "protected_path");
        assert!(
            reviewer.packets("audit").is_empty() && ran.json["oracle_exit"].is_null(),
            "{work}"
        );
        world.line("resume").blocked("aborted");
        assert_eq!(world.line("loop preflight").says("B3: set aside").json["slice_id"], "B4");
    }
}

#[test]
fn going_over_the_budget_aborts_and_no_setting_lifts_it_past_600_lines() {
    for (policy, work, fits) in [
        ("", "seq 200 >> docs/index.md", true),
        ("", "seq 201 | sed 's/^/++ /' >> docs/index.md", false),
        ("", "for n in $(seq 11); do touch docs/$n.txt; done", false),
        ("max_lines = 5000", "seq 600 >> docs/index.md", true),
        ("max_lines = 5000", "seq 601 >> docs/index.md", false),
    ] {
        let world = example(policy);
        shell_worker(&world, work);
        world.model("s", approves);
        let ran = if fits {
            ends(world.line("loop cycle"), "completed")
        } else {
            does_nothing(&world, "budget-exceeded")
        };
        assert_eq!(
            ran.json["independence"]["rewrite_budget"],
            if fits { "held" } else { "failed" }
        );
    }
}

#[test]
fn an_entry_that_keeps_failing_is_set_aside_until_it_is_put_back_but_outages_do_not_count() {
    let world = example("max_failures = 2");
    let mut outages = vec![fault("quota", None); 2];
    world.model("w", move |_| outages.pop().unwrap_or(done("echo untitled > docs/usage.md")));
    world.model("s", approves);
    for reason in ["preflight_failed", "preflight_failed", "verify_failed", "verify_failed"] {
        let ran = does_nothing(&world, reason);
        assert_eq!(
            (ran.text("slice_id"), &ran.json["oracle_exit"]),
            ("B3", &json!((reason == "verify_failed").then_some(1)))
        );
    }
    assert_eq!(world.line("loop preflight").matches_snapshot().json["slice_id"], "B4");
    world.line("loop retry B3");
    assert_eq!(world.line("loop preflight").json["slice_id"], "B3");

    // The loop's signed record has its start, the four cycles and the retry.
    let runs = world.line("list").json["runs"].take();
    let record = world.sh(&format!("echo $(dirname {})/loops/*", runs[0]["run_dir"]));
    let validated = world.cs(&["validate", record.trim()]).json;
    assert_eq!((&validated["cycles"], &validated["entries"]), (&json!(4), &json!(6)));
    world
        .sh(&format!("cd {}; sed s/B3/B4/ ledger.jsonl > new; mv new ledger.jsonl", record.trim()));
    world.cs(&["validate", record.trim()]).failed("tampered");
}

#[test]
fn work_outside_allow_edit_fails_and_so_does_a_review() {
    let world = example("");
    let _models = (world.model("w", works("echo a > elsewhere.txt")), world.model("s", approves));
    does_nothing(&world, "verify_failed").says("allowed_paths");

    let world = example("");
    let _models = (
        world.model("w", works(TYPO)),
        world.model("s", |_| say(revise("Keep the command's name."))),
    );
    does_nothing(&world, "review_failed");
}

const MERGE: &str = "merge = 'echo $COUNTERSIGN_SLICE $COUNTERSIGN_BRANCH >> ../merged'";

#[test]
fn a_warning_leaves_its_own_branch_for_a_person_and_drives_no_merge() {
    let world = example(MERGE);
    world.model("w", does_each_entry);
    world.model("s", |packet| pass_with(packet, json!({"warning": packet["objective"].as_str().unwrap().contains("B3").then_some("Read the wording.")})));
    let ran = ends(world.line("loop cycle"), "completed");
    assert_eq!(
        (&ran.json["reviews"][0]["vote"], ran.text("branch")),
        (&json!("warn"), "countersign/loop-held/B3")
    );
    assert!(!world.path("merged").exists());

    let next = ends(world.line("loop cycle"), "completed");
    assert_eq!(
        (next.text("slice_id"), next.text("base_sha")),
        ("B4", &*world.git("rev-parse main"))
    );
    assert_eq!(world.read("../merged"), "B4 countersign/loop\n");
}

#[test]
fn a_one_way_door_needs_two_vendors_that_agree() {
    type Case = (&'static str, fn(&Value) -> String, &'static str, &'static str);
    let cases: [Case; 5] = [
        ("other", approves, "completed", "held"),
        ("other", |_| say(revise("Ask a lawyer first.")), "review_failed", "failed"),
        ("other", |_| fault("quota", None), "independence_unreachable", "unreachable"),
        ("s", approves, "independence_unreachable", "unreachable"),
        ("w", approves, "independence_unreachable", "unreachable"),
    ];
    for (family, second, reason, dimension) in cases {
        let world = example(MERGE);
        let _models =
            (world.model("w", works("echo More. >> docs/licence.md")), world.model("s", approves));
        world.model_with("s2", json!({"family": family}), json!({}), second);
        let ran = if reason == "review_failed" {
            does_nothing(&world, reason)
        } else {
            ends(world.line("loop cycle"), reason)
        };
        assert_eq!(ran.json["independence"]["cross_vendor"], dimension);
        assert_eq!(
            (world.path("merged").exists(), &ran.json["held"]),
            (reason == "completed", &json!(dimension == "unreachable"))
        );
        assert_eq!(
            world.git(&format!("-C ../remote branch --list {BRANCH}")).is_empty(),
            reason != "completed"
        );
        let status = if reason == "completed" { "PASS" } else { "BLOCKED" };
        world.line(&format!("validate {}", ran.text("run_dir"))).is(0, status);
    }
}

#[test]
fn one_reviewers_answer_never_stands_for_anothers() {
    let world = example(MERGE);
    world.model("w", works("echo More. >> docs/licence.md"));
    world.model_with("s", json!({"family": "w"}), json!({}), approves);
    world.model("s2", approves);
    let third = world.model("s3", |_| say(revise("Ask a lawyer first.")));
    ends(world.line("loop cycle --supervisor s"), "review_failed").matches_snapshot();
    assert_eq!(third.packets("audit").len(), 1);
    world.line("note").refused("illegal_step").matches_snapshot();
}

#[test]
fn a_second_reviewer_that_has_the_key_stops_the_cycle() {
    let (mut world, key) = (example(MERGE), "7c".repeat(32));
    world.set("CMS_SUPERVISION_KEY", &key);
    world.model("w", works("echo More. >> docs/licence.md"));
    world.model("s", approves);
    world.model("s2", move |packet| format!("echo {key} >&2; {}", approves(packet)));
    let before = refs(&world);
    assert_ne!(world.line("loop cycle --supervisor s").matches_snapshot().code, 0);
    assert_eq!(refs(&world), before);
}

#[test]
fn notify_is_told_the_cycles_run() {
    let world = example("");
    let _models = (world.model("w", does_each_entry), world.model("s", approves));
    let notify = ["loop", "cycle", "--notify", "echo $COUNTERSIGN_RUN > ../told"];
    let ran = ends(world.cs(&notify), "completed");
    assert_eq!(world.read("../told").trim(), ran.dir().file_name().unwrap());
}

#[test]
fn a_kill_switch_that_appears_in_mid_cycle_stops_it_before_the_commit() {
    for (role, file, reason) in [
        ("work", "project/.STOP", "stop_marker"),
        ("audit", "project/.STOP", "stop_marker"),
        ("audit", "state/HALT-ALL", "halt_all"),
    ] {
        let world = example("");
        for id in ["w", "s"] {
            let file = world.path(file);
            world.model(id, move |packet| {
                (packet["role"] == role).then(|| std::fs::write(&file, json!({"schema_version": 1, "halted_at": "2026-01-01T00:00:00Z", "reason": "Stop"}).to_string()));
                if id == "w" { done(TYPO) } else { approves(packet) }
            });
        }
        assert!(does_nothing(&world, reason).json["run_dir"].is_string());
    }
}

#[test]
fn a_push_is_never_forced_and_one_that_failed_is_made_up_for() {
    let world = example(MERGE);
    let _models = (world.model("w", does_each_entry), world.model("s", approves));
    world.program("remote/hooks/pre-receive", "#!/bin/sh\necho closed; exit 1");
    let ran = world.line("loop cycle").says("closed");
    assert_eq!(
        (ran.code, &ran.json["pushed"], world.path("merged").exists()),
        (1, &json!(false), false)
    );
    world.sh(
        "rm ../remote/hooks/pre-receive; git -C ../remote config receive.denyNonFastForwards true",
    );
    let theirs = world.git("commit-tree main^{tree} -p main -m Theirs");
    world.git(&format!("push -q origin {theirs}:refs/heads/{BRANCH}"));
    assert_eq!(ends(world.line("loop cycle"), "completed").text("slice_id"), "B4");
    for commit in [&theirs, ran.text("head_sha")] {
        world.git(&format!("-C ../remote merge-base --is-ancestor {commit} {BRANCH}"));
    }
}
