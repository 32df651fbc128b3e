//! Reads the user's own index, with the flags that keep git from looking at a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::{Oid, Result};

use super::Repository;
use crate::entry::{Entry, Mode};
use crate::git::{fields, index_line, records};

/// How the id of an empty file begins, with SHA-1 and with SHA-256.
const EMPTY_BLOBS: [&str; 2] = ["e69de29bb2d1d643", "473a0f4c3be8a936"];

/// What the user's index tracks.
#[derive(Default)]
pub(crate) struct UserIndex {
    pub(crate) paths: Vec<PathBuf>,
    /// A record for `update-index --index-info` for each of `paths`.
    pub(crate) index_lines: Vec<PathBuf>,
    /// Files that are marked `skip-worktree` and absent, as in a sparse checkout, and so not deleted.
    pub(crate) sparse: Vec<PathBuf>,
    /// Files that are on the disk, and that git has been told not to look at.
    pub(crate) flagged: BTreeMap<PathBuf, Entry>,
    /// The submodules, each with the commit that is staged for it.
    pub(crate) submodules: Vec<(PathBuf, Oid)>,
    /// Whether a file is empty in the index but not on the disk, as after `git add -N`.
    has_filled_file: bool,
}

impl UserIndex {
    pub(crate) fn read(repository: &Repository) -> Result<Self> {
        let listing = repository.command(["ls-files", "-z", "--stage", "-v"]).run()?;
        let on_disk = |path: &Path| repository.root.join(path).symlink_metadata();
        let mut index = Self::default();
        for (words, path) in records(&listing).map(fields) {
            let [tag, mode, oid, ..] = words[..] else { continue };
            index.index_lines.push(index_line(mode, oid, &path));
            index.paths.push(path.clone());
            if EMPTY_BLOBS.iter().any(|start| oid.starts_with(start))
                && on_disk(&path).is_ok_and(|metadata| metadata.len() > 0)
            {
                index.has_filled_file = true;
            }
            let is_skipped = tag.eq_ignore_ascii_case("S");
            let is_assumed_unchanged = tag == "h";
            if is_skipped && on_disk(&path).is_err() {
                index.sparse.push(path);
            } else if mode == Mode::Submodule.octal() {
                index.submodules.push((path, oid.parse()?));
            } else if (is_skipped || is_assumed_unchanged)
                && let Some(entry) = Entry::parse(mode, oid)
            {
                index.flagged.insert(path, entry);
            }
        }
        Ok(index)
    }

    /// The files that `git add -N` has named, and whose contents git has never been given.
    pub(crate) fn intended_to_add(&self, repository: &Repository) -> Result<Vec<PathBuf>> {
        if !self.has_filled_file {
            return Ok(Vec::new());
        }
        let added =
            ["diff-files", "-z", "--name-only", "--diff-filter=A", "--ita-invisible-in-index"];
        repository.command(added).args(["--ignore-submodules=all"]).paths()
    }

    /// Treats `file` as untracked. The user's index itself stays as it is.
    pub(crate) fn forget(&mut self, file: &Path) {
        if let Some(position) = self.paths.iter().position(|path| path == file) {
            self.paths.remove(position);
            self.index_lines.remove(position);
        }
    }
}

/// The paths of the submodules in what `ls-files -z --stage` has printed.
pub(crate) fn submodule_paths(listing: &[u8]) -> impl Iterator<Item = PathBuf> {
    let entries = records(listing).map(fields);
    entries
        .filter(|(words, _)| words.first() == Some(&Mode::Submodule.octal()))
        .map(|(_, path)| path)
}
