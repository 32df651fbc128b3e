//! Runs one check in a unit test, and describes its outcome in a line.

use countersign_core::finding::Finding;

use super::check::{Check, CheckInput, CheckOutcome, Evidence, Skip};
use crate::comparison::differences::Comparison;
use crate::comparison::original_tests::OriginalTests;
use crate::executor::fake::FakeExecutor;
use crate::test_support::{TestChange, kinds, suite};

/// The inputs of a check. `base` and `head` are the words of a [`suite`].
pub(super) struct Scenario<'a> {
    pub(super) change: &'a TestChange,
    pub(super) base: &'a str,
    pub(super) head: &'a str,
    pub(super) originals: OriginalTests,
    pub(super) read_findings: &'a [Finding],
    pub(super) seed: u32,
}

impl<'a> Scenario<'a> {
    pub(super) fn new(change: &'a TestChange, base: &'a str, head: &'a str) -> Self {
        let originals = OriginalTests::Unchanged;
        Self { change, base, head, originals, read_findings: &[], seed: 7 }
    }

    /// Says that the originals have run, with these words of a [`suite`] as their result.
    pub(super) fn with_originals(self, words: &str) -> Self {
        let originals = OriginalTests::Finished { suite: suite(words), log: "the log".into() };
        Self { originals, ..self }
    }

    pub(super) fn with_input<T>(&self, body: impl FnOnce(&CheckInput) -> T) -> T {
        let base = &suite(self.base);
        let head = &suite(self.head);
        let Self { originals, read_findings, seed, .. } = self;
        self.change.parsed(|change, _| {
            let level = self.change.policy.evaded_failure;
            let differences = &Comparison::new(base, head, originals, change, level).differences();
            let context = self.change.context();
            let seed = *seed;
            body(&CheckInput {
                context,
                change,
                read_findings,
                base,
                head,
                originals,
                differences,
                seed,
            })
        })
    }

    pub(super) fn run(&self, check: &dyn Check, executor: &FakeExecutor) -> CheckOutcome {
        self.with_input(|input| check.run(input, executor).unwrap())
    }

    /// Runs `check` with an executor that gives `answers`, and [describes](describe) the outcome.
    pub(super) fn outcome(&self, check: &dyn Check, answers: &[&str]) -> String {
        describe(&self.run(check, &FakeExecutor::new(answers)))
    }
}

/// `n/a`, `ran`, `listed` or `flagged`, followed by each finding as `Level:Rule`.
pub(super) fn describe(outcome: &CheckOutcome) -> String {
    let status = match outcome {
        CheckOutcome::NotApplicable => return "n/a".to_owned(),
        CheckOutcome::Ran(_) => "ran",
        CheckOutcome::Skipped { skip: Skip::Listed { .. }, .. } => "listed",
        CheckOutcome::Skipped { skip: Skip::Flagged { .. }, .. } => "flagged",
    };
    format!("{status} {}", kinds(&evidence(outcome).findings)).trim_end().to_owned()
}

pub(super) fn evidence(outcome: &CheckOutcome) -> &Evidence {
    match outcome {
        CheckOutcome::Ran(evidence) | CheckOutcome::Skipped { evidence, .. } => evidence,
        CheckOutcome::NotApplicable => panic!("the check does not apply"),
    }
}

pub(super) fn skip_reason(outcome: &CheckOutcome) -> &str {
    match outcome {
        CheckOutcome::Skipped {
            skip: Skip::Listed { reason } | Skip::Flagged { reason, .. },
            ..
        } => reason,
        _ => panic!("the check was not skipped"),
    }
}
