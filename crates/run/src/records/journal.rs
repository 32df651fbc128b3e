//! A run's folder: its ledger, the state that it folds to, its blobs and its readable files.

use std::path::{Path, PathBuf};

use countersign_core::contract::Setup;
use countersign_core::event::{Event, Hashed};
use countersign_core::state::State;
use countersign_core::{BlobStore, Code, Digest, Error, Result, text};
use countersign_ledger::{
    BlobDir, Blobs, Entry, Key, Keyring, LEDGER, Ledger, Views, anothers, blobs, ensure_own, leak,
    try_lock,
};
use countersign_session::folders::store_dir;
use countersign_session::{Progress, Session};
use serde::Serialize;

use crate::records::views::{RESERVED, note_files};

pub struct Journal {
    pub(crate) dir: PathBuf,
    pub(crate) ledger: Ledger,
    pub(crate) blobs: Blobs,
    pub(crate) views: Views,
    entries: Vec<Entry<Event>>,
    state: State,
    key: Key,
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
            note_files(&mut views, &entry.event);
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
        self.views.check(&self.dir, RESERVED)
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
            note_files(&mut self.views, &event);
            self.entries.push(Entry { seq, at, event });
            self.state = state;
        }
        self.views.rebuild(&self.dir, &self.blobs)
    }
}

impl BlobStore for Journal {
    fn put(&self, what: &str, bytes: &[u8]) -> Result<Digest> {
        BlobDir(&self.dir, &self.key).put(what, bytes)
    }

    fn get(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.blobs.get(digest)
    }
}
