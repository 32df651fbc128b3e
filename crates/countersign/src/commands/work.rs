//! Finds work of any kind by its name, and has `status` and `validate`, which take any.

use std::path::{Path, PathBuf};

use countersign_batch::{campaigns_dir, is_campaign};
use countersign_core::Result;
use countersign_ledger::{Validation, find_run};
use countersign_run::Run;
use countersign_run::records::{Catalog, Journal, validate_run};
use countersign_workflows::review::{is_review, reviews_dir};
use countersign_workflows::team::{is_team, team_of, teams_dir, verifier_dir};
use serde_json::{Value, json};

use crate::args::Which;
use crate::config::Config;
use crate::output::{Outcome, extend};
use crate::summary;
use crate::view::View;

/// Whose record a folder is.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// Or nobody's, which opening it as a run then reports.
    Run,
    Review,
    Team,
    Campaign,
}

impl Kind {
    pub(super) fn of(dir: &Path) -> Self {
        match dir {
            _ if is_team(dir) => Self::Team,
            _ if is_campaign(dir) => Self::Campaign,
            _ if is_review(dir) => Self::Review,
            _ => Self::Run,
        }
    }
}

/// A team stands for the run of its verifier.
pub(super) fn find(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    if name.is_none() {
        return Catalog(&config.session).find(None, &config.here);
    }
    result_of(config, find_whole(config, name)?)
}

pub(super) fn result_of(config: &Config, dir: PathBuf) -> Result<PathBuf> {
    if is_team(&dir) { verifier_dir(&config.session, &dir) } else { Ok(dir) }
}

/// A run, a review, a team or a campaign. With no name, a team's run stands for the team.
pub(super) fn find_whole(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    let session = &config.session;
    let others = [reviews_dir(session), teams_dir(session), campaigns_dir(session)];
    let another = || others.iter().find_map(|parent| find_run(parent, name?).ok());
    let dir = Catalog(session).find(name, &config.here).or_else(|error| another().ok_or(error))?;
    Ok(team_of(&dir).filter(|_| name.is_none()).unwrap_or(dir))
}

pub(super) fn status(config: &Config, which: &Which) -> Result<Outcome> {
    let dir = find_whole(config, which.name())?;
    match Kind::of(&dir) {
        Kind::Run => run_status(config, &dir),
        Kind::Review => super::review::status(config, &dir),
        Kind::Team => super::team::status(config, &dir),
        Kind::Campaign => super::batch::status(config, Some(&dir)),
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
    match Kind::of(&dir) {
        Kind::Run => {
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
        Kind::Review => super::review::validate(config, &dir),
        Kind::Team => super::team::validate(config, &dir),
        Kind::Campaign => super::batch::validate(config, &dir),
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
