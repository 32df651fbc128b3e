//! The user's branches and remotes, for a workflow that commits to them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::contract::Source;
use countersign_core::text::list;
use countersign_core::{Code, Error, IoContext, Oid, Result};

use crate::git::{Call, index_line, path, records};
use crate::source::Repository;
use crate::{Git, Mode, Store};

/// The refs that say what we last pushed.
const PUSHED: &str = "refs/countersign/pushed/";

type Settle = fn([&str; 3]) -> Option<String>;

pub struct Branches {
    git: Git,
    source: Source,
}

impl Branches {
    pub fn new(git: Git, source: Source) -> Self {
        Self { git, source }
    }

    pub(crate) fn repository(&self) -> Repository<'_> {
        Repository { git: &self.git, root: &self.source.root }
    }

    pub(crate) fn call<const N: usize>(&self, args: [&str; N]) -> Call {
        self.git.user(&self.source.root).args(args)
    }

    pub(crate) fn online(&self) -> Call {
        self.git.online(&self.source.root)
    }

    /// Refuses amid a merge, a rebase or the like.
    pub fn refuse_unfinished_operation(&self) -> Result<()> {
        crate::refuse_unfinished_operation(&self.git, &self.source)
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
    pub fn uncommitted_files(&self) -> Result<Vec<PathBuf>> {
        let status = self.call(["status", "--porcelain", "-z", "-uall", "--no-renames"]).run()?;
        Ok(records(&status).filter_map(|record| record.get(3..)).map(path).collect())
    }

    /// The branches whose names start with `prefix`: the local ones, or those last fetched.
    pub fn tips(&self, prefix: &str, remote: Option<&str>) -> Result<BTreeMap<String, Oid>> {
        let folder =
            remote.map_or("refs/heads/".to_owned(), |remote| format!("refs/remotes/{remote}/"));
        self.refs(&folder, prefix)
    }

    pub(crate) fn refs(&self, folder: &str, prefix: &str) -> Result<BTreeMap<String, Oid>> {
        let listed =
            self.call(["for-each-ref", "--format=%(objectname) %(refname)", folder]).run()?;
        let listed = String::from_utf8_lossy(&listed);
        let tips = listed.lines().filter_map(|line| {
            let (commit, name) = line.split_once(' ')?;
            Some((
                name.strip_prefix(folder).filter(|name| name.starts_with(prefix))?.to_owned(),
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

    /// A commit that contains both: one of the two, or else a merge that no branch has yet. A
    /// conflict in one `file` can be settled, given its text in the base, in ours and in theirs.
    pub fn join(&self, ours: &Oid, theirs: &Oid, (file, settle): (&Path, Settle)) -> Result<Oid> {
        for (commit, other) in [(ours, theirs), (theirs, ours)] {
            if self.contains(commit, other)? {
                return Ok(commit.clone());
            }
        }
        let merge = self.call(["merge-tree", "--write-tree", "--name-only", "-z", "--no-messages"]);
        let merged = merge.args([ours.as_str(), theirs.as_str()]).attempt()?;
        let said = merged.stdout.bytes();
        let mut said = records(&said);
        let tree = said.next().and_then(|tree| str::from_utf8(tree).ok()?.parse::<Oid>().ok());
        let mut tree = tree.ok_or_else(|| {
            let message = format!("git cannot merge them: {}", merged.stderr.text().trim());
            Error::new(Code::Git, message, "This takes git 2.38, and a clone that is not shallow.")
        })?;
        if !merged.succeeded() {
            let (conflicts, full_path): (Vec<_>, _) =
                (said.map(path).collect(), self.source.prefix.join(file));
            let base = self.call(["merge-base", ours.as_str(), theirs.as_str()]).oid()?;
            let text = |commit| String::from_utf8(self.read(commit, file).ok()??).ok();
            let settled = || settle([&text(&base)?, &text(ours)?, &text(theirs)?]);
            let settled =
                (conflicts == [&*full_path]).then(settled).flatten().ok_or_else(|| {
                    let message = format!(
                        "they conflict in {}",
                        list(conflicts.iter().map(|it| it.display()), 10)
                    );
                    Error::new(Code::Conflict, message, "Merge that branch yourself, or delete it.")
                })?;
            tree = self.with_file(&tree, &full_path, settled)?;
        }
        let commit = self.call([
            "commit-tree",
            "--no-gpg-sign",
            tree.as_str(),
            "-p",
            ours.as_str(),
            "-p",
            theirs.as_str(),
        ]);
        let names = Store::open(self.git.clone(), PathBuf::new(), self.source.clone());
        let commit = commit.input("chore: bring the loop's branch up to date\n");
        let commit = names.in_users_name(commit)?.oid()?;
        self.repository().note_own_commit(&commit).map(|()| commit)
    }

    fn with_file(&self, tree: &Oid, full_path: &Path, text: String) -> Result<Oid> {
        let scratch = tempfile::tempdir().at("create a folder in", &std::env::temp_dir())?;
        let blob = self.call(["hash-object", "-w", "--no-filters", "--stdin"]).input(text).oid()?;
        let apart = |call: Call| call.env("GIT_INDEX_FILE", scratch.path().join("index"));
        apart(self.call(["read-tree", tree.as_str()])).run()?;
        let line = index_line(Mode::File.octal(), blob.as_str(), full_path);
        apart(self.call(["update-index", "-z", "--index-info"])).paths([line]).run()?;
        apart(self.call(["write-tree"])).oid()
    }

    /// Whether HEAD is on a branch of one of these names, here or on a remote. `None` if there is
    /// no such branch.
    pub fn is_on(&self, names: &[&str]) -> Result<Option<bool>> {
        let any = |filter: &[&str]| {
            let patterns = names
                .iter()
                .flat_map(|it| [format!("refs/heads/{it}"), format!("refs/remotes/*/{it}")]);
            let found = self.call(["for-each-ref", "--count=1"]).args(filter).args(patterns).run();
            found.map(|found| !found.is_empty())
        };
        any(&[])?.then(|| any(&["--contains", "HEAD"])).transpose()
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

    /// The files of `commit` that are within the artifact root, and from there.
    pub fn files(&self, commit: &Oid) -> Result<Vec<PathBuf>> {
        let all = self.call(["ls-tree", "-r", "-z", "--name-only", commit.as_str()]).list()?;
        Ok(all
            .iter()
            .filter_map(|it| Some(it.strip_prefix(&self.source.prefix).ok()?.into()))
            .collect())
    }

    pub fn fetch(&self, remote: &str, prefix: &str) -> Result<()> {
        let branches = format!("+refs/heads/{prefix}*:refs/remotes/{remote}/{prefix}*");
        self.online()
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
        let push = self.online().args([
            "push",
            "-q",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--",
            remote,
        ]);
        push.args([format!("{commit}:refs/heads/{branch}")]).run()?;
        self.call(["update-ref", &format!("{PUSHED}{remote}/{branch}"), commit.as_str()])
            .run()
            .map(drop)
    }

    /// Where someone has taken what we pushed off the remote, the local branch follows, so that
    /// it is not pushed again. Gives each such branch, with the ref that keeps what it had.
    pub fn follow_withdrawals(&self, remote: &str, prefix: &str) -> Result<Vec<(String, String)>> {
        let (local, theirs) = (self.tips(prefix, None)?, self.tips(prefix, Some(remote))?);
        let mut followed = Vec::new();
        for (branch, pushed) in self.refs(&format!("{PUSHED}{remote}/"), prefix)? {
            let now = theirs.get(&branch);
            if now.map_or(Ok(false), |now| self.contains(now, &pushed))?
                || self.is_checked_out(&branch)?
            {
                continue;
            }
            let mut orders = format!("delete {PUSHED}{remote}/{branch}\n");
            if let Some(tip) = local.get(&branch) {
                let kept = format!("refs/countersign/withdrawn/{}", tip.short());
                orders += &format!("update {kept} {tip}\n");
                orders += &match now {
                    Some(now) => format!("update refs/heads/{branch} {now} {tip}\n"),
                    None => format!("delete refs/heads/{branch} {tip}\n"),
                };
                followed.push((branch, kept));
            }
            self.call(["update-ref", "--stdin"]).input(orders).run()?;
        }
        Ok(followed)
    }
}
