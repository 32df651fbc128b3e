//! Where a campaign stands, from its state alone.

use std::path::{Path, PathBuf};

use countersign_core::{ModelId, RunId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::manifest::ExecutorKind;
use crate::state::{Stage, State, Tally};

/// How many running shards are named.
const SHOWN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Running,
    Paused,
    /// There is work left, and no runner.
    Interrupted,
    /// Every shard succeeded, or was pruned by a declared rule.
    Completed,
    Failed,
    Cancelled,
    /// No shard failed, but a spot check differed or a sealed file changed.
    Suspect,
}

#[derive(Serialize, JsonSchema)]
pub struct View {
    pub status: Status,
    pub campaign: RunId,
    pub name: String,
    pub run_dir: PathBuf,
    pub executor: ExecutorKind,
    pub shards: Tally,
    pub jobs: Vec<JobView>,
    pub has_runner: bool,
    pub paused: Option<PauseView>,
    pub running: Vec<RunningView>,
    /// An estimate from the mean time of each job's shards.
    pub secs_left: Option<u64>,
    pub compute_secs: f64,
    pub cost_usd: f64,
    pub foreman: Option<ModelId>,
    pub not_proved: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct JobView {
    pub name: String,
    pub stage: Stage,
    #[serde(flatten)]
    pub shards: Tally,
    pub pruned_variants: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct PauseView {
    pub by: &'static str,
    pub reason: String,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

#[derive(Serialize, JsonSchema)]
pub struct RunningView {
    pub job: String,
    pub shard: u64,
    pub variant: Option<String>,
    #[schemars(with = "String")]
    pub since: Timestamp,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::Paused | Self::Interrupted)
    }
}

impl State {
    fn status(&self, has_runner: bool) -> Status {
        let was_cut = |(stage, _): &(Stage, Tally)| *stage != Stage::Done;
        match () {
            () if !self.is_finished() && self.pause.is_some() => Status::Paused,
            () if has_runner => Status::Running,
            // The last look at the sealed files comes before a runner leaves.
            () if !self.is_finished() || self.is_attended => Status::Interrupted,
            () if self.tally().failed > 0 => Status::Failed,
            () if self.standings().iter().any(was_cut) => Status::Cancelled,
            () if self.mismatches > 0 || self.seal_was_broken => Status::Suspect,
            () => Status::Completed,
        }
    }

    pub(crate) fn secs_left(&self) -> Option<u64> {
        let (micros, attempts) = self
            .jobs
            .iter()
            .fold((0u64, 0), |all, job| (all.0.saturating_add(job.micros), all.1 + job.attempts));
        let overall = micros.checked_div(attempts)?;
        let standings = self.standings();
        let work = self.jobs.iter().zip(&standings).map(|(job, (_, tally))| {
            let lanes = (self.slots as u64).clamp(1, tally.remaining.max(1));
            job.mean_micros().unwrap_or(overall) as f64 * tally.remaining as f64 / lanes as f64
        });
        Some((work.sum::<f64>() / 1e6).ceil() as u64)
    }

    pub(crate) fn view(&self, dir: &Path, has_runner: bool) -> View {
        let (plan, status) = (self.plan(), self.status(has_runner));
        let jobs = plan.jobs.iter().zip(&self.jobs).zip(self.standings());
        let jobs = jobs.map(|((job, state), (stage, shards))| JobView {
            name: job.name.clone(),
            stage,
            shards,
            pruned_variants: state.pruned.len(),
        });
        let may_run = has_runner || plan.executor == ExecutorKind::Slurm;
        let running =
            self.running.iter().filter(|_| may_run).take(SHOWN).map(|(attempt, since)| {
                let job = &plan.jobs[attempt.job];
                let variant = job.variant_name(job.variant_of(attempt.unit));
                RunningView {
                    job: job.name.clone(),
                    shard: job.shard_of(attempt.unit),
                    variant,
                    since: *since,
                }
            });
        let not_proved = [
            (
                !plan.contained,
                "key_exposed: the shards were not contained, and could have read the key",
            ),
            (self.seal_was_broken, "a sealed file changed while shards may have been reading it"),
            (
                self.has_stale_results,
                "a shard ran again after a later job may have used its output, and that job did not",
            ),
            (self.mismatches > 0, "a spot check gave another result than the first run"),
        ];
        View {
            status,
            campaign: plan.id.clone(),
            name: plan.name.clone(),
            run_dir: dir.to_owned(),
            executor: plan.executor,
            shards: self.tally(),
            jobs: jobs.collect(),
            has_runner,
            paused: self.pause.as_ref().filter(|_| !status.is_final()).map(|pause| PauseView {
                by: pause.by.name(),
                reason: pause.reason.clone(),
                since: pause.since,
            }),
            running: running.collect(),
            secs_left: self.secs_left().filter(|_| !status.is_final()),
            compute_secs: self.jobs.iter().map(|job| job.micros as f64 / 1e6).sum(),
            cost_usd: self.cost_usd,
            foreman: self.foreman.clone(),
            not_proved: not_proved
                .into_iter()
                .filter(|it| it.0)
                .map(|it| it.1.to_owned())
                .collect(),
        }
    }
}
