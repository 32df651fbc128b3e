//! How far one job has come.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::table::{Mark, Table};
use crate::event::{Attempt, Metrics};
use crate::manifest::Rule;
use crate::plan::Job;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct JobState {
    pub(crate) table: Table,
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) is_cancelled: bool,
    /// Each pruned variant, with the number of its units that have no result.
    pub(crate) pruned: BTreeMap<u64, u64>,
    /// The units that wait for a retry or were requeued.
    pub(crate) again: BTreeMap<u64, Again>,
    /// The round of the units that are marked as reopened.
    pub(crate) reopened: u64,
    /// Every unit that was ever requeued.
    pub(crate) requeued: BTreeMap<u64, Requeued>,
    /// By variant, then by metric. Only the metrics that a rule names.
    pub(crate) gauges: BTreeMap<u64, BTreeMap<String, Gauge>>,
    pub(crate) spot_checked: BTreeSet<u64>,
    /// The attempts that have ended, and the time that they took.
    pub(crate) attempts: u64,
    pub(crate) micros: u64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Again {
    pub(crate) round: u64,
    pub(crate) retry: u32,
    /// In seconds since 1970.
    pub(crate) not_before: i64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Requeued {
    /// The latest that requeued it.
    pub(crate) entry: u64,
    /// Its metrics are in the gauges.
    pub(crate) is_counted: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Gauge {
    pub(crate) count: u64,
    /// Of the finite values.
    pub(crate) mean: f64,
    pub(crate) not_finite: u64,
}

impl Gauge {
    pub(crate) fn add(&mut self, value: Option<f64>) {
        self.count += 1;
        match value {
            Some(value) => {
                let finite = (self.count - self.not_finite) as f64;
                self.mean += value / finite - self.mean / finite;
            }
            None => self.not_finite += 1,
        }
    }

    /// Why the rule holds, if it does. A value that is not finite is past any bound.
    fn breaks(&self, rule: &Rule) -> Option<String> {
        let (metric, mean, count) = (&rule.metric, self.mean, self.count);
        let past =
            |side, bound| format!("the mean {metric} of {count} shards is {mean}, {side} {bound}");
        match (rule.above, rule.below) {
            _ if count < rule.min_shards => None,
            _ if self.not_finite > 0 => {
                Some(format!("{metric} was not finite in {} of {count} shards", self.not_finite))
            }
            (Some(bound), _) if mean > bound => Some(past("above", bound)),
            (_, Some(bound)) if mean < bound => Some(past("below", bound)),
            _ => None,
        }
    }
}

impl JobState {
    /// The attempt that would give the unit a result, if it has none.
    pub(crate) fn due(&self, job: usize, unit: u64) -> Option<Attempt> {
        let first = match self.table.get(unit) {
            Mark::Waiting => 0,
            Mark::Reopened => self.reopened,
            Mark::Succeeded | Mark::Failed => return None,
        };
        let (round, retry) = self.again.get(&unit).map_or((first, 0), |it| (it.round, it.retry));
        Some(Attempt { job, unit, round, retry, spot: false })
    }

    pub(crate) fn is_pruned(&self, job: &Job, unit: u64) -> bool {
        !self.pruned.is_empty() && self.pruned.contains_key(&job.variant_of(unit))
    }

    pub(crate) fn open_in(&self, job: &Job, variant: u64) -> u64 {
        (0..job.shards).filter(|shard| self.table.get(job.unit(*shard, variant)).is_open()).count()
            as u64
    }

    pub(crate) fn measure(&mut self, job: &Job, unit: u64, metrics: &Metrics) {
        // Repeating one shard must not make a rule hold.
        if self
            .requeued
            .get_mut(&unit)
            .is_some_and(|it| std::mem::replace(&mut it.is_counted, true))
        {
            return;
        }
        for (name, value) in
            metrics.iter().filter(|it| job.prune.iter().any(|rule| rule.metric == *it.0))
        {
            let gauges = self.gauges.entry(job.variant_of(unit)).or_default();
            gauges.entry(name.clone()).or_default().add(*value);
        }
    }

    /// Why one of the job's rules holds for a variant, if one does.
    pub(crate) fn prunable(&self, job: &Job, variant: u64) -> Option<String> {
        let gauges = self.gauges.get(&variant)?;
        job.prune.iter().find_map(|rule| gauges.get(&rule.metric)?.breaks(rule))
    }

    pub(crate) fn spot_checks_left(&self, job: &Job) -> u64 {
        let wanted = if self.is_cancelled { 0 } else { job.spot_checks.min(self.succeeded) };
        wanted.saturating_sub(self.spot_checked.len() as u64)
    }

    pub(crate) fn mean_micros(&self) -> Option<u64> {
        self.micros.checked_div(self.attempts)
    }
}
