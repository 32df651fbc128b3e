//! The user's branches and remotes, for a workflow that commits to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::contract::Source;
use countersign_core::{Code, Error, Oid, Result};

use crate::git::{Call, path, records};
use crate::source::Repository;
use crate::{Git, Store};

pub struct Branches {
    git: Git,
    source: Source,
}

impl Branches {
    pub fn new(git: Git, source: Source) -> Self {
        Self { git, source }
    }

    fn repository(&self) -> Repository<'_> {
        Repository { git: &self.git, root: &self.source.root }
    }

    fn call<const N: usize>(&self, args: [&str; N]) -> Call {
        self.git.user(&self.source.root).args(args)
    }

    pub fn head(&self) -> Result<Oid> {
        self.repository().resolve("HEAD")
    }

    /// `None` if no branch is checked out.
    pub fn current(&self) -> Result<Option<String>> {
        self.call(["symbolic-ref", "-q", "--short", "HEAD"]).answer()
    }

    pub fn is_valid(&self, branch: &str) -> Result<bool> {
        Ok(self.call(["check-ref-format", &format!("refs/heads/{branch}")]).answer()?.is_some())
    }

    pub fn is_checked_out(&self, branch: &str) -> Result<bool> {
        Ok(!self
            .call(["for-each-ref", "--format=%(worktreepath)", &format!("refs/heads/{branch}")])
            .run()?
            .trim_ascii()
            .is_empty())
    }

    pub fn has_remote(&self, name: &str) -> Result<bool> {
        Ok(self
            .call(["remote"])
            .answer()?
            .is_some_and(|all| all.lines().any(|known| known == name)))
    }

    /// The edited, staged and untracked files, from the top.
    pub fn dirt(&self) -> Result<Vec<PathBuf>> {
        let status = self.call(["status", "--porcelain", "-z", "-uall", "--no-renames"]).run()?;
        Ok(records(&status).filter_map(|record| record.get(3..)).map(path).collect())
    }

    /// The branches whose names start with `prefix`: the local ones, or those last fetched.
    pub fn tips(&self, prefix: &str, remote: Option<&str>) -> Result<BTreeMap<String, Oid>> {
        let folder =
            remote.map_or("refs/heads/".to_owned(), |remote| format!("refs/remotes/{remote}/"));
        let listed =
            self.call(["for-each-ref", "--format=%(objectname) %(refname)", &folder]).run()?;
        let listed = String::from_utf8_lossy(&listed);
        let tips = listed.lines().filter_map(|line| {
            let (commit, name) = line.split_once(' ')?;
            Some((
                name.strip_prefix(&folder).filter(|name| name.starts_with(prefix))?.to_owned(),
                commit.parse().ok()?,
            ))
        });
        Ok(tips.collect())
    }

    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        Ok(self
            .call(["merge-base", "--is-ancestor", ancestor.as_str(), commit.as_str()])
            .answer()?
            .is_some())
    }

    /// A commit that contains both: one of the two, or else a merge that no branch has yet.
    pub fn join(&self, ours: &Oid, theirs: &Oid) -> Result<Oid> {
        for (commit, other) in [(ours, theirs), (theirs, ours)] {
            if self.contains(commit, other)? {
                return Ok(commit.clone());
            }
        }
        let merged = self
            .call(["merge-tree", "--write-tree", "--name-only", ours.as_str(), theirs.as_str()])
            .attempt()?;
        let said = merged.stdout.text() + &merged.stderr.text();
        if !merged.succeeded() {
            let why = said
                .lines()
                .find(|line| line.starts_with("CONFLICT"))
                .or(said.lines().next())
                .unwrap_or_default();
            let message =
                format!("{} and {} cannot be merged: {why}", ours.short(), theirs.short());
            return Err(Error::new(
                Code::Conflict,
                message,
                "Merge or delete the loop's branch. This takes git 2.38, and a clone that is not shallow.",
            ));
        }
        let commit = self.call([
            "commit-tree",
            "--no-gpg-sign",
            said.lines().next().unwrap_or_default(),
            "-p",
            ours.as_str(),
            "-p",
            theirs.as_str(),
        ]);
        let names = Store::open(self.git.clone(), PathBuf::new(), self.source.clone());
        names.in_users_name(commit.input("chore: bring the loop's branch up to date\n"))?.oid()
    }

    /// `file` is from the artifact root.
    pub fn read(&self, commit: &Oid, file: &Path) -> Result<Option<Vec<u8>>> {
        let output = self
            .call([
                "cat-file",
                "blob",
                &format!("{commit}:{}", self.source.prefix.join(file).display()),
            ])
            .attempt()?;
        Ok(output.succeeded().then(|| output.stdout.bytes().into_owned()))
    }

    pub fn fetch(&self, remote: &str, prefix: &str) -> Result<()> {
        let branches = format!("+refs/heads/{prefix}*:refs/remotes/{remote}/{prefix}*");
        self.git
            .online(&self.source.root)
            .args([
                "fetch",
                "-q",
                "--prune",
                "--no-tags",
                "--no-write-fetch-head",
                "--",
                remote,
                &branches,
            ])
            .run()
            .map(drop)
    }

    /// Never with force, and nothing but this commit to this branch.
    pub fn push(&self, remote: &str, branch: &str, commit: &Oid) -> Result<()> {
        let push = self.git.online(&self.source.root).args([
            "push",
            "-q",
            "--no-follow-tags",
            "--",
            remote,
        ]);
        push.args([format!("{commit}:refs/heads/{branch}")]).run().map(drop)
    }
}
