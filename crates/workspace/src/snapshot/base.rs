//! Takes the user's working tree as the base of a run, and again for a worker who edits in place.

use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::left_out::LeftOut;
use countersign_core::text::list;
use countersign_core::{Oid, Result};

use super::ignored::{INCLUDE_FILE, IgnoredListing, included_files};
use super::left_out::{self, Audience};
use super::working_tree::WorkingTree;
use super::{attributes, history, setup};
use crate::entry::Mode;
use crate::repository::{Layout, Repository};
use crate::sparse;
use crate::store::{BASE_REF, Store};

/// The user's working tree as a run found it.
pub struct BaseSnapshot {
    pub base: Base,
    /// Files that git does not track, and that the models will see.
    pub untracked: Vec<PathBuf>,
    /// What the user should know about the copies.
    pub warnings: Vec<String>,
}

/// The user's working tree, as far as models may see it.
pub struct Snapshot {
    pub tree: Oid,
    pub left_out: Vec<LeftOut>,
}

impl Store {
    /// Makes the store and takes the base. `excluded` are paths that must stay out of every
    /// snapshot, should they lie in the working tree.
    pub fn create(&self, excluded: &[PathBuf], audience: Audience) -> Result<BaseSnapshot> {
        let repository = self.repository();
        let layout = repository.as_ref().map(Repository::layout).transpose()?;
        let mut warnings = setup::initialise(self, layout.as_ref(), excluded)?;
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let working = WorkingTree::read(self, &index, &|_| audience == Audience::Models)?;
        left_out::record_state(self, &working.left_out)?;
        pin_attributes(self, &working, layout.as_ref())?;
        let tree = working.snapshot()?;

        sparse::record(self, &tree, &tree)?;
        if let Some(repository) = &repository {
            history::record(self, repository)?;
        }

        let head = repository.as_ref().map(Repository::head).transpose()?.flatten();
        let commit = match &head {
            Some(head) if self.tree_of(head)? == tree => head.clone(),
            _ => self.commit(&tree, head.as_ref(), "Uncommitted changes at the start of a run")?,
        };
        self.set_ref(BASE_REF, &commit)?;
        self.git(["symbolic-ref", "HEAD", BASE_REF]).run()?;

        let ignored = IgnoredListing::of(&working.folder)?;
        let borrowed = ignored.dependency_folders(&self.source.root);
        ignored.record(&working.folder, &tree, &tree, &working.left_out)?;
        let included = match fs::read(self.source.root.join(INCLUDE_FILE)) {
            Ok(patterns) => {
                included_files(&working.folder, &patterns, excluded, &working.left_out)?
            }
            Err(_) => Vec::new(),
        };
        let left_out = left_out::describe(self, &working.left_out, &included);
        let uncommitted = uncommitted_files(self, head.as_ref(), &commit)?;
        let base = Base { head, commit, tree, borrowed, included, left_out, uncommitted };
        self.copy_objects(&base.commit, &base)?;
        if !working.filtered.is_empty() {
            let files = list(working.filtered.iter().map(|file| file.display()), 10);
            warnings.push(format!(
                "These have a git filter, and are taken as git last stored them: {files}"
            ));
        }
        Ok(BaseSnapshot { base, untracked: working.untracked, warnings })
    }
}

/// Pins the attributes that the working tree and the repository have now.
fn pin_attributes(store: &Store, working: &WorkingTree, layout: Option<&Layout>) -> Result<()> {
    let tracked = working.folder.git(["ls-files", "-z"]).paths()?;
    let mut files = Vec::new();
    for path in tracked.iter().chain(&working.untracked) {
        if path.ends_with(".gitattributes")
            && let Ok(bytes) = fs::read(store.source.root.join(path))
        {
            files.push((path.clone(), bytes));
        }
    }
    let local = layout.and_then(|layout| fs::read(layout.info.join("attributes")).ok());
    attributes::pin(store, files, local)
}

/// The files in which the base `commit` differs from the user's `head`.
fn uncommitted_files(store: &Store, head: Option<&Oid>, commit: &Oid) -> Result<Vec<String>> {
    let files = match head {
        Some(head) if head == commit => Vec::new(),
        Some(head) => {
            store.changed(head, commit)?.into_iter().map(|change| change.full_path).collect()
        }
        None if store.source.in_git => store.files(commit)?,
        None => Vec::new(),
    };
    Ok(files.iter().map(|file| store.relative(file).display().to_string()).collect())
}

/// Makes `commit` the base instead, with `contents` in the file at `path` from the artifact root.
/// A loop ticks its backlog in this way, so that the edit is tested and signed with the rest.
pub fn rebase_with_file(
    store: &Store,
    base: Base,
    commit: &Oid,
    path: &Path,
    contents: &str,
) -> Result<Base> {
    let tree = store.tree_of(commit)?;
    let mode = store.entry(&tree, path)?.map_or(Mode::File, |entry| entry.mode);
    let file = store.add_blob(contents, mode)?;
    let tree = store.edited(&tree, vec![(store.source.prefix.join(path), Some(file))])?;
    let base = Base {
        head: Some(commit.clone()),
        commit: store.commit(&tree, Some(commit), "Tick the entry")?,
        tree,
        uncommitted: Vec::new(),
        ..base
    };
    store.set_ref(BASE_REF, &base.commit)?;
    store.copy_objects(&base.commit, &base)?;
    Ok(base)
}

/// The user's working tree as it stands now, with the work of a worker who edits in place.
///
/// Refuses if some of that work would have to be left out: the gates could not judge it.
pub fn snapshot_working_tree(store: &Store, base: &Base) -> Result<Snapshot> {
    let scratch = store.scratch()?;
    let index = scratch.path().join("index");
    let working = WorkingTree::read(store, &index, &|_| true)?;
    left_out::refuse_new_work(store, base, &working.left_out)?;
    Ok(Snapshot {
        tree: working.snapshot()?,
        left_out: left_out::describe(store, &working.left_out, &base.included),
    })
}
