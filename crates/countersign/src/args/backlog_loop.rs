//! The options of `loop` and `halt`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use countersign_core::ModelId;
use countersign_core::input::seconds;
use countersign_session::halt::HaltScope;

use super::start::BudgetArgs;

#[derive(Subcommand)]
pub(crate) enum LoopCommand {
    /// Inspect the repository, run the oracle, and write the overseer's report
    Oversee(OverseeArgs),
    /// List every reason to refuse a cycle, and the entry that is next; it calls no model
    Preflight(CycleArgs),
    /// Take one entry of the backlog, prove it, commit it, and stop
    Cycle(CycleArgs),
    /// Put back an entry that was set aside
    Retry { id: String },
}

#[derive(Args)]
pub(crate) struct CycleArgs {
    /// Who produces, named as for `run`
    #[arg(long, value_name = "ID", alias = "producer")]
    pub(crate) worker: Option<ModelId>,
    /// Who reviews first
    #[arg(long, value_name = "ID", alias = "reviewer")]
    pub(crate) supervisor: Option<ModelId>,
    #[command(flatten)]
    pub(crate) limits: BudgetArgs,
    /// Let models and the oracle do whatever you can; the verdict records it
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum HaltAction {
    Set,
    Show,
    Lift,
}

#[derive(Args)]
pub(crate) struct HaltArgs {
    /// [default: `set` with --reason, else `show`]
    pub(crate) action: Option<HaltAction>,
    /// Why, in 1 to 500 characters
    #[arg(long, value_name = "TEXT", required_if_eq("action", "set"))]
    pub(crate) reason: Option<String>,
    /// What it stops: loops-only (the default), loops-and-batch, or global for runs too
    #[arg(long, value_name = "SCOPE", requires = "reason", value_parser = parse_scope)]
    pub(crate) scope: Option<HaltScope>,
    /// Let it lapse after this long, such as 8h
    #[arg(long, value_name = "TIME", requires = "reason", value_parser = seconds)]
    pub(crate) expires: Option<u64>,
    /// The marker, if not the one in your Countersign home
    #[arg(long, value_name = "FILE")]
    pub(crate) file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct OverseeArgs {
    /// Do not run the oracle; the report then allows no cycle
    #[arg(long)]
    pub(crate) no_oracle: bool,
    /// Let the oracle do whatever you can
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}

fn parse_scope(name: &str) -> serde_json::Result<HaltScope> {
    serde_json::from_value(name.into())
}
