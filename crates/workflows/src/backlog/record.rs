//! A loop's signed record: an entry for each cycle that ran, and for each `loop retry`.
//!
//! The history file holds the same lines, and is what the next cycle reads, since the policy may
//! put it where other programs write too. The record is the account that nobody can edit, and it
//! binds each cycle to the ledger of its run.

use std::path::{Path, PathBuf};

use countersign_core::{Code, Digest, Error, FORMAT, Result, RunId};
use countersign_ledger::{
    Entry, Fold, Record, RecordKind, Snapshots, Storage, Validation, newer_format,
};
use countersign_session::{Session, new_id};
use serde::{Deserialize, Serialize};

use super::history_line::HistoryLine;

/// An entry of a loop's ledger.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum LoopEvent {
    /// `project` is the folder of the loop's `countersign.toml`.
    LoopStarted { v: u32, project: PathBuf },
    /// `run_head` is the digest of the run's last entry when the cycle ended.
    CycleEnded { history: HistoryLine, run: RunId, run_head: Option<Digest> },
    /// A person has put an entry of the backlog back.
    Retried { history: HistoryLine },
}

/// What a loop's entries add up to.
#[derive(Clone, Default, Serialize, Deserialize)]
struct LoopState {
    project: Option<PathBuf>,
    cycles: u64,
}

impl Fold for LoopState {
    type Event = LoopEvent;

    // `loop retry` may append while a cycle runs.
    const STORAGE: Storage<Self> = Storage::Shared(Snapshots::JSON);

    fn apply(&mut self, entry: &Entry<LoopEvent>) -> Result<()> {
        match (&self.project, &entry.event) {
            (None, LoopEvent::LoopStarted { v, .. }) if *v > FORMAT => {
                return Err(newer_format(*v));
            }
            (None, LoopEvent::LoopStarted { project, .. }) => self.project = Some(project.clone()),
            (Some(_), LoopEvent::CycleEnded { .. }) => self.cycles += 1,
            (Some(_), LoopEvent::Retried { .. }) => {}
            _ => {
                let message = "a loop's first entry, and no other, must start it";
                return Err(Error::new(Code::IllegalStep, message, "Name a loop's record."));
            }
        }
        Ok(())
    }

    fn blobs(_: &LoopEvent) -> Vec<Digest> {
        Vec::new()
    }
}

/// Appends `event` to the record of the loop in `project`. By now the cycle's work is committed
/// and in the history, so a failure is only a warning.
pub(super) fn append(session: &Session, project: &Path, event: LoopEvent) {
    let appended = open_or_create(session, project).and_then(|mut record| record.add(event));
    if let Err(error) = appended {
        session.environment.warn(format!("This is not in the loop's signed record: {error}"));
    }
}

/// The project's latest record. One that does not open stays as it is, and a new one follows it.
fn open_or_create(session: &Session, project: &Path) -> Result<Record<LoopState>> {
    let mut headers = session.index().headers(RecordKind::Loop);
    if let Some(latest) = headers.find(|header| header.project.as_deref() == Some(project)) {
        match Record::open(&latest.dir, &session.keys) {
            Ok(record) => return Ok(record),
            Err(error) => {
                session.environment.warn(format!("The loop begins a new signed record: {error}"));
            }
        }
    }
    let id = new_id()?;
    let dir = session.index().dir(RecordKind::Loop, &id);
    let first = LoopEvent::LoopStarted { v: FORMAT, project: project.to_owned() };
    Record::<LoopState>::create(&dir, &id, &session.keys, &first)?;
    Record::open(&dir, &session.keys)
}

/// A loop's record that has been validated.
pub struct ValidatedLoop {
    pub id: String,
    pub cycles: u64,
    pub validation: Validation,
}

/// Validates a loop's record. The runs of its cycles are records of their own.
pub fn validate(session: &Session, dir: &Path) -> Result<ValidatedLoop> {
    let (record, validation) = Record::<LoopState>::validate(dir, &session.keys)?;
    Ok(ValidatedLoop { id: record.id().to_owned(), cycles: record.state().cycles, validation })
}
