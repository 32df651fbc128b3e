//! Counts how each worker's attempts have ended in earlier runs, for routing. Only runs whose
//! ledgers verify are counted, so a worker's record cannot be forged.

use std::collections::BTreeMap;
use std::path::Path;

use countersign_core::ModelId;
use countersign_core::registry::{Registry, Role};
use countersign_core::routing::{Facts, Record as WorkerRecord};
use countersign_core::state::{RunState, RunStatus};
use countersign_ledger::RecordKind;
use countersign_session::Session;

use crate::exam::exam_status;
use crate::records::run_record::RunRecord;

/// How many of the latest runs make up a worker's record.
const MAX_RUNS: usize = 100;

/// What routing needs to know: which models cannot be reached and, where there is a choice, how
/// each has done in the runs before the one in the folder `current`.
pub(crate) fn routing_facts(
    session: &Session,
    registry: &Registry,
    current: Option<&Path>,
) -> Facts {
    let workers = registry.models.iter().filter(|model| model.has_role(Role::Worker)).count();
    let records = if workers > 1 { worker_records(session, current) } else { BTreeMap::new() };
    let models = session.models();
    let unavailable = registry
        .models
        .iter()
        .filter_map(|model| Some((model.id.clone(), models.obstacle(model)?)));
    // A result that cannot be read stops only the run that this model is to supervise.
    let exams = registry
        .models
        .iter()
        .map(|model| (model.id.clone(), exam_status(session, model).unwrap_or_default()));
    Facts { unavailable: unavailable.collect(), records, exams: exams.collect() }
}

/// The facts for routing, with each worker's record even where there is no choice.
pub fn facts_with_records(session: &Session, registry: &Registry) -> Facts {
    let mut facts = routing_facts(session, registry, None);
    if facts.records.is_empty() {
        facts.records = worker_records(session, None);
    }
    facts
}

/// Each worker's record in the latest runs, but for the run in the folder `except`.
fn worker_records(session: &Session, except: Option<&Path>) -> BTreeMap<ModelId, WorkerRecord> {
    let mut records = BTreeMap::new();
    let others = session.index().dirs(RecordKind::Run).filter(|dir| Some(dir.as_path()) != except);
    for dir in others.take(MAX_RUNS) {
        match RunRecord::open(&dir, &session.keys) {
            Ok(record) => count_attempts(record.state(), &mut records),
            Err(error) => {
                tracing::debug!(run = %dir.display(), code = ?error.code, "a run is not counted");
            }
        }
    }
    records
}

/// Counts the attempts of one run that failed their gates or got a verdict.
fn count_attempts(state: &RunState, records: &mut BTreeMap<ModelId, WorkerRecord>) {
    for attempt in state.attempts() {
        let failed_gates =
            attempt.report.as_ref().is_some_and(|report| !report.document.findings().is_empty());
        if !failed_gates && attempt.verdict.is_none() {
            continue;
        }
        let record = records.entry(attempt.worker.id.clone()).or_default();
        record.attempts += 1;
        let is_last = attempt.number as usize == state.attempts().len();
        if is_last && state.status() == RunStatus::Pass {
            record.passed += 1;
        }
    }
}
