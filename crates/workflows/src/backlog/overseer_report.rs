//! The format of the overseer's report, and what a cycle requires of it.
//!
//! Another program may write the report in our overseer's place, so a cycle reads only three of
//! its fields.

use std::path::Path;

use countersign_core::Oid;
use countersign_core::input::Limits;
use countersign_core::text::name;
use countersign_session::halt::Halt;
use countersign_session::input::read_input;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::evidence::{ExitReason, Refusal};

pub(super) const SCHEMA_VERSION: &str = "0.1";
/// How long a report allows cycles, and how long a flaky cycle is held against the oracle.
pub(super) const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);

/// Whether the repository is fit for a loop.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OverseerReport {
    pub(super) schema_version: &'static str,
    #[schemars(with = "String")]
    pub(super) emitted_at: Timestamp,
    pub(super) repo: Repo,
    pub workflow_mode: WorkflowMode,
    pub(super) counts: FindingCounts,
    pub(super) halt_all: Option<Halt>,
    pub findings: Vec<OverseerFinding>,
}

/// The overseer's conclusion. Only `loop-eligible` allows a cycle.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WorkflowMode {
    LoopEligible,
    SupervisedGoal,
    Pause,
}

/// The checkout that the overseer has looked at.
#[derive(Serialize, JsonSchema)]
pub(super) struct Repo {
    pub(super) root: String,
    pub(super) branch: Option<String>,
    pub(super) head: Oid,
}

/// How many files have uncommitted changes, and how many findings there are of each severity.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct FindingCounts {
    dirty_files: usize,
    blocks: usize,
    warnings: usize,
}

impl FindingCounts {
    pub(super) fn new(findings: &[OverseerFinding], dirty_files: usize) -> Self {
        let count =
            |severity| findings.iter().filter(|finding| finding.severity == severity).count();
        Self {
            dirty_files,
            blocks: count(OverseerSeverity::Block),
            warnings: count(OverseerSeverity::Warn),
        }
    }

    pub(super) fn workflow_mode(&self) -> WorkflowMode {
        if self.blocks > 0 {
            WorkflowMode::Pause
        } else if self.warnings > 0 {
            WorkflowMode::SupervisedGoal
        } else {
            WorkflowMode::LoopEligible
        }
    }
}

/// One reason why the repository is not fit for a loop.
#[derive(Serialize, JsonSchema)]
pub struct OverseerFinding {
    pub severity: OverseerSeverity,
    code: &'static str,
    pub message: String,
    pub recommendation: String,
}

/// A `block` leads to the mode `pause`, and a `warn` to `supervised-goal`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverseerSeverity {
    Block,
    Warn,
}

impl OverseerFinding {
    pub(super) fn block(code: &'static str, message: String, recommendation: &str) -> Self {
        let recommendation = recommendation.to_owned();
        Self { severity: OverseerSeverity::Block, code, message, recommendation }
    }

    pub(super) fn warning(code: &'static str, message: String, recommendation: &str) -> Self {
        let recommendation = recommendation.to_owned();
        Self { severity: OverseerSeverity::Warn, code, message, recommendation }
    }
}

/// What a cycle reads of a report, whoever wrote it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredReport {
    schema_version: String,
    emitted_at: Timestamp,
    workflow_mode: WorkflowMode,
}

/// The refusal of a cycle, unless the report in `file` allows one.
pub(super) fn objection(file: &Path, limits: &Limits) -> Option<Refusal> {
    let problem = find_problem(file, limits)?;
    Some(ExitReason::OverseerBlocked.because(
        format!("the overseer's report {} {problem}", file.display()),
        "Run `countersign loop oversee`.",
    ))
}

/// What is wrong with the report in `file`, as the end of a sentence about it.
fn find_problem(file: &Path, limits: &Limits) -> Option<String> {
    if !file.exists() {
        return Some("is missing".to_owned());
    }
    let report = match read_input::<StoredReport>(file, limits) {
        Ok((report, _)) => report,
        Err(error) => return Some(format!("cannot be read: {error}")),
    };
    let age = Timestamp::now().duration_since(report.emitted_at);
    if report.schema_version != SCHEMA_VERSION {
        Some(format!("is not of version {SCHEMA_VERSION}"))
    } else if age.is_negative() {
        Some("is dated in the future".to_owned())
    } else if age > MAX_AGE {
        Some("is more than 24 hours old".to_owned())
    } else if report.workflow_mode != WorkflowMode::LoopEligible {
        Some(format!("says `{}`", name(&report.workflow_mode)))
    } else {
        None
    }
}
