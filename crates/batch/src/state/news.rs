//! Which entries a slot's news calls for.

use super::{Pauser, State};
use crate::event::{Alarm, End, Event};
use crate::slot::SlotEvent;

/// A shard that has just failed.
pub(crate) struct Failed {
    job: usize,
    unit: u64,
    cause: String,
}

impl State {
    /// News from before a requeue or a restart has no entry, nor has the failure of a shard that we
    /// have stopped.
    pub(crate) fn entry_for(&self, news: SlotEvent) -> Option<Event> {
        let is_running = self.running.iter().any(|(other, _)| other == news.attempt());
        match news {
            SlotEvent::Running(attempt, since) => {
                (self.wants(&attempt) && !is_running).then_some(Event::Running { attempt, since })
            }
            SlotEvent::Ended(attempt, outcome)
                if self.wants(&attempt)
                    || (self.expects(&attempt) && outcome.end == End::Exit(0)) =>
            {
                Some(Event::Ended { attempt, outcome })
            }
            SlotEvent::Ended(attempt, _) | SlotEvent::Returned(attempt) => {
                is_running.then_some(Event::Dropped { attempt })
            }
        }
    }

    /// If `event` is a shard's last failure, with no retry left.
    pub(crate) fn failure_in(&self, event: &Event) -> Option<Failed> {
        let Event::Ended { attempt, outcome } = event else { return None };
        let is_last = !attempt.spot && attempt.retry >= self.plan().jobs[attempt.job].retries;
        (is_last && !outcome.succeeded()).then(|| Failed {
            job: attempt.job,
            unit: attempt.unit,
            cause: outcome.cause(),
        })
    }

    pub(crate) fn first_of_its_kind(&self, failed: &Failed) -> Option<String> {
        let is_first = self.watch.troubles.last().is_some_and(|trouble| trouble.count == 1);
        is_first.then(|| {
            format!("{}: {}", self.plan().jobs[failed.job].describe(failed.unit), failed.cause)
        })
    }

    /// The pause that the latest result calls for.
    pub(crate) fn alarm(&self, failed: Option<&Failed>) -> Option<Event> {
        let plan = self.plan();
        let spent = self.cost_usd - self.cost_allowed_from;
        let (cause, reason) = match failed {
            _ if plan.max_cost_usd.is_some_and(|most| spent >= most) => {
                (Alarm::Cost, format!("${spent:.2} has been spent, which reaches `max_cost_usd`"))
            }
            Some(it) if plan.try_first && self.jobs[it.job].succeeded == 0 => (
                Alarm::FirstShard,
                format!(
                    "{} was tried first, and failed: {}",
                    plan.jobs[it.job].describe(it.unit),
                    it.cause
                ),
            ),
            Some(it) if (1..=self.streak).contains(&plan.pause_after_failures) => (
                Alarm::Streak,
                format!("{} shards have failed in a row; the latest: {}", self.streak, it.cause),
            ),
            _ => return None,
        };
        // A pause that a foreman could lift gives way to one that it cannot.
        let stands = |by: Pauser| !by.foreman_may_lift() || cause == Alarm::Streak;
        let is_needed =
            !self.pause.as_ref().is_some_and(|it| stands(it.by)) && self.tally().remaining > 0;
        is_needed.then_some(Event::Paused { cause, reason })
    }
}
