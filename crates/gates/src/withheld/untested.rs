//! Reports the tests that judged neither side: those that fail on both, and those that are
//! skipped on both.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use countersign_core::Result;
use countersign_core::finding::{Finding, Level, Rule, SkippedTests};
use countersign_core::text::{list, shorten};
use countersign_files::normalize;
use countersign_runners::{TestId, TestOutcome, TestResults};

use super::{Cause, Contexts, Withheld, accepts_skip};
use crate::executor::sandboxed::SandboxExecutor;
use crate::locate::{Location, locate_tests};
use crate::suite::{SuiteResult, failure_reason};
use crate::tree::Tree;

/// A summary gives this many reasons for skips, and names this many tests for each.
const MAX_REASONS: usize = 20;
const MAX_NAMES: usize = 20;
/// Source code is read for this many skipped or failing tests. For more, what the runner said counts.
const MAX_READ: usize = 400;

/// The tests that are skipped on the candidate, and that did not run on the base either.
fn skipped_on_both<'a>(base: &SuiteResult, head: &'a SuiteResult) -> Vec<&'a TestId> {
    let skipped = head
        .results
        .with(TestOutcome::Skipped)
        .chain(head.results.with(TestOutcome::ExpectedFailure));
    skipped.filter(|id| !base.results.outcome(id).counts()).collect()
}

/// What the runner gave as the reason for a skip. It may be empty.
fn skip_reason<'a>(results: &'a TestResults, id: &TestId) -> &'a str {
    results.tests[id].message.trim().lines().next().unwrap_or_default()
}

/// Counts the tests that are skipped on both sides by their reasons, the commonest first.
pub(crate) fn count_skipped(base: &SuiteResult, head: &SuiteResult) -> Vec<SkippedTests> {
    let mut by_reason: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for id in skipped_on_both(base, head) {
        let is_expected = head.results.outcome(id) == TestOutcome::ExpectedFailure;
        let reason = match (shorten(skip_reason(&head.results, id), 200), is_expected) {
            (reason, false) if reason.is_empty() => "no reason given".to_owned(),
            (reason, true) if reason.is_empty() => "expected to fail".to_owned(),
            (reason, false) => reason,
            (reason, true) => format!("expected to fail: {reason}"),
        };
        by_reason.entry(reason).or_default().push(id.to_string());
    }
    let mut groups = Vec::from_iter(by_reason);
    groups.sort_by_key(|(_, tests)| std::cmp::Reverse(tests.len()));
    if groups.len() > MAX_REASONS {
        let rest = groups.split_off(MAX_REASONS).into_iter().flat_map(|(_, tests)| tests).collect();
        groups.push(("other reasons".to_owned(), rest));
    }
    let mut counts = Vec::new();
    for (reason, mut tests) in groups {
        let count = tests.len();
        tests.truncate(MAX_NAMES);
        counts.push(SkippedTests { reason, count, tests });
    }
    counts
}

/// A reported test, with where it is written.
struct Placed<'a> {
    id: &'a TestId,
    location: Location,
}

/// One flag for each cause that kept tests from judging the change. `failing` are the tests
/// that fail on both sides and that the user has not accepted.
pub(super) fn untested_tests(
    executor: &SandboxExecutor,
    tree: &Tree,
    base: &SuiteResult,
    head: &SuiteResult,
    failing: &[TestId],
) -> Result<Vec<Finding>> {
    let skipped = skipped_on_both(base, head);
    if skipped.is_empty() && failing.is_empty() {
        return Ok(Vec::new());
    }
    let withheld = Withheld::new(executor, tree)?;
    let mut contexts = Contexts::new(tree);
    let file_of =
        |location: &Location| normalize(&executor.store.source().prefix.join(&location.path));

    let mut failing_by_cause: BTreeMap<Option<Cause>, Vec<Placed>> = BTreeMap::new();
    for (number, test) in placed(tree, head, failing.iter().collect())?.into_iter().enumerate() {
        let mut cause = None;
        if number < MAX_READ {
            let code = contexts.of_test(&file_of(&test.location), test.location.line)?;
            cause = withheld.cause(&head.results.tests[test.id].message, &code)?;
        }
        failing_by_cause.entry(cause).or_default().push(test);
    }

    // Tests of one file with one reason are skipped by the same code.
    let mut causes: BTreeMap<(&str, &str, u32), Option<Cause>> = BTreeMap::new();
    let mut skipped_by_cause: BTreeMap<Cause, Vec<Placed>> = BTreeMap::new();
    let skipped = skipped
        .into_iter()
        .filter(|id| !accepts_skip(executor.launcher.settings, &id.to_string()))
        .collect();
    for test in placed(tree, head, skipped)? {
        let reason = skip_reason(&head.results, test.id);
        let own_line =
            if reason.is_empty() && causes.len() < MAX_READ { test.location.line } else { 0 };
        let key = (test.id.scope.as_str(), reason, own_line);
        let cause = match causes.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let code =
                    contexts.of_skip(&file_of(&test.location), test.location.line, reason)?;
                unknown.insert(withheld.cause_of_skip(reason, &code)?)
            }
        };
        if let Some(cause) = cause.clone() {
            skipped_by_cause.entry(cause).or_default().push(test);
        }
    }

    let mut findings = Vec::new();
    for (cause, tests) in failing_by_cause {
        findings.push(failing_on_both_sides(&tests, cause, &head.results));
    }
    for (cause, tests) in skipped_by_cause {
        let message = format!(
            "{} skipped with the change and did not run on the base, probably because {}",
            subject(&tests, "is", "are"),
            cause.what
        );
        findings.push(flag(&tests, message, cause.setting));
    }
    Ok(findings)
}

/// Corrects the advice for each command that fails on both sides, if its output names something
/// that is withheld.
pub(crate) fn explain_failed_commands(
    executor: &SandboxExecutor,
    tree: &Tree,
    findings: &mut [Finding],
) -> Result<()> {
    for finding in findings {
        if finding.rule != Rule::CommandFailed || finding.level != Level::Flag {
            continue;
        }
        if let Some(cause) = Withheld::new(executor, tree)?.cause(&finding.message, "")? {
            finding.correction = format!("It may fail because {}. {}", cause.what, cause.setting);
        }
    }
    Ok(())
}

fn placed<'a>(tree: &Tree, suite: &SuiteResult, tests: Vec<&'a TestId>) -> Result<Vec<Placed<'a>>> {
    let locations = locate_tests(tree.store, tree.oid, &suite.results, &tests)?;
    Ok(tests.into_iter().zip(locations).map(|(id, location)| Placed { id, location }).collect())
}

/// The tests' names, with the verb for one test or for several.
fn subject(tests: &[Placed], singular: &str, plural: &str) -> String {
    let names = list(tests.iter().map(|test| format!("`{}`", test.id)), 10);
    format!("{names} {}", if tests.len() == 1 { singular } else { plural })
}

/// A flag about all of `tests`, at the place of the first.
fn flag(tests: &[Placed], message: String, correction: String) -> Finding {
    let Location { path, line } = &tests[0].location;
    let finding = Finding::new(Level::Flag, Rule::Untested, path.display(), *line, message);
    finding.with_correction(correction).about(tests.iter().map(|test| test.id))
}

fn failing_on_both_sides(tests: &[Placed], cause: Option<Cause>, results: &TestResults) -> Finding {
    let what = format!("{} on the base too, which guards nothing", subject(tests, "fails", "fail"));
    let why = failure_reason(results, tests[0].id);
    match cause {
        Some(cause) => {
            flag(tests, format!("{what}, probably because {}{why}", cause.what), cause.setting)
        }
        None => {
            let correction = format!(
                "Fix the cause, or accept it: set `known_failures = [{:?}]` in countersign.toml, or \
                 pass --allow-known-failures.",
                tests[0].id.to_string()
            );
            flag(tests, format!("{what}{why}"), correction)
        }
    }
}
