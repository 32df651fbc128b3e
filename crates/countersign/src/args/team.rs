//! The options of `team`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use countersign_core::ModelId;
use countersign_core::command::CommandLine;

use super::start::BudgetArgs;

#[derive(Subcommand)]
pub(crate) enum TeamCommand {
    /// Have a planner propose a plan file for you to edit; nothing is built
    Plan(TeamPlanArgs),
    /// Carry out a plan
    Run(TeamRunArgs),
    /// Go on with a team that was interrupted or is blocked
    Resume(TeamResumeArgs),
    /// Show how a team has ended
    Status(TeamSelector),
    /// Show what each of your models can do, and how it has done
    Inventory(ExtraModelArgs),
}

#[derive(Args)]
pub(crate) struct ExtraModelArgs {
    /// Authorise models beyond your registry, such as claude,codex:MODEL,ollama:MODEL
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub(crate) with: Vec<ModelId>,
}

#[derive(Args)]
pub(crate) struct TeamSelector {
    /// A team's folder, or the start of its id [default: this project's latest team]
    pub(crate) team: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct TeamPlanArgs {
    /// What is to be done
    pub(crate) goal: String,
    /// Who plans [default: your cheapest supervisor]
    #[arg(long, value_name = "ID")]
    pub(crate) planner: Option<ModelId>,
    /// The new file to write, in TOML or JSON
    #[arg(long, short, value_name = "FILE", default_value = "team.toml")]
    pub(crate) out: PathBuf,
    /// The test command, if it should not be detected
    #[arg(long, value_name = "CMD")]
    pub(crate) test: Option<CommandLine>,
    /// Use only local models, to plan and in the plan
    #[arg(long)]
    pub(crate) local_only: bool,
    #[command(flatten)]
    pub(crate) models: ExtraModelArgs,
    /// Let the planner's program do whatever you can
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}

#[derive(Args)]
pub(crate) struct TeamRunArgs {
    /// A plan file, in TOML or JSON
    pub(crate) plan: PathBuf,
    #[command(flatten)]
    pub(crate) models: ExtraModelArgs,
    /// Go on even if no test command is given or found; the verdicts record it
    #[arg(long)]
    pub(crate) no_tests: bool,
    /// How many steps may work at once [default: 4, or 1 with a GGUF model]
    #[arg(long, value_name = "N")]
    pub(crate) slots: Option<usize>,
    #[command(flatten)]
    pub(crate) limits: BudgetArgs,
    /// Let models and tests do whatever you can; the verdicts record it
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}

#[derive(Args)]
pub(crate) struct TeamResumeArgs {
    #[command(flatten)]
    pub(crate) which: TeamSelector,
    /// Say that what the plan calls unclear is settled, and release the steps that it held
    #[arg(long)]
    pub(crate) allow_external: bool,
    /// Set these objections aside; the report lists them as open risks
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pub(crate) overrule: Vec<String>,
    /// Go on by this fixed plan; the steps that are the same stay done
    #[arg(long, value_name = "FILE")]
    pub(crate) plan: Option<PathBuf>,
    /// Tell this to the builders that have yet to start
    #[arg(long, value_name = "TEXT")]
    pub(crate) note: Option<String>,
    #[command(flatten)]
    pub(crate) limits: BudgetArgs,
}
