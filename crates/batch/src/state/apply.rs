//! What each entry does to the state.

use countersign_core::text::{shorten, tail};
use countersign_core::{Code, Digest, Error, Result};
use countersign_ledger::{Entry, Fold, Snapshots, Storage};
use jiff::Timestamp;

use super::job::Again;
use super::{JobState, Mark, Pause, Pauser, Stage, State, Trouble};
use crate::control::{Effect, Request};
use crate::event::{Alarm, Attempt, Caller, Event, Outcome};
use crate::foreman::Decision;
use crate::manifest::ExecutorKind;

/// How many kinds of failure, examples of each, and actions a foreman is told of.
const TROUBLES: usize = 4;
const EXAMPLES: usize = 8;
const ACTIONS: usize = 4;
/// More than any guard looks back on.
const ACTION_TIMES: usize = 32;
const OUTPUT_BYTES: usize = 300;

fn push_latest<T>(list: &mut Vec<T>, item: T, most: usize) {
    list.push(item);
    list.drain(..list.len().saturating_sub(most));
}

fn out_of_place(what: &str) -> Error {
    Error::new(Code::Tampered, what, "This record cannot be trusted. Start a new campaign.")
}

impl Fold for State {
    type Event = Event;

    const STORAGE: Storage<Self> = Storage::Shared(Snapshots::JSON);
    const DAMAGED_BLOB_HINT: &str = "Restore it from a backup, or start a new campaign.";

    fn blobs(event: &Event) -> Vec<Digest> {
        match event {
            Event::CampaignFrozen(plan) => {
                let lines = plan.jobs.iter().filter_map(|job| job.lines.as_ref());
                let sealed = plan.seal.iter().map(|seal| &seal.list);
                lines.chain(sealed).chain([&plan.manifest_sha256]).cloned().collect()
            }
            Event::Called(call) => call.blobs().cloned().collect(),
            _ => Vec::new(),
        }
    }

    fn apply(&mut self, Entry { seq, at, event }: &Entry<Event>) -> Result<()> {
        match event {
            Event::CampaignFrozen(plan) if self.plan.is_none() => {
                self.jobs = vec![JobState::default(); plan.jobs.len()];
                self.plan = Some(plan.clone());
            }
            _ if self.plan.is_none() => return Err(out_of_place("it does not begin a campaign")),
            Event::CampaignFrozen(_) => return Err(out_of_place("the campaign has begun already")),
            Event::Launched { slots, foreman, .. } => {
                (self.launches, self.slots) = (self.launches + 1, *slots);
                (self.foreman, self.is_attended) = (foreman.clone(), true);
                if self.pause.as_ref().is_some_and(|it| matches!(it.by, Pauser::Runner(_))) {
                    self.lift();
                }
                self.forget_local_attempts();
            }
            Event::Stopped => {
                self.is_attended = false;
                self.forget_local_attempts();
            }
            Event::Reopened => self.reopen(*seq),
            Event::Running { attempt, since } => {
                self.running.retain(|(other, _)| other != attempt);
                self.running.push((*attempt, *since));
            }
            Event::Dropped { attempt } => self.running.retain(|(other, _)| other != attempt),
            Event::Ended { attempt, .. } if !self.expects(attempt) => {
                return Err(out_of_place("it is a second result for one attempt of a shard"));
            }
            Event::Ended { attempt, outcome } => self.end(attempt, outcome, *at),
            Event::Paused { cause, reason } => {
                self.seal_was_broken |= *cause == Alarm::Sealed;
                if self.pause.as_ref().is_none_or(|it| it.by != Pauser::Owner) {
                    let by = Pauser::Runner(*cause);
                    self.pause = Some(Pause { by, reason: reason.clone(), since: *at });
                }
                self.watch.stirs += u64::from(matches!(cause, Alarm::Streak | Alarm::FirstShard));
            }
            Event::Controlled { by, request, effect: Some(effect), .. }
                if *effect != Effect::None =>
            {
                self.control(*effect, by, request, (*seq, *at));
            }
            Event::Proposed { incident, acts, .. } => {
                self.watch.open_proposal = (!acts).then_some(*incident);
            }
            Event::Called(call) => {
                self.watch.wakes += 1;
                self.cost_usd += call.spent().cost_usd;
            }
            Event::Judged { undoes: Some(effect), .. } => self.undo(*effect),
            Event::Controlled { .. }
            | Event::Judged { .. }
            | Event::Submitted { .. }
            | Event::Probed { .. } => {}
        }
        Ok(())
    }
}

impl State {
    /// They end with their runner. Those on a cluster go on.
    fn forget_local_attempts(&mut self) {
        if self.plan().executor == ExecutorKind::Local {
            self.running.clear();
        }
    }

    fn lift(&mut self) {
        if self.pause.take().is_some_and(|it| it.by == Pauser::Runner(Alarm::Cost)) {
            self.cost_allowed_from = self.cost_usd;
        }
        self.streak = 0;
    }

    fn reopen(&mut self, seq: u64) {
        let Some(plan) = &self.plan else { return };
        for (job, state) in plan.jobs.iter().zip(&mut self.jobs) {
            state.table.reopen();
            (state.failed, state.reopened) = (0, seq);
            state.pruned = state.pruned.keys().map(|it| (*it, state.open_in(job, *it))).collect();
        }
        self.watch.troubles.clear();
        (self.streak, self.turns) = (0, self.turns + 1);
    }

    fn end(&mut self, attempt: &Attempt, outcome: &Outcome, at: Timestamp) {
        let Some(plan) = &self.plan else { return };
        let (job, state, unit) =
            (&plan.jobs[attempt.job], &mut self.jobs[attempt.job], attempt.unit);
        self.running.retain(|(other, _)| other != attempt);
        self.cost_usd += outcome.cost_usd();
        (state.attempts, state.micros) =
            (state.attempts + 1, state.micros.saturating_add(outcome.micros));
        if attempt.spot {
            state.spot_checked.insert(unit);
            let differs = u64::from(!outcome.succeeded() || !outcome.differs.is_empty());
            (self.mismatches, self.watch.stirs) =
                (self.mismatches + differs, self.watch.stirs + differs);
            return;
        } else if !outcome.succeeded() && attempt.retry < job.retries {
            let not_before = match job.retry_delay_secs {
                0 => 0,
                delay => at.as_second().saturating_add_unsigned(delay).saturating_add(1),
            };
            let again = Again { round: attempt.round, retry: attempt.retry + 1, not_before };
            state.again.insert(unit, again);
            return;
        }
        let variant = job.variant_of(unit);
        state.again.remove(&unit);
        state.pruned.entry(variant).and_modify(|open| *open -= 1);
        if outcome.succeeded() {
            let held = state.prunable(job, variant).is_some();
            state.table.set(unit, Mark::Succeeded);
            state.measure(job, unit, &outcome.metrics);
            (state.succeeded, self.streak) = (state.succeeded + 1, 0);
            self.watch.stirs += u64::from(!held && state.prunable(job, variant).is_some());
            return;
        }
        state.table.set(unit, Mark::Failed);
        (state.failed, self.streak) = (state.failed + 1, self.streak + 1);
        let (cause, troubles) = (outcome.cause(), &mut self.watch.troubles);
        let known = troubles.iter().position(|it| it.job == attempt.job && it.cause == cause);
        let (count, mut units) =
            known.map(|at| troubles.remove(at)).map_or((0, Vec::new()), |it| (it.count, it.units));
        push_latest(&mut units, unit, EXAMPLES);
        let (ending, output) = (outcome.end.to_string(), tail(&outcome.output, OUTPUT_BYTES));
        let trouble = Trouble { job: attempt.job, cause, count: count + 1, units, ending, output };
        push_latest(troubles, trouble, TROUBLES);
        self.watch.stirs += 1;
    }

    fn control(
        &mut self,
        effect: Effect,
        by: &Caller,
        request: &Request,
        (seq, at): (u64, Timestamp),
    ) {
        let who = if by.is_foreman() { Pauser::Foreman } else { Pauser::Owner };
        let decision = Decision::of(self.plan(), effect, &request.reason);
        match effect {
            Effect::None => {}
            Effect::Pause => {
                self.pause =
                    Some(Pause { by: who, reason: shorten(&request.reason, 300), since: at });
            }
            Effect::Resume => self.lift(),
            Effect::Cancel { job } => self.jobs[job].is_cancelled = true,
            Effect::Requeue { job, unit } => self.requeue(job, unit, seq),
            Effect::Prune { job, variant } => {
                let open = self.jobs[job].open_in(&self.plan().jobs[job], variant);
                self.jobs[job].pruned.insert(variant, open);
            }
        }
        let watch = &mut self.watch;
        push_latest(&mut watch.actions, format!("the {} chose {decision}", who.name()), ACTIONS);
        (watch.heeded, self.turns) = (watch.stirs, self.turns + 1);
        if by.is_foreman() {
            push_latest(&mut watch.foreman_acted, at, ACTION_TIMES);
            watch.foreman_requeues += u64::from(matches!(effect, Effect::Requeue { .. }));
        } else {
            (watch.owner_acts, watch.owner_did) = (watch.owner_acts + 1, Some(decision));
            watch.open_proposal = None;
        }
    }

    fn requeue(&mut self, job: usize, unit: u64, seq: u64) {
        let variant = self.plan().jobs[job].variant_of(unit);
        // A shard of a later job may have begun, and be in no entry yet.
        let is_awaited = self.plan().jobs.iter().any(|other| other.after.contains(&job));
        self.has_stale_results |=
            is_awaited && self.standings()[job].0 == Stage::Done && self.jobs[job].failed == 0;
        let state = &mut self.jobs[job];
        let was = state.table.get(unit);
        state.succeeded -= u64::from(was == Mark::Succeeded);
        state.failed -= u64::from(was == Mark::Failed);
        state.pruned.entry(variant).and_modify(|open| *open += u64::from(!was.is_open()));
        let requeued = state.requeued.entry(unit).or_default();
        (requeued.entry, requeued.is_counted) =
            (seq, requeued.is_counted || was == Mark::Succeeded);
        state.table.set(unit, Mark::Waiting);
        state.again.insert(unit, Again { round: seq, retry: 0, not_before: 0 });
        self.running.retain(|(it, _)| (it.job, it.unit) != (job, unit));
        for trouble in
            self.watch.troubles.iter_mut().filter(|it| it.job == job && it.units.contains(&unit))
        {
            trouble.units.retain(|other| *other != unit);
            trouble.count -= 1;
        }
        self.watch.troubles.retain(|trouble| !trouble.units.is_empty());
    }

    fn undo(&mut self, effect: Effect) {
        match effect {
            Effect::Cancel { job } => self.jobs[job].is_cancelled = false,
            Effect::Prune { job, variant } => drop(self.jobs[job].pruned.remove(&variant)),
            Effect::Pause if self.pause.as_ref().is_some_and(|it| it.by == Pauser::Foreman) => {
                self.lift()
            }
            _ => {}
        }
        self.turns += 1;
    }
}
