//! `run` and `resume`, which go on unattended, and so tell the user when they stop.

use std::path::Path;

use countersign_core::graph::Step;
use countersign_core::state::Status;
use countersign_core::text::name;
use countersign_core::{Error, Result};
use countersign_ledger::RecordKind;
use countersign_run::Run;
use countersign_run::setup::{preview_run, start_run};
use countersign_workflows::team::team_of;

use super::notify::{Notice, tell};
use super::signals::take_leave_on_signals;
use super::start::request;
use super::steps::{Goal, report};
use super::team;
use super::work::{find_whole, refuse_loop};
use crate::args::{BatchRun, Resume, Start};
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn run(config: &Config, args: Start) -> Result<Outcome> {
    let session = &config.session;
    let started = request(config, args)
        .and_then(|request| start_run(session, preview_run(session, request)?));
    let mut run = started.inspect_err(|error| notify(config, None, Err(error)))?;
    take_leave_on_signals(config, &run);
    let driven = run.drive();
    let outcome = report(config, run.journal(), driven, Goal::Pass);
    notify(config, Some(&run), outcome.as_ref());
    outcome
}

pub(super) fn resume(config: &Config, args: &Resume) -> Result<Outcome> {
    let dir = find_whole(config, args.which.name())?;
    let dir = team_of(&dir).unwrap_or(dir);
    match RecordKind::of(&dir) {
        RecordKind::Run => resume_run(config, &dir, args),
        RecordKind::Team => team::resume(config, &dir, args.limits.budget()),
        RecordKind::Campaign => {
            super::batch::run(config, BatchRun { dir: Some(dir), ..BatchRun::default() })
        }
        RecordKind::Loop => Err(refuse_loop(&dir)),
        RecordKind::Review => {
            let message = format!("{} is a review, which cannot be resumed", dir.display());
            Err(Error::invalid(message, "Run `countersign review` on the document again."))
        }
    }
}

fn resume_run(config: &Config, dir: &Path, args: &Resume) -> Result<Outcome> {
    let mut run = Run::open(&config.session, dir)?;
    take_leave_on_signals(config, &run);
    let before = run.journal().entries().len();
    let driven = run.set_budget(args.limits.budget()).and_then(|()| run.drive());
    let outcome = report(config, run.journal(), driven, Goal::Pass);
    if outcome.is_err() || run.journal().entries().len() > before {
        notify(config, Some(&run), outcome.as_ref());
    }
    outcome
}

fn notify(config: &Config, run: Option<&Run>, outcome: Result<&Outcome, &Error>) {
    let state = run.map(Run::state).filter(|_| outcome.is_ok());
    let has_ended = state.is_some_and(|state| {
        state.step() == Step::Blocked || (state.status() == Status::Pass && !state.awaits_action())
    });
    let status = state.map(|state| name(&state.status()));
    let place = run.map(|run| (run.state().setup().run.to_string(), run.journal().dir().into()));
    let (id, dir) = place.unwrap_or_default();
    tell(config, Notice { has_ended, status, id, dir }, outcome);
}
