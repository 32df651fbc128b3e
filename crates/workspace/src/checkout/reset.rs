//! Makes a copy hold a tree, by difference where it can, and clears what has run in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_core::{IoContext, Oid, Result};
use countersign_sandbox::PRIVATE_HOME;
use tracing::debug;

use super::{Checkout, EXPANDED_MARK, TREE};
use crate::files::{entries, has_link_on_the_way, remove_tree};
use crate::placeholders;
use crate::threads::both;

/// The mark with the tree that a reader is shown, and what is left of it in the copy.
const SHOWN_MARK: &str = "shown";
/// The mark with the latest time that a changed file was given, in seconds since 1970.
const LATEST_TIME_MARK: &str = "stamp";

/// Whether anything may have written to a copy since its last reset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyState {
    Intact,
    PossiblyModified,
}

impl Checkout<'_> {
    /// Makes the copy hold `tree`. Ignored files stay, as they are the build's caches.
    pub fn reset(&self, tree: &Oid) -> Result<()> {
        if !self.store.copies_differ_from_trees() {
            return self.check_out(tree);
        }
        let expanded = placeholders::expand(self.store, tree)?;
        self.check_out(&expanded)?;
        self.set_mark(EXPANDED_MARK, &format!("{tree} {expanded}"))
    }

    /// Resets the copy, and starts afresh if a command has left it so that git cannot. The private
    /// home of the copy's processes goes, so that it carries nothing to another tree.
    pub fn restore(&self, tree: &Oid) -> Result<()> {
        remove_tree(&self.home.join(PRIVATE_HOME))?;
        if let Err(error) = self.reset(tree) {
            debug!(copy = %self.home.display(), code = ?error.code, "the copy cannot be reset, so it is made anew");
            self.wipe()?;
            self.reset(tree)?;
        }
        Ok(())
    }

    /// Resets the copy to `tree` without the paths that `unwanted` picks, in submodules too. An
    /// intact copy is switched from tree to tree without a look at every file.
    pub fn reset_without(
        &self,
        tree: &Oid,
        unwanted: impl Fn(&Path) -> bool,
        state: CopyState,
    ) -> Result<()> {
        let mut shown = self.marked_trees(SHOWN_MARK)?;
        if state != CopyState::Intact || !self.exists() {
            shown = None;
        }
        if shown.as_ref().is_some_and(|(whole, _)| whole == tree) {
            return Ok(());
        }
        let wanted = self.store.without(&placeholders::expand(self.store, tree)?, unwanted)?;
        self.mark_possibly_modified()?;
        let switch = ["read-tree", "-m", "-u", "--no-recurse-submodules"];
        if let Some((_, old)) = shown
            && self.folder().git(switch).args([old.as_str(), wanted.as_str()]).run().is_ok()
        {
            self.make_workdir()?;
        } else {
            self.check_out(&wanted)?;
        }
        self.set_mark(SHOWN_MARK, &format!("{tree} {wanted}"))
    }

    /// Has the next reset look at every file, whatever it is told.
    pub fn mark_possibly_modified(&self) -> Result<()> {
        remove_tree(&self.home.join(SHOWN_MARK))
    }

    /// Wipes the copy, and makes it hold `tree`. It starts from `spare`, if there is such a copy,
    /// in which nothing may have run. Otherwise every file is checked out.
    pub fn renew(&self, spare: &Self, tree: &Oid) -> Result<()> {
        self.wipe()?;
        if fs::rename(&spare.home, &self.home).is_ok() {
            // The clock that dates files lags behind this one.
            let just_now = SystemTime::now() - Duration::from_millis(100);
            // Git reads again each file that is as young as the index, in case it has changed since.
            if let Err(error) =
                File::open(&self.index).and_then(|index| index.set_modified(just_now))
            {
                debug!(%error, "the spare copy's index keeps its time, so git may read every file");
            }
        }
        self.restore(tree)
    }

    /// Makes the copy hold exactly `tree`, whose placeholders have been expanded.
    fn check_out(&self, tree: &Oid) -> Result<()> {
        let folder = self.folder();
        let tree = tree.as_str();
        let read_tree = folder.git(["read-tree", "--reset", "-u", "--no-recurse-submodules", tree]);
        if !self.exists() {
            self.wipe()?;
            fs::create_dir_all(&self.tree).at("create", &self.tree)?;
            self.link_neighbours()?;
            read_tree.run()?;
            return self.make_workdir();
        }
        let changed = folder
            .git(["diff-index", "-z", "--name-only", "--ignore-submodules=all", tree])
            .paths()?;
        let is_index_at_tree =
            || folder.git(["diff-index", "--cached", "--quiet", tree]).run().is_ok();
        // Neither of those says anything of a submodule's empty folder.
        let has_submodules = self.source_root().join(".gitmodules").exists();
        if !changed.is_empty() || has_submodules || !is_index_at_tree() {
            read_tree.run()?;
        }
        let dated = self.make_newer(&changed)?;
        let (refreshed, cleaned) =
            both(|| folder.refresh_files(&dated), || folder.git(["clean", "-ffdq"]).run());
        refreshed?;
        cleaned?;
        self.make_workdir()
    }

    /// Makes the artifact root if the tree has no file in it, unless a link is in its place or above it.
    fn make_workdir(&self) -> Result<()> {
        let workdir = self.workdir();
        if !has_link_on_the_way(&self.tree, &self.store.source.prefix.join("any"))
            && !workdir.exists()
        {
            fs::create_dir_all(&workdir).at("create", &workdir)?;
        }
        Ok(())
    }

    /// Python trusts its bytecode while a file's size and its time in whole seconds are the
    /// same, and Cargo its output while that is newer. So each change gets a second of its own.
    /// Returns those of the `changed` paths that are ordinary files.
    fn make_newer<'p>(&self, changed: &'p [PathBuf]) -> Result<Vec<&'p PathBuf>> {
        let mut dated = Vec::new();
        if changed.is_empty() {
            return Ok(dated);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        let latest = self.mark(LATEST_TIME_MARK).and_then(|secs| secs.parse().ok()).unwrap_or(0);
        let secs = now.max(latest) + 1;
        self.set_mark(LATEST_TIME_MARK, &secs.to_string())?;
        let time = UNIX_EPOCH + Duration::from_secs(secs);
        for path in changed.iter().filter(|path| !has_link_on_the_way(&self.tree, path)) {
            let file = self.tree.join(path);
            if file.symlink_metadata().is_ok_and(|metadata| metadata.is_file()) {
                File::open(&file).and_then(|file| file.set_modified(time)).at("touch", &file)?;
                dated.push(path);
            }
        }
        Ok(dated)
    }

    /// Removes all that the copy's processes could write, but for the tree.
    pub fn clear_scratch(&self) -> Result<()> {
        for path in entries(&self.home) {
            if path.is_dir() && !self.tree.starts_with(&path) && !path.ends_with(TREE) {
                remove_tree(&path)?;
            }
        }
        Ok(())
    }

    /// Removes the output of what has run in the copy, without checking every file out again.
    pub fn clear_output(&self) -> Result<()> {
        let cleaned = self.folder().git(["clean", "-ffdxq"]).run();
        if let Err(error) = cleaned.and_then(|_| self.clear_scratch()) {
            debug!(copy = %self.home.display(), code = ?error.code, "the copy cannot be cleared, so it is removed");
            self.wipe()?;
        }
        Ok(())
    }

    /// Removes the copy with every cache in it.
    pub fn wipe(&self) -> Result<()> {
        // The index goes first, so that half a copy is never taken for one.
        remove_tree(&self.index)?;
        remove_tree(&self.home)
    }
}
