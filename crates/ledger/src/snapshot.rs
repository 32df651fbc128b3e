//! A signed copy of a ledger's fold, which spares a reader the entries before it. It is only a
//! shortcut: one that is missing, damaged or of another ledger is passed over.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use countersign_core::{Digest, IoContext, Result};
use countersign_files::WriteOptions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Key;
use crate::chain::Tip;

const VERSION: u32 = 1;
const LABEL: &str = "countersign ledger snapshot v1";

/// The file holds this on one line, and its MAC on the next.
#[derive(Serialize, Deserialize)]
struct Stored<S> {
    v: u32,
    ledger: String,
    seq: u64,
    /// The last entry that it covers: its digest, its length and where its line ends.
    hash: Digest,
    length: usize,
    offset: u64,
    state: S,
}

fn beside(ledger: &Path) -> PathBuf {
    ledger.with_extension("snapshot")
}

/// The caller holds the ledger's lock.
pub(crate) fn write(
    ledger: &Path,
    key: &Key,
    (tip, offset): (&Tip, u64),
    state: &impl Serialize,
) -> Result<()> {
    let (Some(id), Some(hash)) = (tip.id.clone(), tip.hash.clone()) else { return Ok(()) };
    let (seq, length) = (tip.count, tip.length);
    let stored = Stored { v: VERSION, ledger: id, seq, hash, length, offset, state };
    let mut bytes = serde_json::to_vec(&stored).expect("a fold serialises");
    let mac = key.sign(LABEL, "", &bytes);
    bytes.extend([b"\n", mac.as_bytes()].concat());
    let path = beside(ledger);
    WriteOptions::REBUILDABLE.write(&path, &bytes).at("write", &path)
}

/// The fold, and the place in `file` from which to read on.
pub(crate) fn read<S: DeserializeOwned>(
    ledger: &Path,
    file: &File,
    key: &Key,
) -> Option<(Tip, u64, S)> {
    let bytes = fs::read(beside(ledger)).ok()?;
    let (signed, mac) = bytes.split_at(memchr::memrchr(b'\n', &bytes)?);
    key.verify(LABEL, "", signed, &mac[1..]).then_some(())?;
    let Stored { v, ledger, seq, hash, length, offset, state } =
        serde_json::from_slice(signed).ok()?;
    let mut last = vec![0; length];
    file.read_exact_at(&mut last, offset.checked_sub(length as u64 + 1)?).ok()?;
    let is_ours = v == VERSION && Digest::of(last) == hash;
    let (id, hash, key) = (Some(ledger), Some(hash), Some(key.clone()));
    is_ours.then_some((Tip { id, count: seq, hash, length, key }, offset, state))
}
