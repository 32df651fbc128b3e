//! Gives the copies those of the user's ignored files that the tests need, with no list.
//!
//! A worker can read whatever the tests can, so a file is given only if the project's own code asks
//! for it. [`groups`] finds the ignored files and leaves the private ones out, and [`references`]
//! says which of them the base refers to. [`sources`] works out what each was built from. A tree
//! that changes those sources does not get the file, so old output never stands in for new source.

mod explain;
mod groups;
mod lists;
mod references;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_core::contract::Base;
use countersign_core::text::document;
use countersign_core::{Digest, IoContext, Oid, Result};
use countersign_files::WriteOptions;
use countersign_sandbox::Host;
use countersign_workspace::{Change, Checkout, Store};
use serde::{Deserialize, Serialize};

pub(crate) use self::explain::explain_missing_output;
use self::groups::{IgnoredFile, find_groups};
pub(crate) use self::sources::Rebuild;
use self::sources::{Sources, find_sources};
use crate::tree::Tree;

/// The store's file with the [`IgnoredFiles`].
const RECORD_FILE: &str = "ignored-files.json";
/// The folder of a copy's marks that say which sources each group's files are for.
const MARKS: &str = "ignored";

/// An ignored file or folder that the tests need.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct NeededGroup {
    /// From the top of the tree.
    pub(crate) path: PathBuf,
    files: Vec<IgnoredFile>,
    sources: Sources,
    pub(crate) rebuild: Option<Rebuild>,
}

/// The ignored files of one run or check. They are chosen once, from its base.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct IgnoredFiles {
    /// In an order in which they can be built.
    groups: Vec<NeededGroup>,
    /// The trees whose sources the files count as made from: the base, and the user's checkout.
    made_from: BTreeSet<Oid>,
    /// The folder with a copy of the files, if they have been [kept](Self::keep).
    kept_in: Option<PathBuf>,
}

impl IgnoredFiles {
    /// Chooses the files for `base`. Nothing at or under the `withheld` paths is among them.
    pub fn choose(host: &Host, store: &Store, base: &Base, withheld: &[PathBuf]) -> Result<Self> {
        let Some(mut ignored) = store.ignored_paths() else { return Ok(Self::default()) };
        ignored.paths.retain(|path| !base.borrowed.iter().any(|folder| path.starts_with(folder)));
        let listing = store.listing(&base.tree)?;
        let tree = Tree::new(store, &base.tree, &listing);
        let found = find_groups(&tree, &ignored.paths, withheld);
        let references = references::search(&tree, &found)?;
        let listed: BTreeSet<&PathBuf> = base.included.iter().collect();
        let mut needed = Vec::new();
        for mut group in found {
            let is_needed = references.needs(&tree, &group);
            // Code that `.worktreeinclude` lists can be out of date like any other.
            let has_code = group.has_code();
            group
                .files
                .retain(|file| if listed.contains(&file.path) { has_code } else { is_needed });
            needed.push(group);
        }

        let mut groups = Vec::new();
        for group in groups::screen(host, &store.source().root, needed) {
            let (sources, rebuild) = find_sources(&tree, &group, &references, &base.borrowed)?;
            tracing::debug!(path = ?group.path, ?sources, "the copies get these ignored files");
            groups.push(NeededGroup { path: group.path, files: group.files, sources, rebuild });
        }
        // A package has more source folders than any package that it depends on.
        groups.sort_by_key(|group| group.sources.folder_count());
        let made_from = BTreeSet::from([base.tree.clone(), ignored.checkout_tree]);
        Ok(Self { groups, made_from, kept_in: None })
    }

    /// Copies the files into `folder`, so that later edits in the user's checkout reach no test, and
    /// records them in `store`.
    pub fn keep(&mut self, store: &Store, folder: PathBuf) -> Result<()> {
        for file in self.groups.iter().flat_map(|group| &group.files) {
            let [theirs, kept] = [&store.source().root, &folder].map(|top| top.join(&file.path));
            let copy = || {
                fs::create_dir_all(kept.parent().unwrap_or(&folder))?;
                fs::copy(&theirs, &kept)?;
                File::open(&kept)?.set_modified(theirs.metadata()?.modified()?)
            };
            copy().at("copy", &theirs)?;
        }
        if self.groups.is_empty() {
            return Ok(());
        }
        self.kept_in = Some(folder);
        let file = store.dir().join(RECORD_FILE);
        WriteOptions::REBUILDABLE.write(&file, document(self).as_ref()).at("write", &file)
    }

    /// What has been [kept](Self::keep) in `store`, if anything.
    pub fn load(store: &Store) -> Self {
        let bytes = fs::read(store.dir().join(RECORD_FILE)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// The topmost files and folders.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.groups.iter().map(|group| group.path.as_path())
    }

    /// Every file, from the top of the tree.
    pub(crate) fn files(&self) -> impl Iterator<Item = &IgnoredFile> {
        self.groups.iter().flat_map(|group| &group.files)
    }

    /// Gives `copy`, which holds `tree`, the files that `base` lists, and the chosen ones that are
    /// not out of date for it. Returns the groups that are, and that the copy therefore lacks.
    pub fn place_in(&self, copy: &Checkout, base: &Base, tree: &Oid) -> Result<OutdatedGroups<'_>> {
        let chosen: BTreeSet<&PathBuf> = self.files().map(|file| &file.path).collect();
        let listed = base.included.iter().filter(|file| !chosen.contains(file));
        copy.include(&listed.cloned().collect::<Vec<_>>())?;
        let changes = self.changes_in(copy.store(), tree)?;
        let mut outdated = Vec::new();
        for (number, group) in self.groups.iter().enumerate() {
            let edits = group.edited_sources(&changes);
            // What the copy has built for the same sources can stay.
            let mark = format!("{MARKS}/{number}");
            let state = Digest::of(format!("{edits:?}"));
            if copy.mark(&mark).is_some_and(|earlier| earlier != state.as_str()) {
                copy.remove_untracked(&group.path)?;
            }
            copy.set_mark(&mark, state.as_str())?;
            if edits.is_empty() {
                self.copy_group(group, copy, &changes)?;
            } else if !copy.tree().join(&group.path).exists() {
                outdated.push(group);
            }
        }
        Ok(OutdatedGroups(outdated))
    }

    /// The groups that are out of date for `tree`.
    pub(crate) fn outdated_for(&self, store: &Store, tree: &Oid) -> Result<Vec<&NeededGroup>> {
        let changes = self.changes_in(store, tree)?;
        Ok(self.groups.iter().filter(|group| !group.edited_sources(&changes).is_empty()).collect())
    }

    fn changes_in(&self, store: &Store, tree: &Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        if !self.groups.is_empty() {
            for made_from in self.made_from.iter().filter(|other| *other != tree) {
                changes.extend(store.changed(made_from, tree)?);
            }
        }
        Ok(changes)
    }

    fn copy_group(&self, group: &NeededGroup, copy: &Checkout, changes: &[Change]) -> Result<()> {
        let root = &copy.store().source().root;
        let kept = self.kept_in.as_ref().filter(|folder| folder.exists());
        let mut paths = Vec::new();
        for file in &group.files {
            // A tree may track such a file itself, or have something else in its folder's place.
            let is_replaced = changes.iter().any(|change| file.path.starts_with(&change.full_path));
            if !is_replaced && (kept.is_some() || file.is_unchanged_in(root)) {
                paths.push(file.path.clone());
            }
        }
        copy.include_from(kept.unwrap_or(root), &paths)
    }
}

impl NeededGroup {
    fn edited_sources<'c>(&self, changes: &'c [Change]) -> Vec<&'c Change> {
        changes.iter().filter(|change| self.sources.contain(&change.full_path)).collect()
    }
}

/// The groups that a copy lacks, because its tree has changed their sources.
pub struct OutdatedGroups<'a>(pub(crate) Vec<&'a NeededGroup>);
