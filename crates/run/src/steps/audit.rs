//! The audit step: the supervisor, a model or a person, judges work that has passed the gates, and
//! the verdict is signed into the ledger.

use countersign_core::channel::Channel;
use countersign_core::event::RunEvent;
use countersign_core::find_caveats::find_caveats;
use countersign_core::graph::NodeKind;
use countersign_core::identity::{Call, Identity};
use countersign_core::packet::{Audit, AuditBody, AuditReply, Decision};
use countersign_core::registry::Model;
use countersign_core::reproduction::Reproduction;
use countersign_core::state::RunState;
use countersign_core::verdict::{VERDICT_VERSION, Verdict};
use countersign_core::{Code, Digest, Error, ModelId, Result};
use countersign_models::{CallRequest, Question};
use countersign_session::calls::Rejection;

use crate::run::Run;
use crate::steps::audit_packets::audit_parts;
use crate::steps::reproductions::{TriedReproductions, keep_other_findings, try_reproductions};
use crate::steps::reread::ensure_unchanged;

impl Run<'_> {
    /// Has the pinned model audit the whole change, and signs its verdict.
    pub fn audit(&mut self) -> Result<()> {
        self.step(|run| {
            run.state().expect(NodeKind::Audit)?;
            let setup = run.setup.clone();
            let supervisor = setup.supervisor()?;
            if supervisor.is_manual() {
                let why = "a person supervises this run, and uses `countersign sign`";
                return Err(run.state().illegal_step(why));
            }
            ensure_unchanged(run)?;
            let check_receipt = |state: &RunState, call: &Call| state.check_auditor(Some(call));
            let (mut audit, mut diff_parts) = request_audit(run, supervisor, &[], check_receipt)?;
            let mut tried = try_reproductions(run, &audit, &[])?;
            if !tried.unconfirmed.is_empty() {
                // It is asked once more. A finding that it then insists on goes back without a gate.
                let second;
                (second, diff_parts) =
                    request_audit(run, supervisor, &tried.unconfirmed, check_receipt)?;
                audit = keep_other_findings(audit, second, &tried.confirmed);
                tried = try_reproductions(run, &audit, &tried.confirmed)?;
            }
            sign_verdict(run, audit, tried.confirmed, Channel::Adapter, diff_parts, &[])
        })
    }

    /// Signs the verdict of a person who is the pinned supervisor. A refusal is recorded too.
    pub fn sign(&mut self, reply: AuditReply, channel: Channel) -> Result<()> {
        self.step(|run| {
            run.state().expect(NodeKind::Audit)?;
            let supervisor = run.setup.supervisor()?;
            // A person is shown the diff in one part.
            let diff_parts = vec![run.state().verdict_inputs()?.report.change.diff_bytes];
            let viewed = reply.viewed.clone();
            let admitted = admit_manual_audit(run.state(), supervisor, reply, channel);
            let tried = match &admitted {
                Ok(audit) => try_reproductions(run, audit, &[])?,
                Err(_) => TriedReproductions::default(),
            };
            match admitted.and_then(|audit| refuse_unconfirmed(&tried).map(|()| audit)) {
                Ok(audit) => {
                    sign_verdict(run, audit, tried.confirmed, channel, diff_parts, &viewed)
                }
                Err(refusal) => {
                    run.append(RunEvent::Refused(refusal.clone()))?;
                    Err(refusal)
                }
            }
        })
    }

    /// Has a third model audit work that has passed. Its audit is recorded, but is no verdict.
    pub fn second_opinion(&mut self, id: &ModelId) -> Result<Audit> {
        self.state().expect(NodeKind::Pass)?;
        let setup = self.setup.clone();
        let model = setup.registry.get(id)?;
        let result =
            request_audit(self, model, &[], |state, call| ensure_third_model(state, model, call));
        self.workspace.remove_copies();
        if let Err(Error { code: Code::KeyLeaked, message, .. }) = &result {
            self.record_leak(message.clone())?;
        }
        let (audit, _) = result?;
        self.append(RunEvent::Seconded { model: id.clone(), audit: Box::new(audit.clone()) })?;
        Ok(audit)
    }
}

/// Asks `auditor` about each part of the change, each time from a fresh context. Returns the merged
/// audit, and the size of each part of the diff.
///
/// `unconfirmed` are the reproductions of its last reply that showed no fault. `check_receipt`
/// refuses a call that the wrong model has served.
fn request_audit(
    run: &mut Run,
    auditor: &Model,
    unconfirmed: &[String],
    check_receipt: impl Fn(&RunState, &Call) -> Result<()>,
) -> Result<(Audit, Vec<usize>)> {
    let tree = run.state().verdict_inputs()?.report.subject.tree.clone();
    let parts = audit_parts(run, auditor, unconfirmed)?;
    let mut audits = Vec::new();
    for part in &parts {
        let dirs = run.review_dirs(&tree)?;
        let pictures: Vec<&[u8]> = part.pictures.iter().map(Vec::as_slice).collect();
        let request =
            CallRequest { pictures: &pictures, ..CallRequest::new(auditor, &part.packet, &dirs) };
        let audit = run.ask(request, 0, |run, text, call| {
            check_receipt(run.state(), call).map_err(Rejection::Void)?;
            let inputs = run.state().verdict_inputs().map_err(Rejection::NotJudged)?;
            let reply = AuditBody::parse_reply(text).map_err(Rejection::Unfit)?;
            inputs.admit(reply).map_err(Rejection::Unfit)
        })?;
        audits.push(audit);
    }
    let audit = Audit::merge(audits)
        .ok_or_else(|| run.state().illegal_step("there is no diff to audit"))?;
    let diff_parts = parts.iter().map(|part| part.diff_bytes).filter(|size| *size > 0);
    Ok((audit, diff_parts.collect()))
}

/// Checks a person's audit by the rules that a model's must meet.
fn admit_manual_audit(
    state: &RunState,
    supervisor: &Model,
    reply: AuditReply,
    channel: Channel,
) -> Result<Audit> {
    if !supervisor.is_manual() {
        let message =
            format!("the pinned supervisor is the model `{}`, and only it can sign", supervisor.id);
        return Err(Error::new(Code::VerdictRefused, message, "`countersign audit` asks it."));
    }
    let inputs = state.verdict_inputs()?;
    let viewed = reply.viewed.clone();
    let audit = inputs.admit(reply)?;
    if audit.verdict == Decision::Pass {
        inputs.check_viewed(&inputs.viewings(channel, &viewed))?;
    }
    Ok(audit)
}

fn refuse_unconfirmed(tried: &TriedReproductions) -> Result<()> {
    if tried.unconfirmed.is_empty() {
        return Ok(());
    }
    let message = format!("a reproduction shows no fault: {}", tried.unconfirmed.join("\n"));
    Err(Error::new(Code::VerdictRefused, message, "Give a command that fails, or leave it out."))
}

/// Refuses if `call` shows that `model` is really the worker or the supervisor.
fn ensure_third_model(state: &RunState, model: &Model, call: &Call) -> Result<()> {
    let identity = Identity::of(model).served([call]);
    let worker = state.attempt().map(|attempt| &attempt.worker);
    for other in worker.into_iter().chain(state.setup().supervisor()) {
        if let Some(why) = identity.same_as(&state.identity(other)) {
            let message = format!("`{}` is no other model: {why}", model.id);
            return Err(Error::new(Code::SameModel, message, "Register another."));
        }
    }
    Ok(())
}

/// Binds `audit` to the tree, the contract and the gate report, and appends that verdict to the
/// signed ledger. `viewed` are the images that a person says they have looked at.
fn sign_verdict(
    run: &mut Run,
    audit: Audit,
    reproductions: Vec<Reproduction>,
    channel: Channel,
    diff_parts: Vec<usize>,
    viewed: &[Digest],
) -> Result<()> {
    // An audit takes time, in which the files may have been edited.
    ensure_unchanged(run)?;
    let state = run.state();
    let inputs = state.verdict_inputs()?;
    let mut proof = inputs.report.integrity.proof.clone();
    if let Some(proof) = &mut proof {
        proof.withdraw(&audit.withdrawn_tests(inputs.report));
    }
    let verdict = Verdict {
        v: VERDICT_VERSION,
        proof,
        supervisor_exam: state.setup().supervisor_exam.clone(),
        subject: inputs.report.subject.clone(),
        gate_report_sha256: inputs.report_sha256.clone(),
        supervisor: state.setup().supervisor.clone(),
        worker: state.worker()?.id.clone(),
        channel,
        audit,
        diff_parts,
        files_audited: inputs.report.change.files.clone(),
        viewed: inputs.viewings(channel, viewed),
        reproductions,
        not_proved: find_caveats(state),
    };
    let verdict = run.record.put_document("the verdict", verdict)?;
    run.append(RunEvent::Signed(verdict))?;
    run.land_if_passed()
}
