//! What a kind of record must say about its entries, and how entries are gathered for an append.

use std::path::Path;

use countersign_core::{Digest, Result};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::views::Views;
use crate::chain::{Entry, Ledger, encode_event, snapshot};
use crate::errors::{TAMPERED_HINT, leak};
use crate::keys::{Key, Keyring};

/// The state that the entries of one kind of record add up to. The default value is the state
/// before the first entry.
pub trait Fold: Default + Clone {
    type Event: Serialize + DeserializeOwned;

    const STORAGE: Storage<Self>;

    /// The files that may be in the folder only if an entry has put them there.
    const RESERVED_FILES: &'static [&'static str] = &[];

    /// What to tell the user about a file that differs from its blob.
    const EDITED_FILE_HINT: &'static str =
        "Each of these files is a copy of one in `blobs`, which the ledger names.";

    /// What to tell the user about a blob that validation finds changed or missing.
    const DAMAGED_BLOB_HINT: &'static str = TAMPERED_HINT;

    /// Takes in the next entry, or refuses one that cannot follow. Stored records are judged by
    /// this too, so it must accept whatever any release has written.
    ///
    /// With [`Storage::Shared`], a refusal must leave the state as it was. With
    /// [`Storage::Exclusive`] it need not, since that state is then thrown away.
    fn apply(&mut self, entry: &Entry<Self::Event>) -> Result<()>;

    /// The blobs that `event` refers to, which validation checks. Those that
    /// [`update_views`](Self::update_views) shows need not be repeated.
    fn blobs(event: &Self::Event) -> Vec<Digest>;

    /// Notes the readable files that `event` sets or withdraws. Only a record with
    /// [`Storage::Exclusive`] has such files.
    fn update_views(_event: &Self::Event, _views: &mut Views) {}
}

/// Who may append to a kind of record, and what is kept of its entries.
pub enum Storage<S> {
    /// Only the holder of the folder's lock appends, and all entries are kept in memory.
    Exclusive,
    /// Any process may append. No entry is kept, and opening starts from a signed snapshot of
    /// the state, so neither memory nor time grows with the ledger.
    Shared(Snapshots<S>),
}

/// The means to store and load a fold's state, which only a serialisable fold has.
pub struct Snapshots<S> {
    pub(super) write: fn(&Ledger, &S) -> Result<()>,
    pub(super) read: fn(&Path, &Keyring) -> Option<(Ledger, S)>,
}

impl<S: Serialize + DeserializeOwned> Snapshots<S> {
    pub const JSON: Self = Self { write: snapshot::write, read: snapshot::read };
}

/// The entries of one append, which reach the disk with one sync. Each changes the state as it
/// is added, so that the next can be decided from it.
pub struct Group<'a, S: Fold> {
    state: &'a mut S,
    key: &'a Key,
    at: Timestamp,
    /// The number of the last entry, in the ledger or in this group.
    last_seq: u64,
    pub(super) entries: Vec<Entry<S::Event>>,
    /// The JSON of each entry's event.
    pub(super) encoded: Vec<Box<RawValue>>,
}

impl<'a, S: Fold> Group<'a, S> {
    pub(super) fn new(state: &'a mut S, key: &'a Key, last_seq: u64) -> Self {
        let at = Timestamp::now();
        Self { state, key, at, last_seq, entries: Vec::new(), encoded: Vec::new() }
    }

    pub fn state(&self) -> &S {
        self.state
    }

    /// The time that every entry of this group gets.
    pub fn at(&self) -> Timestamp {
        self.at
    }

    /// Adds `event` if the fold accepts it, and returns its entry's number.
    pub fn add(&mut self, event: S::Event) -> Result<u64> {
        let encoded = encode_without_key(&event, self.key)?;
        let entry = Entry { seq: self.last_seq + 1, at: self.at, event };
        self.state.apply(&entry)?;
        self.last_seq = entry.seq;
        self.entries.push(entry);
        self.encoded.push(encoded);
        Ok(self.last_seq)
    }
}

/// The JSON to store for `event`, unless it holds the key.
pub(super) fn encode_without_key(event: &impl Serialize, key: &Key) -> Result<Box<RawValue>> {
    let encoded = encode_event(event)?;
    if key.is_in(encoded.get().as_bytes()) {
        return Err(leak("the key is in what was about to be recorded"));
    }
    Ok(encoded)
}
