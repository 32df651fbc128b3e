//! What the stop hook remembers of an agent's session between calls.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::text::document;
use countersign_core::{Digest, Oid, Result};
use countersign_files::{private_dir, write_atomically};
use countersign_session::Environment;
use serde::{Deserialize, Serialize};

/// A session that has not stopped for this long is forgotten.
const MAX_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The hook's memory of one session, or of its work in one further worktree.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct HookState {
    /// HEAD at the session's start, so that a commit hides nothing.
    pub(super) base: Option<Oid>,
    /// The fingerprint of the work when the agent was last let go.
    #[serde(rename = "settled")]
    pub(super) last_released: Option<Digest>,
    /// How often in a row the agent has been sent back.
    pub(super) revisions: u32,
    /// The flags that it has been sent back for.
    pub(super) flags: Vec<String>,
    /// The untested tests and files that the user has been told of.
    #[serde(default)]
    pub(super) told: BTreeSet<String>,
    /// When the session began, in seconds since 1970.
    #[serde(default)]
    pub(super) started: Option<i64>,
    /// The other worktrees of the repository in which the agent has stopped.
    #[serde(default)]
    pub(super) worktrees: BTreeMap<PathBuf, HookState>,
}

/// The file that holds a session's state, together with the folder in which the session began. An
/// agent may have changed its folder since.
pub(super) struct HookStateFile {
    dir: PathBuf,
    path: PathBuf,
}

impl HookStateFile {
    pub(super) fn new(environment: &Environment, session_id: &str, project: Option<&Path>) -> Self {
        let dir = environment.jobs_dir.with_file_name("hooks");
        let digest = Digest::of(format!("{session_id} {project:?}"));
        Self { path: dir.join(format!("{}.json", &digest.as_str()[..32])), dir }
    }

    /// The session's folder and state, or `None` for a session that is not known.
    pub(super) fn load(&self) -> Option<(PathBuf, HookState)> {
        let loaded = serde_json::from_slice(&fs::read(&self.path).ok()?);
        if loaded.is_err() {
            tracing::debug!(path = ?self.path, "the state is unreadable, so the session is new");
        }
        loaded.ok()
    }

    pub(super) fn save(&self, session_dir: &Path, state: &HookState) -> Result<()> {
        private_dir(&self.dir)?;
        write_atomically(&self.path, document(&(session_dir, state)).as_bytes())
    }

    /// Removes the files of sessions that are long over.
    pub(super) fn remove_old_sessions(&self) {
        let Ok(entries) = fs::read_dir(&self.dir) else { return };
        for entry in entries.flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            let is_old = modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_AGE));
            if is_old && let Err(error) = fs::remove_file(entry.path()) {
                tracing::debug!(path = ?entry.path(), %error, "an old session's state stays");
            }
        }
    }
}
