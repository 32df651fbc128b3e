//! The one time budget of the checks that run tests only to add to the proof.

use std::cell::Cell;
use std::time::{Duration, Instant};

use countersign_core::Result;
use countersign_core::contract::Baseline;
use countersign_core::task::GateSettings;
use countersign_runners::RunRequest;

use crate::candidate::Revision;
use crate::executor::{CopyKind, TestExecutor, TestRun};

/// Unless the task sets a budget, it is this many runs of the base's tests, or the minimum.
const DEFAULT_SUITE_RUNS: u32 = 6;
const DEFAULT_MINIMUM: Duration = Duration::from_secs(300);

/// The time that is left for one candidate.
pub(crate) struct ProofTime(Cell<Duration>);

impl ProofTime {
    pub(crate) fn new(settings: &GateSettings, baseline: &Baseline) -> Self {
        let by_default =
            Duration::from_millis(baseline.test_millis).saturating_mul(DEFAULT_SUITE_RUNS);
        let budget = settings.proof_timeout_secs.map(Duration::from_secs);
        Self(Cell::new(budget.unwrap_or(by_default.max(DEFAULT_MINIMUM))))
    }

    pub(crate) fn is_up(&self) -> bool {
        self.0.get().is_zero()
    }

    /// Calls `run_tests` with `request`, limited to the time that is left. The result is `None` if
    /// the tests cannot start, or do not end in time.
    pub(crate) fn spend(
        &self,
        request: RunRequest,
        run_tests: impl FnOnce(&RunRequest) -> Result<Option<TestRun>>,
    ) -> Result<Option<TestRun>> {
        if self.is_up() {
            return Ok(None);
        }
        let started = Instant::now();
        let run = run_tests(&RunRequest { time_limit: Some(self.0.get()), ..request })?;
        self.0.set(self.0.get().saturating_sub(started.elapsed()));
        Ok(run.filter(|run| !run.output.timed_out()))
    }

    /// Like [`TestExecutor::run_tests_on`], within the time that is left.
    pub(crate) fn run_tests_on(
        &self,
        executor: &dyn TestExecutor,
        kind: CopyKind,
        revision: Revision,
        request: RunRequest,
        purpose: &str,
    ) -> Result<Option<TestRun>> {
        self.spend(request, |request| executor.run_tests_on(kind, revision, request, purpose))
    }

    /// Why a run has given no result.
    pub(crate) fn reason_for_no_run(&self) -> &'static str {
        if self.is_up() {
            "the time that `proof_timeout_secs` allows is used up"
        } else {
            "`setup` fails there, or the test command cannot start or does not end"
        }
    }
}
