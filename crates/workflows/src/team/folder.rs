//! Finds a team's folder, and reads it without driving the team.

use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, Result, RunId};
use countersign_ledger::{Header, Index, Record, RecordKind, Validation};
use countersign_run::records::validate_run;
use countersign_session::Session;
use serde::Serialize;

use super::outcome::Outcome;
use super::ran::Ending;
use super::record::TeamHistory;

/// The status of a folder that has no outcome.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Unended {
    Proposed,
    Unfinished,
}

/// The status of the team in `dir`, which has no outcome.
pub fn unended(dir: &Path) -> Unended {
    match Header::read(dir) {
        Some(header) if header.is_proposal => Unended::Proposed,
        _ => Unended::Unfinished,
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

/// How the team last ended. `None` while it works, or if it was interrupted.
pub fn last_outcome(session: &Session, dir: &Path) -> Result<Option<Outcome>> {
    Ok(TeamHistory(&Record::open(dir, &session.keys)?).outcome().cloned())
}

/// The run that holds the team's result.
pub fn verifier_dir(session: &Session, dir: &Path) -> Result<PathBuf> {
    let run = last_outcome(session, dir)?.and_then(|outcome| outcome.verifier_run);
    run.map(|run| run_dir(session, dir, &run)).ok_or_else(|| {
        let message = format!("the team in {} has no verified result", dir.display());
        Error::new(Code::NoSuchRun, message, "See `countersign team status`.")
    })
}

/// Checks a team's folder and each of its runs, which lie two folders up.
pub fn validate(session: &Session, dir: &Path) -> Result<(Validation, Option<Outcome>)> {
    let (book, mut checked) = Record::validate(dir, &session.keys)?;
    for ran in TeamHistory(&book).runs().into_values() {
        let within = |error: Error| error.within(format!("the run of the step `{}`", ran.step));
        let (journal, own) =
            validate_run(session, &run_dir(session, dir, &ran.run)).map_err(within)?;
        let tree = journal.state().pass().map(|pass| &pass.subject().tree);
        if ran.status == Ending::Passed && tree != ran.tree.as_ref() {
            let message = "it has no PASS for the tree that the team took";
            return Err(within(Error::new(Code::Tampered, message, "Put its own ledger back.")));
        }
        checked.entries += own.entries;
        checked.blobs += own.blobs;
        checked.notes.extend(own.notes.into_iter().map(|note| format!("{}: {note}", ran.step)));
    }
    Ok((checked, TeamHistory(&book).outcome().cloned()))
}

/// The folder of one of a team's runs: beside the team's own, or else in the session's runs folder.
pub fn run_dir(session: &Session, team: &Path, run: &RunId) -> PathBuf {
    let beside = team.ancestors().nth(2).map(|runs| runs.join(run.as_str()));
    beside.filter(|dir| dir.exists()).unwrap_or_else(|| session.runs_dir.join(run.as_str()))
}
