//! Keeps two cycles from running at once.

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
use super::evidence::make_folder_for;

const OLD: Duration = Duration::from_secs(90 * 60);

/// The kernel frees it when its holder dies.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

/// Another program's lock is only a file. It stands while the process that it names lives, or if
/// it names none, until it is old.
fn is_anothers(path: &Path) -> bool {
    let text = fs::read_to_string(path).unwrap_or_default();
    let said: Value = serde_json::from_str(&text).unwrap_or_default();
    match lock_holder(&said) {
        _ if text.is_empty() || said["flock"] == true => false,
        Some(pid) => test_kill_process(pid) != Err(Errno::SRCH),
        None => age(path).is_none_or(|age| age < OLD),
    }
}

pub(super) fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err() || is_anothers(path))
}

/// One that a dead cycle of ours has left is not stale: the next cycle recovers it.
pub(super) fn is_stale(path: &Path) -> bool {
    let said: Value =
        serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default();
    age(path).is_some_and(|age| age > OLD) && (said["flock"] != true || is_held(path))
}

impl Lock {
    /// `None` if another cycle holds it.
    pub(super) fn take(path: &Path) -> Result<Option<Self>> {
        make_folder_for(path)?;
        let mut file = OpenOptions::new().create(true).append(true).open(path).at("open", path)?;
        let is_locked = file.try_lock().is_ok();
        // Its last holder may have removed this very file meanwhile.
        let is_current = file
            .metadata()
            .ok()
            .zip(path.metadata().ok())
            .is_some_and(|(ours, named)| ours.ino() == named.ino());
        if !is_locked || !is_current || is_anothers(path) {
            return Ok(None);
        }
        let holder =
            json!({"pid": std::process::id(), "started_at": jiff::Timestamp::now(), "flock": true});
        file.set_len(0)
            .and_then(|()| file.write_all(holder.to_string().as_bytes()))
            .at("write", path)?;
        Ok(Some(Self { path: path.to_owned(), _file: file }))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // One that stays is recovered.
        let _ = fs::remove_file(&self.path);
    }
}
