//! The commands that take one step of a run which exists.

use std::path::Path;

use countersign_core::action::Authority;
use countersign_core::plan_reply::PlanReply;
use countersign_core::{Code, Error, Result};
use countersign_run::Run;
use countersign_session::input::read_input;

use super::show::{SuccessIs, show_run};
use crate::args::{
    ActionCommand, HoldArgs, HoldCommand, OwnPlanArgs, PacketArgs, PlanArgs, RunSelector,
};
use crate::commands::support::find::find_run;
use crate::commands::support::signals::offer_resume_on_interrupt;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::terminal::print::channel;

fn open_run<'a>(config: &'a Config, name: Option<&Path>) -> Result<Run<'a>> {
    let run = Run::open(&config.session, &find_run(config, name)?)?;
    offer_resume_on_interrupt(config, &run);
    Ok(run)
}

/// Opens the run of that name, takes `step`, and shows the run.
pub(super) fn take_step(
    config: &Config,
    name: Option<&Path>,
    step: impl FnOnce(&mut Run) -> Result<()>,
) -> Result<CommandOutput> {
    let mut run = open_run(config, name)?;
    let taken = step(&mut run);
    show_run(config, run.record(), taken, SuccessIs::ReadyForNextStep)
}

pub(crate) fn plan(config: &Config, args: PlanArgs) -> Result<CommandOutput> {
    let own_plan = own_plan(config, args.own)?;
    take_step(config, args.which.name(), |run| run.plan(own_plan))
}

/// The plan of a person who supervises, if the options give one.
pub(super) fn own_plan(config: &Config, args: OwnPlanArgs) -> Result<Option<PlanReply>> {
    match &args.plan_file {
        Some(file) => Ok(Some(read_input(file, &config.session.environment.limits)?.0)),
        None => Ok(args.plan.map(|plan| PlanReply { plan, ..PlanReply::default() })),
    }
}

pub(crate) fn route(config: &Config, which: &RunSelector) -> Result<CommandOutput> {
    take_step(config, which.name(), |run| run.route())
}

pub(crate) fn packet(config: &Config, args: &PacketArgs) -> Result<CommandOutput> {
    let adapter = match &args.adapter_config {
        Some(file) => Some(config.read_adapter(file)?),
        None => None,
    };
    take_step(config, args.which.name(), |run| run.dispatch(adapter))
}

pub(crate) fn verify(config: &Config, which: &RunSelector) -> Result<CommandOutput> {
    take_step(config, which.name(), |run| run.verify())
}

pub(crate) fn audit(config: &Config, which: &RunSelector) -> Result<CommandOutput> {
    take_step(config, which.name(), |run| match &run.state().setup().team {
        // The team may have put another run in its place, whose verdict this one would overrule.
        Some(part) => Err(Error::new(
            Code::IllegalStep,
            "this run is a team's, and only the team asks for its audit",
            format!("Run `countersign team resume {}`.", part.team),
        )),
        None => run.audit(),
    })
}

pub(crate) fn hold(config: &Config, command: HoldCommand) -> Result<CommandOutput> {
    match command {
        HoldCommand::Resolve(args) => resolve_hold(config, args),
        HoldCommand::Reject(args) => take_step(config, args.run.as_deref(), |run| {
            run.reject_hold(&args.hold, args.note, channel())
        }),
    }
}

fn resolve_hold(config: &Config, args: HoldArgs) -> Result<CommandOutput> {
    let mut run = open_run(config, args.run.as_deref())?;
    let resolved = run.resolve_hold(&args.hold, args.note, channel());
    let setup = run.state().setup();
    let success = if setup.team.is_some() || setup.is_loop_cycle {
        SuccessIs::NoOpenHold
    } else {
        SuccessIs::ReadyForNextStep
    };
    show_run(config, run.record(), resolved, success)
}

pub(crate) fn action(config: &Config, command: ActionCommand) -> Result<CommandOutput> {
    match command {
        ActionCommand::Authorize(args) => {
            let authority = Authority {
                action: args.action,
                account: args.account,
                content_sha256: args.content,
                note: args.note,
                channel: channel(),
                repeats: Vec::new(),
            };
            take_step(config, args.which.name(), |run| run.authorise(authority, args.again))
        }
        ActionCommand::Revoke(which) => take_step(config, which.name(), |run| run.revoke()),
        ActionCommand::Perform(which) => {
            take_step(config, which.name(), |run| run.perform(channel()))
        }
    }
}
