//! The report that a foreman sees. Its size does not depend on the campaign's.

use jiff::Timestamp;

use super::Decision;
use super::situation::{Briefing, Failure, JobLine, Paused, Prunable, Slow};
use crate::control::{Effect, MAX_REQUEUES, Request};
use crate::event::Attempt;
use crate::state::{Stage, State};

const JOBS: usize = 8;
const OF_A_KIND: usize = 3;
/// A shard is slow once it has run this long, and this many times as long as its job's mean.
const SLOW: (u64, u64) = (60, 5);

/// What the owner decided, where a foreman could have decided it.
pub(crate) struct Lesson {
    pub(super) report: Briefing,
    pub(super) decision: Decision,
    /// The incident in which the foreman had proposed something for it.
    pub(super) proposal: Option<u64>,
}

impl State {
    /// Each with the seconds that it has run, and that others take.
    pub(super) fn slow(&self, now: Timestamp) -> impl Iterator<Item = (Attempt, u64, u64)> {
        self.running.iter().filter_map(move |(attempt, since)| {
            let job = &self.jobs[attempt.job];
            let usual =
                job.mean_micros().filter(|_| job.attempts >= 3 && !attempt.spot)? / 1_000_000;
            let secs = u64::try_from(now.duration_since(*since).as_secs()).ok()?;
            (secs > SLOW.0.max(usual * SLOW.1)).then_some((*attempt, secs, usual))
        })
    }

    pub(super) fn briefing(&self, now: Timestamp) -> Briefing {
        let (jobs, watch, standings) = (&self.plan().jobs, &self.watch, self.standings());
        let place = |job: usize, unit: u64| {
            let job = &jobs[job];
            (job.name.clone(), job.shard_of(unit), job.variant_name(job.variant_of(unit)))
        };
        let troubles = || watch.troubles.iter().filter(|it| !self.jobs[it.job].is_cancelled);
        let mut shown: Vec<usize> = (0..jobs.len()).collect();
        shown.sort_by_key(|at| {
            (!troubles().any(|it| it.job == *at), standings[*at].0 != Stage::Open)
        });
        shown.truncate(JOBS);
        shown.sort_unstable();
        let lines =
            shown.into_iter().map(|at| (&jobs[at], standings[at].1)).map(|(job, tally)| JobLine {
                name: job.name.clone(),
                succeeded: tally.succeeded,
                failed: tally.failed,
                left: tally.remaining,
            });
        let failures = troubles().filter_map(|trouble| {
            let unit = *trouble.units.last()?;
            let (job, shard, variant) = place(trouble.job, unit);
            let was_requeued = self.jobs[trouble.job].requeued.contains_key(&unit);
            let (count, ending, output) =
                (trouble.count, trouble.ending.clone(), trouble.output.clone());
            Some(Failure { job, count, shard, variant, was_requeued, ending, output })
        });
        let slow = self.slow(now).map(|(attempt, secs, usual_secs)| {
            let (job, shard, variant) = place(attempt.job, attempt.unit);
            Slow { job, shard, variant, secs, usual_secs }
        });
        let open =
            jobs.iter().zip(&self.jobs).zip(&standings).filter(|(_, it)| it.0 == Stage::Open);
        let prunable = open.flat_map(|((job, state), _)| {
            state.gauges.keys().filter(|it| !state.pruned.contains_key(it)).filter_map(|variant| {
                let rule =
                    state.prunable(job, *variant).filter(|_| state.open_in(job, *variant) > 0)?;
                Some(Prunable { job: job.name.clone(), variant: job.variant_name(*variant)?, rule })
            })
        });
        Briefing {
            paused: self.pause.as_ref().map(|pause| Paused {
                by: pause.by.name().to_owned(),
                minutes: now.duration_since(pause.since).as_mins().max(0).unsigned_abs(),
                reason: pause.reason.clone(),
                may_lift: pause.by.foreman_may_lift(),
            }),
            jobs: lines.collect(),
            streak: self.streak,
            failures: failures.collect(),
            slow: slow.take(OF_A_KIND).collect(),
            prunable: prunable.take(OF_A_KIND).collect(),
            mismatches: self.mismatches,
            actions: watch.actions.clone(),
            requeues_used_up: watch.foreman_requeues >= MAX_REQUEUES,
        }
    }

    /// A person's action counts if it answers trouble, and its target is in the report. One that is
    /// taken for reasons of their own would teach nothing.
    pub(crate) fn lesson(
        &self,
        effect: Effect,
        request: &Request,
        now: Timestamp,
    ) -> Option<Lesson> {
        let proposal = self.watch.open_proposal;
        let is_answer = self.watch.stirs > self.watch.heeded || proposal.is_some();
        (effect != Effect::None && is_answer && self.guard(effect).is_ok()).then_some(())?;
        let (report, decision) =
            (self.briefing(now), Decision::of(self.plan(), effect, &request.reason));
        decision.can_follow_from(&report).then_some(Lesson { report, decision, proposal })
    }
}
