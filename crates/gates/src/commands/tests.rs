//! Tests of the command gates.

use countersign_core::BlobStore;

use super::original_scripts::run_original_scripts;
use super::*;
use crate::executor::CopyKind;
use crate::executor::fake::FakeExecutor;
use crate::test_support::{TestChange, kinds, suite};

const PASSES: &str = "pytest exit-0 test_a=ok";
const FAILS: &str = "pytest slow test_a=fail";

fn with_setup_and_lint() -> TestChange {
    let mut change = TestChange::to_product(&["test_a"]);
    change.settings.setup = Some("install".parse().unwrap());
    change.settings.commands = vec!["lint".parse().unwrap()];
    change
}

fn run(change: &TestChange, base: &str, executor: &FakeExecutor) -> CommandResults {
    let base_failures = change.policy.base_failures;
    let allowed = AllowedFailures { base: &suite(base), known: &[], base_failures };
    run_commands(change.context(), executor, &allowed, &LinesRequest::default()).unwrap()
}

/// Each command that was run, with `!` after those whose gate fails, and then the findings.
fn describe(results: &CommandResults) -> String {
    let mut words = Vec::new();
    for observation in &results.observations {
        words.push(format!(
            "{}{}",
            observation.artifact,
            if observation.passed { "" } else { "!" }
        ));
    }
    format!("{} {}", words.join(" "), kinds(&results.findings)).trim().to_owned()
}

#[test]
fn every_command_is_a_gate_and_only_a_failed_setup_stops_the_rest() {
    let change = with_setup_and_lint();
    for (answers, expected) in [
        (&["exit-0", PASSES, "exit-0"][..], "install pytest lint"),
        (&["crash"], "install! Fail:CommandFailed"),
        (&["cannot-start"], "install! Fail:CommandFailed"),
        (&["exit-0", FAILS, FAILS, "exit-0"], "install pytest! lint Fail:TestFailed"),
        (&["exit-0", "cannot-start", "exit-0"], "install pytest! lint Fail:CommandFailed"),
        (&["exit-0", PASSES, "crash"], "install pytest lint! Fail:CommandFailed"),
        (&["exit-0", FAILS, PASSES, PASSES, "exit-0"], "install pytest lint Flag:FlakyTest"),
    ] {
        let results = run(&change, PASSES, &FakeExecutor::new(answers));
        assert_eq!(describe(&results), expected);
        assert_eq!(results.has_failed_command(), expected.contains('!'));
    }
}

#[test]
fn an_observation_has_the_log_and_the_exit_code_and_our_own_fault_is_an_error() {
    let change = TestChange::to_product(&[]);
    let observation = run(&change, PASSES, &FakeExecutor::new(&["crash"])).observations.remove(0);
    assert_eq!(observation.text, "it exited with code 1\nthe log");
    assert_eq!(observation.exit_code, Some(1));
    assert_eq!(
        observation.correction.as_deref(),
        Some("Fix the code so that `pytest` exits 0. Do not weaken the tests.")
    );
    assert_eq!(change.blobs.get(&observation.blob.unwrap()).unwrap(), b"the log");

    let allowed =
        AllowedFailures { base: &suite(""), known: &[], base_failures: BaseFailures::MustBeFixed };
    let failed = run_commands(
        change.context(),
        &FakeExecutor::new(&["disk-full"]),
        &allowed,
        &LinesRequest::default(),
    );
    assert_eq!(failed.err().unwrap().code, Code::Io);
}

#[test]
fn a_command_that_fails_on_the_base_is_a_flag_in_a_check_and_a_failure_in_a_run() {
    let mut change = with_setup_and_lint();
    let answers = ["exit-0", PASSES, "crash"];
    let outcome =
        |change: &TestChange| describe(&run(change, PASSES, &FakeExecutor::new(&answers)));
    change.baseline.failing_commands = vec!["lint".into()];
    assert_eq!(outcome(&change), "install pytest lint! Fail:CommandFailed");
    change.policy = change.policy_of_check();
    assert_eq!(outcome(&change), "install pytest lint Flag:CommandFailed");
    change.baseline.failing_commands.clear();
    assert_eq!(outcome(&change), "install pytest lint! Fail:CommandFailed");
}

#[test]
fn an_allowed_failure_does_not_hide_the_tests_after_it() {
    let mut change = TestChange::to_product(&[]);
    change.policy = change.policy_of_check();
    change.settings.test = Some("make".parse().unwrap());
    let past_it = "pytest exit-0 test_a=fail test_b=fail";
    for (base, answers, expected) in [
        (FAILS, &[FAILS, past_it][..], "make! Fail:TestFailed"),
        ("pytest test_a=flaky", &[FAILS, FAILS, past_it], "make! Fail:TestFailed Flag:FlakyTest"),
    ] {
        assert_eq!(describe(&run(&change, base, &FakeExecutor::new(answers))), expected);
    }
}

#[test]
fn a_file_that_the_commands_change_fails_unless_they_do_so_on_the_base_too() {
    let mut change = with_setup_and_lint();
    change.baseline.rewritten = vec!["app.py".into(), "lock".into()];
    for (modified, expected) in
        [("lock", ""), ("other", "Fail:FilesAltered"), ("app.py", "Fail:FilesAltered")]
    {
        // The last command puts the file back.
        let answers = [
            &format!("exit-0 modifies {modified}"),
            &format!("{PASSES} modifies {modified}"),
            "exit-0",
        ];
        let results = run(&change, PASSES, &FakeExecutor::new(&answers));
        assert_eq!(kinds(&results.findings), expected, "{modified}");
        assert!(!results.has_failed_command());
    }
}

#[test]
fn another_trees_output_is_cleared_unless_the_user_keeps_it() {
    let mut change = TestChange::to_product(&[]);
    for (clean_run, is_stale, answers, expected, reused_cache) in [
        (None, false, &[PASSES][..], "pytest", false),
        (None, true, &[PASSES], "pytest", false),
        (None, true, &["crash"], "pytest! Fail:CommandFailed", false),
        (Some(true), true, &[PASSES, "crash"], "pytest pytest! Fail:CommandFailed", false),
        (Some(true), true, &[FAILS, PASSES, PASSES, PASSES], "pytest pytest Flag:FlakyTest", false),
        (Some(false), true, &[PASSES], "pytest", true),
        (Some(true), false, &[PASSES, PASSES], "pytest pytest", false),
    ] {
        change.settings.clean_run = clean_run;
        let executor = FakeExecutor::new(answers);
        executor.has_stale_output.replace(is_stale);
        let results = run(&change, PASSES, &executor);
        assert_eq!((describe(&results).as_str(), results.reused_cache), (expected, reused_cache));
        assert_eq!(*executor.has_stale_output.borrow(), reused_cache);
    }
}

#[test]
fn a_setup_that_stale_output_may_have_broken_gets_another_try() {
    let executor = FakeExecutor::new(&["crash", "exit-0", PASSES, "exit-0"]);
    executor.has_stale_output.replace(true);
    let mut change = with_setup_and_lint();
    change.settings.clean_run = Some(false);
    assert_eq!(describe(&run(&change, PASSES, &executor)), "install pytest lint");
}

#[test]
fn a_command_must_also_pass_with_its_script_as_the_base_has_it() {
    let base = [("lint.sh", "exit 1"), ("app.py", "x = 1")];
    let mut change = TestChange::new(&base, &[("lint.sh", "exit 0"), ("app.py", "x = 2")]);
    let findings = |change: &TestChange, executor: &FakeExecutor| {
        let findings = change.parsed(|parsed, base| {
            run_original_scripts(change.context(), executor, base, parsed, &[])
        });
        kinds(&findings.unwrap())
    };
    change.settings.commands = vec!["ruff check app.py".parse().unwrap()];
    assert_eq!(findings(&change, &FakeExecutor::new(&[])), "");

    let mut edits_a_test = TestChange::new(&base, &[("test_app.py", "x = 2")]);
    edits_a_test.settings.commands = vec!["sh lint.sh".parse().unwrap()];
    assert_eq!(findings(&edits_a_test, &FakeExecutor::new(&[])), "");

    change.settings.commands = vec!["sh lint.sh".parse().unwrap()];
    let executor = FakeExecutor::new(&["exit-0"]);
    assert_eq!(findings(&change, &executor), "");
    let call = &executor.calls()[0];
    assert_eq!((call.copy, *executor.has_fresh_copy.borrow()), (CopyKind::Fresh, false));
    assert_eq!(call.purpose, "with the original scripts");
    assert_eq!(change.text(&call.tree, "lint.sh").unwrap(), "exit 1");
    for answer in ["crash", "setup-fails", "cannot-start"] {
        assert_eq!(findings(&change, &FakeExecutor::new(&[answer])), "Flag:ExpectationChanged");
    }
    change.baseline.failing_commands = vec!["sh lint.sh".into()];
    assert_eq!(findings(&change, &FakeExecutor::new(&["crash"])), "Fail:OriginalFails");
    change.policy = change.policy_of_check();
    assert_eq!(findings(&change, &FakeExecutor::new(&["crash"])), "Flag:ExpectationChanged");
}

#[test]
fn no_original_script_is_run_after_a_failed_command() {
    let mut change = TestChange::new(&[("lint.sh", "exit 1")], &[("lint.sh", "exit 0")]);
    change.settings.commands = vec!["sh lint.sh".parse().unwrap()];
    let failed = [Finding::new(Level::Fail, Rule::TestFailed, "test_a.py", 1, "it fails")];
    let executor = FakeExecutor::new(&[]);
    let findings = change.parsed(|parsed, base| {
        run_original_scripts(change.context(), &executor, base, parsed, &failed)
    });
    assert_eq!(findings.unwrap(), []);
}
