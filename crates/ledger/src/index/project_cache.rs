//! Remembers which project each run belongs to, since reading that from thousands of ledgers is
//! slow. The file is only a shortcut, and may be missing.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::RunId;
use countersign_files::write_atomically;

const FILE: &str = "projects.json";
/// Fewer headers than this are quick to read again.
const WORTH_SAVING: usize = 100;

/// The projects of the runs that earlier queries have passed over.
pub(super) struct ProjectCache {
    path: PathBuf,
    /// Each project's root, and its runs' ids, each followed by a space. One string for each
    /// project is much quicker to parse than a list.
    runs_by_project: BTreeMap<String, String>,
    added: usize,
}

impl ProjectCache {
    pub(super) fn load(runs_dir: &Path) -> Self {
        let path = runs_dir.join(FILE);
        let mut runs_by_project = BTreeMap::new();
        if let Ok(bytes) = fs::read(&path) {
            match serde_json::from_slice(&bytes) {
                Ok(stored) => runs_by_project = stored,
                Err(_) => tracing::debug!(path = %path.display(), "ignored a damaged cache"),
            }
        }
        Self { path, runs_by_project, added: 0 }
    }

    /// The ids of the runs that are known to be of a project that `here` is not in.
    pub(super) fn runs_elsewhere(&self, here: &Path) -> HashSet<&str> {
        let mut runs = HashSet::new();
        for (root, ids) in &self.runs_by_project {
            if !here.starts_with(root) {
                runs.extend(ids.split(' '));
            }
        }
        runs
    }

    pub(super) fn add(&mut self, project: &Path, run: &RunId) {
        let ids = self.runs_by_project.entry(project.to_string_lossy().into_owned()).or_default();
        ids.push_str(run.as_str());
        ids.push(' ');
        self.added += 1;
    }

    /// Writes the file again, if enough has been added.
    pub(super) fn save(self) {
        if self.added < WORTH_SAVING {
            return;
        }
        let bytes = serde_json::to_vec(&self.runs_by_project).expect("strings serialise");
        if let Err(error) = write_atomically(&self.path, &bytes) {
            tracing::debug!(%error, "the cache of projects was not saved");
        }
    }
}
