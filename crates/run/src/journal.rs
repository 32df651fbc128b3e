//! A run's folder: its ledger, the state that it folds to, its blobs and its readable files.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use countersign_core::contract::Setup;
use countersign_core::event::{Event, Hashed};
use countersign_core::state::State;
use countersign_core::{Code, Digest, Error, IoContext, Result, RunId, text};
use countersign_gates::BlobStore;
use countersign_ledger::{Blobs, Entry, Key, Keyring, Ledger};
use serde::Serialize;

use crate::views::Views;
use crate::{Progress, Session};

pub const LEDGER: &str = "ledger.jsonl";

pub struct Journal {
    pub(crate) dir: PathBuf,
    pub(crate) ledger: Ledger,
    pub(crate) blobs: Blobs,
    pub(crate) views: Views,
    entries: Vec<Entry<Event>>,
    state: State,
    key: Key,
}

/// The error by which a step reports that it found the key in `place`.
pub(crate) fn leak(place: &str) -> Error {
    Error::new(Code::KeyLeaked, place, "Replace the key with `countersign key rotate`.")
}

/// The right to add to the run in `dir`, for as long as the file is kept.
pub fn lock(dir: &Path) -> Result<File> {
    // `status` holds it for a moment, as does the child of a controller that was just killed.
    let busy =
        |tried: &Result<File>| tried.as_ref().is_err_and(|error| error.code == Code::RunBusy);
    for _ in 0..40 {
        match try_lock(dir) {
            tried if busy(&tried) => std::thread::sleep(std::time::Duration::from_millis(50)),
            tried => return tried,
        }
    }
    try_lock(dir)
}

pub(crate) fn try_lock(dir: &Path) -> Result<File> {
    let folder = File::open(dir).at("open", dir)?;
    match folder.try_lock() {
        Ok(()) => Ok(folder),
        Err(TryLockError::WouldBlock) => Err(Error::new(
            Code::RunBusy,
            format!("another command is driving the run in {}", dir.display()),
            "Wait for it to end. `countersign status` works meanwhile.",
        )),
        Err(TryLockError::Error(error)) => Err(error).at("lock", dir),
    }
}

fn anothers(dir: &Path, ledger: &Ledger) -> Error {
    let message = format!("{} is the ledger of {}", dir.join(LEDGER).display(), ledger.id());
    Error::new(Code::Tampered, message, "Put its own ledger back.")
}

/// A copy of a record's folder may go by any name, but not by another record's.
pub fn ensure_own(dir: &Path, ledger: &Ledger) -> Result<()> {
    let folder = dir.file_name().and_then(|name| name.to_str()?.parse::<RunId>().ok());
    match folder.is_some_and(|folder| folder.as_str() != ledger.id()) {
        true => Err(anothers(dir, ledger)),
        false => Ok(()),
    }
}

impl Journal {
    pub(crate) fn create(dir: &Path, keys: &Keyring, setup: Setup) -> Result<Self> {
        let id = setup.run.clone();
        Ledger::create(&dir.join(LEDGER), id.as_str(), keys, &Event::Started(Box::new(setup)))?;
        Self::open(dir, keys)
    }

    /// Verifies the ledger and judges every event in it again. It writes nothing.
    pub fn open(dir: &Path, keys: &Keyring) -> Result<Self> {
        let (mut state, mut entries, mut views) = (None::<State>, Vec::new(), Views::default());
        let ledger = Ledger::open(&dir.join(LEDGER), keys, |entry: Entry<Event>| {
            let next = match (state.take(), &entry.event) {
                (None, Event::Started(setup)) => State::start((**setup).clone()),
                (Some(state), event) => state.after(event),
                (None, _) => Err(Error::invalid("it does not start a run", "Name a run's folder.")),
            };
            state = Some(next.map_err(|error| Error { code: Code::Tampered, ..error })?);
            views.note(&entry.event);
            entries.push(entry);
            Ok(())
        })?;
        ensure_own(dir, &ledger)?;
        let state = state.filter(|state| state.setup().run.as_str() == ledger.id());
        let state = state.ok_or_else(|| anothers(dir, &ledger))?;
        let (dir, blobs) = (dir.to_owned(), blobs(dir));
        Ok(Self { dir, ledger, blobs, views, entries, state, key: keys.key().clone() })
    }

    /// Like [`open`](Self::open), and unless another command is driving the run, writes any
    /// missing files again and refuses edited ones.
    pub fn inspect(dir: &Path, keys: &Keyring) -> Result<Self> {
        let lock = try_lock(dir);
        let journal = Self::open(dir, keys)?;
        if lock.is_ok() {
            journal.restore_views()?;
        }
        Ok(journal)
    }

    pub(crate) fn restore_views(&self) -> Result<()> {
        self.views.rebuild(&self.dir, &self.blobs)?;
        self.views.check(&self.dir)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn entries(&self) -> &[Entry<Event>] {
        &self.entries
    }

    /// The git directory that holds the base and every attempt.
    pub fn store_dir(&self) -> PathBuf {
        store_dir(&self.dir)
    }

    /// Stores a document as the file that the run folder will show.
    pub(crate) fn file<T: Serialize>(&self, what: &str, document: T) -> Result<Box<Hashed<T>>> {
        let sha256 = self.put(what, text::document(&document).as_bytes())?;
        Ok(Box::new(Hashed { sha256, document }))
    }

    /// Appends `event`, with the events that follow from it by themselves, as one group.
    pub(crate) fn record(&mut self, session: &Session, event: Event) -> Result<()> {
        if self.key.detector()(text::document(&event).as_bytes()) {
            return Err(leak("what was about to be recorded"));
        }
        let (mut events, mut states) = (Vec::new(), Vec::<State>::new());
        let mut next = Some(event);
        while let Some(event) = next {
            let state = states.last().unwrap_or(&self.state).clone().after(&event)?;
            next = state.automatic();
            events.push(event);
            states.push(state);
        }
        let written = self.ledger.append(&events, |_| {
            Err(Error::new(Code::RunBusy, "another command added it meanwhile", "Try again."))
        })?;
        for ((event, state), Entry { seq, at, .. }) in events.into_iter().zip(states).zip(written) {
            (session.environment.progress)(Progress::Recorded(&event, &state));
            self.views.note(&event);
            self.entries.push(Entry { seq, at, event });
            self.state = state;
        }
        self.views.rebuild(&self.dir, &self.blobs)
    }
}

pub(crate) fn store_dir(run_dir: &Path) -> PathBuf {
    run_dir.join("store.git")
}

/// The blobs of a folder, apart from its ledger.
pub struct BlobDir<'a>(pub &'a Path, pub &'a Key);

impl BlobStore for BlobDir<'_> {
    /// Nothing that holds the key is ever stored.
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        if self.1.detector()(bytes) { Err(leak(what)) } else { blobs(self.0).put(bytes) }
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        blobs(self.0).get(digest)
    }
}

pub(crate) fn blobs(run_dir: &Path) -> Blobs {
    Blobs::new(run_dir.join("blobs"))
}

impl BlobStore for Journal {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        BlobDir(&self.dir, &self.key).put(what, bytes)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.blobs.get(digest)
    }
}
