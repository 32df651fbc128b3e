//! The trees in which one side's code meets the other side's tests.

use countersign_core::{Oid, Result};
use countersign_source::{Change, Pairing, with_tests_of};
use countersign_workspace::{Changes, Entry, Store};

use crate::reading::Reading;

#[derive(Clone, Copy)]
pub(crate) struct Variants<'a> {
    pub(crate) store: &'a Store,
    pub(crate) changes: &'a Changes,
    pub(crate) change: &'a Change<'a>,
    pub(crate) pairing: &'a Pairing<'a>,
    /// The originals put back data that the command is given, which may be the work itself.
    pub(crate) restores_inputs: bool,
}

impl<'a> Variants<'a> {
    pub(crate) fn new(
        reading: &Reading<'a>,
        change: &'a Change<'a>,
        pairing: &'a Pairing<'a>,
    ) -> Self {
        let (store, changes) = (reading.base.store, reading.changes);
        Self { store, changes, change, pairing, restores_inputs: reading.restores_inputs(change) }
    }

    /// `head` with the base's tests, fixtures, runner settings and scripts.
    pub(crate) fn originals(&self, head: &Oid) -> Result<Oid> {
        self.swap(head, |change| (&change.new, self.former(change)))
    }

    /// `base` with the candidate's.
    pub(crate) fn new_tests(&self, base: &Oid) -> Result<Oid> {
        self.swap(base, |change| (&change.old, &change.new))
    }

    /// A file's old contents. A source file that was moved takes its inline tests along.
    fn former<'c>(&'c self, change: &'c countersign_workspace::Change) -> &'c Option<Entry> {
        let is_moved_source =
            change.old.is_none() && !countersign_source::Role::of(&change.path).is_test_side();
        let mut origins =
            self.pairing.kept().filter(|(_, new)| is_moved_source && new.path() == change.path);
        let removed = origins.find_map(|(old, _)| {
            self.changes.list.iter().find(|other| other.path == old.path() && other.new.is_none())
        });
        let removed =
            removed.filter(|other| !countersign_source::Role::of(&other.path).is_test_side());
        &removed.unwrap_or(change).old
    }

    /// `sides` gives a file as `tree` has it, and the version whose tests it is to get.
    fn swap<'c>(
        &'c self,
        tree: &Oid,
        sides: impl Fn(&'c countersign_workspace::Change) -> (&'c Option<Entry>, &'c Option<Entry>),
    ) -> Result<Oid> {
        let mut edits = Vec::new();
        for (change, edit) in self.changes.list.iter().zip(&self.change.edits) {
            let (own, donor) = sides(change);
            // Unlike the other manifests, it can hold nothing but the runner's settings.
            let is_pyproject = change.path.ends_with("pyproject.toml");
            if edit.role.is_test_side() || (is_pyproject && own.is_none() && edit.changes_tests()) {
                edits.push((change.full_path.clone(), donor.clone()));
            } else if let Some(entry) = own.as_ref().filter(|entry| entry.mode.is_file()) {
                let is_source = edit.role == countersign_source::Role::Other;
                let text = with_tests_of(
                    &edit.path,
                    self.changes.contents(own),
                    self.changes.contents(donor),
                );
                for text in
                    text.into_iter().filter(|_| is_source || is_pyproject || donor.is_some())
                {
                    edits
                        .push((change.full_path.clone(), Some(self.store.file(text, entry.mode)?)));
                }
            }
        }

        self.store.edited(tree, edits)
    }
}
