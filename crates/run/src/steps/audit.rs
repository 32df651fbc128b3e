//! The supervisor's audit, by a model or by a person.

use countersign_core::event::Event;
use countersign_core::graph::Step;
use countersign_core::identity::{Call, Identity};
use countersign_core::packet::{Audit, AuditBody, AuditReply, Decision};
use countersign_core::registry::Model;
use countersign_core::state::State;
use countersign_core::verdict::{Channel, VERDICT_VERSION, Verdict};
use countersign_core::{Code, Digest, Error, ModelId, Result, caveat};
use countersign_models::{CallRequest, Question};
use countersign_session::calls::Rejection;

use crate::run::Run;

impl Run<'_> {
    /// Has the pinned model audit the whole change, each part from a fresh context.
    pub fn audit(&mut self) -> Result<()> {
        self.step(|run| {
            run.state().expect(Step::Audit)?;
            let setup = run.setup.clone();
            let supervisor = setup.supervisor()?;
            if supervisor.is_manual() {
                return Err(run
                    .state()
                    .illegal("a person supervises this run, and uses `countersign sign`"));
            }
            run.ensure_unchanged()?;
            let (audit, sizes) =
                run.request_audit(supervisor, |state, call| state.check_auditor(Some(call)))?;
            run.countersign(audit, Channel::Adapter, sizes, &[])
        })
    }

    /// Has one more model audit the work that has passed. It must be neither of the first two.
    pub fn second_opinion(&mut self, id: &ModelId) -> Result<Audit> {
        self.state().expect(Step::Pass)?;
        let setup = self.setup.clone();
        let model = setup.registry.get(id)?;
        let heard = self.request_audit(model, |state, call| {
            let mut others = state
                .attempt()
                .map(|attempt| &attempt.worker)
                .into_iter()
                .chain(setup.supervisor());
            match others.find_map(|other| {
                Identity::of(model).served([call]).same_as(&state.identity(other))
            }) {
                Some(why) => Err(Error::new(
                    Code::SameModel,
                    format!("`{id}` is no other model: {why}"),
                    "Register another.",
                )),
                None => Ok(()),
            }
        });
        // If some copies stay, nothing is lost.
        let _ = self.workspace.discard();
        if let Err(Error { code: Code::KeyLeaked, message, .. }) = &heard {
            self.record_leak(message.clone())?;
        }
        let (audit, _) = heard?;
        self.record(Event::Seconded { model: id.clone(), audit: Box::new(audit.clone()) })
            .map(|()| audit)
    }

    /// Gives the audit, and the size of each part of the diff.
    fn request_audit(
        &mut self,
        supervisor: &Model,
        check_receipt: impl Fn(&State, &Call) -> Result<()>,
    ) -> Result<(Audit, Vec<usize>)> {
        let tree = self.state().case()?.report.subject.tree.clone();
        let parts = self.audit_parts(supervisor)?;
        let mut audits = Vec::new();
        for part in &parts {
            let place = self.review_place(&tree)?;
            let pictures: Vec<&[u8]> = part.pictures.iter().map(Vec::as_slice).collect();
            let job = CallRequest {
                pictures: &pictures,
                ..CallRequest::new(supervisor, &part.packet, &place)
            };
            audits.push(self.ask(job, 0, |run, text, call| {
                check_receipt(run.state(), call).map_err(Rejection::Void)?;
                let inputs = run.state().case().map_err(Rejection::NotJudged)?;
                AuditBody::parse_reply(text)
                    .and_then(|reply| inputs.admit(reply))
                    .map_err(Rejection::Unfit)
            })?);
        }
        let audit = Audit::merge(audits)
            .ok_or_else(|| self.state().illegal("there is no diff to audit"))?;
        let sizes = parts.iter().map(|part| part.diff_bytes).filter(|size| *size > 0);
        Ok((audit, sizes.collect()))
    }

    /// Takes the verdict of a person who is the pinned supervisor. A refusal is recorded too.
    pub fn sign(&mut self, reply: AuditReply, channel: Channel) -> Result<()> {
        self.step(|run| {
            run.state().expect(Step::Audit)?;
            let supervisor = run.setup.supervisor()?;
            let case = run.state().case()?;
            let (whole, viewed) = (vec![case.report.change.diff_bytes], reply.viewed.clone());
            let admitted = if supervisor.is_manual() {
                case.admit(reply).and_then(|audit| match audit.verdict {
                    Decision::Pass => {
                        case.check_viewed(&case.viewings(channel, &viewed)).map(|()| audit)
                    }
                    _ => Ok(audit),
                })
            } else {
                let message = format!(
                    "the pinned supervisor is the model `{}`, and only it can sign",
                    supervisor.id
                );
                Err(Error::new(Code::VerdictRefused, message, "`countersign audit` asks it."))
            };
            match admitted {
                Ok(audit) => run.countersign(audit, channel, whole, &viewed),
                Err(refusal) => run.record(Event::Refused(refusal.clone())).and(Err(refusal)),
            }
        })
    }

    fn countersign(
        &mut self,
        audit: Audit,
        channel: Channel,
        diff_parts: Vec<usize>,
        attested: &[Digest],
    ) -> Result<()> {
        self.ensure_unchanged()?;
        let (state, case) = (self.state(), self.state().case()?);
        let verdict = Verdict {
            v: VERDICT_VERSION,
            subject: case.report.subject.clone(),
            gate_report_sha256: case.report_sha256.clone(),
            supervisor: state.setup().supervisor.clone(),
            worker: state.worker()?.id.clone(),
            channel,
            audit,
            diff_parts,
            files_audited: case.report.change.files.clone(),
            viewed: case.viewings(channel, attested),
            not_proved: caveat::of(state),
        };
        let verdict = self.journal.file("the verdict", verdict)?;
        self.record(Event::Signed(verdict))?;
        self.land_if_passed()
    }
}
