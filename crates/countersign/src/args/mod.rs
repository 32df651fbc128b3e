//! The command line, as it is typed.
//!
//! The doc comments in these modules are the help text. One on a struct of options would replace
//! the help of the command that includes it, so most of the structs have none.

mod action;
mod agents;
mod attestation;
mod backlog_loop;
mod batch;
mod check;
mod jobs;
mod records;
mod review;
mod setup;
mod sign;
mod start;
mod steps;
mod team;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use countersign_core::command::CommandLine;

pub(crate) use action::ActionCommand;
pub(crate) use agents::{
    HookCheckArgs, HookCommand, HookTargetArgs, McpArgs, McpCommand, McpInstallArgs,
};
pub(crate) use attestation::{KeyCommand, NoteArgs, PublicKeyArgs, ValidateArgs};
pub(crate) use backlog_loop::{CycleArgs, HaltAction, HaltArgs, LoopCommand, OverseeArgs};
pub(crate) use batch::{
    BatchCommand, BatchRunArgs, ForemanArgs, ForemanCommand, RejectIncidentArgs, SuperviseArgs,
};
pub(crate) use check::CheckArgs;
pub(crate) use jobs::JobsCommand;
pub(crate) use records::{GcArgs, ListArgs, ReportArgs, RunSelector};
pub(crate) use review::ReviewArgs;
pub(crate) use setup::{GraphArgs, SetupArgs, TrustArgs};
pub(crate) use sign::{SignArgs, VerdictArg};
pub(crate) use start::{ApplyArgs, DoctorArgs, ExamArgs, ResumeArgs, StartArgs};
pub(crate) use steps::{HoldArgs, HoldCommand, InitArgs, OwnPlanArgs, PacketArgs, PlanArgs};
pub(crate) use team::{ExtraModelArgs, TeamCommand, TeamPlanArgs, TeamResumeArgs, TeamRunArgs};

/// One model does the work, hard gates test it, and another model audits the evidence.
#[derive(Parser)]
#[command(name = "countersign", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: GlobalArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct GlobalArgs {
    /// Print the JSON result even on a terminal
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// The models to use, instead of your own registry (a run keeps the one it began with)
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) registry: Option<PathBuf>,
    /// The graph to follow, instead of the built-in one (a run keeps the one it began with)
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) graph: Option<PathBuf>,
    /// Where runs are kept
    #[arg(long, global = true, value_name = "DIR")]
    pub(crate) runs_dir: Option<PathBuf>,
    /// How long to wait for a quota or an outage; 0 for not at all [default: 6h]
    #[arg(long, global = true, value_name = "TIME", env = "COUNTERSIGN_MAX_WAIT", value_parser = countersign_core::input::seconds)]
    pub(crate) max_wait: Option<u64>,
    /// A command to call when a run, a cycle, a team or a campaign ends or needs a person
    #[arg(long, global = true, value_name = "CMD")]
    pub(crate) notify: Option<CommandLine>,
    /// Use the project's countersign.toml as if you had trusted it, this time only (for CI)
    #[arg(long, global = true, overrides_with = "trust")]
    pub(crate) trust: bool,
    /// For a job, whose result is published only if it exits 0
    #[arg(long, global = true, hide = true)]
    pub(crate) exit_zero: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Supervise a task from plan to verdict
    Run(StartArgs),
    /// Judge a branch, a range or your working tree by the gates alone
    Check(Box<CheckArgs>),
    /// Advance a backlog, one safe cycle at a time
    #[command(subcommand)]
    Loop(LoopCommand),
    /// Review a plan or requirements, with a second model family
    Review(Box<ReviewArgs>),
    /// Have several models plan, build and check one goal
    #[command(subcommand)]
    Team(TeamCommand),
    /// Run many experiments or agent tasks overnight
    #[command(subcommand)]
    Batch(BatchCommand),
    /// Ask a campaign for one of seven actions, on the record
    Supervise(SuperviseArgs),
    /// Examine, promote and judge the model that watches campaigns
    Foreman(ForemanArgs),
    /// Start commands that outlive their caller, and follow them
    #[command(subcommand)]
    Jobs(JobsCommand),
    /// Set, show or lift HALT-ALL, which stops unattended work
    Halt(HaltArgs),
    /// Bring a passed run's change into your working tree
    Apply(ApplyArgs),
    /// Go on with a run that was interrupted or is blocked
    Resume(ResumeArgs),
    /// Show where a run stands, and what can be done next
    Status(RunSelector),
    /// List this project's runs
    List(ListArgs),
    /// Check a record again, or an attestation against a commit
    Validate(ValidateArgs),
    /// Attach a passed run's attestation to its commit, as a git note
    Note(NoteArgs),
    /// Authorise and perform a run's outside action
    #[command(subcommand)]
    Action(ActionCommand),
    /// Resolve a hold that waits for a person
    #[command(subcommand)]
    Hold(HoldCommand),
    /// Start a run and freeze its contract
    Init(InitArgs),
    /// Plan again, if `init` could not
    Plan(PlanArgs),
    /// Choose the worker
    Route(RunSelector),
    /// Send the work packet, or write it for a manual worker
    Packet(PacketArgs),
    /// Run the gates on the work as it stands
    Verify(RunSelector),
    /// Have the supervising model audit the work
    Audit(RunSelector),
    /// Give your own verdict, if you are the supervisor
    Sign(Box<SignArgs>),
    /// Write your registry, and this project's countersign.toml
    Setup(SetupArgs),
    /// Show and accept what this project's countersign.toml asks for outside the sandbox
    Trust(TrustArgs),
    /// Check your models, the sandbox and a task, with no call
    Doctor(DoctorArgs),
    /// Measure how well a model audits, on changes that are known to be right or wrong
    Exam(ExamArgs),
    /// Free the space of private copies and caches, and keep the evidence
    Gc(GcArgs),
    /// Draw the graph as SVG
    Graph(GraphArgs),
    /// Show or replace the supervision key, or print its public half
    #[command(subcommand)]
    Key(KeyCommand),
    /// Write a report of a run, a review, a team or a campaign
    Report(ReportArgs),
    /// Have an agent's work checked each time that it stops
    #[command(subcommand)]
    Hook(HookCommand),
    /// Serve check, run, review and status to an agent, over MCP on stdio
    #[command(args_conflicts_with_subcommands = true)]
    Mcp {
        #[command(subcommand)]
        command: Option<McpCommand>,
        #[command(flatten)]
        server: McpArgs,
    },
    /// Print the skill file that teaches an agent the workflow
    Skill,
    /// Print the JSON Schema of an input file or of a result
    Schema {
        /// Such as task, registry, campaign or results/check [default: list them]
        name: Option<String>,
    },
    /// Print a shell's completions
    Completions {
        /// bash, zsh, fish, elvish or powershell
        #[arg(hide_possible_values = true)]
        shell: clap_complete::Shell,
    },
    /// Write the man pages
    Man {
        /// The folder for them
        #[arg(long, short, value_name = "DIR")]
        out: PathBuf,
    },
    /// What `doctor` runs inside the sandbox
    #[command(hide = true)]
    SandboxTrial { targets: String },
    /// What watches a detached job
    #[command(hide = true, name = countersign_session::jobs::WATCH_COMMAND)]
    WatchJob { dir: PathBuf },
    /// What reads the counts of Rust's lines, in the sandbox
    #[command(hide = true, name = countersign_runners::READ_COUNTS_COMMAND)]
    ReadLineCounts { request: PathBuf },
    /// What a review's peer job runs
    #[command(hide = true, name = countersign_workflows::review::PEER_JOB_COMMAND)]
    AskPeer,
    /// What starts a campaign's shards
    #[command(hide = true, name = countersign_batch::SLOT_COMMAND)]
    Slot { duty: String, number: String },
    /// What a task of a Slurm array runs
    #[command(hide = true, name = countersign_batch::NODE_COMMAND)]
    Node { dir: PathBuf },
    /// What a supervised shard runs
    #[command(hide = true, name = countersign_batch::TASK_COMMAND)]
    TaskShard { dir: PathBuf },
    /// What calls a foreman's model
    #[command(hide = true, name = countersign_batch::foreman::HELPER_COMMAND)]
    ForemanHelper { socket: PathBuf },
}
