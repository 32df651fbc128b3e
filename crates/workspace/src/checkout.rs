//! A private copy of a tree, which persists and is reset by difference.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use countersign_core::{Error, IoContext, Oid, Result};

use crate::files::{has_link_on_the_way, remove_tree, write};
use crate::git::{fields, records};
use crate::snapshot::Tree;
use crate::{Mode, Store};

/// The mark with the trees before and after the setup command.
const SETUP: &str = "setup";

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

    /// Runs `setup`, and leaves what it does to the copy out of later snapshots: a file counts
    /// only once someone else has changed it.
    pub fn discounting<T>(&self, setup: impl FnOnce() -> Result<T>) -> Result<T> {
        let (before, result) = (self.snapshot()?, setup()?);
        self.set_mark(SETUP, &format!("{before} {}", self.snapshot()?))?;
        Ok(result)
    }

    /// The copy as it stands now.
    pub fn snapshot(&self) -> Result<Oid> {
        self.refuse_work_in_submodules()?;
        let now = self.view().snapshot(&self.view().untracked()?)?;
        let mark = self.mark(SETUP).unwrap_or_default();
        let Some((before, after)) = mark.split_once(' ') else { return Ok(now) };
        let (before, after) = (before.parse()?, after.parse()?);
        let since: BTreeSet<PathBuf> =
            self.store.changed(&after, &now)?.into_iter().map(|c| c.full_path).collect();
        let by_setup = self
            .store
            .changed(&before, &after)?
            .into_iter()
            .filter(|c| !since.contains(&c.full_path));
        self.store.edited(&now, by_setup.map(|change| (change.full_path, change.old)).collect())
    }

    /// No snapshot holds such files, so they would be lost without a word.
    fn refuse_work_in_submodules(&self) -> Result<()> {
        if !self.source_root().join(".gitmodules").exists() {
            return Ok(());
        }
        let listing = self.view().git(["ls-files", "-z", "--stage"]).run()?;
        let submodules = records(&listing)
            .map(fields)
            .filter(|(words, _)| words.first() == Some(&Mode::Submodule.octal()));
        let mut folders = submodules.map(|(_, path)| self.tree.join(path));
        match folders
            .find(|folder| fs::read_dir(folder).is_ok_and(|mut files| files.next().is_some()))
        {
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
        let caches = by(&ours)?;
        let ignored = by("--exclude-per-directory=.gitignore".as_ref())?.into_iter();
        Ok(ignored
            .filter(|path| !caches.contains(path))
            .map(|path| self.store.relative(&path))
            .collect())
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
        let full_path = self.store.source.prefix.join(path);
        let mut at = self.tree.clone();
        for part in &full_path {
            at.push(part);
            // The candidate could have put a link on the way.
            if at.is_symlink() || !at.is_dir() {
                remove_tree(&at)?;
            }
        }
        write(&self.tree.join(full_path), contents)
    }

    /// Tracked files whose contents or mode differ from the last reset.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        self.view().refresh()?;
        let stale = self.view().stale()?;
        Ok(stale.iter().map(|path| self.store.relative(path)).collect())
    }
}
