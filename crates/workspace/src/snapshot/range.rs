//! Takes a finished change from the user's repository: a branch, a range or the working tree.

use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::left_out::LeftOutReason;
use countersign_core::{Code, Error, Oid, Result};
use tracing::debug;

use super::ignored::{INCLUDE_FILE, IgnoredListing, included_files};
use super::left_out::{self, Audience, LeftOutFile};
use super::scan::{Hidden, Scan, Scanner};
use super::working_tree::WorkingTree;
use super::{attributes, history, setup};
use crate::files::write;
use crate::index::IndexedFolder;
use crate::listing::Listing;
use crate::repository::{Layout, Repository};
use crate::sparse::{self, AbsentPaths};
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
    store.fetch_trees(&[&base, &head])?;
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
    store.fetch_files(&[&base], |file| file.ends_with(".gitattributes"))?;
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
    if !range.quick || store.is_partial() {
        sparse::record(store, &base, &tree)?;
        let absent = AbsentPaths::of(store);
        store.fetch_files(&[&base, &tree], |file| !absent.covers(file))?;
    }
    let mut borrowed = Vec::new();
    let mut included = Vec::new();
    if !range.quick {
        let repository = Repository::at(&store.git, &store.source.root);
        history::record(store, &repository)?;
        let index = scratch.path().join("tracked");
        let folder = IndexedFolder::of_user(store, &index);
        folder.git(["read-tree", tree.as_str()]).run()?;
        let ignored = IgnoredListing::of(&folder)?;
        borrowed = ignored.dependency_folders(&store.source.root);
        let checkout_tree = match (&range.head, repository.head()?) {
            (Some(_), Some(checked_out)) => store.tree_of(&checked_out)?,
            _ => tree.clone(),
        };
        ignored.record(&folder, &base, &checkout_tree, &left_out)?;
        if let Some(patterns) = include_patterns(store, &base_files, &head)? {
            included = included_files(&folder, &patterns, excluded, &left_out)?;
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

/// The text of the `.worktreeinclude` that counts for the change that ends at the commit `head`.
///
/// A committed one is the base's, so that a change cannot ask for more of the user's files. The one
/// in the user's checkout counts if it is their own: if neither `head` nor the commit that is
/// checked out has it so.
fn include_patterns(store: &Store, base_files: &Listing, head: &Oid) -> Result<Option<Vec<u8>>> {
    let repository = Repository::at(&store.git, &store.source.root);
    if let Ok(own) = std::fs::read(store.source.root.join(INCLUDE_FILE)) {
        let own_id = repository.command(["hash-object", "--", INCLUDE_FILE]).answer()?;
        let id_in =
            |commit: &str| repository.ask(["rev-parse", &format!("{commit}:{INCLUDE_FILE}")]);
        if own_id != id_in("HEAD")? && own_id != id_in(head.as_str())? {
            return Ok(Some(own));
        }
    }
    let committed = base_files.select(|path, _| path == INCLUDE_FILE.as_bytes());
    Ok(store.read(committed)?.pop().map(|(_, patterns)| patterns))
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
        let tree = scan.snapshot(&IndexedFolder::of_user(store, index), head_tree)?;
        let left_out = |full_path| LeftOutFile { full_path, reason: LeftOutReason::Large };
        return Ok((tree, scan.large.iter().cloned().map(left_out).collect()));
    }
    let mut working = WorkingTree::read(store, index, &|_| audience == Audience::Models)?;
    let is_large = |file: &mut PathBuf| left_out::is_large_data(&store.source.root, file);
    let large: Vec<PathBuf> = working.untracked.extract_if(.., is_large).collect();
    working.leave_out(large, LeftOutReason::Large);
    Ok((working.snapshot()?, working.left_out))
}
