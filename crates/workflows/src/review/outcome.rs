//! The result of a review. These types are both stored in its record and printed as JSON.

use countersign_core::{ModelId, RunId};
use countersign_session::jobs::JobState;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lens::Lens;
use super::raw_finding::{Autofix, Confidence, Edit, FindingType, Severity};

/// All that a review has found, and how far each reviewer got.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReviewOutcome {
    pub status: ReviewStatus,
    pub findings: Vec<ReviewFinding>,
    pub coverage: Vec<Coverage>,
    /// The lenses of the peer jobs that started.
    pub peer_jobs: Vec<Lens>,
    /// One line on the peer's pass.
    pub cross_model: String,
    pub residual_risks: Vec<ReviewerNote>,
    pub deferred_questions: Vec<ReviewerNote>,
    /// The titles of findings that were left out, as the user had rejected or deferred them.
    pub suppressed: Vec<String>,
    /// The titles of the last review's fixes that are not in the document, or did not help.
    pub fixes_not_landed: Vec<String>,
    /// What went wrong without stopping the review.
    pub notes: Vec<String>,
}

/// Whether the lead has answered for every lens. A peer that fails does not change this.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewStatus {
    Complete,
    /// One of the lead's lenses gave no answer.
    Incomplete,
}

/// A finding of the review, into which one or more reviewers' findings were merged.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReviewFinding {
    pub id: String,
    pub title: String,
    pub severity: Severity,
    pub section: String,
    pub line: usize,
    pub why_it_matters: String,
    pub finding_type: FindingType,
    pub autofix_class: Autofix,
    pub confidence: Confidence,
    /// Whether agreement between reviewers has raised the confidence.
    pub promoted: bool,
    pub route: FindingRoute,
    pub evidence: Vec<String>,
    /// The line of each quotation.
    pub evidence_lines: Vec<usize>,
    pub suggested_fix: Option<String>,
    pub edit: Option<Edit>,
    pub reviewers: Vec<String>,
    pub peer_only: bool,
    /// Whether a lead lens and a peer of another attested family both found it.
    pub independent_agreement: bool,
    pub contradiction: bool,
    /// What each reviewer said, where several findings became this one.
    pub sources: Vec<ReviewerNote>,
    /// Why the fix cannot be written, or is not written unasked.
    pub note: Option<String>,
}

/// What is to be done about a finding.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingRoute {
    /// `--fix` writes the fix without asking.
    Apply,
    /// The fix is written if the user accepts it.
    Confirm,
    /// The author has to work out what to do.
    Decision,
    /// The finding is only advisory.
    Information,
}

/// Something that one reviewer has said, with its name.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReviewerNote {
    pub reviewer: String,
    pub text: String,
}

/// How one lens of the lead's, or one job of the peer's, has gone.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub lens: Lens,
    pub reviewer: String,
    pub peer: bool,
    pub state: JobState,
    pub model: ModelId,
    pub job: Option<RunId>,
    /// What was asked for, and what is known to have served.
    pub receipt: String,
    pub independence_verified: bool,
    #[serde(flatten)]
    pub counts: FindingCounts,
    pub error: Option<String>,
}

/// How many of one reviewer's findings were kept, and how many were dropped for each reason.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FindingCounts {
    pub kept: usize,
    pub malformed: usize,
    pub not_in_document: usize,
    pub low_confidence: usize,
    pub already_deferred: usize,
}
