//! Replaces one of the user's files so that it is never missing or half written.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, lchown};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use countersign_files::{Durability, IfExists, WriteOptions};
use countersign_sandbox::real_path;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use tracing::debug;

/// What a file system answers if it has only the plain rename.
const UNSUPPORTED: [Errno; 3] = [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP];

/// Replaces the contents of the file at `path` with `new`, if they are still `old`. Links are
/// followed, and the mode and the owner stay.
///
/// Returns `false`, with nothing written, if somebody else has changed or removed the file.
pub fn replace_file(path: &Path, old: &[u8], new: &[u8]) -> Result<bool> {
    overwrite(&real_path(path), old, new).at("write", path)
}

/// Makes a whole file or none, with `mode` less the umask. Refuses if anything is at `path`.
pub fn create_file(path: &Path, contents: &[u8], mode: u32) -> Result<()> {
    let options =
        WriteOptions { mode, if_exists: IfExists::Fail, durability: Durability::Contents };
    options.write(path, contents).at("create", path)
}

fn overwrite(path: &Path, old: &[u8], new: &[u8]) -> io::Result<bool> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        metadata => metadata?,
    };
    let mut pending = WriteOptions::DURABLE.start_beside(path)?;
    pending.write_all(new)?;
    let replacement = pending.finish()?;
    copy_owner(&metadata, &replacement);
    fs::set_permissions(&replacement, metadata.permissions())?;
    if fs::read(path)? != old {
        return Ok(false);
    }
    if metadata.nlink() > 1 {
        drop(replacement);
        return overwrite_in_place(path, old, new).map(|()| true);
    }
    exchange(&replacement, path)?;
    if fs::read(&replacement).is_ok_and(|displaced| displaced == old) {
        return Ok(true);
    }
    // The file was saved between the comparison and the exchange.
    exchange(&replacement, path).map(|()| false)
}

/// Writes into the file itself, for one with several names, which a rename would separate. The file grows first, so that a
/// full disk is met before any of its contents are replaced.
fn overwrite_in_place(path: &Path, old: &[u8], new: &[u8]) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let added = new.get(old.len()..).unwrap_or_default();
    if let Err(error) = file.write_all_at(added, old.len() as u64).and_then(|()| file.sync_data()) {
        file.set_len(old.len() as u64)?;
        return Err(error);
    }
    file.write_all_at(new, 0)?;
    file.set_len(new.len() as u64)?;
    file.sync_data()
}

/// Sets the group and the owner of `file` to those in `original`, as far as this user may.
pub(crate) fn copy_owner(original: &Metadata, file: &Path) {
    for (user, group) in [(None, Some(original.gid())), (Some(original.uid()), None)] {
        if let Err(error) = lchown(file, user, group) {
            debug!(%error, ?user, ?group, "a new file does not get the old one's owner");
        }
    }
}

/// A rename that fails with `AlreadyExists` if something is at `to`.
pub(crate) fn rename_if_free(from: &Path, to: &Path) -> io::Result<()> {
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(errno) if UNSUPPORTED.contains(&errno) => {
            if to.symlink_metadata().is_ok() {
                return Err(ErrorKind::AlreadyExists.into());
            }
            fs::rename(from, to)
        }
        renamed => Ok(renamed?),
    }
}

/// Swaps two files. There is a whole file at `target` at every moment.
pub(crate) fn exchange(replacement: &Path, target: &Path) -> io::Result<()> {
    match renameat_with(CWD, replacement, CWD, target, RenameFlags::EXCHANGE) {
        Err(errno) if UNSUPPORTED.contains(&errno) => exchange_in_steps(replacement, target),
        exchanged => Ok(exchanged?),
    }
}

/// Where the old file waits during an [`exchange`] that the file system cannot make in one step.
pub(crate) fn spare_name(replacement: &Path) -> PathBuf {
    replacement.with_added_extension("old")
}

fn exchange_in_steps(replacement: &Path, target: &Path) -> io::Result<()> {
    let spare = spare_name(replacement);
    if fs::hard_link(target, &spare).is_err() {
        fs::copy(target, &spare)?;
        File::open(&spare)?.set_modified(target.metadata()?.modified()?)?;
    }
    if let Err(error) = fs::rename(replacement, target) {
        fs::remove_file(&spare)?;
        return Err(error);
    }
    fs::rename(&spare, replacement)
}

#[cfg(test)]
mod tests {
    use std::fs::Permissions;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn names(folder: &Path) -> usize {
        fs::read_dir(folder).unwrap().count()
    }

    #[test]
    fn a_link_stays_a_link_and_the_file_keeps_its_mode() {
        let dir = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| dir.path().join(name));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o664)).unwrap();
        std::os::unix::fs::symlink("file", &link).unwrap();
        assert!(replace_file(&link, b"old", b"new").unwrap());
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o664);
        assert_eq!(names(dir.path()), 2);
    }

    #[test]
    fn a_file_that_was_saved_made_or_removed_meanwhile_is_left_so() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("file");
        assert!(!replace_file(&file, b"old", b"new").unwrap());
        create_file(&file, b"theirs", 0o600).unwrap();
        assert!(create_file(&file, b"new", 0o600).is_err());
        assert!(!replace_file(&file, b"old", b"new").unwrap());
        assert_eq!(fs::read(&file).unwrap(), b"theirs");
        assert_eq!(names(dir.path()), 1);
    }

    #[test]
    fn hard_links_stay_one_file() {
        let dir = tempfile::tempdir().unwrap();
        let [file, other] = ["file", "other"].map(|name| dir.path().join(name));
        fs::write(&file, "old").unwrap();
        fs::hard_link(&file, &other).unwrap();
        for (old, new) in [("old", "much longer"), ("much longer", "short")] {
            assert!(replace_file(&file, old.as_bytes(), new.as_bytes()).unwrap());
            assert_eq!(fs::read_to_string(&other).unwrap(), new);
        }
    }

    #[test]
    fn files_are_exchanged_where_there_is_only_the_plain_rename() {
        let dir = tempfile::tempdir().unwrap();
        let [replacement, target] = ["staged", "target"].map(|name| dir.path().join(name));
        fs::write(&replacement, "new").unwrap();
        fs::write(&target, "old").unwrap();
        exchange_in_steps(&replacement, &target).unwrap();
        assert_eq!([replacement, target].map(|file| fs::read(file).unwrap()), [b"old", b"new"]);
        assert_eq!(names(dir.path()), 2);
    }
}
