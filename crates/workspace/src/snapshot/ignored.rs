//! Finds the ignored files that a copy may need all the same: installed dependencies, files such
//! as `.env` that `.worktreeinclude` names, and the others, from which the gates choose.

use std::path::{Path, PathBuf};

use countersign_core::left_out::LeftOutReason;
use countersign_core::text::decode_lossy;
use countersign_core::{Error, Oid, Result};
use countersign_sandbox::real_path;

use super::left_out::{LeftOutFile, is_large_data};
use super::scan::{Hiding, find_rules};
use crate::dependencies;
use crate::files::write;
use crate::git::{path, records};
use crate::index::IndexedFolder;
use crate::installed_packages;
use crate::store::{BASE_REF, Store};

/// The file, at the top of the tree, with patterns for the ignored files that the tests need.
pub(super) const INCLUDE_FILE: &str = ".worktreeinclude";
const MAX_INCLUDED_FILES: usize = 10_000;

/// The store's file with the tree of the user's checkout, and then the paths of [`IgnoredPaths`].
const IGNORED_FILE: &str = "ignored-paths";

/// What the project's own ignore rules matched in the user's checkout when the store was made.
pub struct IgnoredPaths {
    /// The files that the checkout had then, from which any build output was made.
    pub checkout_tree: Oid,
    /// The topmost ignored files and folders but for dependencies, and the untracked data that is
    /// too large for a snapshot.
    pub paths: Vec<PathBuf>,
}

impl Store {
    /// The files of the user's checkout that the base lacks, and that match one of these patterns.
    pub fn generated_in_checkout(&self, patterns: &[&str]) -> Result<Vec<PathBuf>> {
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let folder = IndexedFolder::of_user(self, &index);
        folder.git(["read-tree", BASE_REF]).run()?;
        folder.generated(patterns)
    }

    /// `None` if the store has no record of them.
    pub fn ignored_paths(&self) -> Option<IgnoredPaths> {
        let bytes = std::fs::read(self.dir.join(IGNORED_FILE)).ok()?;
        let mut records = records(&bytes);
        let checkout_tree = str::from_utf8(records.next()?).ok()?.parse().ok()?;
        Some(IgnoredPaths { checkout_tree, paths: records.map(path).collect() })
    }
}

/// What is ignored in the user's checkout, from the top of the tree.
pub(super) struct IgnoredListing(Vec<PathBuf>);

impl IgnoredListing {
    pub(super) fn of(folder: &IndexedFolder) -> Result<Self> {
        let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let mut paths = folder.git(list).paths()?;
        paths.retain(|path| path.to_str().is_some());
        // Git ends a folder's name with a slash.
        Ok(Self(paths.iter().map(|path| path.components().collect()).collect()))
    }

    /// The folders of installed dependencies.
    pub(super) fn dependency_folders(&self, root: &Path) -> Vec<PathBuf> {
        let mut paths = self.0.clone();
        paths.retain(|path| {
            dependencies::FOLDERS.iter().any(|name| path.ends_with(name))
                && root.join(path).is_dir()
        });
        paths.extend(installed_packages::find(root, &self.0));
        paths
    }

    /// Writes the store's [`IgnoredPaths`]. Only the rules in the `.gitignore` files of `base`
    /// count: the user's other rules are for their personal files, and a change must not be able to
    /// bring along a file that no commit will have.
    pub(super) fn record(
        mut self,
        folder: &IndexedFolder,
        base: &Oid,
        checkout_tree: &Oid,
        left_out: &[LeftOutFile],
    ) -> Result<()> {
        self.0.retain(|path| !dependencies::is_in_dependency_folder(path));
        let mut paths = Vec::new();
        if !self.0.is_empty() {
            let ignored = find_rules(folder, &self.0, &folder.store.listing(base)?)?;
            let by_the_project = ignored.into_iter().filter(|file| file.by == Hiding::OldRule);
            paths.extend(by_the_project.map(|file| file.full_path));
        }
        for file in left_out.iter().filter(|file| file.reason == LeftOutReason::Large) {
            if is_large_data(folder.dir, &file.full_path) {
                paths.push(file.full_path.clone());
            }
        }
        if paths.is_empty() {
            return Ok(());
        }
        let mut text = format!("{checkout_tree}\0");
        for path in paths {
            text += &format!("{}\0", path.display());
        }
        write(&folder.store.dir.join(IGNORED_FILE), text)
    }
}

/// The ignored and the `left_out` untracked files that `patterns` match, but for dependencies
/// and what is `excluded`.
pub(super) fn included_files(
    folder: &IndexedFolder,
    patterns: &[u8],
    excluded: &[PathBuf],
    left_out: &[LeftOutFile],
) -> Result<Vec<PathBuf>> {
    let patterns_file = folder.index.with_extension("patterns");
    write(&patterns_file, decode_lossy(patterns).as_bytes())?;
    let mut matching =
        folder.git(["ls-files", "-z", "-o", "-i", "-X"]).args([&patterns_file]).paths()?;
    let excluded: Vec<PathBuf> = excluded.iter().map(|path| real_path(path)).collect();
    matching.retain(|path| {
        let file = folder.dir.join(path);
        !dependencies::is_in_dependency_folder(path)
            && path.to_str().is_some()
            && file.is_file()
            && !excluded.iter().any(|other| real_path(&file).starts_with(other))
    });
    let mut included = Vec::from_iter(folder.ignored(&matching)?);
    if included.len() > MAX_INCLUDED_FILES {
        return Err(Error::invalid(
            format!("{INCLUDE_FILE} names more than {MAX_INCLUDED_FILES} files"),
            "Have the `setup` command make them, or grant `read` under [sandbox].",
        ));
    }
    for file in left_out {
        if !file.reason.is_edit() && matching.contains(&file.full_path) {
            included.push(file.full_path.clone());
        }
    }
    Ok(included)
}
