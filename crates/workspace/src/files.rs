//! File operations, most of them for folders that a contained process has been able to write.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use countersign_core::{Digest, IoContext, Result};
use countersign_files::{WriteOptions, remove_all};

/// Whether a folder between `root` and `root/path` is a link, and so could lead anywhere.
pub fn has_link_on_the_way(root: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
    folders.any(|folder| root.join(folder).is_symlink())
}

/// Removes whatever is at `path`, read-only folders included. It follows no link.
pub fn remove_tree(path: &Path) -> Result<()> {
    remove_all(path).at("remove", path)
}

/// The paths in `folder`. A folder that is missing, or cannot be listed, has none.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Writes a file, and makes any missing folders above it.
pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).at("write", path)?;
    }
    fs::write(path, bytes).at("write", path)
}

/// Copies a file with its mode, so that nobody ever sees a part of it.
pub(crate) fn copy_atomically(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let folder = to.parent().unwrap_or(to);
        fs::create_dir_all(folder)?;
        let pending = WriteOptions::REBUILDABLE.start_in(folder)?;
        fs::copy(from, pending.path())?;
        pending.commit(to)
    };
    copy().at("write", to)
}

/// The digest of a file's contents.
pub(crate) fn digest_file(path: &Path) -> io::Result<Digest> {
    Digest::of_stream(File::open(path)?)
}

/// The text of a file with one path on each line, as git's lists have it.
pub(crate) fn lines(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    let mut text = Vec::new();
    for path in paths {
        text.extend_from_slice(path.as_ref().as_os_str().as_encoded_bytes());
        text.push(b'\n');
    }
    text
}
