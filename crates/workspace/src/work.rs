//! Takes a worker's work out of its copy.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use countersign_core::{Error, Oid, Result};

use crate::checkout::FOLDS;
use crate::dependencies::{lists_dependencies, locks_dependencies};
use crate::git::{fields, records};
use crate::{Checkout, Mode, both};

/// The mark with the trees before and after the setup command.
const SETUP: &str = "setup";

impl Checkout<'_> {
    /// Runs `setup`, and leaves what it does to the copy out of later snapshots: a file counts
    /// only once someone else has changed it. When it runs again, the lock files that it brings up
    /// to date do count.
    pub fn run_setup<T>(&self, setup: impl FnOnce() -> Result<T>) -> Result<T> {
        let (earlier, before, result) = (self.whole()?, self.snapshot()?, setup()?);
        let (after, is_again) = (self.whole()?, self.mark(SETUP).is_some());
        let locks = self
            .store
            .changed(&earlier, &after)?
            .into_iter()
            .filter(|it| is_again && it.old.is_some() && locks_dependencies(&it.full_path));
        let before =
            self.store.edited(&before, locks.map(|it| (it.full_path, it.new)).collect())?;
        self.set_mark(SETUP, &format!("{before} {after}"))?;
        Ok(result)
    }

    /// Whether the dependencies were edited since the setup command ran.
    pub fn needs_setup(&self) -> Result<bool> {
        let Some((_, after)) = self.trees(SETUP)? else { return Ok(false) };
        Ok(self
            .store
            .changed(&after, &self.whole()?)?
            .iter()
            .any(|it| lists_dependencies(&it.full_path)))
    }

    pub(crate) fn trees(&self, mark: &str) -> Result<Option<(Oid, Oid)>> {
        let mark = self.mark(mark).unwrap_or_default();
        mark.split_once(' ')
            .map(|(first, second)| Ok((first.parse()?, second.parse()?)))
            .transpose()
    }

    fn whole(&self) -> Result<Oid> {
        self.refuse_work_in_submodules()?;
        let (view, included) = (self.view(), self.included());
        let (untracked, stale) = both(|| view.untracked(), || view.stale());
        let new = untracked?.into_iter().filter(|file| !included.contains(file));
        let now = view.snapshot_of(&Vec::from_iter(stale?.into_iter().chain(new)))?;
        match self.trees(FOLDS)? {
            Some((tree, unfolded)) => self.store.fold(&tree, &unfolded, &now, self.tree()),
            None => Ok(now),
        }
    }

    /// The copy as it stands now.
    pub fn snapshot(&self) -> Result<Oid> {
        let now = self.whole()?;
        let Some((before, after)) = self.trees(SETUP)? else { return Ok(now) };
        let since: BTreeSet<PathBuf> =
            self.store.changed(&after, &now)?.into_iter().map(|c| c.full_path).collect();
        let by_setup = self
            .store
            .changed(&before, &after)?
            .into_iter()
            .filter(|c| !since.contains(&c.full_path));
        self.store.edited(&now, by_setup.map(|change| (change.full_path, change.old)).collect())
    }

    /// No snapshot holds the files of one that was not checked out, so they would be lost without a word.
    fn refuse_work_in_submodules(&self) -> Result<()> {
        if !self.source_root().join(".gitmodules").exists() {
            return Ok(());
        }
        let listing = self.view().git(["ls-files", "-z", "--stage"]).run()?;
        let submodules = records(&listing)
            .map(fields)
            .filter(|(words, _)| words.first() == Some(&Mode::Submodule.octal()));
        let mut folders = submodules.map(|(_, path)| self.tree().join(path));
        let holds_work = |place: &PathBuf| match place.symlink_metadata() {
            Ok(found) if !found.is_dir() => true,
            _ => fs::read_dir(place).is_ok_and(|mut files| files.next().is_some()),
        };
        match folders.find(holds_work) {
            Some(folder) => Err(Error::invalid(
                format!(
                    "there are files in the submodule {}, which cannot be tested or signed",
                    folder.display()
                ),
                "Take what you need from that folder and empty it, then run `countersign resume`.",
            )),
            None => Ok(()),
        }
    }

    /// What the project's own ignore rules keep out of a snapshot, but for the usual caches.
    pub fn ignored(&self) -> Result<BTreeSet<PathBuf>> {
        let by = |rules: &OsStr| {
            self.view().git(["ls-files", "-z", "-o", "-i", "--directory"]).args([rules]).list()
        };
        let mut ours = OsString::from("--exclude-from=");
        ours.push(self.store.dir.join("info/exclude"));
        let ignored = by("--exclude-per-directory=.gitignore".as_ref())?;
        let caches = if ignored.is_empty() { Vec::new() } else { by(&ours)? };
        Ok(ignored
            .into_iter()
            .filter(|path| !caches.contains(path))
            .map(|path| self.store.relative(&path))
            .collect())
    }
}
