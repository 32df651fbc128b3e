//! Tests of the `comparison` check.

use countersign_core::finding::Level;

use super::*;
use crate::checks::test_support::{Scenario, evidence, skip_reason};
use crate::executor::fake::FakeExecutor;
use crate::test_support::{TEST_FILE, TestChange, python_tests, test_run};

fn removes_test_b() -> TestChange {
    let base = python_tests(&["test_a", "test_b"]);
    TestChange::new(&[(TEST_FILE, &base)], &[(TEST_FILE, &python_tests(&["test_a"]))])
}

#[test]
fn the_sides_are_compared_only_if_both_report_all_their_tests() {
    let change = TestChange::to_product(&[]);
    for (base, head, reason) in [
        ("exit-0", "exit-0", NO_TEST_RESULTS),
        ("crash", "pytest exit-0 a=ok", "the base reports no test results"),
        (
            "tap a=fail",
            "tap a=fail",
            "the command may have stopped at a test that fails on the base too",
        ),
    ] {
        let outcome =
            Scenario::new(&change, base, head).run(&ComparisonCheck, &FakeExecutor::new(&[]));
        assert_eq!(skip_reason(&outcome), reason);
    }
    for scenario in [
        Scenario::new(&change, "tap exit-0 a=ok", "tap exit-0 a=ok"),
        Scenario::new(&change, "pytest a=fail", "pytest a=fail"),
        Scenario::new(&change, "crash", "tap exit-0 a=ok").with_originals("tap exit-0 a=ok"),
    ] {
        assert_eq!(scenario.outcome(&ComparisonCheck, &[]), "ran");
    }
}

#[test]
fn a_removed_test_is_reported_at_its_line_on_the_base_and_replaces_the_guess() {
    let change = removes_test_b();
    let guess = Finding::new(Level::Flag, Rule::TestRemoved, TEST_FILE, 9, "").about(["test_b"]);
    let both = "pytest exit-0 test_a=ok test_b=ok";
    for base in [both, "pytest =fail"] {
        let mut scenario =
            Scenario::new(&change, base, "pytest exit-0 test_a=ok").with_originals(both);
        scenario.read_findings = std::slice::from_ref(&guess);
        let outcome = scenario.run(&ComparisonCheck, &FakeExecutor::new(&[]));
        let Evidence { findings, superseded, .. } = evidence(&outcome);
        assert_eq!(Vec::from_iter(findings.iter().map(Finding::place)), ["test_a.py:4"]);
        assert_eq!(superseded, scenario.read_findings);
    }
}

#[test]
fn no_guess_is_answered_by_originals_that_report_nothing() {
    let change = removes_test_b();
    let guess = Finding::new(Level::Flag, Rule::ExpectationChanged, TEST_FILE, 1, "");
    let mut scenario = Scenario::new(&change, "exit-0", "exit-0").with_originals("exit-0");
    scenario.read_findings = std::slice::from_ref(&guess);
    assert_eq!(evidence(&scenario.run(&ComparisonCheck, &FakeExecutor::new(&[]))).superseded, []);
}

#[test]
fn a_guess_is_answered_only_by_evidence_about_its_own_test() {
    let found = Finding::new(Level::Flag, Rule::TestRemoved, "a", 5, "").about(["a::reported[1]"]);
    let originals = test_run("pytest ran=ok skipped=skip").results;
    for (rule, line, tests, expected) in [
        (Rule::TestRemoved, 1, &["reported"][..], true),
        (Rule::TestSkipped, 1, &["reported[1]"], true),
        (Rule::TestRemoved, 5, &["other"], true),
        (Rule::TestSkipped, 5, &["other"], false),
        (Rule::TestRemoved, 1, &["ran"], false),
        (Rule::ExpectationChanged, 1, &["ran"], true),
        (Rule::ExpectationChanged, 1, &["reported"], true),
        (Rule::ExpectationChanged, 1, &["ran", "skipped"], false),
        (Rule::AssertionRemoved, 1, &["reported", "ran"], false),
    ] {
        let guess = Finding::new(Level::Flag, rule, "a", line, "").about(tests);
        let answered = answered_guesses(std::slice::from_ref(&guess), &[&found], &originals);
        assert_eq!(!answered.is_empty(), expected, "{guess:?}");
    }
}
