//! Makes the report that a foreman sees. Its size does not depend on the campaign's.

use jiff::Timestamp;

use super::decision::Decision;
use super::situation::{Briefing, Failure, JobLine, Paused, Prunable, Slow};
use crate::action::{ControlEffect, ControlRequest};
use crate::control::{MAX_REQUEUES, check_foreman_guards};
use crate::event::Attempt;
use crate::state::{CampaignState, FailureGroup, Stage};

const MAX_JOBS: usize = 8;
const MAX_SLOW: usize = 3;
const MAX_PRUNABLE: usize = 3;
/// A shard is slow once it has run this long, and [`SLOW_FACTOR`] times as long as its job's mean.
const MIN_SLOW_SECS: u64 = 60;
const SLOW_FACTOR: u64 = 5;

/// What the owner decided, where a foreman could have decided it.
pub(crate) struct OwnerDecision {
    pub(super) report: Briefing,
    pub(super) decision: Decision,
    /// The incident in which the foreman had proposed something for this report.
    pub(super) proposal: Option<u64>,
}

/// The owner's action as an example for a foreman, if it answers trouble and its target is in the
/// report. An action that is taken for reasons of their own would teach nothing.
pub(crate) fn owner_decision(
    state: &CampaignState,
    effect: ControlEffect,
    request: &ControlRequest,
    now: Timestamp,
) -> Option<OwnerDecision> {
    let proposal = state.watch.open_proposal;
    let answers_trouble =
        state.watch.wake_causes > state.watch.handled_causes || proposal.is_some();
    if effect == ControlEffect::None
        || !answers_trouble
        || check_foreman_guards(state, effect).is_err()
    {
        return None;
    }
    let report = briefing(state, now);
    let decision = Decision::of(state.plan(), effect, &request.reason);
    if !decision.can_follow_from(&report) {
        return None;
    }
    Some(OwnerDecision { report, decision, proposal })
}

/// The report on a campaign at the time `now`.
pub(super) fn briefing(state: &CampaignState, now: Timestamp) -> Briefing {
    let mut slow = Vec::new();
    for SlowAttempt { attempt, secs, usual_secs } in slow_attempts(state, now).take(MAX_SLOW) {
        let job = &state.plan().jobs[attempt.job];
        slow.push(Slow {
            job: job.name.clone(),
            shard: job.shard_of(attempt.unit),
            variant: job.variant_name(job.variant_of(attempt.unit)),
            secs,
            usual_secs,
        });
    }
    Briefing {
        paused: state.pause.as_ref().map(|pause| Paused {
            by: pause.by.name().to_owned(),
            minutes: now.duration_since(pause.since).as_mins().max(0).unsigned_abs(),
            reason: pause.reason.clone(),
            may_lift: pause.by.foreman_may_lift(),
        }),
        jobs: job_lines(state),
        streak: state.streak,
        failures: failures(state),
        slow,
        prunable: prunable_variants(state),
        mismatches: state.mismatches,
        actions: state.watch.actions.clone(),
        requeues_used_up: state.watch.foreman_requeues >= MAX_REQUEUES,
    }
}

/// A running attempt that takes much longer than its job's mean, `usual_secs`.
pub(super) struct SlowAttempt {
    pub(super) attempt: Attempt,
    secs: u64,
    usual_secs: u64,
}

pub(super) fn slow_attempts(
    state: &CampaignState,
    now: Timestamp,
) -> impl Iterator<Item = SlowAttempt> {
    state.running.iter().filter_map(move |(attempt, since)| {
        let job = &state.jobs[attempt.job];
        if job.attempts < 3 || attempt.spot {
            return None;
        }
        let usual_secs = job.mean_micros()? / 1_000_000;
        let secs = u64::try_from(now.duration_since(*since).as_secs()).ok()?;
        if secs <= MIN_SLOW_SECS.max(usual_secs * SLOW_FACTOR) {
            return None;
        }
        Some(SlowAttempt { attempt: *attempt, secs, usual_secs })
    })
}

/// The latest kinds of failure in the jobs that have not been cancelled.
fn live_failure_groups(state: &CampaignState) -> impl Iterator<Item = &FailureGroup> {
    state.watch.failure_groups.iter().filter(|group| !state.jobs[group.job].is_cancelled)
}

/// The jobs to show, in the plan's order. Those with failures are chosen first, then the open ones.
fn job_lines(state: &CampaignState) -> Vec<JobLine> {
    let progress = state.job_progress();
    let mut shown: Vec<usize> = (0..progress.len()).collect();
    shown.sort_by_key(|index| {
        let has_failures = live_failure_groups(state).any(|group| group.job == *index);
        let (stage, _) = progress[*index];
        (!has_failures, stage != Stage::Open)
    });
    shown.truncate(MAX_JOBS);
    shown.sort_unstable();
    let mut lines = Vec::new();
    for index in shown {
        let (_, tally) = progress[index];
        lines.push(JobLine {
            name: state.plan().jobs[index].name.clone(),
            succeeded: tally.succeeded,
            failed: tally.failed,
            left: tally.remaining,
        });
    }
    lines
}

fn failures(state: &CampaignState) -> Vec<Failure> {
    let mut failures = Vec::new();
    for group in live_failure_groups(state) {
        let Some(&unit) = group.units.last() else { continue };
        let job = &state.plan().jobs[group.job];
        failures.push(Failure {
            job: job.name.clone(),
            count: group.count,
            shard: job.shard_of(unit),
            variant: job.variant_name(job.variant_of(unit)),
            was_requeued: state.jobs[group.job].requeued.contains_key(&unit),
            ending: group.ending.clone(),
            output: group.output.clone(),
        });
    }
    failures
}

/// The first few variants for which a prune rule holds, and which have shards left to skip.
fn prunable_variants(state: &CampaignState) -> Vec<Prunable> {
    let mut prunable = Vec::new();
    for (index, (stage, _)) in state.job_progress().into_iter().enumerate() {
        if stage != Stage::Open {
            continue;
        }
        let job = &state.plan().jobs[index];
        let progress = &state.jobs[index];
        for &variant in progress.metric_means.keys() {
            if !progress.pruned.contains_key(&variant)
                && let Some(rule) = progress.prunable(job, variant)
                && progress.open_in(job, variant) > 0
                && let Some(name) = job.variant_name(variant)
            {
                prunable.push(Prunable { job: job.name.clone(), variant: name, rule });
                if prunable.len() == MAX_PRUNABLE {
                    return prunable;
                }
            }
        }
    }
    prunable
}
