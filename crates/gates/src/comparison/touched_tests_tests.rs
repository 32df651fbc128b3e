//! Tests of when only some of the originals are run.

use crate::comparison::original_tests::run_original_tests;
use crate::executor::fake::FakeExecutor;
use crate::test_support::{Files, TEST_FILE, TestChange, python_tests, suite};

const BASE: &str = "pytest exit-0 test_a=ok test_b.py@test_b=ok test_cart.py@test_c=ok";
const A_PASSES: &str = "pytest exit-0 test_a=ok";
const EDITED: &str = "def test_a():\n    assert run_test_a() == 2\n";
const PRODUCT: (&str, &str) = ("app.py", "x = 2");

/// The tests that each run of the originals selects, or `all`.
fn runs(more_base: Files, edits: Files, [base, head]: [&str; 2], answers: &[&str]) -> String {
    let tests = ["test_a", "test_b", "test_c"].map(|name| python_tests(&[name]));
    let files = [(TEST_FILE, &*tests[0]), ("test_b.py", &tests[1]), ("test_cart.py", &tests[2])];
    let change = TestChange::new(&[&files, &[("app.py", "x = 1")][..], more_base].concat(), edits);
    let executor = FakeExecutor::new(answers);
    let originals = change.parsed(|parsed, _| {
        run_original_tests(change.context(), &executor, parsed, &suite(base), &suite(head)).unwrap()
    });
    assert_eq!(originals.suite().unwrap().results.tests.len(), 3);
    let runs = executor.calls().into_iter().map(|call| match call.request.only {
        Some(tests) => Vec::from_iter(tests.into_iter().map(|id| id.name)).join("+"),
        None => "all".to_owned(),
    });
    Vec::from_iter(runs).join(" ")
}

#[test]
fn only_the_edited_files_and_those_named_after_changed_code_run_again() {
    let edit = (TEST_FILE, EDITED);
    assert_eq!(runs(&[], &[PRODUCT, edit], [BASE, BASE], &[A_PASSES]), "test_a");
    assert_eq!(runs(&[], &[("cart.py", "x = 2"), edit], [BASE, BASE], &[BASE]), "test_a+test_c");
    let b_failed = BASE.replace("test_b=ok", "test_b=fail");
    assert_eq!(runs(&[], &[PRODUCT, edit], [&b_failed, BASE], &[BASE]), "test_a+test_b");
}

#[test]
fn nothing_runs_if_the_product_is_unchanged() {
    assert_eq!(runs(&[], &[("conftest.py", "x = 1")], [BASE, BASE], &[]), "");
}

#[test]
fn whatever_can_affect_other_tests_runs_them_all() {
    let patches = format!("import app\napp.x = 1\n{EDITED}");
    for edit in [
        ("conftest.py", EDITED),
        ("tests/helpers.py", "x = 1"),
        ("tests/data/a.json", "1"),
        ("pytest.ini", "[pytest]"),
        ("test_unreported.py", EDITED),
        (TEST_FILE, &patches),
        (TEST_FILE, "def test_a():\n    assert not use_old_rates()\n"),
    ] {
        assert_eq!(runs(&[], &[PRODUCT, edit], [BASE, BASE], &[BASE]), "all", "{edit:?}");
    }
    let edits = [PRODUCT, (TEST_FILE, EDITED)];
    let importer = [("tests/more.py", "from test_a import CASES")];
    assert_eq!(runs(&importer, &edits, [BASE, BASE], &[BASE]), "all");
    let with_new = format!("{BASE} test_new.py@test_a=ok");
    assert_eq!(runs(&[], &[PRODUCT, ("test_new.py", EDITED)], [BASE, &with_new], &[BASE]), "all");
    let tap = BASE.replace("pytest", "tap");
    assert_eq!(runs(&[], &edits, [&tap, &tap], &[&tap]), "all");
}

#[test]
fn a_partial_run_that_shows_anything_but_passes_is_followed_by_a_whole_one() {
    for answer in [
        "pytest exit-0 test_a=fail",
        "pytest exit-0 test_a=skip",
        "pytest exit-0 test_a=ok test_b.py@=fail",
        "pytest exit-0 test_a=ok cut-short",
        "pytest crash test_a=ok",
        "exit-0",
    ] {
        let edits = [PRODUCT, (TEST_FILE, EDITED)];
        assert_eq!(runs(&[], &edits, [BASE, BASE], &[answer, BASE]), "test_a all", "{answer}");
    }
}
