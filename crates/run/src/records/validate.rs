//! Checks every receipt of a run again. It changes nothing.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::event::{Event, Hashed};
use countersign_core::gate::{GateReport, GateType};
use countersign_core::{Code, Digest, Error, Result};
use countersign_gates::manifest;
use countersign_ledger::{Validation, lock};
use countersign_session::Session;
use countersign_workspace::branch_tip;
use serde::de::DeserializeOwned;

use crate::records::journal::Journal;
use crate::records::views::RESERVED;
use crate::workspace::RunWorkspace;

pub(crate) enum Trees {
    /// With a note on what is odd without being wrong.
    Sound(Option<String>),
    Unchecked(String),
}

fn mismatch(message: String) -> Error {
    Error::new(Code::Tampered, message, "This run's evidence cannot be trusted. Start a new run.")
}

pub fn validate_run(session: &Session, dir: &Path) -> Result<(Journal, Validation)> {
    // Opening checks the signatures, the chain and the head, and judges every step again.
    let mut journal = Journal::open(dir, &session.keys)?;
    if journal.views.check(dir, RESERVED).is_err() {
        // A command that drives the run may have written a file since the ledger was read.
        let _lock = lock(dir)?;
        journal = Journal::open(dir, &session.keys)?;
        journal.views.check(dir, RESERVED)?;
    }
    let blobs = journal.check_blobs()?;
    let notes = match journal.check_trees(session)? {
        Trees::Sound(note) => Vec::from_iter(note),
        Trees::Unchecked(why) => vec![why],
    };
    let validation = Validation::of(&journal.ledger, journal.entries().len(), blobs, notes);
    Ok((journal, validation))
}

impl Journal {
    fn check_filed<'a, T: DeserializeOwned + PartialEq>(
        &self,
        filed: &'a Hashed<T>,
    ) -> Result<&'a Digest> {
        let stored = serde_json::from_slice::<T>(&self.blobs.get(&filed.sha256)?);
        if stored.is_ok_and(|stored| stored == filed.document) {
            return Ok(&filed.sha256);
        }
        Err(mismatch(format!(
            "{} is not the ledger's document",
            self.blobs.path(&filed.sha256).display()
        )))
    }

    /// Gives how many blobs the ledger refers to.
    fn check_blobs(&self) -> Result<usize> {
        let mut digests = BTreeSet::new();
        for entry in self.entries() {
            match &entry.event {
                Event::Started(setup) => {
                    digests.extend(setup.baseline.results.iter().chain(setup.held_out.values()))
                }
                Event::Called(call) => digests.extend(call.blobs()),
                Event::Dispatched(sent) => digests.extend([&sent.prompt]),
                Event::Planned(contract) => digests.extend([self.check_filed(contract)?]),
                Event::Signed(verdict) => digests.extend([self.check_filed(verdict)?]),
                Event::Gated(report) => {
                    digests
                        .extend([self.check_filed(report)?, &report.document.change.diff_sha256]);
                    digests.extend(
                        report.document.evidence().filter_map(|(_, seen)| seen.blob.as_ref()),
                    );
                    digests.extend(report.document.images.iter().map(|image| &image.sha256));
                    digests.extend(report.document.dry_run.iter().map(|dry_run| &dry_run.log));
                }
                Event::Landed(landing) => digests.extend(&landing.attestation),
                Event::ActionEnded(performance) => digests.extend([&performance.log]),
                _ => {}
            }
        }
        digests.iter().try_for_each(|digest| self.blobs.get(digest).map(drop))?;
        Ok(digests.len())
    }

    /// Checks that the store still holds the files that the gates hashed, and the commit that
    /// was landed.
    pub(crate) fn check_trees(&self, session: &Session) -> Result<Trees> {
        let (state, setup) = (self.state(), self.state().setup());
        let store = RunWorkspace::of_run(session, setup, &self.dir)?.store;
        if !self.store_dir().exists() {
            return Err(mismatch(format!("{} is missing", self.store_dir().display())));
        }
        if setup.base.head.as_ref().is_some_and(|head| store.tree_of(head).is_err()) {
            let root = setup.source.root.display();
            return Ok(Trees::Unchecked(format!(
                "the trees are unchecked: {root} no longer has the base commit"
            )));
        }
        let damaged =
            |error: Error| mismatch(format!("{} is damaged: {error}", self.store_dir().display()));
        for report in state.attempts().iter().filter_map(|attempt| attempt.report.as_ref()) {
            let subject = &report.document.subject;
            let changes =
                store.changes(&setup.base.tree, &subject.tree, usize::MAX).map_err(damaged)?;
            let files = changes.list.iter().map(|change| change.path.display().to_string());
            if recorded_manifest(&report.document) != Some(&Digest::of(manifest(&changes)))
                || !files.eq(report.document.change.files.iter().cloned())
            {
                return Err(mismatch(format!(
                    "the files of attempt {} are not the ones tested",
                    subject.attempt
                )));
            }
        }
        let Some((pass, landing)) = state.pass().zip(state.landing()) else {
            return Ok(Trees::Sound(None));
        };
        if store.tree_of(&landing.commit).map_err(damaged)? != pass.subject().tree {
            return Err(mismatch(format!(
                "the commit {} is not the tree that was signed",
                landing.commit
            )));
        }
        let moved = branch_tip(&store, &landing.branch)?.as_ref() != Some(&landing.commit);
        let note = || {
            format!(
                "the branch {} is no longer at the signed commit {}",
                landing.branch, landing.commit
            )
        };
        Ok(Trees::Sound(moved.then(note)))
    }
}

/// The digest of the list of the changed files, with their hashes.
pub(crate) fn recorded_manifest(report: &GateReport) -> Option<&Digest> {
    report.gates.iter().find(|gate| gate.kind == GateType::Hashes)?.details.first()?.blob.as_ref()
}
