//! Finds work of any kind by its name, and has `status` and `validate`, which take any.

use std::path::{Path, PathBuf};

use countersign_core::{Error, Result};
use countersign_ledger::{RecordKind, Validation};
use countersign_run::Run;
use countersign_run::records::{Journal, validate_run};
use countersign_workflows::cycle;
use countersign_workflows::team::{team_of, verifier_dir};
use serde_json::{Value, json};

use crate::args::Which;
use crate::config::Config;
use crate::output::{Outcome, extend};
use crate::summary;
use crate::view::View;

/// A team stands for the run of its verifier.
pub(super) fn find(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    match name {
        Some(_) => result_of(config, find_whole(config, name)?),
        None => config.session.index().find_latest(RecordKind::Run, &config.here),
    }
}

pub(super) fn result_of(config: &Config, dir: PathBuf) -> Result<PathBuf> {
    match RecordKind::of(&dir) {
        RecordKind::Team => verifier_dir(&config.session, &dir),
        _ => Ok(dir),
    }
}

/// The folder of a record of any kind. With no name, it is the latest run here, or that run's team.
pub(super) fn find_whole(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    let index = config.session.index();
    if let Some(name) = name {
        return index.find_any(name);
    }
    let run = index.find_latest(RecordKind::Run, &config.here)?;
    Ok(team_of(&run).unwrap_or(run))
}

/// The refusal of a command that does not take a loop's record.
pub(super) fn refuse_loop(dir: &Path) -> Error {
    Error::invalid(
        format!("{} is a loop's record, which only `validate` takes", dir.display()),
        "Each cycle has a run of its own, which `countersign list` shows.",
    )
}

pub(super) fn status(config: &Config, which: &Which) -> Result<Outcome> {
    let dir = find_whole(config, which.name())?;
    match RecordKind::of(&dir) {
        RecordKind::Run => run_status(config, &dir),
        RecordKind::Review => super::review::status(config, &dir),
        RecordKind::Team => super::team::status(config, &dir),
        RecordKind::Campaign => super::batch::status(config, Some(&dir)),
        RecordKind::Loop => Err(refuse_loop(&dir)),
    }
}

fn run_status(config: &Config, dir: &Path) -> Result<Outcome> {
    let session = &config.session;
    let mut journal = Journal::inspect(dir, &session.keys)?;
    // A run that is busy, or whose project is out of reach, is shown as it was last recorded.
    if journal.state().awaits_action()
        && Run::open(session, dir).and_then(|mut run| run.catch_up()).is_ok()
    {
        journal = Journal::open(dir, &session.keys)?;
    }
    let view = View::of(&journal, &config.session).with_history(&journal);
    Ok(Outcome::new(view.is_fine(), &view, summary::of(&view)))
}

pub(super) fn validate(config: &Config, which: &Which) -> Result<Outcome> {
    let dir = find_whole(config, which.name())?;
    match RecordKind::of(&dir) {
        RecordKind::Run => {
            let (journal, checked) = validate_run(&config.session, &dir)?;
            let state = journal.state();
            let blockers = state.blockers();
            let run = &state.setup().run;
            let status = summary::status_in_words(state.status(), &blockers);
            let what = match &state.setup().team {
                Some(part) => format!("run {run}, the step `{}` of team {},", part.step, part.team),
                None => format!("run {run}"),
            };
            let facts = json!({"run": run, "status": state.status(), "blockers": blockers});
            Ok(intact(&what, &status, &dir, facts, &checked))
        }
        RecordKind::Review => super::review::validate(config, &dir),
        RecordKind::Team => super::team::validate(config, &dir),
        RecordKind::Campaign => super::batch::validate(config, &dir),
        RecordKind::Loop => {
            let found = cycle::validate(&config.session, &dir)?;
            let facts = json!({"loop": found.id, "cycles": found.cycles});
            Ok(intact(&format!("loop {}", found.id), "OPEN", &dir, facts, &found.validation))
        }
    }
}

pub(super) fn intact(
    what: &str,
    status: &str,
    dir: &Path,
    id: Value,
    checked: &Validation,
) -> Outcome {
    let notes: String = checked.notes.iter().map(|note| format!("\n  note: {note}")).collect();
    let counts = format!("{} entries and {} blobs", checked.entries, checked.blobs);
    let summary =
        format!("The record of {what} is intact: {counts}. Its status is {status}.{notes}");
    let mut result = json!({"valid": true, "status": status, "run_dir": dir.to_string_lossy()});
    [id, json!(checked)].into_iter().for_each(|more| extend(&mut result, more));
    Outcome::new(true, &result, summary)
}
