//! Keeps two calls of `apply` out of one working tree, whatever their run, state folder or host.
//!
//! The lock file is in the git directory. It is at the top of the working tree if there is no git
//! directory, or if a sandbox keeps us from writing there. Two calls can thus choose differently, so
//! each takes one of the two locks and then makes sure that the other is free.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use countersign_core::{Code, Error, Result};
use countersign_files::FileLock;
use tracing::debug;

use super::callbacks::ApplyCallbacks;
use crate::store::Store;
use crate::unfinished::{APPLY_LOCK, apply_journal_places};

/// How long to wait for another `apply` in the same working tree.
const MAX_WAIT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// The right to change a working tree. Dropping it removes the lock file.
pub(super) struct TreeLock(FileLock);

impl TreeLock {
    /// Waits for the lock on the working tree that `store` was made from.
    pub(super) fn acquire(store: &Store, callbacks: &ApplyCallbacks) -> Result<Self> {
        let (in_git_dir, in_tree) = apply_journal_places(&store.git, &store.source)?;
        let beside = |journal: PathBuf| journal.with_file_name(APPLY_LOCK);
        let (in_git_dir, in_tree) = (in_git_dir.map(beside), beside(in_tree));
        let started = Instant::now();
        loop {
            if let Some(lock) = Self::try_acquire(in_git_dir.as_deref(), &in_tree)? {
                return Ok(lock);
            }
            if started.elapsed() > MAX_WAIT {
                let root = store.source.root.display();
                let message = format!("another `apply` is at work in {root}");
                return Err(Error::new(Code::RunBusy, message, "Apply again when it has ended."));
            }
            (callbacks.checkpoint)()?;
            std::thread::sleep(RETRY_PAUSE);
        }
    }

    fn try_acquire(in_git_dir: Option<&Path>, in_tree: &Path) -> Result<Option<Self>> {
        let (lock, other) = match in_git_dir.map(FileLock::try_acquire) {
            Some(Ok(lock)) => (lock, Some(in_tree)),
            Some(Err(_)) | None => (FileLock::try_acquire(in_tree)?, in_git_dir),
        };
        let Some(lock) = lock.map(Self) else { return Ok(None) };
        match other {
            Some(other) if FileLock::is_held(other)? => Ok(None),
            _ => Ok(Some(lock)),
        }
    }
}

impl Drop for TreeLock {
    fn drop(&mut self) {
        if let Err(error) = self.0.remove_file() {
            debug!(%error, "the lock file stays until the next `apply`");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_cannot_write_the_git_directory_and_one_that_can_exclude_each_other() {
        let dir = tempfile::tempdir().unwrap();
        let (in_git_dir, in_tree) = (dir.path().join("git/lock"), dir.path().join("lock"));
        let try_acquire = || TreeLock::try_acquire(Some(&in_git_dir), &in_tree).unwrap();
        let first = try_acquire().unwrap();
        assert!(in_tree.exists());
        std::fs::create_dir(dir.path().join("git")).unwrap();
        assert!(try_acquire().is_none());
        drop(first);
        assert!(try_acquire().is_some());
        assert!(!in_tree.exists() && !in_git_dir.exists());
    }
}
