//! A campaign's morning report, which is made by reading its whole ledger.

use std::collections::BTreeMap;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use countersign_core::text::{document, name};
use countersign_core::{IoContext, Result};
use countersign_files::{WriteOptions, write_atomically};
use countersign_ledger::Entry;
use countersign_sandbox::could_be_denial;
use countersign_session::Session;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::action::ControlRequest;
use crate::campaign::Campaign;
use crate::event::{Attempt, CampaignEvent, Metrics, ShardOutcome, SupervisedRun};
use crate::slot::json_line;
use crate::state::{CampaignState, RunningMean, UnitStatus};
use crate::view::CampaignView;

/// Past these, further kinds of failure are counted as one, and further variants have no means.
const MAX_CAUSES: usize = 200;
const MAX_MEANS: usize = 5000;
const EXAMPLES: usize = 5;
const SANDBOX_HINT: &str = "A shard writes only its working and output folders, and has no network. \
    Grant more under [sandbox]: `write`, `read`, `network`, `ports`, `env`.";

#[derive(Serialize, JsonSchema)]
pub struct CampaignSummary {
    #[serde(flatten)]
    pub view: CampaignView,
    #[schemars(with = "Option<String>")]
    pub started: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub last_result: Option<Timestamp>,
    /// Failed attempts after which the shard was run again.
    pub retried: u64,
    /// The most common first.
    pub failures: Vec<Cause>,
    pub spot_checks: SpotChecks,
    pub metrics: Vec<Mean>,
    pub bad_metrics: u64,
    /// Every control but the status checks that were granted.
    pub actions: Vec<ReportedAction>,
    pub status_checks: u64,
    pub foreman_calls: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Cause {
    pub job: String,
    pub cause: String,
    pub count: u64,
    pub examples: Vec<String>,
    /// Of the first of them.
    pub output: String,
    pub folder: PathBuf,
    pub hint: Option<&'static str>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct SpotChecks {
    pub matched: u64,
    pub differed: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Mean {
    pub job: String,
    pub variant: Option<String>,
    pub metric: String,
    pub shards: u64,
    /// Of the finite values.
    pub mean: Option<f64>,
    pub not_finite: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Action")]
pub struct ReportedAction {
    pub entry: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub by: String,
    #[serde(flatten)]
    pub request: ControlRequest,
    pub accepted: bool,
    pub refused: Option<String>,
}

/// One attempt of one shard: a line of `results.jsonl`.
#[derive(Serialize)]
pub struct ShardResult<'a> {
    pub job: &'a str,
    pub variant: Option<String>,
    pub shard: u64,
    pub succeeded: bool,
    pub ending: String,
    /// Whether this is the shard's result, which no later attempt has replaced.
    pub is_final: bool,
    pub is_spot_check: bool,
    pub started: Timestamp,
    pub secs: f64,
    pub metrics: &'a Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    bad_metrics: Option<&'a String>,
    #[serde(flatten)]
    run: Option<&'a SupervisedRun>,
}

/// What is added up on the way through the ledger.
#[derive(Default)]
struct Totals {
    /// The failures, by job and cause.
    causes: BTreeMap<(usize, String), Cause>,
    /// The metrics, by job, variant and name.
    means: BTreeMap<(usize, u64, String), RunningMean>,
}

impl CampaignSummary {
    /// Writes `results.jsonl` and `report.json` into `dir`, and shows every attempt to `visit`.
    pub fn write(
        session: &Session,
        dir: &Path,
        mut visit: impl FnMut(&ShardResult),
    ) -> Result<Self> {
        // The state at the end tells which results still stand.
        let campaign = Campaign::open(session, dir)?;
        let last = campaign.state();
        let entry_count = campaign.ledger.entry_count();
        let mut report = Self::new(campaign.view());
        let mut file = BufWriter::new(WriteOptions::REBUILDABLE.start_in(dir).at("write in", dir)?);
        let mut totals = Totals::default();
        let mut written = Ok(());
        Campaign::replay(session, dir, |state, entry| {
            // A runner may have appended more since the campaign was opened.
            if entry.seq > entry_count {
                return;
            }
            let CampaignEvent::Ended { attempt, outcome } = &entry.event else {
                report.add_other_entry(entry);
                return;
            };
            let result = shard_result(state, last, entry.seq, attempt, outcome);
            report.last_result = Some(entry.at);
            if attempt.spot {
                report.add_spot_check(state, attempt, outcome);
            } else if result.is_final {
                report.add_final_result(&mut totals, state, attempt, outcome);
            } else if !outcome.succeeded() {
                report.retried += 1;
            }
            if written.is_ok() {
                written = file.write_all(&json_line(&result));
            }
            visit(&result);
        })?;

        report.failures = totals.causes.into_values().collect();
        report.failures.sort_by_key(|cause| std::cmp::Reverse(cause.count));
        for ((job, variant, metric), mean) in totals.means {
            let job = &last.plan().jobs[job];
            report.metrics.push(Mean {
                job: job.name.clone(),
                variant: job.variant_name(variant),
                metric,
                shards: mean.count,
                mean: if mean.count > mean.not_finite { Some(mean.mean) } else { None },
                not_finite: mean.not_finite,
            });
        }
        let path = dir.join("results.jsonl");
        written.and_then(|()| file.into_inner()?.commit(&path)).at("write", &path)?;
        write_atomically(&dir.join("report.json"), document(&report).as_bytes())?;
        Ok(report)
    }

    fn new(view: CampaignView) -> Self {
        Self {
            view,
            started: None,
            last_result: None,
            retried: 0,
            failures: Vec::new(),
            spot_checks: SpotChecks::default(),
            metrics: Vec::new(),
            bad_metrics: 0,
            actions: Vec::new(),
            status_checks: 0,
            foreman_calls: 0,
        }
    }

    fn add_spot_check(&mut self, state: &CampaignState, attempt: &Attempt, outcome: &ShardOutcome) {
        if outcome.succeeded() && outcome.differs.is_empty() {
            self.spot_checks.matched += 1;
            return;
        }
        let shard = state.plan().jobs[attempt.job].describe(attempt.unit);
        let how = if outcome.succeeded() { outcome.differs.join(", ") } else { outcome.cause() };
        self.spot_checks.differed.push(format!("{shard}: {how}"));
    }

    /// Counts a success towards the means of its metrics, or a failure towards its cause.
    fn add_final_result(
        &mut self,
        totals: &mut Totals,
        state: &CampaignState,
        attempt: &Attempt,
        outcome: &ShardOutcome,
    ) {
        let job = &state.plan().jobs[attempt.job];
        let unit = attempt.unit;
        self.bad_metrics += u64::from(outcome.bad_metrics.is_some());
        if outcome.succeeded() {
            for (metric, value) in &outcome.metrics {
                let key = (attempt.job, job.variant_of(unit), metric.clone());
                if totals.means.len() < MAX_MEANS || totals.means.contains_key(&key) {
                    totals.means.entry(key).or_default().add(*value);
                }
            }
            return;
        }
        let mut key = (attempt.job, outcome.cause());
        if totals.causes.len() >= MAX_CAUSES && !totals.causes.contains_key(&key) {
            key.1 = "other causes".to_owned();
        }
        let may_be_sandbox =
            state.plan().contained && outcome.run.is_none() && could_be_denial(&outcome.output);
        let cause = totals.causes.entry(key).or_insert_with_key(|(_, cause)| Cause {
            job: job.name.clone(),
            cause: cause.clone(),
            count: 0,
            examples: Vec::new(),
            output: outcome.output.clone(),
            folder: self.view.run_dir.join("out").join(&job.name).join(job.folder(unit)),
            hint: if may_be_sandbox { Some(SANDBOX_HINT) } else { None },
        });
        cause.count += 1;
        if cause.examples.len() < EXAMPLES {
            cause.examples.push(job.describe(unit));
        }
    }

    fn add_other_entry(&mut self, entry: &Entry<CampaignEvent>) {
        match &entry.event {
            CampaignEvent::CampaignFrozen(_) => self.started = Some(entry.at),
            CampaignEvent::Called(_) => self.foreman_calls += 1,
            CampaignEvent::Controlled { request, refused: None, .. }
                if request.action == "status" =>
            {
                self.status_checks += 1
            }
            _ => self.actions.extend(listed_action(entry)),
        }
    }
}

/// The line that an entry gets among the report's actions, if it gets one. Launches, pauses,
/// proposals and judgements are listed in the form of requests.
fn listed_action(Entry { seq, at, event }: &Entry<CampaignEvent>) -> Option<ReportedAction> {
    let listed = |by: String, action: &str, reason: String| ReportedAction {
        entry: *seq,
        at: *at,
        by,
        request: ControlRequest { action: action.into(), reason, ..ControlRequest::default() },
        accepted: true,
        refused: None,
    };
    let action = match event {
        CampaignEvent::Controlled { by, request, refused, .. } => ReportedAction {
            entry: *seq,
            at: *at,
            by: by.to_string(),
            request: request.clone(),
            accepted: refused.is_none(),
            refused: refused.clone(),
        },
        CampaignEvent::Launched { by, slots, .. } => {
            listed(by.to_string(), "launch", format!("on {slots} slots"))
        }
        CampaignEvent::Reopened => {
            listed("the runner".into(), "retry", "every failed shard, as asked".into())
        }
        CampaignEvent::Paused { reason, .. } => {
            listed("the runner".into(), "pause", reason.clone())
        }
        CampaignEvent::Proposed { model, step, incident, decision, acts: false } => {
            let reason = format!("incident {incident}: {decision}: {}", decision.reason);
            listed(format!("{model} (foreman, {})", name(step)), "propose", reason)
        }
        CampaignEvent::Judged { by, incident, approved, .. } => {
            let action = if *approved { "approve" } else { "reject" };
            listed(by.to_string(), action, format!("incident {incident}"))
        }
        _ => return None,
    };
    Some(action)
}

/// The line of `results.jsonl` for an attempt. `state` is the one after its entry `seq`, and `last`
/// the one at the ledger's end.
fn shard_result<'a>(
    state: &'a CampaignState,
    last: &CampaignState,
    seq: u64,
    attempt: &Attempt,
    outcome: &'a ShardOutcome,
) -> ShardResult<'a> {
    let job = &state.plan().jobs[attempt.job];
    let unit = attempt.unit;
    let status = state.jobs[attempt.job].table.get(unit);
    let in_the_end = &last.jobs[attempt.job];
    let was_replaced = in_the_end.requeued.get(&unit).is_some_and(|requeued| requeued.entry > seq)
        || (status == UnitStatus::Failed && in_the_end.reopened > seq);
    ShardResult {
        job: &job.name,
        variant: job.variant_name(job.variant_of(unit)),
        shard: job.shard_of(unit),
        succeeded: outcome.succeeded(),
        ending: outcome.end.to_string(),
        is_final: !attempt.spot && !status.is_open() && !was_replaced,
        is_spot_check: attempt.spot,
        started: Timestamp::from_millisecond(outcome.started).unwrap_or_default(),
        secs: outcome.micros as f64 / 1e6,
        metrics: &outcome.metrics,
        bad_metrics: outcome.bad_metrics.as_ref(),
        run: outcome.run.as_deref(),
    }
}
