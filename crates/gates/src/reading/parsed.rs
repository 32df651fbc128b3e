//! A parsed change, and the trees in which one side's code meets the other side's tests.

use countersign_core::{Oid, Result};
use countersign_source::{
    FileEdit, FileRole, LanguageFamily, Rename, SourceChange, TestPairing, language_family,
    swap_tests,
};
use countersign_workspace::{Change, Changes, Entry, Store};

use super::roles::ClassifiedChange;

/// A change in both of its forms: as git's entries, and as parsed source.
#[derive(Clone, Copy)]
pub(crate) struct ParsedChange<'a> {
    store: &'a Store,
    pub(crate) changes: &'a Changes,
    /// The parsed change, with one edit for each of `changes`, in the same order.
    pub(crate) source: &'a SourceChange<'a>,
    /// Which of the tests that are written in the changed files were kept, added and removed.
    pub(crate) pairing: &'a TestPairing<'a>,
    /// The originals put back data that a command is given. Editing that may be the work itself.
    pub(crate) restores_inputs: bool,
    /// The product's renames, which are applied to the originals.
    pub(crate) renames: &'a [Rename],
}

/// The two versions of a changed file, when one tree is given the tests of the other.
struct Versions<'a> {
    /// The file as the tree that is being edited has it.
    own: &'a Option<Entry>,
    /// The version whose tests are wanted.
    with_wanted_tests: &'a Option<Entry>,
    /// The text to use for that version, if renames have changed it.
    renamed: Option<String>,
}

impl<'a> ParsedChange<'a> {
    pub(crate) fn new(
        store: &'a Store,
        changes: &'a Changes,
        classified: &'a ClassifiedChange<'a>,
        pairing: &'a TestPairing<'a>,
    ) -> Self {
        let ClassifiedChange { source, restores_inputs, renames } = classified;
        Self { store, changes, source, pairing, restores_inputs: *restores_inputs, renames }
    }

    /// Each changed file, with its parsed edit.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&'a Change, &'a FileEdit<'a>)> + use<'a> {
        self.changes.list.iter().zip(&self.source.edits)
    }

    /// The candidate's tree `head`, with the base's tests, fixtures, runner settings and scripts.
    /// They call what the change has renamed by its new name.
    pub(crate) fn with_original_tests(&self, head: &Oid) -> Result<Oid> {
        self.swap_tests(head, |file| {
            let origin = self.origin_of(file);
            Versions {
                own: &file.new,
                with_wanted_tests: &origin.old,
                renamed: self.renamed(origin),
            }
        })
    }

    /// The tree `base`, with the candidate's tests, fixtures, runner settings and scripts.
    pub(crate) fn with_new_tests(&self, base: &Oid) -> Result<Oid> {
        self.swap_tests(base, |file| Versions {
            own: &file.old,
            with_wanted_tests: &file.new,
            renamed: None,
        })
    }

    /// The base's text of `file` with the renames applied, if they make a difference.
    fn renamed(&self, file: &Change) -> Option<String> {
        if self.renames.is_empty() {
            return None;
        }
        let (_, edit) = self.files().find(|(other, _)| other.path == file.path)?;
        self.source.renamed_original(edit, self.renames)
    }

    /// The removed source file from which `file` was moved with its inline tests, or else `file`.
    fn origin_of(&self, file: &'a Change) -> &'a Change {
        if file.old.is_some() || FileRole::of(&file.path).is_test_side() {
            return file;
        }
        for (old_test, new_test) in self.pairing.kept() {
            if new_test.path() != file.path {
                continue;
            }
            let mut files = self.changes.list.iter();
            let removed = files.find(|other| other.path == old_test.path() && other.new.is_none());
            if let Some(removed) = removed {
                return if FileRole::of(&removed.path).is_test_side() { file } else { removed };
            }
        }
        file
    }

    /// Whether `file` is C or C++ that a `CMakeLists.txt` names, which is changed and is not swapped.
    /// Without the file, that build could not even be configured.
    fn is_built_by_name(
        &self,
        file: &Change,
        versions: impl Fn(&'a Change) -> Versions<'a>,
    ) -> bool {
        let stem = file.path.file_stem().unwrap_or_default().to_string_lossy();
        let is_in_build = |(other, edit): (&'a Change, &FileEdit)| {
            other.path.ends_with("CMakeLists.txt")
                && !edit.role.is_test_side()
                && String::from_utf8_lossy(self.changes.contents(versions(other).own))
                    .contains(&*stem)
        };
        language_family(&file.path) == Some(LanguageFamily::C) && self.files().any(is_in_build)
    }

    fn swap_tests(&self, tree: &Oid, versions: impl Fn(&'a Change) -> Versions<'a>) -> Result<Oid> {
        let mut edits = Vec::new();
        for (file, edit) in self.files() {
            let Versions { own, with_wanted_tests, renamed } = versions(file);
            // Unlike the other manifests, this one may hold nothing but a runner's settings.
            let may_be_only_settings = file.path.ends_with("pyproject.toml");
            if with_wanted_tests.is_none() && self.is_built_by_name(file, &versions) {
                continue;
            }
            if edit.role.is_test_side()
                || (may_be_only_settings && own.is_none() && edit.changes_tests())
            {
                let entry = match (renamed, with_wanted_tests) {
                    (Some(text), Some(entry)) => Some(self.store.file(text, entry.mode)?),
                    _ => with_wanted_tests.clone(),
                };
                edits.push((file.full_path.clone(), entry));
                continue;
            }

            // Only the tests inside a source file, or the test settings of a manifest, are swapped.
            let Some(entry) = own.as_ref().filter(|entry| entry.mode.is_file()) else { continue };
            // A project cannot do without the scripts of a manifest that only one side has.
            if edit.role != FileRole::Other && !may_be_only_settings && with_wanted_tests.is_none()
            {
                continue;
            }
            let own_text = self.changes.contents(own);
            let other_text = match &renamed {
                Some(text) => text.as_bytes(),
                None => self.changes.contents(with_wanted_tests),
            };
            if let Some(text) = swap_tests(&edit.path, own_text, other_text) {
                edits.push((file.full_path.clone(), Some(self.store.file(text, entry.mode)?)));
            }
        }
        self.store.edited(tree, edits)
    }
}

#[cfg(test)]
#[path = "parsed_tests.rs"]
mod tests;
