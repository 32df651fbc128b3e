//! Fetches what a partial clone lacks of the trees that are to be tested.
//!
//! The objects come from the user's own remote, as they would for `git checkout`. They go into the
//! store, so the user's repository is not written.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::{Error, Oid, Result};

use crate::entry::Mode;
use crate::git::path;
use crate::repository::Repository;
use crate::store::Store;

/// The store has this file if the user's repository is a partial clone.
pub(crate) const PARTIAL_FILE: &str = "partial";

impl Store {
    /// Whether objects can be missing. Those of files outside a sparse checkout stay so.
    pub(crate) fn is_partial(&self) -> bool {
        self.dir.join(PARTIAL_FILE).exists()
    }

    /// Fetches the trees of `commits`, which a clone with `--filter=tree:0` lacks.
    pub(crate) fn fetch_trees(&self, commits: &[&Oid]) -> Result<()> {
        if !self.is_partial() {
            return Ok(());
        }
        let missing = self.missing_objects(commits, "--filter=blob:none")?;
        self.fetch(&missing)
    }

    /// Fetches the contents of those files in `trees` that `is_wanted` picks.
    pub(crate) fn fetch_files(
        &self,
        trees: &[&Oid],
        is_wanted: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        if !self.is_partial() {
            return Ok(());
        }
        let missing = self.missing_objects(trees, "--no-filter")?;
        let mut wanted = BTreeSet::new();
        for tree in trees {
            for (_, entry) in self.listing(tree)?.select(|file, _| is_wanted(&path(file))) {
                if entry.mode != Mode::Submodule && missing.contains(entry.oid.as_str()) {
                    wanted.insert(entry.oid.to_string());
                }
            }
        }
        self.fetch(&wanted)
    }

    /// The ids of the objects that `tops` have and the store lacks.
    fn missing_objects(&self, tops: &[&Oid], filter: &str) -> Result<BTreeSet<String>> {
        let list = self.git(["rev-list", "--objects", "--no-walk", "--missing=print", filter]);
        let printed = list.args(["--quiet"]).args(tops.iter().map(|top| top.as_str())).run()?;
        let printed = String::from_utf8_lossy(&printed);
        Ok(printed.lines().filter_map(|line| line.strip_prefix('?')).map(String::from).collect())
    }

    fn fetch(&self, objects: &BTreeSet<String>) -> Result<()> {
        if objects.is_empty() {
            return Ok(());
        }
        let remote = promisor_remote(&Repository::at(&self.git, &self.source.root))?;
        let settings = ["-c", "fetch.negotiationAlgorithm=noop", "-c", "core.hooksPath=/dev/null"];
        let options = [
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-write-commit-graph",
            "--recurse-submodules=no",
            "--filter=blob:none",
            "--stdin",
        ];
        let fetch = self.git.online(&self.source.root).args(settings).args(["fetch"]).args(options);
        let ids: String = objects.iter().map(|id| format!("{id}\n")).collect();
        let fetch =
            fetch.args(["--", &remote]).env("GIT_OBJECT_DIRECTORY", self.dir.join("objects"));
        match fetch.input(ids).run() {
            Ok(_) => Ok(()),
            Err(error) => Err(Error {
                hint: format!("Try again when `git fetch {remote}` works."),
                ..error.within("this partial clone lacks files of the commits to be tested")
            }),
        }
    }
}

/// The remote that has promised the missing objects.
fn promisor_remote(repository: &Repository) -> Result<String> {
    if let Some(remote) = repository.config("extensions.partialClone")? {
        return Ok(remote);
    }
    let keys = repository.ask(["config", "--get-regexp", r"^remote\..*\.promisor$", "true"])?;
    let keys = keys.unwrap_or_default();
    let mut names = keys
        .lines()
        .filter_map(|line| line.strip_prefix("remote.")?.strip_suffix(".promisor true"));
    Ok(names.next().unwrap_or("origin").to_owned())
}
