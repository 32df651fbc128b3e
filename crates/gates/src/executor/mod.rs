//! How the gates run a project's commands.
//!
//! The code that judges a change starts no process itself. It asks a [`TestExecutor`] for a copy of
//! a tree, and runs commands in that [`TestCopy`]. The product's executor is in [`sandboxed`], and
//! unit tests use the one in `fake`.

#[cfg(test)]
pub(crate) mod fake;
pub(crate) mod launcher;
mod line_counts;
pub(crate) mod output;
mod remedies;
pub(crate) mod sandboxed;

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::{Code, Oid, Result};
use countersign_runners::calls::CallLog;
use countersign_runners::{RunRequest, TestResults};

use self::output::CommandOutput;
use crate::candidate::Revision;

/// Which of the executor's two copies of the project is wanted. No worker can write either.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CopyKind {
    /// Keeps its build output from one of a candidate's checks to the next, which makes it fast.
    Reused,
    /// Starts with no output but the base's. It is for files that must leave no trace, such as
    /// held-out tests, and for results that stale build output must not have caused.
    Fresh,
    /// The fresh copy as the last run left it, for a further run of the same check.
    FreshAgain,
}

impl CopyKind {
    /// The kind that continues in the copy which this kind has just prepared.
    pub(crate) fn again(self) -> Self {
        match self {
            Self::Reused => Self::Reused,
            Self::Fresh | Self::FreshAgain => Self::FreshAgain,
        }
    }
}

/// What a copy has once its output has been cleared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum StartWith {
    /// The part of the base's output that cannot be out of date.
    BuildCache,
    Nothing,
}

/// One run of the test command, with what its test runners reported.
pub(crate) struct TestRun {
    pub(crate) output: CommandOutput,
    pub(crate) results: TestResults,
    /// It is empty unless the request asked for calls.
    pub(crate) calls: CallLog,
}

/// Makes copies of trees, in which commands can be run.
pub(crate) trait TestExecutor {
    /// Puts the candidate in the reused copy. The caller runs the setup command, since its result
    /// is one of the gates.
    fn check_out_candidate(&self, candidate: Revision) -> Result<Box<dyn TestCopy + '_>>;

    /// Puts any tree in a copy, and runs the setup command there. Returns `None` if that fails.
    fn prepare(&self, kind: CopyKind, revision: Revision)
    -> Result<Option<Box<dyn TestCopy + '_>>>;

    /// Whether the reused copy may hold build output from a tree other than `tree`.
    fn has_output_of_other_tree(&self, tree: &Oid) -> bool;

    /// Removes the build output from the reused copy, before `tree` is tested in it.
    fn clear_output(&self, tree: &Oid, start: StartWith) -> Result<()>;

    /// Whether commands are contained, so that code can be given inputs that might do damage.
    fn is_sandboxed(&self) -> bool;

    /// Deletes the fresh copy, with everything that was written there.
    fn remove_fresh_copy(&self) -> Result<()>;

    /// Runs the test command once on any tree. Returns `None` if the tree cannot be set up, or if
    /// the command cannot start there.
    fn run_tests_on(
        &self,
        kind: CopyKind,
        revision: Revision,
        request: &RunRequest,
        purpose: &str,
    ) -> Result<Option<TestRun>> {
        match self.prepare(kind, revision)? {
            Some(copy) => none_if_cannot_start(copy.run_tests(request, purpose)),
            None => Ok(None),
        }
    }
}

/// A checkout of one tree. A `purpose` tells the user why a command is run, as in "with the
/// original tests"; it is empty for the run that decides the command's own gate.
pub(crate) trait TestCopy {
    /// Runs the setup command, which has the network so that it can fetch dependencies.
    fn run_setup(&self, command: &CommandLine) -> Result<CommandOutput>;

    /// Runs a command that is judged by its exit code alone.
    fn run_command(&self, command: &CommandLine, purpose: &str) -> Result<CommandOutput>;

    /// Runs the test command, and reads the result of each test.
    fn run_tests(&self, request: &RunRequest, purpose: &str) -> Result<TestRun>;

    /// Adds a file that is in no git tree. `path` is relative to the artifact root.
    fn write_file(&self, path: &Path, contents: &[u8]) -> Result<()>;

    /// The tracked files that are no longer as the tree has them.
    fn modified_files(&self) -> Result<Vec<PathBuf>>;
}

/// Turns the error for a command that cannot start into `None`, and keeps every other error.
pub(crate) fn none_if_cannot_start<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code == Code::CommandCannotRun => {
            tracing::debug!("a command cannot start in the copy");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}
