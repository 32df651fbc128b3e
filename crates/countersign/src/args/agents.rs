//! The options of `hook` and `mcp`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use countersign_core::ModelId;
use countersign_core::command::CommandLine;

#[derive(Subcommand)]
pub(crate) enum HookCommand {
    /// Have an agent's work in this project checked each time that it stops
    Install {
        #[command(flatten)]
        target: HookTargetArgs,
        #[command(flatten)]
        checking: HookCheckArgs,
    },
    /// Take that hook out again
    #[command(alias = "uninstall")]
    Remove(HookTargetArgs),
    /// What the agent calls
    #[command(hide = true)]
    Run {
        #[arg(long)]
        project: Option<PathBuf>,
        #[command(flatten)]
        checking: HookCheckArgs,
    },
}

#[derive(Args)]
pub(crate) struct HookTargetArgs {
    /// claude, codex or gemini
    pub(crate) agent: String,
    /// For every project, and not only this one
    #[arg(long)]
    pub(crate) everywhere: bool,
    /// The settings file to edit [default: the agent's own, in your home folder]
    #[arg(long, value_name = "FILE")]
    pub(crate) settings: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct HookCheckArgs {
    /// The test command, if it should not be detected
    #[arg(long, value_name = "CMD")]
    pub(crate) test: Option<CommandLine>,
    /// Only read the change, and run nothing
    #[arg(long = "static", conflicts_with = "test")]
    pub(crate) only_static: bool,
    /// How often in a row the agent is sent back, before you are told instead
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=20))]
    pub(crate) max_revisions: u32,
}

#[derive(Subcommand)]
pub(crate) enum McpCommand {
    /// Add the server to an agent that would otherwise withhold your variables from it
    Install(McpInstallArgs),
}

#[derive(Args)]
pub(crate) struct McpInstallArgs {
    /// codex or gemini
    pub(crate) agent: String,
    /// The settings file to edit [default: the agent's own, in your home folder]
    #[arg(long, value_name = "FILE")]
    pub(crate) settings: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) server: McpArgs,
}

#[derive(Args, Clone)]
pub(crate) struct McpArgs {
    /// Who works in a run [default: by your registry]
    #[arg(long, value_name = "ID")]
    pub(crate) worker: Option<ModelId>,
    /// Who audits a run, and leads a review [default: by your registry]
    #[arg(long, value_name = "ID")]
    pub(crate) supervisor: Option<ModelId>,
    /// The test command, if it should not be detected
    #[arg(long, value_name = "CMD")]
    pub(crate) test: Option<CommandLine>,
}
