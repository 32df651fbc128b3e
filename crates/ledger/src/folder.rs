//! The folder of a record: its lock, its blobs, and how to find it.

use std::fs::{self, File, TryLockError};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use countersign_core::text::list;
use countersign_core::{BlobStore, Code, Digest, Error, IoContext, Result, RunId};
use serde::Serialize;

use crate::blobs::Blobs;
use crate::key::Key;
use crate::ledger::{Ledger, Soundness};

pub const LEDGER: &str = "ledger.jsonl";

/// The error by which a step reports that it found the key in `place`.
pub fn leak(place: &str) -> Error {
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

pub fn try_lock(dir: &Path) -> Result<File> {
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

pub fn anothers(dir: &Path, ledger: &Ledger) -> Error {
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

pub fn blobs(run_dir: &Path) -> Blobs {
    Blobs::new(run_dir.join("blobs"))
}

/// The folders in `runs_dir` that have an id for a name, the latest first.
pub fn all_in(runs_dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(runs_dir).into_iter().flatten().flatten();
    let mut ids: Vec<RunId> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    ids.sort_unstable_by(|a, b| b.cmp(a));
    ids.iter().map(|id| runs_dir.join(id.as_str())).collect()
}

/// How the ledger in `dir` begins, if there is one. It is not verified, so it serves only to find
/// the ledger that is wanted.
pub fn first_event(dir: &Path) -> Option<serde_json::Value> {
    let first = BufReader::new(File::open(dir.join(LEDGER)).ok()?).lines().next();
    let first = first.and_then(Result::ok).unwrap_or_default();
    Some(serde_json::from_str::<serde_json::Value>(&first).unwrap_or_default()["event"].clone())
}

pub fn no_such_run(message: String) -> Error {
    let hint = "`countersign list --all` shows the runs; name one by its folder or its id.";
    Error::new(Code::NoSuchRun, message, hint)
}

/// The folder of the run that `name` stands for: a folder, or a unique prefix of an id.
pub fn find_run(runs_dir: &Path, name: &Path) -> Result<PathBuf> {
    if name.join(LEDGER).exists() {
        return name.canonicalize().at("open", name);
    }
    let prefix = name.to_string_lossy();
    let prefix = prefix.trim_start_matches("countersign/");
    let id = |dir: &PathBuf| dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut matches: Vec<PathBuf> =
        all_in(runs_dir).into_iter().filter(|dir| id(dir).starts_with(prefix)).collect();
    match matches.len() {
        0 if name.is_dir() => {
            Err(no_such_run(format!("{} is missing", name.join(LEDGER).display())))
        }
        0 => Err(no_such_run(format!(
            "`{prefix}` is neither a run's folder nor the start of a run's id"
        ))),
        1 => Ok(matches.remove(0)),
        _ => Err(no_such_run(format!("`{prefix}` could be {}", list(matches.iter().map(id), 5)))),
    }
}
#[derive(Debug, Serialize)]
pub struct Validation {
    pub entries: usize,
    pub blobs: usize,
    pub head: Option<Digest>,
    pub truncation_checked: bool,
    /// What could not be checked here, and what is odd without being wrong.
    pub notes: Vec<String>,
}

impl Validation {
    pub fn of(ledger: &Ledger, entries: usize, blobs: usize, mut notes: Vec<String>) -> Self {
        let Soundness { truncation_checked, torn_bytes } = ledger.soundness();
        if !truncation_checked {
            notes.push(
                "truncation is unchecked: this machine has no record of the ledger's head".into(),
            );
        }
        if torn_bytes > 0 {
            notes.push(format!(
                "a torn last line of {torn_bytes} bytes, as a crash leaves, was ignored"
            ));
        }
        Self { entries, blobs, head: ledger.head().cloned(), truncation_checked, notes }
    }
}
