//! Measures the changed lines in the run that decides the test command's gate, and sees to it that
//! measuring does not decide it.

use countersign_core::Result;
use countersign_runners::{LinesRequest, RunRequest};

use crate::commands::AllowedFailures;
use crate::executor::{TestCopy, TestRun};
use crate::suite::SuiteResult;

/// Runs the test command. Returns the run that counts, and the request with which to repeat it.
///
/// A failure that could be ours is tried without measuring. It is set aside only if the same tests
/// then pass, fail, pass and fail again as measuring is switched off and on. Otherwise the first run
/// stands, and the gates judge it as any other.
pub(crate) fn run_and_measure(
    copy: &dyn TestCopy,
    lines: &LinesRequest,
    allowed: &AllowedFailures,
) -> Result<(TestRun, RunRequest)> {
    let measuring = RunRequest { lines: lines.clone(), ..RunRequest::default() };
    let first = copy.run_tests(&measuring, "")?;
    let measured = SuiteResult::of(&first);
    if !first.results.lines.was_active || !has_new_failure(&measured, allowed) {
        return Ok((first, measuring));
    }

    let not_measuring = RunRequest::default();
    let comes_and_goes = || -> Result<Option<TestRun>> {
        let plain_run = copy.run_tests(&not_measuring, "again, without measuring its lines")?;
        let plain = SuiteResult::of(&plain_run);
        if !is_worse(&measured, &plain) {
            return Ok(None);
        }
        let again = copy.run_tests(&measuring, "again, as it did better without measuring")?;
        let again = SuiteResult::of(&again);
        let fails_alike = !is_worse(&measured, &again) && !is_worse(&again, &measured);
        Ok(fails_alike.then_some(plain_run))
    };
    let confirmed = if comes_and_goes()?.is_some() { comes_and_goes()? } else { None };
    let Some(mut plain_run) = confirmed else { return Ok((first, measuring)) };
    tracing::debug!("the tests fail only when their lines are measured");
    plain_run.results.lines = first.results.lines;
    plain_run.results.lines.distrust();
    Ok((plain_run, not_measuring))
}

/// Whether `suite` fails in any way but one that is tolerated because the base fails so too.
fn has_new_failure(suite: &SuiteResult, allowed: &AllowedFailures) -> bool {
    let base = allowed.base;
    is_worse(suite, base)
        || suite.failing().any(|id| !allowed.may_fail(id))
        || allowed.failure_differs(suite)
}

fn is_worse(suite: &SuiteResult, other: &SuiteResult) -> bool {
    (!suite.exited_zero && other.exited_zero)
        || (suite.timed_out && !other.timed_out)
        || (suite.has_other_failure && !other.has_other_failure)
        || suite.results.unfinished.len() > other.results.unfinished.len()
        || suite.failing().any(|id| !other.fails(id))
}
