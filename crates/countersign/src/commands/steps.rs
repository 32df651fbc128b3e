//! The commands that take up a run which exists.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use countersign_core::registry::Adapter;
use countersign_core::state::Status;
use countersign_core::text::list;
use countersign_core::verdict::Channel;
use countersign_core::{Code, Error, Result};
use countersign_run::Run;
use countersign_run::records::Journal;
use countersign_session::input::{read_input, resolve_adapter};
use countersign_workspace::Applied;
use serde_json::json;

use super::interruption::Interruption;
use super::work::{find, find_whole, result_of};
use crate::args::{HoldAnswer, Packet, Which};
use crate::config::Config;
use crate::output::{Outcome, extend};
use crate::summary;
use crate::view::View;

/// What counts as a command's success.
#[derive(Clone, Copy)]
pub(super) enum Goal {
    Pass,
    NextStep,
    /// No hold is left open, though a team or a loop may have yet to go on.
    NoOpenHold,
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
    let mut view = View::of(journal, &config.session);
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
    let success = match goal {
        Goal::Pass => view.is_fine() && view.status == Status::Pass,
        Goal::NextStep => view.is_fine(),
        Goal::NoOpenHold => view.refused.is_none() && view.holds.iter().all(|hold| hold.resolved),
    };
    Ok(Outcome::new(success, &view, summary::of(&view)))
}

pub(super) fn take(
    config: &Config,
    name: Option<&Path>,
    step: impl FnOnce(&mut Run) -> Result<()>,
) -> Result<Outcome> {
    let mut run = Run::open(&config.session, &find(config, name)?)?;
    super::signals::take_leave_on_signals(config, &run);
    let taken = step(&mut run);
    report(config, run.journal(), taken, Goal::NextStep)
}

pub(super) fn audit(config: &Config, which: &Which) -> Result<Outcome> {
    take(config, which.name(), |run| match &run.state().setup().team {
        // The team may have put another run in its place, whose verdict this one would overrule.
        Some(part) => Err(Error::new(
            Code::IllegalStep,
            "this run is a team's, and only the team asks for its audit",
            format!("Run `countersign team resume {}`.", part.team),
        )),
        None => run.audit(),
    })
}

pub(super) fn packet(config: &Config, args: &Packet) -> Result<Outcome> {
    let read = |file: &PathBuf| {
        let (mut adapter, folder): (Adapter, _) =
            read_input(file, &config.session.environment.limits)?;
        let resolved = resolve_adapter(&mut adapter, &folder, &config.session.environment.host);
        resolved.map(|()| adapter).map_err(|error| error.within(file.display()))
    };
    let adapter = args.adapter_config.as_ref().map(read).transpose()?;
    take(config, args.which.name(), |run| run.dispatch(adapter))
}

pub(super) fn resolve(config: &Config, answer: HoldAnswer) -> Result<Outcome> {
    let mut run = Run::open(&config.session, &find(config, answer.run.as_deref())?)?;
    super::signals::take_leave_on_signals(config, &run);
    let resolved = run.resolve_hold(&answer.hold, answer.note, channel());
    let setup = run.state().setup();
    let goal =
        if setup.team.is_some() || setup.is_slice { Goal::NoOpenHold } else { Goal::NextStep };
    report(config, run.journal(), resolved, goal)
}

pub(super) fn reject(config: &Config, answer: HoldAnswer) -> Result<Outcome> {
    take(config, answer.run.as_deref(), |run| run.reject_hold(&answer.hold, answer.note, channel()))
}

pub(super) fn apply(config: &Config, which: &Which) -> Result<Outcome> {
    let mut run =
        Run::open(&config.session, &result_of(config, find_whole(config, which.name())?)?)?;
    let names =
        |files: &[PathBuf]| files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>();
    let interruption = Interruption::hold_back()?;
    let (files, exact) = match run.apply(&|| interruption.checkpoint()) {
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
        Err(error) => {
            interruption.end_if_interrupted(&error);
            return report(config, run.journal(), Err(error), Goal::Pass);
        }
    };
    let mut summary = match files.is_empty() {
        true => "The change is in your working tree already.".to_owned(),
        false => format!("Applied, not staged or committed: {}", list(&files, 20)),
    };
    if !exact {
        summary += "\nYour tree has edits that the run did not have, and the two have not been tested together.";
    }
    for flag in run.state().accepted_flags() {
        summary += &summary::row("accepted", &flag.to_string());
    }
    let mut result = json!(View::of(run.journal(), &config.session));
    extend(&mut result, json!({"files": files, "exact": exact}));
    Ok(Outcome::new(true, &result, summary))
}
