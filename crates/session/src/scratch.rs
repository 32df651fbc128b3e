//! The folder and records of a check or a review, of which nothing outlives it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use countersign_core::{BlobStore, Code, Digest, Error, IoContext, Result};
use countersign_files::private_dir;
use countersign_models::return_logins;
use countersign_workspace::remove_tree;

use crate::folders::{HOMES, store_dir};

const PREFIX: &str = "check-";

/// A folder that has just been made may not be locked yet.
pub fn is_settled(folder: &Path) -> bool {
    let age = folder.metadata().ok().and_then(|found| found.modified().ok()?.elapsed().ok());
    age.is_some_and(|age| age > Duration::from_secs(5))
}

/// What checks that were killed have left in `parent`.
pub fn abandoned(parent: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let checks = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .map(|entry| entry.path());
    checks.filter(|folder| {
        is_settled(folder) && File::open(folder).is_ok_and(|folder| folder.try_lock().is_ok())
    })
}

pub struct Scratch {
    dir: PathBuf,
    records: Mutex<BTreeMap<Digest, Vec<u8>>>,
    _lock: File,
}

impl Scratch {
    /// For a check that runs nothing, and so needs no home.
    pub fn temporary() -> Result<Self> {
        Self::create(&std::env::temp_dir())
    }

    /// Also removes what checks that were killed have left in `parent`.
    pub fn within(parent: &Path) -> Result<Self> {
        private_dir(parent)?;
        for folder in abandoned(parent) {
            let _ = return_logins(&folder.join(HOMES), false).and_then(|()| remove_tree(&folder));
        }
        Self::create(parent)
    }

    fn create(parent: &Path) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(parent)
            .at("create a folder in", parent)?
            .keep();
        let lock =
            File::open(&dir).and_then(|folder| folder.lock().map(|()| folder)).at("lock", &dir)?;
        Ok(Self { dir, records: Mutex::default(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    pub fn store_dir(&self) -> PathBuf {
        store_dir(&self.dir)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What stays is removed by a later check.
        let _ = remove_tree(&self.dir);
    }
}

impl BlobStore for Scratch {
    fn put(&self, _what: &str, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        self.records
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(digest.clone(), bytes.to_vec());
        Ok(digest)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        let missing =
            || Error::new(Code::Io, format!("the record {digest} is missing"), "Try again.");
        self.records
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(digest)
            .cloned()
            .ok_or_else(missing)
    }
}
