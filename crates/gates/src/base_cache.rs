//! Keeps how the commands did on a base, for later checks against the same base.
//!
//! A cache that cannot be read or written only costs time, so those errors are logged and dropped.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use countersign_core::contract::Baseline;
use countersign_core::{BlobStore, Digest, Oid, Result};
use countersign_files::WriteOptions;
use countersign_runners::{Instrumentation, catalog};
use countersign_workspace::{outside_environment, remove_tree};
use serde::{Deserialize, Serialize};

use crate::build_cache::SHARED_FOLDER;
use crate::executor::sandboxed::SandboxExecutor;

/// What the tests depend on outside their tree can change unseen, so no result is kept for long.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The cache, in a folder that no contained process can write.
pub struct BaseCache<'a>(pub &'a Path);

#[derive(Serialize, Deserialize)]
struct CacheEntry {
    baseline: Baseline,
    /// The blob that `baseline.results` names.
    results: Option<String>,
}

impl BaseCache<'_> {
    /// The cached baseline for the executor's base and commands, if there is a recent one. Its test
    /// results are added to `blobs`.
    pub fn get(
        &self,
        executor: &SandboxExecutor,
        blobs: &dyn BlobStore,
    ) -> Result<Option<Baseline>> {
        let path = self.entry_path(executor, &executor.base.tree);
        let Some(CacheEntry { baseline, results }) = read_entry(&path) else {
            tracing::debug!(path = %path.display(), "the base's results are not cached");
            return Ok(None);
        };
        let digest = match results {
            Some(text) => Some(blobs.put("the base's test results", text.as_bytes())?),
            None => None,
        };
        if digest != baseline.results {
            tracing::debug!(path = %path.display(), "the cached results of the base are damaged");
            return Ok(None);
        }
        Ok(Some(baseline))
    }

    /// Stores how the commands have just done on `tree`, and removes the entries that are too old.
    pub fn put(
        &self,
        executor: &SandboxExecutor,
        tree: &Oid,
        baseline: &Baseline,
        blobs: &dyn BlobStore,
    ) {
        for entry in fs::read_dir(self.0).into_iter().flatten().flatten() {
            if entry.file_name() != SHARED_FOLDER && !is_recent(&entry.path()) {
                let _ = remove_tree(&entry.path());
            }
        }
        let path = self.entry_path(executor, tree);
        let bytes = baseline.results.as_ref().and_then(|digest| blobs.get(digest).ok());
        let results = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        let entry = serde_json::json!(CacheEntry { baseline: baseline.clone(), results });
        if let Err(error) = WriteOptions::REBUILDABLE.write(&path, entry.to_string().as_bytes()) {
            tracing::debug!(%error, "the base's results cannot be cached");
        }
    }

    /// An entry is named by the digest of everything that is known to affect the base's results.
    fn entry_path(&self, executor: &SandboxExecutor, tree: &Oid) -> PathBuf {
        let launcher = &executor.launcher;
        let settings = launcher.settings;
        let mut names: Vec<&str> = settings.sandbox.env.iter().map(String::as_str).collect();
        names.push("PATH");
        names.extend(catalog::variables().iter().copied());
        let variables: Vec<_> = (names.iter())
            .map(|name| launcher.host.var(name).map(|value| value.to_string_lossy()))
            .collect();
        let installed: Vec<_> =
            installation_paths(executor).iter().map(|path| modified(path)).collect();
        let ignored_files: Vec<_> = executor.ignored_files.files().collect();
        // Two builds can have one version, and the newer may refuse a command that the older ran.
        let our_build = std::env::current_exe().ok().and_then(|program| modified(&program));
        let key = Digest::of_document(&(
            (tree, executor.store.source(), executor.store.tags_digest()),
            (ignored_files, launcher.host.project_variables(|folder| folder).ok()),
            (&settings.setup, &settings.test, &settings.commands, &settings.sandbox),
            (variables, installed, launcher.sandbox.containment()),
            (env!("CARGO_PKG_VERSION"), our_build, Instrumentation::version()),
        ));
        self.0.join(format!("{key}.json"))
    }
}

/// The folders whose time changes when a package or a program is installed, and the ignored files
/// that the copies are given.
fn installation_paths(executor: &SandboxExecutor) -> Vec<PathBuf> {
    let root = &executor.store.source().root;
    let mut paths = Vec::new();
    for folder in &executor.base.borrowed {
        paths.extend(python_package_folders(&root.join(folder)));
        paths.push(root.join(folder));
    }
    if let Some(environment) = outside_environment(executor.launcher.host, executor.store) {
        paths.extend(python_package_folders(&environment));
    }
    for bin in std::env::split_paths(executor.launcher.host.var("PATH").unwrap_or_default()) {
        paths.extend(python_package_folders(&bin.join("..")));
        paths.push(bin);
    }
    paths.extend(executor.base.included.iter().map(|file| root.join(file)));
    paths
}

fn python_package_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(b"python") {
            folders.push(entry.path().join("site-packages"));
        }
    }
    folders
}

fn read_entry(path: &Path) -> Option<CacheEntry> {
    if !is_recent(path) {
        return None;
    }
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn is_recent(path: &Path) -> bool {
    modified(path).and_then(|time| time.elapsed().ok()).is_some_and(|age| age < LIFETIME)
}
