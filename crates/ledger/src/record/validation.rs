//! The result of validating a record.

use countersign_core::Digest;
use schemars::JsonSchema;
use serde::Serialize;

use crate::chain::{Ledger, Soundness};

/// What was checked of a record that is intact.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Validation {
    pub entries: usize,
    pub blobs: usize,
    /// The digest of the last entry.
    pub head: Option<Digest>,
    /// Whether this machine has a record of the ledger's head, so that a cut-off end would show.
    pub truncation_checked: bool,
    /// What could not be checked here, and what is odd without being wrong.
    pub notes: Vec<String>,
}

impl Validation {
    pub(super) fn of(ledger: &Ledger, blobs: usize) -> Self {
        let Soundness { truncation_checked, torn_bytes } = ledger.soundness();
        let mut notes = Vec::new();
        if !truncation_checked {
            notes.push(
                "truncation is unchecked: this machine has no record of the ledger's head".into(),
            );
        }
        if torn_bytes > 0 {
            notes.push(format!(
                "a torn last line of {torn_bytes} bytes, as a crash leaves, was ignored"
            ));
        }
        let entries = ledger.entry_count() as usize;
        Self { entries, blobs, head: ledger.head().cloned(), truncation_checked, notes }
    }

    /// Adds the notes of a workflow's own checks, before those about the ledger.
    pub fn prepend_notes(&mut self, notes: impl IntoIterator<Item = String>) {
        self.notes.splice(0..0, notes);
    }
}
