//! Checks every receipt of a run again. It changes nothing.

use std::path::Path;

use countersign_core::event::{Event, Hashed};
use countersign_core::gate::{GateReport, GateType};
use countersign_core::{BlobStore, Code, Digest, Error, Result};
use countersign_gates::manifest;
use countersign_ledger::Validation;
use countersign_session::Session;
use countersign_workspace::branch_tip;
use serde::de::DeserializeOwned;

use crate::records::journal::Journal;
use crate::workspace::RunWorkspace;

/// The result of checking a run's git store against its ledger.
pub(crate) enum Trees {
    /// The store is sound. There may be a note on what is odd without being wrong.
    Sound(Option<String>),
    /// The check could not be made, for this reason.
    Unchecked(String),
}

fn mismatch(message: String) -> Error {
    Error::new(Code::Tampered, message, "This run's evidence cannot be trusted. Start a new run.")
}

/// Checks a run's record as any other, and then its documents and its git store.
pub fn validate_run(session: &Session, dir: &Path) -> Result<(Journal, Validation)> {
    let (journal, mut validation) = Journal::validate(dir, &session.keys)?;
    for entry in journal.entries() {
        match &entry.event {
            Event::Planned(contract) => check_document(&journal, contract)?,
            Event::Gated(report) => check_document(&journal, report)?,
            Event::Signed(verdict) => check_document(&journal, verdict)?,
            _ => {}
        }
    }
    match journal.check_trees(session)? {
        Trees::Sound(note) => validation.prepend_notes(note),
        Trees::Unchecked(why) => validation.prepend_notes([why]),
    }
    Ok((journal, validation))
}

/// Checks that a document's blob says what the ledger's copy of it does.
fn check_document<T>(journal: &Journal, hashed: &Hashed<T>) -> Result<()>
where
    T: DeserializeOwned + PartialEq,
{
    let stored = serde_json::from_slice::<T>(&journal.get(&hashed.sha256)?);
    if stored.is_ok_and(|stored| stored == hashed.document) {
        return Ok(());
    }
    let path = journal.blob_path(&hashed.sha256);
    Err(mismatch(format!("{} is not the ledger's document", path.display())))
}

impl Journal {
    /// Checks that the store still holds the files that the gates hashed, and the commit that
    /// was landed.
    pub(crate) fn check_trees(&self, session: &Session) -> Result<Trees> {
        let state = self.state();
        let setup = state.setup();
        let store = RunWorkspace::of_run(session, setup, self.dir())?.store;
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
        if branch_tip(&store, &landing.branch)?.as_ref() == Some(&landing.commit) {
            return Ok(Trees::Sound(None));
        }
        Ok(Trees::Sound(Some(format!(
            "the branch {} is no longer at the signed commit {}",
            landing.branch, landing.commit
        ))))
    }
}

/// The digest of the list of the changed files, with their hashes.
pub(crate) fn recorded_manifest(report: &GateReport) -> Option<&Digest> {
    report.gates.iter().find(|gate| gate.kind == GateType::Hashes)?.details.first()?.blob.as_ref()
}
