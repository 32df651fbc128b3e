//! Brings a worker's change into the user's working tree: all of it, or none.
//!
//! `merge` decides what each file is to hold, `prepare` writes the new files where nobody looks,
//! `step` swaps them in, and `journal` lets a later call undo the steps of one that was killed.

mod journal;
mod merge;
mod prepare;
mod step;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use countersign_core::{Code, Error, IoContext, Oid, Result};

use self::journal::Journal;
pub(crate) use self::journal::interrupted_apply;
use crate::files::{lines, remove_tree, write};
use crate::{Store, lfs, refuse_unfinished_operation};

/// How long to wait for another `apply` in the same working tree.
const MAX_WAIT: Duration = Duration::from_secs(30);

pub enum Applied {
    /// These files were written. `exact` says that the working tree is now the audited tree.
    Done { files: Vec<PathBuf>, exact: bool },
    /// Nothing was written, as the user's own edits to these files are in the way.
    Conflict(Vec<PathBuf>),
}

/// What the caller of [`Store::apply`] is asked and told.
pub struct ApplyCallbacks<'a> {
    /// Is called between any two steps. An error stops the work, and takes back what was done.
    pub checkpoint: &'a dyn Fn() -> Result<()>,
    pub warn: &'a dyn Fn(String),
}

impl Store {
    fn recover(&self, callbacks: &ApplyCallbacks) -> Result<()> {
        for journal in Journal::left_behind(&self.git, &self.source)? {
            if journal.has_open_steps() {
                (callbacks.warn)("An earlier `apply` was interrupted, and is undone first.".into());
            }
            journal.close(callbacks)?;
        }
        Ok(())
    }

    fn merge_and_swap(
        &self,
        base: &Oid,
        passed: &Oid,
        scratch: &Path,
        callbacks: &ApplyCallbacks,
    ) -> Result<Applied> {
        let temporary = self.temporary_store(scratch)?;
        let merged = temporary.merge_with_working_tree(base, passed)?;
        if !merged.conflicts.is_empty() {
            return Ok(Applied::Conflict(merged.conflicts));
        }
        if !merged.updates.is_empty() {
            let contents = self.write_contents(&temporary, &merged.updates)?;
            (callbacks.checkpoint)()?;
            let journal = Journal::create(&self.git, &self.source)?;
            let swapped = prepare::steps(&journal, &merged.updates, &contents, callbacks)
                .and_then(|steps| journal.carry_out(&steps, callbacks));
            match (swapped, journal.close(callbacks)) {
                (Ok(()), Ok(())) => {}
                (Ok(()), Err(error)) => {
                    (callbacks.warn)(format!("The next `apply` will tidy up: {error}"));
                }
                (Err(error), Ok(())) => {
                    let hint = format!("The change was not applied. {}", error.hint);
                    return Err(Error { hint, ..error });
                }
                (Err(_), Err(error)) => {
                    let hint = "A part of the change may be in your tree. Once that is put right, \
                                `countersign apply` takes it back and starts again.";
                    return Err(Error { hint: hint.to_owned(), ..error });
                }
            }
        }
        let files = merged.updates.iter().map(|update| self.relative(&update.full_path));
        Ok(Applied::Done { files: files.collect(), exact: merged.is_exact })
    }

    /// A store at `dir` that reads this one's objects. The user's files go into it, so that those
    /// which were left out of the run stay out of the run's store.
    fn temporary_store(&self, dir: &Path) -> Result<Self> {
        remove_tree(dir)?;
        fs::create_dir_all(dir.join("refs")).at("create", dir)?;
        write(&dir.join("objects/info/alternates"), lines([self.dir.join("objects")]))?;
        for name in ["HEAD", "config", "info/exclude", "info/attributes", lfs::THEIRS] {
            let file = self.dir.join(name);
            if file.exists() {
                write(&dir.join(name), fs::read(&file).at("read", &file)?)?;
            }
        }
        Ok(Self { dir: dir.to_owned(), ..self.clone() })
    }
}

/// Locks the folder itself, which takes no file and holds for every run and every state folder.
fn lock(root: &Path, callbacks: &ApplyCallbacks) -> Result<File> {
    let folder = File::open(root).at("open", root)?;
    let started = Instant::now();
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::Error(error)) => return Err(error).at("lock", root),
            Err(TryLockError::WouldBlock) if started.elapsed() > MAX_WAIT => {
                let message = format!("another `apply` is at work in {}", root.display());
                return Err(Error::new(Code::RunBusy, message, "Apply again when it has ended."));
            }
            Err(TryLockError::WouldBlock) => {
                (callbacks.checkpoint)()?;
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }
}

/// Merges the change from `base` to `passed` with the working tree as it stands. The user's
/// index and HEAD stay as they are.
pub fn apply(
    store: &Store,
    base: &Oid,
    passed: &Oid,
    callbacks: &ApplyCallbacks,
) -> Result<Applied> {
    let _lock = lock(&store.source.root, callbacks)?;
    store.recover(callbacks)?;
    refuse_unfinished_operation(&store.git, &store.source)?;
    let scratch = store.dir.join("applying");
    let applied = store.merge_and_swap(base, passed, &scratch, callbacks);
    // If it stays, the next call removes it.
    let _ = remove_tree(&scratch);
    applied
}

/// Takes back what an `apply` that was killed has done to the working tree.
pub fn undo_interrupted_apply(store: &Store, callbacks: &ApplyCallbacks) -> Result<()> {
    let _lock = lock(&store.source.root, callbacks)?;
    store.recover(callbacks)
}
