//! Checks every receipt of a run again. It changes nothing.

use std::path::Path;

use countersign_core::contract::Base;
use countersign_core::event::{Hashed, Landing, RunEvent};
use countersign_core::gate::{GateReport, GateType};
use countersign_core::{BlobStore, Code, Digest, Error, Result};
use countersign_gates::manifest;
use countersign_ledger::Validation;
use countersign_session::Session;
use countersign_workspace::{Store, branch_tip};
use serde::de::DeserializeOwned;

use crate::records::run_record::RunRecord;
use crate::workspace::RunWorkspace;

/// The result of checking a run's git store against its ledger.
pub(crate) enum StoreCheck {
    /// The store is sound. There may be a note on what is odd without being wrong.
    Sound(Option<String>),
    /// The check could not be made, for this reason.
    Impossible(String),
}

fn mismatch(message: String) -> Error {
    Error::new(Code::Tampered, message, "This run's evidence cannot be trusted. Start a new run.")
}

/// Checks a run's record as any other, and then its documents and its git store.
pub fn validate_run(session: &Session, dir: &Path) -> Result<(RunRecord, Validation)> {
    let (record, mut validation) = RunRecord::validate(dir, &session.keys)?;
    for entry in record.entries() {
        match &entry.event {
            RunEvent::Planned(contract) => check_document(&record, contract)?,
            RunEvent::Gated(report) => check_document(&record, report)?,
            RunEvent::Signed(verdict) => check_document(&record, verdict)?,
            _ => {}
        }
    }
    match check_store(session, &record)? {
        StoreCheck::Sound(note) => validation.prepend_notes(note),
        StoreCheck::Impossible(why) => validation.prepend_notes([why]),
    }
    Ok((record, validation))
}

/// Checks that a document's blob says what the ledger's copy of it does.
fn check_document<T>(record: &RunRecord, hashed: &Hashed<T>) -> Result<()>
where
    T: DeserializeOwned + PartialEq,
{
    let stored = serde_json::from_slice::<T>(&record.get(&hashed.sha256)?);
    if stored.is_ok_and(|stored| stored == hashed.document) {
        return Ok(());
    }
    let path = record.blob_path(&hashed.sha256);
    Err(mismatch(format!("{} is not the ledger's document", path.display())))
}

/// Checks that the run's store still holds the files that the gates hashed, and the commit that was
/// landed.
pub(crate) fn check_store(session: &Session, record: &RunRecord) -> Result<StoreCheck> {
    let state = record.state();
    let setup = state.setup();
    let store = RunWorkspace::of_run(session, setup, record.dir())?.store;
    let store_dir = record.store_dir();
    if !store_dir.exists() {
        return Err(mismatch(format!("{} is missing", store_dir.display())));
    }
    // The store borrows the base's objects from the user's repository.
    if setup.base.head.as_ref().is_some_and(|head| store.tree_of(head).is_err()) {
        let root = setup.source.root.display();
        let why = format!("the trees are unchecked: {root} no longer has the base commit");
        return Ok(StoreCheck::Impossible(why));
    }
    let damaged = |error: Error| mismatch(format!("{} is damaged: {error}", store_dir.display()));
    for report in state.attempts().iter().filter_map(|attempt| attempt.report.as_ref()) {
        if !has_tested_files(&store, &setup.base, &report.document).map_err(damaged)? {
            let attempt = report.document.subject.attempt;
            return Err(mismatch(format!(
                "the files of attempt {attempt} are not the ones tested"
            )));
        }
    }
    let (Some(pass), Some(landing)) = (state.pass(), state.landing()) else {
        return Ok(StoreCheck::Sound(None));
    };
    let Landing { commit, branch, .. } = landing;
    if store.tree_of(commit).map_err(damaged)? != pass.subject().tree {
        return Err(mismatch(format!("the commit {commit} is not the tree that was signed")));
    }
    if branch_tip(&store, branch)?.as_ref() == Some(commit) {
        return Ok(StoreCheck::Sound(None));
    }
    let note = format!("the branch {branch} is no longer at the signed commit {commit}");
    Ok(StoreCheck::Sound(Some(note)))
}

/// Whether the changed files in the store have the names and the hashes that `report` recorded.
fn has_tested_files(store: &Store, base: &Base, report: &GateReport) -> Result<bool> {
    let changes = store.changes(&base.tree, &report.subject.tree, usize::MAX)?;
    let files = changes.list.iter().map(|change| change.path.display().to_string());
    Ok(recorded_manifest(report) == Some(&Digest::of(manifest(&changes)))
        && files.eq(report.change.files.iter().cloned()))
}

/// The digest of the list of the changed files, with their hashes.
pub(crate) fn recorded_manifest(report: &GateReport) -> Option<&Digest> {
    report.gates.iter().find(|gate| gate.kind == GateType::Hashes)?.details.first()?.blob.as_ref()
}
