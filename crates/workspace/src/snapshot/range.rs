//! Takes a finished change from the user's repository: a branch, a range or the working tree.

use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::{Code, Error, Oid, Result};
use tracing::debug;

use super::ignored::{INCLUDE_FILE, dependency_folders, included_files};
use super::left_out::{self, Audience, LeftOutFile};
use super::scan::{Hidden, Scan, Scanner};
use super::working_tree::WorkingTree;
use super::{attributes, setup};
use crate::files::write;
use crate::index::IndexedFolder;
use crate::listing::Listing;
use crate::repository::{Layout, Repository};
use crate::store::{BASE_REF, Store};
use crate::threads::both;

/// Which change to take, as the user has named it.
#[derive(Clone)]
pub struct Range {
    /// What to compare with. `None` stands for the default branch.
    pub base: Option<String>,
    /// The commit that holds the change. `None` stands for the working tree.
    pub head: Option<String>,
    /// Whether to compare with the base itself, and not with the merge base.
    pub exact: bool,
    /// Whether to believe the user's index about the files whose size and times are as it recorded
    /// them. No command can then run on the result, as no dependencies are looked for.
    pub quick: bool,
}

/// Both sides of a change, in the store.
pub struct Compared {
    pub base: Base,
    /// What the base was called.
    pub base_name: String,
    pub base_files: Listing,
    /// The tree with the change.
    pub tree: Oid,
    /// The commit of that tree, or `None` for a working tree that has uncommitted changes.
    pub commit: Option<Oid>,
    /// The files of the working tree that matter, and that `git status` does not show.
    pub hidden: Vec<Hidden>,
}

/// The commits at the two ends of a [`Range`].
struct RangeEnds {
    base_name: String,
    base: Oid,
    head: Oid,
}

/// Makes the store and takes both sides of `range`. The paths in `excluded` stay out of the
/// snapshot, and `matters` picks the ignored files that are worth reporting.
pub fn snapshot_range(
    store: &Store,
    range: &Range,
    excluded: &[PathBuf],
    audience: Audience,
    matters: &dyn Fn(&Path) -> bool,
) -> Result<Compared> {
    let (RangeEnds { base_name, base, head }, layout) = set_up_store(store, range, excluded)?;
    let scratch = store.scratch()?;
    let index = scratch.path().join("index");
    let folder = IndexedFolder::of_user(store, &index);
    let (base_files, (scanner, head_tree)) = both(
        || store.listing(&base),
        || {
            let scanner =
                if range.head.is_none() { Some(Scanner::new(folder, &layout.index)) } else { None };
            (scanner, store.tree_of(&head))
        },
    );
    let base_files = base_files?;
    let head_tree = head_tree?;
    let is_attributes =
        |path: &[u8], _| path.ends_with(b"/.gitattributes") || path == b".gitattributes";
    attributes::pin(store, store.read(base_files.select(is_attributes))?, None)?;

    let mut tree = head_tree.clone();
    let mut hidden = Vec::new();
    let mut left_out = Vec::new();
    if let Some(scanner) = scanner {
        let scan = scanner.scan(&base_files, matters)?;
        let index = scratch.path().join("working");
        (tree, left_out) = store_working_tree(store, range, audience, &scan, &head_tree, &index)?;
        hidden = scan.hidden;
        hidden.retain(|file| !left_out.iter().any(|other| other.full_path == file.full_path));
    }
    let mut borrowed = Vec::new();
    let mut included = Vec::new();
    if !range.quick {
        let index = scratch.path().join("tracked");
        let folder = IndexedFolder::of_user(store, &index);
        folder.git(["read-tree", tree.as_str()]).run()?;
        borrowed = dependency_folders(&folder)?;
        // The patterns are the base's, so that a change cannot ask for more of the user's files.
        if let Some((_, patterns)) =
            store.read(base_files.select(|path, _| path == INCLUDE_FILE.as_bytes()))?.first()
        {
            included = included_files(&folder, patterns, excluded, &left_out)?;
        }
    }
    let base = Base {
        head: Some(base.clone()),
        tree: if base == head { head_tree.clone() } else { store.tree_of(&base)? },
        commit: base,
        borrowed,
        left_out: left_out::describe(store, &left_out, &included),
        included,
        uncommitted: Vec::new(),
    };
    let commit = if tree == head_tree { Some(head) } else { None };
    Ok(Compared { base, base_name, base_files, tree, commit, hidden })
}

/// Creates the store, with its base and its `HEAD` at the ends of `range`.
fn set_up_store(store: &Store, range: &Range, excluded: &[PathBuf]) -> Result<(RangeEnds, Layout)> {
    let Some(repository) = store.repository() else {
        let message = format!("{} is not in a git repository", store.source.root.display());
        return Err(Error::invalid(
            message,
            "Run this in the repository whose change is to be checked.",
        ));
    };
    let (ends, layout) = both(
        || resolve(&repository, range),
        || -> Result<Layout> {
            let layout = repository.layout()?;
            setup::initialise(store, Some(&layout), excluded)?;
            Ok(layout)
        },
    );
    let ends = ends?;
    let layout = layout?;
    write(&store.dir.join(BASE_REF), format!("{}\n", ends.base))?;
    write(&store.dir.join("HEAD"), format!("{}\n", ends.head))?;
    Ok((ends, layout))
}

fn resolve(repository: &Repository, range: &Range) -> Result<RangeEnds> {
    let head = repository.resolve(range.head.as_deref().unwrap_or("HEAD"))?;
    let base_name = match &range.base {
        Some(name) => name.clone(),
        None => repository.default_branch()?,
    };
    let mut base = repository.resolve(&base_name)?;
    if !range.exact && base != head {
        let Some(merge_base) = repository.ask(["merge-base", base.as_str(), head.as_str()])? else {
            return Err(Error::new(
                Code::Git,
                format!("the change and `{base_name}` have no commit in common"),
                "In a shallow clone, run `git fetch --unshallow`. Or pass --exact-base.",
            ));
        };
        base = merge_base.parse()?;
    }
    debug!(base_name, %base, %head, "resolved the range");
    Ok(RangeEnds { base_name, base, head })
}

/// Stores the working tree through a new `index`, and returns it with what was left out.
fn store_working_tree(
    store: &Store,
    range: &Range,
    audience: Audience,
    scan: &Scan,
    head_tree: &Oid,
    index: &Path,
) -> Result<(Oid, Vec<LeftOutFile>)> {
    if range.quick && audience == Audience::ThisMachine {
        return Ok((scan.snapshot(&IndexedFolder::of_user(store, index), head_tree)?, Vec::new()));
    }
    let working = WorkingTree::read(store, index, &|_| audience == Audience::Models)?;
    Ok((working.snapshot()?, working.left_out))
}
