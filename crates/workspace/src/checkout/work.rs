//! Takes a worker's work out of its copy.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::PathBuf;

use countersign_core::{Error, Oid, Result};

use super::{Checkout, EXPANDED_MARK};
use crate::dependencies::{lists_dependencies, locks_dependencies};
use crate::placeholders;
use crate::repository::index::submodule_paths;
use crate::threads::both;

/// The mark with the work before the setup command ran, and all of the copy after it.
const SETUP_MARK: &str = "setup";

impl Checkout<'_> {
    /// Runs `setup`, and leaves what it does to the copy out of later snapshots: a file counts
    /// only once someone else has changed it. When it runs again, the lock files that it brings up
    /// to date do count.
    pub fn run_setup<T>(&self, setup: impl FnOnce() -> Result<T>) -> Result<T> {
        let all_before = self.snapshot_all()?;
        let work = self.snapshot()?;
        let result = setup()?;
        let all_after = self.snapshot_all()?;
        let mut lock_files = Vec::new();
        if self.mark(SETUP_MARK).is_some() {
            for change in self.store.changed(&all_before, &all_after)? {
                if change.old.is_some() && locks_dependencies(&change.full_path) {
                    lock_files.push((change.full_path, change.new));
                }
            }
        }
        let work = self.store.edited(&work, lock_files)?;
        self.set_mark(SETUP_MARK, &format!("{work} {all_after}"))?;
        Ok(result)
    }

    /// Whether the dependencies were edited since the setup command ran.
    pub fn needs_setup(&self) -> Result<bool> {
        let Some((_, after_setup)) = self.marked_trees(SETUP_MARK)? else { return Ok(false) };
        let changes = self.store.changed(&after_setup, &self.snapshot_all()?)?;
        Ok(changes.iter().any(|change| lists_dependencies(&change.full_path)))
    }

    /// The copy as it stands now, without what only the setup command has done.
    pub fn snapshot(&self) -> Result<Oid> {
        let now = self.snapshot_all()?;
        let Some((before_setup, after_setup)) = self.marked_trees(SETUP_MARK)? else {
            return Ok(now);
        };
        let changed_since: BTreeSet<PathBuf> = self
            .store
            .changed(&after_setup, &now)?
            .into_iter()
            .map(|change| change.full_path)
            .collect();
        let mut by_setup = self.store.changed(&before_setup, &after_setup)?;
        by_setup.retain(|change| !changed_since.contains(&change.full_path));
        self.store.edited(
            &now,
            by_setup.into_iter().map(|change| (change.full_path, change.old)).collect(),
        )
    }

    /// The copy as it stands now, with what the setup command has done.
    fn snapshot_all(&self) -> Result<Oid> {
        self.refuse_work_in_empty_submodules()?;
        let folder = self.folder();
        let included = self.included();
        let (untracked, stale) = both(|| folder.untracked(), || folder.stale());
        let new = untracked?.into_iter().filter(|file| !included.contains(file));
        let now = folder.snapshot_of(&Vec::from_iter(stale?.into_iter().chain(new)))?;
        match self.marked_trees(EXPANDED_MARK)? {
            Some((tree, expanded)) => {
                placeholders::collapse(self.store, &tree, &expanded, &now, &self.tree)
            }
            None => Ok(now),
        }
    }

    /// No snapshot holds files in a submodule that was not checked out, so they would be lost
    /// without a word.
    fn refuse_work_in_empty_submodules(&self) -> Result<()> {
        if !self.source_root().join(".gitmodules").exists() {
            return Ok(());
        }
        for path in submodule_paths(&self.folder().git(["ls-files", "-z", "--stage"]).run()?) {
            let folder = self.tree.join(path);
            let is_replaced = folder.symlink_metadata().is_ok_and(|metadata| !metadata.is_dir());
            if is_replaced || fs::read_dir(&folder).is_ok_and(|mut files| files.next().is_some()) {
                return Err(Error::invalid(
                    format!(
                        "there are files in the submodule {}, which cannot be tested or signed",
                        folder.display()
                    ),
                    "Take what you need from that folder and empty it, then run `countersign resume`.",
                ));
            }
        }
        Ok(())
    }

    /// What the project's own ignore rules keep out of a snapshot, but for the usual caches.
    pub fn ignored(&self) -> Result<BTreeSet<PathBuf>> {
        let ignored_by = |rules: &OsStr| {
            self.folder().git(["ls-files", "-z", "-o", "-i", "--directory"]).args([rules]).paths()
        };
        let mut ignored = ignored_by("--exclude-per-directory=.gitignore".as_ref())?;
        if !ignored.is_empty() {
            let mut store_rules = OsString::from("--exclude-from=");
            store_rules.push(self.store.dir.join("info/exclude"));
            let caches = ignored_by(&store_rules)?;
            ignored.retain(|path| !caches.contains(path));
        }
        Ok(ignored.iter().map(|path| self.store.relative(path)).collect())
    }
}
