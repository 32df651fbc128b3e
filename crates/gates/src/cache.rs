//! Keeps how the commands did on a base, for later checks against the same one.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use countersign_core::contract::Baseline;
use countersign_core::{Digest, Result};
use countersign_files::WriteOptions;
use countersign_runners::{Instrumentation, catalog};
use countersign_workspace::remove_tree;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{BlobStore, Gates};

/// What the tests depend on outside their tree can change unseen, so no result is kept for long.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// The ending of the folder with what the runners built for a base, in caches that cannot be stale.
const BUILT: &str = "built";

/// A folder that no contained process can write.
pub struct BaseCache<'a>(pub &'a Path);

#[derive(Serialize, Deserialize)]
struct Entry {
    baseline: Baseline,
    results: Option<String>,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|found| found.modified()).ok()
}

fn is_fresh(path: &Path) -> bool {
    modified(path).and_then(|time| time.elapsed().ok()).is_some_and(|age| age < LIFETIME)
}

/// Copies the ordinary files, and follows no link.
fn copy_files(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}

impl BaseCache<'_> {
    fn path(&self, gates: &Gates) -> PathBuf {
        let (shell, terms, source) = (&gates.shell, gates.shell.terms, gates.store.source());
        let names = terms
            .sandbox
            .env
            .iter()
            .map(String::as_str)
            .chain(["PATH"])
            .chain(catalog::variables().into_iter().collect::<Vec<&str>>());
        let variables: Vec<_> =
            names.map(|name| shell.host.var(name).map(|value| value.to_string_lossy())).collect();
        // Installing a package touches the folder that it goes into.
        let lent = gates.base.borrowed.iter().map(|folder| source.root.join(folder));
        let on_path = shell.host.var("PATH").into_iter().flat_map(std::env::split_paths);
        let prefixes = lent.chain(on_path.flat_map(|bin| [bin.join(".."), bin]));
        let folders = prefixes.flat_map(|prefix| {
            let pythons = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
            let pythons =
                pythons.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python"));
            let own = Some(prefix).filter(|folder| !folder.ends_with(".."));
            pythons.map(|entry| entry.path().join("site-packages")).chain(own)
        });
        let included = gates.base.included.iter().map(|file| source.root.join(file));
        let installed: Vec<_> = folders.chain(included).map(|folder| modified(&folder)).collect();
        let commands = (&terms.setup, &terms.test, &terms.commands, &terms.sandbox);
        // Two builds can have one version, and the newer may refuse a command that the older ran.
        let build = std::env::current_exe().ok().and_then(|program| modified(&program));
        let ours = (
            env!("CARGO_PKG_VERSION"),
            build,
            Instrumentation::version(),
            shell.sandbox.containment(),
        );
        let key =
            Digest::of_document(&(&gates.base.tree, source, commands, variables, installed, ours));
        self.0.join(format!("{key}.json"))
    }

    pub fn get(&self, gates: &Gates, records: &dyn BlobStore) -> Result<Option<Baseline>> {
        let path = self.path(gates);
        let bytes = is_fresh(&path).then(|| fs::read(&path).ok()).flatten();
        let Some(Entry { baseline, results }) =
            bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok())
        else {
            return Ok(None);
        };
        let stored = results
            .map(|text| records.put("the base's test results", text.as_bytes()))
            .transpose()?;
        if stored != baseline.results {
            return Ok(None);
        }
        let built = path.with_extension(BUILT);
        if built.exists() {
            // Making the copy would wipe whatever is there before it.
            gates.prepare(&gates.copy, &gates.base.tree, &gates.base.commit)?;
            for cache in catalog::content_addressed_caches() {
                let _ = copy_files(&built.join(cache), &gates.copy.scratch().join(cache));
            }
        }
        Ok(Some(baseline))
    }

    /// A cache that cannot be written only costs time.
    pub fn put(&self, gates: &Gates, baseline: &Baseline, records: &dyn BlobStore) {
        let entries =
            fs::read_dir(self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| !is_fresh(path)).for_each(|path| drop(remove_tree(&path)));
        let results = baseline
            .results
            .as_ref()
            .and_then(|digest| String::from_utf8(records.get(digest).ok()?).ok());
        let (path, entry) = (self.path(gates), Entry { baseline: baseline.clone(), results });
        let partial = path.with_extension(std::process::id().to_string());
        let built = catalog::content_addressed_caches().into_iter().try_for_each(|cache| {
            let from = gates.copy.scratch().join(cache);
            if from.is_dir() { copy_files(&from, &partial.join(cache)) } else { Ok(()) }
        });
        let _ = built.and_then(|()| fs::rename(&partial, path.with_extension(BUILT)));
        let _ = remove_tree(&partial);
        let _ =
            WriteOptions::REBUILDABLE.write(&path, serde_json::json!(entry).to_string().as_bytes());
    }
}
