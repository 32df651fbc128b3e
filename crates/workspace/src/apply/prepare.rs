//! Writes every new file out of sight, so that only renames are left to do.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use rustix::fs::Access;
use tracing::debug;
use walkdir::WalkDir;

use super::callbacks::ApplyCallbacks;
use super::journal::ApplyJournal;
use super::merge::FileUpdate;
use super::slots::Slot;
use super::step::{ApplyStep, StepAction, saved_meanwhile, stamp};
use crate::entry::{Entry, Mode};
use crate::files::has_link_on_the_way;
use crate::index::IndexedFolder;
use crate::lfs::Pointer;
use crate::replace::copy_owner;
use crate::store::Store;

const SET_GROUP_ID: u32 = 0o2000;

/// Makes a folder that has the new files as git would check them out, with the user's line endings
/// and with the contents of LFS files.
pub(super) fn write_contents(
    store: &Store,
    temporary: &Store,
    updates: &[FileUpdate],
) -> Result<PathBuf> {
    let dir = temporary.dir.join("contents");
    fs::create_dir(&dir).at("create", &dir)?;
    let new: Vec<(&PathBuf, &Entry)> = updates
        .iter()
        .filter_map(|update| Some((&update.full_path, update.new.as_ref()?)))
        .collect();
    let folder = IndexedFolder { store: temporary, dir: &dir, index: &dir.with_extension("index") };
    folder.add_entries(new.iter().map(|(path, entry)| entry.index_line(path)))?;
    folder.git(["checkout-index", "--all"]).run()?;

    let files = new.iter().filter(|(_, entry)| entry.mode.is_file()).map(|(path, _)| *path);
    for path in store.lfs().tracked(files)? {
        let file = dir.join(path);
        let pointer = Pointer::parse(&fs::read(&file).at("read", &file)?);
        if let Some(object) = pointer.and_then(|pointer| store.lfs().find(&pointer)) {
            let copy = || io::copy(&mut File::open(&object)?, &mut File::create(&file)?);
            copy().at("copy", &object)?;
        }
    }
    Ok(dir)
}

/// The steps that make the updates, with the files from `contents` ready in their slots.
pub(super) fn steps(
    journal: &ApplyJournal,
    updates: &[FileUpdate],
    contents: &Path,
    callbacks: &ApplyCallbacks,
) -> Result<Vec<ApplyStep>> {
    let root = &journal.dirs.root;
    let written: BTreeSet<&Path> = updates
        .iter()
        .filter(|update| update.new.is_some())
        .map(|update| &*update.full_path)
        .collect();
    let needed_folders: BTreeSet<&Path> =
        written.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    let mut plan = StepPlan::default();
    for (number, update) in updates.iter().enumerate() {
        (callbacks.checkpoint)()?;
        let path = &update.full_path;
        let folder = nearest_folder(root, path);
        rustix::fs::access(root.join(&folder), Access::WRITE_OK)
            .map_err(io::Error::from)
            .at("write in", &root.join(&folder))?;
        let slot = journal.slot(&folder, number)?;

        let Some(entry) = &update.new else {
            let step = removal(update, slot);
            if needed_folders.contains(&**path)
                || path.ancestors().any(|above| written.contains(above))
            {
                plan.early_removals.push(step);
            } else {
                plan.late_removals.push(step);
            }
            continue;
        };
        plan.make_folders(&folder, path);
        if entry.mode == Mode::Submodule {
            if update.stamp.is_some() {
                plan.early_removals.push(removal(update, slot));
            }
            if !is_folder(root, path) {
                plan.writes.push(ApplyStep::new(path, StepAction::MakeFolder));
            }
            continue;
        }
        let slot_path = journal.dirs.path_of(&slot);
        fill_slot(&contents.join(path), &slot_path, root, &folder, update)
            .at("prepare", &root.join(path))?;
        let new = stamp(&slot_path)?.ok_or_else(|| saved_meanwhile(&slot_path))?;
        if let Some(old) = update.stamp.clone() {
            plan.writes.push(ApplyStep::new(path, StepAction::Replace { slot, old, new }));
        } else {
            plan.writes.extend(folder_removals(root, path)?);
            plan.writes.push(ApplyStep::new(path, StepAction::Add { slot, new }));
        }
    }
    Ok(plan.early_removals.into_iter().chain(plan.writes).chain(plan.late_removals).collect())
}

/// The steps, in the three groups in which they are taken.
#[derive(Default)]
struct StepPlan<'a> {
    /// The removals of what is in the way of a new file or folder.
    early_removals: Vec<ApplyStep>,
    writes: Vec<ApplyStep>,
    /// The other removals come last, so that a renamed file always has one of its names.
    late_removals: Vec<ApplyStep>,
    /// The folders that one of `writes` makes.
    new_folders: BTreeSet<&'a Path>,
}

impl<'a> StepPlan<'a> {
    /// Adds the steps that make the folders between `existing` and `path`.
    fn make_folders(&mut self, existing: &Path, path: &'a Path) {
        let missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|above| *above != existing).collect();
        for folder in missing.into_iter().rev() {
            if self.new_folders.insert(folder) {
                self.writes.push(ApplyStep::new(folder, StepAction::MakeFolder));
            }
        }
    }
}

/// The step that takes away what is at the path of `update`. Only a submodule has no stamp.
fn removal(update: &FileUpdate, slot: Slot) -> ApplyStep {
    let action = match update.stamp.clone() {
        Some(old) => StepAction::Remove { slot, old },
        None => StepAction::RemoveSubmodule,
    };
    ApplyStep::new(&update.full_path, action)
}

/// Whether `path` is a folder that no link leads to.
fn is_folder(root: &Path, path: &Path) -> bool {
    let is_real = root.join(path).symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    is_real && !has_link_on_the_way(root, path)
}

/// The innermost folder above `path` that exists now.
fn nearest_folder(root: &Path, path: &Path) -> PathBuf {
    path.ancestors().skip(1).find(|above| is_folder(root, above)).unwrap_or(Path::new("")).into()
}

/// Steps that take away the folder at `path`, if there is one, once it holds no file.
fn folder_removals(root: &Path, path: &Path) -> Result<Vec<ApplyStep>> {
    let mut steps = Vec::new();
    if !is_folder(root, path) {
        return Ok(steps);
    }
    let top = root.join(path);
    for entry in WalkDir::new(&top).contents_first(true) {
        let entry = entry.map_err(io::Error::from).at("read", &top)?;
        if entry.file_type().is_dir() {
            let mode = entry.path().metadata().at("read", entry.path())?.mode();
            let inside = entry.path().strip_prefix(root).unwrap_or(path);
            steps.push(ApplyStep::new(inside, StepAction::RemoveFolder { mode }));
        }
    }
    Ok(steps)
}

/// Copies `source` to `slot`, with the mode and the owner that it is to have in `folder`.
fn fill_slot(
    source: &Path,
    slot: &Path,
    root: &Path,
    folder: &Path,
    update: &FileUpdate,
) -> io::Result<()> {
    if source.is_symlink() {
        return symlink(fs::read_link(source)?, slot);
    }
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(slot)?;
    io::copy(&mut File::open(source)?, &mut file)?;
    let usual = source.metadata()?.mode();
    let old_path = update.renamed_from.as_ref().unwrap_or(&update.full_path);
    let mode = match root.join(old_path).symlink_metadata() {
        Ok(old) if old.is_file() => {
            copy_owner(&old, slot);
            kept_mode(&old, update)
        }
        _ => {
            let folder = root.join(folder).metadata()?;
            if folder.mode() & SET_GROUP_ID != 0 {
                // Any file that is made there gets the folder's group. Only a member may give it.
                if let Err(error) = lchown(slot, None, Some(folder.gid())) {
                    debug!(%error, "a new file does not get its folder's group");
                }
            }
            usual
        }
    };
    match file.set_permissions(Permissions::from_mode(mode & 0o7777)) {
        // We own the file, so this is a file system that has no modes.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
        set => set?,
    }
    file.sync_all()
}

/// The mode of the `old` file. Only if the change turns the executable bit do those bits follow.
fn kept_mode(old: &Metadata, update: &FileUpdate) -> u32 {
    let mode = old.mode();
    let is_executable = |entry: &Entry| entry.mode == Mode::Executable;
    let was = update.current.as_ref().map_or(mode & 0o100 != 0, is_executable);
    let will_be = update.new.as_ref().is_some_and(is_executable);
    if was == will_be {
        mode
    } else if will_be {
        mode | (mode & 0o444) >> 2
    } else {
        mode & !0o111
    }
}
