//! Decides which of the user's files a snapshot must leave out, and notices if one is worked on.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::left_out::{LeftOut, LeftOutReason};
use countersign_core::text::document;
use countersign_core::{Digest, Error, IoContext, Result};

use crate::entry::Mode;
use crate::files::{digest_file, write};
use crate::repository::Repository;
use crate::secrets::{contains_secret, is_source_code, looks_like_secret, max_bytes};
use crate::store::Store;

/// The store's file with a digest of each left-out file, as it was when the base was taken.
const DIGESTS_FILE: &str = "left-out.json";

/// Who gets to read a snapshot.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    /// The snapshot may reach a model or a commit, so secrets and hidden edits are left out.
    Models,
    /// Only commands on this machine run on the snapshot.
    ThisMachine,
}

/// A file, or an edit to one, that a snapshot does not hold.
pub(crate) struct LeftOutFile {
    pub(crate) full_path: PathBuf,
    pub(crate) reason: LeftOutReason,
}

/// Why an untracked file must be left out, if it must. `path` is from `root`.
pub(super) fn reason_to_leave_out(root: &Path, path: &Path) -> Result<Option<LeftOutReason>> {
    if looks_like_secret(path) {
        return Ok(Some(LeftOutReason::SecretName));
    }
    let file = root.join(path);
    match reason_in_contents(&file, path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        reason => reason.at("read", &file),
    }
}

/// Whether an untracked file is too large to be a part of any change, even for a plain check.
pub(super) fn is_large_data(root: &Path, path: &Path) -> bool {
    let metadata = root.join(path).symlink_metadata();
    !is_source_code(path) && metadata.is_ok_and(|metadata| metadata.len() > max_bytes())
}

fn reason_in_contents(file: &Path, path: &Path) -> io::Result<Option<LeftOutReason>> {
    let metadata = file.symlink_metadata()?;
    if !metadata.is_file() {
        return Ok(None);
    }
    if metadata.len() > max_bytes() {
        return Ok(Some(LeftOutReason::Large));
    }
    let contents = fs::read(file)?;
    if contains_secret(path, &contents) {
        return Ok(Some(LeftOutReason::SecretContent));
    }
    Ok(None)
}

/// What counts as work in a submodule: its edited files, and the untracked ones that are source code.
pub(super) fn submodule_changes(submodule: &Repository) -> Result<Vec<PathBuf>> {
    let mut files = submodule.uncommitted()?;
    files.retain(|file| !file.is_untracked || is_source_code(&file.full_path));
    Ok(files.into_iter().map(|file| file.full_path).collect())
}

/// The left-out files as the user is told of them, and so without those that `.worktreeinclude`
/// has `included` in the copies.
pub(super) fn describe(store: &Store, files: &[LeftOutFile], included: &[PathBuf]) -> Vec<LeftOut> {
    let withheld = files.iter().filter(|file| !included.contains(&file.full_path));
    withheld.map(|file| LeftOut::new(&store.relative(&file.full_path), file.reason)).collect()
}

/// Notes how the files stand, so that [`refuse_new_work`] can tell later work from what the user
/// had before.
pub(super) fn record_state(store: &Store, files: &[LeftOutFile]) -> Result<()> {
    let mut digests = BTreeMap::new();
    for file in files {
        digests.insert(file.full_path.to_string_lossy(), state_digest(store, file)?);
    }
    write(&store.dir.join(DIGESTS_FILE), document(&digests))
}

/// Refuses if one of the left-out `files` could be work, and has changed since the base was taken.
pub(super) fn refuse_new_work(store: &Store, base: &Base, files: &[LeftOutFile]) -> Result<()> {
    // Without the record, every file counts as changed.
    let recorded = fs::read(store.dir.join(DIGESTS_FILE)).unwrap_or_default();
    let at_start: BTreeMap<String, Digest> = serde_json::from_slice(&recorded).unwrap_or_default();
    for file in files {
        let path = store.relative(&file.full_path);
        let is_work = file.reason.is_edit()
            || is_source_code(&path)
            || store.entry(&base.tree, &path)?.is_some_and(|entry| entry.mode != Mode::Submodule);
        let before = at_start.get(&*file.full_path.to_string_lossy());
        if is_work && before != Some(&state_digest(store, file)?) {
            return Err(Error::invalid(
                format!(
                    "{} has changed since the run began, and cannot be tested or signed: {}",
                    path.display(),
                    file.reason.explanation()
                ),
                format!(
                    "{} Or undo that change. Then run `countersign verify`.",
                    file.reason.way_to_commit(store.source.in_git)
                ),
            ));
        }
    }
    Ok(())
}

/// A digest that changes when the left-out file or submodule does.
fn state_digest(store: &Store, file: &LeftOutFile) -> Result<Digest> {
    let path = store.source.root.join(&file.full_path);
    if file.reason != LeftOutReason::Submodule {
        return Ok(Digest::of(file_state(&path)));
    }
    let submodule = Repository::at(&store.git, &path);
    let mut state = format!("{:?}", submodule.head()?);
    for file in submodule_changes(&submodule)? {
        state += &format!("{file:?} {}", file_state(&path.join(&file)));
    }
    Ok(Digest::of(state))
}

/// A text that changes when the file does. A very large file is not read.
fn file_state(file: &Path) -> String {
    let read = || -> io::Result<String> {
        let metadata = file.symlink_metadata()?;
        if metadata.is_symlink() {
            Ok(format!("{:?}", fs::read_link(file)?))
        } else if metadata.is_file() && metadata.len() <= max_bytes() {
            Ok(digest_file(file)?.to_string())
        } else {
            Ok(format!("{} {:?}", metadata.len(), metadata.modified()?))
        }
    };
    read().unwrap_or_else(|error| error.kind().to_string())
}
