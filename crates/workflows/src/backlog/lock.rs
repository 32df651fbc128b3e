//! Keeps two cycles from running at once.
//!
//! Our own lock is a [`FileLock`], which is freed when its holder dies. The policy may share the
//! file with other programs' loops, which lock by merely creating it. We write `"flock": true` into
//! ours, to tell the two kinds apart.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use countersign_core::{IoContext, Result};
use countersign_files::{FileLock, is_on_local_disk};
use rustix::io::Errno;
use rustix::process::test_kill_process;
use serde_json::{Value, json};

use super::demerzel::lock_holder;
use super::own_files::create_parent_dir;

const STALE_AFTER: Duration = Duration::from_secs(90 * 60);

/// The lock of a running cycle. Dropping it removes the file.
pub(super) struct LoopLock(FileLock);

impl LoopLock {
    /// Takes the lock, or returns `None` if another cycle or program holds it.
    pub(super) fn try_acquire(path: &Path) -> Result<Option<Self>> {
        create_parent_dir(path)?;
        let Some(lock) = FileLock::try_acquire(path)? else { return Ok(None) };
        if is_held_by_another_program(path) {
            return Ok(None);
        }
        let holder = json!({
            "pid": std::process::id(),
            "host": host_name(),
            "started_at": jiff::Timestamp::now(),
            "flock": true,
        });
        let mut file = lock.file();
        file.set_len(0).at("write", path)?;
        file.write_all(holder.to_string().as_bytes()).at("write", path)?;
        // Otherwise a program on another host would find the file empty.
        file.sync_data().at("write", path)?;
        Ok(Some(Self(lock)))
    }
}

impl Drop for LoopLock {
    fn drop(&mut self) {
        if let Err(error) = self.0.remove_file() {
            tracing::debug!(%error, "the lock file stays, for the next cycle to recover");
        }
    }
}

/// Whether a cycle or another program holds the lock. If that cannot be told, it counts as held.
pub(super) fn is_held(path: &Path) -> bool {
    FileLock::is_held(path).unwrap_or(true) || is_held_by_another_program(path)
}

/// Whether the lock is so old that a person should look at it. A lock that a dead cycle of ours
/// has left is not stale, since the next cycle recovers it.
pub(super) fn is_stale(path: &Path) -> bool {
    let bytes = fs::read(path).unwrap_or_default();
    let contents: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    age(path).is_some_and(|age| age > STALE_AFTER) && (!is_ours(&contents) || is_held(path))
}

/// Another program's lock holds while the process that it names lives. If it names none, or one
/// that may be on another host, it holds until it is stale.
fn is_held_by_another_program(path: &Path) -> bool {
    let text = fs::read_to_string(path).unwrap_or_default();
    let contents: Value = serde_json::from_str(&text).unwrap_or_default();
    if text.is_empty() || is_ours(&contents) {
        return false;
    }
    let named_host = contents["host"].as_str().or(contents["hostname"].as_str());
    let is_alive_here =
        lock_holder(&contents).map(|pid| test_kill_process(pid) != Err(Errno::SRCH));
    let is_young = age(path).is_none_or(|age| age < STALE_AFTER);
    match (is_alive_here, named_host) {
        (None, _) => is_young,
        (Some(is_alive), Some(name)) if name.eq_ignore_ascii_case(&host_name()) => is_alive,
        (Some(_), Some(name))
            if !first_label(name).eq_ignore_ascii_case(first_label(&host_name())) =>
        {
            is_young
        }
        (Some(is_alive), None) if is_on_local_disk(path) => is_alive,
        // It may be from this host or from another.
        (Some(is_alive), _) => is_alive || is_young,
    }
}

fn first_label(host: &str) -> &str {
    host.split('.').next().unwrap_or(host)
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

fn is_ours(contents: &Value) -> bool {
    contents["flock"] == true
}

fn age(path: &Path) -> Option<Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No system gives a process this id.
    const DEAD: i32 = i32::MAX;

    #[test]
    fn a_pid_says_nothing_about_a_process_on_another_host() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        let holds = |contents: Value, age: Duration| {
            fs::write(&path, contents.to_string()).unwrap();
            let written = std::time::SystemTime::now() - age;
            fs::File::open(&path).unwrap().set_modified(written).unwrap();
            LoopLock::try_acquire(&path).unwrap().is_none()
        };
        let (new, old, alive) = (Duration::ZERO, STALE_AFTER * 2, std::process::id());
        assert!(holds(json!({"pid": DEAD, "host": "elsewhere"}), new));
        assert!(holds(json!({"pid": DEAD, "hostname": "elsewhere"}), new));
        assert!(!holds(json!({"pid": alive, "host": "elsewhere"}), old));
        assert!(!holds(json!({"pid": DEAD, "host": host_name()}), new));
        assert!(holds(json!({"pid": alive, "host": host_name()}), old));
        let full_name = format!("{}.cluster", host_name());
        assert!(holds(json!({"pid": alive, "host": full_name}), old));
        assert!(holds(json!({"pid": DEAD, "host": full_name}), new));
        assert_eq!(holds(json!(DEAD), new), !is_on_local_disk(dir.path()));
    }
}
