//! The user's branches and remotes, for the loop, which commits to them.
//!
//! This file only asks. [`merge`] joins two commits, [`remote`] fetches and pushes, and
//! [`push_guard`] keeps the user's own commands from pushing what is private.

mod merge;
pub(crate) mod push_guard;
mod remote;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::contract::ProjectLocation;
use countersign_core::{Oid, Result};

use crate::git::{Git, GitCommand};
use crate::repository::Repository;
use crate::unfinished::refuse_unfinished_operation;

/// The branches of the user's repository. Nothing here touches their working tree or index.
pub struct Branches {
    git: Git,
    source: ProjectLocation,
}

impl Branches {
    pub fn new(git: Git, source: ProjectLocation) -> Self {
        Self { git, source }
    }

    fn repository(&self) -> Repository<'_> {
        Repository::at(&self.git, &self.source.root)
    }

    fn command<const N: usize>(&self, args: [&str; N]) -> GitCommand {
        self.repository().command(args)
    }

    /// A command that has the user's logins and hooks.
    fn online<const N: usize>(&self, args: [&str; N]) -> GitCommand {
        self.git.online(&self.source.root).args(args)
    }

    /// Refuses amid a merge, a rebase or the like.
    pub fn refuse_unfinished_operation(&self) -> Result<()> {
        refuse_unfinished_operation(&self.git, &self.source)
    }

    pub fn head(&self) -> Result<Oid> {
        self.repository().resolve("HEAD")
    }

    /// The name of the branch that is checked out, if one is.
    pub fn current(&self) -> Result<Option<String>> {
        self.command(["symbolic-ref", "-q", "--short", "HEAD"]).answer()
    }

    /// Whether git accepts `branch` as a name.
    pub fn is_valid(&self, branch: &str) -> Result<bool> {
        Ok(self
            .command(["check-ref-format", &format!("refs/heads/{branch}")])
            .output()?
            .succeeded())
    }

    /// Whether any working tree of the repository has `branch` checked out.
    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        let worktree = self.command(["for-each-ref", "--format=%(worktreepath)", &name]).run()?;
        Ok(!worktree.trim_ascii().is_empty())
    }

    pub fn has_remote(&self, name: &str) -> Result<bool> {
        let remotes = self.command(["remote"]).answer()?.unwrap_or_default();
        Ok(remotes.lines().any(|known| known == name))
    }

    /// The edited, staged and untracked files, from the top of the tree.
    pub fn uncommitted_files(&self) -> Result<Vec<PathBuf>> {
        Ok(self.repository().uncommitted()?.into_iter().map(|file| file.full_path).collect())
    }

    /// The branches whose names start with `prefix`: the local ones, or those last fetched.
    pub fn tips(&self, prefix: &str, remote: Option<&str>) -> Result<BTreeMap<String, Oid>> {
        match remote {
            Some(remote) => self.refs(&format!("refs/remotes/{remote}/"), prefix),
            None => self.refs("refs/heads/", prefix),
        }
    }

    /// The refs in `folder` whose names from there start with `prefix`.
    fn refs(&self, folder: &str, prefix: &str) -> Result<BTreeMap<String, Oid>> {
        let listed =
            self.command(["for-each-ref", "--format=%(objectname) %(refname)", folder]).run()?;
        let mut refs = BTreeMap::new();
        for line in String::from_utf8_lossy(&listed).lines() {
            if let Some((commit, full_name)) = line.split_once(' ')
                && let Some(name) = full_name.strip_prefix(folder)
                && name.starts_with(prefix)
            {
                refs.insert(name.to_owned(), commit.parse()?);
            }
        }
        Ok(refs)
    }

    /// Whether `ancestor` is in the history of `commit`.
    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        let command =
            self.command(["merge-base", "--is-ancestor", ancestor.as_str(), commit.as_str()]);
        Ok(command.output()?.succeeded())
    }

    /// Whether HEAD is on a branch of one of these names, here or on a remote. `None` means that
    /// there is no such branch.
    pub fn is_on(&self, names: &[&str]) -> Result<Option<bool>> {
        let patterns: Vec<String> = names
            .iter()
            .flat_map(|name| [format!("refs/heads/{name}"), format!("refs/remotes/*/{name}")])
            .collect();
        let first_ref = |filter: &[&str]| {
            self.command(["for-each-ref", "--count=1"]).args(filter).args(&patterns).run()
        };
        if first_ref(&[])?.is_empty() {
            return Ok(None);
        }
        Ok(Some(!first_ref(&["--contains", "HEAD"])?.is_empty()))
    }

    /// The contents that `commit` has for `file`, which is from the artifact root.
    pub fn read(&self, commit: &Oid, file: &Path) -> Result<Option<Vec<u8>>> {
        let object = format!("{commit}:{}", self.source.prefix.join(file).display());
        let output = self.command(["cat-file", "blob", &object]).output()?;
        Ok(if output.succeeded() { Some(output.stdout.bytes().into_owned()) } else { None })
    }

    /// The files of `commit` under the artifact root, relative to it.
    pub fn files(&self, commit: &Oid) -> Result<Vec<PathBuf>> {
        let all = self.command(["ls-tree", "-r", "-z", "--name-only", commit.as_str()]).paths()?;
        Ok(all
            .iter()
            .filter_map(|path| path.strip_prefix(&self.source.prefix).ok())
            .map(PathBuf::from)
            .collect())
    }
}
