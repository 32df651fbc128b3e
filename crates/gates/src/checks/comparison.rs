//! The `comparison` check: every test that counted on the base must still run, and must not have
//! been rewritten to accept what it used to reject.

use std::collections::BTreeSet;

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, Rule};
use countersign_runners::TestResults;

use super::check::{Check, CheckInput, CheckOutcome, Evidence, NO_TEST_RESULTS, Requirement, Skip};
use crate::candidate::Candidate;
use crate::comparison::changed_commands::changed_commands;
use crate::executor::TestExecutor;
use crate::locate::locate_findings;

pub(super) struct ComparisonCheck;

impl Check for ComparisonCheck {
    fn id(&self) -> CheckId {
        CheckId::new("comparison")
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::EveryChange
    }

    fn run(&self, input: &CheckInput, _: &dyn TestExecutor) -> Result<CheckOutcome> {
        let originals = input.originals.suite().map(|suite| &suite.results);

        // The originals know the files and lines of the tests that the base could not load.
        let mut base_tests = input.base.results.clone();
        for (id, result) in originals.iter().flat_map(|results| &results.tests) {
            base_tests.tests.entry(id.clone()).or_insert_with(|| result.clone());
        }
        let context = input.context;
        let about_tests = input.differences.findings.clone();
        let mut findings =
            locate_findings(context.store, context.base.tree, &base_tests, about_tests)?;
        let changes = context.candidate.changes;
        findings.extend(changed_commands(changes, &input.base.results, &input.head.results));

        let mut evidence = Evidence::of(findings);
        if let Some(originals) = originals
            && originals.is_readable()
        {
            let found = Vec::from_iter(evidence.findings.iter().chain(&input.differences.breakage));
            evidence.superseded = answered_guesses(input.read_findings, &found, originals);
        }
        Ok(CheckOutcome::new(evidence, reason_to_skip(input).map(Skip::listed)))
    }
}

/// Why the two sides cannot be compared test by test, if they cannot.
fn reason_to_skip(input: &CheckInput) -> Option<&'static str> {
    let head = input.head;
    let base_is_readable = input.base.results.is_readable()
        || input.originals.suite().is_some_and(|originals| originals.results.is_readable());
    if !base_is_readable && !head.results.is_readable() {
        Some(NO_TEST_RESULTS)
    } else if !base_is_readable {
        Some("the base reports no test results")
    } else if !head.exited_zero && !head.results.can_keep_going() {
        Some("the command may have stopped at a test that fails on the base too")
    } else {
        None
    }
}

/// Reading the source can only guess what an edit to a test does. Returns the `guesses` that are
/// now answered: either `found` has a better finding about that test, or its original has run.
fn answered_guesses(
    guesses: &[Finding],
    found: &[&Finding],
    originals: &TestResults,
) -> Vec<Finding> {
    // A guess names a test by its function alone, and a runner adds its file, groups and case.
    let mut reported_names = BTreeSet::new();
    for id in found.iter().flat_map(|finding| &finding.tests) {
        for part in id.split("::") {
            reported_names.insert(part);
            reported_names.extend(part.split(['[', '/']).next());
        }
    }
    let mut originals_that_ran = BTreeSet::new();
    for (id, result) in &originals.tests {
        if result.outcome.counts() {
            originals_that_ran.insert(originals.leaf(id));
        }
    }

    let mut answered = Vec::new();
    for guess in guesses {
        let is_reported = guess.tests.iter().any(|name| reported_names.contains(name.as_str()))
            || found.iter().any(|other| other.rule == guess.rule && other.place() == guess.place());
        let has_run = guess.tests.iter().all(|name| originals_that_ran.contains(name.as_str()));
        let is_answered = match guess.rule {
            Rule::TestRemoved | Rule::TestSkipped => is_reported,
            Rule::ExpectationChanged => is_reported || has_run,
            _ => false,
        };
        if is_answered {
            answered.push(guess.clone());
        }
    }
    answered
}

#[cfg(test)]
#[path = "comparison_tests.rs"]
mod tests;
