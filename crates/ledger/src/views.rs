//! The files in a record's folder that show what the ledger holds. Each is a copy of a blob.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Code, Digest, Error, IoContext, Result};

use crate::blobs::Blobs;
use countersign_files::{private_dir, write_atomically};

/// Every version that each file has had, the current one last. `None` withdraws the file.
#[derive(Default)]
pub struct Views(BTreeMap<PathBuf, Vec<Option<Digest>>>);

impl Views {
    pub fn withdraw(&mut self, name: &Path) {
        if let Some(versions) = self.0.get_mut(name) {
            versions.push(None);
        }
    }

    pub fn show(&mut self, name: PathBuf, digest: Digest) {
        self.0.entry(name).or_default().push(Some(digest));
    }

    /// Writes the files that are missing, or that a crash left at an earlier version.
    pub fn rebuild(&self, dir: &Path, blobs: &Blobs) -> Result<()> {
        for (name, versions) in &self.0 {
            let (path, found) = (dir.join(name), digest_of(&dir.join(name)));
            let is_stale = found.is_none() || versions.contains(&found);
            match versions.last().filter(|current| **current != found && is_stale) {
                Some(Some(current)) => {
                    private_dir(path.parent().unwrap_or(dir))?;
                    write_atomically(&path, &blobs.get(current)?)?;
                }
                Some(None) => fs::remove_file(&path).at("remove", &path)?,
                None => {}
            }
        }
        Ok(())
    }

    /// Refuses a file that says something other than the ledger does.
    pub fn check(&self, dir: &Path, reserved: &[&str]) -> Result<()> {
        let unwritten: Vec<PathBuf> = reserved.iter().map(PathBuf::from).collect();
        for name in self.0.keys().chain(&unwritten) {
            let (path, expected) =
                (dir.join(name), self.0.get(name).and_then(|all| all.last()?.as_ref()));
            let problem = match (digest_of(&path), expected) {
                (found, expected) if found.as_ref() == expected => continue,
                (None, _) => "is missing",
                (_, None) => "is not in the ledger",
                _ => "differs from the ledger",
            };
            let hint = "With the file gone, `countersign status` writes it again from the ledger.";
            return Err(Error::new(Code::Tampered, format!("{} {problem}", path.display()), hint));
        }
        Ok(())
    }
}

fn digest_of(path: &Path) -> Option<Digest> {
    fs::read(path).ok().map(Digest::of)
}
