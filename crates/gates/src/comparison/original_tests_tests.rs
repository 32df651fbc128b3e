//! Tests of how the base's tests are run on the candidate's code.

use super::*;
use crate::executor::fake::FakeExecutor;
use crate::test_support::{TEST_FILE, TestChange, python_tests, suite};

const PASSES: &str = "pytest exit-0 test_a=ok";

fn edits_test() -> TestChange {
    let base = [("app.py", "x = 1"), (TEST_FILE, &python_tests(&["test_a"]))];
    TestChange::new(&base, &[("app.py", "x = 2"), (TEST_FILE, "x = 1")])
}

/// The name of the variant that comes of running the originals.
fn run(change: &TestChange, [base, head]: [&str; 2], executor: &FakeExecutor) -> String {
    let originals = change.parsed(|parsed, _| {
        run_original_tests(change.context(), executor, parsed, &suite(base), &suite(head)).unwrap()
    });
    format!("{originals:?}").split(' ').next().unwrap().to_owned()
}

#[test]
fn the_tests_of_the_base_meet_the_code_of_the_candidate() {
    let change = edits_test();
    let executor = FakeExecutor::new(&["exit-0", PASSES]);
    assert_eq!(run(&change, [PASSES, PASSES], &executor), "Finished");
    let calls = executor.calls();
    assert_eq!([calls[0].copy, calls[1].copy], [CopyKind::Reused, CopyKind::Fresh]);
    assert!(calls[0].request.keep_going);
    assert_eq!(change.text(&calls[0].tree, "app.py").unwrap(), "x = 2");
    assert_eq!(change.text(&calls[0].tree, TEST_FILE).unwrap(), python_tests(&["test_a"]));
}

#[test]
fn a_run_with_fewer_results_than_the_others_does_not_count() {
    let change = edits_test();
    let fails = "pytest slow test_a=fail";
    for (sides, answers, expected) in [
        ([PASSES, PASSES], &["setup-fails"][..], "CannotStart"),
        ([PASSES, PASSES], &["cannot-start"], "CannotStart"),
        ([PASSES, PASSES], &["exit-0", "exit-0"], "NoResults"),
        ([PASSES, PASSES], &["pytest exit-0 unreadable"], "NoResults"),
        ([PASSES, "pytest unreadable"], &["pytest exit-0 unreadable"], "Finished"),
        ([PASSES, PASSES], &["crash"], "Finished"),
        (["exit-0", "exit-0"], &["exit-0"], "Finished"),
        // A failure is tried again only if it is new.
        ([PASSES, PASSES], &[fails, fails], "Finished"),
        ([fails, PASSES], &[fails], "Finished"),
    ] {
        assert_eq!(run(&change, sides, &FakeExecutor::new(answers)), expected, "{answers:?}");
    }
}

#[test]
fn there_are_no_originals_if_the_change_keeps_the_tests_or_brings_the_first() {
    let unchanged = TestChange::to_product(&["test_a"]);
    assert_eq!(run(&unchanged, [PASSES, PASSES], &FakeExecutor::new(&[])), "Unchanged");

    let inline_test = |value| format!("#[test]\nfn a() {{ assert_eq!(f(), {value}); }}\n");
    for (base, edit, answers, expected) in [
        (("app.py", "x = 1"), (TEST_FILE, "x = 1"), &[][..], "BaseHasNone"),
        (("conftest.py", "x = 1"), ("conftest.py", "x = 2"), &[], "BaseHasNone"),
        (("tests/data/a.json", "1"), ("tests/data/a.json", "2"), &[PASSES], "Finished"),
        (("src/lib.rs", &inline_test(1)), ("src/lib.rs", &inline_test(2)), &[PASSES], "Finished"),
    ] {
        let mut change = TestChange::new(&[base], &[edit]);
        change.baseline.tests_passed = None;
        assert_eq!(run(&change, ["", PASSES], &FakeExecutor::new(answers)), expected, "{edit:?}");
    }
}
