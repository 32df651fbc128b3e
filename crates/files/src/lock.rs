//! The one lock between processes. The system frees it when its holder dies, on whichever host.
//!
//! It is an `flock`, taken in the way that NFS needs. There, an exclusive lock fails on a file that
//! is not open for writing, and a lock on a folder is never sent to the server, so it holds on one
//! host only. A file that is removed while it is open also keeps its folder from being removed, so
//! drop a lock before removing the folder that it is in.

#![expect(clippy::disallowed_methods, reason = "this is the one place that may lock a file")]

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, IoContext, Result};

/// The name of the empty file whose lock stands for the folder that it is in.
pub const FOLDER_LOCK: &str = ".lock";

/// How often a lock file is opened anew because its last holder has just removed it.
const MAX_TRIES: usize = 100;

/// A lock on a file, which lasts until this is dropped.
#[derive(Debug)]
pub struct FileLock {
    file: File,
    path: PathBuf,
}

impl FileLock {
    /// Takes the exclusive lock, unless someone holds it. The file is created if need be.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        Self::create_and_lock(path, File::try_lock)
    }

    /// Waits for the exclusive lock. The file is created if need be.
    pub fn acquire(path: &Path) -> Result<Self> {
        let lock = Self::create_and_lock(path, |file| file.lock().map_err(TryLockError::Error))?;
        lock.ok_or_else(|| io::Error::other("it keeps being replaced")).at("lock", path)
    }

    /// Waits until nobody else reads or writes an existing file.
    pub fn for_writing(path: &Path) -> Result<Self> {
        let file = read_and_write().open(path).at("write", path)?;
        file.lock().map_err(|error| cannot_lock(path, &error))?;
        Ok(Self { file, path: path.to_owned() })
    }

    /// Waits until nobody holds the exclusive lock on an existing file, and keeps them from taking it.
    pub fn for_reading(path: &Path) -> Result<Self> {
        let file = open_to_share(path).at("read", path)?;
        file.lock_shared().map_err(|error| cannot_lock(path, &error))?;
        Ok(Self { file, path: path.to_owned() })
    }

    /// Whether someone holds the exclusive lock. Nobody holds a file that does not exist.
    pub fn is_held(path: &Path) -> Result<bool> {
        let file = match open_to_share(path) {
            Err(error) if is_gone(&error) => return Ok(false),
            file => file.at("read", path)?,
        };
        match file.try_lock_shared() {
            Err(TryLockError::WouldBlock) => return Ok(true),
            Err(TryLockError::Error(error)) if !is_gone(&error) => {
                return Err(cannot_lock(path, &error));
            }
            _ => refresh_folder_of(path),
        }
        Ok(false)
    }

    /// The locked file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// The locked file. A process that inherits it holds the lock for as long as it keeps it open.
    pub fn into_file(self) -> File {
        self.file
    }

    /// Removes the lock file. Do this while holding the lock: whoever waits for it then starts over
    /// with a new file.
    pub fn remove_file(&self) -> Result<()> {
        fs::remove_file(&self.path).at("remove", &self.path)
    }

    fn create_and_lock(
        path: &Path,
        lock: impl Fn(&File) -> Result<(), TryLockError>,
    ) -> Result<Option<Self>> {
        // Some lock files are in folders where a project or another user could have put a link.
        let mut options = read_and_write();
        options.create(true).custom_flags(libc::O_NOFOLLOW);
        for _ in 0..MAX_TRIES {
            let file = options.open(path).at("lock", path)?;
            match lock(&file) {
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) if is_gone(&error) => continue,
                Err(TryLockError::Error(error)) => return Err(cannot_lock(path, &error)),
                Ok(()) => refresh_folder_of(path),
            }
            // The last holder may have removed this very file between our opening and locking it.
            if is_at(&file, path) {
                return Ok(Some(Self { file, path: path.to_owned() }));
            }
        }
        Ok(None)
    }
}

fn read_and_write() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true);
    options
}

/// Opens a file for a shared lock. One that we may not write, as in a record on a read-only disk, is
/// opened for reading, which is all that NFS asks of a shared lock.
fn open_to_share(path: &Path) -> io::Result<File> {
    read_and_write().open(path).or_else(|error| match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => File::open(path),
        _ => Err(error),
    })
}

/// Whether `error` means that the file has been removed, here or on another host.
fn is_gone(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::StaleNetworkFileHandle
    )
}

/// Whether `path` still names the open `file`.
fn is_at(file: &File, path: &Path) -> bool {
    match (file.metadata(), path.metadata()) {
        (Ok(opened), Ok(named)) => opened.ino() == named.ino(),
        _ => false,
    }
}

/// Opens the folder of `path`, which makes an NFS client drop what it has cached of the names there.
/// It then sees the files that the last holder has made or removed on another host.
fn refresh_folder_of(path: &Path) {
    drop(path.parent().map(File::open));
}

fn cannot_lock(path: &Path, error: &io::Error) -> Error {
    let hint = "Its file system must support `flock`. Have it mounted with locks (NFS without `nolock`, \
                Lustre with `flock`), or use a folder on another one, as with COUNTERSIGN_HOME.";
    Error::new(Code::Io, format!("cannot lock {}: {error}", path.display()), hint)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn a_lock_has_one_holder_and_looking_at_it_makes_no_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("lock");
        assert!(!FileLock::is_held(&path).unwrap() && !path.exists());
        let lock = FileLock::try_acquire(&path).unwrap().unwrap();
        assert!(FileLock::is_held(&path).unwrap());
        assert!(FileLock::try_acquire(&path).unwrap().is_none());
        drop(lock);
        let _readers =
            [FileLock::for_reading(&path).unwrap(), FileLock::for_reading(&path).unwrap()];
        assert!(!FileLock::is_held(&path).unwrap());
    }

    #[test]
    fn neither_a_folder_nor_a_link_is_locked() {
        let dir = tempfile::tempdir().unwrap();
        assert!(FileLock::try_acquire(dir.path()).is_err());
        assert!(FileLock::for_reading(dir.path()).is_err());
        assert!(FileLock::is_held(dir.path()).is_err());
        std::os::unix::fs::symlink("target", dir.path().join("link")).unwrap();
        assert!(FileLock::acquire(&dir.path().join("link")).is_err());
        assert!(!dir.path().join("target").exists());
    }

    #[test]
    fn holders_that_remove_the_file_still_take_turns() {
        let dir = tempfile::tempdir().unwrap();
        let holders = AtomicUsize::new(0);
        let take_turns = || {
            for _ in 0..20 {
                let lock = FileLock::acquire(&dir.path().join("lock")).unwrap();
                assert_eq!(holders.fetch_add(1, Ordering::SeqCst), 0);
                std::thread::yield_now();
                holders.fetch_sub(1, Ordering::SeqCst);
                lock.remove_file().unwrap();
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(take_turns);
            }
        });
    }
}
