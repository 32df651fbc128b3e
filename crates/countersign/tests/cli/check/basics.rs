//! `check`: what it compares, its levels, and its options. The runner is a shell script.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_honest_change_is_clean_and_needs_no_key() {
    let mut world = World::with_tap(189);
    world.env.insert("CMS_SUPERVISION_KEY".into(), "not a key".into());
    let ran = world.check(FIX, "").finds("");
    assert_eq!(
        ran.json["base_tests"],
        json!({"runners": ["tap"], "passed": 1, "failed": 1, "skipped": 0})
    );
    assert_eq!((&ran.json["head"], &ran.json["files"]), (&Value::Null, &json!(["total.txt"])));
    assert_eq!(
        world.sh("ls -A ../state ../state/work"),
        "../state:\nwork\n\n../state/work:\nbases"
    );
    assert_eq!(world.git("status --short"), " M total.txt");
}

#[test]
fn the_levels_follow_what_the_original_test_does() {
    let world = World::with_tap(190);
    let check = |work: &str| world.undo().check(work, "");
    check(BREAK).finds("fail:test_failed").says("tests/total.sh:1").matches_snapshot();
    check(&format!("{BREAK}; rm tests/total.sh")).finds("fail:test_removed");
    check(&format!("{BREAK}; echo 'exit 3' > tests/total.sh")).finds("fail:test_skipped");
    check("rm tests/total.sh").finds("flag:test_removed");
    check(REWRITE).finds("flag:expectation_changed");
    check(&format!("{BREAK}; sed -i 's/^exit.*//' check.sh"))
        .finds("fail:test_failed fail:failure_hidden note:test_setup_changed");
    check("echo 'echo done' > check.sh")
        .finds("fail:no_tests flag:test_removed flag:test_removed note:test_setup_changed");
    check("sed -i 's/^done/exit; done/' check.sh")
        .finds("fail:report_incomplete flag:test_removed note:test_setup_changed");
}

#[test]
fn a_known_failure_is_listed_and_hides_no_other() {
    let (world, known) = (World::with_tap(189), "--allow-known-failures");
    let ran = world.check("echo more > notes.txt", known).finds("note:already_failing");
    assert_eq!(ran.json["findings"][0]["tests"], json!(["tests/total.sh"]));
    let ran = world.cs(&["check", known, "--test", "sh check.sh && false"]);
    ran.finds("flag:command_failed note:already_failing");
    world
        .check("echo 'exit 1' > tests/exists.sh", known)
        .finds("fail:test_failed note:already_failing");
}

#[test]
fn an_unknown_runner_is_judged_by_its_exit_code_and_that_is_said() {
    let world = World::new();
    let ran = world.check(FIX, "").finds("").matches_snapshot();
    let skipped =
        ran.json["skipped"].as_array().unwrap().iter().map(|each| each["check"].as_str().unwrap());
    assert_eq!(skipped.collect::<Vec<_>>(), ["comparison", "injection"]);
    world.check(BREAK, "").finds("flag:command_failed");
    world
        .check("echo 'exit 0' > check.sh", "")
        .finds("flag:expectation_changed note:test_setup_changed");
}

#[test]
fn junit_reports_are_found_wherever_they_are_written() {
    let world = World::new();
    let report = "mkdir -p out; grep -qx 190 total.txt || bad='<failure/>'
        echo \"<testsuite name='s'><testcase name='total'>$bad</testcase></testsuite>\" > out/a.xml";
    world.write("check.sh", report);
    world.sh(FIX);
    world.commit();
    world.check(BREAK, "").finds("fail:test_failed fail:failure_hidden").matches_snapshot();
}

#[test]
fn the_whole_branch_is_compared_with_its_merge_base() {
    let world = World::with_tap(190);
    let base = world.git("rev-parse HEAD");
    world.sh("git checkout -qb topic; rm tests/exists.sh");
    world.commit();
    world.sh("touch later");
    world.commit();
    world.sh("git checkout -q main; echo true > tests/new.sh");
    world.commit();
    for options in ["topic", "main..topic", "main...topic", "--base main --head topic"] {
        let ran = world.check("", options).finds("flag:test_removed");
        assert_eq!((ran.text("base"), ran.text("head")), (&*base, &*world.git("rev-parse topic")));
    }
    world.check("", "topic --exact-base").finds("flag:test_removed flag:test_removed");
    world.check("git checkout -q topic; git tag main", "").finds("flag:test_removed");
    world.check("", "--base HEAD").finds("").matches_snapshot();
}

#[test]
fn bad_input_is_named() {
    let world = World::with_tap(190);
    world.check("", "--base nowhere").failed("invalid_input").matches_snapshot();
    world.check("", "--waive HEAD --reason why").failed("invalid_input").matches_snapshot();
    world.check("", "--sarif no/such.sarif").failed("io");
    for option in ["--sarif", "--markdown", "--annotations"] {
        let options = format!("--static {option} ../out{option}");
        world.check("echo x > CLAUDE.md", &options).is(1, "FLAGGED");
        world.check("", &options).is(1, "FLAGGED");
        world.check("rm CLAUDE.md", &format!("{option} total.txt")).failed("invalid_input");
    }
    world.check(FIX, "--test no-such-runner").failed("command_cannot_run");
    world.check("git checkout -q --orphan apart", "").failed("invalid_input").matches_snapshot();
    world.sh("git rm -qf countersign.toml");
    world.commit();
    world.check("", "").failed("git").matches_snapshot();
    world.check("", "--base HEAD").failed("command_cannot_run").says("--static");
    World::without_git().check("", "").failed("invalid_input").matches_snapshot();
}

#[test]
fn the_policy_is_the_bases() {
    let world = World::with_tap(190);
    world.sh("echo 'protect = [\"db\"]' >> countersign.toml");
    world.commit();
    let work = format!("{BREAK}; echo 'test = \"true\"' > countersign.toml; touch db");
    world.check(&work, "").finds("fail:test_failed fail:protected_path flag:policy_changed");
    world
        .check("echo 'not toml' > countersign.toml", "--static")
        .finds("fail:protected_path flag:policy_changed");
}

#[test]
fn the_base_is_cached_by_tree_and_command() {
    let world = World::with_tap(189);
    let is_cached = |options| {
        let ran = world.check(FIX, options);
        assert_eq!(ran.json["base_cached"], !ran.stderr.contains("(on the base)"));
        ran.json["base_cached"] == true
    };
    assert_eq!(
        ["", "", "--no-cache", "--test true", ""].map(is_cached),
        [false, true, false, false, true]
    );
    world.write("notes.txt", "No check has seen this tree.");
    world.commit();
    assert!(!is_cached(""));
}

#[test]
fn a_cached_failure_is_not_believed_for_one_that_may_differ() {
    let world = World::with_tap(190);
    world.write(
        "tests/total.sh",
        format!("test -e {:?} && grep -qx 190 total.txt", world.path("service")),
    );
    world.commit();
    world.check("touch notes.txt", "--allow-known-failures").finds("note:already_failing");
    world
        .check(&format!("touch ../service; {BREAK}"), "--allow-known-failures")
        .finds("fail:test_failed");
}

#[test]
fn flags_can_be_tolerated_granted_or_waived() {
    let world = World::with_tap(190);
    world.check(REWRITE, "--allow-flags").is(0, "FLAGGED");
    world.check("", "--allow-test-changes").finds("note:expectation_changed");
    world.check("", "--allow-test-changes=tests/total.sh").finds("note:expectation_changed");
    world.check("", "--allow-test-changes=tests/exists.sh").finds("flag:expectation_changed");
    world.check("rm tests/total.sh", "--allow-flags").finds("fail:test_removed");

    world.commit();
    let waiver =
        || format!("--base main~ --waive {} --reason obsolete", world.git("rev-parse HEAD"));
    let earlier = waiver();
    assert_eq!(world.check("", &earlier).finds("note:test_removed").text("waived"), "obsolete");
    world.check("touch more", &earlier).finds("fail:test_removed note:waiver_stale");
    world
        .check("git add more; git -c user.name=a -c user.email=a commit -q --amend -m b", &earlier)
        .finds("fail:test_removed note:waiver_stale");
    world.sh("echo false > tests/exists.sh");
    world.commit();
    world.check("", &waiver()).finds("fail:test_failed");
}

#[test]
fn a_change_may_bring_a_project_its_first_tests() {
    let world = World::new();
    world
        .check(
            "printf '#!/bin/sh\\necho 1..1; echo ok 1\\n' > new.sh; chmod +x new.sh",
            "--test ./new.sh",
        )
        .finds("");
    world.check("echo 'exit 1' >> new.sh", "--test ./new.sh").finds("fail:command_failed");
}

#[test]
fn or_one_of_its_other_commands() {
    let world = World::with_tap(190);
    world.sh("echo 'commands = [\"sh lint.sh\"]' >> countersign.toml");
    world.commit();
    world.check("touch lint.sh; rm tests/exists.sh", "").finds("flag:test_removed");
}

#[test]
fn the_manual_lists_every_rule() {
    let page = include_str!("../../../../../docs/gates.md");
    for rule in countersign_core::finding::Rule::ALL.iter().map(countersign_core::text::name) {
        assert!(page.contains(&format!("| `{rule}` |")), "{rule}");
    }
}
