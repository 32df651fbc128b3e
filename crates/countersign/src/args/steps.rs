//! The options of `init`, `plan`, `packet` and `hold`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::records::RunSelector;
use super::start::StartArgs;

#[derive(Args)]
pub(crate) struct OwnPlanArgs {
    /// Your plan, if you are the supervisor
    #[arg(long, value_name = "TEXT")]
    pub(crate) plan: Option<String>,
    /// Your plan as a model would give it: a file with `plan`, `changes_behaviour` and `acceptance_tests`
    #[arg(long, value_name = "FILE", conflicts_with = "plan")]
    pub(crate) plan_file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct InitArgs {
    #[command(flatten)]
    pub(crate) start: StartArgs,
    /// Write the question for a plan to this file, and leave the plan for `plan --plan-file`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["plan", "plan_file"])]
    pub(crate) plan_packet: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) own: OwnPlanArgs,
}

#[derive(Args)]
pub(crate) struct PlanArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    #[command(flatten)]
    pub(crate) own: OwnPlanArgs,
}

#[derive(Args)]
pub(crate) struct PacketArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// A file with an adapter to use for this attempt, instead of the worker's own
    #[arg(long, value_name = "FILE")]
    pub(crate) adapter_config: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum HoldCommand {
    /// Say that a hold no longer stands, or accept the flag that it is about
    Resolve(HoldArgs),
    /// Turn the work down over a hold, which ends the run
    Reject(HoldArgs),
}

#[derive(Args)]
pub(crate) struct HoldArgs {
    /// The hold's text, or its number in `status`
    pub(crate) hold: String,
    /// A run's folder, or the start of its id [default: this project's latest run]
    #[arg(long, value_name = "RUN")]
    pub(crate) run: Option<PathBuf>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub(crate) note: Option<String>,
}
