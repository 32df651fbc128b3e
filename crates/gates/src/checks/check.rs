//! The [`Check`] trait, with what a check is given and what it returns.

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, TestSample};
use countersign_core::gate::Observation;
use countersign_core::proof::Proof;
use countersign_runners::MeasuredLines;

use crate::candidate::{Candidate, GateContext};
use crate::comparison::differences::Differences;
use crate::comparison::original_tests::OriginalTests;
use crate::executor::TestExecutor;
use crate::reading::parsed::ParsedChange;
use crate::suite::SuiteResult;

/// The reason for skipping a check that needs the result of each test.
pub(crate) const NO_TEST_RESULTS: &str =
    "the command reports no test results that can be read, such as JUnit XML or TAP";
/// The reason for skipping a check that calls the code with inputs that nobody has chosen.
pub(crate) const NEEDS_SANDBOX: &str = "altered inputs are tried only in a sandbox";

/// A check asks whether it means anything that the test command passed. It may run the tests again
/// on other trees.
///
/// A check changes no shared state and sees no other check's outcome. It only describes what it
/// found, and [`record_outcome`](super::outcomes::record_outcome) decides what that means.
pub(crate) trait Check: Sync {
    /// The name under which results list the check. Programs match on it.
    fn id(&self) -> CheckId;

    /// When users count on this check. That decides whether a result lists it as skipped if the
    /// commands fail, so that it cannot start at all.
    fn requirement(&self, candidate: &Candidate) -> Requirement;

    /// Runs the check. It is called only if no test or command has failed. An error is for faults
    /// of our own, such as a full disk, and stops the gates.
    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome>;
}

/// When users count on a check.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Requirement {
    /// The user has asked for it in this task.
    Requested,
    /// The check applies to every change for which the test command runs.
    EveryChange,
    /// The check applies only to some changes, such as those that add tests.
    SomeChanges,
}

/// Everything that a check may look at.
#[derive(Clone, Copy)]
pub(crate) struct CheckInput<'a> {
    pub(crate) context: GateContext<'a>,
    /// The changed files, parsed, with the tests that are written in them.
    pub(crate) change: &'a ParsedChange<'a>,
    /// What the source rules found by reading the change.
    pub(crate) read_findings: &'a [Finding],
    /// The test command's results on the base.
    pub(crate) base: &'a SuiteResult,
    /// The test command's results on the candidate.
    pub(crate) head: &'a SuiteResult,
    /// The results of the base's tests on the candidate's code.
    pub(crate) originals: &'a OriginalTests,
    /// What became of each of the base's tests.
    pub(crate) differences: &'a Differences,
    /// Every random choice must follow from this number. It is new each time that the gates run,
    /// so that a worker cannot predict it.
    pub(crate) seed: u32,
}

/// What came of a check.
#[derive(Debug)]
pub(crate) enum CheckOutcome {
    /// The change has nothing that this check looks at.
    NotApplicable,
    /// The check applies, but some or all of it could not be made. `evidence` is from the rest.
    Skipped { skip: Skip, evidence: Evidence },
    /// The whole check was made. The change may still have failed it: `evidence` says.
    Ran(Evidence),
}

impl CheckOutcome {
    /// A check that was skipped before it had found anything.
    pub(crate) fn skipped(skip: Skip) -> Self {
        Self::Skipped { skip, evidence: Evidence::default() }
    }

    /// A check that ran, unless there is a `skip` to say that part of it did not.
    pub(crate) fn new(evidence: Evidence, skip: Option<Skip>) -> Self {
        match skip {
            Some(skip) => Self::Skipped { skip, evidence },
            None => Self::Ran(evidence),
        }
    }
}

/// Why a check was not made, and whether somebody must answer for that.
#[derive(Debug, PartialEq)]
pub(crate) enum Skip {
    /// The result gets an `untested` flag, which must be accepted before a PASS. Use this unless
    /// one of the cases below applies, since missing evidence is never a yes.
    Flagged { reason: String, correction: &'static str },
    /// The result only lists the check as skipped. This is for a project in which the check cannot
    /// work whatever the change does, and for a check whose findings already report the problem.
    Listed { reason: String },
}

impl Skip {
    pub(crate) fn flagged(reason: impl Into<String>, correction: &'static str) -> Self {
        Self::Flagged { reason: reason.into(), correction }
    }

    pub(crate) fn listed(reason: impl Into<String>) -> Self {
        Self::Listed { reason: reason.into() }
    }

    /// For a tree on which the tests could not be started.
    pub(crate) fn cannot_start() -> Self {
        Self::flagged(
            "`setup` fails there, or the test command cannot start",
            "Make `setup` succeed each time that it runs, with the base's tests and with the change's.",
        )
    }
}

/// What a check found.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    pub(crate) findings: Vec<Finding>,
    /// A statement with a stored log, which the gate report shows and a verdict can cite.
    pub(crate) observation: Option<Observation>,
    /// Those of [`CheckInput::read_findings`] that were guesses, and that running has answered.
    pub(crate) superseded: Vec<Finding>,
    /// The tests that the check chose at random.
    pub(crate) sample: Option<TestSample>,
    /// The check's part of the proof. The other parts are left empty.
    pub(crate) proof: Proof,
    /// What is known of the changed lines, to which another project's tests may add.
    pub(crate) lines: MeasuredLines,
}

impl Evidence {
    pub(crate) fn of(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}
