//! What a cycle leaves on record, whether it did anything or not.

use std::path::{Path, PathBuf};

use countersign_core::finding::SkippedTests;
use countersign_core::text::document;
use countersign_core::{Error, IoContext, ModelId, Oid, Result};
use countersign_files::write_atomically;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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

    pub(super) fn of(self, error: Error) -> Refusal {
        self.because(error.message, error.hint)
    }
}

/// An unchecked entry that cannot be taken now.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Skipped {
    pub id: String,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Vote {
    Pass,
    Warn,
    Fail,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Review {
    pub model: ModelId,
    pub family: Option<String>,
    pub vote: Vote,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    /// The cycle ended before it came to this.
    #[default]
    NotReached,
    Held,
    NotRequired,
    Failed,
    Unreachable,
}

#[derive(Debug, Clone, Copy, Default, Serialize, JsonSchema)]
pub struct Independence {
    pub producer_reviewer: Dimension,
    pub fresh_context: Dimension,
    pub cross_vendor: Dimension,
    pub rewrite_budget: Dimension,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Evidence {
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
    pub reviews: Vec<Review>,
    pub independence: Independence,
    pub run_dir: Option<PathBuf>,
    /// The commit waits on a branch of its own, for a person.
    pub held: bool,
    pub pushed: bool,
    pub merge_driven: bool,
    pub skipped: Vec<Skipped>,
}

impl Evidence {
    pub fn is_success(&self) -> bool {
        matches!(self.exit_reason, Some(ExitReason::Completed | ExitReason::BacklogEmpty))
            && self.refusals.is_empty()
    }

    /// The first reason is the cycle's.
    pub(super) fn refuse(&mut self, refusal: Refusal) {
        self.exit_reason.get_or_insert(refusal.exit_reason);
        self.refusals.push(refusal);
    }
}

pub(super) fn make_folder_for(file: &Path) -> Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all).at("create the folder of", file)
}

pub(super) fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    make_folder_for(file).and_then(|()| write_atomically(file, document(value).as_bytes()))
}
