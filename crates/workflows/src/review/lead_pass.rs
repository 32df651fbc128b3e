//! The calls to the lead: one for each lens, and then one to reconcile all findings.

use std::sync::mpsc;
use std::thread;

use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use countersign_models::{CallDirs, CallRequest, Packet, Question};
use countersign_run::setup::held_out_above;
use countersign_session::Progress;
use countersign_session::calls::{AskError, PlainAsker, ask_model};
use countersign_session::records::record_call;

use super::lens::Lens;
use super::lens_reply::{LensReply, LocatedFinding};
use super::prepare::PreparedReview;
use super::questions::ReconcileQuestion;
use super::reconcile::{ReconcileReply, candidates};
use super::record::ReviewEvent;
use super::running::RunningReview;
use super::tally::LensResult;

/// A call for one lens that is ready to be made.
struct LensCall {
    lens: Lens,
    packet: Packet,
    dirs: CallDirs,
}

/// Copies the repository for the feasibility lens, if the plan says so. A copy that fails only
/// adds a note, unless the supervision key was found in the repository.
pub(super) fn copy_code(running: &mut RunningReview) -> Result<Option<CallDirs>> {
    let PreparedReview { session, plan, project, .. } = running.prepared;
    let (Some(project), Some(_)) = (project, &plan.code) else { return Ok(None) };
    let copied = held_out_above(&session.environment, project)
        .and_then(|held_out| running.model_sandbox.project(session, project, &held_out));
    match copied {
        Ok(dirs) => Ok(Some(dirs)),
        Err(error) if error.code == Code::KeyLeaked => Err(error),
        Err(error) => {
            running.notes.push(format!("The feasibility lens had no code to read: {error}."));
            Ok(None)
        }
    }
}

/// Asks the lead through every active lens. The feasibility lens runs in `code` if there is any,
/// and each of the others in an empty folder.
pub(super) fn ask_lenses(
    running: &mut RunningReview,
    mut code: Option<CallDirs>,
) -> Result<Vec<LensResult>> {
    let prepared = running.prepared;
    let plan = &prepared.plan;
    let lenses = plan.intake.lenses();
    let access =
        if code.is_some() { "; the feasibility lens can read this repository" } else { "" };
    let recipient = format!("{} ({}){access}", plan.lead_recipient, list(&lenses, 9));
    let mut calls = Vec::new();
    for lens in lenses {
        let code = if lens == Lens::Feasibility { code.take() } else { None };
        let mut question = prepared.lens_question(lens, &plan.lead);
        question.has_code = code.is_some();
        let dirs = match code {
            Some(dirs) => dirs,
            None => running.model_sandbox.empty(&lens.to_string())?,
        };
        calls.push(LensCall { lens, packet: prepared.packet(&question), dirs });
    }
    let purpose = calls[0].packet.purpose();
    let progress = Progress::Sending { model: &plan.lead.id, purpose, recipient };
    (prepared.session.environment.progress)(progress);
    call_in_parallel(running, &calls)
}

/// Makes each call on a thread of its own. Only this thread writes to the record, so the others
/// send it each finished try.
fn call_in_parallel(running: &mut RunningReview, calls: &[LensCall]) -> Result<Vec<LensResult>> {
    let RunningReview { prepared, record, model_sandbox, retry_policy, .. } = running;
    let session = prepared.session;
    let lead = &prepared.plan.lead;
    let caller = &session.caller(&model_sandbox.host, model_sandbox.sandbox);
    let retry_policy = &*retry_policy;
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            let sender = sender.clone();
            let send = move |result| {
                // Nobody listens once a call could not be recorded.
                let stopped = |_| Error::new(Code::Io, "the review has stopped", "Try again.");
                sender.send((index, result)).map_err(stopped)
            };
            threads.push(scope.spawn(move || {
                let asker =
                    PlainAsker { session: Some(session), parse: LensReply::parse, record: send };
                let request = CallRequest::new(lead, &call.packet, &call.dirs);
                ask_model(caller, request, retry_policy, asker).map_err(AskError::into_error)
            }));
        }
        // The loop below ends when the last sender is gone.
        drop(sender);
        let mut last_calls = vec![None; calls.len()];
        for (index, result) in receiver {
            let what = calls[index].lens.to_string();
            last_calls[index] =
                Some(record_call(record, session, &what, result, ReviewEvent::Called)?);
        }
        let mut results = Vec::new();
        for ((call, thread), last_call) in calls.iter().zip(threads).zip(last_calls) {
            let reply = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            results.push(LensResult::new(call.lens, last_call, reply));
        }
        Ok(results)
    })
}

/// Asks the lead which `findings` are the same or opposed, and for the missing replacements. The
/// review goes on without an answer, and then only findings in one place merge.
pub(super) fn reconcile(
    running: &mut RunningReview,
    findings: &[LocatedFinding],
) -> Result<ReconcileReply> {
    let PreparedReview { session, plan, document, .. } = running.prepared;
    let Some(findings) = candidates(findings, document) else {
        return Ok(ReconcileReply::default());
    };
    let packet = running.prepared.packet(&ReconcileQuestion {
        document: session.environment.host.secrets.redact(&document.text),
        document_name: plan.document_name(),
        findings,
    });
    let dirs = running.model_sandbox.empty("reconcile")?;
    let reply = running.model_sandbox.ask(
        session,
        CallRequest::new(&plan.lead, &packet, &dirs),
        &running.retry_policy,
        ReconcileQuestion::parse_reply,
        |result| {
            record_call(&mut running.record, session, "reconcile", result, ReviewEvent::Called)?;
            Ok(())
        },
    );
    let error = match reply {
        Ok(reply) => return Ok(reply),
        // A halt is no reason to lose the findings that are in hand.
        Err(AskError::Stopped(error)) if error.code != Code::Halted => return Err(error),
        Err(error) => error.into_error(),
    };
    running.notes.push(format!(
        "The lead did not reconcile the findings, so duplicates and contradictions may remain: {error}."
    ));
    Ok(ReconcileReply::missing())
}
