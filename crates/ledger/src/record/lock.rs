//! The lock on a record's folder, which gives one command the right to drive the record. It is
//! freed when its holder dies.

use std::path::Path;
use std::time::Duration;

use countersign_core::{Code, Error, IoContext, Result};
use countersign_files::{FOLDER_LOCK, FileLock};

use crate::chain::LEDGER;

const RETRIES: u32 = 40;
const RETRY_PAUSE: Duration = Duration::from_millis(50);

/// Locks the record in `dir` for as long as the result is kept. It waits a little for a busy lock,
/// since `status` holds it for a moment, as does the child of a controller that was just killed.
pub fn lock(dir: &Path) -> Result<FileLock> {
    ensure_is_record(dir)?;
    lock_new(dir)
}

/// Like [`lock`], for a folder in which a record is about to be started.
pub fn lock_new(dir: &Path) -> Result<FileLock> {
    for _ in 0..RETRIES {
        if let Some(lock) = FileLock::try_acquire(&dir.join(FOLDER_LOCK))? {
            return Ok(lock);
        }
        std::thread::sleep(RETRY_PAUSE);
    }
    Err(busy(dir))
}

/// Locks the record in `dir` for as long as the result is kept, without waiting.
pub fn try_lock(dir: &Path) -> Result<FileLock> {
    ensure_is_record(dir)?;
    FileLock::try_acquire(&dir.join(FOLDER_LOCK))?.ok_or_else(|| busy(dir))
}

/// Whether a command is driving the record in `dir`. Nothing is written.
pub fn is_locked(dir: &Path) -> Result<bool> {
    FileLock::is_held(&dir.join(FOLDER_LOCK))
}

/// Keeps a lock file from being left in a folder that the user has named by mistake.
fn ensure_is_record(dir: &Path) -> Result<()> {
    if dir.join(FOLDER_LOCK).exists() {
        return Ok(());
    }
    let ledger = dir.join(LEDGER);
    ledger.metadata().map(drop).at("read", &ledger)
}

fn busy(dir: &Path) -> Error {
    Error::new(
        Code::RunBusy,
        format!("another command is driving the run in {}", dir.display()),
        "Wait for it to end. `countersign status` works meanwhile.",
    )
}
