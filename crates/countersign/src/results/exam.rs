//! The result of `exam`.

use std::path::PathBuf;

use countersign_core::ModelId;
use countersign_core::budget::Spent;
use countersign_core::exam::ExamStatus;
use countersign_run::exam::{CaseResult, ExamCost};
use schemars::JsonSchema;
use serde::Serialize;

/// How far the command has taken the exam.
#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum ExamProgress {
    /// Only the cost was estimated, and nothing was sent.
    NotStarted,
    /// A manual model has yet to reply to some packets.
    AwaitingReplies,
    Examined,
}

/// A model's exam as an auditor.
#[derive(Serialize, JsonSchema)]
pub(crate) struct ExamResult<'a> {
    pub(crate) status: ExamProgress,
    pub(crate) model: &'a ModelId,
    /// The model's latest score.
    pub(crate) score: ExamStatus,
    pub(crate) case_count: usize,
    /// What the cases that were still unanswered were expected to take.
    pub(crate) estimate: ExamCost,
    /// What this command's calls are known to have taken.
    pub(crate) spent: Spent,
    /// The folder with a manual model's packets.
    pub(crate) packets: Option<PathBuf>,
    /// Why each unanswered case of a manual model is so.
    pub(crate) unanswered: Vec<String>,
    /// Each case with its truth, once the exam is over.
    pub(crate) cases: Vec<CaseResult>,
}
