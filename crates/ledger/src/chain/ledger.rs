//! Reads and appends to a ledger file, which several processes may have open at once.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use countersign_core::{Digest, Error, IoContext, Result};
use countersign_files::{FileLock, IfExists, WriteOptions};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use super::head::Head;
use super::line::Tip;
use crate::errors::{tampered, unknown_event};
use crate::keys::Keyring;

/// The name of the ledger in a record's folder.
pub const LEDGER: &str = "ledger.jsonl";

/// No entry is this long, so reading a ledger takes bounded memory.
const MAX_LINE: u64 = 256 << 20;

/// An entry whose signature and place in the chain were checked.
#[derive(Debug, Clone)]
pub struct Entry<T> {
    /// The entry's number, from 1.
    pub seq: u64,
    pub at: Timestamp,
    pub event: T,
}

/// What reading a ledger could and could not establish.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Soundness {
    /// False when no head is recorded here, so a cut-off tail would not show.
    pub(crate) truncation_checked: bool,
    /// The length of a half-written last line, which a crash leaves. The next append drops it.
    pub(crate) torn_bytes: u64,
}

/// A ledger file, and how far it has been verified.
pub(crate) struct Ledger {
    pub(super) path: PathBuf,
    pub(super) keys: Keyring,
    pub(super) tip: Tip,
    /// The length of the part of the file that `tip` covers.
    pub(super) offset: u64,
    soundness: Soundness,
}

/// The JSON that a ledger stores for `event`.
pub(crate) fn encode_event(event: &impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(event).map_err(|error| {
        Error::invalid(format!("cannot record an entry: {error}"), "Use paths in UTF-8.")
    })
}

impl Ledger {
    /// A ledger of which nothing has been read yet.
    pub(crate) fn unread(path: &Path, keys: &Keyring) -> Self {
        Self {
            path: path.to_owned(),
            keys: keys.clone(),
            tip: Tip::default(),
            offset: 0,
            soundness: Soundness::default(),
        }
    }

    /// Starts a ledger with its first entry. `id` must do as a file name.
    pub(crate) fn create(
        path: &Path,
        id: &str,
        keys: &Keyring,
        first: Box<RawValue>,
    ) -> Result<()> {
        if path.exists() {
            return Err(ErrorKind::AlreadyExists.into()).at("create", path);
        }
        // The file appears with its first entry, since an empty ledger would look cut off.
        let options = WriteOptions { if_exists: IfExists::Fail, ..WriteOptions::DURABLE };
        let pending = options.start_beside(path).at("create", path)?;
        let mut ledger = Self::unread(path, keys);
        ledger.tip.id = Some(id.to_owned());
        ledger.write(pending.file(), &[first], Timestamp::now())?;
        pending.commit(path).at("create", path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn keys(&self) -> &Keyring {
        &self.keys
    }

    pub(crate) fn id(&self) -> &str {
        self.tip.id.as_deref().unwrap_or_default()
    }

    pub(crate) fn entry_count(&self) -> u64 {
        self.tip.count
    }

    /// The digest of the last entry.
    pub(crate) fn head(&self) -> Option<&Digest> {
        self.tip.hash.as_ref()
    }

    pub(crate) fn soundness(&self) -> Soundness {
        self.soundness
    }

    /// Whether the file may hold entries that have not been read. It costs one `stat`.
    pub(crate) fn may_have_grown(&self) -> Result<bool> {
        let length = self.path.metadata().at("read", &self.path)?.len();
        // An entry of the same length may have replaced a torn line.
        Ok(length != self.offset || self.soundness.torn_bytes > 0)
    }

    /// Opens the file, and keeps writers out for as long as the result is kept.
    pub(crate) fn lock_for_reading(&self) -> Result<FileLock> {
        FileLock::for_reading(&self.path)
    }

    /// Opens the file, and keeps everyone else out for as long as the result is kept.
    pub(crate) fn lock_for_writing(&self) -> Result<FileLock> {
        FileLock::for_writing(&self.path)
    }

    /// Verifies the entries of the locked file that have not been read yet, and shows each to
    /// `visit`. Trust none of them unless this returns `Ok`.
    pub(crate) fn read_to_end<T: DeserializeOwned>(
        &mut self,
        lock: &FileLock,
        mut visit: impl FnMut(Entry<T>) -> Result<()>,
    ) -> Result<()> {
        let file = lock.file();
        let name = self.path.display();
        if file.metadata().at("read", &self.path)?.len() < self.offset {
            return Err(tampered(format!("{name} became shorter while it was in use")));
        }
        let mut reader = BufReader::with_capacity(1 << 16, file);
        reader.seek(SeekFrom::Start(self.offset)).at("read", &self.path)?;
        let mut head = self.recorded_head()?;
        let mut bytes = Vec::new();
        while read_line(&mut reader, &mut bytes).at("read", &self.path)? {
            let seq = self.tip.count + 1;
            let in_entry = |error: Error| error.within(format_args!("{name}, entry {seq}"));
            let line = &bytes[..bytes.len() - 1];
            let line = self.tip.verify_next(&self.keys, line).map_err(in_entry)?;
            if seq == 1 {
                // The ledger's id is known only now.
                head = self.recorded_head()?;
            }
            if let Some(head) = &head
                && head.seq == seq
                && Some(&head.hash) != self.head()
            {
                return Err(in_entry(tampered("it is not the entry that was recorded")));
            }
            let event = serde_json::from_str(line.event.get());
            let event = event.map_err(|error| in_entry(unknown_event(error)))?;
            self.offset += bytes.len() as u64;
            visit(Entry { seq, at: line.at, event }).map_err(in_entry)?;
        }
        let recorded = head.as_ref().map_or(1, |head| head.seq);
        if self.tip.count < recorded {
            let first = self.tip.count + 1;
            return Err(tampered(format!(
                "{name}, entry {first}: it is missing or cut off; at least {recorded} were written"
            )));
        }
        if !bytes.is_empty() {
            tracing::debug!(ledger = %name, bytes = bytes.len(), "ignored a torn last line");
        }
        self.soundness =
            Soundness { truncation_checked: head.is_some(), torn_bytes: bytes.len() as u64 };
        Ok(())
    }

    fn recorded_head(&self) -> Result<Option<Head>> {
        match &self.tip.id {
            Some(id) => Head::read(&self.keys, id),
            None => Ok(None),
        }
    }

    /// Appends `events` with one write and one sync. The caller holds the lock on `file`, and
    /// has read it to its end.
    pub(crate) fn write(
        &mut self,
        file: &File,
        events: &[Box<RawValue>],
        at: Timestamp,
    ) -> Result<()> {
        let key = self.keys.signing_key()?;
        let mut tip = self.tip.clone();
        let mut bytes = Vec::new();
        for event in events {
            let line = tip.sign_next(key, at, event);
            if line.len() as u64 >= MAX_LINE {
                return Err(Error::invalid("an entry is over 256 MiB", "Make the change smaller."));
            }
            bytes.extend(line);
            bytes.push(b'\n');
        }
        replace_end(file, self.offset, &bytes).at("write", &self.path)?;
        self.offset += bytes.len() as u64;
        self.tip = tip;
        // The head is written last, so that it may lag the ledger but never leads it.
        if let Some(hash) = self.tip.hash.clone() {
            Head::write(&self.keys, self.id(), self.tip.count, hash)?;
        }
        self.soundness = Soundness { truncation_checked: true, torn_bytes: 0 };
        Ok(())
    }
}

/// Reads the next line into `bytes`. At the end it returns false, and `bytes` holds any torn
/// line. A line that is too long counts as whole, so that it fails its checks.
fn read_line(reader: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<bool> {
    bytes.clear();
    reader.take(MAX_LINE).read_until(b'\n', bytes)?;
    Ok(bytes.ends_with(b"\n") || bytes.len() as u64 == MAX_LINE)
}

/// Durably puts `bytes` in the place of whatever follows `offset`.
fn replace_end(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.set_len(offset)?;
    file.write_all_at(bytes, offset)?;
    file.sync_data()
}
