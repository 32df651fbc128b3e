//! The format of a line of the loop's history file.

use std::path::PathBuf;

use countersign_core::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::backlog::Entry;
use super::evidence::ExitReason;

/// How one cycle ended, or that a person has put its entry back.
#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    pub(super) schema_version: u32,
    pub(super) at: Timestamp,
    pub(super) slice_id: String,
    /// The digest of the entry's text.
    pub(super) entry_sha256: Digest,
    /// Unset where a person has put the entry back.
    pub(super) exit_reason: Option<ExitReason>,
    /// Set if the entry itself is to blame, and not an outage or a kill switch.
    pub(super) failure: Option<String>,
    pub(super) oracle_unreliable: bool,
    /// The folder of the cycle's run, if that waits for a person's word on a flag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) waiting_run: Option<PathBuf>,
}

impl Line {
    /// The line that puts `entry` back. A cycle fills in how it ended.
    pub(super) fn about(entry: &Entry) -> Self {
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
}
