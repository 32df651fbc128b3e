//! How a tree's tests do, once chance and fail-fast runners are allowed for.

use std::collections::BTreeSet;
use std::time::Duration;

use countersign_core::Result;
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};
use countersign_sandbox::Ending;
use serde::{Deserialize, Serialize};

use crate::bench::{Bench, Trial, only};
use crate::withheld::mentions_skips;

/// How often failed tests are tried by themselves, and how often the whole command is then.
const NARROW_TRIES: usize = 3;
const WHOLE_TRIES: usize = 2;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Suite {
    /// The command exited 0.
    pub(crate) passed: bool,
    pub(crate) timed_out: bool,
    /// It fails for some other reason than its failed tests.
    pub(crate) fails_otherwise: bool,
    pub(crate) results: TestResults,
    /// Tests that both failed and passed on this tree.
    pub(crate) flaky: BTreeSet<TestId>,
    pub(crate) millis: u64,
    /// The output says that something was skipped. It is not stored, as only a candidate's is used.
    #[serde(skip)]
    pub(crate) mentions_skips: bool,
}

impl Suite {
    pub(crate) fn of(trial: &Trial) -> Self {
        let passed = trial.output.succeeded();
        let timed_out = matches!(trial.output.ending, Ending::TimedOut(_));
        let has_failures = trial.results.has_failures();
        Self {
            passed,
            timed_out,
            fails_otherwise: timed_out || (!passed && !has_failures),
            results: trial.results.clone(),
            flaky: BTreeSet::new(),
            millis: trial.output.elapsed.as_millis() as u64,
            mentions_skips: mentions_skips(&trial.output.stdout.text()),
        }
    }

    /// The tests that fail every time.
    pub(crate) fn failing(&self) -> impl Iterator<Item = &TestId> {
        self.results.with(TestOutcome::Failed).filter(|id| !self.flaky.contains(id))
    }

    pub(crate) fn fails(&self, id: &TestId) -> bool {
        self.results.outcome(id) == TestOutcome::Failed && !self.flaky.contains(id)
    }

    /// Whether the test's file or package, or the whole project, could not be loaded.
    pub(crate) fn could_not_load(&self, id: &TestId) -> bool {
        self.results.outcome(id) == TestOutcome::NotRun
            && (self.fails_otherwise
                || self.results.outcome(&TestId::new(&id.scope, "")) == TestOutcome::Failed)
    }
}

impl Bench<'_> {
    /// Tries the failed tests that `matters` picks again. A test that passes by itself may only
    /// be spoilt by another, so it is flaky only if it also passes in a run of the whole command.
    /// Gives that run, if the command passed in it.
    pub(crate) fn steady(
        &self,
        suite: &mut Suite,
        request: &RunRequest,
        matters: impl Fn(&TestId) -> bool,
    ) -> Result<Option<Trial>> {
        let suspects: Vec<TestId> =
            suite.failing().filter(|id| !id.name.is_empty() && matters(id)).cloned().collect();
        if suspects.is_empty() || suite.timed_out {
            return Ok(None);
        }
        let recovers = |results: &TestResults| {
            suspects.iter().any(|id| results.outcome(id) == TestOutcome::Passed)
        };
        let mut time_left = Duration::from_millis(suite.millis.max(2000));
        let mut has_recovered = false;
        for _ in 0..NARROW_TRIES {
            let trial =
                self.run(&only(&suite.results, &suspects, true), "the failed tests again")?;
            has_recovered = recovers(&trial.results);
            time_left = time_left.saturating_sub(trial.output.elapsed);
            if has_recovered || time_left < trial.output.elapsed {
                break;
            }
        }
        for _ in 0..if has_recovered { WHOLE_TRIES } else { 0 } {
            let trial = self.run(request, "again, as a failed test passes by itself")?;
            let passed =
                suspects.iter().filter(|id| trial.results.outcome(id) == TestOutcome::Passed);
            suite.flaky.extend(passed.cloned());
            if trial.output.succeeded() && !trial.results.has_failures() {
                *suite = Suite { flaky: std::mem::take(&mut suite.flaky), ..Suite::of(&trial) };
                return Ok(Some(trial));
            }
            if suspects.iter().all(|id| suite.flaky.contains(id)) {
                break;
            }
        }
        Ok(None)
    }

    /// A failed test ends most commands early, and would hide whatever fails after it. So the
    /// command runs again with its runners told to go on and to exit 0.
    pub(crate) fn complete(&self, suite: &mut Suite) -> Result<()> {
        // A runner may write no report when it bails out.
        let has_failures = suite.results.has_failures() || !suite.results.unfinished.is_empty();
        if suite.passed
            || suite.timed_out
            || !has_failures
            || !suite.results.can_keep_going()
            || suite.results.is_whole_run_of(&self.command.argv())
        {
            return Ok(());
        }
        let trial = self.run(&RunRequest::keep_going(), "past the failed tests")?;
        let is_explained = suite.results.has_failures() || trial.results.has_failures();
        suite.fails_otherwise = !trial.output.succeeded() || !is_explained;
        suite.results.runners.extend(trial.results.runners);
        suite.results.unfinished = trial.results.unfinished;
        for (id, result) in trial.results.tests {
            if suite.results.outcome(&id) == TestOutcome::NotRun {
                suite.results.add(id, result);
            }
        }
        Ok(())
    }
}
