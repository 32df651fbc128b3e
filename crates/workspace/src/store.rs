//! The git directory that only the controller owns. It holds the base and every attempt.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::{Base, Source};
use countersign_core::{IoContext, Oid, Result};
use tempfile::TempDir;

use crate::attributes::{anchored, pinned};
use crate::files::write;
use crate::git::{Call, Git, index_line};
use crate::snapshot::Tree;
use crate::source::Repository;
use crate::{Entry, dependencies};

/// What running the tests leaves behind, in a project that does not ignore it itself.
const LITTER: &str = "__pycache__/\n*.pyc\n.pytest_cache/\n.mypy_cache/\n.ruff_cache/\n.DS_Store\n";

#[derive(Clone)]
pub struct Store {
    pub(crate) git: Git,
    pub(crate) dir: PathBuf,
    pub(crate) source: Source,
}

/// The user's working tree as a run found it.
pub struct Opening {
    pub base: Base,
    /// Files that git does not track, and that the models will see.
    pub untracked: Vec<PathBuf>,
    /// Files that a git filter, such as LFS or git-crypt, turns into something else when they
    /// are committed. They are taken as git stores them, so that no secret is committed in clear.
    pub filtered: BTreeSet<PathBuf>,
}

pub(crate) struct Working<'a> {
    pub(crate) tree: Tree<'a>,
    pub(crate) untracked: Vec<PathBuf>,
    pub(crate) filtered: BTreeSet<PathBuf>,
}

impl Store {
    pub fn open(git: Git, dir: PathBuf, source: Source) -> Self {
        Self { git, dir, source }
    }

    /// Makes the store and takes the base. `left_out` are folders of ours that must stay out
    /// of every snapshot, should they lie in the working tree.
    pub fn create(&self, left_out: &[PathBuf]) -> Result<Opening> {
        let repository = self.repository();
        let format = repository.as_ref().map(Repository::object_format).transpose()?.flatten();
        let format = format!("--object-format={}", format.as_deref().unwrap_or("sha1"));
        let init = ["init", "-q", "--bare", "--template=", &format];
        self.git.isolated(&self.dir, &self.source.root).args(init).run()?;
        self.configure(left_out)?;

        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let Working { tree: working, untracked, filtered } = self.working_tree(&index)?;
        self.pin_attributes(&working, &untracked)?;
        let tree = working.snapshot(&untracked)?;
        let head = repository.as_ref().map(Repository::head).transpose()?.flatten();
        let commit = match &head {
            Some(head) if self.tree_of(head)? == tree => head.clone(),
            _ => self.commit(&tree, head.as_ref(), "Uncommitted changes at the start of a run")?,
        };
        self.git(["update-ref", "refs/heads/base", commit.as_str()]).run()?;
        self.git(["symbolic-ref", "HEAD", "refs/heads/base"]).run()?;
        let borrowed = self.dependency_folders(&working)?;
        let base = Base { head, commit, tree, borrowed };
        self.own(&base.commit, &base)?;
        Ok(Opening { base, untracked, filtered })
    }

    fn configure(&self, left_out: &[PathBuf]) -> Result<()> {
        let mut excludes = LITTER.to_owned();
        excludes.extend(dependencies::FOLDERS.map(|name| format!("{name}/\n")));
        let cargo = self.source.artifact_root().join("Cargo.toml").exists();
        let target = cargo.then(|| self.source.artifact_root().join("target"));
        let mut excludes = excludes.into_bytes();
        let mut settings = String::from("[core]\nquotePath = false\nsafecrlf = false\n");
        if let Some(repository) = self.repository() {
            excludes.extend(repository.excludes()?);
            let objects = repository.git_path("objects")?;
            write(
                &self.dir.join("objects/info/alternates"),
                objects.as_os_str().as_encoded_bytes(),
            )?;
            if let Ok(shallow) = fs::read(repository.git_path("shallow")?) {
                write(&self.dir.join("shallow"), shallow)?;
            }
            for key in ["autocrlf", "eol", "fileMode"] {
                let value = repository.config(&format!("core.{key}"))?;
                let plain = value.filter(|value| value.chars().all(char::is_alphanumeric));
                settings.extend(plain.map(|value| format!("{key} = {value}\n")));
            }
        }
        for folder in left_out.iter().chain(&target) {
            let folder = folder.canonicalize().unwrap_or_else(|_| folder.clone());
            if let Ok(inside) = folder.strip_prefix(&self.source.root) {
                excludes.extend(format!("\n{}/", anchored(inside)).bytes());
            }
        }
        write(&self.dir.join("info/exclude"), excludes)?;
        let config = self.dir.join("config");
        write(&config, fs::read_to_string(&config).at("read", &config)? + &settings)
    }

    fn pin_attributes(&self, working: &Tree, untracked: &[PathBuf]) -> Result<()> {
        let tracked = working.git(["ls-files", "-z"]).list()?;
        let mut files: Vec<_> = tracked
            .iter()
            .chain(untracked)
            .filter(|path| path.ends_with(".gitattributes"))
            .collect();
        files.sort_by_key(|path| path.components().count());
        let read = |path: &Path| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
        let in_tree = files.iter().filter_map(|p| Some((p.parent()?, read(&working.dir.join(p))?)));
        let own = self.repository().map(|repository| repository.git_path("info/attributes"));
        let own = own.transpose()?.and_then(|file| Some((Path::new(""), read(&file)?)));
        write(&self.dir.join("info/attributes"), pinned(in_tree.chain(own)))
    }

    fn dependency_folders(&self, working: &Tree) -> Result<Vec<PathBuf>> {
        let ignored =
            ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let folders = working.git(ignored).list()?.into_iter().filter(|path| {
            dependencies::FOLDERS.iter().any(|name| path.ends_with(name))
                && path.to_str().is_some()
                && working.dir.join(path).is_dir()
        });
        Ok(folders.map(|path| path.components().collect()).collect())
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

    /// The user's working tree, through a new index that tracks what theirs does.
    pub(crate) fn working_tree<'a>(&'a self, index: &'a Path) -> Result<Working<'a>> {
        let tree = Tree { store: self, dir: &self.source.root, index };
        let Some(repository) = self.repository() else {
            return Ok(Working { untracked: tree.untracked()?, tree, filtered: BTreeSet::new() });
        };
        let tracked = repository.tracked()?;
        tree.git(["update-index", "-z", "--index-info"]).paths(tracked.index_info).run()?;
        let mut untracked = tree.untracked()?;
        let filtered = repository.filtered(tracked.paths.iter().chain(&untracked))?;
        untracked.retain(|path| !filtered.contains(path));
        let as_stored = tracked.paths.iter().filter(|path| filtered.contains(*path));
        let as_stored: Vec<_> = as_stored.chain(&tracked.sparse).collect();
        if !as_stored.is_empty() {
            tree.git(["update-index", "--skip-worktree", "-z", "--stdin"])
                .paths(as_stored)
                .run()?;
        }
        Ok(Working { tree, untracked, filtered })
    }

    /// The user's working tree as it stands now.
    pub fn snapshot_source(&self) -> Result<Oid> {
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let working = self.working_tree(&index)?;
        working.tree.snapshot(&working.untracked)
    }

    /// Copies in what `commit` needs beyond the user's HEAD. Their repository may have such
    /// objects too, as staged files, and then prune them.
    fn own(&self, commit: &Oid, base: &Base) -> Result<()> {
        let Some(head) = base.head.as_ref().filter(|head| *head != commit) else { return Ok(()) };
        let pack = self.git(["pack-objects", "-q", "--revs", "objects/pack/pack"]);
        pack.input(format!("{commit}\n^{head}\n")).run().map(drop)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.git(["rev-parse", "--verify", &format!("{commit}^{{tree}}")]).oid()
    }

    /// Makes a commit in the user's name, or in ours if git knows none.
    pub(crate) fn commit(&self, tree: &Oid, parent: Option<&Oid>, message: &str) -> Result<Oid> {
        let mut call = self.git(["commit-tree", tree.as_str()]).input(format!("{message}\n"));
        call = call.args(parent.into_iter().flat_map(|parent| ["-p", parent.as_str()]));
        let user = Repository { git: &self.git, root: &self.source.root };
        for (key, default) in [("NAME", "Countersign"), ("EMAIL", "countersign@localhost")] {
            let value = user.config(&format!("user.{key}"))?.filter(|value| !value.is_empty());
            for role in ["AUTHOR", "COMMITTER"] {
                call = call.env(&format!("GIT_{role}_{key}"), value.as_deref().unwrap_or(default));
            }
        }
        call.oid()
    }

    /// Keeps `tree` for good, as the branch `attempt-N` of the store.
    pub fn keep(&self, attempt: u32, tree: &Oid, base: &Base) -> Result<()> {
        let commit = self.commit(tree, Some(&base.commit), &format!("Attempt {attempt}"))?;
        for name in [format!("refs/heads/attempt-{attempt}"), format!("refs/kept/{tree}")] {
            self.git(["update-ref", &name, commit.as_str()]).run()?;
        }
        self.own(&commit, base)
    }

    /// The commit that [`keep`](Self::keep) made of `tree`.
    pub fn kept(&self, tree: &Oid) -> Result<Oid> {
        self.git(["rev-parse", "--verify", &format!("refs/kept/{tree}")]).oid()
    }

    /// The folders that git needs to read in order to work inside a copy.
    pub fn object_folders(&self) -> Vec<PathBuf> {
        let own = self.dir.join("objects");
        let borrowed = fs::read_to_string(own.join("info/alternates")).ok().map(PathBuf::from);
        borrowed.into_iter().chain([own]).collect()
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
    pub(crate) fn edited(&self, tree: &Oid, edits: Vec<(PathBuf, Option<Entry>)>) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let lines = edits.iter().map(|(path, entry)| {
            let (mode, oid) =
                entry.as_ref().map_or(("0", tree), |entry| (entry.mode.octal(), &entry.oid));
            index_line(mode, oid.as_str(), path)
        });
        let scratch = self.scratch()?;
        let copy = Tree { store: self, dir: scratch.path(), index: &scratch.path().join("index") };
        copy.git(["read-tree", tree.as_str()]).run()?;
        copy.git(["update-index", "-z", "--index-info"]).paths(lines).run()?;
        copy.git(["write-tree"]).oid()
    }
}
