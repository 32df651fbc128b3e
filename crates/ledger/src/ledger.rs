use std::fs::{File, OpenOptions};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use countersign_core::{Digest, Error, IoContext, Result};
use countersign_files::{IfExists, WriteOptions};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::chain::Tip;
use crate::head::Head;
use crate::{Keyring, tampered};

/// No entry is this long, so reading a ledger takes bounded memory.
const MAX_LINE: u64 = 256 << 20;

/// An entry whose signature and place in the chain were checked.
#[derive(Debug, Clone)]
pub struct Entry<T> {
    pub seq: u64,
    pub at: Timestamp,
    pub event: T,
}

/// What reading a ledger could and could not establish.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Soundness {
    /// False when no head is recorded here, so a cut-off tail would not show.
    pub truncation_checked: bool,
    /// The length of a half-written last line, which a crash leaves. The next append drops it.
    pub torn_bytes: u64,
}

/// An append-only file of signed entries. Several processes may hold one at a time.
pub struct Ledger {
    pub(crate) path: PathBuf,
    pub(crate) keys: Keyring,
    pub(crate) tip: Tip,
    /// The length of the part of the file that `tip` covers.
    pub(crate) offset: u64,
    pub(crate) soundness: Soundness,
}

impl Ledger {
    pub(crate) fn unread(path: &Path, keys: &Keyring) -> Self {
        let (tip, offset, soundness) = Default::default();
        Self { path: path.to_owned(), keys: keys.clone(), tip, offset, soundness }
    }

    /// Starts a ledger with its first entry. `id` must do as a file name.
    pub fn create(path: &Path, id: &str, keys: &Keyring, first: &impl Serialize) -> Result<Self> {
        if path.exists() {
            return Err(std::io::ErrorKind::AlreadyExists.into()).at("create", path);
        }
        // It appears with its first entry, since an empty ledger would look cut off.
        let options = WriteOptions { if_exists: IfExists::Fail, ..WriteOptions::DURABLE };
        let pending = options.start_beside(path).at("create", path)?;
        let mut ledger = Self::unread(path, keys);
        ledger.tip.id = Some(id.to_owned());
        ledger.write(pending.file(), std::slice::from_ref(first), Timestamp::now())?;
        pending.commit(path).at("create", path)?;
        Ok(ledger)
    }

    /// Verifies the whole ledger, and shows each entry to `visit` on the way. Trust none of
    /// them unless this returns `Ok`.
    pub fn open<T: DeserializeOwned>(
        path: &Path,
        keys: &Keyring,
        visit: impl FnMut(Entry<T>) -> Result<()>,
    ) -> Result<Self> {
        let mut ledger = Self::unread(path, keys);
        ledger.read_on(visit).map(|()| ledger)
    }

    pub(crate) fn read_on<T: DeserializeOwned>(
        &mut self,
        mut visit: impl FnMut(Entry<T>) -> Result<()>,
    ) -> Result<()> {
        let file = File::open(&self.path).at("read", &self.path)?;
        file.lock_shared().at("lock", &self.path)?;
        self.catch_up(&file, &mut visit)
    }

    pub(crate) fn lock(&self) -> Result<File> {
        let file = OpenOptions::new().read(true).write(true).open(&self.path);
        file.and_then(|file| file.lock().map(|()| file)).at("write", &self.path)
    }

    /// Appends `events` as one group, durably. Entries that other processes have added since
    /// the last read go to `visit` first, which can refuse the append.
    pub fn append<T: Serialize + DeserializeOwned>(
        &mut self,
        events: &[T],
        visit: impl FnMut(Entry<T>) -> Result<()>,
    ) -> Result<Vec<Entry<()>>> {
        let file = self.lock()?;
        self.catch_up(&file, visit)?;
        self.write(&file, events, Timestamp::now())
    }

    pub fn id(&self) -> &str {
        self.tip.id.as_deref().unwrap_or_default()
    }

    pub fn entries(&self) -> u64 {
        self.tip.count
    }

    /// The digest of the last entry.
    pub fn head(&self) -> Option<&Digest> {
        self.tip.hash.as_ref()
    }

    pub fn soundness(&self) -> Soundness {
        self.soundness
    }

    pub(crate) fn catch_up<T: DeserializeOwned>(
        &mut self,
        file: &File,
        mut visit: impl FnMut(Entry<T>) -> Result<()>,
    ) -> Result<()> {
        let name = self.path.display();
        if file.metadata().at("read", &self.path)?.len() < self.offset {
            return Err(tampered(format!("{name} became shorter while it was in use")));
        }
        let mut reader = BufReader::with_capacity(1 << 16, file);
        reader.seek(SeekFrom::Start(self.offset)).at("read", &self.path)?;
        let read_head =
            |tip: &Tip| tip.id.as_ref().map(|id| Head::read(&self.keys, id)).transpose();
        let mut head = read_head(&self.tip)?.flatten();
        let mut bytes = Vec::new();
        loop {
            bytes.clear();
            (&mut reader).take(MAX_LINE).read_until(b'\n', &mut bytes).at("read", &self.path)?;
            if !bytes.ends_with(b"\n") && (bytes.len() as u64) < MAX_LINE {
                break;
            }
            let seq = self.tip.count + 1;
            let here = |error: Error| error.within(format_args!("{name}, entry {seq}"));
            let line = self.tip.read(&self.keys, &bytes[..bytes.len() - 1]).map_err(here)?;
            if seq == 1 {
                head = read_head(&self.tip)?.flatten();
            }
            if head
                .as_ref()
                .is_some_and(|h| h.seq == seq && Some(&h.hash) != self.tip.hash.as_ref())
            {
                return Err(here(tampered("it is not the entry that was recorded".into())));
            }
            let event = serde_json::from_str(line.event.get()).map_err(|error| {
                here(Error::invalid(format!("it is signed, but {error}"), "Upgrade Countersign."))
            })?;
            self.offset += bytes.len() as u64;
            visit(Entry { seq, at: line.at, event }).map_err(here)?;
        }
        let (count, recorded) = (self.tip.count, head.as_ref().map_or(1, |head| head.seq));
        if count < recorded {
            let first = count + 1;
            return Err(tampered(format!(
                "{name}, entry {first}: it is missing or cut off; at least {recorded} were written"
            )));
        }
        self.soundness =
            Soundness { truncation_checked: head.is_some(), torn_bytes: bytes.len() as u64 };
        Ok(())
    }

    /// The caller holds the file's lock, and has read it to its end.
    pub(crate) fn write<T: Serialize>(
        &mut self,
        file: &File,
        events: &[T],
        at: Timestamp,
    ) -> Result<Vec<Entry<()>>> {
        let key = self.keys.signing()?;
        let mut tip = self.tip.clone();
        let (mut bytes, mut written) = (Vec::new(), Vec::new());
        for event in events {
            let event = serde_json::value::to_raw_value(event).map_err(|error| {
                Error::invalid(format!("cannot record an entry: {error}"), "Use paths in UTF-8.")
            })?;
            let line = tip.write(key, at, &event);
            if line.len() as u64 >= MAX_LINE {
                return Err(Error::invalid("an entry is over 256 MiB", "Make the change smaller."));
            }
            bytes.extend(line);
            bytes.push(b'\n');
            written.push(Entry { seq: tip.count, at, event: () });
        }
        let commit = || {
            file.set_len(self.offset)?;
            file.write_all_at(&bytes, self.offset)?;
            file.sync_data()
        };
        commit().at("write", &self.path)?;
        self.offset += bytes.len() as u64;
        self.tip = tip;
        // Only now, so that the head may lag the ledger but never leads it.
        if let Some(hash) = self.tip.hash.clone() {
            Head::write(&self.keys, self.id(), self.tip.count, hash)?;
        }
        self.soundness = Soundness { truncation_checked: true, torn_bytes: 0 };
        Ok(written)
    }
}
