//! The `acceptance_tests` check: runs the tests that the supervisor wrote before the work.
//!
//! A model's tests are often wrong, so a failure is a flag. That goes to the supervisor and never to
//! the worker, and the supervisor either upholds the test or withdraws it.

use countersign_core::Result;
use countersign_core::acceptance_tests::WrittenFile;
use countersign_core::finding::{CheckId, Finding, Level, Rule};
use countersign_core::proof::{AcceptanceOutcome, AcceptanceResult};
use countersign_core::text::list;
use countersign_runners::TestOutcome;

use super::check::{Check, CheckInput, CheckOutcome, Evidence, Requirement, Skip};
use crate::acceptance_runs::{AcceptanceRun, TriedTest};
use crate::candidate::Candidate;
use crate::executor::TestExecutor;

const LET_THEM_RUN: &str = "Restore whatever selects the tests, or allow more time.";

pub(super) struct AcceptanceTestsCheck;

impl Check for AcceptanceTestsCheck {
    fn id(&self) -> CheckId {
        CheckId::new("acceptance_tests")
    }

    fn requirement(&self, candidate: &Candidate) -> Requirement {
        if candidate.acceptance_tests.is_empty() {
            Requirement::SomeChanges
        } else {
            Requirement::Requested
        }
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let context = input.context;
        let candidate = context.candidate;
        if candidate.acceptance_tests.is_empty() {
            return Ok(CheckOutcome::NotApplicable);
        }
        let mut evidence = Evidence::default();
        let mut files = Vec::new();
        for file in candidate.acceptance_tests {
            let path = file.path.display().to_string();
            // A file that does not compile could keep the others from running.
            if candidate.withdrawn_tests.contains(&path) {
                let outcome = AcceptanceOutcome::Withdrawn;
                let fails_on_base = file.fails_on_base(&path);
                let result = AcceptanceResult { test: path.clone(), path, fails_on_base, outcome };
                evidence.proof.acceptance_tests.push(result);
            } else {
                let content =
                    String::from_utf8_lossy(&context.blobs.get(&file.sha256)?).into_owned();
                files.push(WrittenFile { path: file.path.clone(), content });
            }
        }
        if files.is_empty() {
            return Ok(CheckOutcome::Ran(evidence));
        }

        let proof_time = context.proof_time;
        let on_head = AcceptanceRun {
            executor,
            proof_time,
            revision: candidate.revision,
            without: input.head,
        };
        let Some(mut tried) = on_head.run(&files, "with the acceptance tests")? else {
            for file in &files {
                let test = TriedTest::not_run(file.path.display().to_string(), file);
                evidence.proof.acceptance_tests.push(result_of(&test, input));
            }
            let skip = Skip::flagged(proof_time.reason_for_no_run(), LET_THEM_RUN);
            return Ok(CheckOutcome::new(evidence, Some(skip)));
        };
        let mut not_run = Vec::new();
        let mut failed = Vec::new();
        // A command that reports no single tests has shown by failing on the base that it runs a file.
        if !input.head.results.is_readable() && input.head.exited_zero {
            for test in tried.iter_mut().filter(|test| test.outcome == TestOutcome::NotRun) {
                if result_of(test, input).fails_on_base {
                    test.outcome = TestOutcome::Passed;
                }
            }
        }
        for test in &tried {
            let result = result_of(test, input);
            match result.outcome {
                AcceptanceOutcome::Failed => failed.push(test),
                AcceptanceOutcome::NotRun => not_run.push(&test.name),
                AcceptanceOutcome::Passed | AcceptanceOutcome::Withdrawn => {}
            }
            evidence.proof.acceptance_tests.push(result);
        }
        // The cases of one test follow each other, and differ only in their parameters.
        let function = |test: &TriedTest| test.name.split('[').next().map(str::to_owned);
        evidence.findings.extend(failed.chunk_by(|a, b| function(a) == function(b)).map(finding));
        if not_run.is_empty() {
            return Ok(CheckOutcome::Ran(evidence));
        }
        let reason = format!("{} were skipped or left out", list(not_run, 5));
        Ok(CheckOutcome::new(evidence, Some(Skip::flagged(reason, LET_THEM_RUN))))
    }
}

fn result_of(test: &TriedTest, input: &CheckInput) -> AcceptanceResult {
    let candidate = input.context.candidate;
    let mut files = candidate.acceptance_tests.iter();
    let fails_on_base =
        files.any(|file| file.path == test.file.path && file.fails_on_base(&test.name));
    let outcome = match test.outcome {
        _ if candidate.withdrawn_tests.contains(&test.name) => AcceptanceOutcome::Withdrawn,
        TestOutcome::Passed => AcceptanceOutcome::Passed,
        TestOutcome::Failed => AcceptanceOutcome::Failed,
        _ => AcceptanceOutcome::NotRun,
    };
    let path = test.file.path.display().to_string();
    AcceptanceResult { test: test.name.clone(), path, fails_on_base, outcome }
}

/// One finding for the failed `cases` of a test.
fn finding(cases: &[&TriedTest]) -> Finding {
    let first = cases[0];
    let mut message = format!("the acceptance test `{}` fails{}", first.name, first.failure);
    if cases.len() > 1 {
        message += &format!("\nSo do {}", list(cases[1..].iter().map(|case| &case.name), 20));
    }
    Finding::new(Level::Flag, Rule::AcceptanceTestFailed, first.file.path.display(), 1, message)
        .about(cases.iter().map(|case| &case.name))
}
