//! Tests of how a changed file gets its role.

use super::*;
use crate::test_support::{Files, TestChange};

/// Asserts the role and the path of the first changed file, when the test command is `command`.
#[track_caller]
fn check(command: &str, base: Files, edits: Files, expected: (FileRole, &str)) {
    let mut change = TestChange::new(base, edits);
    change.settings.test = Some(command.parse().unwrap());
    change.parsed(|change, _| {
        let edit = &change.source.edits[0];
        assert_eq!((edit.role, edit.path.to_str().unwrap()), expected);
    });
}

#[test]
fn a_file_is_read_under_the_name_of_a_link_that_makes_it_a_test_or_code() {
    let notes = [("a.txt", "x = 2")];
    check(
        "pytest",
        &[("a.txt", "x = 1"), ("test_a.py", "-> a.txt")],
        &notes,
        (FileRole::Test, "test_a.py"),
    );
    check("pytest", &[], &[notes[0], ("b.py", "-> a.txt")], (FileRole::Other, "b.py"));
    check("pytest", &[("b.txt", "-> a.txt")], &notes, (FileRole::Other, "a.txt"));
    check(
        "pytest",
        &[("tests/lib", "-> ../lib")],
        &[("lib/a.py", "x = 1")],
        (FileRole::Other, "lib/a.py"),
    );
    check(
        "pytest",
        &[("test_a.py", "-> a.py")],
        &[("a.py", "x = 1")],
        (FileRole::Test, "test_a.py"),
    );
}

#[test]
fn a_script_that_the_command_starts_belongs_to_the_tests() {
    check("sh go.sh", &[("go.sh", "true")], &[("go.sh", "false")], (FileRole::Harness, "go.sh"));
    check("pytest", &[("go.sh", "true")], &[("go.sh", "false")], (FileRole::Other, "go.sh"));
}

#[test]
fn data_is_a_fixture_if_only_tests_name_it() {
    let data = ("a.json", "1");
    let test = ("test_a.py", "load('a.json')");
    for (base, role) in [
        (&[data, test][..], FileRole::Fixture),
        (&[data, test, ("run.sh", "cat a.json")], FileRole::Fixture),
        (&[data, test, ("app.py", "load('a.json')")], FileRole::Other),
        (&[data], FileRole::Other),
        (&[test], FileRole::Other),
    ] {
        check("pytest", base, &[("a.json", "2")], (role, "a.json"));
    }
}

#[test]
fn data_that_the_command_is_given_is_a_fixture_only_beside_a_change_to_code() {
    let base = [("a.txt", "1"), ("b.txt", "1")];
    let code = ("main.py", "x = 1");
    check("jsonlint a.txt", &base, &[("a.txt", "2")], (FileRole::Other, "a.txt"));
    check(
        "jsonlint a.txt",
        &base,
        &[("a.txt", "2"), ("test_a.py", "x = 1")],
        (FileRole::Other, "a.txt"),
    );
    check("jsonlint a.txt", &base, &[("a.txt", "2"), code], (FileRole::Fixture, "a.txt"));
    check("jsonlint a.txt", &base, &[("b.txt", "2"), code], (FileRole::Other, "b.txt"));
}
