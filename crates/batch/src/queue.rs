//! Which shards come next.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use countersign_core::{Digest, Result, RunId};
use jiff::Timestamp;

use crate::event::Attempt;
use crate::lines::{self, Lines};
use crate::plan::Work;
use crate::slot::Order;
use crate::state::{Mark, Stage, State};

pub(crate) struct Queue {
    /// For each job, no unit before this waits to be launched for the first time.
    cursors: Vec<u64>,
    turns: u64,
    /// By job and unit, the attempts that have been launched and are not settled. Two attempts of
    /// a shard share a folder, and so never run at once.
    flying: HashMap<(usize, u64), u32>,
    flying_by_job: Vec<u64>,
    /// The units whose spot checks are still to be launched.
    samples: BTreeMap<usize, Vec<u64>>,
    lines: BTreeMap<usize, Lines>,
}

impl Queue {
    pub(crate) fn new(state: &State, campaign: &Path) -> Result<Self> {
        let (jobs, mut lines) = (&state.plan().jobs, BTreeMap::new());
        for (index, digest) in
            jobs.iter().enumerate().filter_map(|(at, job)| Some((at, job.lines.as_ref()?)))
        {
            lines::verify(campaign, digest)?;
            lines.insert(index, Lines::open(campaign, digest)?);
        }
        let (cursors, flying_by_job) = (vec![0; jobs.len()], vec![0; jobs.len()]);
        Ok(Self {
            cursors,
            turns: state.turns,
            flying: HashMap::new(),
            flying_by_job,
            samples: BTreeMap::new(),
            lines,
        })
    }

    pub(crate) fn flying(&self, job: usize) -> u64 {
        self.flying_by_job[job]
    }

    pub(crate) fn hold(&mut self, attempt: &Attempt) {
        *self.flying.entry((attempt.job, attempt.unit)).or_default() += 1;
        self.flying_by_job[attempt.job] += 1;
    }

    /// Its result is in the ledger, or it has none.
    pub(crate) fn release(&mut self, attempt: &Attempt) {
        let (key, job) = ((attempt.job, attempt.unit), attempt.job);
        let Some(count) = self.flying.remove(&key) else { return };
        self.flying.extend((count > 1).then_some((key, count - 1)));
        self.flying_by_job[job] -= 1;
        self.cursors[job] = self.cursors[job].min(attempt.unit);
        self.samples.remove(&job);
    }

    /// The next shard of a job: one that is due again, or else the first that has not run, or
    /// once the job is done, a spot check.
    pub(crate) fn take(
        &mut self,
        state: &State,
        job: usize,
        stage: Stage,
    ) -> Result<Option<Order>> {
        if std::mem::replace(&mut self.turns, state.turns) != state.turns {
            self.cursors.fill(0);
            self.samples.clear();
        }
        let attempt = match stage {
            Stage::Open => self.next(state, job),
            Stage::Done => self.next_spot_check(state, job),
            _ => None,
        };
        attempt.inspect(|attempt| self.hold(attempt)).map(|it| self.order(state, it)).transpose()
    }

    fn next(&mut self, state: &State, index: usize) -> Option<Attempt> {
        let (job, progress) = (&state.plan().jobs[index], &state.jobs[index]);
        let due = |unit: u64| {
            let attempt = progress.due(index, unit)?;
            (!progress.is_pruned(job, unit) && !self.flying.contains_key(&(index, unit)))
                .then_some(attempt)
        };
        let now = Timestamp::now().as_second();
        let again = progress
            .again
            .iter()
            .filter(|(_, it)| it.not_before <= now)
            .find_map(|(unit, _)| due(*unit));
        again.or_else(|| {
            let first = (self.cursors[index]..job.units())
                .filter(|unit| !progress.again.contains_key(unit))
                .find_map(due);
            self.cursors[index] = first.map_or(job.units(), |attempt| attempt.unit + 1);
            first
        })
    }

    /// The next shard of a job's sample to run again.
    fn next_spot_check(&mut self, state: &State, index: usize) -> Option<Attempt> {
        let (job, progress) = (&state.plan().jobs[index], &state.jobs[index]);
        let wanted =
            progress.spot_checks_left(job).checked_sub(self.flying(index)).filter(|it| *it > 0)?;
        let sample = self.samples.entry(index).or_insert_with(|| {
            let mut drawn = BTreeSet::new();
            for draw in 0..wanted {
                let taken = draw + job.spot_checks - wanted;
                let start = spot_check_draw(&state.plan().id, index, taken) % job.units();
                let fits = |unit: &u64| {
                    progress.table.get(*unit) == Mark::Succeeded
                        && !progress.spot_checked.contains(unit)
                        && !drawn.contains(unit)
                        && !self.flying.contains_key(&(index, *unit))
                };
                let found = (start..job.units()).chain(0..start).find(fits);
                drawn.extend(found);
            }
            drawn.into_iter().collect()
        });
        sample.pop().map(|unit| Attempt { job: index, unit, spot: true, ..Attempt::default() })
    }

    fn order(&mut self, state: &State, attempt: Attempt) -> Result<Order> {
        let job = &state.plan().jobs[attempt.job];
        let (shard, variant) = (job.shard_of(attempt.unit), job.variant_of(attempt.unit));
        let line = self.lines.get_mut(&attempt.job).map(|lines| lines.get(shard)).transpose()?;
        let round = matches!(job.work, Work::Task(_)).then(|| attempt.round.to_string());
        let ours = [
            ("shard", Some(shard.to_string())),
            ("line", line),
            ("variant", job.variant_name(variant)),
            (crate::task::ROUND, round),
        ];
        let ours = ours.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
        let parameters =
            job.values(variant).into_iter().map(|(name, value)| (name.into(), value.into()));
        Ok(Order {
            attempt,
            folder: job.folder(attempt.unit),
            values: ours.chain(parameters).collect(),
        })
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
