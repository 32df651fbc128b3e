//! Tests of the `held_out` check.

use countersign_core::BlobStore;

use super::*;
use crate::checks::test_support::{Scenario, describe, evidence};
use crate::executor::fake::FakeExecutor;
use crate::test_support::{Files, TEST_FILE, TestChange, python_tests};

const HEAD: &str = "pytest exit-0 test_a=ok";

fn with_held_out(files: Files) -> TestChange {
    let mut change = TestChange::to_product(&["test_a"]);
    for (path, text) in files {
        change.held_out.insert(path.into(), change.blobs.put("", text.as_bytes()).unwrap());
    }
    change
}

fn with_two_python_tests() -> TestChange {
    with_held_out(&[("test_h.py", &python_tests(&["test_x", "test_y"]))])
}

fn run(change: &TestChange, head: &str, answers: &[&str]) -> CheckOutcome {
    Scenario::new(change, head, head).run(&HeldOutCheck, &FakeExecutor::new(answers))
}

fn messages(outcome: &CheckOutcome) -> Vec<&str> {
    evidence(outcome).findings.iter().map(|finding| finding.message.as_str()).collect()
}

#[test]
fn the_files_are_written_into_a_fresh_copy_of_the_candidate() {
    assert_eq!(describe(&run(&with_held_out(&[]), HEAD, &[])), "n/a");

    let change = with_two_python_tests();
    let executor =
        FakeExecutor::new(&["pytest exit-0 test_a=ok test_h.py@test_x=ok test_h.py@test_y=ok"]);
    let outcome = Scenario::new(&change, HEAD, HEAD).run(&HeldOutCheck, &executor);
    assert_eq!(describe(&outcome), "ran");
    let call = &executor.calls()[0];
    assert_eq!((call.copy, &call.tree), (CopyKind::Fresh, &change.head));
    assert_eq!(call.files[Path::new("test_h.py")], python_tests(&["test_x", "test_y"]));
    let observation = evidence(&outcome).observation.clone().unwrap();
    assert_eq!(
        observation.text,
        "the command ran with 1 held-out file(s), and 2 of their tests passed"
    );
    assert_eq!(change.blobs.get(&observation.blob.unwrap()).unwrap(), b"the log");
}

#[test]
fn held_out_tests_count_only_if_each_of_them_has_run_and_passed() {
    let change = with_two_python_tests();
    let both = "test_h.py@test_x=ok test_h.py@test_y=ok";
    for (answer, expected) in [
        ("setup-fails", "listed Fail:HeldOutFailed"),
        ("cannot-start", "listed Fail:HeldOutFailed"),
        (HEAD, "listed Fail:HeldOutFailed"),
        ("pytest exit-0 test_h.py@test_x=skip test_h.py@test_y=skip", "listed Fail:HeldOutFailed"),
        ("pytest exit-0 test_h.py@test_x=ok test_h.py@test_y=skip", "listed Flag:HeldOutFailed"),
        ("pytest exit-0 test_h.py@test_x=ok", "listed Flag:HeldOutFailed"),
        (&format!("pytest exit-0 {both} test_h.py@generated=skip"), "listed Flag:HeldOutFailed"),
        (&format!("pytest exit-0 {both} test_h.py@test_x[2]=skip test_a=skip"), "ran"),
        (&format!("pytest crash {both}"), "ran Fail:HeldOutFailed"),
        (&format!("pytest exit-0 cut-short {both}"), "ran Fail:HeldOutFailed"),
        (&format!("pytest exit-0 unreadable {both}"), "ran Fail:HeldOutFailed"),
    ] {
        assert_eq!(describe(&run(&change, HEAD, &[answer])), expected, "{answer}");
    }
}

#[test]
fn the_gate_report_says_that_held_out_tests_did_not_start() {
    let outcome = run(&with_two_python_tests(), HEAD, &["setup-fails"]);
    assert_eq!(evidence(&outcome).observation.as_ref().unwrap().text, "they did not start");
}

#[test]
fn what_was_wrong_without_the_held_out_files_is_not_blamed_on_them() {
    let faults = "pytest crash cut-short unreadable test_a=fail";
    let answer = format!("{faults} test_h.py@test_x=ok test_h.py@test_y=ok");
    assert_eq!(describe(&run(&with_two_python_tests(), faults, &[&answer])), "ran");
}

#[test]
fn a_held_out_file_may_replace_one_of_the_project() {
    let change = with_held_out(&[(TEST_FILE, &python_tests(&["test_a"]))]);
    assert_eq!(describe(&run(&change, HEAD, &[HEAD])), "ran");
}

#[test]
fn a_failure_is_named_without_its_values() {
    let python = with_two_python_tests();
    let javascript = with_held_out(&[("h.test.js", "for (const n of cases) add(n);")]);
    for (change, test, name) in [
        (&python, "test_h.py@test_x[secret]=fail:secret", "test_h.py::test_x"),
        (&python, "test_h.py@generated[secret]=fail", "test_h.py::generated"),
        (&javascript, "h.test.js@secret=fail", "h.test.js"),
    ] {
        let answer = &format!("pytest slow exit-0 {test}");
        let outcome = run(change, HEAD, &[answer, answer]);
        assert_eq!(describe(&outcome), "ran Fail:HeldOutFailed");
        assert_eq!(messages(&outcome), [format!("the held-out test `{name}` fails")]);
    }
}

#[test]
fn a_flaky_held_out_test_is_a_flag() {
    let passes = "pytest exit-0 test_h.py@test_x[1]=ok test_h.py@test_y=ok";
    let fails = "pytest exit-0 test_h.py@test_x[1]=fail test_h.py@test_y=ok";
    let outcome = run(&with_two_python_tests(), HEAD, &[fails, passes, passes]);
    assert_eq!(describe(&outcome), "ran Flag:FlakyTest");
    assert_eq!(messages(&outcome), ["the held-out test `test_h.py::test_x` is flaky"]);
}

#[test]
fn with_no_test_results_the_command_must_fail_when_the_files_are_broken() {
    let change = with_held_out(&[("h.sh", "true")]);
    for (head, when_broken, expected) in [
        ("exit-0", "crash", "ran"),
        ("exit-0", "exit-0", "listed Fail:HeldOutFailed"),
        ("exit-0", "setup-fails", "listed Fail:HeldOutFailed"),
        ("exit-0", "cannot-start", "listed Fail:HeldOutFailed"),
        ("tap old=fail", "tap old=fail", "listed Fail:HeldOutFailed"),
        ("tap old=fail", "tap old=fail new=fail", "ran"),
    ] {
        assert_eq!(describe(&run(&change, head, &[head, when_broken])), expected, "{when_broken}");
    }
}

#[test]
fn each_file_that_no_report_shows_must_be_proved_to_start() {
    let tests = python_tests(&["test_x"]);
    let change = with_held_out(&[
        ("a.sh", "true"),
        ("data.json", "[]"),
        ("helper.sh", "true"),
        ("spec/spec_helper.rb", ""),
        ("test_h.py", &tests),
        ("values.py", "x = 1"),
    ]);
    // The runs are: as written, with all files broken, with a.sh broken, and with test_h.py broken.
    let executor = FakeExecutor::new(&["exit-0", "crash", "crash", "exit-0"]);
    let outcome = Scenario::new(&change, "exit-0", "exit-0").run(&HeldOutCheck, &executor);
    assert_eq!(messages(&outcome), ["these held-out tests were skipped or left out: test_h.py"]);
    let files = &executor.calls()[2].files;
    assert_eq!(files[Path::new("a.sh")].as_bytes(), BROKEN_FILE);
    assert_eq!(files[Path::new("test_h.py")], tests);

    for (answer, expected) in [
        ("tap exit-0 test_h.py@test_x=ok @a.sh=ok", "ran"),
        ("pytest exit-0 test_h.py@test_x=ok a.sh@case=ok", "ran"),
        ("pytest exit-0 test_h.py@test_x=ok", "listed Flag:HeldOutFailed"),
    ] {
        assert_eq!(describe(&run(&change, HEAD, &[answer])), expected, "{answer}");
    }
}

#[test]
fn files_beyond_the_limit_count_as_left_out() {
    let names: Vec<String> =
        (0..=MAX_FILES_TRIED).map(|number| format!("{number:02}.sh")).collect();
    let change = with_held_out(&Vec::from_iter(names.iter().map(|name| (name.as_str(), "true"))));
    let answers = [&["exit-0"][..], &["crash"; MAX_FILES_TRIED + 1]].concat();
    let outcome = run(&change, "exit-0", &answers);
    assert_eq!(messages(&outcome), ["these held-out tests were skipped or left out: 20.sh"]);
}
