//! The results of `loop` and `halt`.

use std::path::{Path, PathBuf};

use countersign_session::halt::Halt;
use countersign_workflows::backlog::{CycleEvidence, ExitReason, OverseerReport};
use schemars::JsonSchema;
use serde::Serialize;

/// The overseer's report, and where it was written.
#[derive(Serialize, JsonSchema)]
pub(crate) struct OverseeResult<'a> {
    pub(crate) exit_reason: Option<ExitReason>,
    pub(crate) report_file: &'a Path,
    #[serde(flatten)]
    pub(crate) report: &'a OverseerReport,
}

/// A cycle's evidence, and where it was written.
#[derive(Serialize, JsonSchema)]
pub(crate) struct CycleResult<'a> {
    #[serde(flatten)]
    pub(crate) evidence: &'a CycleEvidence,
    pub(crate) evidence_file: &'a Path,
}

/// A backlog entry that can be taken again.
#[derive(Serialize, JsonSchema)]
pub(crate) struct RetryResult<'a> {
    pub(crate) exit_reason: Option<ExitReason>,
    pub(crate) slice_id: &'a str,
}

/// The HALT-ALL markers as they now stand.
#[derive(Serialize, JsonSchema)]
pub(crate) struct HaltResult {
    pub(crate) exit_reason: Option<ExitReason>,
    pub(crate) active: bool,
    pub(crate) halts: Vec<Halt>,
    /// Where the markers that were lifted have been kept.
    pub(crate) archived: Vec<PathBuf>,
}
