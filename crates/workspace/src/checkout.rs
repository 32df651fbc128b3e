//! A private copy of a tree, which persists.

use std::fs::{self};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Oid, Result};
use countersign_files::WriteOptions;
use countersign_sandbox::ProjectMount;

use crate::Store;
use crate::files::{lines, remove_tree, write};
use crate::snapshot::Tree;

/// The mark with the tree of the last reset, and its unfolded form.
pub(crate) const FOLDS: &str = "folds";
const OBJECTS: &str = ".git/objects";

/// A contained process may write `tree`. The index and the marks beside it are the controller's.
pub struct Checkout<'a> {
    pub(crate) store: &'a Store,
    pub(crate) home: PathBuf,
    pub(crate) tree: PathBuf,
    index: PathBuf,
    /// Its processes see it at the project's own path.
    is_at_project_path: bool,
}

impl<'a> Checkout<'a> {
    /// The copy that lives in `home`. It need not exist yet.
    pub fn new(store: &'a Store, home: PathBuf) -> Self {
        Self {
            store,
            tree: home.join("tree"),
            index: home.join("index"),
            home,
            is_at_project_path: false,
        }
    }

    /// Another copy, in a folder called `name` beside this one's.
    pub fn beside(&self, name: &str) -> Self {
        Self {
            is_at_project_path: self.is_at_project_path,
            ..Self::new(self.store, self.home.with_file_name(name))
        }
    }

    /// Has the copy's processes see it at the project's own path.
    pub fn at_project_path(self) -> Self {
        Self { is_at_project_path: true, ..self }
    }

    /// Has the copy's processes see it where it really is.
    pub fn at_own_path(self) -> Self {
        Self { is_at_project_path: false, ..self }
    }

    /// `borrowed` are the folders that it [borrows](Self::borrow).
    pub fn stage(&self, borrowed: &[PathBuf]) -> Option<ProjectMount> {
        self.is_at_project_path.then(|| ProjectMount {
            copy: self.tree.clone(),
            project: self.source_root().to_owned(),
            host_mount: self.dependency_root(),
            lent: borrowed
                .iter()
                .cloned()
                .chain(self.covers_objects().then(|| OBJECTS.into()))
                .collect(),
        })
    }

    /// Where its processes find what the user's checkout lends.
    pub(crate) fn dependency_root(&self) -> PathBuf {
        if self.is_at_project_path {
            self.home.join("backstage")
        } else {
            self.source_root().to_owned()
        }
    }

    /// Whether the copy's own git objects are seen in the place of the user's.
    fn covers_objects(&self) -> bool {
        self.is_at_project_path
            && self.store.object_folders().contains(&self.source_root().join(OBJECTS))
    }

    /// The top of the copy, as its processes see it.
    pub(crate) fn seen_tree(&self) -> &Path {
        if self.is_at_project_path { self.source_root() } else { &self.tree }
    }

    /// The [`workdir`](Self::workdir), as its processes see it.
    pub fn seen_workdir(&self) -> PathBuf {
        if self.is_at_project_path { self.artifact_root() } else { self.workdir() }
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

    pub fn exists(&self) -> bool {
        self.index.exists() && self.tree.exists()
    }

    /// A short note about the copy, which goes when the copy is wiped.
    pub fn mark(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    pub fn set_mark(&self, name: &str, value: &str) -> Result<()> {
        // So that a full disk or a crash leaves the old one.
        let mark = self.home.join(name);
        fs::create_dir_all(&self.home).at("create", &self.home)?;
        WriteOptions::REBUILDABLE.write(&mark, value.as_bytes()).at("write", &mark)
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
    /// The `kept` folders stay. Their paths are from the scratch folder.
    pub fn clear_caches(&self, kept: &[&Path]) -> Result<()> {
        let cleaned = self.view().git(["clean", "-ffdxq"]).run();
        cleaned.and_then(|_| self.clear_scratch_except(kept)).or_else(|_| self.wipe())
    }

    fn clear_scratch_except(&self, kept: &[&Path]) -> Result<()> {
        let mut moved = Vec::new();
        for (number, name) in kept.iter().enumerate() {
            let folder = self.home.join(name);
            let aside = self.tree.join(format!(".git/kept-cache-{number}"));
            if !folder.is_symlink() && fs::rename(&folder, &aside).is_ok() {
                moved.push((aside, folder));
            }
        }
        self.clear_scratch()?;
        for (aside, folder) in moved {
            let parent = folder.parent().unwrap_or(&self.home);
            fs::create_dir_all(parent)
                .and_then(|()| fs::rename(&aside, &folder))
                .at("keep", &folder)?;
        }
        Ok(())
    }

    /// Removes the output of what has run in the copy, and keeps no cache: what a candidate has
    /// put in one need not be what it seems.
    pub fn clear_output(&self) -> Result<()> {
        let cleared = self.view().git(["clean", "-ffdxq"]).run().and_then(|_| self.clear_scratch());
        cleared.or_else(|_| self.wipe())
    }

    /// Removes the copy with every cache in it.
    pub fn wipe(&self) -> Result<()> {
        // The index first, so that half a copy is never taken for one.
        remove_tree(&self.index).and_then(|()| remove_tree(&self.home))
    }

    /// Gives the copy a repository of its own at `commit`, for agents and tests that call git.
    /// We never read it.
    pub fn add_repository(&self, commit: &Oid) -> Result<()> {
        let (git_dir, store) = (self.tree.join(".git"), &self.store.dir);
        remove_tree(&git_dir)?;
        write(&git_dir.join("HEAD"), "ref: refs/heads/work\n")?;
        let mut head = commit.clone();
        if self.store.has_placeholders() {
            let tree = self.store.tree_of(commit)?;
            let unfolded = self.store.unfold(&tree)?;
            if unfolded != tree {
                head = self.store.fixed_commit(&unfolded, Some(commit))?;
            }
        }
        write(&git_dir.join("refs/heads/work"), format!("{head}\n"))?;
        let lent = self.covers_objects().then(|| self.dependency_root().join(OBJECTS));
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
