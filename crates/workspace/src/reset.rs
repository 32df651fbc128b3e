//! Makes a copy hold a tree, by difference where it can.

use crate::both;
use crate::checkout::{Checkout, FOLDS};
use crate::files::{has_link_on_the_way, remove_tree};
use countersign_core::{IoContext, Oid, Result};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The mark with the tree that a reader is shown, and what is left of it in the copy.
const SHOWN: &str = "shown";

/// Whether anything may have written to a copy since its last reset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CopyState {
    Intact,
    PossiblyModified,
}

impl Checkout<'_> {
    /// Makes the copy hold `tree`. Ignored files stay, as they are the build's caches.
    pub fn reset(&self, tree: &Oid) -> Result<()> {
        if !self.store.has_placeholders() {
            return self.hold(tree);
        }
        let unfolded = self.store.unfold(tree)?;
        self.hold(&unfolded)?;
        self.set_mark(FOLDS, &format!("{tree} {unfolded}"))
    }

    /// The same, but it starts afresh if a command has left the copy so that git cannot reset it.
    /// The private home of the copy's processes goes, so that it carries nothing to another tree.
    pub fn restore(&self, tree: &Oid) -> Result<()> {
        crate::remove_tree(&self.home.join(countersign_sandbox::PRIVATE_HOME))?;
        self.reset(tree).or_else(|_| self.wipe().and_then(|()| self.reset(tree)))
    }

    /// A reset without the paths that `unwanted` picks, in submodules too. If nothing has been
    /// able to write the copy, it `is_intact`, and only what differs is looked at.
    pub fn reset_without(
        &self,
        tree: &Oid,
        unwanted: impl Fn(&Path) -> bool,
        state: CopyState,
    ) -> Result<()> {
        let shown = self.trees(SHOWN)?.filter(|_| state == CopyState::Intact && self.exists());
        if shown.as_ref().is_some_and(|(whole, _)| whole == tree) {
            return Ok(());
        }
        let unfolded =
            if self.store.has_placeholders() { self.store.unfold(tree)? } else { tree.clone() };
        let rest = self.store.without(&unfolded, unwanted)?;
        self.mark_possibly_modified()?;
        let switch = |(_, old): (Oid, Oid)| {
            let merge = ["read-tree", "-m", "-u", "--no-recurse-submodules"];
            self.view().git(merge).args([old.as_str(), rest.as_str()]).run().is_ok()
        };
        if shown.is_some_and(switch) { self.make_workdir() } else { self.hold(&rest) }?;
        self.set_mark(SHOWN, &format!("{tree} {rest}"))
    }

    /// Has the next reset look at every file, whatever it is told.
    pub fn mark_possibly_modified(&self) -> Result<()> {
        remove_tree(&self.home.join(SHOWN))
    }

    /// Wipes the copy, and makes it hold `tree`. It starts from `spare`, if there is such a copy,
    /// in which nothing may have run.
    pub fn renew(&self, spare: &Self, tree: &Oid) -> Result<()> {
        self.wipe()?;
        // Without it, every file is checked out.
        if fs::rename(&spare.home, &self.home).is_ok() {
            // The clock that dates files lags behind this one.
            let just_now = SystemTime::now() - Duration::from_millis(100);
            // Git reads again each file that is as young as the index, in case it has changed since.
            let _ = File::open(self.view().index).and_then(|index| index.set_modified(just_now));
        }
        self.restore(tree)
    }

    fn hold(&self, tree: &Oid) -> Result<()> {
        let (view, tree) = (self.view(), tree.as_str());
        let check_out = view.git(["read-tree", "--reset", "-u", "--no-recurse-submodules", tree]);
        if !self.exists() {
            self.wipe()?;
            fs::create_dir_all(&self.tree).at("create", &self.tree)?;
            return check_out.run().and_then(|_| self.make_workdir());
        }
        let changed = view
            .git(["diff-index", "-z", "--name-only", "--ignore-submodules=all", tree])
            .list()?;
        let has_its_index = || view.git(["diff-index", "--cached", "--quiet", tree]).run().is_ok();
        // Those lists say nothing of a submodule's empty folder.
        let has_submodules = self.source_root().join(".gitmodules").exists();
        if !changed.is_empty() || has_submodules || !has_its_index() {
            check_out.run()?;
        }
        self.make_newer(&changed)?;
        let refresh = || (!changed.is_empty()).then(|| view.refresh()).transpose();
        let (refreshed, cleaned) = both(refresh, || view.git(["clean", "-ffdq"]).run());
        refreshed.and(cleaned)?;
        self.make_workdir()
    }

    fn make_workdir(&self) -> Result<()> {
        let workdir = self.workdir();
        if !has_link_on_the_way(&self.tree, &self.store.source.prefix.join("x"))
            && !workdir.exists()
        {
            fs::create_dir_all(&workdir).at("create", &workdir)?;
        }
        Ok(())
    }

    /// Python trusts its bytecode while a file's size and its time in whole seconds are the
    /// same, and Cargo its output while that is newer. So each change gets a second of its own.
    fn make_newer(&self, changed: &[PathBuf]) -> Result<()> {
        if changed.is_empty() {
            return Ok(());
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
        let last = self.mark("stamp").and_then(|stamp| stamp.parse().ok()).unwrap_or(0);
        let stamp = now.max(last) + 1;
        self.set_mark("stamp", &stamp.to_string())?;
        for path in changed.iter().filter(|path| !has_link_on_the_way(&self.tree, path)) {
            let file = self.tree.join(path);
            if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
                let time = UNIX_EPOCH + Duration::from_secs(stamp);
                File::open(&file).and_then(|file| file.set_modified(time)).at("touch", &file)?;
            }
        }
        Ok(())
    }
}
