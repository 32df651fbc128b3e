//! The build output that earlier runs and checks have left, by project and by commit.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use countersign_core::{Digest, Oid};
use countersign_files::{private_dir, remove_all};

use super::{OutputIndex, folders};
use crate::executor::sandboxed::SandboxExecutor;

/// The folder, among the cached bases, that has a folder for each project.
pub(crate) const SHARED_FOLDER: &str = "output";
/// Build tools never remove what they no longer need, so the output is started anew after this.
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// A project keeps the output of this many commits.
const MAX_COMMITS: usize = 3;

/// The output for one project and its commands. Each commit has a folder that is named after it.
pub(super) struct SharedOutput<'a> {
    executor: &'a SandboxExecutor<'a>,
    folder: PathBuf,
}

impl<'a> SharedOutput<'a> {
    pub(super) fn of(executor: &'a SandboxExecutor<'a>, bases: &Path) -> Self {
        let launcher = &executor.launcher;
        let settings = launcher.settings;
        let key = Digest::of_document(&(
            (executor.store.source(), launcher.sandbox.containment().backend),
            (&settings.setup, &settings.test, &settings.commands, &settings.sandbox),
        ));
        Self { executor, folder: bases.join(SHARED_FOLDER).join(&key.as_str()[..20]) }
    }

    /// Fills `own` from the latest output of a commit in the base's history, if there is one.
    pub(super) fn link_into(&self, own: &Path) -> io::Result<()> {
        let SandboxExecutor { store, base, .. } = self.executor;
        for folder in latest_first(&self.folder) {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            let Ok(commit) = name.parse::<Oid>() else { continue };
            if is_usable(&folder) && store.is_ancestor(&commit, &base.commit).unwrap_or(false) {
                return link_whole(&folder, own);
            }
        }
        Ok(())
    }

    /// Adds the base's output, which is in `own`, and removes what is too old.
    pub(super) fn publish(&self, own: &Path) -> io::Result<()> {
        private_dir(&self.folder).map_err(io::Error::other)?;
        let target = self.folder.join(self.executor.base.commit.as_str());
        if !is_usable(&target) {
            remove_all(&target)?;
            // If another check has been quicker, its output stays.
            let _ = link_whole(own, &target);
        }
        for project in latest_first(self.folder.parent().unwrap_or(&self.folder)) {
            for (position, folder) in latest_first(&project).iter().enumerate() {
                let is_finished = folder.extension().is_none();
                if position >= MAX_COMMITS || (is_finished && !is_usable(folder)) {
                    // Another check may be removing it too.
                    let _ = remove_all(folder);
                }
            }
        }
        Ok(())
    }
}

/// Links the files of `from` into a new folder `to`, which is never seen with only some of them.
fn link_whole(from: &Path, to: &Path) -> io::Result<()> {
    // Processes on two hosts can have the same id.
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let unfinished = to.with_extension(format!("{host}-{}", std::process::id()));
    let linked = folders::link(from, &unfinished).and_then(|()| fs::rename(&unfinished, to));
    remove_all(&unfinished)?;
    linked
}

fn is_usable(folder: &Path) -> bool {
    let age = OutputIndex::read(folder).and_then(|index| index.started.elapsed().ok());
    age.is_some_and(|age| age < LIFETIME)
}

fn latest_first(folder: &Path) -> Vec<PathBuf> {
    let mut dated: Vec<(SystemTime, PathBuf)> = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if let Ok(time) = entry.metadata().and_then(|metadata| metadata.modified()) {
            dated.push((time, entry.path()));
        }
    }
    dated.sort();
    dated.into_iter().rev().map(|(_, path)| path).collect()
}
