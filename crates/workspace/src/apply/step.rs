//! One rename in the working tree, and how to take it back.
//!
//! A step never destroys a file: what it displaces goes into its slot. Whether it has been taken
//! is read from the disk, so it can be undone after a crash at any point, and more than once.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use countersign_core::{Code, Digest, Error, IoContext, Result};
use serde::{Deserialize, Serialize};

use super::slots::{ApplyDirs, Slot};
use crate::files::{digest_file, has_link_on_the_way};
use crate::replace::{exchange, rename_if_free, spare_name};

/// One change to the working tree, as the journal stores it.
#[derive(Serialize, Deserialize)]
pub(super) struct ApplyStep {
    /// The path from the top of the working tree.
    path: OsString,
    pub(super) action: StepAction,
}

/// What a step does. `old` and `new` are the [stamps](stamp) of the file before and after.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum StepAction {
    Replace {
        slot: Slot,
        old: Digest,
        new: Digest,
    },
    Add {
        slot: Slot,
        new: Digest,
    },
    Remove {
        slot: Slot,
        old: Digest,
    },
    MakeFolder,
    RemoveFolder {
        mode: u32,
    },
    /// The submodule's folder goes at the end, and only if it is empty.
    RemoveSubmodule,
}

/// What an undone step has left for the user to look at.
pub(super) enum UndoLeftover {
    /// The file was saved after the step, so it stays as it is.
    SavedSince(PathBuf),
    /// The file was saved both during the step and after it. This is the earlier version.
    Rescued(PathBuf),
}

/// A digest of a file's contents, mode and time. `None` if there is nothing, or a folder.
pub(super) fn stamp(file: &Path) -> Result<Option<Digest>> {
    let read = || {
        let metadata = file.symlink_metadata()?;
        let contents = if metadata.is_dir() {
            return Ok(None);
        } else if metadata.is_file() {
            digest_file(file)?
        } else if metadata.is_symlink() {
            Digest::of(fs::read_link(file)?.as_os_str().as_encoded_bytes())
        } else {
            Digest::of("")
        };
        let state = format!(
            "{contents} {} {} {}",
            metadata.mode(),
            metadata.mtime(),
            metadata.mtime_nsec()
        );
        Ok::<_, io::Error>(Some(Digest::of(state)))
    };
    match read() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        stamp => stamp.at("read", file),
    }
}

/// The [`stamp`] of a path in the working tree, which has nothing behind a link.
pub(super) fn stamp_in(root: &Path, path: &Path) -> Result<Option<Digest>> {
    if has_link_on_the_way(root, path) { Ok(None) } else { stamp(&root.join(path)) }
}

fn has_stamp(file: &Path, expected: &Digest) -> Result<bool> {
    Ok(stamp(file)?.as_ref() == Some(expected))
}

/// The error for a file that the user has saved since it was merged.
pub(super) fn saved_meanwhile(file: &Path) -> Error {
    let message = format!("{} was changed while the change was being applied", file.display());
    Error::new(Code::Conflict, message, "Apply again, to merge it with the file as it is now.")
}

impl ApplyStep {
    pub(super) fn new(path: &Path, action: StepAction) -> Self {
        Self { path: path.into(), action }
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub(super) fn slot(&self) -> Option<&Slot> {
        match &self.action {
            StepAction::Replace { slot, .. }
            | StepAction::Add { slot, .. }
            | StepAction::Remove { slot, .. } => Some(slot),
            StepAction::MakeFolder
            | StepAction::RemoveFolder { .. }
            | StepAction::RemoveSubmodule => None,
        }
    }

    /// Refuses if the step would displace a file that is not the one that was merged.
    pub(super) fn check_before(&self, root: &Path) -> Result<()> {
        if let StepAction::Replace { old, .. } | StepAction::Remove { old, .. } = &self.action
            && stamp_in(root, self.path())?.as_ref() != Some(old)
        {
            return Err(saved_meanwhile(&root.join(self.path())));
        }
        Ok(())
    }

    /// Refuses if the step has displaced another file than the one that was merged, or an editor has
    /// since written to the displaced file.
    pub(super) fn check_after(&self, dirs: &ApplyDirs) -> Result<()> {
        if let StepAction::Replace { slot, old, .. } | StepAction::Remove { slot, old } =
            &self.action
            && !has_stamp(&dirs.path_of(slot), old)?
        {
            return Err(saved_meanwhile(&dirs.root.join(self.path())));
        }
        Ok(())
    }

    /// Takes the step, with a check before and after.
    pub(super) fn take(&self, dirs: &ApplyDirs) -> Result<()> {
        let file = dirs.root.join(self.path());
        if has_link_on_the_way(&dirs.root, self.path()) {
            return Err(saved_meanwhile(&file));
        }
        self.check_before(&dirs.root)?;
        let taken = match &self.action {
            StepAction::Replace { slot, .. } => exchange(&dirs.path_of(slot), &file),
            StepAction::Add { slot, .. } => rename_if_free(&dirs.path_of(slot), &file),
            StepAction::Remove { slot, .. } => fs::rename(&file, dirs.path_of(slot)),
            StepAction::MakeFolder => fs::create_dir(&file),
            StepAction::RemoveFolder { .. } => fs::remove_dir(&file),
            StepAction::RemoveSubmodule => Ok(()),
        };
        let signs_of_a_save =
            [ErrorKind::AlreadyExists, ErrorKind::DirectoryNotEmpty, ErrorKind::NotFound];
        match taken {
            Err(error) if signs_of_a_save.contains(&error.kind()) => Err(saved_meanwhile(&file)),
            taken => taken.at("write", &file).and_then(|()| self.check_after(dirs)),
        }
    }

    /// Puts back what was there, unless the user has saved the file since.
    pub(super) fn undo(&self, dirs: &ApplyDirs) -> Result<Option<UndoLeftover>> {
        let file = dirs.root.join(self.path());
        if has_link_on_the_way(&dirs.root, self.path()) {
            return Ok(None);
        }
        match &self.action {
            StepAction::Replace { slot, old, new } => {
                undo_replace(&file, &dirs.path_of(slot), old, new)
            }
            StepAction::Add { slot, new } => undo_add(&file, &dirs.path_of(slot), new),
            StepAction::Remove { slot, old } => undo_remove(&file, &dirs.path_of(slot), old),
            StepAction::MakeFolder => {
                // The folder stays if anything has been put into it.
                let _ = fs::remove_dir(&file);
                Ok(None)
            }
            StepAction::RemoveFolder { mode } if file.symlink_metadata().is_err() => {
                match fs::create_dir(&file) {
                    // The user has put a file in the place of a folder above it.
                    Err(error) if error.kind() == ErrorKind::NotADirectory => return Ok(None),
                    made => made.at("restore", &file)?,
                }
                fs::set_permissions(&file, Permissions::from_mode(*mode)).at("restore", &file)?;
                Ok(None)
            }
            StepAction::RemoveFolder { .. } | StepAction::RemoveSubmodule => Ok(None),
        }
    }
}

fn undo_replace(
    file: &Path,
    slot: &Path,
    old: &Digest,
    new: &Digest,
) -> Result<Option<UndoLeftover>> {
    let spare = spare_name(slot);
    if stamp(&spare)?.is_some() {
        // An exchange in several steps was cut short, before or after the file was replaced.
        let is_replaced = stamp(slot)?.is_none();
        if is_replaced {
            fs::rename(&spare, slot).at("restore", file)?;
        } else {
            fs::remove_file(&spare).at("restore", file)?;
        }
    }
    if stamp(slot)?.is_none_or(|stamp| stamp == *new) {
        return Ok(None);
    }
    if has_stamp(file, new)? {
        exchange(slot, file).at("restore", file)?;
        if has_stamp(slot, new)? {
            return Ok(None);
        }
        // The file was saved just before that exchange, so it goes back.
        exchange(slot, file).at("restore", file)?;
    }
    leave_saved(file, slot, old)
}

fn undo_add(file: &Path, slot: &Path, new: &Digest) -> Result<Option<UndoLeftover>> {
    if has_stamp(slot, new)? {
        return Ok(None);
    }
    if has_stamp(file, new)? {
        fs::rename(file, slot).at("remove", file)?;
        if has_stamp(slot, new)? {
            return Ok(None);
        }
    }
    if stamp(slot)?.is_some() {
        // The file was saved just as it was being taken away.
        rename_if_free(slot, file).at("restore", file)?;
    }
    Ok(stamp(file)?.map(|_| UndoLeftover::SavedSince(file.to_owned())))
}

fn undo_remove(file: &Path, slot: &Path, old: &Digest) -> Result<Option<UndoLeftover>> {
    if stamp(slot)?.is_none() {
        return Ok(None);
    }
    let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
    match folder.and_then(|()| rename_if_free(slot, file)) {
        Err(error)
            if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotADirectory) =>
        {
            leave_saved(file, slot, old)
        }
        restored => restored.at("restore", file).map(|()| None),
    }
}

/// The user's `file` stays. The one in `slot` is kept too, if it holds a save of its own.
fn leave_saved(file: &Path, slot: &Path, old: &Digest) -> Result<Option<UndoLeftover>> {
    if has_stamp(slot, old)? {
        return Ok(Some(UndoLeftover::SavedSince(file.to_owned())));
    }
    let rescued = file.with_added_extension("saved-during-apply");
    rename_if_free(slot, &rescued).at("create", &rescued)?;
    Ok(Some(UndoLeftover::Rescued(rescued)))
}
