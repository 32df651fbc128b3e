//! Collects the slots' events, and records them in groups that share one write to the disk.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use countersign_core::Result;
use countersign_session::{Progress, Session};

use crate::campaign::{Campaign, redact};
use crate::event::{Attempt, ShardEnd, ShardOutcome};
use crate::plan::Work;
use crate::queue::Queue;
use crate::slot::SlotEvent;
use crate::state::CampaignState;
use crate::task;

/// The slots' events that are not in the ledger yet.
pub(super) struct PendingResults<'a> {
    events: Vec<SlotEvent>,
    /// How many of the events are failures.
    failures: u64,
    /// Some events could not be recorded, so the executor must keep its own copy.
    pub(super) has_lost_events: bool,
    pub(super) last_commit: Instant,
    interrupted: &'a AtomicBool,
}

impl<'a> PendingResults<'a> {
    pub(super) fn new(interrupted: &'a AtomicBool) -> Self {
        Self {
            events: Vec::new(),
            failures: 0,
            has_lost_events: false,
            last_commit: Instant::now(),
            interrupted,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    pub(super) fn add(&mut self, events: Vec<SlotEvent>, campaign: &Campaign, queue: &mut Queue) {
        for mut event in events {
            // A shutdown sends SIGHUP, SIGINT or SIGTERM to the shards too. That is not their
            // failure.
            if let SlotEvent::Ended(attempt, outcome) = &event
                && matches!(outcome.end, ShardEnd::Lost | ShardEnd::Exit(129 | 130 | 143))
                && self.interrupted.load(Ordering::Relaxed)
            {
                event = SlotEvent::Returned(*attempt);
            }
            match &mut event {
                // This attempt needs no entry, and another slot may be waiting for it.
                SlotEvent::Returned(attempt)
                    if !self.was_reported_running(campaign.state(), attempt) =>
                {
                    queue.release(attempt);
                    continue;
                }
                SlotEvent::Ended(attempt, outcome) => {
                    let job = &campaign.state().plan().jobs[attempt.job];
                    if matches!(job.work, Work::Task(_)) {
                        let folder =
                            campaign.dir.join("out").join(&job.name).join(job.folder(attempt.unit));
                        task::judge(campaign.session, &folder, attempt, outcome);
                    }
                    remove_secrets(campaign.session, outcome);
                    self.failures += u64::from(!outcome.succeeded());
                }
                _ => {}
            }
            self.events.push(event);
        }
    }

    fn was_reported_running(&self, state: &CampaignState, attempt: &Attempt) -> bool {
        let reports_it =
            |event: &SlotEvent| matches!(event, SlotEvent::Running(other, _) if other == attempt);
        state.running.iter().any(|(other, _)| other == attempt)
            || self.events.iter().rev().any(reports_it)
    }

    /// Whether these results could pause the campaign, and so must be recorded before a launch.
    pub(super) fn may_pause(&self, state: &CampaignState) -> bool {
        let plan = state.plan();
        let may_reach_streak = self.failures > 0
            && plan.pause_after_failures > 0
            && state.streak + self.failures >= plan.pause_after_failures;
        let has_cost = |event: &SlotEvent| match event {
            SlotEvent::Ended(_, outcome) => outcome.cost_usd() > 0.0,
            _ => false,
        };
        may_reach_streak || (plan.max_cost_usd.is_some() && self.events.iter().any(has_cost))
    }

    /// Appends the entries that the events call for, each with the pause that it may cause.
    pub(super) fn commit(&mut self, campaign: &mut Campaign, queue: &mut Queue) -> Result<()> {
        if self.events.is_empty() {
            return Ok(());
        }
        let events = std::mem::take(&mut self.events);
        let progress = &campaign.session.environment.progress;
        let recorded = campaign.ledger.append(|group| {
            for event in events {
                if event.is_last() {
                    queue.release(event.attempt());
                }
                let Some(entry) = group.state().entry_for(event) else { continue };
                let failure = group.state().final_failure(&entry);
                group.add(entry)?;
                if let Some(pause) = group.state().pause_after(failure.as_ref()) {
                    group.add(pause)?;
                }
                if let Some(failure) = &failure
                    && let Some(message) = group.state().describe_if_new(failure)
                {
                    progress(Progress::Step("failed", message));
                }
            }
            Ok(())
        });
        self.has_lost_events |= recorded.is_err();
        recorded?;
        self.last_commit = Instant::now();
        self.failures = 0;
        Ok(())
    }
}

/// Redacts all that a shard has written, so that no secret goes into the ledger.
fn remove_secrets(session: &Session, outcome: &mut ShardOutcome) {
    let texts = [&mut outcome.output]
        .into_iter()
        .chain(&mut outcome.bad_metrics)
        .chain(&mut outcome.differs);
    for text in texts {
        if !text.is_empty() {
            *text = redact(session, text);
        }
    }
    outcome.metrics.retain(|name, _| !session.environment.host.holds_key(name.as_bytes()));
}
