//! Finds a team's folder, and reads it without driving the team.

use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, Result, RunId};
use countersign_ledger::{Header, Index, Record, RecordKind, Validation};
use countersign_run::records::validate_run;
use countersign_session::Session;
use schemars::JsonSchema;
use serde::Serialize;

use super::history::TeamHistory;
use super::outcome::TeamOutcome;
use super::step_result::StepEnding;

/// The status of a folder that has no outcome.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum UnfinishedStatus {
    Proposed,
    Unfinished,
}

/// The status of the team in `dir`, which has no outcome.
pub fn unfinished_status(dir: &Path) -> UnfinishedStatus {
    match Header::read(dir) {
        Some(header) if header.is_proposal => UnfinishedStatus::Proposed,
        _ => UnfinishedStatus::Unfinished,
    }
}

/// The folder of the team that `dir` belongs to, as its own or as that of one of its runs.
pub fn team_of(dir: &Path) -> Option<PathBuf> {
    let header = Header::read(dir)?;
    if header.kind == RecordKind::Team {
        return Some(header.dir);
    }
    Some(Index::new(dir.parent()?).dir(RecordKind::Team, &header.team?))
}

/// How the team last ended. It is `None` while the team works, or if it was interrupted.
pub fn last_outcome(session: &Session, dir: &Path) -> Result<Option<TeamOutcome>> {
    Ok(TeamHistory(&Record::open(dir, &session.keys)?).outcome().cloned())
}

/// The folder of the run that holds the team's result.
pub fn verifier_dir(session: &Session, dir: &Path) -> Result<PathBuf> {
    match last_outcome(session, dir)?.and_then(|outcome| outcome.verifier_run) {
        Some(run) => Ok(run_dir(session, dir, &run)),
        None => {
            let message = format!("the team in {} has no verified result", dir.display());
            Err(Error::new(Code::NoSuchRun, message, "See `countersign team status`."))
        }
    }
}

/// Validates a team's record and each of its runs, and returns the team's last outcome too.
pub fn validate(session: &Session, dir: &Path) -> Result<(Validation, Option<TeamOutcome>)> {
    let (record, mut validation) = Record::validate(dir, &session.keys)?;
    let history = TeamHistory(&record);
    for result in history.runs().into_values() {
        let step = &result.step;
        let in_step = |error: Error| error.within(format!("the run of the step `{step}`"));
        let (record, of_run) =
            validate_run(session, &run_dir(session, dir, &result.run)).map_err(in_step)?;
        let tree = record.state().pass().map(|pass| &pass.subject().tree);
        if result.status == StepEnding::Passed && tree != result.tree.as_ref() {
            let message = "it has no PASS for the tree that the team took";
            return Err(in_step(Error::new(Code::Tampered, message, "Put its own ledger back.")));
        }
        validation.entries += of_run.entries;
        validation.blobs += of_run.blobs;
        validation.notes.extend(of_run.notes.iter().map(|note| format!("{step}: {note}")));
    }
    Ok((validation, history.outcome().cloned()))
}

/// The folder of one of a team's runs: beside the team's own, or else in the session's runs folder.
pub fn run_dir(session: &Session, team: &Path, run: &RunId) -> PathBuf {
    // A team's folder is `<runs>/teams/<id>`.
    match team.ancestors().nth(2).map(|runs| runs.join(run.as_str())) {
        Some(beside) if beside.exists() => beside,
        _ => session.runs_dir.join(run.as_str()),
    }
}
