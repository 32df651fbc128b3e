//! Writes every new file out of sight, so that only renames are left to do.

use std::collections::BTreeSet;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Result};
use rustix::fs::Access;
use walkdir::WalkDir;

use super::ApplyCallbacks;
use super::journal::Journal;
use super::merge::Update;
use super::step::{Action, Step, saved_meanwhile, stamp};
use crate::git::index_line;
use crate::replace::copy_owner;
use crate::snapshot::Tree;
use crate::{Entry, Mode, Pointer, Store, has_link_on_the_way};

const SET_GROUP_ID: u32 = 0o2000;

impl Store {
    /// Gives a folder that has the new files as git would check them out, with the user's line
    /// endings and with the contents of LFS files.
    pub(super) fn write_contents(&self, temporary: &Store, updates: &[Update]) -> Result<PathBuf> {
        let dir = temporary.dir.join("contents");
        fs::create_dir(&dir).at("create", &dir)?;
        let new: Vec<(&PathBuf, &Entry)> =
            updates.iter().filter_map(|it| Some((&it.full_path, it.new.as_ref()?))).collect();
        let lines = new.iter().map(|(path, it)| index_line(it.mode.octal(), it.oid.as_str(), path));
        let tree = Tree { store: temporary, dir: &dir, index: &dir.with_extension("index") };
        tree.git(["update-index", "-z", "--index-info"]).paths(lines).run()?;
        tree.git(["checkout-index", "--all"]).run()?;

        let files = new.iter().filter(|(_, entry)| entry.mode.is_file()).map(|(path, _)| *path);
        for path in self.in_lfs(files)? {
            let file = dir.join(path);
            let pointer = Pointer::parse(&fs::read(&file).at("read", &file)?);
            if let Some(object) = pointer.and_then(|pointer| self.object(&pointer)) {
                let copy = || io::copy(&mut File::open(&object)?, &mut File::create(&file)?);
                copy().at("copy", &object)?;
            }
        }
        Ok(dir)
    }
}

/// The steps that make the updates, with the files from `contents` ready in their slots.
pub(super) fn steps(
    journal: &Journal,
    updates: &[Update],
    contents: &Path,
    callbacks: &ApplyCallbacks,
) -> Result<Vec<Step>> {
    let root = journal.root();
    let written: BTreeSet<&Path> =
        updates.iter().filter(|it| it.new.is_some()).map(|it| &*it.full_path).collect();
    let needed_folders: BTreeSet<&Path> =
        written.iter().flat_map(|path| path.ancestors().skip(1)).collect();
    // Other removals come last, so that a renamed file always has one of its names.
    let (mut making_way, mut writes, mut removals) = (Vec::new(), Vec::new(), Vec::new());
    let mut made_folders = BTreeSet::new();

    for (number, update) in updates.iter().enumerate() {
        (callbacks.checkpoint)()?;
        let path = &update.full_path;
        let folder = nearest_folder(root, path);
        rustix::fs::access(root.join(&folder), Access::WRITE_OK)
            .map_err(io::Error::from)
            .at("write in", &root.join(&folder))?;
        let slot = journal.slot(&folder, number)?;
        let old = update.stamp.clone();

        let Some(entry) = &update.new else {
            let is_in_the_way = needed_folders.contains(&**path)
                || path.ancestors().any(|above| written.contains(above));
            let steps = if is_in_the_way { &mut making_way } else { &mut removals };
            match old {
                Some(old) => steps.push(Step::new(path, Action::Remove { slot, old })),
                None => steps.push(Step::new(path, Action::RemoveSubmodule)),
            }
            continue;
        };
        let mut missing: Vec<&Path> =
            path.ancestors().skip(1).take_while(|above| *above != folder).collect();
        missing.reverse();
        for above in missing {
            if made_folders.insert(above) {
                writes.push(Step::new(above, Action::MakeFolder));
            }
        }
        if entry.mode == Mode::Submodule {
            if let Some(old) = old {
                making_way.push(Step::new(path, Action::Remove { slot, old }));
            }
            if !is_folder(root, path) {
                writes.push(Step::new(path, Action::MakeFolder));
            }
            continue;
        }
        let staged = journal.path_of(&slot);
        stage(&contents.join(path), &staged, root, &folder, update)
            .at("prepare", &root.join(path))?;
        let new = stamp(&staged)?.ok_or_else(|| saved_meanwhile(&staged))?;
        if let Some(old) = old {
            writes.push(Step::new(path, Action::Replace { slot, old, new }));
        } else {
            writes.extend(folder_removals(root, path)?);
            writes.push(Step::new(path, Action::Add { slot, new }));
        }
    }
    Ok(making_way.into_iter().chain(writes).chain(removals).collect())
}

fn is_folder(root: &Path, path: &Path) -> bool {
    let is_real = root.join(path).symlink_metadata().is_ok_and(|found| found.is_dir());
    is_real && !has_link_on_the_way(root, path)
}

/// The innermost folder above `path` that exists now.
fn nearest_folder(root: &Path, path: &Path) -> PathBuf {
    path.ancestors().skip(1).find(|above| is_folder(root, above)).unwrap_or(Path::new("")).into()
}

/// Steps that take away the folder at `path`, if there is one, once it holds no file.
fn folder_removals(root: &Path, path: &Path) -> Result<Vec<Step>> {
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
            steps.push(Step::new(inside, Action::RemoveFolder { mode }));
        }
    }
    Ok(steps)
}

/// Copies `source` to `staged`, with the mode and the owner that it is to have in `folder`.
fn stage(
    source: &Path,
    staged: &Path,
    root: &Path,
    folder: &Path,
    update: &Update,
) -> io::Result<()> {
    if source.is_symlink() {
        return symlink(fs::read_link(source)?, staged);
    }
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(staged)?;
    io::copy(&mut File::open(source)?, &mut file)?;
    let usual = source.metadata()?.mode();
    let old_path = update.renamed_from.as_ref().unwrap_or(&update.full_path);
    let mode = match root.join(old_path).symlink_metadata() {
        Ok(old) if old.is_file() => {
            copy_owner(&old, staged);
            kept_mode(&old, update)
        }
        _ => {
            let folder = root.join(folder).metadata()?;
            if folder.mode() & SET_GROUP_ID != 0 {
                // As for any file that is made there. Only a member of the group may.
                let _ = lchown(staged, None, Some(folder.gid()));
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
fn kept_mode(old: &Metadata, update: &Update) -> u32 {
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
