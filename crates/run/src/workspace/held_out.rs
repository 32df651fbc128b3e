//! Takes the held-out tests as they are at the start, so that nobody can change them later.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use countersign_core::input::{Limits, over_limit};
use countersign_core::{BlobStore, Digest, Error, IoContext, Result};
use walkdir::WalkDir;

use crate::workspace::RunWorkspace;

impl RunWorkspace {
    /// Gives each file's place in the project, with its blob. `tracked` are the files of the
    /// trees that a worker or a change's author can read.
    pub(crate) fn freeze_held_out(
        &self,
        tracked: &[PathBuf],
        limits: &Limits,
        records: &dyn BlobStore,
    ) -> Result<BTreeMap<PathBuf, Digest>> {
        let (source, mut frozen, mut bytes) = (self.store.source(), BTreeMap::new(), 0);
        for given in &self.terms.held_out {
            let refuse = |why: &str, hint: &str| {
                Err(Error::invalid(format!("`held_out` names {}, {why}", given.display()), hint))
            };
            let path = given.canonicalize().at("find the held-out tests at", given)?;
            self.host.check_grant(&path)?;
            let from = match path.strip_prefix(&source.root) {
                _ if self.terms.test.is_none() => {
                    return refuse("but there is no test command", "Name one with --test.");
                }
                Ok(inside) if tracked.iter().any(|file| file.starts_with(inside)) => {
                    return refuse(
                        "which a worker could read from git",
                        "Keep those tests untracked, or in a folder outside the repository.",
                    );
                }
                Ok(_) if path.starts_with(source.artifact_root()) => source.artifact_root(),
                Err(_) if path.is_dir() && !source.root.starts_with(&path) => path.clone(),
                _ => {
                    return refuse(
                        "which has no place in the project",
                        "Name a path in the project, or a separate folder that is laid out like it.",
                    );
                }
            };
            let is_litter = |path: &Path| path.ends_with("__pycache__") || path.ends_with(".git");
            let files =
                WalkDir::new(&path).into_iter().filter_entry(|entry| !is_litter(entry.path()));
            let mut is_empty = true;
            for file in files {
                let file = file.map_err(io::Error::from).at("read the held-out tests in", &path)?;
                if file.path_is_symlink() {
                    let why = format!("which holds the link {}", file.path().display());
                    return refuse(&why, "Put the file itself there, where it can be hidden.");
                } else if !file.file_type().is_file() {
                    continue;
                }
                is_empty = false;
                bytes += file.metadata().map_or(0, |found| found.len());
                if bytes > limits.input_bytes as u64 {
                    return Err(over_limit(
                        "the size of the held-out tests",
                        "input_bytes",
                        limits.input_bytes,
                    ));
                }
                let place = file
                    .path()
                    .strip_prefix(&from)
                    .unwrap_or(file.path())
                    .to_string_lossy()
                    .into_owned();
                let contents = fs::read(file.path()).at("read", file.path())?;
                let blob = records.put("a held-out test", &contents)?;
                if frozen.insert(PathBuf::from(&place), blob.clone()).is_some_and(|it| it != blob) {
                    let why = format!("whose {place} would replace that of another entry");
                    return refuse(&why, "Rename one of the two.");
                }
            }
            if is_empty {
                return refuse(
                    "which holds no file",
                    "Put the tests there, or remove the setting.",
                );
            }
        }
        Ok(frozen)
    }
}
