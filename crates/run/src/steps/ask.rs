//! Asks a model within a run. Each call, refusal and wait goes into the ledger, and a call that has
//! been answered is never repeated.

use std::rc::Rc;

use countersign_core::event::RunEvent;
use countersign_core::identity::Call;
use countersign_core::purpose::Purpose;
use countersign_core::registry::Model;
use countersign_core::text::document;
use countersign_core::{BlobStore, Code, Digest, Error, Oid, Result};
use countersign_models::{CallDirs, CallRequest, Packet, Question};
use countersign_session::calls::{AskError, Asker, CallResult, Rejection, ask_model};
use jiff::Timestamp;

use crate::run::Run;
use crate::steps::question_digest::question_digest;

impl Run<'_> {
    /// The packet for `question`, with the handoff of the run's team if it has one.
    pub(crate) fn packet<Q: Question>(&self, question: &Q) -> Packet {
        let setup = self.state().setup();
        let mut packet = Packet::new(&setup.run, &setup.task.objective, question);
        if let Some(team_step) = &setup.team {
            packet.handoff = if Q::PURPOSE == Purpose::WORK {
                team_step.work.clone()
            } else {
                Some(team_step.audit.clone())
            };
        }
        packet
    }

    /// The folders for a call to the supervisor, with a read-only copy of `tree`.
    pub(crate) fn review_dirs(&self, tree: &Oid) -> Result<CallDirs> {
        let copy = self.workspace.review_copy(self.session, &self.setup, tree)?;
        Ok(self.workspace.call_dirs(&copy))
    }

    /// Gets a reply that `accept` takes: a stored one to the same packet, or else a new one. The
    /// replies to the run's first `stale_calls` calls are not used again.
    pub(crate) fn ask<T>(
        &mut self,
        request: CallRequest,
        stale_calls: usize,
        accept: impl Fn(&Self, &str, &Call) -> Result<T, Rejection>,
    ) -> Result<T> {
        let question = question_digest(&request.packet.purpose(), request.packet);
        // Two reviewers can get one question, so the model must match too.
        if let Some(call) = self.state().answer_to(&question, stale_calls)
            && call.model == request.model.id
            && let Some(answer) = &call.answer
        {
            let stored = self.record.get(&answer.reply)?;
            match accept(self, &String::from_utf8_lossy(&stored), call) {
                Ok(reply) => return Ok(reply),
                Err(Rejection::NotJudged(error)) => return Err(error),
                Err(Rejection::Unfit(error) | Rejection::Void(error)) => {
                    tracing::debug!(code = ?error.code, "the stored reply will not do, so the model is asked");
                }
            }
        }
        let session = self.session;
        let workspace = Rc::clone(&self.workspace);
        let caller = session.caller(&workspace.host, workspace.sandbox()?);
        let activity = session.environment.activity();
        let request = CallRequest {
            budget: self.state().budget(),
            spent: self.state().spent(),
            activity: Some(&activity),
            ..request
        };
        let asker = RunAsker { run: self, model: request.model, question, accept };
        ask_model(&caller, request, &session.retry_policy, asker)
            .map_err(|failure| blocker(failure, &request))
    }

    /// Warns, at a model's first reply, of each budget that cannot count its calls.
    fn warn_of_unknown_usage(&self, call: &Call) {
        let replies = self.state().calls(&call.model).filter(|earlier| earlier.error.is_none());
        if call.error.is_some() || replies.count() != 1 {
            return;
        }
        let warn = |what: &str| {
            self.session.environment.warn(format!(
                "`{}` does not report its {what}, so that budget cannot count its calls.",
                call.model
            ));
        };
        let budget = self.state().budget();
        if budget.cost_usd.is_some() && call.usage.cost_usd.is_none() {
            warn("cost");
        }
        if budget.tokens.is_some() && call.usage.input_tokens.is_none() {
            warn("tokens");
        }
    }
}

/// The run's blocker for a request that got no usable reply.
fn blocker(failure: AskError, request: &CallRequest) -> Error {
    let context =
        format!("`{}` gave no usable {} reply", request.model.id, request.packet.purpose());
    match failure {
        AskError::UnfitReply(error) => Error::new(
            Code::UnreadableReply,
            error.within(context).message,
            "Run `countersign resume` to ask again. Its replies are among the run's blobs.",
        ),
        AskError::NoReply(error) => error.within(context),
        AskError::Stopped(error) => error,
    }
}

/// Keeps the record of one question in a run's ledger.
struct RunAsker<'a, 'session, F> {
    run: &'a mut Run<'session>,
    model: &'a Model,
    /// The digest of the packet as it was first put.
    question: Digest,
    accept: F,
}

impl<'session, T, F> Asker for RunAsker<'_, 'session, F>
where
    F: Fn(&Run<'session>, &str, &Call) -> Result<T, Rejection>,
{
    type Reply = T;

    fn before_call(&mut self, packet: &Packet) -> Result<()> {
        self.run.session.check_halt()?;
        // Storing a packet refuses one that holds the key, and that must happen before it is sent.
        self.run.record.put("a packet", document(packet).as_bytes())?;
        self.run.session.announce(self.model, packet.purpose());
        Ok(())
    }

    fn record_call(&mut self, result: CallResult) -> Result<()> {
        let (call, reply) = result.receipt(self.run.session, &self.run.record, &self.question)?;
        self.run.append(RunEvent::Called(Box::new(call.clone())))?;
        self.run.warn_of_unknown_usage(&call);
        match reply {
            Err(error) if error.code == Code::KeyLeaked => Err(error),
            _ => Ok(()),
        }
    }

    fn accept(&mut self, text: &str) -> Result<T, Rejection> {
        let call = self.run.state().all_calls().last().expect("the call has just been recorded");
        (self.accept)(self.run, text, call)
    }

    fn record_refusal(&mut self, why: &Error) -> Result<()> {
        self.run.append(RunEvent::Refused(why.clone()))
    }

    fn record_wait(&mut self, until: Timestamp, cause: &Error) -> Result<()> {
        self.run.append(RunEvent::Waiting { until: until.as_second(), cause: cause.clone() })
    }
}
