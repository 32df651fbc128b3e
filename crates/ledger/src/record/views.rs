//! The readable files in a record's folder, such as `verdict.json`. Each is a copy of a blob, and
//! is there for people: no command ever believes one.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{BlobStore, Code, Digest, Error, IoContext, Result};
use countersign_files::{private_dir, write_atomically};

/// The readable files that a record's entries have set.
#[derive(Default)]
pub struct Views {
    /// Every version that each file has had, the current one last. `None` means no file.
    versions: BTreeMap<PathBuf, Vec<Option<Digest>>>,
}

impl Views {
    /// Makes the file `name`, relative to the record's folder, a copy of `blob`.
    pub fn show(&mut self, name: impl Into<PathBuf>, blob: &Digest) {
        self.versions.entry(name.into()).or_default().push(Some(blob.clone()));
    }

    /// Takes the file `name` away, if it was ever shown.
    pub fn withdraw(&mut self, name: impl AsRef<Path>) {
        if let Some(versions) = self.versions.get_mut(name.as_ref()) {
            versions.push(None);
        }
    }

    /// The blob of every version of every file.
    pub(super) fn blobs(&self) -> impl Iterator<Item = &Digest> {
        self.versions.values().flatten().flatten()
    }

    fn current(&self, name: &Path) -> Option<&Digest> {
        self.versions.get(name)?.last()?.as_ref()
    }

    /// Writes the files that are missing or at an earlier version. An edited file stays, so that
    /// [`check`](Self::check) can report it.
    pub(super) fn write(&self, dir: &Path, blobs: &dyn BlobStore) -> Result<()> {
        for (name, versions) in &self.versions {
            let path = dir.join(name);
            let found = digest_of_file(&path);
            let current = self.current(name);
            if found.as_ref() == current {
                continue;
            }
            if found.is_some() && !versions.contains(&found) {
                tracing::debug!(path = %path.display(), "an edited file is not written again");
                continue;
            }
            match current {
                Some(blob) => {
                    private_dir(path.parent().unwrap_or(dir))?;
                    write_atomically(&path, &blobs.get(blob)?)?;
                }
                None => fs::remove_file(&path).at("remove", &path)?,
            }
        }
        Ok(())
    }

    /// Refuses a file that says something other than the ledger does, and any of the `reserved`
    /// files that the ledger has not set.
    pub(super) fn check(&self, dir: &Path, reserved: &[&str], hint: &str) -> Result<()> {
        let shown = self.versions.keys().map(PathBuf::as_path);
        for name in shown.chain(reserved.iter().map(Path::new)) {
            let path = dir.join(name);
            let problem = match (digest_of_file(&path), self.current(name)) {
                (found, expected) if found.as_ref() == expected => continue,
                (None, _) => "is missing",
                (_, None) => "is not in the ledger",
                _ => "differs from the ledger",
            };
            return Err(Error::new(Code::Tampered, format!("{} {problem}", path.display()), hint));
        }
        Ok(())
    }
}

/// The digest of a file, or `None` if it cannot be read.
fn digest_of_file(path: &Path) -> Option<Digest> {
    fs::read(path).ok().map(Digest::of)
}
