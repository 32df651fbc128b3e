//! What a review comes to.

use super::lens::Lens;
use super::remark::{Anchor, Autofix, Edit, FindingType, Severity};
use countersign_core::{ModelId, RunId};
use countersign_session::jobs::JobState;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub status: Status,
    pub findings: Vec<Finding>,
    pub coverage: Vec<Coverage>,
    /// The lenses of the peer jobs that started.
    pub peer_jobs: Vec<Lens>,
    /// One line on the peer's pass.
    pub cross_model: String,
    pub residual_risks: Vec<Aside>,
    pub deferred_questions: Vec<Aside>,
    /// The titles of findings that were left out, as the user had rejected or deferred them.
    pub suppressed: Vec<String>,
    /// The titles of the last review's fixes that are not in the document, or did not help.
    pub fixes_not_landed: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Complete,
    /// One of the lead's lenses gave no answer.
    Incomplete,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: String,
    pub title: String,
    pub severity: Severity,
    pub section: String,
    pub line: usize,
    pub why_it_matters: String,
    pub finding_type: FindingType,
    pub autofix_class: Autofix,
    pub confidence: Anchor,
    pub promoted: bool,
    pub route: Route,
    pub evidence: Vec<String>,
    /// The line of each quotation.
    pub evidence_lines: Vec<usize>,
    pub suggested_fix: Option<String>,
    pub edit: Option<Edit>,
    pub reviewers: Vec<String>,
    pub peer_only: bool,
    /// A lead lens and a peer of another attested family both found it.
    pub independent_agreement: bool,
    pub contradiction: bool,
    /// What each reviewer said, where several findings became this one.
    pub sources: Vec<Aside>,
    /// Why it cannot be written, or is not written unasked.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Route {
    Apply,
    Confirm,
    Decision,
    Information,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Aside {
    pub reviewer: String,
    pub text: String,
}

/// One lens of the lead's, or one peer job.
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
    pub counts: Counts,
    pub error: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counts {
    pub kept: usize,
    pub malformed: usize,
    pub not_in_document: usize,
    pub low_confidence: usize,
    pub already_deferred: usize,
}
