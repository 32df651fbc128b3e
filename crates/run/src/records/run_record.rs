//! A run's [`Record`], with what only a run has: a git store, documents, and events that follow
//! from others by themselves.
//!
//! Documents are both in the ledger and blobs, since the fold needs their contents. Their digests
//! are of the stored bytes, which stay the same when a later release adds a field.

use std::path::{Path, PathBuf};

use countersign_core::contract::Setup;
use countersign_core::event::{Hashed, RunEvent};
use countersign_core::left_out::LeftOut;
use countersign_core::state::RunState;
use countersign_core::{BlobStore, Code, Digest, Result, text};
use countersign_files::FileLock;
use countersign_ledger::{Entry, Keyring, Record, Validation, is_locked, leak, lock, try_lock};
use countersign_session::folders::store_dir;
use countersign_session::{Progress, Session};
use serde::Serialize;

use crate::records::fold::RunFold;

/// The verified record of one run. Only one that was opened with its lock can be added to.
pub struct RunRecord(Record<RunFold>);

impl RunRecord {
    /// Starts the ledger in the run's folder, of which the caller holds the `lock`.
    pub(crate) fn create(dir: &Path, keys: &Keyring, setup: Setup, lock: FileLock) -> Result<Self> {
        let id = setup.run.clone();
        Record::<RunFold>::create(dir, &id, keys, &RunEvent::Started(Box::new(setup)))?;
        Self::new(Record::open_with_lock(dir, keys, lock)?)
    }

    /// Verifies the ledger and judges every event in it again. Nothing is written.
    pub fn open(dir: &Path, keys: &Keyring) -> Result<Self> {
        Self::new(Record::open(dir, keys)?)
    }

    /// Opens the record to drive the run. It writes any missing files again, and refuses
    /// edited ones.
    pub(crate) fn open_locked(dir: &Path, keys: &Keyring) -> Result<Self> {
        let record = Self::new(Record::open_with_lock(dir, keys, lock(dir)?)?)?;
        record.0.restore_views()?;
        Ok(record)
    }

    /// Opens the record to show it. Unless another command is driving the run, it writes any
    /// missing files again, and refuses edited ones.
    pub fn inspect(dir: &Path, keys: &Keyring) -> Result<Self> {
        let lock = try_lock(dir);
        let record = Self::open(dir, keys)?;
        match &lock {
            Ok(_) => record.0.restore_views()?,
            // A record that cannot be written cannot be locked either.
            Err(error) if error.code == Code::Io && !is_locked(dir)? => record.0.restore_views()?,
            Err(error) => tracing::debug!(%error, "the run's files are not checked"),
        }
        Ok(record)
    }

    /// Verifies the ledger, the readable files and the blobs.
    pub(super) fn validate(dir: &Path, keys: &Keyring) -> Result<(Self, Validation)> {
        let (record, validation) = Record::validate(dir, keys)?;
        Ok((Self::new(record)?, validation))
    }

    fn new(record: Record<RunFold>) -> Result<Self> {
        record.ensure_id(&record.state().state().setup().run)?;
        Ok(Self(record))
    }

    pub fn dir(&self) -> &Path {
        self.0.dir()
    }

    pub fn state(&self) -> &RunState {
        self.0.state().state()
    }

    pub fn entries(&self) -> &[Entry<RunEvent>] {
        self.0.entries()
    }

    /// The digest of the ledger's last entry.
    pub fn head(&self) -> Option<&Digest> {
        self.0.head()
    }

    /// The files that the snapshot of the latest work, or else of the base, leaves out.
    pub fn left_out(&self) -> &[LeftOut] {
        for entry in self.entries().iter().rev() {
            if let RunEvent::LeftOut { files } = &entry.event {
                return files;
            }
        }
        &self.state().setup().base.left_out
    }

    /// The git directory that holds the base and every attempt.
    pub fn store_dir(&self) -> PathBuf {
        store_dir(self.dir())
    }

    pub(super) fn blob_path(&self, digest: &Digest) -> PathBuf {
        self.0.blob_dir().path(digest)
    }

    /// Stores a document as the file that the run's folder will show.
    pub(crate) fn put_document<T: Serialize>(
        &self,
        what: &str,
        document: T,
    ) -> Result<Box<Hashed<T>>> {
        let sha256 = self.put(what, text::document(&document).as_bytes())?;
        Ok(Box::new(Hashed { sha256, document }))
    }

    /// Appends `event`, with the events that follow from it by themselves, as one group.
    pub(crate) fn append(&mut self, session: &Session, event: RunEvent) -> Result<()> {
        let first_new = self.entries().len();
        // The state after each new event but the last, which the record itself will have.
        let mut states_between = Vec::new();
        let appended = self.0.append(|group| {
            group.add(event)?;
            while let Some(next) = group.state().state().automatic_event() {
                states_between.push(group.state().state().clone());
                group.add(next)?;
            }
            Ok(())
        });
        let states = states_between.iter().chain([self.state()]);
        for (entry, state) in self.entries()[first_new..].iter().zip(states) {
            (session.environment.progress)(Progress::Recorded(&entry.event, state));
        }
        match appended {
            // A run records the message of this error as the place where the key was found.
            Err(error) if error.code == Code::KeyLeaked => {
                Err(leak("what was about to be recorded"))
            }
            result => result,
        }
    }
}

impl BlobStore for RunRecord {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        self.0.put(what, bytes)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.0.get(digest)
    }
}
