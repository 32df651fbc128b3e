//! Gives a copy the user's ignored files that it needs.
//!
//! Installed dependencies are linked, in such a way that they import the copy's code and never the
//! user's own. The files that `.worktreeinclude` names are copied.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::{IoContext, Result};
use tracing::debug;

use super::Checkout;
use crate::dependencies::{PYTHON_MANIFESTS, is_in_dependency_folder};
use crate::files::{entries, has_link_on_the_way};
use crate::python::editable_installs;

/// The mark that lists a copy's included files.
const INCLUDED_MARK: &str = "included";

impl Checkout<'_> {
    /// Stands in for each of the user's `folders` of dependencies with a folder of links to its
    /// entries, so that tools can still add their caches to it.
    pub fn link_dependencies(&self, folders: &[PathBuf]) -> Result<()> {
        let dependency_root = self.dependency_root();
        // The links lead through this path, and we follow them too, to find a program.
        if !dependency_root.exists() {
            symlink(self.source_root(), &dependency_root).at("create", &dependency_root)?;
        }
        for folder in folders {
            if self.is_copied(folder) {
                self.copy_packages(folder)?;
            } else {
                self.link_entries(folder)?;
            }
        }
        Ok(())
    }

    fn link_entries(&self, folder: &Path) -> Result<()> {
        let ours = self.tree.join(folder);
        if has_link_on_the_way(&self.tree, folder)
            || ours.is_symlink()
            || fs::create_dir_all(&ours).is_err()
        {
            debug!(folder = %folder.display(), "no dependencies are linked, as the candidate has something in their place");
            return Ok(());
        }
        let checkouts = self.store.checkouts();
        for entry in entries(&self.source_root().join(folder)) {
            let name = entry.file_name().unwrap_or_default();
            let path = folder.join(name);
            let name = name.to_string_lossy();
            // An npm scope is a folder of packages.
            if name.starts_with('@') && !entry.is_symlink() {
                self.link_entries(&path)?;
                continue;
            }
            if is_cache(&name) {
                continue;
            }
            // A package of the project's own workspace must be the copy's.
            let target = if entry.is_symlink()
                && let Some(package) = own_code(&checkouts, &entry)
            {
                folder.iter().map(|_| "..").collect::<PathBuf>().join(package)
            } else {
                self.dependency_root().join(&path)
            };
            match symlink(target, self.tree.join(&path)) {
                // The link is there from an earlier attempt.
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => result.at("link into", &ours)?,
            }
        }
        Ok(())
    }

    /// Where the copy's processes find what the user has at `path`.
    pub fn relocate(&self, path: PathBuf) -> PathBuf {
        match path.strip_prefix(self.source_root()) {
            Ok(inside) => self.seen_tree().join(inside).components().collect(),
            Err(_) => path,
        }
    }

    /// A `PYTHONPATH` that puts the copy's packages before any installed version of them,
    /// whether that is an editable install or an old copy. `own` is the user's own value.
    pub fn python_path(&self, environments: &[PathBuf], own: Option<&OsStr>) -> Option<OsString> {
        let checkouts = self.store.checkouts();
        let mut folders = Vec::new();
        for virtualenv in environments {
            for path in editable_installs(&self.source_root().join(virtualenv)) {
                if let Some(inside) = own_code(&checkouts, &path) {
                    folders.push(self.seen_tree().join(inside));
                }
            }
        }
        let project = self.artifact_root();
        if PYTHON_MANIFESTS.iter().any(|name| project.join(name).exists()) {
            if project.join("src").is_dir() && !project.join("src/__init__.py").exists() {
                folders.push(self.seen_workdir().join("src"));
            }
            folders.push(self.seen_workdir());
        }
        if folders.is_empty() {
            return None;
        }
        folders.extend(own.into_iter().flat_map(std::env::split_paths));
        std::env::join_paths(&folders)
            .inspect_err(|_| {
                debug!(?folders, "PYTHONPATH is not set, as a folder has a colon in its name")
            })
            .ok()
    }

    /// Copies in the user's `files`. No snapshot holds them, whatever becomes of the ignore rules.
    pub fn include(&self, files: &[PathBuf]) -> Result<()> {
        self.include_from(self.source_root(), files)
    }

    /// Like [`include`](Self::include), for files that have been kept in `folder`.
    pub fn include_from(&self, folder: &Path, files: &[PathBuf]) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut included = self.included();
        included.extend(files.iter().cloned());
        let names: Vec<_> = included.iter().map(|file| file.to_string_lossy()).collect();
        self.set_mark(INCLUDED_MARK, &names.join("\0"))?;
        for file in files {
            self.copy_if_different(&folder.join(file), file)?;
        }
        Ok(())
    }

    /// Copies the user's file `theirs` to `path` in the tree, unless that has its size and time.
    pub(super) fn copy_if_different(&self, theirs: &Path, path: &Path) -> Result<()> {
        let Some((size, time)) = size_and_time(theirs.metadata()) else {
            debug!(path = %path.display(), "a file to copy is gone from the user's checkout");
            return Ok(());
        };
        if size_and_time(self.tree.join(path).symlink_metadata()) != Some((size, time)) {
            let ours = self.clear_path(path)?;
            fs::copy(theirs, &ours)
                .and_then(|_| File::open(&ours)?.set_modified(time))
                .at("copy", theirs)?;
        }
        Ok(())
    }

    /// Removes whatever the copy has at or under `path` that its tree does not.
    pub fn remove_untracked(&self, path: &Path) -> Result<()> {
        if has_link_on_the_way(&self.tree, path) || self.tree.join(path).symlink_metadata().is_err()
        {
            return Ok(());
        }
        self.folder().git(["clean", "-ffdxq", "--"]).args([path]).run()?;
        Ok(())
    }

    /// The included files that now differ from the user's in size or time.
    pub fn edited_includes(&self) -> Vec<PathBuf> {
        let is_edited = |file: &PathBuf| {
            size_and_time(self.tree.join(file).metadata())
                != size_and_time(self.source_root().join(file).metadata())
        };
        self.included().into_iter().filter(is_edited).collect()
    }

    pub(super) fn included(&self) -> BTreeSet<PathBuf> {
        self.mark(INCLUDED_MARK)
            .unwrap_or_default()
            .split_terminator('\0')
            .map(PathBuf::from)
            .collect()
    }
}

/// Whether an entry of `node_modules` is a tool's cache, which was made from the user's own code.
pub(super) fn is_cache(name: &str) -> bool {
    name == ".cache" || name.starts_with(".vite")
}

fn size_and_time(metadata: io::Result<Metadata>) -> Option<(u64, SystemTime)> {
    let metadata = metadata.ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// Where a path leads, from the top of the tree, if that is to the project's own code.
pub(super) fn own_code(checkouts: &[PathBuf], path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    // One working tree may lie in another.
    let inside = checkouts
        .iter()
        .filter_map(|root| real.strip_prefix(root).ok())
        .min_by_key(|inside| inside.iter().count());
    inside.filter(|inside| !is_in_dependency_folder(inside)).map(Path::to_owned)
}
