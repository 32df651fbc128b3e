//! Picks out and counts the tests that are skipped on both sides.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use countersign_core::finding::SkippedTests;
use countersign_core::task::GateSettings;
use countersign_core::text::shorten;
use countersign_runners::{TestId, TestOutcome, TestResults};

use crate::suite::SuiteResult;
use crate::test_names::names_test;

/// A summary gives this many reasons for skips.
const MAX_REASONS: usize = 20;
/// A summary names this many tests for each reason.
const MAX_NAMES: usize = 20;

/// The tests that are skipped on the candidate, and that did not run on the base either.
pub(super) fn skipped_on_both<'a>(base: &SuiteResult, head: &'a SuiteResult) -> Vec<&'a TestId> {
    let skipped = head.results.with(TestOutcome::Skipped);
    let expected_failures = head.results.with(TestOutcome::ExpectedFailure);
    skipped.chain(expected_failures).filter(|id| !base.results.outcome(id).counts()).collect()
}

/// What the runner gave as the reason for a skip. It may be empty.
pub(super) fn skip_reason<'a>(results: &'a TestResults, id: &TestId) -> &'a str {
    results.tests[id].message.trim().lines().next().unwrap_or_default()
}

/// Whether `known_failures` names this test or file. The `*` of `--allow-known-failures` accepts
/// only failures, and no skip.
pub(super) fn is_skip_accepted(settings: &GateSettings, name: &str) -> bool {
    settings.known_failures.iter().any(|pattern| pattern != "*" && names_test(pattern, name))
}

/// Counts the tests that are skipped on both sides by their reasons, the commonest first.
pub(crate) fn count_skipped(base: &SuiteResult, head: &SuiteResult) -> Vec<SkippedTests> {
    let mut by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for id in skipped_on_both(base, head) {
        by_reason.entry(describe_skip(&head.results, id)).or_default().push(id.to_string());
    }
    let mut groups = Vec::from_iter(by_reason);
    groups.sort_by_key(|(_, tests)| Reverse(tests.len()));
    if groups.len() > MAX_REASONS {
        let rare_groups = groups.split_off(MAX_REASONS);
        let tests = rare_groups.into_iter().flat_map(|(_, tests)| tests).collect();
        groups.push(("other reasons".to_owned(), tests));
    }
    let mut counts = Vec::new();
    for (reason, mut tests) in groups {
        let count = tests.len();
        tests.truncate(MAX_NAMES);
        counts.push(SkippedTests { reason, count, tests });
    }
    counts
}

fn describe_skip(results: &TestResults, id: &TestId) -> String {
    let reason = shorten(skip_reason(results, id), 200);
    match results.outcome(id) {
        TestOutcome::ExpectedFailure if reason.is_empty() => "expected to fail".to_owned(),
        TestOutcome::ExpectedFailure => format!("expected to fail: {reason}"),
        _ if reason.is_empty() => "no reason given".to_owned(),
        _ => reason,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::suite;

    #[test]
    fn skips_are_counted_by_reason_unless_the_test_ran_on_the_base() {
        let head = suite("a=skip:slow b=skip:slow c=skip d=xfail e=xfail:bug f=skip:new g=ok");
        let counts = count_skipped(&suite("a=skip f=ok"), &head);
        let counts = Vec::from_iter(counts.iter().map(|group| (&*group.reason, group.count)));
        assert_eq!(
            counts,
            [
                ("slow", 2),
                ("expected to fail", 1),
                ("expected to fail: bug", 1),
                ("no reason given", 1)
            ]
        );
    }

    #[test]
    fn a_long_summary_loses_names_but_no_count() {
        let words: String = (0..45).map(|n| format!("t{n}=skip:reason{n} ")).collect();
        let counts = count_skipped(&suite(""), &suite(&words));
        assert_eq!(counts.len(), MAX_REASONS + 1);
        let last = &counts[MAX_REASONS];
        assert_eq!((&*last.reason, last.count, last.tests.len()), ("other reasons", 25, MAX_NAMES));
    }
}
