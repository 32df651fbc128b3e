//! Decides what each changed file is to hold. Nothing here writes to the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::{Digest, Oid, Result};
use tracing::debug;

use super::step::stamp_in;
use crate::changes::Change;
use crate::entry::{Entry, is_submodule};
use crate::files::write;
use crate::git::{path, records};
use crate::snapshot::working_tree::WorkingTree;
use crate::store::Store;
use crate::unfinished::{APPLY_FOLDER, APPLY_LOCK};

/// One path that is to change.
pub(super) struct FileUpdate {
    pub(super) full_path: PathBuf,
    /// What the working tree has there, as git sees it.
    pub(super) current: Option<Entry>,
    /// The [stamp](super::step::stamp) of the file that was there when the merge began.
    pub(super) stamp: Option<Digest>,
    pub(super) new: Option<Entry>,
    /// The path that the file had before the change renamed it.
    pub(super) renamed_from: Option<PathBuf>,
}

/// What must change in the working tree, unless there are conflicts.
pub(super) struct MergeResult {
    pub(super) updates: Vec<FileUpdate>,
    /// The paths at which the user's work is in the way, from the artifact root.
    pub(super) conflicts: Vec<PathBuf>,
    /// Whether, with the updates, the working tree is the tree that passed.
    pub(super) is_exact: bool,
}

/// Merges the change from `base` to `passed` with the working tree, whose files go into `store`.
pub(super) fn with_working_tree(store: &Store, base: &Oid, passed: &Oid) -> Result<MergeResult> {
    let changes = store.changed(base, passed)?;
    // The stamps are taken before git reads the files, so that any later save shows.
    let mut stamps = BTreeMap::new();
    for change in &changes {
        stamps.insert(&*change.full_path, stamp_in(&store.source.root, &change.full_path)?);
    }
    let index = store.dir.join("index");
    // A file that the change touches is taken as it is, even if the run left it out.
    let working = WorkingTree::read(store, &index, &|path| !stamps.contains_key(path))?;
    let ours = working.snapshot()?;
    let edited: BTreeMap<PathBuf, Option<Entry>> =
        store.changed(base, &ours)?.into_iter().map(|edit| (edit.full_path, edit.new)).collect();
    let removed: BTreeSet<&Path> = changes
        .iter()
        .filter(|change| change.new.is_none())
        .map(|change| &*change.full_path)
        .collect();
    let mut renames = renames(store, base, passed)?;

    let mut updates = Vec::new();
    let mut conflicts = Vec::new();
    for change in &changes {
        let full_path = &change.full_path;
        let current = edited.get(full_path).unwrap_or(&change.old);
        let new = if *current == change.old || *current == change.new {
            change.new.clone()
        } else if let Some(merged) = merge_file(store, change, current)? {
            Some(merged)
        } else {
            debug!(path = %full_path.display(), "the user's edit does not merge with the change");
            conflicts.push(change.path.clone());
            continue;
        };
        if new == *current {
            continue;
        }
        let stamp = stamps[&**full_path].clone();
        // Git alone knows how to write a filtered file, and the staging folder's name is ours.
        let is_off_limits = working.filtered.contains(full_path)
            || full_path.iter().any(|part| part == APPLY_FOLDER || part == APPLY_LOCK);
        let keeps_submodule = is_submodule(current) && (new.is_none() || is_submodule(&new));
        let is_known_file = current.is_some() && stamp.is_some();
        // A file that a sparse checkout lacks can be written, but only git can remove it.
        let has_room = || new.is_some() && !is_occupied(&store.source.root, full_path, &removed);
        let is_possible = !is_off_limits && (keeps_submodule || is_known_file || has_room());
        if is_possible {
            updates.push(FileUpdate {
                full_path: full_path.clone(),
                current: current.clone(),
                stamp,
                new,
                renamed_from: renames.remove(full_path),
            });
        } else {
            debug!(path = %full_path.display(), is_off_limits, "the file cannot be written or removed");
            conflicts.push(change.path.clone());
        }
    }
    let edits =
        updates.iter().map(|update| (update.full_path.clone(), update.new.clone())).collect();
    let has_other_edits = working.left_out.iter().any(|file| file.reason.is_edit());
    let is_exact = store.edited(&ours, edits)? == *passed && !has_other_edits;
    Ok(MergeResult { updates, conflicts, is_exact })
}

/// The old path of each file that the change has moved, by its new path.
fn renames(store: &Store, base: &Oid, passed: &Oid) -> Result<BTreeMap<PathBuf, PathBuf>> {
    let list = ["diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status"];
    let listed = store.git(list).args([base.as_str(), passed.as_str()]).run()?;
    let records: Vec<&[u8]> = records(&listed).collect();
    Ok(records.as_chunks().0.iter().map(|[_, old, new]| (path(new), path(old))).collect())
}

/// Whether a new file at `path` would replace something that the change does not remove,
/// such as an ignored file.
fn is_occupied(root: &Path, path: &Path, removed: &BTreeSet<&Path>) -> bool {
    let is_no_folder =
        |path: &Path| root.join(path).symlink_metadata().is_ok_and(|metadata| !metadata.is_dir());
    if let Some(blocking) = path.ancestors().filter(|path| is_no_folder(path)).last() {
        return !removed.contains(blocking);
    }
    let is_removed = |file: &Path| file.strip_prefix(root).is_ok_and(|file| removed.contains(file));
    let mut beneath = walkdir::WalkDir::new(root.join(path)).into_iter().flatten();
    beneath.any(|entry| !entry.file_type().is_dir() && !is_removed(entry.path()))
}

/// A three-way merge of one file, or `None` on a conflict.
fn merge_file(store: &Store, change: &Change, current: &Option<Entry>) -> Result<Option<Entry>> {
    let (Some(ours), Some(base), Some(theirs)) = (current, &change.old, &change.new) else {
        return Ok(None);
    };
    let sides = [ours, base, theirs];
    if !sides.iter().all(|side| side.mode.is_file()) {
        return Ok(None);
    }
    let mode = if ours.mode == base.mode { theirs.mode } else { ours.mode };
    // Where one side has changed only the mode, the file need not be text.
    if ours.oid == base.oid || ours.oid == theirs.oid {
        return Ok(Some(Entry { mode, oid: theirs.oid.clone() }));
    }
    if theirs.oid == base.oid {
        return Ok(Some(Entry { mode, oid: ours.oid.clone() }));
    }
    let folder = store.dir.join("sides");
    for (oid, bytes) in store.blobs(sides.iter().map(|side| &side.oid), usize::MAX)? {
        write(&folder.join(oid.as_str()), bytes)?;
    }
    let files = sides.map(|side| folder.join(side.oid.as_str()));
    let merged = store.git(["merge-file", "-p", "-q"]).args(files).output()?;
    if !merged.succeeded() {
        return Ok(None);
    }
    store.add_blob(merged.stdout.bytes(), mode).map(Some)
}
