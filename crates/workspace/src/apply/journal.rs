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

use countersign_core::contract::Source;
use countersign_core::text::{document, list};
use countersign_core::{Error, IoContext, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ApplyCallbacks;
use super::step::{Action, Remains, Step};
use crate::source::Repository;
use crate::{Git, has_link_on_the_way};

/// The name of the journal's folder, and of each staging folder.
pub(super) const STAGING: &str = ".countersign-apply";
/// The file that lists the folders which hold a staging folder.
const FOLDERS: &str = "folders";
/// The file that lists the steps. While it has this name, they are to be undone.
const OPEN: &str = "open";
/// Its name once every step has been taken.
const DONE: &str = "done";
const PARTIAL: &str = "partial";
const IGNORE: &str = ".gitignore";

pub(super) struct Journal {
    root: PathBuf,
    dir: PathBuf,
}

/// Where a step's file waits.
#[derive(Serialize, Deserialize)]
pub(super) struct Slot {
    /// The folder of the working tree that holds the staging folder. `None` for the journal's own.
    within: Option<OsString>,
    number: usize,
}

/// Where a journal can be, with the best place first.
fn places(git: &Git, source: &Source) -> Result<Vec<PathBuf>> {
    let mut places = Vec::new();
    if source.in_git {
        places.push(Repository { git, root: &source.root }.git_dir()?.join(STAGING));
    }
    places.push(source.root.join(STAGING));
    Ok(places)
}

/// The journal's folder, if the working tree may hold only a part of a change.
pub(crate) fn interrupted_apply(git: &Git, source: &Source) -> Result<Option<PathBuf>> {
    Ok(places(git, source)?.into_iter().find(|dir| dir.join(OPEN).exists()))
}

impl Journal {
    pub(super) fn create(git: &Git, source: &Source) -> Result<Self> {
        let mut made = Ok(PathBuf::new());
        // Some sandboxes let the working tree be written, and not the git directory.
        for dir in places(git, source)? {
            made = make_staging(&dir).map(|()| dir);
            if made.is_ok() {
                break;
            }
        }
        Ok(Self { root: source.root.clone(), dir: made? })
    }

    /// The caller must hold the working tree's lock.
    pub(super) fn left_behind(git: &Git, source: &Source) -> Result<Vec<Self>> {
        let found = places(git, source)?.into_iter().filter(|dir| is_real_folder(dir));
        Ok(found.map(|dir| Self { root: source.root.clone(), dir }).collect())
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    pub(super) fn has_open_steps(&self) -> bool {
        self.dir.join(OPEN).exists()
    }

    /// A slot from which a file can be renamed into `folder`, which is from the top of the tree.
    pub(super) fn slot(&self, folder: &Path, number: usize) -> Result<Slot> {
        let target = self.root.join(folder);
        if can_rename(&self.dir, &target) {
            return Ok(Slot { within: None, number });
        }
        let reachable =
            folder.ancestors().take_while(|it| can_rename(&self.root.join(it), &target));
        let top = reachable.last().unwrap_or(folder).as_os_str().to_owned();
        let mut folders: BTreeSet<OsString> = self.read(FOLDERS)?;
        if folders.insert(top.clone()) {
            self.write(FOLDERS, &folders)?;
            make_staging(&self.root.join(&top).join(STAGING))?;
        }
        Ok(Slot { within: Some(top), number })
    }

    pub(super) fn path_of(&self, slot: &Slot) -> PathBuf {
        let folder = match &slot.within {
            Some(folder) => self.root.join(folder).join(STAGING),
            None => self.dir.clone(),
        };
        folder.join(slot.number.to_string())
    }

    /// Takes the steps. After an error, [`close`](Self::close) takes them back.
    pub(super) fn carry_out(&self, steps: &[Step], callbacks: &ApplyCallbacks) -> Result<()> {
        self.write(OPEN, &steps)?;
        (callbacks.checkpoint)()?;
        for step in steps {
            step.check_before(&self.root)?;
        }
        for step in steps {
            step.take(self)?;
            (callbacks.checkpoint)()?;
        }
        for step in steps {
            step.check_after(self)?;
        }
        fs::rename(self.dir.join(OPEN), self.dir.join(DONE)).at("write in", &self.dir)
    }

    /// Undoes the steps unless all of them were taken, and removes the journal.
    pub(super) fn close(self, callbacks: &ApplyCallbacks) -> Result<()> {
        let open: Vec<Step> = self.read(OPEN)?;
        let done: Vec<Step> = self.read(DONE)?;
        let folders: Vec<OsString> = self.read(FOLDERS)?;
        let slots = open.iter().filter_map(|step| step.slot()?.within.as_ref());
        let are_folders_ours = slots.chain(&folders).all(|folder| {
            let staging = Path::new(folder).join(STAGING);
            is_in_tree(&staging) && !has_link_on_the_way(&self.root, &staging.join(IGNORE))
        });
        if !are_folders_ours || !open.iter().chain(&done).all(|step| is_in_tree(step.path())) {
            return Err(self.damaged("it names a path outside the working tree"));
        }
        if self.has_open_steps() {
            self.undo(&open, callbacks)?;
            fs::remove_file(self.dir.join(OPEN)).at("write in", &self.dir)?;
        }
        for folder in folders {
            remove_staging(&self.root.join(folder).join(STAGING))?;
        }
        self.remove_empty_folders(&done);
        remove_staging(&self.dir)
    }

    fn undo(&self, steps: &[Step], callbacks: &ApplyCallbacks) -> Result<()> {
        let mut saved = Vec::new();
        for step in steps.iter().rev() {
            match step.undo(self)? {
                Some(Remains::SavedSince(file)) => saved.push(file),
                Some(Remains::Rescued(file)) => (callbacks.warn)(format!(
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

    /// As git does, for the folders that the steps have emptied.
    fn remove_empty_folders(&self, steps: &[Step]) {
        let here = std::env::current_dir().unwrap_or_default();
        for step in steps {
            let innermost = match step.action {
                Action::Remove { .. } => step.path().parent(),
                Action::RemoveSubmodule => Some(step.path()),
                _ => None,
            };
            for folder in innermost.into_iter().flat_map(Path::ancestors) {
                let must_stay = folder.as_os_str().is_empty()
                    || self.root.join(folder) == here
                    || has_link_on_the_way(&self.root, folder);
                if must_stay || fs::remove_dir(self.root.join(folder)).is_err() {
                    break;
                }
            }
        }
    }

    /// An empty list if there is no such file.
    fn read<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let file = self.dir.join(name);
        match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(T::default()),
            bytes => serde_json::from_slice(&bytes.at("read", &file)?)
                .map_err(|error| self.damaged(&error.to_string())),
        }
    }

    fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let partial = self.dir.join(PARTIAL);
        let write = || {
            let mut file = File::create(&partial)?;
            file.write_all(document(value).as_bytes())?;
            file.sync_all()?;
            fs::rename(&partial, self.dir.join(name))?;
            File::open(&self.dir)?.sync_all()
        };
        write().at("write in", &self.dir)
    }

    fn damaged(&self, why: &str) -> Error {
        Error::invalid(
            format!(
                "the journal of an earlier `apply`, {}, is unusable: {why}",
                self.dir.display()
            ),
            "Take what you need from that folder, remove it, and apply again.",
        )
    }
}

fn is_in_tree(path: &Path) -> bool {
    path.components()
        .all(|part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git")))
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Whether a file can be renamed from one folder into the other.
fn can_rename(from: &Path, to: &Path) -> bool {
    let device = |folder: &Path| folder.metadata().ok().map(|found| found.dev());
    // Two mounts can share a device. Linux refuses those before it looks for the file.
    let absent = ".countersign-absent";
    let probe = fs::rename(from.join(absent), to.join(absent));
    device(from) == device(to) && !probe.is_err_and(|it| it.kind() == ErrorKind::CrossesDevices)
}

/// A private folder that git does not show.
fn make_staging(dir: &Path) -> Result<()> {
    DirBuilder::new().mode(0o700).create(dir).at("create", dir)?;
    let ignored = fs::write(dir.join(IGNORE), "*\n").at("write in", dir);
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
            if stem.parse::<usize>().is_ok() || [FOLDERS, DONE, PARTIAL].contains(&&*stem) {
                fs::remove_file(&file)?;
            }
        }
        if dir.join(IGNORE).exists() {
            fs::remove_file(dir.join(IGNORE))?;
        }
        fs::remove_dir(dir)
    };
    remove().at("remove", dir)
}
