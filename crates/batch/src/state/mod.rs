//! A campaign's state: the fold of its ledger. It takes a byte for each shard that has a result.

mod apply;
mod job;
mod news;
mod table;

use countersign_core::ModelId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::job::{Gauge, JobState};
pub(crate) use self::table::Mark;
use crate::event::{Alarm, Attempt};
use crate::plan::Plan;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    plan: Option<Box<Plan>>,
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
    pub(crate) mismatches: u64,
    pub(crate) seal_was_broken: bool,
    /// A shard that had succeeded was requeued after a job that waits for it could begin.
    pub(crate) has_stale_results: bool,
    /// Grows whenever what is to be launched may have changed in another way than by a result.
    pub(crate) turns: u64,
    pub(crate) watch: Watch,
}

/// What a foreman's report and its guards are made from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Watch {
    /// The latest kinds of failure, the oldest first.
    pub(crate) troubles: Vec<Trouble>,
    /// Counts the events that are worth waking a foreman for.
    pub(crate) stirs: u64,
    /// That count when someone last acted.
    pub(crate) heeded: u64,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub(crate) job: usize,
    pub(crate) cause: String,
    pub(crate) count: u64,
    /// The latest few, the oldest first.
    pub(crate) units: Vec<u64>,
    pub(crate) ending: String,
    pub(crate) output: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Pause {
    pub(crate) by: Pauser,
    pub(crate) reason: String,
    pub(crate) since: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pauser {
    Owner,
    Foreman,
    Runner(Alarm),
}

impl Pauser {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Foreman => "foreman",
            Self::Runner(_) => "runner",
        }
    }

    pub(crate) fn foreman_may_lift(self) -> bool {
        matches!(self, Self::Foreman | Self::Runner(Alarm::Streak))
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

impl State {
    /// # Panics
    /// Before the first entry, which every ledger has.
    pub(crate) fn plan(&self) -> &Plan {
        self.plan.as_ref().expect("a campaign begins with its plan")
    }

    /// Of each job.
    pub(crate) fn standings(&self) -> Vec<(Stage, Tally)> {
        let mut all: Vec<(Stage, Tally)> = Vec::new();
        for (job, state) in self.plan().jobs.iter().zip(&self.jobs) {
            let (total, succeeded, failed) = (job.units(), state.succeeded, state.failed);
            let (open, pruned) = (total - succeeded - failed, state.pruned.values().sum::<u64>());
            let is_unchecked = (state.spot_checked.len() as u64) < job.spot_checks.min(succeeded);
            let before = || job.after.iter().map(|other| &all[*other]);
            let has_failed = |(stage, tally): &(Stage, Tally)| {
                matches!(stage, Stage::Cancelled | Stage::Blocked)
                    || (*stage == Stage::Done && tally.failed > 0)
            };
            let (stage, skipped) = match () {
                () if state.is_cancelled && (open > pruned || is_unchecked) => {
                    (Stage::Cancelled, open)
                }
                () if open == pruned => (Stage::Done, pruned),
                () if before().any(has_failed) => (Stage::Blocked, open),
                () if before().any(|(stage, _)| *stage != Stage::Done) => (Stage::Waiting, pruned),
                () => (Stage::Open, pruned),
            };
            all.push((
                stage,
                Tally { total, succeeded, failed, skipped, remaining: open - skipped },
            ));
        }
        all
    }

    pub(crate) fn tally(&self) -> Tally {
        self.standings().iter().fold(Tally::default(), |all, (_, one)| Tally {
            total: all.total + one.total,
            succeeded: all.succeeded + one.succeeded,
            failed: all.failed + one.failed,
            skipped: all.skipped + one.skipped,
            remaining: all.remaining + one.remaining,
        })
    }

    pub(crate) fn is_finished(&self) -> bool {
        let mut jobs = self.plan().jobs.iter().zip(&self.jobs).zip(self.standings());
        jobs.all(|((job, state), (stage, tally))| {
            tally.remaining == 0 && (stage != Stage::Done || state.spot_checks_left(job) == 0)
        })
    }

    /// Whether the attempt's result would be recorded. It is even if its job has been cancelled.
    pub(crate) fn expects(&self, attempt: &Attempt) -> bool {
        let Some((job, state)) = self.plan().jobs.get(attempt.job).zip(self.jobs.get(attempt.job))
        else {
            return false;
        };
        match attempt.spot {
            _ if attempt.unit >= job.units() => false,
            true => {
                state.table.get(attempt.unit) == Mark::Succeeded
                    && !state.spot_checked.contains(&attempt.unit)
            }
            false => state.due(attempt.job, attempt.unit) == Some(*attempt),
        }
    }

    /// Whether the attempt is still worth running.
    pub(crate) fn wants(&self, attempt: &Attempt) -> bool {
        self.expects(attempt) && {
            let (job, state) = (&self.plan().jobs[attempt.job], &self.jobs[attempt.job]);
            !state.is_cancelled && (attempt.spot || !state.is_pruned(job, attempt.unit))
        }
    }
}
