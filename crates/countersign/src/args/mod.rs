//! The command line, as it is typed.

mod action;
mod agents;
mod attest;
mod batch;
mod check;
mod cycle;
mod jobs;
mod review;
mod sign;
mod start;
mod team;
mod trust;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use countersign_core::command::CommandLine;

pub(crate) use action::Action;
pub(crate) use agents::{Checking, Hook, HookTarget, Mcp};
pub(crate) use attest::{Key, Note, Public, Validate};
pub(crate) use batch::{Batch, BatchRun, Foreman, ForemanAction, Supervise};
pub(crate) use check::{Check, TestChanges};
pub(crate) use cycle::{Cast, Halt, HaltAction, Loop};
pub(crate) use jobs::Jobs;
pub(crate) use review::Review;
pub(crate) use sign::{Sign, Verdict};
pub(crate) use start::{Resume, Start};
pub(crate) use team::{Team, TeamPlan, TeamRun, With};
pub(crate) use trust::Trust;

/// One model does the work, hard gates test it, and another model audits the evidence.
#[derive(Parser)]
#[command(name = "countersign", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct Global {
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
    Run(Start),
    /// Judge a branch, a range or your working tree by the gates alone
    Check(Box<Check>),
    /// Advance a backlog, one safe cycle at a time
    #[command(subcommand)]
    Loop(Loop),
    /// Review a plan or requirements, with a second model family
    Review(Box<Review>),
    /// Have several models plan, build and check one goal
    #[command(subcommand)]
    Team(Team),
    /// Run many experiments or agent tasks overnight
    #[command(subcommand)]
    Batch(Batch),
    /// Ask a campaign for one of seven actions, on the record
    Supervise(Supervise),
    /// Examine, promote and judge the model that watches campaigns
    Foreman(Foreman),
    /// Start commands that outlive their caller, and follow them
    #[command(subcommand)]
    Jobs(Jobs),
    /// Set, show or lift HALT-ALL, which stops unattended work
    Halt(Halt),
    /// Bring a passed run's change into your working tree
    Apply(Which),
    /// Go on with a run that was interrupted or is blocked
    Resume(Resume),
    /// Show where a run stands, and what can be done next
    Status(Which),
    /// List this project's runs
    List(List),
    /// Check a record again, or an attestation against a commit
    Validate(Validate),
    /// Attach a passed run's attestation to its commit, as a git note
    Note(Note),
    /// Authorise and perform a run's outside action
    #[command(subcommand)]
    Action(Action),
    /// Resolve a hold that waits for a person
    #[command(subcommand)]
    Hold(Hold),
    /// Start a run and freeze its contract
    Init(Init),
    /// Plan again, if `init` could not
    Plan(Plan),
    /// Choose the worker
    Route(Which),
    /// Send the work packet, or write it for a manual worker
    Packet(Packet),
    /// Run the gates on the work as it stands
    Verify(Which),
    /// Have the supervising model audit the work
    Audit(Which),
    /// Give your own verdict, if you are the supervisor
    Sign(Box<Sign>),
    /// Write your registry, and this project's countersign.toml
    Setup(Setup),
    /// Show and accept what this project's countersign.toml asks for outside the sandbox
    Trust(Trust),
    /// Check your models, the sandbox and a task, with no call
    Doctor(Start),
    /// Free the space of private copies and caches, and keep the evidence
    Gc(Gc),
    /// Draw the graph as SVG
    Graph(Draw),
    /// Show or replace the supervision key, or print its public half
    #[command(subcommand)]
    Key(Key),
    /// Write a report of a run, a review, a team or a campaign
    Report(Report),
    /// Have an agent's work checked each time that it stops
    #[command(subcommand)]
    Hook(Hook),
    /// Serve check, run, review and status to an agent, over MCP on stdio
    Mcp(Mcp),
    /// Print the skill file that teaches an agent the workflow
    Skill,
    /// Print the JSON Schema of an input file
    Schema {
        /// Such as task, registry or campaign [default: list them]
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
    /// What a review's peer job runs
    #[command(hide = true, name = countersign_workflows::review::ERRAND_COMMAND)]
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

#[derive(Args)]
pub(crate) struct Report {
    #[command(flatten)]
    pub(crate) which: Which,
    /// Write Markdown for a pull request, and not HTML
    #[arg(long)]
    pub(crate) markdown: bool,
    /// The file to write [default: report.html or pull-request.md in the run's folder]
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Show it in your browser
    #[arg(long)]
    pub(crate) open: bool,
}

#[derive(Args)]
pub(crate) struct Gc {
    /// Remove the workers' copies of unfinished runs too, after saving their files, and ended jobs
    #[arg(long)]
    pub(crate) all: bool,
    /// Only say what would be removed
    #[arg(long)]
    pub(crate) dry_run: bool,
}

#[derive(Args)]
pub(crate) struct Which {
    /// A run's folder, or the start of its id [default: this project's latest run]
    #[arg(value_name = "RUN", conflicts_with = "run")]
    name: Option<PathBuf>,
    /// The same, as an option
    #[arg(long, value_name = "RUN")]
    run: Option<PathBuf>,
}

impl Which {
    pub(crate) fn name(&self) -> Option<&std::path::Path> {
        self.name.as_deref().or(self.run.as_deref())
    }
}

#[derive(Args)]
pub(crate) struct Init {
    #[command(flatten)]
    pub(crate) start: Start,
    /// Your plan, if you are the supervisor
    #[arg(long, value_name = "TEXT")]
    pub(crate) plan: Option<String>,
}

#[derive(Args)]
pub(crate) struct Plan {
    #[command(flatten)]
    pub(crate) which: Which,
    /// Your plan, if you are the supervisor
    #[arg(long, value_name = "TEXT")]
    pub(crate) plan: Option<String>,
}

#[derive(Args)]
pub(crate) struct Packet {
    #[command(flatten)]
    pub(crate) which: Which,
    /// A file with an adapter to use for this attempt, instead of the worker's own
    #[arg(long, value_name = "FILE")]
    pub(crate) adapter_config: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Hold {
    /// Say that a hold no longer stands, or accept the flag that it is about
    Resolve(HoldAnswer),
    /// Turn the work down over a hold, which ends the run
    Reject(HoldAnswer),
}

#[derive(Args)]
pub(crate) struct HoldAnswer {
    /// The hold's text, or its number in `status`
    pub(crate) hold: String,
    /// A run's folder, or the start of its id [default: this project's latest run]
    #[arg(long, value_name = "RUN")]
    pub(crate) run: Option<PathBuf>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub(crate) note: Option<String>,
}

#[derive(Args)]
pub(crate) struct List {
    /// The runs of every project
    #[arg(long)]
    pub(crate) all: bool,
    /// How many of the latest to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub(crate) limit: usize,
}

#[derive(Args)]
pub(crate) struct Setup {
    /// Write without asking
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// A GGUF file to serve with llama-server; repeat for more
    #[arg(long, value_name = "FILE")]
    pub(crate) gguf: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Draw {
    /// Write the SVG to this file
    #[arg(long, short, value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Write the graph's JSON to this new file, to start your own from
    #[arg(long, value_name = "FILE")]
    pub(crate) source: Option<PathBuf>,
    /// Draw this run's graph, with the path that it took
    #[arg(long, value_name = "RUN")]
    pub(crate) run: Option<PathBuf>,
}
