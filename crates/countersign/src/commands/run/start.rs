//! `run`, `init`, and `resume` of a run. A run that goes on unattended tells the user when it stops.

use std::fs;
use std::path::Path;

use countersign_core::budget::Budget;
use countersign_core::graph::NodeKind;
use countersign_core::state::RunStatus;
use countersign_core::text::name;
use countersign_core::{Error, IoContext, Result};
use countersign_run::Run;
use countersign_run::setup::{preview_run, start_run};
use countersign_session::Progress;

use super::request::request_from_args;
use super::show::{SuccessIs, show_run};
use super::steps::own_plan;
use crate::args::{InitArgs, StartArgs};
use crate::commands::support::notify::{Notice, notify};
use crate::commands::support::signals::offer_resume_on_interrupt;
use crate::config::Config;
use crate::output::CommandOutput;

pub(crate) fn run(config: &Config, args: StartArgs) -> Result<CommandOutput> {
    let mut run = match start(config, args) {
        Ok(run) => run,
        Err(error) => {
            notify(config, Notice::default(), Err(&error));
            return Err(error);
        }
    };
    let driven = run.drive();
    let output = show_run(config, run.record(), driven, SuccessIs::Pass);
    notify_of_stop(config, &run, output.as_ref());
    output
}

pub(crate) fn init(config: &Config, args: InitArgs) -> Result<CommandOutput> {
    let own_plan = own_plan(config, args.own)?;
    let mut run = start(config, args.start)?;
    let planned = match &args.plan_packet {
        Some(file) => write_plan_packet(config, &run, file),
        None => run.plan(own_plan),
    };
    show_run(config, run.record(), planned, SuccessIs::ReadyForNextStep)
}

pub(crate) fn resume(config: &Config, dir: &Path, budget: Budget) -> Result<CommandOutput> {
    let mut run = Run::open(&config.session, dir)?;
    offer_resume_on_interrupt(config, &run);
    let entries_before = run.record().entries().len();
    let driven = run.set_budget(budget).and_then(|()| run.drive());
    let output = show_run(config, run.record(), driven, SuccessIs::Pass);
    // The user has been told already of a run that has not moved.
    if output.is_err() || run.record().entries().len() > entries_before {
        notify_of_stop(config, &run, output.as_ref());
    }
    output
}

fn start<'a>(config: &'a Config, args: StartArgs) -> Result<Run<'a>> {
    let preview = preview_run(&config.session, request_from_args(config, args)?)?;
    let run = start_run(&config.session, preview)?;
    offer_resume_on_interrupt(config, &run);
    Ok(run)
}

fn notify_of_stop(config: &Config, run: &Run, output: Result<&CommandOutput, &Error>) {
    let state = run.state();
    let mut notice = Notice {
        id: state.setup().run.to_string(),
        dir: run.record().dir().into(),
        ..Notice::default()
    };
    if output.is_ok() {
        let is_done = state.status() == RunStatus::Pass && !state.awaits_action();
        notice.has_ended = is_done || state.step() == NodeKind::Blocked;
        notice.status = Some(name(&state.status()));
    }
    notify(config, notice, output);
}

fn write_plan_packet(config: &Config, run: &Run, file: &Path) -> Result<()> {
    fs::write(file, run.plan_prompt()?).at("write", file)?;
    let line =
        format!("is asked for in {}; give the answer to `plan --plan-file FILE`", file.display());
    (config.session.environment.progress)(Progress::Step("plan", line));
    Ok(())
}
