//! The lock on a record's folder, which gives one command the right to drive the record. The
//! kernel frees it when its holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use countersign_core::{Code, Error, IoContext, Result};

const RETRIES: u32 = 40;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Locks `dir` for as long as the result is kept. It waits a little for a busy lock, since
/// `status` holds it for a moment, as does the child of a controller that was just killed.
pub fn lock(dir: &Path) -> Result<File> {
    for _ in 0..RETRIES {
        match try_lock(dir) {
            Err(error) if error.code == Code::RunBusy => std::thread::sleep(RETRY_PAUSE),
            result => return result,
        }
    }
    try_lock(dir)
}

/// Locks `dir` for as long as the result is kept, without waiting.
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
