//! A ledger together with the state that its entries add up to, for processes that decide
//! from that state what to append.

use std::fs::File;
use std::path::Path;

use countersign_core::{IoContext, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Entry, Keyring, Ledger, snapshot};

/// A reader verifies this many entries after the snapshot, and one group more, at most.
const SNAPSHOT_EVERY: u64 = 128;

pub trait Fold: Default + Serialize + DeserializeOwned {
    type Event: Serialize + DeserializeOwned;

    /// Refuses an entry that cannot follow, and then stays as it was.
    fn apply(&mut self, entry: &Entry<Self::Event>) -> Result<()>;
}

pub struct Folded<S> {
    ledger: Ledger,
    state: S,
    /// The last entry that the snapshot is known to cover.
    saved: u64,
    /// The state has entries that the file did not get.
    is_ahead: bool,
}

/// The entries of one append. Each changes the state as it is added.
pub struct Group<'a, S: Fold> {
    state: &'a mut S,
    seq: u64,
    at: Timestamp,
    events: Vec<S::Event>,
}

impl<S: Fold> Group<'_, S> {
    pub fn state(&self) -> &S {
        self.state
    }

    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// Gives the entry's number.
    pub fn add(&mut self, event: S::Event) -> Result<u64> {
        let entry = Entry { seq: self.seq + 1, at: self.at, event };
        self.state.apply(&entry)?;
        self.events.push(entry.event);
        self.seq += 1;
        Ok(self.seq)
    }
}

impl<S: Fold> Folded<S> {
    /// Verifies the whole ledger. `visit` sees each entry, with the state after it.
    pub fn replay(
        path: &Path,
        keys: &Keyring,
        mut visit: impl FnMut(&S, Entry<S::Event>),
    ) -> Result<Self> {
        let mut state = S::default();
        let ledger =
            Ledger::open(path, keys, |entry| state.apply(&entry).map(|()| visit(&state, entry)))?;
        Ok(Self { ledger, state, saved: 0, is_ahead: false })
    }

    /// Verifies the snapshot and the entries after it, or else the whole ledger.
    pub fn open(path: &Path, keys: &Keyring) -> Result<Self> {
        let file = File::open(path).at("read", path)?;
        let Some((tip, offset, state)) = snapshot::read(path, &file, keys.key()) else {
            return Self::replay(path, keys, |_, _| {});
        };
        let saved = tip.count;
        let ledger = Ledger { tip, offset, ..Ledger::unread(path, keys) };
        let mut folded = Self { ledger, state, saved, is_ahead: false };
        folded.read_on().map(|()| folded)
    }

    pub fn state(&self) -> &S {
        &self.state
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Takes in what other processes have added. It costs one `stat` when they have added nothing.
    pub fn refresh(&mut self) -> Result<()> {
        let Ledger { path, offset, soundness, .. } = &self.ledger;
        let is_read = path.metadata().at("read", path)?.len() == offset + soundness.torn_bytes;
        if is_read && soundness.torn_bytes == 0 { Ok(()) } else { self.read_on() }
    }

    fn read_on(&mut self) -> Result<()> {
        self.ledger.read_on(|entry| self.state.apply(&entry))
    }

    /// No other process appends between the state that `decide` sees and what it adds. Once an
    /// error has left the state ahead of the file, nothing more is appended.
    pub fn append<T>(&mut self, decide: impl FnOnce(&mut Group<S>) -> Result<T>) -> Result<T> {
        let Self { ledger, state, saved, is_ahead } = self;
        if *is_ahead {
            return Err(std::io::Error::other("an earlier write failed")).at("write", &ledger.path);
        }
        let file = ledger.lock()?;
        ledger.catch_up(&file, |entry| state.apply(&entry))?;
        let (seq, at) = (ledger.tip.count, Timestamp::now());
        let mut group = Group { state, seq, at, events: Vec::new() };
        let decided = decide(&mut group);
        *is_ahead = !group.events.is_empty();
        let decided = decided?;
        if *is_ahead {
            ledger.write(&file, &group.events, at)?;
            *is_ahead = false;
            if ledger.tip.count >= *saved + SNAPSHOT_EVERY {
                let end = (&ledger.tip, ledger.offset);
                snapshot::write(&ledger.path, ledger.keys.key(), end, state)?;
                *saved = ledger.tip.count;
            }
        }
        Ok(decided)
    }
}
