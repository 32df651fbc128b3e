//! Reads the user's working tree about as fast as `git status`, and sees what that would not show.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_core::{IoContext, Oid, Result};
use tracing::debug;

use super::left_out::is_large_data;
use crate::entry::{Entry, is_submodule};
use crate::files::{entries, remove_tree};
use crate::git::{fields, path, records};
use crate::index::{IndexedFolder, checked_path};
use crate::listing::Listing;
use crate::repository::Repository;
use crate::repository::index::UserIndex;

/// Only this many entries at the top of an ignored folder are looked at.
const MAX_ENTRIES_IN_IGNORED_FOLDER: usize = 200;

const STATUS: [&str; 7] = [
    "status",
    "--porcelain",
    "-z",
    "-uall",
    "--ignored=matching",
    "--no-renames",
    "--ignore-submodules=all",
];

/// A file whose state `git status` does not show.
pub struct Hidden {
    /// The path from the top of the tree.
    pub full_path: PathBuf,
    pub by: Hiding,
}

/// What keeps a file out of `git status`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Hiding {
    /// The file was edited, and is marked `assume-unchanged` or `skip-worktree`.
    IndexFlag,
    /// An ignore rule that the base does not have.
    NewRule,
    /// An ignore rule for the file's whole folder, which the base does not have.
    NewFolderRule,
    /// An ignore rule outside the tree, such as one in `.git/info/exclude`.
    LocalRule,
    /// An ignore rule that the base has too.
    OldRule,
}

/// How the working tree differs from HEAD.
pub(super) struct Scan {
    /// Files that are to be read from the disk.
    changed: Vec<PathBuf>,
    /// What only the index says, such as a submodule's commit.
    edits: BTreeMap<PathBuf, Option<Entry>>,
    pub(super) hidden: Vec<Hidden>,
    /// Untracked data that is too large to be a part of a change.
    pub(super) large: Vec<PathBuf>,
}

impl Scan {
    /// Stores the working tree, which is `head_tree` with what the scan found to differ. The index
    /// of `folder` must be empty.
    pub(super) fn snapshot(&self, folder: &IndexedFolder, head_tree: &Oid) -> Result<Oid> {
        folder.update(&self.changed)?;
        let mut edits = self.edits.clone();
        // A changed file that has not come into the index is gone.
        edits.extend(self.changed.iter().map(|file| (file.clone(), None)));
        for (words, file) in records(&folder.git(["ls-files", "-z", "--stage"]).run()?).map(fields)
        {
            if let [mode, oid, ..] = words[..] {
                edits.insert(file, Entry::parse(mode, oid));
            }
        }
        folder.store.edited(head_tree, edits.into_iter().collect())
    }
}

/// Looks at the working tree through a copy of the user's index that has lost its flags.
pub(super) struct Scanner<'a> {
    folder: IndexedFolder<'a>,
    /// The files that had a flag, or the reason why the index could not be copied.
    flagged: Result<Vec<PathBuf>>,
}

impl<'a> Scanner<'a> {
    /// Copies the index at `user_index` to that of `folder`.
    pub(super) fn new(folder: IndexedFolder<'a>, user_index: &Path) -> Self {
        Self { flagged: copy_index(&folder, user_index), folder }
    }

    /// Compares the working tree with HEAD, and stores no file. `matters` picks the ignored files
    /// that are worth reporting, and `base` has the rules that count as old.
    pub(super) fn scan(self, base: &Listing, matters: &dyn Fn(&Path) -> bool) -> Result<Scan> {
        let Self { folder, flagged } = self;
        match flagged.and_then(|flagged| scan(&folder, flagged, base, matters)) {
            Ok(scan) => Ok(scan),
            Err(error) => {
                debug!(code = ?error.code, "a copy of the user's index is unusable, so one is built");
                scan(&folder, rebuild_index(&folder)?, base, matters)
            }
        }
    }
}

/// Makes the index a copy of the user's without its flags, and returns the files that had one.
fn copy_index(folder: &IndexedFolder, user_index: &Path) -> Result<Vec<PathBuf>> {
    let copy = || {
        // Git rereads the files that are no older than the index, so its time must stay.
        let time = user_index.metadata()?.modified()?;
        fs::copy(user_index, folder.index)?;
        File::open(folder.index)?.set_modified(time)
    };
    copy().at("copy", user_index)?;

    let mut flagged = Vec::new();
    for record in records(&folder.git(["ls-files", "-z", "-v"]).run()?) {
        let [tag, _, name @ ..] = record else { continue };
        // `S` stands for `skip-worktree`, and lower case for `assume-unchanged`.
        let is_skipped = tag.eq_ignore_ascii_case(&b'S');
        // A sparse checkout leaves files out, and has not deleted them.
        let is_sparse = is_skipped && folder.dir.join(path(name)).symlink_metadata().is_err();
        if (is_skipped || tag.is_ascii_lowercase()) && !is_sparse {
            flagged.push(path(name));
        }
    }
    if !flagged.is_empty() {
        folder.update_with("--no-assume-unchanged", &flagged)?;
        folder.update_with("--no-skip-worktree", &flagged)?;
    }
    Ok(flagged)
}

/// Stands in for [`copy_index`] where a copy cannot be read, as with a split index. It costs only time.
fn rebuild_index(folder: &IndexedFolder) -> Result<Vec<PathBuf>> {
    remove_tree(folder.index)?;
    let user_index = UserIndex::read(&Repository::at(&folder.store.git, folder.dir))?;
    folder.add_entries(user_index.index_lines)?;
    folder.update_with("--skip-worktree", user_index.sparse)?;
    Ok(user_index.flagged.into_keys().collect())
}

fn scan(
    folder: &IndexedFolder,
    flagged: Vec<PathBuf>,
    base: &Listing,
    matters: &dyn Fn(&Path) -> bool,
) -> Result<Scan> {
    let status = folder.git(STATUS).env("GIT_OPTIONAL_LOCKS", "0").run()?;
    let mut edits = staged_submodules(folder)?;
    let mut changed = Vec::new();
    let mut large = Vec::new();
    let mut ignored = Vec::new();
    let mut in_ignored_folders = Vec::new();
    for record in records(&status).filter(|record| record.len() > 3) {
        let file = path(&record[3..]);
        let is_folder = record.ends_with(b"/");
        match &record[..2] {
            b"!!" if is_folder => {
                let inside = entries(&folder.dir.join(&file)).take(MAX_ENTRIES_IN_IGNORED_FOLDER);
                in_ignored_folders
                    .extend(inside.map(|entry| file.join(entry.file_name().unwrap_or_default())));
            }
            b"!!" => ignored.push(file),
            b"D " => {
                edits.insert(file, None);
            }
            b"??" if !is_folder && is_large_data(folder.dir, &file) => large.push(file),
            _ if is_folder => changed.extend(folder.files_in_nested_repository(&file)?),
            _ => changed.push(file),
        }
    }
    ignored.retain(|file| matters(&folder.store.relative(file)));
    in_ignored_folders.retain(|file| matters(&folder.store.relative(file)));

    let edited = flagged.into_iter().filter(|file| changed.contains(file));
    let mut hidden: Vec<Hidden> =
        edited.map(|full_path| Hidden { full_path, by: Hiding::IndexFlag }).collect();
    hidden.extend(find_rules(folder, &ignored, base)?);
    for file in find_rules(folder, &in_ignored_folders, base)? {
        // An ignored folder is mostly a build's output, so only a new rule for one is of interest.
        if file.by == Hiding::NewRule {
            hidden.push(Hidden { by: Hiding::NewFolderRule, ..file });
        }
    }
    Ok(Scan { changed, edits, hidden, large })
}

/// The staged changes to submodules. `status` is told to leave those alone, as it would run git
/// inside them.
fn staged_submodules(folder: &IndexedFolder) -> Result<BTreeMap<PathBuf, Option<Entry>>> {
    if !folder.dir.join(".gitmodules").exists() {
        return Ok(BTreeMap::new());
    }
    let mut staged =
        folder.store.parse_changes(&folder.git(["diff-index", "--cached", "-z", "HEAD"]).run()?);
    staged.retain(|change| is_submodule(&change.old) || is_submodule(&change.new));
    Ok(staged.into_iter().map(|change| (change.full_path, change.new)).collect())
}

/// Finds the kind of rule that ignores each of these files.
pub(super) fn find_rules(
    folder: &IndexedFolder,
    ignored: &[PathBuf],
    base: &Listing,
) -> Result<Vec<Hidden>> {
    let mut hidden = Vec::new();
    if ignored.is_empty() {
        return Ok(hidden);
    }
    let printed = folder.check_ignore(&["-v"], ignored)?;
    let words: Vec<&[u8]> = records(&printed).collect();
    let old_files = folder.store.read(base.select(|path, _| path.ends_with(b".gitignore")))?;
    for [rule_file, _line, rule, file] in words.as_chunks().0 {
        let rule_file = path(rule_file);
        let has_rule = |text: &[u8]| {
            text.split(|byte| *byte == b'\n').any(|line| line.trim_ascii() == rule.trim_ascii())
        };
        let by = match old_files.iter().find(|(old, _)| *old == rule_file) {
            Some((_, text)) if has_rule(text) => Hiding::OldRule,
            _ if rule_file.ends_with(".gitignore") => Hiding::NewRule,
            _ => Hiding::LocalRule,
        };
        hidden.push(Hidden { full_path: checked_path(file), by });
    }
    Ok(hidden)
}
