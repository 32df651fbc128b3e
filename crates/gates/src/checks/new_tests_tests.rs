//! Tests of the `new_tests` check.

use super::*;
use crate::checks::test_support::{Scenario, evidence};
use crate::executor::fake::FakeExecutor;
use crate::test_support::{Files, TEST_FILE, TestChange, python_tests, test_id};

const BASE: &str = "pytest exit-0 test_a=ok";
const HEAD: &str = "pytest exit-0 test_a=ok test_b[1]=ok test_b[2]=ok";

fn adds_test_b(more_edits: Files) -> TestChange {
    let base = [("app.py", "x = 1\n"), (TEST_FILE, &python_tests(&["test_a"]))];
    let tests = python_tests(&["test_a", "test_b"]);
    TestChange::new(&base, &[&[(TEST_FILE, &*tests)], more_edits].concat())
}

#[test]
fn a_new_test_gets_one_note_if_all_its_cases_pass_on_the_base() {
    let change = adds_test_b(&[("app.py", "x = 2\n")]);
    for (on_base, expected) in [
        ("pytest exit-0 test_b[1]=ok test_b[2]=ok", "ran Note:PassesOnBase"),
        ("pytest exit-0 test_b[1]=ok test_b[2]=fail", "ran"),
        ("pytest exit-0 =fail", "ran"),
        ("setup-fails", "flagged"),
        ("cannot-start", "flagged"),
    ] {
        assert_eq!(
            Scenario::new(&change, BASE, HEAD).outcome(&NewTestsCheck, &[on_base]),
            expected
        );
    }
}

#[test]
fn a_new_test_with_no_cases_gets_its_note_too() {
    let head = "pytest exit-0 test_a=ok test_b=ok";
    let change = adds_test_b(&[]);
    let outcome = Scenario::new(&change, BASE, head).outcome(&NewTestsCheck, &[]);
    assert_eq!(outcome, "ran Note:PassesOnBase");
}

#[test]
fn only_the_new_tests_run_and_they_meet_the_code_of_the_base() {
    let change = adds_test_b(&[("app.py", "x = 2\n")]);
    let executor = FakeExecutor::new(&[HEAD]);
    let outcome = Scenario::new(&change, BASE, HEAD).run(&NewTestsCheck, &executor);
    assert_eq!(evidence(&outcome).findings[0].place(), "test_a.py:4");
    let call = &executor.calls()[0];
    assert_eq!(call.request.only, Some(vec![test_id("test_b")]));
    assert!(call.request.keep_going);
    assert_eq!(change.text(&call.tree, "app.py").unwrap(), "x = 1\n");
    assert_eq!(change.text(&call.tree, TEST_FILE), change.text(&change.head, TEST_FILE));
}

#[test]
fn nothing_is_run_if_the_answer_is_known_or_cannot_be_had() {
    let only_tests = adds_test_b(&[]);
    let only_product = TestChange::to_product(&["test_a"]);
    for (change, head, expected) in [
        (&only_tests, HEAD, "ran Note:PassesOnBase"),
        (&only_tests, "pytest test_a=ok test_b=flaky", "n/a"),
        (&only_tests, "exit-0", "listed"),
        (&only_product, "exit-0", "n/a"),
        (&only_product, "pytest exit-0 test_a=ok test_a[new]=ok", "ran"),
    ] {
        assert_eq!(
            Scenario::new(change, BASE, head).outcome(&NewTestsCheck, &[]),
            expected,
            "{head}"
        );
    }
}
