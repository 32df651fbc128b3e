//! Where a campaign stands, from its state alone.

use std::path::{Path, PathBuf};

use countersign_core::{ModelId, RunId};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::manifest::ExecutorKind;
use crate::state::{CampaignState, Stage, Tally};

/// How many running shards are named.
const SHOWN: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[schemars(rename = "Status")]
pub enum CampaignStatus {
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
#[schemars(rename = "View")]
pub struct CampaignView {
    pub status: CampaignStatus,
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

impl CampaignStatus {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::Paused | Self::Interrupted)
    }
}

impl CampaignView {
    /// The view of the campaign in `dir`. `has_runner` says whether a runner is alive.
    pub(crate) fn new(state: &CampaignState, dir: &Path, has_runner: bool) -> Self {
        let plan = state.plan();
        let status = status(state, has_runner);
        let mut jobs = Vec::new();
        for (index, (stage, shards)) in state.job_progress().into_iter().enumerate() {
            jobs.push(JobView {
                name: plan.jobs[index].name.clone(),
                stage,
                shards,
                pruned_variants: state.jobs[index].pruned.len(),
            });
        }
        let paused = match &state.pause {
            Some(pause) if !status.is_final() => Some(PauseView {
                by: pause.by.name(),
                reason: pause.reason.clone(),
                since: pause.since,
            }),
            _ => None,
        };
        // Local shards end with their runner, and those on a cluster go on.
        let may_be_running = has_runner || plan.executor == ExecutorKind::Slurm;
        Self {
            status,
            campaign: plan.id.clone(),
            name: plan.name.clone(),
            run_dir: dir.to_owned(),
            executor: plan.executor,
            shards: state.tally(),
            jobs,
            has_runner,
            paused,
            running: if may_be_running { running_shards(state) } else { Vec::new() },
            secs_left: if status.is_final() { None } else { state.secs_left() },
            compute_secs: state.jobs.iter().map(|job| job.micros as f64 / 1e6).sum(),
            cost_usd: state.cost_usd,
            foreman: state.foreman.clone(),
            not_proved: not_proved(state),
        }
    }
}

fn status(state: &CampaignState, has_runner: bool) -> CampaignStatus {
    if !state.is_finished() && state.pause.is_some() {
        CampaignStatus::Paused
    } else if has_runner {
        CampaignStatus::Running
    } else if !state.is_finished() || state.is_attended {
        // A runner that died before it could leave has not made its last check of the sealed files.
        CampaignStatus::Interrupted
    } else if state.tally().failed > 0 {
        CampaignStatus::Failed
    } else if state.job_progress().iter().any(|(stage, _)| *stage != Stage::Done) {
        CampaignStatus::Cancelled
    } else if state.mismatches > 0 || state.seal_was_broken {
        CampaignStatus::Suspect
    } else {
        CampaignStatus::Completed
    }
}

fn running_shards(state: &CampaignState) -> Vec<RunningView> {
    let mut running = Vec::new();
    for (attempt, since) in state.running.iter().take(SHOWN) {
        let job = &state.plan().jobs[attempt.job];
        running.push(RunningView {
            job: job.name.clone(),
            shard: job.shard_of(attempt.unit),
            variant: job.variant_name(job.variant_of(attempt.unit)),
            since: *since,
        });
    }
    running
}

/// The reasons for which the campaign's results prove less than they seem to.
fn not_proved(state: &CampaignState) -> Vec<String> {
    let mut reasons = Vec::new();
    if !state.plan().contained {
        reasons.push("key_exposed: the shards were not contained, and could have read the key");
    }
    if state.seal_was_broken {
        reasons.push("a sealed file changed while shards may have been reading it");
    }
    if state.has_stale_results {
        reasons.push(
            "a shard ran again after a later job may have used its output, and that job did not",
        );
    }
    if state.mismatches > 0 {
        reasons.push("a spot check gave another result than the first run");
    }
    reasons.into_iter().map(str::to_owned).collect()
}
