//! The record from which an `apply` can be undone, by itself or after a crash by the next one.
//!
//! It is a folder in the git directory, or else at the top of the working tree. The slots, where
//! files wait before and after their step, are in it too. A rename cannot leave its file system,
//! so each other file system gets a staging folder of its own.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use countersign_core::contract::ProjectLocation;
use countersign_core::text::{document, list};
use countersign_core::{Error, IoContext, Result};
use countersign_files::read_optional;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::debug;

use super::callbacks::ApplyCallbacks;
use super::slots::{ApplyDirs, Slot};
use super::step::{ApplyStep, StepAction, UndoLeftover};
use crate::files::has_link_on_the_way;
use crate::git::Git;
use crate::unfinished::{APPLY_FOLDER, OPEN_STEPS_FILE, apply_journal_places};

/// The file that lists the folders which hold a staging folder.
const FOLDERS_FILE: &str = "folders";
/// The name of the list of steps once every step has been taken.
const DONE_STEPS_FILE: &str = "done";
/// The name of a list while it is being written. It is fixed, so that it can be removed after a
/// crash without touching anything else.
const PARTIAL_FILE: &str = "partial";
const IGNORE_FILE: &str = ".gitignore";

/// The journal of one `apply`. Whoever uses one must hold the working tree's lock.
pub(super) struct ApplyJournal {
    pub(super) dirs: ApplyDirs,
}

impl ApplyJournal {
    fn at(source: &ProjectLocation, dir: PathBuf) -> Self {
        Self { dirs: ApplyDirs { root: source.root.clone(), journal: dir } }
    }

    /// Starts a journal in the best place that can be written.
    pub(super) fn create(git: &Git, source: &ProjectLocation) -> Result<Self> {
        let (in_git_dir, in_tree) = apply_journal_places(git, source)?;
        if let Some(dir) = in_git_dir {
            match make_staging(&dir) {
                Ok(()) => return Ok(Self::at(source, dir)),
                // Some sandboxes let the working tree be written, and not the git directory.
                Err(error) => debug!(%error, "the journal goes into the working tree"),
            }
        }
        make_staging(&in_tree)?;
        Ok(Self::at(source, in_tree))
    }

    /// The journals of earlier calls that did not get to close them.
    pub(super) fn left_behind(git: &Git, source: &ProjectLocation) -> Result<Vec<Self>> {
        let (in_git_dir, in_tree) = apply_journal_places(git, source)?;
        let dirs = in_git_dir.into_iter().chain([in_tree]).filter(|dir| is_real_folder(dir));
        Ok(dirs.map(|dir| Self::at(source, dir)).collect())
    }

    /// Whether the working tree may hold only some of the steps.
    pub(super) fn has_open_steps(&self) -> bool {
        self.dirs.journal.join(OPEN_STEPS_FILE).exists()
    }

    /// A slot from which a file can be renamed into `folder`, which is from the top of the tree.
    pub(super) fn slot(&self, folder: &Path, number: usize) -> Result<Slot> {
        let target = self.dirs.root.join(folder);
        if can_rename(&self.dirs.journal, &target) {
            return Ok(Slot { within: None, number });
        }
        let reachable =
            folder.ancestors().take_while(|above| can_rename(&self.dirs.root.join(above), &target));
        let top = reachable.last().unwrap_or(folder).as_os_str().to_owned();
        let mut folders: BTreeSet<OsString> = self.read(FOLDERS_FILE)?;
        if folders.insert(top.clone()) {
            self.write(FOLDERS_FILE, &folders)?;
            make_staging(&self.dirs.root.join(&top).join(APPLY_FOLDER))?;
        }
        Ok(Slot { within: Some(top), number })
    }

    /// Takes the steps. After an error, [`close`](Self::close) takes them back.
    pub(super) fn carry_out(&self, steps: &[ApplyStep], callbacks: &ApplyCallbacks) -> Result<()> {
        self.write(OPEN_STEPS_FILE, &steps)?;
        (callbacks.checkpoint)()?;
        for step in steps {
            step.check_before(&self.dirs.root)?;
        }
        for step in steps {
            step.take(&self.dirs)?;
            (callbacks.checkpoint)()?;
        }
        for step in steps {
            step.check_after(&self.dirs)?;
        }
        fs::rename(self.dirs.journal.join(OPEN_STEPS_FILE), self.dirs.journal.join(DONE_STEPS_FILE))
            .at("write in", &self.dirs.journal)
    }

    /// Undoes the steps unless all of them were taken, and removes the journal.
    pub(super) fn undo_unless_finished(self, callbacks: &ApplyCallbacks) -> Result<()> {
        let open: Vec<ApplyStep> = self.read(OPEN_STEPS_FILE)?;
        let done: Vec<ApplyStep> = self.read(DONE_STEPS_FILE)?;
        let folders: Vec<OsString> = self.read(FOLDERS_FILE)?;
        let slots = open.iter().filter_map(|step| step.slot()?.within.as_ref());
        let are_folders_ours = slots.chain(&folders).all(|folder| {
            let staging = Path::new(folder).join(APPLY_FOLDER);
            is_in_tree(&staging)
                && !has_link_on_the_way(&self.dirs.root, &staging.join(IGNORE_FILE))
        });
        if !are_folders_ours || !open.iter().chain(&done).all(|step| is_in_tree(step.path())) {
            return Err(self.damaged("it names a path outside the working tree"));
        }
        if self.has_open_steps() {
            self.undo(&open, callbacks)?;
            fs::remove_file(self.dirs.journal.join(OPEN_STEPS_FILE))
                .at("write in", &self.dirs.journal)?;
        }
        for folder in folders {
            remove_staging(&self.dirs.root.join(folder).join(APPLY_FOLDER))?;
        }
        self.remove_empty_folders(&done);
        remove_staging(&self.dirs.journal)
    }

    fn undo(&self, steps: &[ApplyStep], callbacks: &ApplyCallbacks) -> Result<()> {
        let mut saved = Vec::new();
        for step in steps.iter().rev() {
            match step.undo(&self.dirs)? {
                Some(UndoLeftover::SavedSince(file)) => saved.push(file),
                Some(UndoLeftover::Rescued(file)) => (callbacks.warn)(format!(
                    "A file was saved twice during `apply`. The earlier version is {}.",
                    file.display()
                )),
                None => {}
            }
        }
        if !saved.is_empty() {
            let files = list(saved.iter().map(|file| file.display()), 10);
            (callbacks.warn)(format!(
                "You saved these after `apply` had written them, so they stay as you left them: {files}"
            ));
        }
        Ok(())
    }

    /// Removes the folders that the steps have emptied, as git does.
    fn remove_empty_folders(&self, steps: &[ApplyStep]) {
        let here = std::env::current_dir().unwrap_or_default();
        for step in steps {
            let innermost = match step.action {
                StepAction::Remove { .. } => step.path().parent(),
                StepAction::RemoveSubmodule => Some(step.path()),
                _ => None,
            };
            for folder in innermost.into_iter().flat_map(Path::ancestors) {
                let must_stay = folder.as_os_str().is_empty()
                    || self.dirs.root.join(folder) == here
                    || has_link_on_the_way(&self.dirs.root, folder);
                if must_stay || fs::remove_dir(self.dirs.root.join(folder)).is_err() {
                    break;
                }
            }
        }
    }

    /// Reads one of the journal's lists, which is empty if there is no such file.
    fn read<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let file = self.dirs.journal.join(name);
        let Some(bytes) = read_optional(&file)? else { return Ok(T::default()) };
        serde_json::from_slice(&bytes).map_err(|error| self.damaged(&error.to_string()))
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let partial = self.dirs.journal.join(PARTIAL_FILE);
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(document(value).as_bytes())?;
            file.sync_all()?;
            fs::rename(&partial, self.dirs.journal.join(name))?;
            File::open(&self.dirs.journal)?.sync_all()
        };
        write().at("write in", &self.dirs.journal)
    }

    fn damaged(&self, why: &str) -> Error {
        Error::invalid(
            format!(
                "the journal of an earlier `apply`, {}, is unusable: {why}",
                self.dirs.journal.display()
            ),
            "Take what you need from that folder, remove it, and apply again.",
        )
    }
}

/// Whether a path from a journal stays within the working tree, and out of git's own folder.
fn is_in_tree(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

/// Whether a file can be renamed from one folder into the other.
fn can_rename(from: &Path, to: &Path) -> bool {
    let device = |folder: &Path| folder.metadata().ok().map(|metadata| metadata.dev());
    // Two mounts can share a device. Linux refuses those before it looks for the file.
    let absent = ".countersign-absent";
    let trial = fs::rename(from.join(absent), to.join(absent));
    device(from) == device(to)
        && !trial.is_err_and(|error| error.kind() == ErrorKind::CrossesDevices)
}

/// Makes a private folder that git does not show.
fn make_staging(dir: &Path) -> Result<()> {
    DirBuilder::new().mode(0o700).create(dir).at("create", dir)?;
    let ignored = fs::write(dir.join(IGNORE_FILE), "*\n").at("write in", dir);
    if ignored.is_err() {
        remove_staging(dir)?;
    }
    ignored
}

/// Removes only the files that an `apply` makes, and last the one that hides them from git.
fn remove_staging(dir: &Path) -> Result<()> {
    if !is_real_folder(dir) {
        return Ok(());
    }
    let remove = || {
        for entry in fs::read_dir(dir)? {
            let file = entry?.path();
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            if stem.parse::<usize>().is_ok()
                || [FOLDERS_FILE, DONE_STEPS_FILE, PARTIAL_FILE].contains(&&*stem)
            {
                fs::remove_file(&file)?;
            }
        }
        if dir.join(IGNORE_FILE).exists() {
            fs::remove_file(dir.join(IGNORE_FILE))?;
        }
        fs::remove_dir(dir)
    };
    remove().at("remove", dir)
}
