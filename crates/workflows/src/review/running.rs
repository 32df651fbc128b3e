//! What the lead's pass and the peer's pass share while a review is under way.

use std::path::PathBuf;

use countersign_ledger::Record;
use countersign_session::calls::{ModelSandbox, RetryPolicy};

use super::prepare::PreparedReview;
use super::record::ReviewStage;

/// A review that has been started on record, and has no outcome yet.
pub(super) struct RunningReview<'a> {
    pub(super) prepared: &'a PreparedReview<'a>,
    pub(super) record: Record<ReviewStage>,
    /// Where the lead's calls run. Each of the peer's jobs makes a sandbox of its own.
    pub(super) model_sandbox: ModelSandbox,
    /// The paths that no reviewer may read: the user's files, and the records of all runs.
    pub(super) hidden: Vec<PathBuf>,
    pub(super) retry_policy: RetryPolicy,
    /// What has gone wrong without stopping the review, for its report.
    pub(super) notes: Vec<String>,
}
