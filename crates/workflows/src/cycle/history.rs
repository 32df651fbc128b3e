//! How earlier cycles ended, a line each. Lines of other programs are passed over.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::PathBuf;

use countersign_core::{Digest, Error, IoContext, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::backlog::Entry;
use super::evidence::make_folder_for;
use super::published::Freshness;
use super::{ExitReason, Loop};

#[derive(Serialize, Deserialize)]
pub(super) struct Line {
    pub(super) schema_version: u32,
    pub(super) at: Timestamp,
    pub(super) slice_id: String,
    /// Of the entry's text.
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
    pub(super) fn about(entry: &Entry) -> Self {
        let (slice_id, entry_sha256) = (entry.id.clone(), entry.fingerprint());
        Self {
            schema_version: 1,
            at: Timestamp::now(),
            slice_id,
            entry_sha256,
            exit_reason: None,
            failure: None,
            oracle_unreliable: false,
            waiting_run: None,
        }
    }
}

impl Loop<'_> {
    pub(super) fn history(&self) -> Vec<Line> {
        let bytes = fs::read(&self.policy.history).unwrap_or_default();
        bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect()
    }

    pub(super) fn remember(&self, line: &Line) -> Result<()> {
        let path = &self.policy.history;
        make_folder_for(path)?;
        let is_torn =
            fs::read(path).is_ok_and(|bytes| bytes.last().is_some_and(|last| *last != b'\n'));
        let text = format!("{}{}\n", if is_torn { "\n" } else { "" }, serde_json::json!(line));
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .at("write", path)
    }

    /// Why the entry is set aside, if it is.
    pub(super) fn set_aside(&self, history: &[Line], entry: &Entry) -> Option<String> {
        let fingerprint = entry.fingerprint();
        let own = history
            .iter()
            .rev()
            .filter(|line| line.slice_id == entry.id && line.entry_sha256 == fingerprint);
        let failures: Vec<&Line> = own
            .take_while(|line| line.exit_reason.is_some())
            .filter(|line| line.failure.is_some())
            .collect();
        let last = failures.first()?;
        let is_for_the_operator = last.exit_reason == Some(ExitReason::ProtectedPath);
        (is_for_the_operator || failures.len() >= self.policy.max_failures).then(|| {
            let why = last.failure.as_deref().unwrap_or_default();
            format!("set aside after {} failed cycle(s), until it is rewritten or `countersign loop retry {}`: {why}", failures.len(), entry.id)
        })
    }

    /// Forgets an entry's failures.
    pub fn retry(&self, id: &str) -> Result<()> {
        let queue = self.queue(Freshness::LastFetch)?;
        let entry = queue.entries.iter().find(|entry| entry.id.eq_ignore_ascii_case(id));
        let entry = entry.ok_or_else(|| {
            Error::invalid(
                format!("the backlog has no entry `{id}`"),
                "`countersign loop preflight` lists those that are set aside.",
            )
        })?;
        self.remember(&Line::about(entry))
    }
}
