//! A repository's own commits, and the notes in which attestations travel.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::contract::ProjectLocation;
use countersign_core::{Error, Oid, Result};

use crate::git::{Git, path};
use crate::repository::Repository;
use crate::store::Store;

/// The ref under which attestations are kept as notes.
pub const NOTES_REF: &str = "refs/notes/countersign";

/// How far back an audit's base is looked for.
const MAX_ANCESTORS: &str = "--max-count=10000";

/// The history of any repository, in which attestations are checked and added.
pub struct Commits {
    /// The repository's git directory, which is only read through this.
    objects: Store,
}

impl Commits {
    /// The repository that `dir` is in. It may be a bare one.
    pub fn open(git: Git, dir: &Path) -> Result<Self> {
        let git_dir = git.user(dir).args(["rev-parse", "--absolute-git-dir"]).run();
        let hint = "Run this in the repository that has the commit.".to_owned();
        let git_dir = git_dir.map_err(|error| Error { hint, ..error })?;
        let source = ProjectLocation { root: dir.to_owned(), prefix: PathBuf::new(), in_git: true };
        Ok(Self { objects: Store::open(git, path(git_dir.trim_ascii_end()), source) })
    }

    fn repository(&self) -> Repository<'_> {
        Repository::at(&self.objects.git, &self.objects.source.root)
    }

    /// The commit that the user calls `name`.
    pub fn resolve(&self, name: &str) -> Result<Oid> {
        self.repository().resolve(name)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.objects.tree_of(commit)
    }

    /// The branch that `check` compares with when it is given no base. `None` if there is none.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let name = self.repository().default_branch()?;
        Ok(if name == "HEAD" { None } else { Some(name) })
    }

    /// The latest commits that `commit` descends from, each with its tree.
    pub fn ancestors(&self, commit: &Oid) -> Result<Vec<(Oid, Oid)>> {
        let parents = format!("{commit}^@");
        let listed =
            self.repository().ask(["rev-list", MAX_ANCESTORS, "--format=%H %T", &parents])?;
        let mut ancestors = Vec::new();
        for line in listed.iter().flat_map(|text| text.lines()) {
            if let Some((commit, tree)) = line.split_once(' ')
                && commit != "commit"
            {
                ancestors.push((commit.parse()?, tree.parse()?));
            }
        }
        Ok(ancestors)
    }

    /// Where `branch` stood just before a merge commit brought `commit` into it. `None` if `commit`
    /// is one of the branch's own, as it is after a fast-forward.
    pub fn tip_before_merge(&self, branch: &Oid, commit: &Oid) -> Result<Option<Oid>> {
        let range = format!("{commit}..{branch}");
        let list = |option| self.repository().ask(["rev-list", option, "--parents", &range]);
        let descendants = list("--ancestry-path")?.unwrap_or_default();
        let descendants: BTreeSet<&str> = descendants.lines().collect();
        let own = list("--first-parent")?.unwrap_or_default();
        let earliest = own.lines().rfind(|line| descendants.contains(line));
        match earliest.and_then(|line| line.split(' ').nth(1)) {
            Some(first_parent) if first_parent != commit.as_str() => {
                Ok(Some(first_parent.parse()?))
            }
            _ => Ok(None),
        }
    }

    /// Where `commit` left `branch`, which is called `name`. After merges, that can be several places.
    pub fn fork_points(&self, name: &str, branch: &Oid, commit: &Oid) -> Result<Vec<Oid>> {
        let found =
            self.repository().ask(["merge-base", "--all", branch.as_str(), commit.as_str()])?;
        let found = found.ok_or_else(|| {
            let message = format!("the commit and `{name}` have no commit in common");
            Error::invalid(message, "In a shallow clone, run `git fetch --unshallow`.")
        })?;
        found.lines().map(str::parse).collect()
    }

    /// The files of `tree` that `wanted` picks by their path from the top, with their contents.
    pub fn files(
        &self,
        tree: &Oid,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<(PathBuf, Vec<u8>)>> {
        let listing = self.objects.listing(tree)?;
        self.objects.read(listing.select(|path, _| wanted(&String::from_utf8_lossy(path))))
    }

    /// The note that `object` has under [`NOTES_REF`].
    pub fn note(&self, object: &Oid) -> Result<Option<String>> {
        self.repository().ask(["notes", "--ref", NOTES_REF, "show", object.as_str()])
    }

    /// Sets the note of `object`. An earlier note stays in the history of the notes.
    pub fn set_note(&self, object: &Oid, text: &[u8]) -> Result<()> {
        let repository = self.repository();
        let command = repository.command([
            "notes",
            "--ref",
            NOTES_REF,
            "add",
            "-f",
            "-F",
            "-",
            object.as_str(),
        ]);
        repository.in_users_name(command)?.input(text).run()?;
        Ok(())
    }
}
