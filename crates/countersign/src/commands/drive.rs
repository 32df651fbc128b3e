//! `run` and `resume`, which go on unattended, and so tell the user when they stop.

use std::time::Duration;

use countersign_core::graph::Step;
use countersign_core::state::Status;
use countersign_core::text::{document, excerpt, name};
use countersign_core::{Error, Result};
use countersign_run::{Progress, Run, return_logins};
use countersign_workflows::team::team_of;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use super::start::request;
use super::steps::{Goal, find_whole, report};
use super::team;
use crate::args::{BatchRun, Resume, Start};
use crate::config::Config;
use crate::output::{Outcome, say};

const NOTIFY_TIMEOUT: Duration = Duration::from_secs(60);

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

/// The command gets the result on stdin. Nothing that it does changes the result.
fn notify(config: &Config, run: Option<&Run>, outcome: Result<&Outcome, &Error>) {
    let state = run.map(Run::state).filter(|_| outcome.is_ok());
    let has_ended = state.is_some_and(|state| {
        state.step() == Step::Blocked || (state.status() == Status::Pass && !state.awaits_action())
    });
    let variables = [
        ("COUNTERSIGN_EVENT", if has_ended { "ended" } else { "needs_person" }.to_owned()),
        ("COUNTERSIGN_STATUS", state.map_or("ERROR".to_owned(), |state| name(&state.status()))),
        ("COUNTERSIGN_RUN", run.map(|run| run.state().setup().run.to_string()).unwrap_or_default()),
        (
            "COUNTERSIGN_RUN_DIR",
            run.map(|run| run.journal().dir().display().to_string()).unwrap_or_default(),
        ),
    ];
    tell(config, &variables, outcome);
}

pub(super) fn tell(
    config: &Config,
    variables: &[(&str, String)],
    outcome: Result<&Outcome, &Error>,
) {
    let Some((command, dir)) = &config.notify else { return };
    let (machine, argv) = (&config.context.machine, command.argv());
    let result = outcome
        .map_or_else(|error| document(&json!({"error": error})), |outcome| outcome.json.clone());
    let ran = machine.host.find(&argv[0], dir).and_then(|program| {
        machine
            .host
            .users_own(&program, dir)
            .args(&argv[1..])
            .envs(variables.iter().cloned())
            .input(result)
            .merge_streams()
            .timeout(NOTIFY_TIMEOUT)
            .run()
    });
    let problem = match ran {
        Ok(output) if output.succeeded() => return,
        Ok(output) => format!("{}: {}", output.ending, excerpt(&output.stdout.text(), 400)),
        Err(error) => format!("failed: {error}"),
    };
    (machine.progress)(Progress::Warning(format!("The `notify` command {problem}")));
}
