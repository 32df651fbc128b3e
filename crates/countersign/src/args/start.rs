//! The options of the commands that start a run or drive one.

use std::path::PathBuf;

use clap::Args;
use countersign_core::ModelId;
use countersign_core::budget::Budget;
use countersign_core::command::CommandLine;
use countersign_core::input::seconds;
use countersign_core::task::Profile;

use super::check::TestChangeArgs;
use super::records::RunSelector;

#[derive(Args)]
pub(crate) struct StartArgs {
    /// What is to be done
    pub(crate) objective: Option<String>,
    /// A task file, in JSON or TOML
    #[arg(long, value_name = "FILE")]
    pub(crate) task: Option<PathBuf>,
    /// Who works first: a registry id, a client such as claude or gemini:MODEL, ollama:MODEL or manual
    #[arg(long, value_name = "ID")]
    pub(crate) worker: Option<ModelId>,
    /// Who plans and audits, named in the same way
    #[arg(long, value_name = "ID")]
    pub(crate) supervisor: Option<ModelId>,
    /// A model of another family that solves the task too, to compare the work with
    #[arg(long, value_name = "ID")]
    pub(crate) rival: Option<ModelId>,
    /// The test command, if it should not be detected
    #[arg(long, value_name = "CMD")]
    pub(crate) test: Option<CommandLine>,
    /// Go on even if no test command is given or found; the verdict records it
    #[arg(long, conflicts_with = "test")]
    pub(crate) no_tests: bool,
    /// The kind of work: code, visual, research or external-action
    #[arg(long, value_name = "PROFILE", value_parser = parse_profile)]
    pub(crate) profile: Option<Profile>,
    /// Let every test that fails on the base go on failing
    #[arg(long)]
    pub(crate) allow_known_failures: bool,
    #[command(flatten)]
    pub(crate) test_changes: TestChangeArgs,
    #[command(flatten)]
    pub(crate) limits: BudgetArgs,
    /// Let models and tests do whatever you can; the verdict records it
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}

#[derive(Args)]
pub(crate) struct DoctorArgs {
    #[command(flatten)]
    pub(crate) start: StartArgs,
    /// Run the tests in a copy and, with no sandbox, in your checkout; list each test that differs
    #[arg(long)]
    pub(crate) compare: bool,
}

#[derive(Args)]
pub(crate) struct ExamArgs {
    /// The model to examine: a registry id, a client such as claude or gemini:MODEL, or manual:NAME
    #[arg(value_name = "MODEL")]
    pub(crate) model: ModelId,
    /// Only say what the exam would cost
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Begin without asking, on a terminal
    #[arg(long, short)]
    pub(crate) yes: bool,
    /// For a manual model: the folder for its packets and its replies
    #[arg(long, value_name = "DIR")]
    pub(crate) packets: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) limits: BudgetArgs,
    /// Let the model do whatever you can
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}

#[derive(Args)]
pub(crate) struct ApplyArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    /// Also write the supervisor's files of acceptance tests that pass with the change
    #[arg(long)]
    pub(crate) keep_tests: bool,
}

#[derive(Args)]
pub(crate) struct ResumeArgs {
    #[command(flatten)]
    pub(crate) which: RunSelector,
    #[command(flatten)]
    pub(crate) limits: BudgetArgs,
}

#[derive(Args)]
pub(crate) struct BudgetArgs {
    /// Stop once the run has cost this many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Stop once it has used this many tokens, in and out
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Stop once it has taken this long, such as 90m or 8h
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    max_time: Option<u64>,
}

impl BudgetArgs {
    pub(crate) fn budget(&self) -> Budget {
        Budget { cost_usd: self.max_cost, tokens: self.max_tokens, secs: self.max_time }
    }
}

fn parse_profile(name: &str) -> serde_json::Result<Profile> {
    serde_json::from_value(name.into())
}
