//! A signed copy of a ledger's fold, which spares a reader the entries before it. A snapshot is
//! only a shortcut: one that is missing, damaged or of another ledger is passed over.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use countersign_core::{Digest, IoContext, Result};
use countersign_files::WriteOptions;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::line::Tip;
use crate::keys::Keyring;

const VERSION: u32 = 1;
const LABEL: &str = "countersign ledger snapshot v1";

/// The first line of a snapshot's file. The second is its MAC.
#[derive(Serialize, Deserialize)]
struct Snapshot<S> {
    v: u32,
    ledger: String,
    /// The number of the last entry that `state` covers.
    seq: u64,
    /// That entry's digest.
    hash: Digest,
    /// That entry's length, without its newline.
    length: usize,
    /// Where the next entry begins.
    offset: u64,
    state: S,
}

fn snapshot_path(ledger: &Path) -> PathBuf {
    ledger.with_extension("snapshot")
}

/// Stores `state` as the fold of all that `ledger` has read. The caller holds the ledger's lock.
pub(crate) fn write<S: Serialize>(ledger: &Ledger, state: &S) -> Result<()> {
    let Some(hash) = ledger.head() else { return Ok(()) };
    let snapshot = Snapshot {
        v: VERSION,
        ledger: ledger.id().to_owned(),
        seq: ledger.tip.count,
        hash: hash.clone(),
        length: ledger.tip.length,
        offset: ledger.offset,
        state,
    };
    let mut bytes = serde_json::to_vec(&snapshot).expect("a fold serialises");
    let mac = ledger.keys.key().sign(LABEL, "", &bytes);
    bytes.push(b'\n');
    bytes.extend(mac.as_bytes());
    let path = snapshot_path(&ledger.path);
    WriteOptions::REBUILDABLE.write(&path, &bytes).at("write", &path)
}

/// The stored fold of the ledger at `path`, and that ledger positioned after the entries that
/// the fold covers.
pub(crate) fn read<S: DeserializeOwned>(path: &Path, keys: &Keyring) -> Option<(Ledger, S)> {
    let snapshot = match load::<S>(path, keys) {
        Ok(snapshot) => snapshot,
        Err(reason) => {
            tracing::debug!(ledger = %path.display(), reason, "no snapshot is used");
            return None;
        }
    };
    let mut ledger = Ledger::unread(path, keys);
    ledger.offset = snapshot.offset;
    ledger.tip = Tip {
        id: Some(snapshot.ledger),
        count: snapshot.seq,
        hash: Some(snapshot.hash),
        length: snapshot.length,
        key: Some(keys.key().clone()),
    };
    Some((ledger, snapshot.state))
}

/// Reads and verifies the snapshot beside `ledger`, or says why it will not do.
fn load<S: DeserializeOwned>(ledger: &Path, keys: &Keyring) -> Result<Snapshot<S>, &'static str> {
    let bytes = fs::read(snapshot_path(ledger)).map_err(|_| "none can be read")?;
    let newline = memchr::memrchr(b'\n', &bytes).ok_or("it has no signature")?;
    let signed = &bytes[..newline];
    if !keys.key().verify(LABEL, "", signed, &bytes[newline + 1..]) {
        return Err("the current key did not sign it");
    }
    let snapshot = match serde_json::from_slice::<Snapshot<S>>(signed) {
        Ok(snapshot) if snapshot.v == VERSION => snapshot,
        _ => return Err("it has another release's format"),
    };
    if digest_of_line(ledger, snapshot.offset, snapshot.length).as_ref() != Some(&snapshot.hash) {
        return Err("the ledger does not have its last entry");
    }
    Ok(snapshot)
}

/// The digest of the line of `length` bytes whose newline comes just before `end`.
fn digest_of_line(ledger: &Path, end: u64, length: usize) -> Option<Digest> {
    let start = end.checked_sub(length as u64 + 1)?;
    let mut line = vec![0; length];
    File::open(ledger).ok()?.read_exact_at(&mut line, start).ok()?;
    Some(Digest::of(line))
}
