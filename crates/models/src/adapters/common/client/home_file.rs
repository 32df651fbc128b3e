//! Replaces a file in the home folder of a client that is running.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};

/// A file in a folder that a worker can write. The folder is held open from before the worker
/// starts, so no link that the worker makes can lead a write to the user's own files.
pub(super) struct HomeFile {
    folder: File,
    name: OsString,
    path: PathBuf,
}

impl HomeFile {
    /// Makes the file, before the client has started.
    pub(super) fn create(path: PathBuf, contents: &[u8]) -> Result<Self> {
        let parent = path.parent().unwrap_or(&path);
        fs::create_dir_all(parent).at("create", parent)?;
        let folder = File::open(parent).at("open", parent)?;
        let file = Self { folder, name: path.file_name().unwrap_or_default().to_owned(), path };
        file.replace(contents)?;
        Ok(file)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Replaces the contents at once, so that the client never reads a part of them.
    pub(super) fn replace(&self, contents: &[u8]) -> Result<()> {
        let write = || -> io::Result<()> {
            let mut pending = self.name.clone();
            pending.push(".new");
            // If something stays in the way, creating the file fails.
            let _ = unlinkat(&self.folder, &pending, AtFlags::empty());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let file = openat(&self.folder, &pending, flags, Mode::RUSR | Mode::WUSR)?;
            File::from(file).write_all(contents)?;
            Ok(renameat(&self.folder, &pending, &self.folder, &self.name)?)
        };
        write().at("write", &self.path)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn no_link_leads_a_write_out_of_the_folder() {
        let top = tempfile::tempdir().unwrap();
        let [users, lent, moved] = ["users", "lent", "moved"].map(|name| top.path().join(name));
        HomeFile::create(users.join("login"), b"mine").unwrap();
        let copy = HomeFile::create(lent.join("login"), b"old").unwrap();
        fs::remove_file(lent.join("login")).unwrap();
        for name in ["login", "login.new"] {
            symlink(users.join("login"), lent.join(name)).unwrap();
        }
        fs::rename(&lent, &moved).unwrap();
        symlink(&users, &lent).unwrap();
        copy.replace(b"new").unwrap();
        assert_eq!(fs::read(users.join("login")).unwrap(), b"mine");
        assert_eq!(fs::read(moved.join("login")).unwrap(), b"new");
    }
}
