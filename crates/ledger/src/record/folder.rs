//! Creates, opens, appends to and validates a record's folder.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use countersign_core::{BlobStore, Code, Digest, Error, IoContext, Result, RunId};
use countersign_files::{FileLock, private_dir};

use super::blobs::BlobDir;
use super::fold::{Fold, Group, Snapshots, Storage, encode_without_key};
use super::lock::lock;
use super::validation::Validation;
use super::views::Views;
use crate::chain::{Entry, LEDGER, Ledger};
use crate::errors::refused_entry;
use crate::keys::Keyring;

/// A reader verifies at most this many entries after the snapshot, and one group more.
const SNAPSHOT_EVERY: u64 = 128;

/// A verified record, with the state `S` that its entries add up to.
pub struct Record<S: Fold> {
    dir: PathBuf,
    ledger: Ledger,
    state: S,
    /// All the entries with [`Storage::Exclusive`], and otherwise none.
    entries: Vec<Entry<S::Event>>,
    views: Views,
    /// The last entry that the snapshot is known to cover.
    snapshot_seq: u64,
    /// Set when an error may have left the state and the file with different entries.
    is_out_of_step: bool,
    lock: Option<FileLock>,
}

impl<S: Fold> Record<S> {
    /// Starts a record in `dir`, which is created if need be. It fails if one is already there.
    pub fn create(dir: &Path, id: &RunId, keys: &Keyring, first: &S::Event) -> Result<()> {
        let first = encode_without_key(first, keys.key())?;
        private_dir(dir)?;
        Ledger::create(&dir.join(LEDGER), id.as_str(), keys, first)
    }

    /// Verifies the ledger, from its snapshot on if it has one. Nothing is written.
    pub fn open(dir: &Path, keys: &Keyring) -> Result<Self> {
        if let Storage::Shared(snapshots) = S::STORAGE
            && let Some((ledger, state)) = (snapshots.read)(&dir.join(LEDGER), keys)
        {
            return Self::load(dir, ledger, state, |_, _| {});
        }
        Self::replay(dir, keys, |_, _| {})
    }

    /// Takes the folder's lock and opens the record. While the result lives, no other command can.
    pub fn open_locked(dir: &Path, keys: &Keyring) -> Result<Self> {
        Self::open_with_lock(dir, keys, lock(dir)?)
    }

    /// Opens the record for a caller that has already taken the [`lock`] of `dir`.
    pub fn open_with_lock(dir: &Path, keys: &Keyring, lock: FileLock) -> Result<Self> {
        Ok(Self { lock: Some(lock), ..Self::open(dir, keys)? })
    }

    /// Verifies every entry, and shows each to `visit` with the state after it. Trust none of
    /// them unless this returns `Ok`.
    pub fn replay(
        dir: &Path,
        keys: &Keyring,
        visit: impl FnMut(&S, &Entry<S::Event>),
    ) -> Result<Self> {
        Self::load(dir, Ledger::unread(&dir.join(LEDGER), keys), S::default(), visit)
    }

    /// Reads the rest of `ledger`, whose entries so far add up to `state`.
    fn load(
        dir: &Path,
        ledger: Ledger,
        state: S,
        visit: impl FnMut(&S, &Entry<S::Event>),
    ) -> Result<Self> {
        let file = ledger.lock_for_reading()?;
        let mut record = Self {
            dir: dir.to_owned(),
            snapshot_seq: ledger.entry_count(),
            ledger,
            state,
            entries: Vec::new(),
            views: Views::default(),
            is_out_of_step: false,
            lock: None,
        };
        record.catch_up(&file, visit)?;
        // A copy of a record's folder may go by any name, but not by another record's.
        if let Some(name) = dir.file_name().and_then(|name| name.to_str())
            && let Ok(id) = name.parse()
        {
            record.ensure_id(&id)?;
        }
        Ok(record)
    }

    /// Folds the entries of the locked `file` that have not been read yet.
    fn catch_up(
        &mut self,
        file: &FileLock,
        mut visit: impl FnMut(&S, &Entry<S::Event>),
    ) -> Result<()> {
        let result = self.ledger.read_to_end(file, |entry| {
            self.state.apply(&entry).map_err(refused_entry)?;
            visit(&self.state, &entry);
            if let Storage::Exclusive = S::STORAGE {
                S::update_views(&entry.event, &mut self.views);
                self.entries.push(entry);
            }
            Ok(())
        });
        self.is_out_of_step |= result.is_err();
        result
    }

    /// Refuses a ledger that was made for another id.
    pub fn ensure_id(&self, id: &RunId) -> Result<()> {
        if self.ledger.id() == id.as_str() {
            return Ok(());
        }
        let path = self.ledger.path().display();
        let message = format!("{path} is the ledger of {}", self.ledger.id());
        Err(Error::new(Code::Tampered, message, "Put its own ledger back."))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn id(&self) -> &str {
        self.ledger.id()
    }

    pub fn state(&self) -> &S {
        &self.state
    }

    /// The entries, from the first. A record with [`Storage::Shared`] keeps none.
    pub fn entries(&self) -> &[Entry<S::Event>] {
        &self.entries
    }

    /// The events of [`entries`](Self::entries).
    pub fn events(&self) -> impl DoubleEndedIterator<Item = &S::Event> {
        self.entries.iter().map(|entry| &entry.event)
    }

    pub fn entry_count(&self) -> u64 {
        self.ledger.entry_count()
    }

    /// The digest of the last entry.
    pub fn head(&self) -> Option<&Digest> {
        self.ledger.head()
    }

    pub fn blob_dir(&self) -> BlobDir<'_> {
        BlobDir(&self.dir, self.ledger.keys().key())
    }

    /// Takes in what other processes have added. It costs one `stat` when they have added nothing.
    pub fn refresh(&mut self) -> Result<()> {
        if self.ledger.may_have_grown()? {
            let file = self.ledger.lock_for_reading()?;
            self.catch_up(&file, |_, _| {})?;
        }
        Ok(())
    }

    /// Appends one event durably, and returns its entry's number.
    pub fn add(&mut self, event: S::Event) -> Result<u64> {
        self.append(|group| group.add(event))
    }

    /// Durably appends the events that `decide` adds. No other process appends between the state
    /// that it sees and those events. If it fails, none of them is written.
    pub fn append<T>(&mut self, decide: impl FnOnce(&mut Group<S>) -> Result<T>) -> Result<T> {
        if self.is_out_of_step {
            let cause = io::Error::other("an earlier write failed");
            return Err(cause).at("write", self.ledger.path());
        }
        match S::STORAGE {
            Storage::Exclusive => self.append_exclusive(decide),
            Storage::Shared(snapshots) => self.append_shared(&snapshots, decide),
        }
    }

    /// Decides on a copy of the state, so that the record stays usable after an error.
    fn append_exclusive<T>(
        &mut self,
        decide: impl FnOnce(&mut Group<S>) -> Result<T>,
    ) -> Result<T> {
        assert!(self.lock.is_some(), "only the holder of the lock adds to an exclusive record");
        let file = self.ledger.lock_for_writing()?;
        let count_before = self.entry_count();
        let result = self.ledger.read_to_end(&file, |_: Entry<S::Event>| {
            Err(Error::new(Code::RunBusy, "another command added it meanwhile", "Try again."))
        });
        self.is_out_of_step = self.entry_count() != count_before;
        result?;

        let mut next_state = self.state.clone();
        let mut group = Group::new(&mut next_state, self.ledger.keys().key(), count_before);
        let decision = decide(&mut group)?;
        let at = group.at();
        let Group { entries, encoded, .. } = group;
        let written = self.ledger.write(file.file(), &encoded, at);
        drop(file);
        // The entries stand if only the head could not be written.
        if self.entry_count() > count_before {
            self.state = next_state;
            for entry in entries {
                S::update_views(&entry.event, &mut self.views);
                self.entries.push(entry);
            }
        }
        written?;
        self.views.write(&self.dir, &self.blob_dir())?;
        Ok(decision)
    }

    /// Decides on the state itself, which may be too large to copy for each append. So once an
    /// error has left the state ahead of the file, nothing more is appended.
    fn append_shared<T>(
        &mut self,
        snapshots: &Snapshots<S>,
        decide: impl FnOnce(&mut Group<S>) -> Result<T>,
    ) -> Result<T> {
        let file = self.ledger.lock_for_writing()?;
        self.catch_up(&file, |_, _| {})?;
        let count_before = self.entry_count();
        let mut group = Group::new(&mut self.state, self.ledger.keys().key(), count_before);
        let decision = decide(&mut group);
        let at = group.at();
        let encoded = group.encoded;
        if encoded.is_empty() {
            return decision;
        }
        self.is_out_of_step = true;
        let decision = decision?;
        self.ledger.write(file.file(), &encoded, at)?;
        self.is_out_of_step = false;
        if self.entry_count() >= self.snapshot_seq + SNAPSHOT_EVERY {
            (snapshots.write)(&self.ledger, &self.state)?;
            self.snapshot_seq = self.entry_count();
        }
        Ok(decision)
    }

    /// Writes the readable files that are missing or out of date, and refuses edited ones.
    pub fn restore_views(&self) -> Result<()> {
        self.views.write(&self.dir, &self.blob_dir())?;
        self.check_views()
    }

    fn check_views(&self) -> Result<()> {
        self.views.check(&self.dir, S::RESERVED_FILES, S::EDITED_FILE_HINT)
    }

    /// Verifies every entry, every readable file and every blob. Nothing is written.
    pub fn validate(dir: &Path, keys: &Keyring) -> Result<(Self, Validation)> {
        let (mut record, mut blobs) = Self::replay_noting_blobs(dir, keys)?;
        if record.check_views().is_err() {
            tracing::debug!(dir = %dir.display(), "a file differs; looking again under the lock");
            // The command that drives the record may have written it since the ledger was read.
            let _lock = match lock(dir) {
                Err(error) if error.code == Code::RunBusy => return Err(error),
                // A record that cannot be written can be validated all the same.
                lock => lock.ok(),
            };
            (record, blobs) = Self::replay_noting_blobs(dir, keys)?;
            record.check_views()?;
        }
        for digest in &blobs {
            let verified = record.blob_dir().verify(digest);
            verified.map_err(|error| Error { hint: S::DAMAGED_BLOB_HINT.into(), ..error })?;
        }
        let validation = Validation::of(&record.ledger, blobs.len());
        Ok((record, validation))
    }

    fn replay_noting_blobs(dir: &Path, keys: &Keyring) -> Result<(Self, BTreeSet<Digest>)> {
        let mut blobs = BTreeSet::new();
        let record = Self::replay(dir, keys, |_, entry| blobs.extend(S::blobs(&entry.event)))?;
        blobs.extend(record.views.blobs().cloned());
        Ok((record, blobs))
    }
}

impl<S: Fold> BlobStore for Record<S> {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        self.blob_dir().put(what, bytes)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.blob_dir().get(digest)
    }
}
