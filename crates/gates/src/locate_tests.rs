//! Tests of how a reported test is found in the source.

use super::*;
use crate::test_support::{Files, TestChange, python_tests, test_run};

/// Asserts where each test of `results` is found among `files`, as `PATH:LINE`.
#[track_caller]
fn check(files: Files, results: &TestResults, expected: &[&str]) {
    let change = TestChange::new(files, &[]);
    let tests = Vec::from_iter(results.tests.keys());
    let locations = locate_tests(&change.store, &change.head, results, &tests).unwrap();
    let found = locations.iter().map(|found| format!("{}:{}", found.path.display(), found.line));
    assert_eq!(Vec::from_iter(found), expected);
}

/// Results whose runner names no file, so that a test's scope is only a package or a class.
fn without_files(words: &str) -> TestResults {
    let mut results = test_run(words).results;
    for result in results.tests.values_mut() {
        result.file = None;
    }
    results
}

#[test]
fn a_test_is_found_in_its_reported_file_and_group() {
    let classes = "class A:\n    def test_x(self):\n        pass\nclass B:\n    def test_x(self):\n        pass\n";
    let files = [("test_a.py", classes), ("test_b.py", &python_tests(&["test_x"]))];
    let results =
        test_run("pytest A::test_x=ok B::test_x[1]=ok gone=ok test_b.py@test_x=ok").results;
    check(&files, &results, &["test_a.py:2", "test_a.py:5", "test_a.py:1", "test_b.py:1"]);
}

#[test]
fn a_go_test_is_found_only_in_its_own_package() {
    let test = "package p\n\nfunc TestA(t *testing.T) {}\n";
    let files = [("a/x_test.go", test), ("b/x_test.go", test)];
    check(&files, &without_files("go a@TestA=ok b@TestA=ok"), &["a/x_test.go:3", "b/x_test.go:3"]);
}

#[test]
fn a_class_name_tells_tests_of_one_name_apart() {
    let tests = python_tests(&["test_x"]);
    let files = [("a/test_one.py", &*tests), ("b/test_two.py", &tests)];
    let results = without_files("junit a.test_one@test_x=ok b.test_two@test_x=ok");
    check(&files, &results, &["a/test_one.py:1", "b/test_two.py:1"]);
}

#[test]
fn a_javascript_test_is_found_by_its_line_or_its_joined_title() {
    let text = "describe('cart', () => {\n  it('adds', () => {});\n  it(title, () => {});\n});\n";
    let mut by_line = test_run("jest a.test.js@computed=ok").results;
    by_line.tests.values_mut().next().unwrap().line = Some(3);
    check(&[("a.test.js", text)], &by_line, &["a.test.js:3"]);

    let mut joined = test_run("tap").results;
    joined.add(TestId::new("", "cart adds"), Default::default());
    check(&[("a.test.js", &text.replace("title", "'other'"))], &joined, &["a.test.js:2"]);
}

#[test]
fn a_computed_title_is_known_by_its_written_parts() {
    let text = "it('has ' + name + '!', () => { one(); });\nit('rejects ' + name, () => {});\n\
        it(first, () => {});\nit(second, () => { two(); });\n";
    let mut results = test_run("jest a.test.js@other=ok").results;
    let result = results.tests.values().next().unwrap().clone();
    results.add(TestId::new("a.test.js", "has GET!"), result);
    check(&[("a.test.js", text)], &results, &["a.test.js:1", "a.test.js:4"]);

    let change = TestChange::new(&[("a.test.js", text)], &[]);
    let other = TestId::new("a.test.js", "other");
    let sources = TestSources::load(&change.store, &change.head, &results, &[&other]).unwrap();
    assert_eq!(sources.find_all(&sources.tests(), &other), [2, 3]);
}

#[test]
fn a_test_in_another_language_is_searched_for_as_text() {
    let files = [("lib/a.rb", "rounds"), ("spec/a_spec.rb", "\nit 'rounds'"), ("t/basic.t", "ok")];
    let results = without_files("tap @=ok @missing=ok @rounds=ok @t/basic.t=ok");
    check(&files, &results, &[".:1", ".:1", "spec/a_spec.rb:2", "t/basic.t:1"]);
}
