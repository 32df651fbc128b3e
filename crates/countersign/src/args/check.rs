//! The options of `check`.

use std::path::PathBuf;

use clap::Args;
use countersign_core::ModelId;
use countersign_core::command::CommandLine;

#[derive(Args)]
pub(crate) struct TestChangeArgs {
    /// Accept edits to the tests, or to those whose paths match; repeat for more
    #[arg(long, value_name = "PATTERN", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "**")]
    allow_test_changes: Vec<String>,
}

impl TestChangeArgs {
    /// The patterns, or `None` if the option was not given and the task's own stand.
    pub(crate) fn patterns(&self) -> Option<Vec<String>> {
        if self.allow_test_changes.is_empty() {
            None
        } else {
            Some(self.allow_test_changes.clone())
        }
    }
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// BASE..HEAD, or just the head
    #[arg(value_name = "RANGE", conflicts_with = "head")]
    pub(crate) range: Option<String>,
    /// Compare with the merge base of this [default: the default branch]
    #[arg(long, value_name = "REV")]
    pub(crate) base: Option<String>,
    /// The commit to judge [default: your working tree]
    #[arg(long, value_name = "REV")]
    pub(crate) head: Option<String>,
    /// Compare with the base itself, and not with the merge base
    #[arg(long)]
    pub(crate) exact_base: bool,
    /// The test command, if it should not be detected
    #[arg(long, value_name = "CMD")]
    pub(crate) test: Option<CommandLine>,
    /// Only read the change, and run nothing
    #[arg(long = "static")]
    pub(crate) only_static: bool,
    /// Compare the change with this commit, which is another solution to the same task
    #[arg(long, value_name = "REV", conflicts_with = "only_static")]
    pub(crate) rival: Option<String>,
    /// Exit 0 on FLAGGED too
    #[arg(long)]
    pub(crate) allow_flags: bool,
    /// Accept every test that fails on the base too
    #[arg(long)]
    pub(crate) allow_known_failures: bool,
    #[command(flatten)]
    pub(crate) test_changes: TestChangeArgs,
    /// Accept the one finding that has this id, for this reason; repeat for more
    #[arg(long, value_name = "ID=REASON")]
    pub(crate) accept: Vec<String>,
    /// Read ID=REASON from each line of this file, which must be outside the repository
    #[arg(long, value_name = "FILE")]
    pub(crate) accept_from: Option<PathBuf>,
    /// Accept all but failing tests and commands, if the head is this commit (its whole id)
    #[arg(long, value_name = "COMMIT", requires = "reason")]
    pub(crate) waive: Option<String>,
    /// Who waives it, and why
    #[arg(long, value_name = "TEXT", requires = "waive")]
    pub(crate) reason: Option<String>,
    /// Write the findings to this file too, as SARIF
    #[arg(long, value_name = "FILE")]
    pub(crate) sarif: Option<PathBuf>,
    /// Write them to this file too, as GitHub's workflow commands
    #[arg(long, value_name = "FILE")]
    pub(crate) annotations: Option<PathBuf>,
    /// Write a report to this file too, in Markdown
    #[arg(long, value_name = "FILE")]
    pub(crate) markdown: Option<PathBuf>,
    /// Have this model audit the change and sign a verdict
    #[arg(long, value_name = "ID", conflicts_with = "only_static")]
    pub(crate) supervisor: Option<ModelId>,
    /// What the change is meant to do, for the supervisor
    #[arg(long, value_name = "TEXT", requires = "supervisor")]
    pub(crate) objective: Option<String>,
    /// A task file, for `setup`, `held_out`, `[sandbox]` and the like
    #[arg(long, value_name = "FILE")]
    pub(crate) task: Option<PathBuf>,
    /// Run the base's tests even if their results are cached
    #[arg(long)]
    pub(crate) no_cache: bool,
    /// Let the tests do whatever you can
    #[arg(long)]
    pub(crate) no_sandbox: bool,
}
