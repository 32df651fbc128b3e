//! A private copy of a tree, which persists and is reset by difference.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_core::{IoContext, Oid, Result};

use crate::Store;
use crate::files::{has_link_on_the_way, remove_tree, write};
use crate::snapshot::Tree;

const GENERATED: &str = "generated";

/// A contained process may write `tree`. The index and the marks beside it are the controller's.
pub struct Checkout<'a> {
    store: &'a Store,
    home: PathBuf,
    tree: PathBuf,
    index: PathBuf,
}

impl Store {
    /// The copy that lives in `home`. It need not exist yet.
    pub fn checkout(&self, home: PathBuf) -> Checkout<'_> {
        Checkout { store: self, tree: home.join("tree"), index: home.join("index"), home }
    }
}

impl Checkout<'_> {
    fn view(&self) -> Tree<'_> {
        Tree { store: self.store, dir: &self.tree, index: &self.index }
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

    pub fn exists(&self) -> bool {
        self.index.exists() && self.tree.exists()
    }

    /// A short note about the copy, which goes when the copy is wiped.
    pub fn mark(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    pub fn set_mark(&self, name: &str, value: &str) -> Result<()> {
        write(&self.home.join(name), value)
    }

    /// Removes all that the copy's processes could write, but for the tree.
    pub fn clear_scratch(&self) -> Result<()> {
        let entries =
            fs::read_dir(&self.home).into_iter().flatten().flatten().map(|entry| entry.path());
        entries
            .filter(|path| path.is_dir() && *path != self.tree)
            .try_for_each(|path| remove_tree(&path))
    }

    /// Removes the copy with every cache in it.
    pub fn wipe(&self) -> Result<()> {
        remove_tree(&self.home)
    }

    /// Makes the copy hold `tree`. Ignored files stay, as they are the build's caches.
    pub fn reset(&self, tree: &Oid) -> Result<()> {
        let view = self.view();
        let mut changed = Vec::new();
        if self.exists() {
            let differing =
                ["diff-index", "-z", "--name-only", "--ignore-submodules=all", tree.as_str()];
            changed = view.git(differing).list()?;
        } else {
            self.wipe()?;
            fs::create_dir_all(&self.tree).at("create", &self.tree)?;
        }
        view.git(["read-tree", "--reset", "-u", "--no-recurse-submodules", tree.as_str()]).run()?;
        view.git(["clean", "-ffdq"]).run()?;
        if !changed.is_empty() {
            self.make_newer(&changed)?;
            view.refresh()?;
        }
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
        write(&git_dir.join("refs/heads/work"), format!("{commit}\n"))?;
        let objects = store.join("objects");
        write(&git_dir.join("objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        let config = fs::read_to_string(store.join("config")).at("read", store)?;
        write(&git_dir.join("config"), config + "[core]\nbare = false\n")?;
        for name in ["shallow", "info/exclude"] {
            if let Ok(bytes) = fs::read(store.join(name)) {
                write(&git_dir.join(name), bytes)?;
            }
        }
        fs::copy(&self.index, git_dir.join("index")).map(drop).at("write", &git_dir)
    }

    /// Stands in for each of the user's dependency folders with a folder of links to its
    /// entries, so that tools can still add their caches to it.
    pub fn borrow(&self, folders: &[PathBuf]) -> Result<()> {
        for folder in folders.iter().filter(|folder| !has_link_on_the_way(&self.tree, folder)) {
            let (theirs, ours) = (self.store.source.root.join(folder), self.tree.join(folder));
            if ours.symlink_metadata().is_ok() || fs::create_dir(&ours).is_err() {
                continue;
            }
            for entry in fs::read_dir(&theirs).into_iter().flatten().flatten() {
                let name = entry.file_name();
                if !name.to_str().is_some_and(|n| n == ".cache" || n.starts_with(".vite")) {
                    symlink(entry.path(), ours.join(name)).at("link into", &ours)?;
                }
            }
        }
        Ok(())
    }

    /// Leaves the untracked files that are there now, such as a setup command's, out of later
    /// snapshots.
    pub fn ignore_untracked(&self) -> Result<()> {
        let files = self.view().untracked()?;
        let files: Vec<&str> = files.iter().filter_map(|file| file.to_str()).collect();
        self.set_mark(GENERATED, &files.join("\0"))
    }

    /// The copy as it stands now.
    pub fn snapshot(&self) -> Result<Oid> {
        let generated = self.mark(GENERATED).unwrap_or_default();
        let generated: BTreeSet<&Path> = generated.split('\0').map(Path::new).collect();
        let mut untracked = self.view().untracked()?;
        untracked.retain(|file| !generated.contains(file.as_path()));
        self.view().snapshot(&untracked)
    }

    /// Tracked files whose contents or mode differ from the last reset.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        self.view().refresh()?;
        let stale = self.view().stale()?;
        Ok(stale.iter().map(|path| self.store.relative(path)).collect())
    }
}
