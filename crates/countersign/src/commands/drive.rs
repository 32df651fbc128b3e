//! `run` and `resume`, which go on unattended, and so tell the user when they stop.

use countersign_core::graph::Step;
use countersign_core::state::Status;
use countersign_core::text::name;
use countersign_core::{Error, Result};
use countersign_run::{Run, return_logins};
use countersign_workflows::team::team_of;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::notify::{Notice, tell};
use super::start::request;
use super::steps::{Goal, find_whole, report};
use super::team;
use crate::args::{BatchRun, Resume, Start};
use crate::config::Config;
use crate::output::{Outcome, say};

pub(super) fn run(config: &Config, args: Start) -> Result<Outcome> {
    let context = &config.context;
    let started =
        request(config, args).and_then(|request| context.start(context.preview(request)?));
    let mut run = started.inspect_err(|error| notify(config, None, Err(error)))?;
    take_leave_on_signals(config, &run);
    let driven = run.drive();
    let outcome = report(config, run.journal(), driven, Goal::Pass);
    notify(config, Some(&run), outcome.as_ref());
    outcome
}

pub(super) fn resume(config: &Config, args: &Resume) -> Result<Outcome> {
    let dir = find_whole(config, args.which.name())?;
    if let Some(dir) = team_of(&dir) {
        return team::resume(config, &dir, args.limits.budget());
    } else if countersign_batch::is_campaign(&dir) {
        return super::batch::run(config, BatchRun { dir: Some(dir), ..BatchRun::default() });
    } else if countersign_workflows::review::is_review(&dir) {
        let message = format!("{} is a review, which cannot be resumed", dir.display());
        return Err(Error::invalid(message, "Run `countersign review` on the document again."));
    }
    let mut run = Run::open(&config.context, &dir)?;
    take_leave_on_signals(config, &run);
    let before = run.journal().entries().len();
    let driven = run.set_budget(args.limits.budget()).and_then(|()| run.drive());
    let outcome = report(config, run.journal(), driven, Goal::Pass);
    if outcome.is_err() || run.journal().entries().len() > before {
        notify(config, Some(&run), outcome.as_ref());
    }
    outcome
}

pub(super) fn take_leave_on_signals(config: &Config, run: &Run) {
    let id = run.state().setup().run.clone();
    on_signals(config, move || format!("Nothing is lost: countersign resume --run {id}"));
}

/// `tidy` gives the last words. The signal still ends this process, and so all of its children.
pub(super) fn on_signals(config: &Config, tidy: impl Fn() -> String + Send + 'static) {
    let work_dir = config.context.machine.work_dir.clone();
    let Ok(mut signals) = Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let words = tidy();
            // If this fails, the next command tries again.
            let _ = return_logins(&work_dir, true);
            crate::live::clear();
            say(&format!("\nInterrupted. {words}"));
            let _ = emulate_default_handler(signal);
        }
    });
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
