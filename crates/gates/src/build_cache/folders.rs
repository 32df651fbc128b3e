//! Copies, links and merges folders of build output. A test may have left links and devices in one,
//! so only folders and ordinary files are ever taken.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use countersign_files::remove_all;
use walkdir::WalkDir;

/// The attribute by which an overlay says that a folder replaces the one beneath it.
const OPAQUE: &str = "user.overlay.opaque";

/// Copies the files with their times, by which build tools judge them. A file system that can
/// share blocks between files does so.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    mirror(from, to, |file, target| {
        fs::copy(file, target)?;
        File::open(target)?.set_modified(file.metadata()?.modified()?)
    })
}

/// Makes `to` hold hard links to the files in `from`.
pub(super) fn link(from: &Path, to: &Path) -> io::Result<()> {
    mirror(from, to, |file, target| fs::hard_link(file, target))
}

fn mirror(
    from: &Path,
    to: &Path,
    take_file: impl Fn(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            take_file(entry.path(), &target)?;
        }
    }
    Ok(())
}

/// Moves what an overlay's `upper` folder has into `lower`, which then holds what the overlay showed.
pub(super) fn merge_upper(upper: &Path, lower: &Path) -> io::Result<()> {
    for entry in fs::read_dir(upper)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let target = lower.join(entry.file_name());
        let is_opaque = || rustix::fs::lgetxattr(entry.path(), OPAQUE, &mut [0; 8][..]).is_ok();
        let is_folder_beneath = target.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
        if !kind.is_dir() || !is_folder_beneath || is_opaque() {
            remove_all(&target)?;
        }
        if kind.is_dir() {
            fs::create_dir_all(&target)?;
            merge_upper(&entry.path(), &target)?;
        } else if !kind.is_char_device() {
            // A device stands for a file that was removed.
            fs::rename(entry.path(), &target)?;
        }
    }
    Ok(())
}

/// The size of all the files in `folder`.
pub(super) fn size(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}
