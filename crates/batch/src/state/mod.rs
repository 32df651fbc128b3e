//! A campaign's state: the fold of its ledger. It takes a byte for each shard that has a result.
//!
//! The state is also stored in signed snapshots, so the serialised names of its fields are a
//! format.

mod apply;
mod job;
mod slot_events;
mod table;

use countersign_core::ModelId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::job::{JobState, RunningMean};
pub(crate) use self::table::UnitStatus;
use crate::event::{Attempt, PauseCause};
use crate::plan::CampaignPlan;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct CampaignState {
    plan: Option<Box<CampaignPlan>>,
    pub(crate) jobs: Vec<JobState>,
    pub(crate) pause: Option<Pause>,
    pub(crate) launches: u64,
    /// A runner has been launched, and has not said that it left.
    pub(crate) is_attended: bool,
    pub(crate) slots: usize,
    pub(crate) foreman: Option<ModelId>,
    /// The attempts that have lasted, and since when.
    pub(crate) running: Vec<(Attempt, Timestamp)>,
    /// The shards that have failed in a row since the last success or resume.
    pub(crate) streak: u64,
    pub(crate) cost_usd: f64,
    /// What had been spent when a pause for cost was last lifted.
    pub(crate) cost_allowed_from: f64,
    /// How many spot checks have failed or differed.
    pub(crate) mismatches: u64,
    pub(crate) seal_was_broken: bool,
    /// A shard that had succeeded was requeued after a job that waits for it could begin.
    pub(crate) has_stale_results: bool,
    /// A counter that grows whenever what is to be launched may have changed in another way than by
    /// a result. The queue and the executors compare it to know when to look again.
    #[serde(rename = "turns")]
    pub(crate) revision: u64,
    pub(crate) watch: ForemanFacts,
}

/// What a foreman's report and its guards are made from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct ForemanFacts {
    /// The latest kinds of failure, the oldest first.
    #[serde(rename = "troubles")]
    pub(crate) failure_groups: Vec<FailureGroup>,
    /// The number of events so far that are worth waking a foreman for.
    #[serde(rename = "stirs")]
    pub(crate) wake_causes: u64,
    /// The value of `wake_causes` when someone last acted.
    #[serde(rename = "heeded")]
    pub(crate) handled_causes: u64,
    /// The number of calls to a foreman's model.
    pub(crate) wakes: u64,
    /// The latest actions, in words.
    pub(crate) actions: Vec<String>,
    /// When the foreman took its latest actions.
    pub(crate) foreman_acted: Vec<Timestamp>,
    pub(crate) foreman_requeues: u64,
    /// How often a person has acted, and what they did last.
    pub(crate) owner_acts: u64,
    pub(crate) owner_did: Option<crate::foreman::Decision>,
    /// The latest proposal, if it was not carried out and no person has acted since.
    pub(crate) open_proposal: Option<u64>,
}

/// The shards of a job that have failed with the same cause.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct FailureGroup {
    pub(crate) job: usize,
    pub(crate) cause: String,
    pub(crate) count: u64,
    /// The latest few units that failed in this way, the oldest first.
    pub(crate) units: Vec<u64>,
    pub(crate) ending: String,
    pub(crate) output: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub(crate) by: PausedBy,
    pub(crate) reason: String,
    pub(crate) since: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PausedBy {
    Owner,
    Foreman,
    Runner(PauseCause),
}

impl PausedBy {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Foreman => "foreman",
            Self::Runner(_) => "runner",
        }
    }

    pub(crate) fn foreman_may_lift(self) -> bool {
        matches!(self, Self::Foreman | Self::Runner(PauseCause::Streak))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
pub struct Tally {
    pub total: u64,
    pub succeeded: u64,
    pub failed: u64,
    pub skipped: u64,
    /// Running, or still to run.
    pub remaining: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// For the jobs that it comes after.
    Waiting,
    Open,
    Done,
    Cancelled,
    /// A job that it comes after did not succeed.
    Blocked,
}

impl CampaignState {
    /// # Panics
    /// Before the first entry, which every ledger has.
    pub(crate) fn plan(&self) -> &CampaignPlan {
        self.plan.as_ref().expect("a campaign begins with its plan")
    }

    /// The stage and shard counts of each job, in the plan's order.
    pub(crate) fn job_progress(&self) -> Vec<(Stage, Tally)> {
        let mut all: Vec<(Stage, Tally)> = Vec::new();
        for (job, state) in self.plan().jobs.iter().zip(&self.jobs) {
            let JobState { succeeded, failed, .. } = *state;
            let total = job.units();
            let open = total - succeeded - failed;
            let pruned: u64 = state.pruned.values().sum();
            let lacks_spot_checks =
                (state.spot_checked.len() as u64) < job.spot_checks.min(succeeded);
            let awaited = || job.after.iter().map(|other| &all[*other]);
            let has_failed = |(stage, tally): &(Stage, Tally)| {
                matches!(stage, Stage::Cancelled | Stage::Blocked)
                    || (*stage == Stage::Done && tally.failed > 0)
            };
            let (stage, skipped) = if state.is_cancelled && (open > pruned || lacks_spot_checks) {
                (Stage::Cancelled, open)
            } else if open == pruned {
                (Stage::Done, pruned)
            } else if awaited().any(has_failed) {
                (Stage::Blocked, open)
            } else if awaited().any(|(stage, _)| *stage != Stage::Done) {
                (Stage::Waiting, pruned)
            } else {
                (Stage::Open, pruned)
            };
            all.push((
                stage,
                Tally { total, succeeded, failed, skipped, remaining: open - skipped },
            ));
        }
        all
    }

    /// The shard counts of all jobs together.
    pub(crate) fn tally(&self) -> Tally {
        let mut sum = Tally::default();
        for (_, job) in self.job_progress() {
            sum.total += job.total;
            sum.succeeded += job.succeeded;
            sum.failed += job.failed;
            sum.skipped += job.skipped;
            sum.remaining += job.remaining;
        }
        sum
    }

    /// An estimate from the mean time of each job's shards, once any attempt has ended.
    pub(crate) fn secs_left(&self) -> Option<u64> {
        let micros = self.jobs.iter().map(|job| job.micros).fold(0, u64::saturating_add);
        let attempts: u64 = self.jobs.iter().map(|job| job.attempts).sum();
        let overall_mean = micros.checked_div(attempts)?;
        let mut micros_left = 0.0;
        for (job, (_, tally)) in self.jobs.iter().zip(self.job_progress()) {
            let slots = (self.slots as u64).clamp(1, tally.remaining.max(1));
            let mean = job.mean_micros().unwrap_or(overall_mean);
            micros_left += mean as f64 * tally.remaining as f64 / slots as f64;
        }
        Some((micros_left / 1e6).ceil() as u64)
    }

    pub(crate) fn is_finished(&self) -> bool {
        let mut jobs = self.plan().jobs.iter().zip(&self.jobs).zip(self.job_progress());
        jobs.all(|((job, state), (stage, tally))| {
            tally.remaining == 0 && (stage != Stage::Done || state.spot_checks_left(job) == 0)
        })
    }

    /// Whether the attempt's result would be recorded, as it is even if its job has been cancelled.
    /// Only the attempt that is due is expected, so no shard gets two results.
    pub(crate) fn expects(&self, attempt: &Attempt) -> bool {
        let Some((job, state)) = self.plan().jobs.get(attempt.job).zip(self.jobs.get(attempt.job))
        else {
            return false;
        };
        if attempt.unit >= job.units() {
            false
        } else if attempt.spot {
            state.table.get(attempt.unit) == UnitStatus::Succeeded
                && !state.spot_checked.contains(&attempt.unit)
        } else {
            state.due(attempt.job, attempt.unit) == Some(*attempt)
        }
    }

    /// Whether the attempt is still worth running.
    pub(crate) fn wants(&self, attempt: &Attempt) -> bool {
        if !self.expects(attempt) {
            return false;
        }
        let job = &self.plan().jobs[attempt.job];
        let state = &self.jobs[attempt.job];
        !state.is_cancelled && (attempt.spot || !state.is_pruned(job, attempt.unit))
    }
}
