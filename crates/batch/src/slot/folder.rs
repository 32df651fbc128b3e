//! A shard's output folder, which lasts through its retries.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, OFlags, RenameFlags};

pub(super) const LOG: &str = "output.log";
pub(super) const METRICS: &str = "metrics.json";
/// Where an earlier attempt's log and metrics go.
pub(super) const EARLIER: &str = "earlier";

/// Makes `folder` ready for an attempt. `spare` is the last shard's folder, if that stayed empty:
/// to rename it is cheaper than to make one, and leaves no empty folders behind.
pub(super) fn prepare(folder: &Path, spare: Option<PathBuf>) -> io::Result<()> {
    if let Some(spare) = spare {
        if rustix::fs::renameat_with(CWD, &spare, CWD, folder, RenameFlags::NOREPLACE).is_ok() {
            return Ok(());
        }
        let _ = fs::remove_dir(spare);
    }
    fs::create_dir_all(folder)?;
    archive_earlier_attempt(folder)
}

/// Moves a log and metrics into `earlier/N`, so that they are not read as the next attempt's.
fn archive_earlier_attempt(folder: &Path) -> io::Result<()> {
    let exists = |name: &str| folder.join(name).symlink_metadata().is_ok();
    if !exists(LOG) && !exists(METRICS) {
        return Ok(());
    }
    let mut numbered = (1u64..).map(|number| folder.join(EARLIER).join(number.to_string()));
    let archive = numbered.find(|path| !path.exists()).unwrap_or_default();
    fs::create_dir_all(&archive)?;
    for name in [LOG, METRICS] {
        if exists(name) {
            fs::rename(folder.join(name), archive.join(name))?;
        }
    }
    Ok(())
}

pub(super) fn is_empty(folder: &Path) -> bool {
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
}

/// Opens a file that a shard may have replaced, without waiting on a pipe.
pub(super) fn open_regular_file(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = options.custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    Ok(file)
}
