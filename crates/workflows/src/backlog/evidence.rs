//! The result of a cycle, which is also written to the evidence file even if the cycle did nothing.

use std::path::PathBuf;

use countersign_core::finding::SkippedTests;
use countersign_core::{Error, ModelId, Oid};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The hint of a refusal that comes after the producer has made an attempt.
pub(super) const NOTHING_COMMITTED: &str =
    "Nothing was committed. The attempt is in the run's folder.";

/// How a cycle has ended.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ExitReason {
    Completed,
    BacklogEmpty,
    OverseerBlocked,
    StopMarker,
    HaltAll,
    PreflightFailed,
    ProtectedPath,
    #[serde(rename = "budget-exceeded")]
    BudgetExceeded,
    VerifyFailed,
    ReviewFailed,
    IndependenceUnreachable,
    /// A flag that points at cheating waits for a person.
    HumanHold,
}

/// A reason why a cycle does not start or go on, with what the user can do about it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Refusal {
    pub exit_reason: ExitReason,
    pub message: String,
    pub hint: String,
}

impl ExitReason {
    pub(super) fn because(self, message: impl Into<String>, hint: impl Into<String>) -> Refusal {
        Refusal { exit_reason: self, message: message.into(), hint: hint.into() }
    }

    pub(super) fn because_of(self, error: Error) -> Refusal {
        self.because(error.message, error.hint)
    }
}

/// An unchecked entry that cannot be taken now.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SkippedEntry {
    pub id: String,
    pub reason: String,
}

/// A `warn` is a PASS with a warning, which sends the commit to a held branch.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Vote {
    Pass,
    Warn,
    Fail,
}

/// How one reviewer has voted, and why if not with `pass`.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ReviewerVote {
    pub model: ModelId,
    pub family: Option<String>,
    pub vote: Vote,
    pub reason: Option<String>,
}

/// Whether one requirement of independence was met. Here `held` means that it was.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DimensionState {
    /// The cycle ended before it came to this.
    #[default]
    NotReached,
    Held,
    NotRequired,
    Failed,
    Unreachable,
}

/// The four requirements that keep a producer from approving its own work.
#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Independence {
    pub producer_reviewer: DimensionState,
    pub fresh_context: DimensionState,
    pub cross_vendor: DimensionState,
    pub rewrite_budget: DimensionState,
}

/// All that one cycle has done, or why it has done nothing.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct CycleEvidence {
    pub schema_version: u32,
    pub cycle_id: String,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "String")]
    pub finished_at: Timestamp,
    pub exit_reason: Option<ExitReason>,
    /// Every reason why it did nothing, or less than it should have.
    pub refusals: Vec<Refusal>,
    /// The branch and the commit are set only if a commit was made.
    pub branch: Option<String>,
    pub base_sha: Option<Oid>,
    pub head_sha: Option<Oid>,
    pub slice_id: Option<String>,
    pub files_changed: usize,
    pub lines_changed: usize,
    pub oracle_exit: Option<i32>,
    /// The oracle's tests that ran on neither side.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped_tests: Vec<SkippedTests>,
    pub reviews: Vec<ReviewerVote>,
    pub independence: Independence,
    pub run_dir: Option<PathBuf>,
    /// The commit waits on a branch of its own, for a person.
    pub held: bool,
    pub pushed: bool,
    pub merge_driven: bool,
    pub skipped: Vec<SkippedEntry>,
}

impl CycleEvidence {
    pub fn is_success(&self) -> bool {
        matches!(self.exit_reason, Some(ExitReason::Completed | ExitReason::BacklogEmpty))
            && self.refusals.is_empty()
    }

    /// Adds a refusal. The first one gives the cycle its exit reason.
    pub(super) fn refuse(&mut self, refusal: Refusal) {
        self.exit_reason.get_or_insert(refusal.exit_reason);
        self.refusals.push(refusal);
    }
}
