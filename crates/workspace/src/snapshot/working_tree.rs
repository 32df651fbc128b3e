//! Reads the user's working tree through a new index, which tracks what theirs does.
//!
//! Most files are read from the disk. Some are taken as the user's index has them: those behind a
//! git filter, those that a sparse checkout lacks, and those whose edits the user has hidden from git.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::left_out::LeftOutReason;
use countersign_core::{Oid, Result};
use tracing::debug;

use super::left_out::{LeftOutFile, reason_to_leave_out, submodule_changes};
use crate::entry::Mode;
use crate::index::IndexedFolder;
use crate::lfs::{self, Author, Pointer};
use crate::repository::Repository;
use crate::repository::index::UserIndex;
use crate::store::Store;

/// The user's working tree, ready to be stored.
pub(crate) struct WorkingTree<'a> {
    pub(crate) folder: IndexedFolder<'a>,
    /// The files that git does not track, and that a snapshot will hold.
    pub(crate) untracked: Vec<PathBuf>,
    /// Files that a git filter, such as git-crypt, turns into something else when they are
    /// committed. They are taken as git stores them, so that no secret is committed in clear.
    pub(crate) filtered: BTreeSet<PathBuf>,
    /// What a snapshot will lack, or will have as the user's index does and not as it is on the disk.
    pub(crate) left_out: Vec<LeftOutFile>,
}

impl<'a> WorkingTree<'a> {
    /// Fills a new `index`. Among the paths that `is_screened` picks, secrets, very large files and
    /// hidden edits are left out.
    pub(crate) fn read(
        store: &'a Store,
        index: &'a Path,
        is_screened: &dyn Fn(&Path) -> bool,
    ) -> Result<Self> {
        let folder = IndexedFolder::of_user(store, index);
        let screen = |file: &Path| {
            if is_screened(file) { reason_to_leave_out(&store.source.root, file) } else { Ok(None) }
        };
        let repository = store.repository();
        let mut user_index = UserIndex::default();
        if let Some(repository) = &repository {
            user_index = UserIndex::read(repository)?;
            for file in user_index.intended_to_add(repository)? {
                if screen(&file)?.is_some() {
                    user_index.forget(&file);
                }
            }
            folder.add_entries(&user_index.index_lines)?;
        }
        let mut working =
            Self { folder, untracked: Vec::new(), filtered: BTreeSet::new(), left_out: Vec::new() };
        for file in working.folder.untracked()? {
            match screen(&file)? {
                Some(reason) => working.leave_out([file], reason),
                None => working.untracked.push(file),
            }
        }
        if let Some(repository) = &repository {
            working.take_from_index(repository, &user_index, is_screened)?;
        }
        Ok(working)
    }

    /// Stores the working tree.
    pub(crate) fn snapshot(&self) -> Result<Oid> {
        self.folder.snapshot(&self.untracked)
    }

    pub(super) fn leave_out(
        &mut self,
        files: impl IntoIterator<Item = PathBuf>,
        reason: LeftOutReason,
    ) {
        for full_path in files {
            debug!(path = %full_path.display(), ?reason, "left out of the snapshot");
            self.left_out.push(LeftOutFile { full_path, reason });
        }
    }

    /// Marks the files that are to be taken from the index, and not from the disk.
    fn take_from_index(
        &mut self,
        repository: &Repository,
        user_index: &UserIndex,
        is_screened: &dyn Fn(&Path) -> bool,
    ) -> Result<()> {
        let filters: BTreeMap<PathBuf, String> =
            repository.filters_of(user_index.paths.iter().chain(&self.untracked))?;
        let is_lfs = |file: &PathBuf| filters.get(file).is_some_and(|filter| filter == lfs::FILTER);
        self.filtered = filters.keys().filter(|file| !is_lfs(file)).cloned().collect();
        let (new_lfs, new_filtered): (Vec<_>, Vec<_>) =
            self.untracked.extract_if(.., |file| filters.contains_key(file)).partition(is_lfs);
        let old_filtered: Vec<_> =
            user_index.paths.iter().filter(|file| self.filtered.contains(*file)).collect();
        self.leave_out(new_filtered, LeftOutReason::Filtered);
        self.leave_out(modified_files(repository, &old_filtered)?, LeftOutReason::Filtered);
        self.leave_out(edited_submodules(repository, user_index)?, LeftOutReason::Submodule);

        let flagged: Vec<&PathBuf> = user_index
            .flagged
            .keys()
            .filter(|file| is_screened(file) && !self.filtered.contains(*file))
            .collect();
        self.leave_out(
            hidden_edits(&self.folder, user_index, &flagged)?,
            LeftOutReason::HiddenEdit,
        );
        if !user_index.sparse.is_empty() && !repository.is_sparse_checkout()? {
            let deleted = user_index.sparse.iter().filter(|file| is_screened(file)).cloned();
            self.leave_out(deleted, LeftOutReason::HiddenEdit);
        }

        let with_filter = user_index.paths.iter().filter(|file| filters.contains_key(*file));
        let mut from_index: BTreeSet<PathBuf> =
            with_filter.chain(&user_index.sparse).chain(flagged).cloned().collect();
        if filters.keys().any(is_lfs) {
            let mut files = repository
                .command(["diff-files", "-z", "--name-only", "--ignore-submodules=all"])
                .paths()?;
            files.extend(new_lfs);
            files.extend(user_index.flagged.keys().filter(|file| !is_screened(file)).cloned());
            for file in files.into_iter().filter(is_lfs) {
                if add_lfs_pointer(&self.folder, &file)? {
                    from_index.insert(file);
                } else {
                    from_index.remove(&file);
                }
            }
        }
        if !from_index.is_empty() {
            self.folder.update_with("--skip-worktree", from_index)?;
        }
        Ok(())
    }
}

/// Puts an LFS file's pointer into the index. Returns `false` if there is no such ordinary file.
fn add_lfs_pointer(folder: &IndexedFolder, path: &Path) -> Result<bool> {
    let file = folder.dir.join(path);
    let Some(metadata) = file.symlink_metadata().ok().filter(|metadata| metadata.is_file()) else {
        return Ok(false);
    };
    let mode =
        if metadata.permissions().mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
    let pointer = folder.store.lfs().add(&file, Author::User)?;
    folder.add_entries([folder.store.add_blob(pointer, mode)?.index_line(path)])?;
    Ok(true)
}

/// Those of the `flagged` files that differ from the user's index. None of them is stored.
fn hidden_edits(
    folder: &IndexedFolder,
    user_index: &UserIndex,
    flagged: &[&PathBuf],
) -> Result<Vec<PathBuf>> {
    if flagged.is_empty() {
        return Ok(Vec::new());
    }
    let only_flagged = IndexedFolder { index: &folder.index.with_extension("flagged"), ..*folder };
    only_flagged
        .add_entries(flagged.iter().map(|file| user_index.flagged[*file].index_line(file)))?;
    only_flagged.refresh()?;
    let stale = only_flagged.stale()?;
    let in_lfs = folder.store.lfs().tracked(stale.iter())?;
    let mut edited = Vec::new();
    for file in stale {
        if !in_lfs.contains(&file)
            || !matches_pointer(folder, &file, &user_index.flagged[&file].oid)?
        {
            edited.push(file);
        }
    }
    Ok(edited)
}

/// Whether `file` has the contents that the stored LFS `pointer` names.
fn matches_pointer(folder: &IndexedFolder, file: &Path, pointer: &Oid) -> Result<bool> {
    let stored = folder.store.blobs([pointer].into_iter(), usize::MAX)?;
    let Some(named) = Pointer::parse(&stored[pointer]) else { return Ok(false) };
    Ok(Pointer::of(&folder.dir.join(file)).is_ok_and(|actual| actual.sha256 == named.sha256))
}

/// Those of the tracked `files` that `git status` would show as edited and not staged.
fn modified_files(repository: &Repository, files: &[&PathBuf]) -> Result<Vec<PathBuf>> {
    let mut modified = Vec::new();
    for chunk in files.chunks(500) {
        modified.extend(
            repository.command(["ls-files", "-z", "--modified", "--"]).args(chunk).paths()?,
        );
    }
    modified.dedup();
    Ok(modified)
}

/// The submodules that are checked out, and are not as the commit that is staged for them.
fn edited_submodules(repository: &Repository, user_index: &UserIndex) -> Result<Vec<PathBuf>> {
    let mut edited = Vec::new();
    for (folder, commit) in &user_index.submodules {
        let root = repository.root.join(folder);
        let submodule = Repository::at(repository.git, &root);
        if root.join(".git").exists()
            && (submodule.head()?.as_ref() != Some(commit)
                || !submodule_changes(&submodule)?.is_empty())
        {
            edited.push(folder.clone());
        }
    }
    Ok(edited)
}
