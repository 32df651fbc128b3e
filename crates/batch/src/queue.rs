//! Chooses the shards to launch next. The queue is not stored: it is worked out from the campaign's
//! state, and from the attempts that are in flight, which means launched and not yet recorded.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use countersign_core::{Digest, Result, RunId};
use jiff::Timestamp;

use crate::event::Attempt;
use crate::lines::{self, Lines};
use crate::plan::Work;
use crate::slot::ShardSpec;
use crate::state::{CampaignState, Stage, UnitStatus};

pub(crate) struct Queue {
    /// For each job, no unit before this waits to be launched for the first time.
    cursors: Vec<u64>,
    /// The state's revision for which the cursors and samples hold.
    revision: u64,
    /// The number of attempts in flight, by job and unit. Two attempts of a shard share a folder,
    /// and so never run at once.
    in_flight: HashMap<(usize, u64), u32>,
    in_flight_by_job: Vec<u64>,
    /// The units whose spot checks are still to be launched.
    samples: BTreeMap<usize, Vec<u64>>,
    lines: BTreeMap<usize, Lines>,
}

impl Queue {
    pub(crate) fn new(state: &CampaignState, campaign: &Path) -> Result<Self> {
        let jobs = &state.plan().jobs;
        let mut lines = BTreeMap::new();
        for (index, job) in jobs.iter().enumerate() {
            if let Some(digest) = &job.lines {
                lines::verify(campaign, digest)?;
                lines.insert(index, Lines::open(campaign, digest)?);
            }
        }
        Ok(Self {
            cursors: vec![0; jobs.len()],
            revision: state.revision,
            in_flight: HashMap::new(),
            in_flight_by_job: vec![0; jobs.len()],
            samples: BTreeMap::new(),
            lines,
        })
    }

    pub(crate) fn in_flight(&self, job: usize) -> u64 {
        self.in_flight_by_job[job]
    }

    pub(crate) fn mark_in_flight(&mut self, attempt: &Attempt) {
        *self.in_flight.entry((attempt.job, attempt.unit)).or_default() += 1;
        self.in_flight_by_job[attempt.job] += 1;
    }

    /// Notes that an attempt is no longer in flight: its result is in the ledger, or it has none.
    pub(crate) fn release(&mut self, attempt: &Attempt) {
        let job = attempt.job;
        let key = (job, attempt.unit);
        let Some(count) = self.in_flight.remove(&key) else { return };
        if count > 1 {
            self.in_flight.insert(key, count - 1);
        }
        self.in_flight_by_job[job] -= 1;
        self.cursors[job] = self.cursors[job].min(attempt.unit);
        self.samples.remove(&job);
    }

    /// The next shard of a job: one that is due again, or else the first that has not run, or
    /// once the job is done, a spot check.
    pub(crate) fn take(
        &mut self,
        state: &CampaignState,
        job: usize,
        stage: Stage,
    ) -> Result<Option<ShardSpec>> {
        if self.revision != state.revision {
            self.revision = state.revision;
            self.cursors.fill(0);
            self.samples.clear();
        }
        let attempt = match stage {
            Stage::Open => self.next(state, job),
            Stage::Done => self.next_spot_check(state, job),
            _ => None,
        };
        let Some(attempt) = attempt else { return Ok(None) };
        self.mark_in_flight(&attempt);
        Ok(Some(self.shard_spec(state, attempt)?))
    }

    fn next(&mut self, state: &CampaignState, index: usize) -> Option<Attempt> {
        let job = &state.plan().jobs[index];
        let progress = &state.jobs[index];
        let launchable = |unit: u64| {
            let attempt = progress.due(index, unit)?;
            if progress.is_pruned(job, unit) || self.in_flight.contains_key(&(index, unit)) {
                return None;
            }
            Some(attempt)
        };
        let now = Timestamp::now().as_second();
        for (unit, next) in &progress.again {
            if next.not_before <= now
                && let Some(attempt) = launchable(*unit)
            {
                return Some(attempt);
            }
        }
        let first = (self.cursors[index]..job.units())
            .filter(|unit| !progress.again.contains_key(unit))
            .find_map(launchable);
        self.cursors[index] = first.map_or(job.units(), |attempt| attempt.unit + 1);
        first
    }

    /// The next shard of a job's sample to run again.
    fn next_spot_check(&mut self, state: &CampaignState, index: usize) -> Option<Attempt> {
        let job = &state.plan().jobs[index];
        let progress = &state.jobs[index];
        let wanted = progress.spot_checks_left(job).saturating_sub(self.in_flight(index));
        if wanted == 0 {
            return None;
        }
        let sample = self.samples.entry(index).or_insert_with(|| {
            let mut drawn = BTreeSet::new();
            for draw in 0..wanted {
                let taken = draw + job.spot_checks - wanted;
                let start = spot_check_draw(&state.plan().id, index, taken) % job.units();
                let fits = |unit: &u64| {
                    progress.table.get(*unit) == UnitStatus::Succeeded
                        && !progress.spot_checked.contains(unit)
                        && !drawn.contains(unit)
                        && !self.in_flight.contains_key(&(index, *unit))
                };
                let found = (start..job.units()).chain(0..start).find(fits);
                drawn.extend(found);
            }
            drawn.into_iter().collect()
        });
        sample.pop().map(|unit| Attempt { job: index, unit, spot: true, ..Attempt::default() })
    }

    fn shard_spec(&mut self, state: &CampaignState, attempt: Attempt) -> Result<ShardSpec> {
        let job = &state.plan().jobs[attempt.job];
        let shard = job.shard_of(attempt.unit);
        let variant = job.variant_of(attempt.unit);
        // The shard, its line, its variant and its round come before the parameters.
        let mut values = Vec::with_capacity(4 + job.parameters.len());
        values.push(("shard".to_owned(), shard.to_string()));
        if let Some(lines) = self.lines.get_mut(&attempt.job) {
            values.push(("line".to_owned(), lines.get(shard)?));
        }
        if let Some(name) = job.variant_name(variant) {
            values.push(("variant".to_owned(), name));
        }
        if matches!(job.work, Work::Task(_)) {
            values.push((crate::task::ROUND.to_owned(), attempt.round.to_string()));
        }
        for (name, value) in job.values(variant) {
            values.push((name.to_owned(), value.to_owned()));
        }
        Ok(ShardSpec { attempt, folder: job.folder(attempt.unit), values })
    }
}

/// The random number for a job's spot check after `taken` others. Its seed is the campaign's id,
/// which is in the ledger, so a restart draws the same sample and anyone can draw it again.
fn spot_check_draw(campaign: &RunId, job: usize, taken: u64) -> u64 {
    let digest = Digest::of(format!("{campaign} {job} {taken}"));
    u64::from_str_radix(&digest.as_str()[..16], 16).expect("a digest is in hex")
}

#[cfg(test)]
mod tests {
    #[test]
    fn spot_checks_are_drawn_from_the_campaigns_id_alone() {
        let campaign = "20260102-030405-00000001".parse().unwrap();
        assert_eq!(super::spot_check_draw(&campaign, 1, 2), 0xd8f7e837690d1964);
    }
}
