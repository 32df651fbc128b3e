//! Starts the peer's jobs, and collects what they leave behind. `peer_job` is the other side.

use std::fs;
use std::time::Instant;

use countersign_core::identity::Call;
use countersign_core::text::document;
use countersign_core::{BlobStore, Result, RunId, reply};
use countersign_session::calls::CallResult;
use countersign_session::folders::return_logins;
use countersign_session::jobs::{JobState, JobStatus, Jobs, Order, own_program};
use countersign_session::records::record_call;
use countersign_session::{Environment, Progress, new_id};

use super::lens::Lens;
use super::lens_reply::LensReply;
use super::peer_job::{PEER_JOB_COMMAND, PeerJob};
use super::prepare::PreparedReview;
use super::record::ReviewEvent;
use super::report::disclosure;
use super::running::RunningReview;
use super::tally::LensResult;

/// The file in a job's folder in which it leaves its calls.
const RECEIPTS: &str = "receipts.json";

/// A peer job that is at work on one lens.
pub(super) struct StartedJob {
    lens: Lens,
    id: RunId,
}

/// Ends the peer jobs of a review that is given up.
pub fn reap_peers(environment: &Environment, review: &RunId) {
    let jobs = Jobs(environment);
    let is_ours =
        |job: &JobStatus| job.label.as_ref().is_some_and(|label| label.contains(review.as_str()));
    let ids: Vec<RunId> = jobs.all().filter(is_ours).map(|job| job.id).collect();
    if let Err(error) = jobs.reap(&ids) {
        tracing::debug!(code = ?error.code, "peer jobs are left to end at their own deadline");
    }
}

/// Announces the peer, if the plan has one, and starts its jobs. A job that does not start only
/// adds a note.
pub(super) fn start_jobs(running: &mut RunningReview) -> Result<Vec<StartedJob>> {
    let prepared = running.prepared;
    let PreparedReview { session, plan, here, .. } = prepared;
    let Some(peer) = &plan.peer else { return Ok(Vec::new()) };
    let (notice, audit_line) = disclosure(plan, peer);
    (session.environment.progress)(Progress::Disclosure { notice, audit_line });
    let jobs = Jobs(&session.environment);
    let mut started = Vec::new();
    for lens in plan.shares.iter().map(|share| share.lens) {
        let id = new_id()?;
        let peer_job = PeerJob {
            model: peer.model.clone(),
            model_override: peer.model_override.clone(),
            review: plan.review.clone(),
            objective: prepared.objective(),
            question: prepared.lens_question(lens, &peer.model),
            hidden: running.hidden.clone(),
            no_sandbox: plan.no_sandbox,
            retry_policy: running.retry_policy.clone(),
            idle_secs: plan.idle_secs,
            receipts: jobs.dir(&id).join(RECEIPTS),
        };
        let command = Order {
            argv: vec![own_program()?.to_string_lossy().into_owned(), PEER_JOB_COMMAND.into()],
            workdir: here.clone(),
            label: Some(format!("review {}: {lens}", plan.review)),
            hard_secs: plan.hard_secs,
            idle_secs: None,
        };
        // What is sent is on record before it leaves.
        running.record.put("a packet", document(&peer_job.packet()).as_bytes())?;
        running.record.add(ReviewEvent::PeerStarted { lens, job: id.clone() })?;
        match jobs.start(Some(id), command, document(&peer_job).as_bytes()) {
            Ok(job) => started.push(StartedJob { lens, id: job.id }),
            Err(error) => {
                running.notes.push(format!("The peer's {lens} job did not start: {error}."));
            }
        }
    }
    Ok(started)
}

/// Waits for the jobs until `deadline`, ends those that are left, and records all their calls.
pub(super) fn collect_jobs(
    running: &mut RunningReview,
    started: &[StartedJob],
    deadline: Instant,
) -> Result<Vec<(RunId, LensResult)>> {
    let environment = &running.prepared.session.environment;
    let jobs = Jobs(environment);
    let ids: Vec<RunId> = started.iter().map(|job| job.id.clone()).collect();
    // A job whose folder is gone is no reason to lose the lead's findings.
    if let Err(error) = jobs.wait(&ids, deadline.saturating_duration_since(Instant::now())) {
        tracing::debug!(code = ?error.code, "the peer's jobs could not be waited for");
    }
    if let Err(error) = jobs.reap(&ids) {
        tracing::debug!(code = ?error.code, "the peer's jobs could not be ended");
    }
    return_logins(&environment.work_dir, false)?;
    let mut results = Vec::new();
    for job in started {
        if let Some(result) = collect_job(running, &jobs, job)? {
            results.push((job.id.clone(), result));
        }
    }
    Ok(results)
}

/// Reads how one job has ended, or returns `None` if it never ran.
fn collect_job(
    running: &mut RunningReview,
    jobs: &Jobs,
    job: &StartedJob,
) -> Result<Option<LensResult>> {
    let last_call = record_calls(running, jobs, job)?;
    let (state, detail) = match jobs.status(&job.id) {
        Ok(status) => (status.end.state, status.end.detail),
        Err(error) => (JobState::DiedWithoutResult, Some(error.message)),
    };
    let has_failed = state == JobState::Failed;
    let answer = last_call.as_ref().and_then(|call| call.answer.as_ref());
    let call_error = last_call.as_ref().and_then(|call| call.error.as_ref());
    // The reply that counts is the one on record. A job that fails has said why in its last call.
    let reply = if let Some(answer) = answer
        && (state == JobState::Done || has_failed)
    {
        LensReply::parse(&String::from_utf8_lossy(&running.record.get(&answer.reply)?))
    } else if let Some(error) = call_error
        && has_failed
    {
        Err(error.clone())
    } else {
        let last_output = if has_failed { jobs.last_words(&job.id) } else { None };
        Err(reply::unreadable(last_output.or(detail).unwrap_or_default()))
    };
    let mut result = LensResult::new(job.lens, last_call, reply);
    match state {
        JobState::NeverStarted => return Ok(None),
        JobState::Running => result.state = JobState::Timeout,
        JobState::Timeout | JobState::DiedWithoutResult => result.state = state,
        JobState::Done | JobState::Failed => {}
    }
    Ok(Some(result))
}

/// Adds the calls that `job` has left in its folder to the record, and returns the last of them.
fn record_calls(
    running: &mut RunningReview,
    jobs: &Jobs,
    job: &StartedJob,
) -> Result<Option<Call>> {
    let bytes = fs::read(jobs.dir(&job.id).join(RECEIPTS)).unwrap_or_default();
    let Ok(results) = serde_json::from_slice::<Vec<CallResult>>(&bytes) else {
        tracing::debug!(job = %job.id, "the peer's job has left no readable calls");
        return Ok(None);
    };
    let session = running.prepared.session;
    let what = format!("{}, the peer", job.lens);
    let mut last = None;
    for result in results {
        last = Some(record_call(&mut running.record, session, &what, result, ReviewEvent::Called)?);
    }
    Ok(last)
}
