//! Decides what each changed file is to hold. Nothing here writes to the working tree.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::{Digest, Oid, Result};

use super::journal::STAGING;
use super::step::stamp_in;
use crate::files::write;
use crate::git::{path, records};
use crate::{Change, Entry, Mode, Store};

/// One path that is to change.
pub(super) struct Update {
    pub(super) full_path: PathBuf,
    /// What the working tree has there, as git sees it.
    pub(super) current: Option<Entry>,
    /// Of the file that was there when the merge began.
    pub(super) stamp: Option<Digest>,
    pub(super) new: Option<Entry>,
    /// The path that the file had before the change renamed it.
    pub(super) renamed_from: Option<PathBuf>,
}

pub(super) struct Merged {
    pub(super) updates: Vec<Update>,
    /// From the artifact root.
    pub(super) conflicts: Vec<PathBuf>,
    /// With the updates, the working tree is the tree that passed.
    pub(super) is_exact: bool,
}

fn is_submodule(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(|entry| entry.mode == Mode::Submodule)
}

impl Store {
    pub(super) fn merge_with_working_tree(&self, base: &Oid, passed: &Oid) -> Result<Merged> {
        let changes = self.changed(base, passed)?;
        // Before git reads the files, so that any later save shows.
        let mut stamps = BTreeMap::new();
        for change in &changes {
            stamps.insert(&*change.full_path, stamp_in(&self.source.root, &change.full_path)?);
        }
        let index = self.dir.join("index");
        // A file that the change touches is taken as it is, even if the run left it out.
        let working = self.working_tree(&index, &|path| !stamps.contains_key(path))?;
        let ours = working.tree.snapshot(&working.untracked)?;
        let edited: BTreeMap<PathBuf, Option<Entry>> =
            self.changed(base, &ours)?.into_iter().map(|it| (it.full_path, it.new)).collect();
        let removed: BTreeSet<&Path> =
            changes.iter().filter(|it| it.new.is_none()).map(|it| &*it.full_path).collect();
        let mut renames = self.renames(base, passed)?;

        let (mut updates, mut conflicts) = (Vec::new(), Vec::new());
        for change in &changes {
            let full_path = &change.full_path;
            let current = edited.get(full_path).unwrap_or(&change.old);
            let new = if *current == change.old || *current == change.new {
                change.new.clone()
            } else if let Some(merged) = self.merge_file(change, current)? {
                Some(merged)
            } else {
                conflicts.push(change.path.clone());
                continue;
            };
            if new == *current {
                continue;
            }
            let stamp = stamps[&**full_path].clone();
            // Git alone knows how to write a filtered file, and the staging folder's name is ours.
            let is_off_limits = working.filtered.contains(full_path)
                || full_path.iter().any(|part| part == STAGING);
            let keeps_submodule = is_submodule(current) && (new.is_none() || is_submodule(&new));
            let is_known_file = current.is_some() && stamp.is_some();
            // A file that a sparse checkout lacks can be written, but only git can remove it.
            let has_room = || new.is_some() && !self.is_occupied(full_path, &removed);
            let is_possible = !is_off_limits && (keeps_submodule || is_known_file || has_room());
            if is_possible {
                updates.push(Update {
                    full_path: full_path.clone(),
                    current: current.clone(),
                    stamp,
                    new,
                    renamed_from: renames.remove(full_path),
                });
            } else {
                conflicts.push(change.path.clone());
            }
        }
        let edits = updates.iter().map(|it| (it.full_path.clone(), it.new.clone())).collect();
        let has_other_edits = working.left_out.iter().any(|file| file.reason.is_edit());
        let is_exact = self.edited(&ours, edits)? == *passed && !has_other_edits;
        Ok(Merged { updates, conflicts, is_exact })
    }

    /// The old path of each file that the change has moved, by its new path.
    fn renames(&self, base: &Oid, passed: &Oid) -> Result<BTreeMap<PathBuf, PathBuf>> {
        let list = ["diff-tree", "-r", "-z", "--find-renames", "--diff-filter=R", "--name-status"];
        let listed = self.git(list).args([base.as_str(), passed.as_str()]).run()?;
        let records: Vec<&[u8]> = records(&listed).collect();
        Ok(records.as_chunks().0.iter().map(|[_, old, new]| (path(new), path(old))).collect())
    }

    /// Whether a new file at `path` would replace something that the change does not remove,
    /// such as an ignored file.
    fn is_occupied(&self, path: &Path, removed: &BTreeSet<&Path>) -> bool {
        let root = &self.source.root;
        let is_no_folder =
            |path: &Path| root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        if let Some(blocking) = path.ancestors().filter(|path| is_no_folder(path)).last() {
            return !removed.contains(blocking);
        }
        let is_removed = |file: &Path| file.strip_prefix(root).is_ok_and(|it| removed.contains(it));
        let mut beneath = walkdir::WalkDir::new(root.join(path)).into_iter().flatten();
        beneath.any(|entry| !entry.file_type().is_dir() && !is_removed(entry.path()))
    }

    /// A three-way merge of one file, or `None` on a conflict.
    fn merge_file(&self, change: &Change, current: &Option<Entry>) -> Result<Option<Entry>> {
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
        let folder = self.dir.join("sides");
        for (oid, bytes) in self.blobs(sides.iter().map(|side| &side.oid), usize::MAX)? {
            write(&folder.join(oid.as_str()), bytes)?;
        }
        let files = sides.map(|side| folder.join(side.oid.as_str()));
        let merged = self.git(["merge-file", "-p", "-q"]).args(files).attempt()?;
        if !merged.succeeded() {
            return Ok(None);
        }
        let store = self.git(["hash-object", "-w", "--no-filters", "--stdin"]);
        Ok(Some(Entry { mode, oid: store.input(merged.stdout.bytes()).oid()? }))
    }
}
