//! Runs the checks, and is the one place that turns their outcomes into what a verdict rests on:
//! findings, and the lists of the checks that ran and that were skipped.

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, Integrity, Level, Rule, Skipped};
use countersign_core::gate::Observation;
use countersign_core::proof::Proof;
use countersign_runners::MeasuredLines;

use super::check::{Check, CheckInput, CheckOutcome, Requirement, Skip};
use crate::candidate::Candidate;
use crate::executor::TestExecutor;

/// The outcomes of all the checks on one project, added up.
#[derive(Debug, Default)]
pub(crate) struct CheckResults {
    pub(crate) integrity: Integrity,
    /// The checks' statements for the gate report.
    pub(crate) observations: Vec<Observation>,
    /// Findings from reading the change that are no longer to be reported.
    pub(crate) superseded: Vec<Finding>,
    pub(crate) lines: MeasuredLines,
}

/// Why no check can start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Obstacle {
    /// There is no test command, or the setup command failed before it.
    TestsDidNotRun,
    CommandFailed,
}

/// Runs each of `checks` in turn.
pub(crate) fn run_checks(
    checks: &[&dyn Check],
    input: &CheckInput,
    executor: &dyn TestExecutor,
) -> Result<CheckResults> {
    let mut results = CheckResults::default();
    for check in checks {
        let outcome = check.run(input, executor);
        // Even after an error, nothing that a check put in the fresh copy may stay on the disk.
        executor.remove_fresh_copy()?;
        record_outcome(&mut results, check.id(), outcome?);
    }
    Ok(results)
}

/// Lists as skipped those of `checks` that the user counts on, and that cannot start.
pub(crate) fn skip_checks(
    checks: &[&dyn Check],
    candidate: &Candidate,
    obstacle: Obstacle,
) -> CheckResults {
    let reason = match obstacle {
        Obstacle::TestsDidNotRun => "the test command did not run",
        Obstacle::CommandFailed => "a command fails",
    };
    let mut results = CheckResults::default();
    for check in checks {
        let is_counted_on = match check.requirement(candidate) {
            Requirement::Requested => true,
            Requirement::EveryChange => obstacle == Obstacle::CommandFailed,
            Requirement::SomeChanges => false,
        };
        if is_counted_on {
            record_outcome(&mut results, check.id(), CheckOutcome::skipped(Skip::listed(reason)));
        }
    }
    results
}

/// Adds one check's outcome. A check is listed as run only if all of it was made.
pub(crate) fn record_outcome(results: &mut CheckResults, check: CheckId, outcome: CheckOutcome) {
    let integrity = &mut results.integrity;
    let evidence = match outcome {
        CheckOutcome::NotApplicable => {
            tracing::debug!(%check, "the check does not apply");
            return;
        }
        CheckOutcome::Ran(evidence) => {
            tracing::debug!(%check, findings = evidence.findings.len(), "the check has run");
            integrity.ran.push(check);
            evidence
        }
        CheckOutcome::Skipped { skip: Skip::Listed { reason }, evidence } => {
            tracing::debug!(%check, "the check was skipped");
            integrity.skipped.push(Skipped { check, reason });
            evidence
        }
        CheckOutcome::Skipped { skip: Skip::Flagged { reason, correction }, evidence } => {
            tracing::debug!(%check, "the check was skipped, and that is flagged");
            let skipped = Skipped { check, reason };
            let flag = Finding::new(Level::Flag, Rule::Untested, ".", 1, skipped.to_string());
            integrity.findings.push(flag.with_correction(correction));
            integrity.skipped.push(skipped);
            evidence
        }
    };
    integrity.findings.extend(evidence.findings);
    integrity.samples.extend(evidence.sample);
    if evidence.proof != Proof::default() {
        integrity.proof.get_or_insert_default().add(evidence.proof);
    }
    results.observations.extend(evidence.observation);
    results.superseded.extend(evidence.superseded);
    results.lines.merge(evidence.lines);
}

#[cfg(test)]
#[path = "outcomes_tests.rs"]
mod tests;
