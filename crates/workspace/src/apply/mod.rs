//! Brings a worker's change into the user's working tree: all of it, or none.
//!
//! [`merge`] decides what each file is to hold, [`prepare`] writes the new files where nobody looks,
//! [`step`] swaps them in, and [`journal`] lets a later call undo the steps of one that was killed.
//!
//! Git does not write the files, as it removes a file before it writes it. Each step is a rename
//! that leaves what it displaces in a [slot](slots), and whether it was taken is read from the disk.
//! So one undo serves an error, a signal and the next `apply` after a crash.

pub(crate) mod callbacks;
mod journal;
mod lock;
mod merge;
mod prepare;
mod slots;
mod step;

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Error, IoContext, Oid, Result};
use tracing::debug;

use self::callbacks::ApplyCallbacks;
use self::journal::ApplyJournal;
use self::lock::TreeLock;
use self::merge::FileUpdate;
use crate::files::{lines, remove_tree, write};
use crate::lfs;
use crate::partial::PARTIAL_FILE;
use crate::store::Store;
use crate::unfinished::refuse_unfinished_operation;

/// What an [`apply`] has done.
#[derive(Debug, PartialEq)]
pub enum Applied {
    /// These files were written. `exact` says that the working tree is now the audited tree.
    Done { files: Vec<PathBuf>, exact: bool },
    /// Nothing was written, as the user's own edits to these files are in the way.
    Conflict(Vec<PathBuf>),
}

/// Merges the change from `base` to `passed` with the working tree as it stands. The user's
/// index and HEAD stay as they are.
pub fn apply(
    store: &Store,
    base: &Oid,
    passed: &Oid,
    callbacks: &ApplyCallbacks,
) -> Result<Applied> {
    let _lock = TreeLock::acquire(store, callbacks)?;
    close_old_journals(store, callbacks)?;
    refuse_unfinished_operation(&store.git, &store.source)?;
    let scratch = store.dir.join("applying");
    let applied = merge_and_swap(store, base, passed, &scratch, callbacks);
    if let Err(error) = remove_tree(&scratch) {
        debug!(%error, "the temporary store stays until the next `apply`");
    }
    applied
}

/// Takes back what an `apply` that was killed has done to the working tree.
pub fn undo_interrupted_apply(store: &Store, callbacks: &ApplyCallbacks) -> Result<()> {
    let _lock = TreeLock::acquire(store, callbacks)?;
    close_old_journals(store, callbacks)
}

fn close_old_journals(store: &Store, callbacks: &ApplyCallbacks) -> Result<()> {
    for journal in ApplyJournal::left_behind(&store.git, &store.source)? {
        if journal.has_open_steps() {
            (callbacks.warn)("An earlier `apply` was interrupted, and is undone first.".into());
        }
        journal.undo_unless_finished(callbacks)?;
    }
    Ok(())
}

fn merge_and_swap(
    store: &Store,
    base: &Oid,
    passed: &Oid,
    scratch: &Path,
    callbacks: &ApplyCallbacks,
) -> Result<Applied> {
    let temporary = temporary_store(store, scratch)?;
    let merged = merge::with_working_tree(&temporary, base, passed)?;
    if !merged.conflicts.is_empty() {
        return Ok(Applied::Conflict(merged.conflicts));
    }
    if !merged.updates.is_empty() {
        let contents = prepare::write_contents(store, &temporary, &merged.updates)?;
        swap_files(store, &merged.updates, &contents, callbacks)?;
    }
    let files = merged.updates.iter().map(|update| store.relative(&update.full_path));
    Ok(Applied::Done { files: files.collect(), exact: merged.is_exact })
}

/// Makes the updates, with the new files from the folder `contents`, or takes them all back.
fn swap_files(
    store: &Store,
    updates: &[FileUpdate],
    contents: &Path,
    callbacks: &ApplyCallbacks,
) -> Result<()> {
    (callbacks.checkpoint)()?;
    let journal = ApplyJournal::create(&store.git, &store.source)?;
    let swapped = prepare::steps(&journal, updates, contents, callbacks)
        .and_then(|steps| journal.carry_out(&steps, callbacks));
    match (swapped, journal.undo_unless_finished(callbacks)) {
        (Ok(()), Ok(())) => Ok(()),
        (Ok(()), Err(error)) => {
            (callbacks.warn)(format!("The next `apply` will tidy up: {error}"));
            Ok(())
        }
        (Err(error), Ok(())) => {
            let hint = format!("The change was not applied. {}", error.hint);
            Err(Error { hint, ..error })
        }
        (Err(cause), Err(error)) => {
            debug!(%cause, "a step failed, and so did its undoing");
            let hint = "A part of the change may be in your tree. Once that is put right, \
                        `countersign apply` takes it back and starts again.";
            Err(Error { hint: hint.to_owned(), ..error })
        }
    }
}

/// A store at `dir` that reads the objects of `store`. The user's files go into it, so that those
/// which were left out of the run stay out of the run's store.
fn temporary_store(store: &Store, dir: &Path) -> Result<Store> {
    remove_tree(dir)?;
    fs::create_dir_all(dir.join("refs")).at("create", dir)?;
    write(&dir.join("objects/info/alternates"), lines([store.dir.join("objects")]))?;
    let rules = ["HEAD", "config", "info/exclude", "info/attributes"];
    for name in rules.into_iter().chain([lfs::USER_OBJECTS_FILE, PARTIAL_FILE]) {
        let file = store.dir.join(name);
        if file.exists() {
            write(&dir.join(name), fs::read(&file).at("read", &file)?)?;
        }
    }
    Ok(Store::open(store.git.clone(), dir.to_owned(), store.source.clone()))
}

#[cfg(test)]
mod tests {
    use countersign_core::Code;

    use super::*;
    use crate::testing::Project;

    #[test]
    fn a_change_is_merged_with_the_users_edits_or_not_applied_at_all() {
        let project = Project::with(&[("a", "1\n2\n3\n")]);
        let (store, base) = project.store();
        let passed = project.edit(&store, &base.tree, &[("a", "one\n2\n3\n"), ("new/b", "b")]);
        let callbacks = ApplyCallbacks { checkpoint: &|| Ok(()), warn: &|text| panic!("{text}") };
        let apply = || apply(&store, &base.tree, &passed, &callbacks).unwrap();

        project.write("a", "mine\n2\n3\n");
        assert_eq!(apply(), Applied::Conflict(vec!["a".into()]));
        assert!(!project.root.join("new").exists());

        project.write("a", "1\n2\nmine\n");
        assert_eq!(
            apply(),
            Applied::Done { files: vec!["a".into(), "new/b".into()], exact: false }
        );
        assert_eq!([project.read("a"), project.read("new/b")], ["one\n2\nmine\n", "b"]);
    }

    #[test]
    fn a_stop_after_the_last_file_takes_every_step_back() {
        let project = Project::with(&[("a", "old")]);
        let (store, base) = project.store();
        let passed = project.edit(&store, &base.tree, &[("a", "new"), ("new/b", "b")]);
        let checkpoint = || {
            if project.root.join("new/b").exists() {
                Err(Error::new(Code::Aborted, "", ""))
            } else {
                Ok(())
            }
        };
        let callbacks = ApplyCallbacks { checkpoint: &checkpoint, warn: &|text| panic!("{text}") };

        assert_eq!(apply(&store, &base.tree, &passed, &callbacks).unwrap_err().code, Code::Aborted);
        assert_eq!(project.read("a"), "old");
        assert!(!project.root.join("new").exists());
    }
}
