//! Keeps two cycles from running at once.
//!
//! Our own lock is an `flock` on the lock file, which the kernel frees when its holder dies. The
//! policy may share the file with other programs' loops, which lock by merely creating it. We
//! write `"flock": true` into ours, to tell the two kinds apart.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use countersign_core::{IoContext, Result};
use rustix::io::Errno;
use rustix::process::test_kill_process;
use serde_json::{Value, json};

use super::demerzel::lock_holder;
use super::own_files::create_parent_dir;

const STALE_AFTER: Duration = Duration::from_secs(90 * 60);

/// The lock of a running cycle. Dropping it removes the file.
pub(super) struct LoopLock {
    path: PathBuf,
    _file: File,
}

impl LoopLock {
    /// Takes the lock, or returns `None` if another cycle or program holds it.
    pub(super) fn try_acquire(path: &Path) -> Result<Option<Self>> {
        create_parent_dir(path)?;
        let mut file = OpenOptions::new().create(true).append(true).open(path).at("open", path)?;
        // The last holder may have removed this very file between our opening and locking it.
        if file.try_lock().is_err() || !is_at(&file, path) || is_held_by_another_program(path) {
            return Ok(None);
        }
        let holder =
            json!({"pid": std::process::id(), "started_at": jiff::Timestamp::now(), "flock": true});
        file.set_len(0).at("write", path)?;
        file.write_all(holder.to_string().as_bytes()).at("write", path)?;
        Ok(Some(Self { path: path.to_owned(), _file: file }))
    }
}

impl Drop for LoopLock {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_file(&self.path) {
            tracing::debug!(%error, "the lock file stays, for the next cycle to recover");
        }
    }
}

pub(super) fn is_held(path: &Path) -> bool {
    let Ok(file) = File::open(path) else { return false };
    file.try_lock_shared().is_err() || is_held_by_another_program(path)
}

/// Whether the lock is so old that a person should look at it. A lock that a dead cycle of ours
/// has left is not stale, since the next cycle recovers it.
pub(super) fn is_stale(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let contents: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    age(path).is_some_and(|age| age > STALE_AFTER) && (!is_ours(&contents) || is_held(path))
}

/// Another program's lock holds while the process that it names lives, or if it names none, until
/// it is stale.
fn is_held_by_another_program(path: &Path) -> bool {
    let text = fs::read_to_string(path).unwrap_or_default();
    let contents: Value = serde_json::from_str(&text).unwrap_or_default();
    if text.is_empty() || is_ours(&contents) {
        return false;
    }
    match lock_holder(&contents) {
        Some(pid) => test_kill_process(pid) != Err(Errno::SRCH),
        None => age(path).is_none_or(|age| age < STALE_AFTER),
    }
}

fn is_ours(contents: &Value) -> bool {
    contents["flock"] == true
}

/// Whether `path` still names the open `file`.
fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(opened), Ok(named)) => opened.ino() == named.ino(),
        _ => false,
    }
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
