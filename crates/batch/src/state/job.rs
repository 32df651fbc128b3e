//! How far one job has come.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::table::{UnitStatus, UnitTable};
use crate::event::{Attempt, Metrics};
use crate::manifest::Rule;
use crate::plan::Job;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct JobState {
    pub(crate) table: UnitTable,
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) is_cancelled: bool,
    /// Each pruned variant, with the number of its units that have no result.
    pub(crate) pruned: BTreeMap<u64, u64>,
    /// The units that wait for a retry or were requeued.
    pub(crate) again: BTreeMap<u64, NextAttempt>,
    /// The round of the units that are marked as reopened.
    pub(crate) reopened: u64,
    /// Every unit that was ever requeued.
    pub(crate) requeued: BTreeMap<u64, Requeued>,
    /// The means of the metrics that a prune rule names, by variant and then by metric.
    #[serde(rename = "gauges")]
    pub(crate) metric_means: BTreeMap<u64, BTreeMap<String, RunningMean>>,
    pub(crate) spot_checked: BTreeSet<u64>,
    /// The attempts that have ended, and the time that they took.
    pub(crate) attempts: u64,
    pub(crate) micros: u64,
}

/// The attempt that is due for a unit which has failed or was requeued.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct NextAttempt {
    pub(crate) round: u64,
    pub(crate) retry: u32,
    /// The end of the retry's delay, in seconds since 1970.
    pub(crate) not_before: i64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Requeued {
    /// The number of the latest entry that requeued the unit.
    pub(crate) entry: u64,
    /// Whether the unit's metrics are in the means already.
    pub(crate) is_counted: bool,
}

/// The mean of one metric, updated a value at a time.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct RunningMean {
    pub(crate) count: u64,
    /// The mean of the finite values.
    pub(crate) mean: f64,
    pub(crate) not_finite: u64,
}

impl RunningMean {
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

    /// Why `rule` holds, if it does. A value that is not finite is past any bound.
    fn reason_to_prune(&self, rule: &Rule) -> Option<String> {
        let Self { count, mean, not_finite } = *self;
        let metric = &rule.metric;
        if count < rule.min_shards {
            return None;
        }
        if not_finite > 0 {
            return Some(format!("{metric} was not finite in {not_finite} of {count} shards"));
        }
        let (side, bound) = match (rule.above, rule.below) {
            (Some(bound), _) if mean > bound => ("above", bound),
            (_, Some(bound)) if mean < bound => ("below", bound),
            _ => return None,
        };
        Some(format!("the mean {metric} of {count} shards is {mean}, {side} {bound}"))
    }
}

impl JobState {
    /// The attempt that would give the unit a result, if it has none.
    pub(crate) fn due(&self, job: usize, unit: u64) -> Option<Attempt> {
        let first = match self.table.get(unit) {
            UnitStatus::Waiting => 0,
            UnitStatus::Reopened => self.reopened,
            UnitStatus::Succeeded | UnitStatus::Failed => return None,
        };
        let (round, retry) =
            self.again.get(&unit).map_or((first, 0), |next| (next.round, next.retry));
        Some(Attempt { job, unit, round, retry, spot: false })
    }

    pub(crate) fn is_pruned(&self, job: &Job, unit: u64) -> bool {
        !self.pruned.is_empty() && self.pruned.contains_key(&job.variant_of(unit))
    }

    /// How many units of a variant have no result.
    pub(crate) fn open_in(&self, job: &Job, variant: u64) -> u64 {
        (0..job.shards).filter(|shard| self.table.get(job.unit(*shard, variant)).is_open()).count()
            as u64
    }

    /// Adds a successful unit's metrics to the means of its variant.
    pub(crate) fn add_metrics(&mut self, job: &Job, unit: u64, metrics: &Metrics) {
        // Repeating one shard must not make a rule hold.
        if let Some(requeued) = self.requeued.get_mut(&unit) {
            if requeued.is_counted {
                return;
            }
            requeued.is_counted = true;
        }
        for (name, value) in metrics {
            if job.prune.iter().any(|rule| rule.metric == *name) {
                let means = self.metric_means.entry(job.variant_of(unit)).or_default();
                means.entry(name.clone()).or_default().add(*value);
            }
        }
    }

    /// Why one of the job's rules holds for a variant, if one does.
    pub(crate) fn prunable(&self, job: &Job, variant: u64) -> Option<String> {
        let metric_means = self.metric_means.get(&variant)?;
        job.prune.iter().find_map(|rule| metric_means.get(&rule.metric)?.reason_to_prune(rule))
    }

    pub(crate) fn spot_checks_left(&self, job: &Job) -> u64 {
        let wanted = if self.is_cancelled { 0 } else { job.spot_checks.min(self.succeeded) };
        wanted.saturating_sub(self.spot_checked.len() as u64)
    }

    pub(crate) fn mean_micros(&self) -> Option<u64> {
        self.micros.checked_div(self.attempts)
    }
}
