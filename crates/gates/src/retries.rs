//! Runs the test command again on the same tree, to find flaky tests and the tests that a failure
//! kept from running.

use std::collections::BTreeSet;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};

use crate::executor::{TestCopy, TestRun};
use crate::suite::SuiteResult;

/// How often failed tests are tried by themselves.
const TRIES_ALONE: usize = 3;
/// How often the whole command is run again, after a failed test has passed by itself.
const TRIES_OF_WHOLE_COMMAND: usize = 2;
/// The tries of failed tests take about as long as the suite did, or this if the suite is faster.
const MIN_RETRY_TIME: Duration = Duration::from_secs(2);

/// A request to run only the functions of `tests`, each with all of its cases.
pub(crate) fn select_tests<'a>(
    results: &TestResults,
    tests: impl IntoIterator<Item = &'a TestId>,
) -> RunRequest {
    let mut functions = BTreeSet::new();
    for id in tests {
        functions.insert(TestId::new(&id.scope, results.function(id)));
    }
    RunRequest {
        only: Some(Vec::from_iter(functions)),
        // With any other runner, a linter that one of its tests starts would be skipped too.
        skips_linters: results.can_select(),
        ..RunRequest::default()
    }
}

/// Tries again those failed tests of `suite` for which `matters` is true, and marks the flaky ones.
///
/// A test that passes by itself may fail every time that another test runs before it. So it is
/// flaky only if it also passes when the whole command is repeated with `request`. If such a run
/// has no failure at all, it replaces `suite` and is returned.
pub(crate) fn detect_flaky(
    copy: &dyn TestCopy,
    suite: &mut SuiteResult,
    request: &RunRequest,
    matters: impl Fn(&TestId) -> bool,
) -> Result<Option<TestRun>> {
    let failed: Vec<TestId> =
        suite.failing().filter(|id| !id.name.is_empty() && matters(id)).cloned().collect();
    if failed.is_empty() || suite.timed_out || !any_passes_alone(copy, suite, &failed)? {
        return Ok(None);
    }
    for _ in 0..TRIES_OF_WHOLE_COMMAND {
        let run = copy.run_tests(request, "again, as a failed test passes by itself")?;
        for id in &failed {
            if run.results.outcome(id) == TestOutcome::Passed {
                suite.flaky.insert(id.clone());
            }
        }
        if run.output.succeeded() && !run.results.has_failures() {
            *suite = SuiteResult { flaky: suite.flaky.clone(), ..SuiteResult::of(&run) };
            return Ok(Some(run));
        }
        if failed.iter().all(|id| suite.flaky.contains(id)) {
            break;
        }
    }
    Ok(None)
}

/// Whether one of the `failed` tests passes when only those are run.
fn any_passes_alone(copy: &dyn TestCopy, suite: &SuiteResult, failed: &[TestId]) -> Result<bool> {
    let request = RunRequest { keep_going: true, ..select_tests(&suite.results, failed) };
    let mut time_left = Duration::from_millis(suite.millis).max(MIN_RETRY_TIME);
    for _ in 0..TRIES_ALONE {
        let run = copy.run_tests(&request, "the failed tests again")?;
        if failed.iter().any(|id| run.results.outcome(id) == TestOutcome::Passed) {
            return Ok(true);
        }
        time_left = time_left.saturating_sub(run.output.elapsed);
        if time_left < run.output.elapsed {
            break;
        }
    }
    Ok(false)
}

/// A failed test ends most commands early, which would hide whatever fails after it. This runs
/// `command` again with its runners told to keep going, and adds what it shows to `suite`.
pub(crate) fn run_past_failures(
    copy: &dyn TestCopy,
    command: &CommandLine,
    suite: &mut SuiteResult,
) -> Result<()> {
    // A runner may leave its report unfinished when it stops at the first failure.
    let may_have_stopped = suite.results.has_failures() || !suite.results.unfinished.is_empty();
    if suite.exited_zero
        || suite.timed_out
        || !may_have_stopped
        || !suite.results.can_keep_going()
        || suite.results.is_whole_run_of(command.argv())
    {
        return Ok(());
    }
    let run = copy.run_tests(&RunRequest::keep_going(), "past the failed tests")?;
    let a_test_failed = suite.results.has_failures() || run.results.has_failures();
    suite.has_other_failure = !run.output.succeeded() || !a_test_failed;
    suite.results.runners.extend(run.results.runners);
    suite.results.unfinished = run.results.unfinished;
    for (id, result) in run.results.tests {
        if suite.results.outcome(&id) == TestOutcome::NotRun {
            suite.results.add(id, result);
        }
    }
    Ok(())
}

#[cfg(test)]
#[path = "retries_tests.rs"]
mod tests;
