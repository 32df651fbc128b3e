//! The git directory that only the controller owns. It holds the base and every attempt.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::{Base, Source};
use countersign_core::{IoContext, Oid, Result};
use countersign_sandbox::real_path;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::Entry;
use crate::files::remove_tree;
use crate::git::{Call, Git, fields};

use crate::source::Repository;

#[derive(Clone)]
pub struct Store {
    pub(crate) git: Git,
    pub(crate) dir: PathBuf,
    pub(crate) source: Source,
}

impl Store {
    pub fn open(git: Git, dir: PathBuf, source: Source) -> Self {
        Self { git, dir, source }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub(crate) fn repository(&self) -> Option<Repository<'_>> {
        self.source.in_git.then_some(Repository { git: &self.git, root: &self.source.root })
    }

    pub(crate) fn git<const N: usize>(&self, args: [&str; N]) -> Call {
        self.git.isolated(&self.dir, &self.dir).args(args)
    }

    pub(crate) fn scratch(&self) -> Result<TempDir> {
        tempfile::tempdir_in(&self.dir).at("create a folder in", &self.dir)
    }

    /// Copies in what `commit` needs beyond the user's HEAD. Their repository may have such
    /// objects too, as staged files, and then prune them.
    pub fn copy_objects(&self, commit: &Oid, base: &Base) -> Result<()> {
        let Some(head) = base.head.as_ref().filter(|head| *head != commit) else { return Ok(()) };
        let pack = self.git(["pack-objects", "-q", "--revs", "objects/pack/pack"]);
        pack.input(format!("{commit}\n^{head}\n")).run().map(drop)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.git(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).oid()
    }

    pub fn commit(&self, tree: &Oid, parent: Option<&Oid>, message: &str) -> Result<Oid> {
        let call = self.git(["commit-tree", tree.as_str()]).input(format!("{message}\n"));
        self.in_users_name(
            call.args(parent.into_iter().flat_map(|parent| ["-p", parent.as_str()])),
        )?
        .oid()
    }

    /// Or in ours, if git knows none.
    pub(crate) fn in_users_name(&self, mut call: Call) -> Result<Call> {
        let user = Repository { git: &self.git, root: &self.source.root };
        for (key, default) in [("NAME", "Countersign"), ("EMAIL", "countersign@localhost")] {
            let value = user.config(&format!("user.{key}"))?.filter(|value| !value.is_empty());
            for role in ["AUTHOR", "COMMITTER"] {
                call = call.env(&format!("GIT_{role}_{key}"), value.as_deref().unwrap_or(default));
            }
        }
        Ok(call)
    }

    /// Keeps `tree` for good, as the branch `attempt-N` of the store.
    pub fn keep(&self, attempt: u32, tree: &Oid, base: &Base) -> Result<()> {
        let commit = self.commit(tree, Some(&base.commit), &format!("Attempt {attempt}"))?;
        for name in [format!("refs/heads/attempt-{attempt}"), format!("refs/kept/{tree}")] {
            self.git(["update-ref", &name, commit.as_str()]).run()?;
        }
        self.copy_objects(&commit, base)
    }

    /// Keeps work that was never handed in, as the branch `unfinished` of the store.
    pub fn keep_unfinished(&self, tree: &Oid, base: &Base) -> Result<()> {
        let commit = self.commit(tree, Some(&base.commit), "Unfinished work")?;
        for name in ["refs/heads/unfinished", &format!("refs/unfinished/{tree}")] {
            self.git(["update-ref", name, commit.as_str()]).run()?;
        }
        self.copy_objects(&commit, base)
    }

    /// Removes the lock files of a git that was killed, here and beside each copy in `copies`.
    /// The caller must be the only one to use this store.
    pub fn clear_locks(&self, copies: &Path) -> Result<()> {
        let indexes = WalkDir::new(copies).min_depth(2).max_depth(2);
        let files = indexes.into_iter().chain(WalkDir::new(self.dir.join("refs"))).flatten();
        let mut locks =
            files.filter(|file| file.path().extension().is_some_and(|ending| ending == "lock"));
        locks.try_for_each(|lock| remove_tree(lock.path()))?;
        remove_tree(&self.dir.join("HEAD.lock"))
    }

    /// The commit that [`keep`](Self::keep) made of `tree`.
    pub fn kept(&self, tree: &Oid) -> Result<Oid> {
        self.git(["rev-parse", "--verify", &format!("refs/kept/{tree}")]).oid()
    }

    /// The folders that git needs to read in order to work inside a copy.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        let own = self.dir.join("objects");
        let borrowed = fs::read_to_string(own.join("info/alternates")).unwrap_or_default();
        borrowed.lines().map(|line| real_path(&own.join(line))).chain([own.clone()]).collect()
    }

    /// Every path in `tree`, from its top.
    pub fn files(&self, tree: &Oid) -> Result<Vec<PathBuf>> {
        self.git(["ls-tree", "-r", "-z", "--name-only", tree.as_str()]).list()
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
        // An index would take time in proportion to the whole tree.
        let mut script =
            format!("commit refs/edited\ncommitter - <> 0 +0000\ndata 0\nM 040000 {tree} \"\"\n");
        // A file must go before a folder of its name can come.
        edits.sort_by_key(|(_, entry)| entry.is_some());
        for (path, entry) in edits {
            let quoted: String = path
                .as_os_str()
                .as_encoded_bytes()
                .iter()
                .map(|byte| format!("\\{byte:03o}"))
                .collect();
            let action = entry
                .map_or("D".to_owned(), |entry| format!("M {} {}", entry.mode.octal(), entry.oid));
            script += &format!("{action} \"{quoted}\"\n");
        }
        let listed =
            self.git(["fast-import", "--quiet", "--force"]).input(script + "ls \"\"\n\n").run()?;
        fields(&listed).0.get(2).copied().unwrap_or_default().parse()
    }
}
