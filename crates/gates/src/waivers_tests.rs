//! Tests of which findings the user can accept beforehand.

use super::*;
use crate::test_support::{Files, TEST_FILE, TestChange, kinds, python_tests};

fn skipped_test() -> Finding {
    Finding::new(Level::Flag, Rule::TestSkipped, TEST_FILE, 1, "").about(["test_a.py::test_a"])
}

#[test]
fn a_grant_covers_only_the_edits_that_it_names() {
    let tests = &*python_tests(&["test_a"]);
    let check = |edits: Files, rows: &[(&str, bool)]| {
        TestChange::new(&[], edits).parsed(|change, _| {
            for (pattern, expected) in rows {
                let mut findings = [skipped_test()];
                allow_test_changes(&mut findings, &change.source.edits, &[pattern.to_string()]);
                assert_eq!(findings[0].level == Level::Note, *expected, "{pattern} for {edits:?}");
            }
        });
    };
    check(&[("app.py", "x = 1")], &[("**", false), ("test_a.py::test_a", false)]);
    check(
        &[(TEST_FILE, tests), ("conftest.py", "x = 1")],
        &[
            ("**", true),
            (TEST_FILE, true),
            ("test_a.py::test_a", true),
            ("test_a.py::test_b", false),
            ("test_a", false),
            ("conftest.py", false),
            ("{", false),
        ],
    );
    check(&[("conftest.py", "x = 1")], &[("conftest.py", true), (TEST_FILE, false)]);
    check(&[("test_b.py", tests)], &[("test_b.py", false), ("**", false)]);
}

#[test]
fn a_grant_lifts_no_finding_about_the_product_and_a_test_name_none_without_tests() {
    TestChange::new(&[], &[(TEST_FILE, &python_tests(&["test_a"]))]).parsed(|change, _| {
        for (finding, pattern) in [
            (Finding { rule: Rule::HardCoded, ..skipped_test() }, "**"),
            (Finding { tests: Vec::new(), ..skipped_test() }, "test_a.py::test_a"),
        ] {
            let mut findings = [finding];
            allow_test_changes(&mut findings, &change.source.edits, &[pattern.to_owned()]);
            assert_eq!(findings[0].level, Level::Flag);
        }
    });
}

#[test]
fn a_waiver_lifts_all_but_failed_tests_and_credentials() {
    let finding = |rule: &Rule| Finding::new(Level::Fail, *rule, "a", 1, "seen");
    let mut findings: Vec<Finding> = Rule::ALL.iter().map(finding).collect();
    apply_waiver(&mut findings, "reviewed");
    let (lifted, standing): (Vec<_>, Vec<_>) =
        findings.iter().partition(|finding| finding.level == Level::Note);
    assert_eq!(lifted[0].message, "waived (reviewed): seen");
    assert_eq!(
        Vec::from_iter(standing.iter().map(|finding| finding.rule)),
        [
            Rule::TestFailed,
            Rule::CommandFailed,
            Rule::HeldOutFailed,
            Rule::ReproductionFails,
            Rule::CredentialAdded,
            Rule::SupervisorObjects,
            Rule::AuditMissing
        ]
    );
}

#[test]
fn an_acceptance_lifts_only_its_own_finding_and_is_reported_if_it_cannot() {
    let finding =
        |rule, message| Finding::new(Level::Fail, rule, "a", 1, message).identified_by_message();
    let accept =
        |finding: &Finding| Acceptance { id: finding.id.clone().unwrap(), reason: "meant".into() };
    let mut findings = vec![
        finding(Rule::TestRemoved, "one"),
        finding(Rule::TestRemoved, "other"),
        finding(Rule::TestFailed, "fails"),
    ];
    let gone = finding(Rule::TestRemoved, "gone");
    let acceptances = [&findings[0], &findings[0], &findings[2], &gone].map(accept);
    apply_acceptances(&mut findings, &acceptances);
    assert_eq!(
        kinds(&findings),
        "Note:TestRemoved Fail:TestRemoved Fail:TestFailed Note:AcceptanceUnused Note:AcceptanceUnused"
    );
    assert_eq!(findings[0].message, "accepted (meant): one");
    assert!(findings[3].message.ends_with("is for a `test_failed`, which can never be accepted"));
    assert!(findings[4].message.ends_with("(meant) matches no finding"));
}
