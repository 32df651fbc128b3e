//! Keeps the key out of what a run begins with.

use crate::Session;
use crate::journal::leak;
use countersign_core::contract::Setup;
use countersign_core::{Result, text};
use countersign_sandbox::real_path;
use countersign_workspace::both;
use std::fs::{self};
use std::path::{Path, PathBuf};

/// No spelling of the key is shorter.
const KEY_BYTES: u64 = 32;

impl Session {
    /// Looks for the key in what the models are about to get, and takes it out of `setup`.
    pub(crate) fn find_key(&self, setup: &mut Setup, files: &[PathBuf]) -> Result<Option<String>> {
        let (key, written) = (self.keys.key(), text::document(setup));
        if key.detector()(written.as_bytes()) {
            let redacted = serde_json::from_str(&key.redact(&written));
            *setup = redacted.map_err(|_| leak("the key is in the configuration"))?;
            return Ok(Some("the task or the registry".to_owned()));
        }
        // An included link is copied as the file that it leads to.
        let included = setup.base.included.iter().map(|file| setup.source.root.join(file));
        let linked: Vec<PathBuf> =
            included.filter(|file| file.is_symlink()).map(|link| real_path(&link)).collect();
        let found = [files, &setup.base.included, &linked]
            .into_iter()
            .find_map(|files| self.file_with_key(&setup.source.root, files));
        Ok(found.map(|file| format!("the project's file {}", file.display())))
    }

    pub(crate) fn file_with_key<'f>(
        &self,
        root: &Path,
        files: &'f [PathBuf],
    ) -> Option<&'f PathBuf> {
        let read = |path: &Path| {
            let found = path.symlink_metadata().ok()?;
            (found.is_file() && found.len() >= KEY_BYTES).then(|| fs::read(path).ok())?
        };
        let has_key = |file: &&PathBuf| {
            read(&root.join(file)).is_some_and(|bytes| self.environment.host.holds_key(&bytes))
        };
        let (first, second) = files.split_at(files.len() / 2);
        let found = both(|| first.iter().find(has_key), || second.iter().find(has_key));
        found.0.or(found.1)
    }
}
