//! The git directory that only the controller owns. It holds the base and every attempt.
//!
//! This file makes trees, commits and refs in it, and [`read`] reads them. The store borrows the
//! user's objects through git's alternates, so making one copies no history.

mod read;

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::{Base, ProjectLocation};
use countersign_core::{IoContext, Oid, Result};
use countersign_sandbox::real_path;
use tempfile::TempDir;
use tracing::debug;
use walkdir::WalkDir;

use crate::entry::{Entry, Mode};
use crate::files::{entries, remove_tree};
use crate::git::{Git, GitCommand, fields};
use crate::lfs::LfsObjects;
use crate::listing::RecentListings;
use crate::repository::Repository;
use crate::sparse::AbsentPaths;

/// The branch of the store that points at the base.
pub(crate) const BASE_REF: &str = "refs/heads/base";
/// The store's file that lists the repository's other working trees.
pub(crate) const CHECKOUTS_FILE: &str = "checkouts";
/// The store's second folder of objects, for LFS contents. It is no evidence, and can be emptied.
pub(crate) const EXPANDED_FOLDER: &str = "unfolded";
/// The folder in that one with the blob's id for each LFS file that has been expanded.
pub(crate) const EXPANDED_IDS_FOLDER: &str = "known";

/// A run's own git directory, and the user's working tree that it was made from.
#[derive(Clone)]
pub struct Store {
    pub(crate) git: Git,
    pub(crate) dir: PathBuf,
    pub(crate) source: ProjectLocation,
    pub(crate) listings: RecentListings,
}

impl Store {
    /// The store at `dir`, which need not exist yet.
    pub fn open(git: Git, dir: PathBuf, source: ProjectLocation) -> Self {
        Self { git, dir, source, listings: RecentListings::default() }
    }

    /// A handle on this store that lands its branches here, and not in the user's repository.
    pub fn without_user_branches(&self) -> Self {
        Self { source: ProjectLocation { in_git: false, ..self.source.clone() }, ..self.clone() }
    }

    pub fn source(&self) -> &ProjectLocation {
        &self.source
    }

    /// The store's folder, which no contained process can write.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// A path from the top of the tree, as seen from the artifact root.
    pub fn relative(&self, full_path: &Path) -> PathBuf {
        for (levels_up, folder) in self.source.prefix.ancestors().enumerate() {
            if let Ok(rest) = full_path.strip_prefix(folder) {
                return std::iter::repeat_n(Path::new(".."), levels_up).chain([rest]).collect();
            }
        }
        full_path.to_owned()
    }

    /// The user's repository, if their working tree is in one.
    pub(crate) fn repository(&self) -> Option<Repository<'_>> {
        if self.source.in_git { Some(Repository::at(&self.git, &self.source.root)) } else { None }
    }

    pub(crate) fn lfs(&self) -> LfsObjects<'_> {
        LfsObjects::new(&self.dir, Repository::at(&self.git, &self.source.root))
    }

    /// A git command in the store.
    pub(crate) fn git<const N: usize>(&self, args: [&str; N]) -> GitCommand {
        self.git.isolated(&self.dir, &self.dir).args(args)
    }

    /// A temporary folder in the store, for indexes.
    pub(crate) fn scratch(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.dir).at("create a folder in", &self.dir)
    }

    /// The folders that git needs to read in order to work inside a copy.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        let own = self.dir.join("objects");
        let borrowed = fs::read_to_string(own.join("info/alternates")).unwrap_or_default();
        borrowed.lines().map(|line| real_path(&own.join(line))).chain([own.clone()]).collect()
    }

    /// Every working tree of the user's repository. Each holds code that is not the candidate.
    pub fn checkouts(&self) -> Vec<PathBuf> {
        let others = fs::read_to_string(self.dir.join(CHECKOUTS_FILE)).unwrap_or_default();
        others.lines().map(PathBuf::from).chain([self.source.root.clone()]).collect()
    }

    /// Whether the trees can hold submodules or LFS pointers, which a copy has expanded.
    pub fn has_placeholders(&self) -> bool {
        self.dir.join(EXPANDED_FOLDER).exists()
    }

    /// Whether a copy can hold other files than its tree does.
    pub(crate) fn copies_differ_from_trees(&self) -> bool {
        self.has_placeholders() || self.is_sparse() || self.is_partial()
    }

    /// Frees the space of the LFS contents that were expanded. No copy may still hold them.
    pub fn forget_expanded(&self) -> Result<()> {
        let folder = self.dir.join(EXPANDED_FOLDER);
        // The ids go first, so that none is left that names a removed object.
        remove_tree(&folder.join(EXPANDED_IDS_FOLDER))?;
        for path in entries(&folder) {
            remove_tree(&path)?;
        }
        Ok(())
    }

    /// Removes the lock files of a git that was killed, here and beside each copy in `copies`.
    /// The caller must be the only one to use this store.
    pub fn clear_locks(&self, copies: &Path) -> Result<()> {
        let beside_copies = WalkDir::new(copies).min_depth(2).max_depth(2);
        for file in beside_copies.into_iter().chain(WalkDir::new(self.dir.join("refs"))).flatten() {
            if file.path().extension().is_some_and(|ending| ending == "lock") {
                debug!(path = %file.path().display(), "removing a stale lock");
                remove_tree(file.path())?;
            }
        }
        remove_tree(&self.dir.join("HEAD.lock"))
    }

    /// Stores a text file, for [`edited`](Self::edited).
    pub fn file(&self, text: String, mode: Mode) -> Result<Entry> {
        self.add_blob(text, mode)
    }

    /// Stores the contents of any file.
    pub(crate) fn add_blob(&self, contents: impl Into<Vec<u8>>, mode: Mode) -> Result<Entry> {
        let oid =
            self.git(["hash-object", "-w", "--no-filters", "--stdin"]).input(contents).oid()?;
        Ok(Entry { mode, oid })
    }

    /// `tree` without the paths that `unwanted` picks.
    pub fn without(&self, tree: &Oid, unwanted: impl Fn(&Path) -> bool) -> Result<Oid> {
        let paths = self.files(tree)?.into_iter().filter(|path| unwanted(path));
        self.edited(tree, paths.map(|path| (path, None)).collect())
    }

    /// `tree` with each of these paths set to its entry, or removed.
    pub fn edited(&self, tree: &Oid, mut edits: Vec<(PathBuf, Option<Entry>)>) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        // This is a script for `fast-import`, as an index would take time in proportion to the whole tree.
        let mut script =
            format!("commit refs/edited\ncommitter - <> 0 +0000\ndata 0\nM 040000 {tree} \"\"\n");
        // A file must go before a folder of its name can come.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in edits {
            let bytes = path.as_os_str().as_encoded_bytes();
            let quoted: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
            script += &match entry {
                Some(entry) => format!("M {} {} \"{quoted}\"\n", entry.mode.octal(), entry.oid),
                None => format!("D \"{quoted}\"\n"),
            };
        }
        script += "ls \"\"\n\n";
        let listed = self.git(["fast-import", "--quiet", "--force"]).input(script).run()?;
        fields(&listed).0.get(2).copied().unwrap_or_default().parse()
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.git(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).oid()
    }

    /// Makes a commit in the user's name. No ref points at it yet.
    pub fn commit(&self, tree: &Oid, parent: Option<&Oid>, message: &str) -> Result<Oid> {
        let mut command = self.git(["commit-tree", tree.as_str()]).input(format!("{message}\n"));
        if let Some(parent) = parent {
            command = command.args(["-p", parent.as_str()]);
        }
        Repository::at(&self.git, &self.source.root).in_users_name(command)?.oid()
    }

    /// Points the store's ref called `name` at `commit`.
    pub(crate) fn set_ref(&self, name: &str, commit: &Oid) -> Result<()> {
        self.git(["update-ref", name, commit.as_str()]).run()?;
        Ok(())
    }

    /// Copies in what `commit` needs beyond the user's HEAD. Their repository may have such
    /// objects too, as staged files, and then prune them.
    pub fn copy_objects(&self, commit: &Oid, base: &Base) -> Result<()> {
        let Some(head) = base.head.as_ref().filter(|head| *head != commit) else { return Ok(()) };
        let pack = self.git(["pack-objects", "-q", "--revs", "objects/pack/pack"]);
        pack.input(format!("{commit}\n^{head}\n")).run()?;
        Ok(())
    }

    /// Keeps `tree` for good, as the branch `attempt-N` of the store.
    pub fn keep(&self, attempt: u32, tree: &Oid, base: &Base) -> Result<()> {
        let commit = self.commit(tree, Some(&base.commit), &format!("Attempt {attempt}"))?;
        self.set_ref(&format!("refs/heads/attempt-{attempt}"), &commit)?;
        self.set_ref(&format!("refs/kept/{tree}"), &commit)?;
        self.copy_objects(&commit, base)
    }

    /// Keeps work that was never handed in, as the branch `unfinished` of the store.
    pub fn keep_unfinished(&self, tree: &Oid, base: &Base) -> Result<()> {
        let commit = self.commit(tree, Some(&base.commit), "Unfinished work")?;
        self.set_ref("refs/heads/unfinished", &commit)?;
        self.set_ref(&format!("refs/unfinished/{tree}"), &commit)?;
        self.copy_objects(&commit, base)
    }

    /// Keeps the rival's solution, as the branch `rival` of the store.
    pub fn keep_rival(&self, tree: &Oid, base: &Base) -> Result<()> {
        let commit = self.commit(tree, Some(&base.commit), "The rival's solution")?;
        self.set_ref("refs/heads/rival", &commit)?;
        self.copy_objects(&commit, base)
    }

    /// The tree of the commit that `name` stands for in the user's repository.
    pub fn tree_of_users_commit(&self, name: &str) -> Result<Oid> {
        let commit = Repository::at(&self.git, &self.source.root).resolve(name)?;
        self.fetch_trees(&[&commit])?;
        let absent = AbsentPaths::of(self);
        self.fetch_files(&[&commit], |file| !absent.covers(file))?;
        self.tree_of(&commit)
    }

    /// The commit that [`keep`](Self::keep) made of `tree`.
    pub fn kept(&self, tree: &Oid) -> Result<Oid> {
        self.git(["rev-parse", "--verify", &format!("refs/kept/{tree}")]).oid()
    }
}
