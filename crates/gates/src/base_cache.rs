//! Keeps how the commands did on a base, for later checks against the same base.
//!
//! A cache that cannot be read or written only costs time, so those errors are logged and dropped.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use countersign_core::contract::Baseline;
use countersign_core::{BlobStore, Digest, Result};
use countersign_files::WriteOptions;
use countersign_runners::{Instrumentation, catalog};
use countersign_workspace::remove_tree;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::candidate::Revision;
use crate::executor::sandboxed::SandboxExecutor;

/// What the tests depend on outside their tree can change unseen, so no result is kept for long.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The ending of the folder beside an entry that holds what the runners built for that base. Only
/// caches that find their output by the content of the sources are kept, as those cannot be stale.
const BUILD_OUTPUT: &str = "built";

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
    /// results are added to `blobs`, and its build output to the executor's copy.
    pub fn get(
        &self,
        executor: &SandboxExecutor,
        blobs: &dyn BlobStore,
    ) -> Result<Option<Baseline>> {
        let path = self.entry_path(executor);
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
        let build_output = path.with_extension(BUILD_OUTPUT);
        if build_output.exists() {
            // The first checkout empties the copy's folders, so it must come before the caches.
            executor.check_out(&executor.reused_copy, Revision::of_base(executor.base))?;
            if let Err(error) = copy_caches(&build_output, executor.reused_copy.scratch()) {
                tracing::debug!(%error, "the base's build output cannot be restored");
            }
        }
        Ok(Some(baseline))
    }

    /// Stores a baseline that has just been measured, and removes the entries that are too old.
    pub fn put(&self, executor: &SandboxExecutor, baseline: &Baseline, blobs: &dyn BlobStore) {
        for entry in fs::read_dir(self.0).into_iter().flatten().flatten() {
            if !is_recent(&entry.path()) {
                let _ = remove_tree(&entry.path());
            }
        }
        let path = self.entry_path(executor);
        let unfinished = path.with_extension(std::process::id().to_string());
        let stored = copy_caches(executor.reused_copy.scratch(), &unfinished)
            .and_then(|()| fs::rename(&unfinished, path.with_extension(BUILD_OUTPUT)));
        if let Err(error) = stored {
            tracing::debug!(%error, "no build output of the base is cached");
            let _ = remove_tree(&unfinished);
        }

        let bytes = baseline.results.as_ref().and_then(|digest| blobs.get(digest).ok());
        let results = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        let entry = serde_json::json!(CacheEntry { baseline: baseline.clone(), results });
        if let Err(error) = WriteOptions::REBUILDABLE.write(&path, entry.to_string().as_bytes()) {
            tracing::debug!(%error, "the base's results cannot be cached");
        }
    }

    /// An entry is named by the digest of everything that is known to affect the base's results.
    fn entry_path(&self, executor: &SandboxExecutor) -> PathBuf {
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
        // Two builds can have one version, and the newer may refuse a command that the older ran.
        let our_build = std::env::current_exe().ok().and_then(|program| modified(&program));
        let key = Digest::of_document(&(
            (&executor.base.tree, executor.store.source()),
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

/// Copies the runners' caches that cannot be stale. A test may have planted links in them, so only
/// folders and ordinary files are copied.
fn copy_caches(from: &Path, to: &Path) -> io::Result<()> {
    for cache in catalog::content_addressed_caches() {
        if !from.join(cache).is_dir() {
            continue;
        }
        for entry in WalkDir::new(from.join(cache)).follow_root_links(false) {
            let entry = entry?;
            let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
            if entry.file_type().is_dir() {
                fs::create_dir_all(target)?;
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), target)?;
            }
        }
    }
    Ok(())
}
