//! Decides which entries a slot's event calls for: its result, and the pause that it may cause.

use super::CampaignState;
use crate::event::{CampaignEvent, PauseCause};
use crate::slot::SlotEvent;

/// A shard that has just failed, and has no retry left.
pub(crate) struct FinalFailure {
    job: usize,
    unit: u64,
    cause: String,
}

impl CampaignState {
    /// The entry that records `event`. An event from before a requeue or a restart has none, and
    /// the failure of a shard that we have stopped is not a result.
    pub(crate) fn entry_for(&self, event: SlotEvent) -> Option<CampaignEvent> {
        let is_running = self.running.iter().any(|(other, _)| other == event.attempt());
        match event {
            SlotEvent::Running(attempt, since) if self.wants(&attempt) && !is_running => {
                Some(CampaignEvent::Running { attempt, since })
            }
            SlotEvent::Ended(attempt, outcome)
                if self.wants(&attempt) || (self.expects(&attempt) && outcome.succeeded()) =>
            {
                Some(CampaignEvent::Ended { attempt, outcome })
            }
            SlotEvent::Ended(attempt, _) | SlotEvent::Returned(attempt) if is_running => {
                Some(CampaignEvent::Dropped { attempt })
            }
            _ => None,
        }
    }

    /// The failure that `entry` records, if its shard has no retry left.
    pub(crate) fn final_failure(&self, entry: &CampaignEvent) -> Option<FinalFailure> {
        let CampaignEvent::Ended { attempt, outcome } = entry else { return None };
        if attempt.spot
            || attempt.retry < self.plan().jobs[attempt.job].retries
            || outcome.succeeded()
        {
            return None;
        }
        Some(FinalFailure { job: attempt.job, unit: attempt.unit, cause: outcome.cause() })
    }

    /// A line for the user about the failure that was just recorded, if it is the first of its
    /// kind.
    pub(crate) fn describe_if_new(&self, failure: &FinalFailure) -> Option<String> {
        if self.watch.failure_groups.last()?.count != 1 {
            return None;
        }
        Some(format!("{}: {}", self.plan().jobs[failure.job].describe(failure.unit), failure.cause))
    }

    /// The pause that the latest result calls for. `failure` is that result, if it is one.
    pub(crate) fn pause_after(&self, failure: Option<&FinalFailure>) -> Option<CampaignEvent> {
        let (cause, reason) = self.reason_to_pause(failure)?;
        // A pause that a foreman could lift gives way to one that it cannot.
        if let Some(pause) = &self.pause
            && (!pause.by.foreman_may_lift() || cause == PauseCause::Streak)
        {
            return None;
        }
        if self.tally().remaining == 0 {
            return None;
        }
        Some(CampaignEvent::Paused { cause, reason })
    }

    fn reason_to_pause(&self, failure: Option<&FinalFailure>) -> Option<(PauseCause, String)> {
        let plan = self.plan();
        let spent = self.cost_usd - self.cost_allowed_from;
        if plan.max_cost_usd.is_some_and(|limit| spent >= limit) {
            let reason = format!("${spent:.2} has been spent, which reaches `max_cost_usd`");
            return Some((PauseCause::Cost, reason));
        }
        let FinalFailure { job, unit, cause } = failure?;
        if plan.try_first && self.jobs[*job].succeeded == 0 {
            let shard = plan.jobs[*job].describe(*unit);
            let reason = format!("{shard} was tried first, and failed: {cause}");
            return Some((PauseCause::FirstShard, reason));
        }
        if plan.pause_after_failures > 0 && self.streak >= plan.pause_after_failures {
            let reason =
                format!("{} shards have failed in a row; the latest: {cause}", self.streak);
            return Some((PauseCause::Streak, reason));
        }
        None
    }
}
