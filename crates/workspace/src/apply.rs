//! Brings a worker's change into the user's working tree: all of it, or none.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use countersign_core::{Error, IoContext, Oid, Result};

use crate::base::Working;
use crate::files::{remove_tree, write};
use crate::lfs::copy_whole;
use crate::{Change, Entry, Mode, Pointer, Store};

pub enum Applied {
    /// These files were written. `exact` says that the working tree is now the audited tree.
    Done { files: Vec<PathBuf>, exact: bool },
    /// Nothing was written, as the user's own edits to these files are in the way.
    Conflict(Vec<PathBuf>),
}

impl Store {
    /// Merges the change from `base` to `passed` with the working tree as it stands. The user's
    /// index and HEAD stay as they are.
    pub fn apply(&self, base: &Oid, passed: &Oid) -> Result<Applied> {
        let scratch = self.scratch()?;
        let index = scratch.path().join("index");
        let Working { tree: working, untracked, filtered } = self.working_tree(&index)?;
        let ours = working.snapshot(&untracked)?;
        let edited = self.changed(base, &ours)?.into_iter();
        let edited: BTreeMap<PathBuf, Option<Entry>> =
            edited.map(|c| (c.full_path, c.new)).collect();
        let changes = self.changed(base, passed)?;
        let removed = |path: &Path| changes.iter().any(|c| c.full_path == path && c.new.is_none());

        let (mut updates, mut files, mut conflicts) = (Vec::new(), Vec::new(), Vec::new());
        for change in &changes {
            let current = edited.get(&change.full_path).unwrap_or(&change.old);
            let merged = if *current == change.old || *current == change.new {
                Some(change.new.clone())
            } else {
                self.merge(change, current, scratch.path())?.map(Some)
            };
            // Git would remove a submodule's folder to put a file there, with all that is in it.
            let is_submodule =
                |it: &Option<Entry>| it.as_ref().map(|it| it.mode == Mode::Submodule);
            let replaces_submodule =
                is_submodule(current) == Some(true) && is_submodule(&change.new) == Some(false);
            let is_known = current.is_some() && !replaces_submodule;
            match merged {
                Some(merged) if merged == *current => {}
                // Git alone knows how to write a filtered file.
                Some(_) if filtered.contains(&change.full_path) => {
                    conflicts.push(change.path.clone())
                }
                Some(merged) if is_known || !self.is_occupied(&change.full_path, &removed) => {
                    updates.push((change.full_path.clone(), merged));
                    files.push(change.path.clone());
                }
                _ => conflicts.push(change.path.clone()),
            }
        }
        if !conflicts.is_empty() {
            return Ok(Applied::Conflict(conflicts));
        }
        // Git would stop half way at a folder that it cannot write.
        let root = &self.source.root;
        let folder = |path: &Path| {
            root.join(path).ancestors().skip(1).find(|dir| dir.is_dir()).map(Path::to_owned)
        };
        for folder in updates.iter().filter_map(|(path, _)| folder(path)).collect::<BTreeSet<_>>() {
            tempfile::tempfile_in(&folder).at("write in", &folder)?;
        }
        let files_now = updates.iter().map(|(path, _)| self.source.root.join(path));
        let modes: Vec<_> = files_now.filter_map(|file| Some((mode_of(&file)?, file))).collect();
        let result = self.edited(&ours, updates.clone())?;
        let large = self.in_lfs(updates.iter().map(|(path, _)| path))?;
        let (large, plain): (Vec<_>, Vec<_>) =
            updates.into_iter().partition(|(path, _)| large.contains(path));
        let merged = self.edited(&ours, plain)?;
        // What is about to be overwritten stays reachable, whatever happens next.
        let before = self.commit(&ours, None, "The working tree before `countersign apply`")?;
        self.git(["update-ref", &format!("refs/kept/{ours}"), before.as_str()]).run()?;
        // Git checks every file against the snapshot first, and writes none if one has changed.
        let switch =
            ["read-tree", "-m", "-u", "--no-recurse-submodules", ours.as_str(), merged.as_str()];
        let hint = "Some files may have been written. Mend what git reports, then apply again.";
        working.git(switch).run().map_err(|error| Error { hint: hint.to_owned(), ..error })?;
        large
            .into_iter()
            .try_for_each(|(path, entry)| self.write_large(&root.join(path), entry))?;
        // Git writes each file anew, which would open a private one to everybody.
        for (old, file) in modes {
            let Some(new) = mode_of(&file) else { continue };
            let executable = if new & 0o100 == 0 { 0 } else { (old & 0o444) >> 2 };
            let mode = if (old ^ new) & 0o100 == 0 { old } else { old & !0o111 | executable };
            fs::set_permissions(&file, Permissions::from_mode(mode))
                .at("set the mode of", &file)?;
        }
        Ok(Applied::Done { files, exact: result == *passed })
    }

    fn write_large(&self, file: &Path, entry: Option<Entry>) -> Result<()> {
        let Some(entry) = entry else { return fs::remove_file(file).at("remove", file) };
        let stored = self
            .blobs([&entry.oid].into_iter(), usize::MAX)?
            .into_values()
            .next()
            .unwrap_or_default();
        let scratch = self.scratch()?;
        let as_stored = scratch.path().join("file");
        if entry.mode == Mode::Link {
            remove_tree(file)?;
            let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
            return folder
                .and_then(|()| std::os::unix::fs::symlink(crate::git::path(&stored), file))
                .at("write", file);
        }
        write(&as_stored, &stored)?;
        copy_whole(
            &Pointer::parse(&stored).and_then(|pointer| self.object(&pointer)).unwrap_or(as_stored),
            file,
        )?;
        let mode = if entry.mode == Mode::Executable { 0o755 } else { 0o644 };
        fs::set_permissions(file, Permissions::from_mode(mode)).at("set the mode of", file)
    }

    /// Whether a new file at `path` would replace something that the change does not remove,
    /// such as an ignored file, which git itself would overwrite.
    fn is_occupied(&self, path: &Path, removed: &dyn Fn(&Path) -> bool) -> bool {
        let root = &self.source.root;
        let is_no_folder =
            |path: &Path| root.join(path).symlink_metadata().is_ok_and(|f| !f.is_dir());
        if let Some(blocking) = path.ancestors().filter(|path| is_no_folder(path)).last() {
            return !removed(blocking);
        }
        let mut beneath = walkdir::WalkDir::new(root.join(path)).into_iter().flatten();
        beneath.any(|e| !e.file_type().is_dir() && !e.path().strip_prefix(root).is_ok_and(removed))
    }

    /// A three-way merge of one file, or `None` on a conflict.
    fn merge(
        &self,
        change: &Change,
        current: &Option<Entry>,
        scratch: &Path,
    ) -> Result<Option<Entry>> {
        let (Some(ours), Some(base), Some(theirs)) = (current, &change.old, &change.new) else {
            return Ok(None);
        };
        let sides = [ours, base, theirs];
        if !sides.iter().all(|side| side.mode.is_file()) {
            return Ok(None);
        }
        for (oid, bytes) in self.blobs(sides.iter().map(|side| &side.oid), usize::MAX)? {
            write(&scratch.join(oid.as_str()), bytes)?;
        }
        let files = sides.map(|side| scratch.join(side.oid.as_str()));
        let merged = self.git(["merge-file", "-p", "-q"]).args(files).attempt()?;
        if !merged.succeeded() {
            return Ok(None);
        }
        let store = self.git(["hash-object", "-w", "--no-filters", "--stdin"]);
        let mode = if ours.mode == base.mode { theirs.mode } else { ours.mode };
        Ok(Some(Entry { mode, oid: store.input(merged.stdout.bytes()).oid()? }))
    }
}

fn mode_of(file: &Path) -> Option<u32> {
    let found = file.symlink_metadata().ok().filter(|found| found.is_file())?;
    Some(found.permissions().mode() & 0o777)
}
