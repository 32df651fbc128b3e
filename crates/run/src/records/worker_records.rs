//! Counts how each worker's attempts have ended in earlier runs, for routing. Only runs whose
//! ledgers verify are counted, so a worker's record cannot be forged.

use std::collections::BTreeMap;
use std::path::Path;

use countersign_core::ModelId;
use countersign_core::routing::Record as WorkerRecord;
use countersign_core::state::{State, Status};
use countersign_ledger::RecordKind;
use countersign_session::Session;

use super::journal::Journal;

/// How many of the latest runs make up a worker's record.
const MAX_RUNS: usize = 100;

/// Each worker's record in the latest runs, but for the run in the folder `except`.
pub(crate) fn worker_records(
    session: &Session,
    except: Option<&Path>,
) -> BTreeMap<ModelId, WorkerRecord> {
    let mut records = BTreeMap::new();
    let others = session.index().dirs(RecordKind::Run).filter(|dir| Some(dir.as_path()) != except);
    for dir in others.take(MAX_RUNS) {
        match Journal::open(&dir, &session.keys) {
            Ok(journal) => count_attempts(journal.state(), &mut records),
            Err(error) => {
                tracing::debug!(run = %dir.display(), code = ?error.code, "a run is not counted");
            }
        }
    }
    records
}

/// Counts the attempts of one run that failed their gates or got a verdict.
fn count_attempts(state: &State, records: &mut BTreeMap<ModelId, WorkerRecord>) {
    for attempt in state.attempts() {
        let failed_gates =
            attempt.report.as_ref().is_some_and(|report| !report.document.findings().is_empty());
        if !failed_gates && attempt.verdict.is_none() {
            continue;
        }
        let record = records.entry(attempt.worker.id.clone()).or_default();
        record.attempts += 1;
        let is_last = attempt.number as usize == state.attempts().len();
        if is_last && state.status() == Status::Pass {
            record.passed += 1;
        }
    }
}
