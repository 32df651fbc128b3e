//! Finds a team's folder, and reads it without driving the team.

use std::path::{Path, PathBuf};

use countersign_core::{Code, Error, Result, RunId};
use countersign_ledger::{Validation, all_in, first_event};
use countersign_run::records::validate_run;
use countersign_session::Session;
use countersign_session::records::Logbook;
use serde::Serialize;

use super::outcome::Outcome;
use super::ran::Ending;
use super::record::{Event, TeamHistory};

/// The status of a folder that has no outcome.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Unended {
    Proposed,
    Unfinished,
}

pub fn unended(dir: &Path) -> Unended {
    let is_proposal = first_event(dir).is_some_and(|it| it["type"] == "team_proposed");
    if is_proposal { Unended::Proposed } else { Unended::Unfinished }
}

pub fn teams_dir(session: &Session) -> PathBuf {
    session.runs_dir.join("teams")
}

pub fn is_team(dir: &Path) -> bool {
    first_event(dir).is_some_and(|it| it["type"] == "team_started" || it["type"] == "team_proposed")
}

/// The folder of the team that `dir` belongs to, as its own or as that of one of its runs.
pub fn team_of(dir: &Path) -> Option<PathBuf> {
    if is_team(dir) {
        return Some(dir.to_owned());
    }
    let id: RunId = first_event(dir)?["team"]["team"].as_str()?.parse().ok()?;
    Some(dir.parent()?.join("teams").join(id.as_str()))
}

/// The latest team of the project that `here` is in.
pub fn latest(session: &Session, here: &Path) -> Result<PathBuf> {
    let is_here = |dir: &PathBuf| {
        let first = first_event(dir).filter(|first| first["type"] != "team_proposed");
        first.is_some_and(|it| {
            it["ground"]["source"]["root"].as_str().is_none_or(|root| here.starts_with(root))
        })
    };
    all_in(&teams_dir(session)).into_iter().find(is_here).ok_or_else(|| {
        let message = format!("no team has worked on {} yet", here.display());
        Error::new(Code::NoSuchRun, message, "Start one with `countersign team run PLAN`.")
    })
}

/// How the team last ended. `None` while it works, or if it was interrupted.
pub fn last_outcome(session: &Session, dir: &Path) -> Result<Option<Outcome>> {
    Ok(TeamHistory(&Logbook::open(session, dir)?).outcome().cloned())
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
    let book = Logbook::<Event>::open(session, dir)?;
    let mut checked = book.validate()?;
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

pub fn run_dir(session: &Session, team: &Path, run: &RunId) -> PathBuf {
    let beside = team.ancestors().nth(2).map(|runs| runs.join(run.as_str()));
    beside.filter(|dir| dir.exists()).unwrap_or_else(|| session.runs_dir.join(run.as_str()))
}
