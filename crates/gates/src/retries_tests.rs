//! Tests of when the test command runs again, and what the further runs show.

use super::*;
use crate::executor::fake::FakeExecutor;
use crate::test_support::{test_id, test_run};

/// Describes the result after `detect_flaky`: each flaky test, and `replaced` if a passing run has
/// taken the first one's place. The test `ignored` does not matter.
fn retry(first: &str, answers: &[&str]) -> String {
    let executor = FakeExecutor::new(answers);
    let mut suite = SuiteResult::of(&test_run(first));
    let matters = |id: &TestId| id.name != "ignored";
    let run = detect_flaky(&*executor.any_copy(), &mut suite, &RunRequest::default(), matters);
    let mut words: Vec<&str> = suite.flaky.iter().map(|id| id.name.as_str()).collect();
    if run.unwrap().is_some() {
        assert!(suite.exited_zero && !suite.results.has_failures());
        words.push("replaced");
    }
    words.join(" ")
}

#[test]
fn a_test_is_flaky_only_if_it_also_passes_among_the_others() {
    let fails = "pytest a=fail";
    let passes = "pytest exit-0 a=ok";
    for (first, answers, expected) in [
        (passes, &[][..], ""),
        ("pytest =fail ignored=fail", &[], ""),
        ("pytest timeout a=fail", &[], ""),
        (fails, &[fails, fails, fails], ""),
        (fails, &["pytest slow a=fail"], ""),
        (fails, &[passes, fails, fails], ""),
        (fails, &[fails, passes, fails, passes], "a replaced"),
        (fails, &[passes, "pytest crash a=ok"], "a"),
        (fails, &[passes, "pytest exit-0 a=ok b=fail"], "a"),
        ("pytest a=fail b=fail", &[passes, "pytest a=ok b=fail", "pytest a=fail b=fail"], "a"),
    ] {
        assert_eq!(retry(first, answers), expected, "{first} / {answers:?}");
    }
}

#[test]
fn linters_are_kept_beside_a_runner_whose_tests_could_start_one() {
    assert!(!select_tests(&test_run("tap a=fail").results, [&test_id("a")]).skips_linters);
}

#[test]
fn only_the_failed_functions_are_tried_alone() {
    let executor = FakeExecutor::new(&["pytest slow a[1]=fail"]);
    let mut suite = SuiteResult::of(&test_run("pytest a[1]=fail a[2]=fail b=ok"));
    detect_flaky(&*executor.any_copy(), &mut suite, &RunRequest::default(), |_| true).unwrap();
    let expected = RunRequest {
        only: Some(vec![test_id("a")]),
        skips_linters: true,
        ..RunRequest::keep_going()
    };
    assert_eq!(executor.calls()[0].request, expected);
}

fn continued(command: &str, first: &str, answers: &[&str]) -> SuiteResult {
    let executor = FakeExecutor::new(answers);
    let mut suite = SuiteResult::of(&test_run(first));
    run_past_failures(&*executor.any_copy(), &command.parse().unwrap(), &mut suite).unwrap();
    suite
}

#[test]
fn a_command_is_continued_only_if_a_failure_may_have_hidden_something() {
    for (command, first) in [
        ("make test", "pytest exit-0 a=fail"),
        ("make test", "pytest timeout a=fail"),
        ("make test", "pytest crash a=ok"),
        ("make test", "tap a=fail"),
        ("pytest", "pytest a=fail"),
    ] {
        assert_eq!(continued(command, first, &[]), SuiteResult::of(&test_run(first)));
    }
}

#[test]
fn a_continued_command_shows_what_fails_after_the_first_failure() {
    for (first, answer, has_other_failure) in [
        ("pytest a=fail", "pytest exit-0 a=fail", false),
        ("pytest a=fail", "pytest exit-0 a=ok", false),
        ("pytest a=fail", "pytest crash a=fail", true),
        ("jest cut-short", "jest exit-0 a=fail", false),
        ("jest cut-short", "jest exit-0 a=ok", true),
    ] {
        let suite = continued("make test", first, &[answer]);
        assert_eq!(suite.has_other_failure, has_other_failure, "{first} / {answer}");
        assert_eq!(suite.results.unfinished, [""; 0]);
    }
    let suite = continued("make test", "pytest a=fail c=ok", &["jest exit-0 a=ok b=fail c=fail"]);
    assert_eq!(Vec::from_iter(suite.failing()), [&test_id("a"), &test_id("b")]);
    assert_eq!(suite.results.runners.len(), 2);
}
