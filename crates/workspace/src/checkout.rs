//! A private copy of a tree, which persists and is reset by difference.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_core::{IoContext, Oid, Result};
use countersign_sandbox::Stage;

use crate::files::{has_link_on_the_way, lines, remove_tree, write};
use crate::snapshot::Tree;
use crate::{Store, both};

/// The mark with the tree of the last reset, and its unfolded form.
pub(crate) const FOLDS: &str = "folds";
/// The mark with the tree that a reader is shown, and what is left of it in the copy.
const SHOWN: &str = "shown";
const OBJECTS: &str = ".git/objects";

/// A contained process may write `tree`. The index and the marks beside it are the controller's.
pub struct Checkout<'a> {
    pub(crate) store: &'a Store,
    home: PathBuf,
    tree: PathBuf,
    index: PathBuf,
    /// Its processes see it at the project's own path.
    is_staged: bool,
}

impl Store {
    /// The copy that lives in `home`. It need not exist yet.
    pub fn checkout(&self, home: PathBuf) -> Checkout<'_> {
        Checkout {
            store: self,
            tree: home.join("tree"),
            index: home.join("index"),
            home,
            is_staged: false,
        }
    }
}

impl Checkout<'_> {
    pub fn staged(self, is_staged: bool) -> Self {
        Self { is_staged, ..self }
    }

    /// `borrowed` are the folders that it [borrows](Self::borrow).
    pub fn stage(&self, borrowed: &[PathBuf]) -> Option<Stage> {
        self.is_staged.then(|| Stage {
            copy: self.tree.clone(),
            project: self.source_root().to_owned(),
            backstage: self.lender(),
            lent: borrowed
                .iter()
                .cloned()
                .chain(self.covers_objects().then(|| OBJECTS.into()))
                .collect(),
        })
    }

    /// Where its processes find what the user's checkout lends.
    pub(crate) fn lender(&self) -> PathBuf {
        if self.is_staged { self.home.join("backstage") } else { self.source_root().to_owned() }
    }

    /// Whether the copy's own git objects are seen in the place of the user's.
    fn covers_objects(&self) -> bool {
        self.is_staged && self.store.object_folders().contains(&self.source_root().join(OBJECTS))
    }

    /// The top of the copy, as its processes see it.
    pub(crate) fn seen_tree(&self) -> &Path {
        if self.is_staged { self.source_root() } else { &self.tree }
    }

    /// The [`workdir`](Self::workdir), as its processes see it.
    pub fn seen_workdir(&self) -> PathBuf {
        if self.is_staged { self.artifact_root() } else { self.workdir() }
    }

    pub(crate) fn view(&self) -> Tree<'_> {
        Tree { store: self.store, dir: &self.tree, index: &self.index }
    }

    pub(crate) fn source_root(&self) -> &Path {
        &self.store.source.root
    }

    /// The user's folder of which [`workdir`](Self::workdir) is the copy.
    pub fn artifact_root(&self) -> PathBuf {
        self.store.source.artifact_root()
    }

    /// The top of the copy.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// The copy of the artifact root, where commands run.
    pub fn workdir(&self) -> PathBuf {
        self.tree.join(&self.store.source.prefix).components().collect()
    }

    /// Where the folders for the temporary files and caches of what runs in the copy go.
    pub fn scratch(&self) -> &Path {
        &self.home
    }

    pub fn go_cache(&self) -> PathBuf {
        self.home.join("cache/go-build")
    }

    pub fn exists(&self) -> bool {
        self.index.exists() && self.tree.exists()
    }

    /// A short note about the copy, which goes when the copy is wiped.
    pub fn mark(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    pub fn set_mark(&self, name: &str, value: &str) -> Result<()> {
        // So that a full disk or a crash leaves the old one.
        let (partial, mark) = (self.home.join("mark"), self.home.join(name));
        write(&partial, value)?;
        fs::rename(partial, &mark).at("write", &mark)
    }

    /// Removes all that the copy's processes could write, but for the tree.
    pub fn clear_scratch(&self) -> Result<()> {
        let entries =
            fs::read_dir(&self.home).into_iter().flatten().flatten().map(|entry| entry.path());
        entries
            .filter(|path| path.is_dir() && *path != self.tree)
            .try_for_each(|path| remove_tree(&path))
    }

    /// Removes the output of what has run in the copy, without checking every file out again.
    /// Go's cache stays: it is addressed by content, and so is never stale.
    pub fn clear_caches(&self) -> Result<()> {
        let (cache, aside) = (self.go_cache(), self.tree.join(".git/go-build"));
        let cleared = self.view().git(["clean", "-ffdxq"]).run().and_then(|_| {
            let is_kept = !cache.is_symlink() && fs::rename(&cache, &aside).is_ok();
            self.clear_scratch()?;
            let back = || {
                fs::create_dir(self.home.join("cache")).and_then(|()| fs::rename(&aside, &cache))
            };
            if is_kept { back().at("keep", &cache) } else { Ok(()) }
        });
        cleared.or_else(|_| self.wipe())
    }

    /// The same, and Go's cache too: what a candidate has put there need not be what it seems.
    pub fn clear_output(&self) -> Result<()> {
        let cleared = self.view().git(["clean", "-ffdxq"]).run().and_then(|_| self.clear_scratch());
        cleared.or_else(|_| self.wipe())
    }

    /// Removes the copy with every cache in it.
    pub fn wipe(&self) -> Result<()> {
        // The index first, so that half a copy is never taken for one.
        remove_tree(&self.index).and_then(|()| remove_tree(&self.home))
    }

    /// Makes the copy hold `tree`. Ignored files stay, as they are the build's caches.
    pub fn reset(&self, tree: &Oid) -> Result<()> {
        if !self.store.has_folds() {
            return self.hold(tree);
        }
        let unfolded = self.store.unfold(tree)?;
        self.hold(&unfolded)?;
        self.set_mark(FOLDS, &format!("{tree} {unfolded}"))
    }

    /// The same, without the paths that `unwanted` picks, in submodules too. If nothing has been
    /// able to write the copy, it `is_intact`, and only what differs is looked at.
    pub fn reset_without(
        &self,
        tree: &Oid,
        unwanted: impl Fn(&Path) -> bool,
        is_intact: bool,
    ) -> Result<()> {
        let shown = self.trees(SHOWN)?.filter(|_| is_intact && self.exists());
        if shown.as_ref().is_some_and(|(whole, _)| whole == tree) {
            return Ok(());
        }
        let unfolded = if self.store.has_folds() { self.store.unfold(tree)? } else { tree.clone() };
        let rest = self.store.without(&unfolded, unwanted)?;
        remove_tree(&self.home.join(SHOWN))?;
        let switch = |(_, old): (Oid, Oid)| {
            let merge = ["read-tree", "-m", "-u", "--no-recurse-submodules"];
            self.view().git(merge).args([old.as_str(), rest.as_str()]).run().is_ok()
        };
        if shown.is_some_and(switch) { self.make_workdir() } else { self.hold(&rest) }?;
        self.set_mark(SHOWN, &format!("{tree} {rest}"))
    }

    /// Takes the place of this copy with `other`, if that has been made.
    pub fn replace_with(&self, other: &Self) -> Result<bool> {
        self.wipe()?;
        Ok(other.exists() && fs::rename(&other.home, &self.home).is_ok())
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
        if !changed.is_empty() || !has_its_index() {
            check_out.run()?;
        }
        self.make_newer(&changed)?;
        let refresh = || changed.is_empty() || view.refresh().is_ok();
        both(refresh, || view.git(["clean", "-ffdq"]).run()).1?;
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

    /// Gives the copy a repository of its own at `commit`, for agents and tests that call git.
    /// We never read it.
    pub fn add_repository(&self, commit: &Oid) -> Result<()> {
        let (git_dir, store) = (self.tree.join(".git"), &self.store.dir);
        remove_tree(&git_dir)?;
        write(&git_dir.join("HEAD"), "ref: refs/heads/work\n")?;
        let mut head = commit.clone();
        if self.store.has_folds() {
            let tree = self.store.tree_of(commit)?;
            let unfolded = self.store.unfold(&tree)?;
            if unfolded != tree {
                head = self.store.fixed_commit(&unfolded, Some(commit))?;
            }
        }
        write(&git_dir.join("refs/heads/work"), format!("{head}\n"))?;
        let lent = self.covers_objects().then(|| self.lender().join(OBJECTS));
        write(
            &git_dir.join("objects/info/alternates"),
            lines(lent.into_iter().chain([store.join("objects")])),
        )?;
        let config = fs::read_to_string(store.join("config")).at("read", store)?;
        write(&git_dir.join("config"), config + "[core]\nbare = false\n")?;
        for name in ["shallow", "info/exclude"] {
            if let Ok(bytes) = fs::read(store.join(name)) {
                write(&git_dir.join(name), bytes)?;
            }
        }
        fs::copy(&self.index, git_dir.join("index")).map(drop).at("write", &git_dir)
    }

    /// The files that are in no snapshot and match one of these patterns, but for dependencies.
    pub fn generated(&self, patterns: &[&str]) -> Result<Vec<PathBuf>> {
        let list =
            self.view().git(["ls-files", "-z", "--others"]).env("GIT_LITERAL_PATHSPECS", "0");
        let skipped = crate::dependencies::FOLDERS.map(|folder| format!("--exclude={folder}"));
        let files = list.args(skipped).args(["--"]).args(patterns).list()?;
        Ok(files.into_iter().map(|file| self.tree.join(file)).collect())
    }

    /// Puts a file into the copy and into no tree. `path` is from the artifact root.
    pub fn lay(&self, path: &Path, contents: &[u8]) -> Result<()> {
        write(&self.make_way(&self.store.source.prefix.join(path))?, contents)
    }

    /// Gives the place for a new file, with its folder made.
    pub(crate) fn make_way(&self, full_path: &Path) -> Result<PathBuf> {
        let mut at = self.tree.clone();
        for part in full_path {
            fs::create_dir_all(&at).at("create", &at)?;
            at.push(part);
            // The candidate could have put a link on the way.
            if at.is_symlink() || !at.is_dir() {
                remove_tree(&at)?;
            }
        }
        Ok(at)
    }

    /// Tracked files whose contents or mode differ from the last reset.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        let stale = if self.view().refresh()? { Vec::new() } else { self.view().stale()? };
        Ok(stale.iter().map(|path| self.store.relative(path)).collect())
    }
}
