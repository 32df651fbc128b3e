//! The places where a file waits before its step, and where the file that it displaces waits after.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::unfinished::APPLY_FOLDER;

/// Where one step's file waits.
#[derive(Serialize, Deserialize)]
pub(super) struct Slot {
    /// The folder of the working tree that holds the staging folder, or `None` for the journal's own.
    pub(super) within: Option<OsString>,
    pub(super) number: usize,
}

/// The folders between which an `apply` renames files.
pub(super) struct ApplyDirs {
    /// The top of the user's working tree.
    pub(super) root: PathBuf,
    /// The journal's folder.
    pub(super) journal: PathBuf,
}

impl ApplyDirs {
    pub(super) fn path_of(&self, slot: &Slot) -> PathBuf {
        let folder = match &slot.within {
            Some(folder) => self.root.join(folder).join(APPLY_FOLDER),
            None => self.journal.clone(),
        };
        folder.join(slot.number.to_string())
    }
}
