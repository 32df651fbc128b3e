//! The temporary folder of a check or a review. Its owner holds a lock on it, so a folder that
//! is not locked was left by a process that was killed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign_core::{BlobStore, Code, Digest, Error, IoContext, Result};
use countersign_files::{FOLDER_LOCK, FileLock, private_dir};
use countersign_models::return_logins;
use countersign_workspace::remove_tree;

use crate::folders::{HOMES, entries, store_dir};

const PREFIX: &str = "check-";

/// A folder that is younger than this may not have been locked yet.
const TIME_TO_LOCK: Duration = Duration::from_secs(5);

/// Whether whoever made `folder` has had the time to lock it.
pub fn is_past_locking(folder: &Path) -> bool {
    let modified = folder.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > TIME_TO_LOCK))
}

/// The scratch folders that killed processes have left in `parent`.
pub fn abandoned(parent: &Path) -> impl Iterator<Item = PathBuf> {
    entries(parent).filter(|folder| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
            && is_past_locking(folder)
            && FileLock::is_held(&folder.join(FOLDER_LOCK)) == Ok(false)
    })
}

/// A folder that is removed when this is dropped, and a blob store in memory.
pub struct Scratch {
    dir: PathBuf,
    blobs: Mutex<BTreeMap<Digest, Vec<u8>>>,
    lock: Option<FileLock>,
}

impl Scratch {
    /// A folder in the system's temporary one, for a check that runs nothing.
    pub fn temporary() -> Result<Self> {
        Self::create(&std::env::temp_dir())
    }

    /// A folder in `parent`, from which the [`abandoned`] ones are removed first.
    pub fn within(parent: &Path) -> Result<Self> {
        private_dir(parent)?;
        for folder in abandoned(parent) {
            let removed =
                return_logins(&folder.join(HOMES), false).and_then(|()| remove_tree(&folder));
            if let Err(error) = removed {
                tracing::debug!(folder = %folder.display(), %error, "an abandoned folder stays");
            }
        }
        Self::create(parent)
    }

    fn create(parent: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(parent)
            .at("create a folder in", parent)?
            .keep();
        let lock = FileLock::acquire(&dir.join(FOLDER_LOCK))?;
        Ok(Self { dir, blobs: Mutex::default(), lock: Some(lock) })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    pub fn store_dir(&self) -> PathBuf {
        store_dir(&self.dir)
    }

    fn blobs(&self) -> MutexGuard<'_, BTreeMap<Digest, Vec<u8>>> {
        self.blobs.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // On NFS, a folder cannot be removed while one of its files is open.
        drop(self.lock.take());
        if let Err(error) = remove_tree(&self.dir) {
            tracing::debug!(%error, "a scratch folder is left for a later check to remove");
        }
    }
}

impl BlobStore for Scratch {
    fn put(&self, _what: &str, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        self.blobs().insert(digest.clone(), bytes.to_vec());
        Ok(digest)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        let missing =
            || Error::new(Code::Io, format!("the record {digest} is missing"), "Try again.");
        self.blobs().get(digest).cloned().ok_or_else(missing)
    }
}
