//! The commands that take up a run which exists.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use countersign_batch::{campaigns_dir, is_campaign};
use countersign_core::registry::Adapter;
use countersign_core::state::Status;
use countersign_core::text::{list, name};
use countersign_core::verdict::Channel;
use countersign_core::{Code, Error, Result};
use countersign_run::{
    Applied, Catalog, Journal, Run, Validation, find_run, read_input, resolve_adapter,
};
use countersign_workflows::review::{is_review, reviews_dir};
use countersign_workflows::team::{is_team, team_of, teams_dir, verifier_dir};
use serde_json::{Value, json};

use crate::args::{Packet, Which};
use crate::config::Config;
use crate::output::Outcome;
use crate::summary;
use crate::view::View;

/// What counts as a command's success.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Pass,
    NextStep,
}

/// A team stands for the run of its verifier.
pub(super) fn find(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    if name.is_none() {
        return Catalog(&config.context).find(None, &config.here);
    }
    result_of(config, find_whole(config, name)?)
}

fn result_of(config: &Config, dir: PathBuf) -> Result<PathBuf> {
    if is_team(&dir) { verifier_dir(&config.context, &dir) } else { Ok(dir) }
}

/// A run, a review, a team or a campaign. With no name, a team's run stands for the team.
pub(super) fn find_whole(config: &Config, name: Option<&Path>) -> Result<PathBuf> {
    let context = &config.context;
    let others = [reviews_dir(context), teams_dir(context), campaigns_dir(context)];
    let another = || others.iter().find_map(|parent| find_run(parent, name?).ok());
    let dir = Catalog(context).find(name, &config.here).or_else(|error| another().ok_or(error))?;
    Ok(team_of(&dir).filter(|_| name.is_none()).unwrap_or(dir))
}

pub(super) fn channel() -> Channel {
    if std::io::stdin().is_terminal() { Channel::Terminal } else { Channel::Script }
}

/// Shows the run after a step. A refusal leaves the run valid, so it is a result and no error.
pub(super) fn report(
    config: &Config,
    journal: &Journal,
    step: Result<()>,
    goal: Goal,
) -> Result<Outcome> {
    let mut view = View::of(journal, &config.context);
    match step {
        Err(error)
            if matches!(
                error.code,
                Code::IllegalStep
                    | Code::VerdictRefused
                    | Code::Conflict
                    | Code::AuthorityRefused
                    | Code::ActionStarted
            ) =>
        {
            view.refused = Some(error);
        }
        other => other?,
    }
    let success = view.is_fine() && (matches!(goal, Goal::NextStep) || view.status == Status::Pass);
    Ok(Outcome::new(success, &view, summary::of(&view)))
}

pub(super) fn take(
    config: &Config,
    name: Option<&Path>,
    step: impl FnOnce(&mut Run) -> Result<()>,
) -> Result<Outcome> {
    let mut run = Run::open(&config.context, &find(config, name)?)?;
    super::drive::take_leave_on_signals(config, &run);
    let taken = step(&mut run);
    report(config, run.journal(), taken, Goal::NextStep)
}

pub(super) fn packet(config: &Config, args: &Packet) -> Result<Outcome> {
    let read = |file: &PathBuf| {
        let (mut adapter, folder): (Adapter, _) = read_input(file, &config.context.machine.limits)?;
        let resolved = resolve_adapter(&mut adapter, &folder, &config.context.machine.host);
        resolved.map(|()| adapter).map_err(|error| error.within(file.display()))
    };
    let adapter = args.adapter_config.as_ref().map(read).transpose()?;
    take(config, args.which.name(), |run| run.dispatch(adapter))
}

pub(super) fn resolve(
    config: &Config,
    name: Option<&Path>,
    hold: &str,
    note: Option<String>,
) -> Result<Outcome> {
    take(config, name, |run| run.resolve_hold(hold, note, channel()))
}

pub(super) fn status(config: &Config, which: &Which) -> Result<Outcome> {
    let (context, dir) = (&config.context, find_whole(config, which.name())?);
    if is_team(&dir) {
        return super::team::status(config, &dir);
    } else if is_campaign(&dir) {
        return super::batch::status(config, Some(&dir));
    } else if is_review(&dir) {
        return super::review::status(config, &dir);
    }
    let mut journal = Journal::inspect(&dir, &context.keys)?;
    // A run that is busy, or whose project is out of reach, is shown as it was last recorded.
    if journal.state().awaits_action()
        && Run::open(context, &dir).and_then(|mut run| run.catch_up()).is_ok()
    {
        journal = Journal::open(&dir, &context.keys)?;
    }
    let view = View::of(&journal, &config.context).with_history(&journal);
    Ok(Outcome::new(view.is_fine(), &view, summary::of(&view)))
}

pub(super) fn validate(config: &Config, which: &Which) -> Result<Outcome> {
    let dir = find_whole(config, which.name())?;
    if is_team(&dir) {
        return super::team::validate(config, &dir);
    } else if is_campaign(&dir) {
        return super::batch::validate(config, &dir);
    }
    if is_review(&dir) {
        return super::review::validate(config, &dir);
    }
    let (journal, checked) = config.context.validate(&dir)?;
    let (status, run) = (name(&journal.state().status()), &journal.state().setup().run);
    Ok(intact(&format!("run {run}"), &status, &dir, json!({"run": run}), &checked))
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

pub(super) fn apply(config: &Config, which: &Which) -> Result<Outcome> {
    let mut run =
        Run::open(&config.context, &result_of(config, find_whole(config, which.name())?)?)?;
    let names =
        |files: &[PathBuf]| files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>();
    let (files, exact) = match run.apply() {
        Ok(Applied::Done { files, exact }) => (names(&files), exact),
        Ok(Applied::Conflict(files)) => {
            let message = format!(
                "your own changes to {} conflict with the run's; nothing was written",
                list(names(&files), 20)
            );
            let hint = "Undo or stash those changes and apply again, or cherry-pick the branch and resolve them.";
            return report(
                config,
                run.journal(),
                Err(Error::new(Code::Conflict, message, hint)),
                Goal::Pass,
            );
        }
        Err(error) => return report(config, run.journal(), Err(error), Goal::Pass),
    };
    let mut summary = match files.is_empty() {
        true => "The change is in your working tree already.".to_owned(),
        false => format!("Applied, not staged or committed: {}", list(&files, 20)),
    };
    if !exact {
        summary += "\nYour tree has changed since the run began, and the two have not been tested together.";
    }
    let mut result = json!(View::of(run.journal(), &config.context));
    extend(&mut result, json!({"files": files, "exact": exact}));
    Ok(Outcome::new(true, &result, summary))
}

pub(super) fn extend(object: &mut Value, more: Value) {
    if let (Some(object), serde_json::Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
}
