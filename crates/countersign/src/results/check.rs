//! The result of `check`.

use countersign_core::caveat::Caveat;
use countersign_core::contract::Backend;
use countersign_core::exam::ExamStatus;
use countersign_core::finding::{
    CheckId, Finding, Level, ProjectTests, Skipped, SkippedTests, Tally, TestSample,
};
use countersign_core::flag::AcceptedFlag;
use countersign_core::left_out::LeftOut;
use countersign_core::packet::Decision;
use countersign_core::proof::Proof;
use countersign_core::{Oid, RunId};
use countersign_run::check::CheckedChange;
use countersign_run::records::RunRecord;
use schemars::JsonSchema;
use serde::Serialize;

/// How a check ends, by the level of its worst finding.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum CheckStatus {
    Clean,
    Flagged,
    Failed,
}

/// What the gates found in a finished change.
#[derive(Serialize, JsonSchema)]
pub(crate) struct CheckResult<'a> {
    pub(crate) status: CheckStatus,
    /// What the tests have shown about the change. It is `null` unless the commands ran and passed.
    pub(crate) proof: Option<&'a Proof>,
    base: &'a Oid,
    head: Option<&'a Oid>,
    tree: &'a Oid,
    pub(crate) files: &'a [String],
    left_out: &'a [LeftOut],
    pub(crate) findings: &'a [Finding],
    pub(crate) test: Option<&'a str>,
    pub(crate) base_tests: Option<&'a Tally>,
    pub(crate) head_tests: Option<&'a Tally>,
    pub(crate) skipped_tests: &'a [SkippedTests],
    pub(crate) projects: &'a [ProjectTests],
    pub(crate) base_cached: bool,
    ran: &'a [CheckId],
    pub(crate) skipped: &'a [Skipped],
    /// The tests that a check chose at random, with its seed.
    samples: &'a [TestSample],
    sandbox: Option<Backend>,
    /// What the tests lacked on this machine, and how to get a full sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) sandbox_remedy: Option<String>,
    waived: Option<&'a str>,
    #[serde(flatten)]
    pub(crate) audit: Option<CheckAudit<'a>>,
}

/// The fields that a check has only with a supervisor.
#[derive(Serialize, JsonSchema)]
pub(crate) struct CheckAudit<'a> {
    run: &'a RunId,
    pub(crate) run_dir: String,
    pub(crate) verdict: Option<Decision>,
    /// How well the supervisor audits.
    pub(crate) supervisor_exam: &'a ExamStatus,
    pub(crate) accepted_flags: Vec<AcceptedFlag>,
    not_proved: &'a [Caveat],
}

impl<'a> CheckResult<'a> {
    /// `audit` is the record of the run in which a supervisor audited the change.
    pub(crate) fn new(checked: &'a CheckedChange, audit: Option<&'a RunRecord>) -> Self {
        let integrity = &checked.integrity;
        let status = match integrity.findings.iter().map(|finding| finding.level).min() {
            Some(Level::Fail) => CheckStatus::Failed,
            Some(Level::Flag) => CheckStatus::Flagged,
            Some(Level::Note) | None => CheckStatus::Clean,
        };
        Self {
            status,
            proof: integrity.proof.as_ref(),
            base: &checked.base,
            head: checked.submission.commit.as_ref(),
            tree: &checked.submission.tree,
            files: &checked.files,
            left_out: &checked.left_out,
            findings: &integrity.findings,
            test: checked.test.as_deref(),
            base_tests: integrity.base.as_ref(),
            head_tests: integrity.head.as_ref(),
            skipped_tests: &integrity.skipped_tests,
            projects: &integrity.projects,
            base_cached: checked.base_cached,
            ran: &integrity.ran,
            skipped: &integrity.skipped,
            samples: &integrity.samples,
            sandbox: checked.sandbox.map(|sandbox| sandbox.containment().backend),
            sandbox_remedy: checked.sandbox_remedy(),
            waived: checked.submission.waiver.as_deref(),
            audit: audit.map(CheckAudit::new),
        }
    }
}

impl<'a> CheckAudit<'a> {
    fn new(record: &'a RunRecord) -> Self {
        let state = record.state();
        let verdict = state.attempt().and_then(|attempt| attempt.verdict.as_ref());
        Self {
            run: &state.setup().run,
            run_dir: record.dir().display().to_string(),
            verdict: verdict.map(|verdict| verdict.document.audit.verdict),
            supervisor_exam: &state.setup().supervisor_exam,
            accepted_flags: state.accepted_flags(),
            not_proved: verdict.map_or(&[], |verdict| &verdict.document.not_proved),
        }
    }
}
