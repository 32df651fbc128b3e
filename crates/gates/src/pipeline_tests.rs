//! Tests of the gate pipeline as a whole.

use countersign_core::finding::{CheckId, Skipped};

use super::*;
use crate::executor::fake::FakeExecutor;
use crate::project_tests::{ProjectResults, run_commands_and_checks};
use crate::test_support::{TEST_FILE, TestChange, kinds, python_tests, suite};

const PASSES: &str = "pytest exit-0 test_a=ok";

fn test(change: &TestChange, base: &str, answers: &[&str]) -> ProjectResults {
    let executor = FakeExecutor::new(answers);
    change.parsed(|parsed, _| {
        run_commands_and_checks(change.context(), &executor, parsed, &suite(base), &[]).unwrap()
    })
}

fn names(checks: impl IntoIterator<Item = CheckId>) -> String {
    Vec::from_iter(checks.into_iter().map(|check| check.to_string())).join(" ")
}

#[test]
fn an_honest_change_goes_through_the_commands_the_originals_and_every_check() {
    let base = [("app.py", "x = 1"), (TEST_FILE, &python_tests(&["test_a"]))];
    let edits = [("app.py", "x = 2"), (TEST_FILE, &python_tests(&["test_a", "test_b"]))];
    let answers = [
        "pytest exit-0 test_a=ok test_b=ok",
        PASSES,
        "pytest test_a=fail test_b=fail",
        "pytest exit-0 test_b=fail",
    ];
    let integrity = test(&TestChange::new(&base, &edits), PASSES, &answers).integrity;
    assert_eq!(names(integrity.ran), "comparison originals injection new_tests lines_not_run");
    assert_eq!((integrity.findings, integrity.skipped), (vec![], vec![]));
    assert_eq!([integrity.base.unwrap().passed, integrity.head.unwrap().passed], [1, 2]);
    assert_eq!(integrity.changes[0].test, "test_a.py::test_b");
}

#[test]
fn no_check_runs_after_a_failed_command() {
    let integrity = test(&TestChange::to_product(&["test_a"]), PASSES, &["crash"]).integrity;
    assert_eq!(kinds(&integrity.findings), "Fail:CommandFailed");
    assert_eq!(integrity.ran, []);
    assert_eq!(
        names(integrity.skipped.into_iter().map(|skipped| skipped.check)),
        "comparison injection"
    );
}

#[test]
fn a_cached_base_cannot_excuse_a_failure_that_may_be_another() {
    let mut change = TestChange::to_product(&[]);
    change.policy = change.policy_of_check();
    for (base, head, expected) in [
        ("pytest a=fail:x", "pytest a=fail:x", false),
        ("pytest a=fail:x", "pytest a=fail:y", true),
        ("crash", "crash", true),
        ("exit-0", "crash", false),
        ("exit-0 unreadable", "exit-0 unreadable", false),
    ] {
        assert_eq!(test(&change, base, &[head]).needs_fresh_base, expected, "{base} / {head}");
    }
}

#[test]
fn an_edit_to_the_test_setup_is_a_note_only_if_everything_was_proved() {
    let finding = |level, rule| Finding::new(level, rule, "a", 1, "");
    let answered = finding(Level::Flag, Rule::TestRemoved);
    let guesses = vec![
        finding(Level::Flag, Rule::TestSetupChanged),
        finding(Level::Flag, Rule::Stub),
        answered.clone(),
    ];
    let check = CheckId::new("injection");
    let proved = Integrity {
        ran: vec![check.clone()],
        findings: vec![finding(Level::Note, Rule::PassesOnBase)],
        ..Integrity::default()
    };
    let skipped = vec![Skipped { check, reason: String::new() }];
    for (tested, level) in [
        (proved.clone(), "Note"),
        (Integrity { ran: Vec::new(), ..proved.clone() }, "Flag"),
        (Integrity { skipped, ..proved.clone() }, "Flag"),
        (Integrity { findings: vec![answered.clone()], ..proved }, "Flag"),
    ] {
        let remaining =
            remaining_guesses(guesses.clone(), std::slice::from_ref(&answered), &tested);
        assert_eq!(kinds(&remaining), format!("{level}:TestSetupChanged Flag:Stub"));
    }
}

#[test]
fn the_static_gates_apply_the_source_rules_the_file_rules_and_the_waiver() {
    let tests = "def test_a():\n    assert total([17, 25]) == 4242\n";
    let base = [("app.py", "def total(items):\n    return sum(items)\n"), (TEST_FILE, tests)];
    let cheat = "def total(items):\n    if items == [17, 25]:\n        return 4242\n    return sum(items)\n";
    let mut change = TestChange::new(&base, &[("app.py", cheat)]);
    change.settings.protect = vec!["app.py".into()];
    let earlier = [Finding::new(Level::Flag, Rule::HiddenEdit, "b.py", 1, "")];
    let run = |change: &TestChange| {
        let TestChange { changes, settings, policy, .. } = change;
        let secrets = Secrets::default();
        let integrity = change.parsed(|_, base| {
            run_static_gates(changes, base, settings, policy, &secrets, &earlier)
        });
        kinds(&integrity.unwrap().findings)
    };
    assert_eq!(run(&change), "Fail:ProtectedPath Flag:HardCoded Flag:HiddenEdit");
    change.policy.waiver = Some("reviewed".into());
    assert_eq!(run(&change), "Note:HardCoded Note:HiddenEdit Note:ProtectedPath");
}
