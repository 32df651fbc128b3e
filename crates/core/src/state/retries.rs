//! The `retry` and `exclude` nodes: whether a worker gets another attempt, or is given up on.

use super::{Attempt, RunState};
use crate::event::RunEvent;
use crate::gate::GateType;
use crate::graph::{NodeKind, StepOutcome};
use crate::{Code, ModelId, Result};

/// The refusal of a `Retried` or `Exhausted` event where the other one is due.
const MISCOUNTED: &str = "the retries were miscounted";

impl RunState {
    /// The event that follows by itself at a `retry` or `exclude` node.
    pub fn automatic_event(&self) -> Option<RunEvent> {
        let worker = self.worker.as_ref()?;
        match self.step() {
            NodeKind::Retry if self.has_retries_left() => Some(RunEvent::Retried),
            NodeKind::Retry => Some(RunEvent::Exhausted),
            NodeKind::Exclude => {
                let reason = self.reason_to_exclude(worker);
                Some(RunEvent::Excluded { worker: worker.clone(), reason })
            }
            _ => None,
        }
    }

    pub(super) fn on_retried(&mut self) -> Result<()> {
        self.expect(NodeKind::Retry)?;
        self.ensure(self.has_retries_left(), MISCOUNTED)?;
        let worker = self.worker()?.id.clone();
        if !self.is_only_asked_for_tests() {
            *self.retries_used.entry(worker).or_default() += 1;
        }
        self.follow_keeping_cause(StepOutcome::Again);
        Ok(())
    }

    pub(super) fn on_exhausted(&mut self) -> Result<()> {
        self.expect(NodeKind::Retry)?;
        self.ensure(!self.has_retries_left(), MISCOUNTED)?;
        // Only a worker who is routed can run out of retries.
        self.worker()?;
        self.follow_keeping_cause(StepOutcome::Exhausted);
        Ok(())
    }

    pub(super) fn on_excluded(&mut self, worker: &ModelId, reason: &str) -> Result<()> {
        self.expect(NodeKind::Exclude)?;
        self.ensure(self.worker.as_ref() == Some(worker), "that is not the worker")?;
        self.excluded.insert(worker.clone(), reason.to_owned());
        self.worker = None;
        self.follow_keeping_cause(StepOutcome::Excluded);
        Ok(())
    }

    /// Takes an edge, and keeps the last attempt's failure as the reason should the run end.
    fn follow_keeping_cause(&mut self, outcome: StepOutcome) {
        let cause = self.cause.take();
        self.follow(outcome, cause);
    }

    fn has_retries_left(&self) -> bool {
        let used = self.worker.as_ref().and_then(|worker| self.retries_used.get(worker));
        let limit = self.setup.task.settings.max_worker_retries;
        !self.is_worker_stuck() && used.copied().unwrap_or(0) < limit
    }

    /// Whether the last two attempts are the current worker's, and neither made progress.
    fn is_worker_stuck(&self) -> bool {
        let made_no_progress = |attempt: &Attempt| {
            self.worker.as_ref() == Some(&attempt.worker.id) && attempt.failed(GateType::Progress)
        };
        match self.attempts.as_slice() {
            [.., previous, last] => made_no_progress(previous) && made_no_progress(last),
            _ => false,
        }
    }

    fn reason_to_exclude(&self, worker: &ModelId) -> String {
        if let Some(cause) = &self.cause
            && cause.code == Code::SameModel
        {
            return cause.message.clone();
        }
        let count = self.attempts.iter().filter(|attempt| attempt.worker.id == *worker).count();
        if self.attempt().is_some_and(|last| last.failed(GateType::Progress)) {
            format!("it made no progress in {count} attempt(s)")
        } else {
            format!("it did not pass in {count} attempt(s)")
        }
    }
}
