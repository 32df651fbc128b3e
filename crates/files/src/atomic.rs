//! Writes a file so that nobody ever sees a part of it.
//!
//! The contents go into a temporary file in the same folder, which is then renamed.
//! [`write_atomically`] serves most callers, [`WriteOptions`] serves those that need another mode
//! or guarantee, and [`PendingFile`] serves those that write piece by piece.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use countersign_core::{IoContext, Result};
use tempfile::{NamedTempFile, TempPath};

/// Creates or replaces a file that only its owner can read, with [`WriteOptions::DURABLE`].
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    WriteOptions::DURABLE.write(path, bytes).at("write", path)
}

/// What an atomic write does when something is already at its path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Replace,
    /// The old file stays, and the write succeeds.
    Keep,
    /// The old file stays, and the write fails with [`ErrorKind::AlreadyExists`].
    Fail,
}

/// How much of an atomic write is on the disk, and so survives a power cut, when the write returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    /// Nothing is waited for. This suits a file that can be made again.
    None,
    /// The contents are synced before the rename, so the file is whole if it is there at all.
    Contents,
    /// The folder is synced too, so the new file is certain to be there.
    ContentsAndName,
}

/// The choices for an atomic write.
#[derive(Debug, Clone, Copy)]
pub struct WriteOptions {
    /// The permissions of the new file, which the umask may reduce.
    pub mode: u32,
    pub if_exists: IfExists,
    pub durability: Durability,
}

impl WriteOptions {
    /// The options for a private file that replaces any old one and survives a power cut.
    pub const DURABLE: Self =
        Self { mode: 0o600, if_exists: IfExists::Replace, durability: Durability::ContentsAndName };

    /// The options for a private file that can be made again, and so is not worth a sync.
    pub const REBUILDABLE: Self = Self { durability: Durability::None, ..Self::DURABLE };

    /// Writes `bytes` to `path` atomically.
    pub fn write(self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut pending = self.start_beside(path)?;
        pending.write_all(bytes)?;
        pending.commit(path)
    }

    /// Starts a file that will be committed to `path`.
    pub fn start_beside(self, path: &Path) -> io::Result<PendingFile> {
        self.start_in(parent(path))
    }

    /// Starts a file in `folder`, for a caller that learns its name only later.
    pub fn start_in(self, folder: &Path) -> io::Result<PendingFile> {
        let permissions = Permissions::from_mode(self.mode);
        let temporary = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        Ok(PendingFile { temporary, options: self })
    }
}

/// A file that is being written under a temporary name. Dropping it uncommitted removes it.
pub struct PendingFile {
    temporary: NamedTempFile,
    options: WriteOptions,
}

impl PendingFile {
    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// The file's temporary name.
    pub fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Renames the file to `path`, which must be on the same file system.
    pub fn commit(self, path: &Path) -> io::Result<()> {
        let options = self.options;
        let temporary = self.finish()?;
        match options.if_exists {
            IfExists::Replace => temporary.persist(path)?,
            IfExists::Fail => persist_if_free(temporary, path)?,
            IfExists::Keep => match persist_if_free(temporary, path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                result => result?,
            },
        }
        if options.durability == Durability::ContentsAndName {
            sync_parent(path)?;
        }
        Ok(())
    }

    /// Completes the contents but keeps the temporary name, for a caller that swaps files itself.
    /// Whatever has that name is removed when the result is dropped.
    pub fn finish(self) -> io::Result<TempPath> {
        if self.options.durability != Durability::None {
            self.file().sync_data()?;
        }
        Ok(self.temporary.into_temp_path())
    }
}

impl Write for PendingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.temporary.as_file_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.temporary.as_file_mut().flush()
    }
}

/// Renames `temporary` to `path`, or fails with `AlreadyExists` if something is there.
fn persist_if_free(temporary: TempPath, path: &Path) -> io::Result<()> {
    let Err(failure) = temporary.persist_noclobber(path) else { return Ok(()) };
    if !matches!(failure.error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) {
        return Err(failure.error);
    }
    // Some file systems have neither an exclusive rename nor hard links. There, one can only look first.
    if path.symlink_metadata().is_ok() {
        return Err(ErrorKind::AlreadyExists.into());
    }
    Ok(failure.path.persist(path)?)
}

/// Syncs the folder that holds `path`, so that a new name in it survives a power cut.
pub fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn an_existing_file_is_replaced_or_kept_as_asked_and_nothing_else_is_left() {
        for (if_exists, error, contents) in [
            (IfExists::Replace, None, "new"),
            (IfExists::Keep, None, "old"),
            (IfExists::Fail, Some(ErrorKind::AlreadyExists), "old"),
        ] {
            let dir = tempfile::tempdir().unwrap();
            let path = dir.path().join("file");
            let options = WriteOptions { if_exists, ..WriteOptions::DURABLE };
            options.write(&path, b"old").unwrap();
            assert_eq!(options.write(&path, b"new").err().map(|error| error.kind()), error);
            assert_eq!(fs::read_to_string(&path).unwrap(), contents);
            assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
            assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
        }
    }

    #[test]
    fn a_file_that_is_not_committed_leaves_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let mut pending = WriteOptions::REBUILDABLE.start_in(dir.path()).unwrap();
        pending.write_all(b"half").unwrap();
        drop(pending);
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
    }
}
