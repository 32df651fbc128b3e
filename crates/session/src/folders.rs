//! The layout of the private folders in which runs, checks and model calls work.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::Result;

/// The folder among a run's copies that the worker edits.
pub const COPY: &str = "work";
/// The folder among a run's copies for its clients' homes.
pub const HOMES: &str = "clients";

/// The git directory in the folder of a run, a team or a check.
pub fn store_dir(run_dir: &Path) -> PathBuf {
    run_dir.join("store.git")
}

/// The paths in `dir`. There are none if it cannot be read.
pub fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Copies back the logins that clients have renewed in any private home under `work_dir`. A call
/// that was cut short may have left the only login that still works.
pub fn return_logins(work_dir: &Path, is_leaving: bool) -> Result<()> {
    for copies in entries(work_dir) {
        countersign_models::return_logins(&copies.join(HOMES), is_leaving)?;
    }
    Ok(())
}
