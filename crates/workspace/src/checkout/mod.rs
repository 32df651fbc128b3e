//! A private copy of a tree, in which a worker or the gates run. It persists, so that build caches
//! stay warm.
//!
//! This file has the copy's paths and marks. [`reset`] makes it hold a tree, [`user_files`] gives it
//! the user's ignored files that it needs, and [`work`] takes a tree out of it again.

mod copied_packages;
mod neighbours;
pub(crate) mod reset;
mod user_files;
mod work;

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Oid, Result};
use countersign_files::WriteOptions;
use countersign_sandbox::ProjectMount;

use crate::files::{lines, remove_tree, write};
use crate::index::IndexedFolder;
use crate::placeholders;
use crate::snapshot::history::History;
use crate::store::Store;

/// The mark with the tree of the last reset, and its expanded form.
const EXPANDED_MARK: &str = "folds";
/// The name of the tree in a copy's folder.
const TREE: &str = "tree";
const GIT_OBJECTS: &str = ".git/objects";

/// A copy of a tree. A contained process may write its [`tree`](Self::tree). The index and the
/// marks beside that are the controller's.
pub struct Checkout<'a> {
    store: &'a Store,
    /// The folder that holds the tree, the index, the marks and the processes' scratch folders.
    home: PathBuf,
    tree: PathBuf,
    index: PathBuf,
    /// Whether the copy's processes see it at the project's own path.
    is_at_project_path: bool,
    /// The user's folders that the project reaches by a relative path such as `../utils`.
    neighbours: &'a [PathBuf],
}

impl<'a> Checkout<'a> {
    /// The copy that lives in `home`. It need not exist yet.
    pub fn new(store: &'a Store, home: PathBuf) -> Self {
        Self {
            store,
            tree: home.join(TREE),
            index: home.join("index"),
            home,
            is_at_project_path: false,
            neighbours: &[],
        }
    }

    /// Another copy, in a folder called `name` beside this one's.
    pub fn beside(&self, name: &str) -> Self {
        let other = Self::new(self.store, self.home.with_file_name(name));
        Self { is_at_project_path: self.is_at_project_path, ..other.among(self.neighbours) }
    }

    /// Has the copy's processes see it at the project's own path.
    pub fn at_project_path(self) -> Self {
        Self { is_at_project_path: true, ..self }
    }

    /// Has the copy's processes see it where it really is. A supervisor's copy must be seen so, as
    /// the supervisor's own program may be in the project.
    pub fn at_own_path(self) -> Self {
        Self { is_at_project_path: false, ..self }
    }

    /// What the sandbox must mount, if the copy is to be seen at the project's path. `borrowed` are
    /// the user's folders of dependencies.
    pub fn project_mount(&self, borrowed: &[PathBuf]) -> Option<ProjectMount> {
        if !self.is_at_project_path {
            return None;
        }
        let mut lent = borrowed.to_vec();
        if self.covers_user_objects() {
            lent.push(GIT_OBJECTS.into());
        }
        Some(ProjectMount {
            copy: self.tree.clone(),
            project: self.source_root().to_owned(),
            host_mount: self.dependency_root(),
            lent,
        })
    }

    /// Where the copy's processes find the user's dependencies and git objects. If the copy covers
    /// the user's checkout, that is a second mount.
    pub fn dependency_root(&self) -> PathBuf {
        if self.is_at_project_path {
            self.home.join("backstage")
        } else {
            self.source_root().to_owned()
        }
    }

    /// Whether the copy's own git objects are seen in the place of the user's.
    fn covers_user_objects(&self) -> bool {
        self.is_at_project_path
            && self.store.object_folders().contains(&self.source_root().join(GIT_OBJECTS))
    }

    pub fn store(&self) -> &'a Store {
        self.store
    }

    /// The top of the copy.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// The top of the copy, as its processes see it.
    fn seen_tree(&self) -> &Path {
        if self.is_at_project_path { self.source_root() } else { &self.tree }
    }

    /// The copy of the artifact root, where commands run.
    pub fn workdir(&self) -> PathBuf {
        self.tree.join(&self.store.source.prefix).components().collect()
    }

    /// The [`workdir`](Self::workdir), as the copy's processes see it.
    pub fn seen_workdir(&self) -> PathBuf {
        if self.is_at_project_path { self.artifact_root() } else { self.workdir() }
    }

    fn source_root(&self) -> &Path {
        &self.store.source.root
    }

    /// The user's folder of which [`workdir`](Self::workdir) is the copy.
    pub fn artifact_root(&self) -> PathBuf {
        self.store.source.artifact_root()
    }

    /// Where the folders for the temporary files and caches of what runs in the copy go.
    pub fn scratch(&self) -> &Path {
        &self.home
    }

    fn folder(&self) -> IndexedFolder<'_> {
        IndexedFolder { store: self.store, dir: &self.tree, index: &self.index }
    }

    /// Whether the copy has been checked out in full.
    pub fn exists(&self) -> bool {
        self.index.exists() && self.tree.exists()
    }

    /// Reads a short note about the copy, which goes when the copy is wiped. One whose name has a
    /// folder in it goes with the copy's [output](Self::clear_output) too.
    pub fn mark(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.home.join(name)).ok()
    }

    /// Writes a [`mark`](Self::mark). A full disk or a crash leaves the old one.
    pub fn set_mark(&self, name: &str, value: &str) -> Result<()> {
        let mark = self.home.join(name);
        let folder = mark.parent().unwrap_or(&self.home);
        fs::create_dir_all(folder).at("create", folder)?;
        WriteOptions::REBUILDABLE.write(&mark, value.as_bytes()).at("write", &mark)
    }

    /// Reads a mark that names two trees.
    fn marked_trees(&self, name: &str) -> Result<Option<(Oid, Oid)>> {
        let mark = self.mark(name).unwrap_or_default();
        let Some((first, second)) = mark.split_once(' ') else { return Ok(None) };
        Ok(Some((first.parse()?, second.parse()?)))
    }

    /// Creates a repository at `commit` in the copy, with the user's refs, for agents and tests
    /// that call git. We never read it.
    pub fn add_repository(&self, commit: &Oid) -> Result<()> {
        let git_dir = self.tree.join(".git");
        let store_dir = &self.store.dir;
        remove_tree(&git_dir)?;
        let mut head = commit.clone();
        if self.store.copies_differ_from_trees() {
            let tree = self.store.tree_of(commit)?;
            let expanded = placeholders::expand(self.store, &tree)?;
            if expanded != tree {
                head = placeholders::reproducible_commit(self.store, &expanded, Some(commit))?;
            }
        }
        let history = History::of(self.store);
        history.write_refs(&git_dir, head.as_str())?;
        let mut alternates = Vec::new();
        if self.covers_user_objects() {
            alternates.push(self.dependency_root().join(GIT_OBJECTS));
        }
        alternates.push(store_dir.join("objects"));
        write(&git_dir.join("objects/info/alternates"), lines(alternates))?;
        let config = fs::read_to_string(store_dir.join("config")).at("read", store_dir)?;
        write(&git_dir.join("config"), config + "[core]\nbare = false\n" + &history.config)?;
        for name in ["shallow", "info/exclude"] {
            if let Ok(bytes) = fs::read(store_dir.join(name)) {
                write(&git_dir.join(name), bytes)?;
            }
        }
        fs::copy(&self.index, git_dir.join("index")).at("write", &git_dir)?;
        Ok(())
    }

    /// The files that are in no snapshot and match one of these patterns, but for dependencies.
    pub fn generated(&self, patterns: &[&str]) -> Result<Vec<PathBuf>> {
        self.folder().generated(patterns)
    }

    /// Tracked files whose contents or mode differ from the last reset.
    pub fn modified(&self) -> Result<Vec<PathBuf>> {
        if self.folder().refresh()? {
            return Ok(Vec::new());
        }
        Ok(self.folder().stale()?.iter().map(|path| self.store.relative(path)).collect())
    }

    /// Puts a file into the copy and into no tree. `path` is from the artifact root.
    pub fn write_file(&self, path: &Path, contents: &[u8]) -> Result<()> {
        write(&self.clear_path(&self.store.source.prefix.join(path))?, contents)
    }

    /// Makes the folders for a new file at `full_path`, and returns where it goes. Any file or link
    /// on the way is removed, as the candidate could have put it there.
    fn clear_path(&self, full_path: &Path) -> Result<PathBuf> {
        let mut path = self.tree.clone();
        for part in full_path {
            fs::create_dir_all(&path).at("create", &path)?;
            path.push(part);
            if path.is_symlink() || !path.is_dir() {
                remove_tree(&path)?;
            }
        }
        Ok(path)
    }
}
