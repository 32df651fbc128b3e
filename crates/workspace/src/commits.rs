//! A repository's own commits, and the notes in which attestations travel.

use std::path::{Path, PathBuf};

use countersign_core::contract::Source;
use countersign_core::{Error, Oid, Result};

use crate::git::path;
use crate::source::Repository;
use crate::{Git, Store};

pub const NOTES_REF: &str = "refs/notes/countersign";

pub struct Commits {
    /// Its git directory, which is only read through this.
    objects: Store,
}

impl Commits {
    /// The repository that `dir` is in. It may be a bare one.
    pub fn open(git: Git, dir: &Path) -> Result<Self> {
        let found =
            git.user(dir).args(["rev-parse", "--absolute-git-dir"]).run().map_err(|error| {
                Error {
                    hint: "Run this in the repository that has the commit.".to_owned(),
                    ..error
                }
            })?;
        let source = Source { root: dir.to_owned(), prefix: PathBuf::new(), in_git: true };
        Ok(Self { objects: Store::open(git, path(found.trim_ascii_end()), source) })
    }

    fn repository(&self) -> Repository<'_> {
        Repository { git: &self.objects.git, root: &self.objects.source.root }
    }

    pub fn resolve(&self, name: &str) -> Result<Oid> {
        self.repository().resolve(name)
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.objects.tree_of(commit)
    }

    /// Where `commit` left the branch called `name`. After merges, that can be several places.
    pub fn fork_points(&self, name: &str, commit: &Oid) -> Result<Vec<Oid>> {
        let branch = self.resolve(name)?;
        let found =
            self.repository().ask(&["merge-base", "--all", branch.as_str(), commit.as_str()])?;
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

    pub fn note(&self, object: &Oid) -> Result<Option<String>> {
        self.repository().ask(&["notes", "--ref", NOTES_REF, "show", object.as_str()])
    }

    /// An earlier note stays in the history of the notes.
    pub fn set_note(&self, object: &Oid, text: &[u8]) -> Result<()> {
        let call = self.objects.git.user(&self.objects.source.root);
        let call =
            call.args(["notes", "--ref", NOTES_REF, "add", "-f", "-F", "-", object.as_str()]);
        self.objects.in_users_name(call)?.input(text).run().map(drop)
    }
}
