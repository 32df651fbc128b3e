//! The input files that must stay as they were at launch.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use countersign_core::scope::{Scope, is_pattern};
use countersign_core::{Digest, Error, IoContext, Result};
use countersign_sandbox::Host;
use countersign_session::input::resolve;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// The metadata that shows cheaply that a file has not been touched.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    /// The times, in seconds and nanoseconds, of the last write and of the last change of any kind.
    modified: (i64, i64),
    changed: (i64, i64),
}

/// The sealed files with their digests at launch. This is stored as a blob.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sealed {
    /// The folders that are sealed whole, so that a new file in one is a change too.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) files: BTreeMap<PathBuf, Digest>,
    /// The stamp that each file had when it was last found to match its digest.
    #[serde(skip)]
    stamps: BTreeMap<PathBuf, Stamp>,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }

    /// Whether the file was written or replaced since `earlier`. A new mode alone does not count.
    fn was_written_since(self, earlier: Self) -> bool {
        self.inode != earlier.inode
            || self.size != earlier.size
            || self.modified != earlier.modified
    }
}

/// The files that `pattern` matches. Only the folder before its first wildcard is walked.
fn files_matching(pattern: &str, folder: &Path, host: &Host) -> Result<Vec<PathBuf>> {
    let parts: Vec<&str> = pattern.split('/').collect();
    let fixed = parts.iter().take_while(|part| !is_pattern(part)).count();
    let top = resolve(Path::new(&parts[..fixed].join("/")), folder, host);
    let scope = Scope::new(&[format!("./{}", parts[fixed..].join("/"))], &[])?;
    let matches = |path: &PathBuf| path.strip_prefix(&top).is_ok_and(|rest| scope.allows(rest));
    Ok(files_in(&top).filter(matches).collect())
}

fn digest(path: &Path) -> Result<Digest> {
    File::open(path).and_then(Digest::of_stream).at("read", path)
}

/// The files under `folder`, without git's own and the caches that Python leaves beside any code.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let entries = walk
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != "__pycache__");
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

impl Sealed {
    /// Hashes `names`, which are files, folders and patterns relative to `folder`. Nothing in
    /// `campaign_dir` is sealed.
    pub(crate) fn hash(
        names: &[String],
        folder: &Path,
        campaign_dir: &Path,
        host: &Host,
    ) -> Result<Self> {
        let mut sealed = Self::default();
        let mut paths = BTreeSet::new();
        for name in names {
            let path = resolve(Path::new(name), folder, host);
            let mut found: Vec<PathBuf>;
            if path.exists() || !is_pattern(name) {
                if campaign_dir.starts_with(&path) {
                    let message =
                        format!("`sealed` has `{name}`, which holds the campaign's own folder");
                    return Err(Error::invalid(message, "Seal less, or choose another --dir."));
                }
                if path.is_dir() {
                    sealed.folders.push(path.clone());
                }
                found = files_in(&path).collect();
            } else {
                found = files_matching(name, folder, host)?;
                found.retain(|file| !file.starts_with(campaign_dir));
            }
            if found.is_empty() {
                let message = format!("`sealed` has `{name}`, and no file matches it");
                return Err(Error::invalid(message, "A path starts from the manifest's folder."));
            }
            paths.extend(found);
        }
        for path in paths {
            if path.to_str().is_none() {
                return Err(Error::invalid(
                    format!("{} is not a path in UTF-8", path.display()),
                    "Rename it.",
                ));
            }
            sealed.files.insert(path.clone(), digest(&path)?);
        }
        Ok(sealed)
    }

    /// The files that are changed, gone or new, or were written since the last look. It reads only
    /// those that were touched.
    pub(crate) fn changed(&mut self) -> Vec<PathBuf> {
        let new = self.folders.iter().flat_map(|folder| files_in(folder));
        let mut changed: Vec<PathBuf> = new.filter(|path| !self.files.contains_key(path)).collect();
        for (path, sealed) in &self.files {
            match Stamp::of(path) {
                Some(now) if self.stamps.get(path) == Some(&now) => {}
                Some(now) if digest(path).is_ok_and(|found| found == *sealed) => {
                    // A file that was written may have held something else in between.
                    let before = self.stamps.insert(path.clone(), now);
                    if before.is_some_and(|before| now.was_written_since(before)) {
                        changed.push(path.clone());
                    }
                }
                _ => {
                    self.stamps.remove(path);
                    changed.push(path.clone());
                }
            }
        }
        changed
    }

    /// The fewest paths that cover every sealed file: the folders, and the files outside them.
    pub(crate) fn covering_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let is_alone =
            |file: &&PathBuf| !self.folders.iter().any(|folder| file.starts_with(folder));
        self.folders.iter().chain(self.files.keys().filter(is_alone))
    }
}
