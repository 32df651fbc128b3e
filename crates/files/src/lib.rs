//! The file operations that several crates share: the one atomic write, the one lock, private
//! folders, optional files, and resolving `..` in a path. This crate does not know what any file
//! holds.

// A part of the `countersign` binary, and no API of its own.
#![doc(hidden)]

mod atomic;
mod local_disk;
mod lock;
mod path;
mod remove;

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub use atomic::{Durability, IfExists, PendingFile, WriteOptions, sync_parent, write_atomically};
use countersign_core::{IoContext, Result};
pub use local_disk::is_on_local_disk;
pub use lock::{FOLDER_LOCK, FileLock};
pub use path::normalize;
pub use remove::remove_all;

/// Creates a folder, and any missing parents, that only its owner can enter.
pub fn private_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).at("create", path)
}

/// Reads a file, or returns `None` if there is no such file. Any other failure is an error.
pub fn read_optional(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).at("read", path),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_private_folder_and_its_new_parents_are_closed_to_others() {
        let dir = tempfile::tempdir().unwrap();
        private_dir(&dir.path().join("a/b")).unwrap();
        for folder in ["a", "a/b"] {
            assert_eq!(dir.path().join(folder).metadata().unwrap().mode() & 0o777, 0o700);
        }
    }

    #[test]
    fn only_a_missing_file_counts_as_absent() {
        let dir = tempfile::tempdir().unwrap();
        assert_eq!(read_optional(&dir.path().join("missing")).unwrap(), None);
        assert!(read_optional(dir.path()).is_err());
    }
}
