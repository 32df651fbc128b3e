//! The format of a line of the loop's history file.

use std::path::PathBuf;

use countersign_core::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::entries::BacklogEntry;
use super::evidence::ExitReason;

/// How one cycle ended, or that a person has run `loop retry` on an entry.
#[derive(Serialize, Deserialize)]
pub(super) struct HistoryLine {
    pub(super) schema_version: u32,
    pub(super) at: Timestamp,
    /// The entry's id.
    pub(super) slice_id: String,
    /// The entry's fingerprint. An entry that is rewritten starts with no history.
    pub(super) entry_sha256: Digest,
    /// The cycle's exit reason, or `None` in the line of a `loop retry`.
    pub(super) exit_reason: Option<ExitReason>,
    /// Why the cycle failed, if the entry is to blame and not an outage or a kill switch.
    pub(super) failure: Option<String>,
    /// Whether such a failure came with flaky tests.
    pub(super) oracle_unreliable: bool,
    /// The folder of the cycle's run, if that waits for a person to decide on a flag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) waiting_run: Option<PathBuf>,
}

impl HistoryLine {
    /// The line of a `loop retry` of `entry`. A cycle starts from it, and adds how it has ended.
    pub(super) fn new(entry: &BacklogEntry) -> Self {
        Self {
            schema_version: 1,
            at: Timestamp::now(),
            slice_id: entry.id.clone(),
            entry_sha256: entry.fingerprint(),
            exit_reason: None,
            failure: None,
            oracle_unreliable: false,
            waiting_run: None,
        }
    }

    /// The lines of `history` that are about `entry` as it is now worded, the latest first.
    pub(super) fn about<'a>(
        history: &'a [Self],
        entry: &BacklogEntry,
    ) -> impl Iterator<Item = &'a Self> {
        let fingerprint = entry.fingerprint();
        let latest_first = history.iter().rev();
        latest_first
            .filter(move |line| line.slice_id == entry.id && line.entry_sha256 == fingerprint)
    }
}
