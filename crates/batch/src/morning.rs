//! The morning report, from the whole ledger.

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

use crate::control::Request;
use crate::event::{Attempt, Event, Metrics, Outcome, Supervised};
use crate::slot::line;
use crate::state::{Gauge, Mark, State};
use crate::{Campaign, View};

/// Past these, further kinds of failure are counted as one, and further variants have no means.
const MAX_CAUSES: usize = 200;
const MAX_MEANS: usize = 5000;
const EXAMPLES: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct CampaignSummary {
    #[serde(flatten)]
    pub view: View,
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
    pub actions: Vec<Action>,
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
pub struct Action {
    pub entry: u64,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub by: String,
    #[serde(flatten)]
    pub request: Request,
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
    /// It is the shard's result, and no later attempt has replaced it.
    pub is_final: bool,
    pub is_spot_check: bool,
    pub started: Timestamp,
    pub secs: f64,
    pub metrics: &'a Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    bad_metrics: Option<&'a String>,
    #[serde(flatten)]
    run: Option<&'a Supervised>,
}

/// What is added up on the way through the ledger.
#[derive(Default)]
struct Sums {
    causes: BTreeMap<(usize, String), Cause>,
    means: BTreeMap<(usize, u64, String), Gauge>,
}

impl CampaignSummary {
    /// It writes `results.jsonl` and `report.json` into `dir`, and shows `each` every attempt.
    pub fn write(
        session: &Session,
        dir: &Path,
        mut each: impl FnMut(&ShardResult),
    ) -> Result<Self> {
        // The state at the end tells which results still stand.
        let campaign = Campaign::open(session, dir)?;
        let (last, entries) = (campaign.state(), campaign.book.entry_count());
        let (started, last_result, retried, failures, spot_checks, metrics) = Default::default();
        let (bad_metrics, actions, status_checks, foreman_calls) = Default::default();
        let mut report = Self {
            view: campaign.view(),
            started,
            last_result,
            retried,
            failures,
            spot_checks,
            metrics,
            bad_metrics,
            actions,
            status_checks,
            foreman_calls,
        };
        let mut file = BufWriter::new(WriteOptions::REBUILDABLE.start_in(dir).at("write in", dir)?);
        let (mut sums, mut written) = (Sums::default(), Ok(()));
        Campaign::replay(session, dir, |state, entry| match &entry.event {
            _ if entry.seq > entries => {}
            Event::Ended { attempt, outcome } => {
                let result = result(state, last, entry.seq, attempt, outcome);
                report.last_result = Some(entry.at);
                report.add(&mut sums, state, attempt, outcome, result.is_final);
                written = std::mem::replace(&mut written, Ok(()))
                    .and_then(|()| file.write_all(&line(&result)));
                each(&result);
            }
            _ => report.note(entry),
        })?;
        let jobs = &last.plan().jobs;
        report.failures = sums.causes.into_values().collect();
        report.failures.sort_by_key(|cause| std::cmp::Reverse(cause.count));
        report.metrics =
            Vec::from_iter(sums.means.into_iter().map(|((job, variant, metric), gauge)| Mean {
                job: jobs[job].name.clone(),
                variant: jobs[job].variant_name(variant),
                metric,
                shards: gauge.count,
                mean: (gauge.count > gauge.not_finite).then_some(gauge.mean),
                not_finite: gauge.not_finite,
            }));
        let path = dir.join("results.jsonl");
        written.and_then(|()| file.into_inner()?.commit(&path)).at("write", &path)?;
        write_atomically(&dir.join("report.json"), document(&report).as_bytes()).map(|()| report)
    }

    fn add(
        &mut self,
        sums: &mut Sums,
        state: &State,
        attempt: &Attempt,
        outcome: &Outcome,
        is_final: bool,
    ) {
        let (job, unit) = (&state.plan().jobs[attempt.job], attempt.unit);
        self.bad_metrics += u64::from(is_final && outcome.bad_metrics.is_some());
        match (attempt.spot, outcome.succeeded()) {
            (true, true) if outcome.differs.is_empty() => self.spot_checks.matched += 1,
            (true, succeeded) => {
                let how = if succeeded { outcome.differs.join(", ") } else { outcome.cause() };
                self.spot_checks.differed.push(format!("{}: {how}", job.describe(unit)));
            }
            (false, succeeded) if !is_final => self.retried += u64::from(!succeeded),
            (false, true) => {
                for (metric, value) in &outcome.metrics {
                    let key = (attempt.job, job.variant_of(unit), metric.clone());
                    if sums.means.len() < MAX_MEANS || sums.means.contains_key(&key) {
                        sums.means.entry(key).or_default().add(*value);
                    }
                }
            }
            (false, false) => {
                let mut key = (attempt.job, outcome.cause());
                if sums.causes.len() >= MAX_CAUSES && !sums.causes.contains_key(&key) {
                    key.1 = "other causes".to_owned();
                }
                let may_be_ours = state.plan().contained
                    && outcome.run.is_none()
                    && could_be_denial(&outcome.output);
                let cause = sums.causes.entry(key).or_insert_with_key(|(_, cause)| Cause {
                    job: job.name.clone(),
                    cause: cause.clone(),
                    count: 0,
                    examples: Vec::new(),
                    output: outcome.output.clone(),
                    folder: self.view.run_dir.join("out").join(&job.name).join(job.folder(unit)),
                    hint: may_be_ours.then_some(
                        "A shard writes only its working and output folders, and has no network. \
                         Grant more under [sandbox]: `write`, `read`, `network`, `ports`, `env`.",
                    ),
                });
                cause.count += 1;
                cause
                    .examples
                    .extend((cause.examples.len() < EXAMPLES).then(|| job.describe(unit)));
            }
        }
    }

    fn note(&mut self, Entry { seq, at, event }: &Entry<Event>) {
        let said = |action: &str, reason: String| Request {
            action: action.into(),
            reason,
            ..Request::default()
        };
        let (by, request, refused) = match event {
            Event::CampaignFrozen(_) => return self.started = Some(*at),
            Event::Called(_) => return self.foreman_calls += 1,
            Event::Controlled { request, refused: None, .. } if request.action == "status" => {
                return self.status_checks += 1;
            }
            Event::Controlled { by, request, refused, .. } => {
                (by.to_string(), request.clone(), refused.clone())
            }
            Event::Launched { by, slots, .. } => {
                (by.to_string(), said("launch", format!("on {slots} slots")), None)
            }
            Event::Reopened => {
                ("the runner".into(), said("retry", "every failed shard, as asked".into()), None)
            }
            Event::Paused { reason, .. } => {
                ("the runner".into(), said("pause", reason.clone()), None)
            }
            Event::Proposed { model, step, incident, decision, acts: false } => {
                let reason = format!("incident {incident}: {decision}: {}", decision.reason);
                (format!("{model} (foreman, {})", name(step)), said("propose", reason), None)
            }
            Event::Judged { by, incident, approved, .. } => (
                by.to_string(),
                said(if *approved { "approve" } else { "reject" }, format!("incident {incident}")),
                None,
            ),
            _ => return,
        };
        self.actions.push(Action {
            entry: *seq,
            at: *at,
            by,
            request,
            accepted: refused.is_none(),
            refused,
        });
    }
}

/// `state` is the one after the entry `seq`, and `last` the one at the ledger's end.
fn result<'a>(
    state: &'a State,
    last: &State,
    seq: u64,
    attempt: &Attempt,
    outcome: &'a Outcome,
) -> ShardResult<'a> {
    let (job, unit) = (&state.plan().jobs[attempt.job], attempt.unit);
    let (mark, in_the_end) = (state.jobs[attempt.job].table.get(unit), &last.jobs[attempt.job]);
    let was_replaced = in_the_end.requeued.get(&unit).is_some_and(|it| it.entry > seq)
        || (mark == Mark::Failed && in_the_end.reopened > seq);
    ShardResult {
        job: &job.name,
        variant: job.variant_name(job.variant_of(unit)),
        shard: job.shard_of(unit),
        succeeded: outcome.succeeded(),
        ending: outcome.end.to_string(),
        is_final: !attempt.spot && !mark.is_open() && !was_replaced,
        is_spot_check: attempt.spot,
        started: Timestamp::from_millisecond(outcome.started).unwrap_or_default(),
        secs: outcome.micros as f64 / 1e6,
        metrics: &outcome.metrics,
        bad_metrics: outcome.bad_metrics.as_ref(),
        run: outcome.run.as_deref(),
    }
}
