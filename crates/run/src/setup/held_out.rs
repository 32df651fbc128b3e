//! Stores the held-out tests as they are at the start, so that nobody can change them later.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use countersign_core::input::{Limits, over_limit};
use countersign_core::{BlobStore, Digest, Error, IoContext, Result};
use walkdir::WalkDir;

use crate::workspace::RunWorkspace;

/// Stores each held-out file as a blob, and returns the blobs by the files' paths in the project.
/// `tracked` are the files of the trees that a worker or a change's author can read.
pub(crate) fn freeze_held_out(
    workspace: &RunWorkspace,
    tracked: &[PathBuf],
    limits: &Limits,
    blobs: &dyn BlobStore,
) -> Result<BTreeMap<PathBuf, Digest>> {
    let mut frozen = BTreeMap::new();
    let mut total_bytes = 0;
    for given in &workspace.settings.held_out {
        let path = given.canonicalize().at("find the held-out tests at", given)?;
        workspace.host.check_grant(&path)?;
        let root = layout_root(workspace, given, &path, tracked)?;
        let mut is_empty = true;
        let walk = WalkDir::new(&path).into_iter();
        for entry in walk.filter_entry(|entry| !is_generated(entry.path())) {
            let entry = entry.map_err(io::Error::from).at("read the held-out tests in", &path)?;
            let file = entry.path();
            if entry.path_is_symlink() {
                let why = format!("which holds the link {}", file.display());
                return Err(refusal(
                    given,
                    &why,
                    "Put the file itself there, where it can be hidden.",
                ));
            }
            if !entry.file_type().is_file() {
                continue;
            }
            is_empty = false;
            total_bytes += entry.metadata().map_or(0, |metadata| metadata.len());
            if total_bytes > limits.input_bytes as u64 {
                let what = "the size of the held-out tests";
                return Err(over_limit(what, "input_bytes", limits.input_bytes));
            }
            let name = file.strip_prefix(&root).unwrap_or(file).to_string_lossy().into_owned();
            let blob = blobs.put("a held-out test", &fs::read(file).at("read", file)?)?;
            let replaced = frozen.insert(PathBuf::from(&name), blob.clone());
            if replaced.is_some_and(|replaced| replaced != blob) {
                let why = format!("whose {name} would replace that of another entry");
                return Err(refusal(given, &why, "Rename one of the two."));
            }
        }
        if is_empty {
            let hint = "Put the tests there, or remove the setting.";
            return Err(refusal(given, "which holds no file", hint));
        }
    }
    Ok(frozen)
}

/// The folder that stands for the project, for the files under `path`: the artifact root if they
/// are inside it, or else `path` itself. `given` is that path as the user wrote it.
fn layout_root(
    workspace: &RunWorkspace,
    given: &Path,
    path: &Path,
    tracked: &[PathBuf],
) -> Result<PathBuf> {
    if workspace.settings.test.is_none() {
        return Err(refusal(given, "but there is no test command", "Name one with --test."));
    }
    let source = workspace.store.source();
    match path.strip_prefix(&source.root) {
        Ok(inside) if tracked.iter().any(|file| file.starts_with(inside)) => Err(refusal(
            given,
            "which a worker could read from git",
            "Keep those tests untracked, or in a folder outside the repository.",
        )),
        Ok(_) if path.starts_with(source.artifact_root()) => Ok(source.artifact_root()),
        Err(_) if path.is_dir() && !source.root.starts_with(path) => Ok(path.to_owned()),
        _ => Err(refusal(
            given,
            "which has no place in the project",
            "Name a path in the project, or a separate folder that is laid out like it.",
        )),
    }
}

fn is_generated(path: &Path) -> bool {
    path.ends_with("__pycache__") || path.ends_with(".git")
}

fn refusal(given: &Path, why: &str, hint: &str) -> Error {
    Error::invalid(format!("`held_out` names {}, {why}", given.display()), hint)
}
