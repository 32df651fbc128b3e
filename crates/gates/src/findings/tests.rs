//! Tests of the findings' ids, and of how findings are joined.

use countersign_core::FindingId;
use countersign_core::finding::{Level, Rule};
use countersign_sandbox::Secrets;

use super::*;
use crate::pipeline::run_static_gates;
use crate::test_support::{Files, TEST_FILE, TestChange};

const TESTS: &str = "from app import f\n\ndef test_a():\n    assert f(7) == 490\n\n\
                     def test_b():\n    assert f(3) == 9\n";

/// The ids of what reading the change finds under `rule`. Its `ci.sh` is protected.
fn read_ids(base: Files, edits: Files, rule: Rule) -> Vec<FindingId> {
    let mut change = TestChange::new(base, edits);
    change.settings.protect = vec!["ci.sh".into()];
    let TestChange { changes, settings, policy, .. } = &change;
    let integrity = change.parsed(|_, base| {
        run_static_gates(changes, base, settings, policy, &Secrets::default(), &[]).unwrap()
    });
    let findings = integrity.findings.into_iter().filter(|finding| finding.rule == rule);
    let ids = Vec::from_iter(findings.map(|finding| finding.id.unwrap()));
    assert!(!ids.is_empty(), "{edits:?}");
    ids
}

/// Finishes an `expectation_changed` for each original that fails, given by its name, its line and
/// its failure.
fn finish(old: &str, new: &str, failures: &[(&str, u32, &str)]) -> Vec<Finding> {
    let change = TestChange::new(&[(TEST_FILE, old)], &[(TEST_FILE, new)]);
    let findings = failures.iter().map(|(name, line, failure)| {
        let message = format!("`{name}` fails on the new code: {failure}");
        Finding::new(Level::Flag, Rule::ExpectationChanged, TEST_FILE, *line, message)
            .about([format!("{TEST_FILE}::{name}")])
    });
    change.parsed(|parsed, _| {
        let base = TestResults::default();
        finish_findings(findings.collect(), parsed, &base, &change.settings, &change.policy)
    })
}

#[test]
fn the_id_of_an_edited_test_follows_that_test_alone() {
    let edited = TESTS.replace("490", "480");
    let id = |old: &str, new: &str, line, failure: &str| {
        finish(old, new, &[("test_a", line, failure)]).remove(0).id.unwrap()
    };
    let failure = "a.py:4: 480 != 490 in <F at 0x7f0011223344>";
    let first = id(TESTS, &edited, 3, failure);

    let moved = |text: &str| format!("import os\n\n{text}");
    let moved_failure = "a.py:6: 480 != 490 in <F at 0x7f0055667788>";
    assert_eq!(first, id(&moved(TESTS), &moved(&edited), 5, moved_failure));
    assert_eq!(first, id(TESTS, &edited.replace("f(3) == 9", "f(4) == 16"), 3, failure));

    assert_ne!(first, id(TESTS, &edited, 3, &failure.replace("480", "470")));
    assert_ne!(first, id(TESTS, &edited.replace("480", "480 or 1"), 3, failure));
    assert_ne!(first, id(TESTS, &edited.replace("from app", "from fake"), 3, failure));
}

#[test]
fn the_id_of_flagged_code_follows_its_function_and_a_copy_has_another() {
    let function = "def f():\n    return os.environ.get('PYTEST_CURRENT_TEST')\n";
    let ids =
        |text: &str| read_ids(&[("b.py", "x = 1")], &[("app.py", text)], Rule::RunnerDetected);
    let first = ids(function);
    assert_eq!(first, ids(&format!("x = 1\n\n{function}\ndef g():\n    return 2\n")));
    assert_ne!(first, ids(&function.replace("    return", "    cheat()\n    return")));
    let twice = ids(&function.repeat(2));
    assert!(twice.len() == 2 && twice[0] != twice[1]);
}

#[test]
fn the_id_of_a_changed_file_follows_the_edit_and_its_place() {
    let ids =
        |old: &str, new: &str| read_ids(&[("ci.sh", old)], &[("ci.sh", new)], Rule::ProtectedPath);
    let old = "a\nb\na\nb\nc\n";
    let first = ids(old, "a\nb\na\nexit\nb\nc\n");
    assert_eq!(first, ids(&format!("top\n{old}end\n"), "top\na\nb\na\nexit\nb\nc\nend\n"));
    assert_ne!(first, ids(old, "a\nexit\nb\na\nb\nc\n"));
    assert_ne!(first, ids(old, "a\nb\na\nexit\nb\nc\nmore\n"));
}

#[test]
fn the_cases_of_a_test_are_one_item_with_their_values() {
    let old = "@parametrize('n, m', [(1, 2), (3, 4)])\ndef test_a(n, m):\n    assert f(n) == m\n";
    let new = old.replace("2)", "5)").replace("(3, 4)", "(7, 8)");
    let failures = [("test_a[1-2]", 2, "assert 5 == 2"), ("test_a[3-4]", 2, "assert 6 == 4")];
    let [item] = &finish(old, &new, &failures)[..] else { panic!("not one item") };
    assert_eq!(
        item.message,
        "this behaviour was `2`, and is now `5`; was `4`, and is now `6`\n\
         `test_a[1-2]` fails on the new code: assert 5 == 2\n\
         `test_a[3-4]` fails on the new code: assert 6 == 4\n\
         the edit changes `3` to `7`, `4` to `8`"
    );
    assert_eq!(item.tests.len(), 2);
    assert_ne!(item.id, finish(old, &new, &failures[..1])[0].id);
}

#[test]
fn tests_are_one_item_only_if_the_same_distinctive_value_changes_in_them() {
    for (a, b, items) in [
        (["'No END at 7'", "'No end at 7'"], ["'No END at 12'", "'No end at 12'"], 1),
        (["490", "480"], ["490", "470"], 2),
        (["True", "False"], ["True", "False"], 2),
    ] {
        let text = |side: usize| {
            TESTS
                .replace("== 490", &format!("is {}", a[side]))
                .replace("== 9", &format!("is {}", b[side]))
        };
        let failures = [("test_a", 3, "no"), ("test_b", 6, "no")];
        assert_eq!(finish(&text(0), &text(1), &failures).len(), items, "{a:?}");
    }
}
