//! What a check can ask of the test runners, without changing the user's command.

use std::path::PathBuf;
use std::time::Duration;

use crate::calls::CallsToReplay;
use crate::lines::LinesRequest;
use crate::test_result::TestId;

/// What is asked of the runners in one run of a test command. By default that is nothing.
///
/// A runner ignores the parts for which it lacks the [ability](crate::facts::Abilities).
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RunRequest {
    /// Run only these test functions. A JavaScript runner runs the whole of their files.
    pub only: Option<Vec<TestId>>,
    /// Go on after a failed test, and exit 0. The command then fails only for another reason.
    pub keep_going: bool,
    /// Files to write only when the runner starts, so that no linter that runs first can object
    /// to them. Their paths are from the artifact root.
    pub late_edits: Vec<(PathBuf, String)>,
    /// Have the well-known linters and type checkers exit 0 at once, if they would write nothing.
    /// The command still runs from end to end, so its builds are made and its exit code counts.
    pub skips_linters: bool,
    /// Files whose code must be loaded although `only` is set, if the whole suite would load it.
    /// A runner that leaves the other test files unloaded goes on loading them until it has these.
    /// Their paths are from the artifact root.
    pub needed_files: Vec<PathBuf>,
    /// Measure which of these lines run.
    pub lines: LinesRequest,
    /// Record the calls to watched functions, and replay these. As nobody has chosen those inputs,
    /// the command then gets no network, no service and no folder of the user's to write.
    pub calls: Option<CallsToReplay>,
    /// End the command after this time, if that is less than it would have.
    pub time_limit: Option<Duration>,
}

impl RunRequest {
    /// A request to run all tests, and to go on after failures.
    pub fn keep_going() -> Self {
        Self { keep_going: true, ..Self::default() }
    }
}
