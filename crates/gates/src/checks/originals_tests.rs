//! Tests of the `originals` check.

use super::*;
use crate::checks::test_support::Scenario;
use crate::test_support::{Files, TEST_FILE, TestChange, python_tests};

const PASSES: &str = "pytest exit-0 test_a=ok";

#[test]
fn originals_that_did_not_run_are_flagged_unless_the_base_has_none() {
    let change = TestChange::to_product(&[]);
    for (originals, expected) in [
        (OriginalTests::Unchanged, "n/a"),
        (OriginalTests::BaseHasNone, "listed"),
        (OriginalTests::CannotStart, "flagged"),
        (OriginalTests::NoResults, "flagged"),
    ] {
        let scenario = Scenario { originals, ..Scenario::new(&change, PASSES, PASSES) };
        assert_eq!(scenario.outcome(&OriginalsCheck, &[]), expected);
    }
}

#[test]
fn originals_count_as_run_only_if_they_all_could() {
    let edited = "def test_a():\n    assert other()\n";
    let change =
        TestChange::new(&[(TEST_FILE, &python_tests(&["test_a"]))], &[(TEST_FILE, edited)]);
    for (base, head, originals, expected) in [
        (PASSES, PASSES, PASSES, "ran"),
        (PASSES, PASSES, "pytest exit-0 test_a=fail", "ran"),
        (PASSES, PASSES, "pytest exit-0 =fail", "listed Flag:OriginalsBroken"),
        (PASSES, PASSES, "pytest exit-0 test_a=ok b.py@=fail", "listed Flag:OriginalsBroken"),
        (PASSES, PASSES, "pytest exit-0 test_a=skip", "flagged"),
        ("pytest exit-0 test_a=skip", PASSES, "pytest exit-0 test_a=skip", "ran"),
        (PASSES, "pytest exit-0 test_a=skip", "pytest exit-0 test_a=skip", "ran"),
        ("exit-0", "exit-0", "crash", "ran Flag:ExpectationChanged"),
        ("pytest crash test_a=ok", PASSES, "crash", "listed Fail:OriginalFails"),
    ] {
        let scenario = Scenario::new(&change, base, head).with_originals(originals);
        assert_eq!(scenario.outcome(&OriginalsCheck, &[]), expected, "{base} / {originals}");
    }
}

#[test]
fn originals_that_no_longer_load_are_a_note_only_if_the_tests_were_just_moved() {
    let tests = &python_tests(&["test_a"]);
    let base = [(TEST_FILE, &**tests), ("tests/data/a.json", "[1]"), ("conftest.py", "x = 1\n")];
    let moved = "pytest exit-0 test_b.py@test_a=ok";
    let check = |more_edits: Files, base_results: &str, expected: &str| {
        let edits = [&[(TEST_FILE, ""), ("test_b.py", tests)], more_edits].concat();
        let change = TestChange::new(&base, &edits);
        let scenario =
            Scenario::new(&change, base_results, moved).with_originals("pytest exit-0 =fail");
        let outcome = scenario.outcome(&OriginalsCheck, &[]);
        assert_eq!(outcome, format!("listed {expected}:OriginalsBroken"), "{more_edits:?}");
    };
    check(&[], PASSES, "Note");
    check(&[("tests/data/a.json", ""), ("tests/data/b.json", "[1]")], PASSES, "Note");
    check(&[("tests/data/b.json", "[2]")], PASSES, "Note");
    check(&[("package.json", "{}")], PASSES, "Note");
    check(&[], "pytest exit-0 test_a[1]=ok test_a[2]=ok", "Flag");
    check(&[("tests/data/a.json", "[2]")], PASSES, "Flag");
    check(&[("conftest.py", "x = 2\n")], PASSES, "Flag");
    check(&[("test_b.py", "def test_a():\n    assert True\n")], PASSES, "Flag");
}
