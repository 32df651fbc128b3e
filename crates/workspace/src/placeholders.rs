//! Expands a tree's placeholders for a copy, and collapses them again for a snapshot.
//!
//! A tree holds only a commit's id for a submodule, and only a pointer for an LFS file. A copy holds
//! an ordinary tree with their contents in place, so that resetting by difference and the `hashes`
//! gate cover those too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::{Oid, Result};
use tracing::debug;

use crate::entry::{Entry, Mode, is_submodule};
use crate::files::write;
use crate::git::{fields, records};
use crate::lfs::{Author, Pointer};
use crate::sparse::AbsentPaths;
use crate::store::{BASE_REF, EXPANDED_FOLDER, EXPANDED_IDS_FOLDER, Store};

/// Which placeholders to expand.
#[derive(Clone, Copy, PartialEq)]
enum Placeholders {
    All,
    /// A submodule's own LFS files stay pointers, as its objects are not known.
    OnlySubmodules,
}

/// `tree` as a copy holds it: without what a sparse checkout lacks, and with the contents of its
/// submodules and LFS files. What is not on this machine stays a placeholder.
pub(crate) fn expand(store: &Store, tree: &Oid) -> Result<Oid> {
    let present = AbsentPaths::of(store).remove_from(store, tree)?;
    store.fetch_files(&[&present], |_| true)?;
    if !store.has_placeholders() {
        return Ok(present);
    }
    expand_some(store, &present, Placeholders::All)
}

fn expand_some(store: &Store, tree: &Oid, which: Placeholders) -> Result<Oid> {
    let listing = store.git(["ls-tree", "-r", "-z", "-l", tree.as_str()]).run()?;
    let mut edits = Vec::new();
    let mut possible_pointers = BTreeMap::new();
    for (words, path) in records(&listing).map(fields) {
        let [mode, _, oid, size] = words[..] else { continue };
        let Some(entry) = Entry::parse(mode, oid) else { continue };
        if entry.mode == Mode::Submodule {
            let Ok(inner) = store.tree_of(&entry.oid) else {
                debug!(path = %path.display(), "a submodule stays empty, as its commit is not here");
                continue;
            };
            let oid = expand_some(store, &inner, Placeholders::OnlySubmodules)?;
            edits.push((path, Some(Entry { mode: Mode::Folder, oid })));
        } else if which == Placeholders::All
            && entry.mode.is_file()
            && size.parse().is_ok_and(|size| Pointer::LENGTHS.contains(&size))
        {
            possible_pointers.insert(path, entry);
        }
    }
    let in_lfs = store.lfs().tracked(possible_pointers.keys())?;
    possible_pointers.retain(|path, _| in_lfs.contains(path));
    let blobs = store.blobs(possible_pointers.values().map(|entry| &entry.oid), usize::MAX)?;
    for (path, entry) in possible_pointers {
        let Some(pointer) = blobs.get(&entry.oid).and_then(|bytes| Pointer::parse(bytes)) else {
            continue;
        };
        let Some(file) = store.lfs().find(&pointer) else {
            debug!(path = %path.display(), "an LFS file stays a pointer, as its contents are not here");
            continue;
        };
        edits.push((path, Some(Entry { oid: expanded_blob(store, &file, &pointer)?, ..entry })));
    }
    store.edited(tree, edits)
}

/// A git object with the contents of `pointer`, which are in `file`. It is made only once.
fn expanded_blob(store: &Store, file: &Path, pointer: &Pointer) -> Result<Oid> {
    let objects = store.dir.join(EXPANDED_FOLDER);
    let id_file = objects.join(EXPANDED_IDS_FOLDER).join(pointer.sha256.as_str());
    if let Some(oid) = fs::read_to_string(&id_file).ok().and_then(|text| text.parse().ok()) {
        return Ok(oid);
    }
    let command =
        store.git(["-c", "core.compression=0", "hash-object", "-w", "--no-filters", "--"]);
    let oid = command.args([file]).env("GIT_OBJECT_DIRECTORY", objects).oid()?;
    write(&id_file, oid.as_str())?;
    Ok(oid)
}

/// `tree`, with the changes that turned its `expanded` form into `now`. The folder `dir` holds `now`.
pub(crate) fn collapse(
    store: &Store,
    tree: &Oid,
    expanded: &Oid,
    now: &Oid,
    dir: &Path,
) -> Result<Oid> {
    let changes = store.changed(expanded, now)?;
    let in_lfs = store.lfs().tracked(changes.iter().map(|change| &change.full_path))?;
    let placeholders = store.changed(expanded, tree)?.into_iter();
    let submodules: BTreeSet<PathBuf> = placeholders
        .filter(|change| is_submodule(&change.new))
        .map(|change| change.full_path)
        .collect();
    let mut edits = Vec::new();
    let mut edited_submodules = BTreeSet::new();
    for change in changes {
        let path = change.full_path;
        if let Some(submodule) = path.ancestors().skip(1).find_map(|above| submodules.get(above)) {
            edited_submodules.insert(submodule);
        } else if let Some(entry) = &change.new
            && entry.mode.is_file()
            && in_lfs.contains(&path)
        {
            let pointer = store.lfs().add(&dir.join(&path), Author::Worker)?;
            edits.push((path, Some(store.add_blob(pointer, entry.mode)?)));
        } else {
            edits.push((path, change.new));
        }
    }
    // An edited submodule gets a commit, so that the work is kept and the gates see it.
    for submodule in edited_submodules {
        let record =
            store.git(["ls-tree", "-z", "-d", now.as_str(), "--"]).args([submodule]).run()?;
        let entry = match fields(&record).0.get(2) {
            Some(files) => Some(Entry {
                mode: Mode::Submodule,
                oid: submodule_commit(store, submodule, &files.parse()?)?,
            }),
            None => None,
        };
        edits.push((submodule.clone(), entry));
    }
    store.edited(tree, edits)
}

/// A commit of `submodule` that holds `files`: the base's own if the submodule has been put back,
/// or else a new one.
fn submodule_commit(store: &Store, submodule: &Path, files: &Oid) -> Result<Oid> {
    let record = store.git(["ls-tree", "-z", BASE_REF, "--"]).args([submodule]).run()?;
    if let Some(Ok(original)) = fields(&record).0.get(2).map(|oid| oid.parse::<Oid>())
        && let Ok(tree) = store.tree_of(&original)
        && expand_some(store, &tree, Placeholders::OnlySubmodules).is_ok_and(|tree| tree == *files)
    {
        return Ok(original);
    }
    let commit = reproducible_commit(store, files, None)?;
    store.set_ref(&format!("refs/submodules/{commit}"), &commit)?;
    Ok(commit)
}

/// A commit of an expanded `tree` that has the same id whenever it is made.
pub(crate) fn reproducible_commit(store: &Store, tree: &Oid, parent: Option<&Oid>) -> Result<Oid> {
    let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
    let who = "Countersign <countersign@localhost> 0 +0000";
    let text = format!(
        "tree {tree}\n{parent}author {who}\ncommitter {who}\n\nThe files as this copy has them\n"
    );
    store.git(["hash-object", "-w", "-t", "commit", "--stdin"]).input(text).oid()
}
