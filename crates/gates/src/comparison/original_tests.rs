//! Runs the "originals": the base's tests, fixtures and runner settings on the candidate's code.
//! If a change edits a test to make it pass, the original still fails.

use countersign_core::Result;
use countersign_core::text::excerpt;
use countersign_runners::RunRequest;
use countersign_source::FileRole;

use super::touched_tests::{run_touched_tests, touched_scopes};
use crate::candidate::{GateContext, Revision};
use crate::executor::{CopyKind, TestExecutor, TestRun, none_if_cannot_start};
use crate::reading::parsed::ParsedChange;
use crate::retries::detect_flaky;
use crate::suite::SuiteResult;

/// What came of running the originals.
#[derive(Debug)]
pub(crate) enum OriginalTests {
    /// The change leaves the tests alone, so the candidate's own run was of the originals.
    Unchanged,
    /// The change brings the project its first tests.
    BaseHasNone,
    /// With the originals in place, the setup command fails or the test command cannot start.
    CannotStart,
    /// The command ended without the results that it reports on the other trees.
    NoResults,
    Finished {
        suite: SuiteResult,
        /// The start and the end of the command's output.
        log: String,
    },
}

impl OriginalTests {
    pub(crate) fn suite(&self) -> Option<&SuiteResult> {
        match self {
            Self::Finished { suite, .. } => Some(suite),
            _ => None,
        }
    }
}

/// Runs the originals, if the change touches the tests. `base` and `head` are the results of the
/// test command on the base and on the candidate.
pub(crate) fn run_original_tests(
    context: GateContext,
    executor: &dyn TestExecutor,
    change: &ParsedChange,
    base: &SuiteResult,
    head: &SuiteResult,
) -> Result<OriginalTests> {
    let candidate = context.candidate;
    let tree = change.with_original_tests(candidate.revision.tree)?;
    if tree == *candidate.revision.tree {
        return Ok(OriginalTests::Unchanged);
    }
    if candidate.baseline.tests_passed.is_none() && !edits_existing_tests(change) {
        return Ok(OriginalTests::BaseHasNone);
    }

    // A change to nothing but tests leaves the base itself, whose results are known.
    if tree == *context.base.tree && base.exited_zero && base.results.is_readable() {
        return Ok(OriginalTests::Finished { suite: base.clone(), log: String::new() });
    }

    let revision = Revision { tree: &tree, ..candidate.revision };
    if let Some(scopes) = touched_scopes(context, change, base, head)?
        && let Some(suite) = run_touched_tests(executor, revision, &scopes, base, head)?
    {
        return Ok(OriginalTests::Finished { suite, log: String::new() });
    }
    let request = RunRequest::keep_going();
    // A build tool that thinks that nothing has changed runs nothing, so a fresh copy is tried too.
    for kind in [CopyKind::Reused, CopyKind::Fresh] {
        let Some(copy) = executor.prepare(kind, revision)? else {
            return Ok(OriginalTests::CannotStart);
        };
        let Some(run) = none_if_cannot_start(copy.run_tests(&request, "with the original tests"))?
        else {
            return Ok(OriginalTests::CannotStart);
        };
        if ran_no_tests(&run, base) {
            tracing::debug!(?kind, "the originals reported no results");
            continue;
        }
        if run.results.unreadable.len() > head.results.unreadable.len() {
            break;
        }
        let mut suite = SuiteResult::of_run_past_failures(&run);
        detect_flaky(&*copy, &mut suite, &request, |id| !base.fails(id))?;
        return Ok(OriginalTests::Finished { suite, log: excerpt(&run.output.text(), 1000) });
    }
    Ok(OriginalTests::NoResults)
}

fn edits_existing_tests(change: &ParsedChange) -> bool {
    let mut edits = change.source.edits.iter();
    !change.pairing.old.is_empty()
        || edits.any(|edit| {
            edit.old.is_some() && matches!(edit.role, FileRole::Test | FileRole::Fixture)
        })
}

/// Whether the command succeeded with no test runner reporting, although one does on the base.
fn ran_no_tests(run: &TestRun, base: &SuiteResult) -> bool {
    run.output.succeeded() && !run.results.is_readable() && base.results.is_readable()
}

#[cfg(test)]
#[path = "original_tests_tests.rs"]
mod tests;
