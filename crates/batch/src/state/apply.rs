//! What each entry does to the state.

use countersign_core::text::{shorten, tail};
use countersign_core::{Code, Digest, Error, Result};
use countersign_ledger::{Entry, Fold, Snapshots, Storage};
use jiff::Timestamp;

use super::job::NextAttempt;
use super::{CampaignState, FailureGroup, JobState, Pause, PausedBy, Stage, UnitStatus};
use crate::action::{ControlEffect, ControlRequest};
use crate::event::{Attempt, Caller, CampaignEvent, PauseCause, ShardOutcome};
use crate::foreman::Decision;
use crate::manifest::ExecutorKind;

/// How many kinds of failure, examples of each, and actions a foreman is told of.
const MAX_FAILURE_GROUPS: usize = 4;
const EXAMPLES: usize = 8;
const ACTIONS: usize = 4;
/// How many times of the foreman's actions are kept, which is more than any guard looks back on.
const ACTION_TIMES: usize = 32;
const OUTPUT_BYTES: usize = 300;

/// Appends `item`, and drops the oldest items beyond `limit`.
fn push_latest<T>(list: &mut Vec<T>, item: T, limit: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(limit));
}

fn tampered(what: &str) -> Error {
    Error::new(Code::Tampered, what, "This record cannot be trusted. Start a new campaign.")
}

impl Fold for CampaignState {
    type Event = CampaignEvent;

    const STORAGE: Storage<Self> = Storage::Shared(Snapshots::JSON);
    const DAMAGED_BLOB_HINT: &str = "Restore it from a backup, or start a new campaign.";

    fn blobs(event: &CampaignEvent) -> Vec<Digest> {
        match event {
            CampaignEvent::CampaignFrozen(plan) => {
                let lines = plan.jobs.iter().filter_map(|job| job.lines.as_ref());
                let sealed = plan.seal.iter().map(|seal| &seal.list);
                lines.chain(sealed).chain([&plan.manifest_sha256]).cloned().collect()
            }
            CampaignEvent::Called(call) => call.blobs().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn apply(&mut self, Entry { seq, at, event }: &Entry<CampaignEvent>) -> Result<()> {
        match event {
            CampaignEvent::CampaignFrozen(plan) if self.plan.is_none() => {
                self.jobs = vec![JobState::default(); plan.jobs.len()];
                self.plan = Some(plan.clone());
            }
            _ if self.plan.is_none() => return Err(tampered("it does not begin a campaign")),
            CampaignEvent::CampaignFrozen(_) => {
                return Err(tampered("the campaign has begun already"));
            }
            CampaignEvent::Launched { slots, foreman, .. } => {
                self.launches += 1;
                self.slots = *slots;
                self.foreman = foreman.clone();
                self.is_attended = true;
                if self.pause.as_ref().is_some_and(|pause| matches!(pause.by, PausedBy::Runner(_)))
                {
                    self.lift_pause();
                }
                self.forget_local_attempts();
            }
            CampaignEvent::Stopped => {
                self.is_attended = false;
                self.forget_local_attempts();
            }
            CampaignEvent::Reopened => self.reopen(*seq),
            CampaignEvent::Running { attempt, since } => {
                self.running.retain(|(other, _)| other != attempt);
                self.running.push((*attempt, *since));
            }
            CampaignEvent::Dropped { attempt } => {
                self.running.retain(|(other, _)| other != attempt)
            }
            CampaignEvent::Ended { attempt, .. } if !self.expects(attempt) => {
                return Err(tampered("it is a second result for one attempt of a shard"));
            }
            CampaignEvent::Ended { attempt, outcome } => self.apply_result(attempt, outcome, *at),
            CampaignEvent::Paused { cause, reason } => {
                self.seal_was_broken |= *cause == PauseCause::Sealed;
                if self.pause.as_ref().is_none_or(|pause| pause.by != PausedBy::Owner) {
                    let by = PausedBy::Runner(*cause);
                    self.pause = Some(Pause { by, reason: reason.clone(), since: *at });
                }
                self.watch.wake_causes +=
                    u64::from(matches!(cause, PauseCause::Streak | PauseCause::FirstShard));
            }
            CampaignEvent::Controlled { by, request, effect: Some(effect), .. }
                if *effect != ControlEffect::None =>
            {
                self.apply_control(*effect, by, request, *seq, *at);
            }
            CampaignEvent::Proposed { incident, acts, .. } => {
                self.watch.open_proposal = if *acts { None } else { Some(*incident) };
            }
            CampaignEvent::Called(call) => {
                self.watch.wakes += 1;
                self.cost_usd += call.spent().cost_usd;
            }
            CampaignEvent::Judged { undoes: Some(effect), .. } => self.undo(*effect),
            CampaignEvent::Controlled { .. }
            | CampaignEvent::Judged { .. }
            | CampaignEvent::Submitted { .. }
            | CampaignEvent::Probed { .. } => {}
        }
        Ok(())
    }
}

impl CampaignState {
    /// Local attempts end with their runner. Those on a cluster go on.
    fn forget_local_attempts(&mut self) {
        if self.plan().executor == ExecutorKind::Local {
            self.running.clear();
        }
    }

    fn lift_pause(&mut self) {
        if self.pause.take().is_some_and(|pause| pause.by == PausedBy::Runner(PauseCause::Cost)) {
            self.cost_allowed_from = self.cost_usd;
        }
        self.streak = 0;
    }

    /// Makes every failed shard due again, in the round of the entry `seq`.
    fn reopen(&mut self, seq: u64) {
        let Some(plan) = &self.plan else { return };
        for (job, state) in plan.jobs.iter().zip(&mut self.jobs) {
            state.table.reopen();
            state.failed = 0;
            state.reopened = seq;
            state.pruned = state
                .pruned
                .keys()
                .map(|variant| (*variant, state.open_in(job, *variant)))
                .collect();
        }
        self.watch.failure_groups.clear();
        self.streak = 0;
        self.revision += 1;
    }

    fn apply_result(&mut self, attempt: &Attempt, outcome: &ShardOutcome, at: Timestamp) {
        let Some(plan) = &self.plan else { return };
        let job = &plan.jobs[attempt.job];
        let state = &mut self.jobs[attempt.job];
        let unit = attempt.unit;
        self.running.retain(|(other, _)| other != attempt);
        self.cost_usd += outcome.cost_usd();
        state.attempts += 1;
        state.micros = state.micros.saturating_add(outcome.micros);

        if attempt.spot {
            state.spot_checked.insert(unit);
            if !outcome.succeeded() || !outcome.differs.is_empty() {
                self.mismatches += 1;
                self.watch.wake_causes += 1;
            }
            return;
        }
        if !outcome.succeeded() && attempt.retry < job.retries {
            let not_before = match job.retry_delay_secs {
                0 => 0,
                // One second more makes up for the fraction that is cut off.
                delay => at.as_second().saturating_add_unsigned(delay).saturating_add(1),
            };
            let next = NextAttempt { round: attempt.round, retry: attempt.retry + 1, not_before };
            state.again.insert(unit, next);
            return;
        }

        let variant = job.variant_of(unit);
        state.again.remove(&unit);
        state.pruned.entry(variant).and_modify(|open| *open -= 1);
        if outcome.succeeded() {
            let was_prunable = state.prunable(job, variant).is_some();
            state.table.set(unit, UnitStatus::Succeeded);
            state.add_metrics(job, unit, &outcome.metrics);
            state.succeeded += 1;
            self.streak = 0;
            if !was_prunable && state.prunable(job, variant).is_some() {
                self.watch.wake_causes += 1;
            }
        } else {
            state.table.set(unit, UnitStatus::Failed);
            state.failed += 1;
            self.streak += 1;
            self.add_to_failure_group(attempt, outcome);
            self.watch.wake_causes += 1;
        }
    }

    /// Counts a failure in the group for its cause, which becomes the latest group.
    fn add_to_failure_group(&mut self, attempt: &Attempt, outcome: &ShardOutcome) {
        let cause = outcome.cause();
        let groups = &mut self.watch.failure_groups;
        let mut group = match groups
            .iter()
            .position(|group| group.job == attempt.job && group.cause == cause)
        {
            Some(index) => groups.remove(index),
            None => FailureGroup {
                job: attempt.job,
                cause,
                count: 0,
                units: Vec::new(),
                ending: String::new(),
                output: String::new(),
            },
        };
        group.count += 1;
        push_latest(&mut group.units, attempt.unit, EXAMPLES);
        group.ending = outcome.end.to_string();
        group.output = tail(&outcome.output, OUTPUT_BYTES);
        push_latest(groups, group, MAX_FAILURE_GROUPS);
    }

    fn apply_control(
        &mut self,
        effect: ControlEffect,
        by: &Caller,
        request: &ControlRequest,
        seq: u64,
        at: Timestamp,
    ) {
        let who = if by.is_foreman() { PausedBy::Foreman } else { PausedBy::Owner };
        let decision = Decision::of(self.plan(), effect, &request.reason);
        match effect {
            ControlEffect::None => {}
            ControlEffect::Pause => {
                self.pause =
                    Some(Pause { by: who, reason: shorten(&request.reason, 300), since: at });
            }
            ControlEffect::Resume => self.lift_pause(),
            ControlEffect::Cancel { job } => self.jobs[job].is_cancelled = true,
            ControlEffect::Requeue { job, unit } => self.requeue(job, unit, seq),
            ControlEffect::Prune { job, variant } => {
                let open = self.jobs[job].open_in(&self.plan().jobs[job], variant);
                self.jobs[job].pruned.insert(variant, open);
            }
        }
        let watch = &mut self.watch;
        push_latest(&mut watch.actions, format!("the {} chose {decision}", who.name()), ACTIONS);
        watch.handled_causes = watch.wake_causes;
        self.revision += 1;
        if by.is_foreman() {
            push_latest(&mut watch.foreman_acted, at, ACTION_TIMES);
            watch.foreman_requeues += u64::from(matches!(effect, ControlEffect::Requeue { .. }));
        } else {
            watch.owner_acts += 1;
            watch.owner_did = Some(decision);
            watch.open_proposal = None;
        }
    }

    /// Takes back a unit's result, or its running attempt, and makes it due in the round `seq`.
    fn requeue(&mut self, job: usize, unit: u64, seq: u64) {
        let variant = self.plan().jobs[job].variant_of(unit);
        // A shard of a later job may have begun, and be in no entry yet.
        let is_awaited = self.plan().jobs.iter().any(|other| other.after.contains(&job));
        if is_awaited && self.job_progress()[job].0 == Stage::Done && self.jobs[job].failed == 0 {
            self.has_stale_results = true;
        }

        let state = &mut self.jobs[job];
        let old_status = state.table.get(unit);
        match old_status {
            UnitStatus::Succeeded => state.succeeded -= 1,
            UnitStatus::Failed => state.failed -= 1,
            UnitStatus::Waiting | UnitStatus::Reopened => {}
        }
        if !old_status.is_open() {
            state.pruned.entry(variant).and_modify(|open| *open += 1);
        }
        let requeued = state.requeued.entry(unit).or_default();
        requeued.entry = seq;
        requeued.is_counted |= old_status == UnitStatus::Succeeded;
        state.table.set(unit, UnitStatus::Waiting);
        state.again.insert(unit, NextAttempt { round: seq, retry: 0, not_before: 0 });

        self.running.retain(|(attempt, _)| (attempt.job, attempt.unit) != (job, unit));
        for group in &mut self.watch.failure_groups {
            if group.job == job && group.units.contains(&unit) {
                group.units.retain(|other| *other != unit);
                group.count -= 1;
            }
        }
        self.watch.failure_groups.retain(|group| !group.units.is_empty());
    }

    /// Undoes a foreman's action that its owner has rejected. A requeue or a resume cannot be
    /// undone.
    fn undo(&mut self, effect: ControlEffect) {
        match effect {
            ControlEffect::Cancel { job } => self.jobs[job].is_cancelled = false,
            ControlEffect::Prune { job, variant } => {
                self.jobs[job].pruned.remove(&variant);
            }
            ControlEffect::Pause
                if self.pause.as_ref().is_some_and(|pause| pause.by == PausedBy::Foreman) =>
            {
                self.lift_pause()
            }
            _ => {}
        }
        self.revision += 1;
    }
}
