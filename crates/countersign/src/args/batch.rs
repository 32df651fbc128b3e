//! The options of `batch`, `supervise` and `foreman`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use countersign_batch::ExecutorKind;
use countersign_core::ModelId;

#[derive(Subcommand)]
pub(crate) enum BatchCommand {
    /// Freeze a manifest and run its shards, or go on with a campaign that has begun
    Run(BatchRunArgs),
    /// Show where a campaign stands, and add nothing to its record
    Status(CampaignSelector),
    /// Give the morning report, and write `report.json` and `results.jsonl`
    Report(CampaignSelector),
    /// List the campaigns
    List {
        /// Those of every project
        #[arg(long)]
        all: bool,
    },
}

#[derive(Args, Default)]
pub(crate) struct BatchRunArgs {
    /// A manifest, in TOML or JSON [default: go on with --dir, or with the latest campaign here]
    pub(crate) manifest: Option<PathBuf>,
    /// The campaign's folder [default: a new one among your runs]
    #[arg(long, value_name = "DIR")]
    pub(crate) dir: Option<PathBuf>,
    /// How many shards run at once [default: the manifest's, or one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) slots: Option<u32>,
    /// Where the shards run: local or slurm
    #[arg(long, value_name = "KIND", value_parser = parse_executor, requires = "manifest")]
    pub(crate) executor: Option<ExecutorKind>,
    /// Go on in the background
    #[arg(long)]
    pub(crate) detach: bool,
    /// Run one shard of each job alone first, and pause if it fails
    #[arg(long, requires = "manifest")]
    pub(crate) try_first: bool,
    /// Run the commands in a copy of the code as it is now
    #[arg(long, requires = "manifest")]
    pub(crate) snapshot: bool,
    /// Start a new campaign, though one of this manifest is unfinished
    #[arg(long, requires = "manifest")]
    pub(crate) fresh: bool,
    /// Run every shard that has failed again
    #[arg(long, conflicts_with = "fresh")]
    pub(crate) retry_failed: bool,
    /// Have a model watch it, as --foreman or --foreman=ID [default: your local model]
    #[arg(long, value_name = "ID", num_args = 0..=1)]
    pub(crate) foreman: Option<Option<ModelId>>,
    /// Go on without the foreman that it has had
    #[arg(long, conflicts_with = "foreman")]
    pub(crate) no_foreman: bool,
    /// Let the shards do whatever you can; the report records it
    #[arg(long, requires = "manifest")]
    pub(crate) no_sandbox: bool,
    /// This is the process that --detach has started
    #[arg(long, hide = true)]
    pub(crate) detached: bool,
}

fn parse_executor(name: &str) -> serde_json::Result<ExecutorKind> {
    serde_json::from_value(name.into())
}

#[derive(Args)]
pub(crate) struct CampaignSelector {
    /// A campaign's folder, or the start of its id [default: the latest campaign here]
    #[arg(value_name = "CAMPAIGN", conflicts_with = "campaign")]
    name: Option<PathBuf>,
    /// The same, as an option
    #[arg(long, value_name = "CAMPAIGN")]
    campaign: Option<PathBuf>,
}

impl CampaignSelector {
    pub(crate) fn name(&self) -> Option<&Path> {
        self.name.as_deref().or(self.campaign.as_deref())
    }
}

/// Whatever is typed here goes on record, so nothing is refused before that.
#[derive(Args)]
pub(crate) struct SuperviseArgs {
    /// status, pause, resume, cancel, requeue, prune or note
    pub(crate) action: Option<String>,
    /// A campaign's folder, or the start of its id [default: the latest campaign here]
    #[arg(long, value_name = "DIR")]
    pub(crate) campaign: Option<PathBuf>,
    /// Why, in 1 to 2,000 characters (required)
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub(crate) reason: Option<String>,
    /// For cancel, requeue and prune, unless there is only one
    #[arg(long, value_name = "J")]
    pub(crate) job: Option<String>,
    /// For requeue, counted from 0
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub(crate) shard: Option<String>,
    /// For requeue and prune, such as lr=0.1,depth=4
    #[arg(long, value_name = "V")]
    pub(crate) variant: Option<String>,
}

#[derive(Args)]
pub(crate) struct ForemanArgs {
    #[command(subcommand)]
    pub(crate) command: Option<ForemanCommand>,
    /// The foreman's id in your registry [default: your local model]
    #[arg(long, global = true, value_name = "ID")]
    pub(crate) model: Option<ModelId>,
}

#[derive(Subcommand)]
pub(crate) enum ForemanCommand {
    /// Show its step, what it lacks for the next, and the incidents that wait for you
    Status,
    /// Grade it on the starter set and on your own past decisions
    Exam {
        /// Call the model outside the sandbox
        #[arg(long)]
        no_sandbox: bool,
    },
    /// Move it one step up, if it has earned that
    Promote {
        /// The OS user that it is to run as, for the step `unattended`
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
    },
    /// Move it one step down
    Demote,
    /// Say that it decided rightly
    Approve {
        /// Numbers from `foreman status`
        #[arg(required = true)]
        incidents: Vec<u64>,
    },
    /// Say that it decided wrongly. If it acted, it goes a step down
    Reject(RejectIncidentArgs),
    /// Take one of your own decisions out of later exams
    Forget {
        /// Its number, as the exam gives it
        decision: u64,
    },
    /// Print the steps that make its own OS user
    Setup {
        /// A manifest whose sealed files it is to read
        manifest: Option<PathBuf>,
        /// The user to make
        #[arg(long, value_name = "NAME", default_value = "countersign-foreman")]
        user: String,
    },
}

#[derive(Args)]
pub(crate) struct RejectIncidentArgs {
    /// A number from `foreman status`
    pub(crate) incident: u64,
    /// The right action, or `none`, for later exams
    #[arg(long, value_name = "ACTION")]
    pub(crate) instead: Option<String>,
    /// The job of that action
    #[arg(long, value_name = "J", requires = "instead")]
    pub(crate) job: Option<String>,
    /// Its shard
    #[arg(long, value_name = "N", requires = "instead")]
    pub(crate) shard: Option<u64>,
    /// Its variant
    #[arg(long, value_name = "V", requires = "instead")]
    pub(crate) variant: Option<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,
}
