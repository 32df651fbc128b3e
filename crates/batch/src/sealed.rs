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

/// What shows cheaply that a file has not been touched.
type Stamp = [i64; 6];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Sealed {
    /// The folders that are sealed whole, so that a new file in one is a change too.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) files: BTreeMap<PathBuf, Digest>,
    #[serde(skip)]
    stamps: BTreeMap<PathBuf, Stamp>,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let it = path.metadata().ok()?;
    Some([
        it.ino() as i64,
        it.size() as i64,
        it.mtime(),
        it.mtime_nsec(),
        it.ctime(),
        it.ctime_nsec(),
    ])
}

fn digest(path: &Path) -> Result<Digest> {
    File::open(path).and_then(Digest::of_stream).at("read", path)
}

/// Python leaves its caches beside any code that is sealed.
fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(folder).follow_links(true).into_iter();
    let entries =
        walk.filter_entry(|it| it.file_name() != ".git" && it.file_name() != "__pycache__");
    entries.flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

impl Sealed {
    /// `names` are files, folders and patterns, from `folder`. Nothing in `ours` is sealed.
    pub(crate) fn hash(names: &[String], folder: &Path, ours: &Path, host: &Host) -> Result<Self> {
        let (mut sealed, mut paths) = (Self::default(), BTreeSet::new());
        for name in names {
            let whole = resolve(Path::new(name), folder, host);
            let found: Vec<PathBuf> = if whole.exists() || !is_pattern(name) {
                if ours.starts_with(&whole) {
                    let message =
                        format!("`sealed` has `{name}`, which holds the campaign's own folder");
                    return Err(Error::invalid(message, "Seal less, or choose another --dir."));
                }
                sealed.folders.extend(whole.is_dir().then(|| whole.clone()));
                files_in(&whole).collect()
            } else {
                let parts: Vec<&str> = name.split('/').collect();
                let fixed = parts.iter().take_while(|part| !is_pattern(part)).count();
                let top = resolve(Path::new(&parts[..fixed].join("/")), folder, host);
                let scope = Scope::new(&[format!("./{}", parts[fixed..].join("/"))], &[])?;
                let fits =
                    |path: &PathBuf| path.strip_prefix(&top).is_ok_and(|it| scope.allows(it));
                files_in(&top).filter(|path| fits(path) && !path.starts_with(ours)).collect()
            };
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
            match stamp(path) {
                Some(now) if self.stamps.get(path) == Some(&now) => {}
                Some(now) if digest(path).is_ok_and(|found| found == *sealed) => {
                    // It may have held something else in between. A new mode alone is no change.
                    let before = self.stamps.insert(path.clone(), now);
                    changed.extend(before.filter(|it| it[..4] != now[..4]).map(|_| path.clone()));
                }
                _ => {
                    self.stamps.remove(path);
                    changed.push(path.clone());
                }
            }
        }
        changed
    }

    /// The fewest paths that cover it all.
    pub(crate) fn tops(&self) -> impl Iterator<Item = &PathBuf> {
        let is_alone =
            |file: &&PathBuf| !self.folders.iter().any(|folder| file.starts_with(folder));
        self.folders.iter().chain(self.files.keys().filter(is_alone))
    }
}
