//! Calls a model and keeps the receipt. It waits out a fault that should pass, asks once more if
//! the reply will not do, and never repeats a call that has been answered.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::budget::{Budget, Spent};
use countersign_core::event::Event;
use countersign_core::identity::Call;
use countersign_core::packet::{Body, Packet};
use countersign_core::text::{document, name};
use countersign_core::{BlobStore, Code, Digest, Error, Oid, Result};
use countersign_models::{CallDirs, CallRequest};
use countersign_sandbox::Policy;
use countersign_session::calls::{CallResult, Next, RetryState, is_unfit, sleep_until};
use countersign_session::folders::HOMES;
use countersign_workspace::Checkout;

use crate::run::Run;

impl Run<'_> {
    pub(crate) fn packet(&self, body: Body) -> Packet {
        let setup = self.state().setup();
        let handoff = setup.team.as_ref().and_then(|part| match body {
            Body::Work(_) => part.work.clone(),
            _ => Some(part.audit.clone()),
        });
        Packet { handoff, ..Packet::new(&setup.run, &setup.task.objective, body) }
    }

    /// It lists no files.
    pub(crate) fn place(&self, copy: &Checkout) -> CallDirs {
        CallDirs {
            tree: copy.tree().to_owned(),
            workdir: copy.workdir(),
            scratch: copy.scratch().to_owned(),
            policy: Policy { read: self.workspace.shared(), ..Policy::default() },
            variables: Vec::new(),
            homes: self.workspace.copies.join(HOMES),
            files: Vec::new(),
        }
    }

    /// Those within the artifact root, and from there.
    pub(crate) fn files_of(&self, tree: &Oid) -> Result<Vec<PathBuf>> {
        let (files, prefix) = (self.workspace.store.files(tree)?, &self.setup.source.prefix);
        Ok(files.iter().filter_map(|file| Some(file.strip_prefix(prefix).ok()?.into())).collect())
    }

    pub(crate) fn review_place(&self, tree: &Oid) -> Result<CallDirs> {
        Ok(self.place(&self.workspace.review_copy(self.session, &self.setup, tree)?))
    }

    /// `accept` reads and judges a reply. The replies to the run's first `stale` calls are not
    /// used again.
    pub(crate) fn ask<T>(
        &mut self,
        job: CallRequest,
        stale: usize,
        accept: impl Fn(&Self, &str, &Call) -> Result<T>,
    ) -> Result<T> {
        let question = Digest::of_document(job.packet);
        if let Some((call, answer)) = self
            .state()
            .answer_to(&question, stale)
            // Two reviewers can get one question.
            .filter(|call| call.model == job.model.id)
            .and_then(|call| Some((call, call.answer.as_ref()?)))
        {
            match accept(self, &String::from_utf8_lossy(&self.journal.get(&answer.reply)?), call) {
                Err(error) if !matches!(error.code, Code::Io | Code::Git | Code::InvalidInput) => {}
                accepted => return accepted,
            }
        }
        let mut packet = job.packet.clone();
        let (mut waits, mut waited) = (RetryState::new(&self.session.retry_policy), Duration::ZERO);
        loop {
            let (budget, spent) = self.budget()?;
            self.session.check_halt()?;
            let (call, reply) = self.call(
                &CallRequest {
                    packet: &packet,
                    budget,
                    spent,
                    activity: Some(&self.session.environment.activity()),
                    ..job
                },
                &question,
                std::mem::take(&mut waited),
            )?;
            let answered = reply.is_ok();
            let error = match reply.and_then(|text| accept(self, &text, &call)) {
                Ok(accepted) => return Ok(accepted),
                // The fault is ours, so the reply still stands.
                Err(error)
                    if answered
                        && matches!(error.code, Code::Io | Code::Git | Code::InvalidInput) =>
                {
                    return Err(error);
                }
                Err(error) => error,
            };
            if answered {
                self.record(Event::Refused(error.clone()))?;
            }
            let (budget, spent) = self.budget()?;
            match waits.next(&error, budget.time_left(spent)) {
                Next::WaitUntil(until) => {
                    self.record(Event::Waiting { until: until.as_second(), cause: error })?;
                    waited = sleep_until(until);
                }
                Next::AskAgain(rejected) => packet.rejected = rejected,
                Next::GiveUp(error) => {
                    let (model, purpose) = (&job.model.id, name(&packet.purpose()));
                    let error = error.within(format!("`{model}` gave no usable {purpose} reply"));
                    let hint = "Run `countersign resume` to ask again. Its replies are among the \
                                run's blobs.";
                    return Err(match is_unfit(&error) {
                        true => Error::new(Code::UnreadableReply, error.message, hint),
                        false => error,
                    });
                }
            }
        }
    }

    /// Refuses if it is used up.
    fn budget(&self) -> Result<(Budget, Spent)> {
        let (budget, spent) = (self.state().budget(), self.state().spent());
        budget.allows_more(spent).map(|()| (budget, spent))
    }

    /// The outer error is for a call that could not be made or recorded.
    fn call(
        &mut self,
        job: &CallRequest,
        question: &Digest,
        waited: Duration,
    ) -> Result<(Call, Result<String>)> {
        let (session, model, purpose) = (self.session, job.model, job.packet.purpose());
        self.journal.put("a packet", document(job.packet).as_bytes())?;
        let caller = session.caller(&self.workspace.host, self.workspace.sandbox()?);
        session.announce(model, purpose);
        let exchange = CallResult::make(&caller, job, waited);
        let (call, reply) = exchange.receipt(session, &self.journal, question)?;
        self.record(Event::Called(Box::new(call.clone())))?;
        self.warn_of_unknown_usage(&call);
        match reply {
            Err(error) if error.code == Code::KeyLeaked => Err(error),
            reply => Ok((call, reply)),
        }
    }

    fn warn_of_unknown_usage(&self, call: &Call) {
        let (budget, usage) = (self.state().budget(), call.usage);
        let is_first = call.error.is_none()
            && self.state().calls(&call.model).filter(|it| it.error.is_none()).count() == 1;
        let unknown = [
            ("cost", budget.cost_usd.is_some() && usage.cost_usd.is_none()),
            ("tokens", budget.tokens.is_some() && usage.input_tokens.is_none()),
        ];
        for (what, _) in unknown.into_iter().filter(|(_, is_unknown)| is_first && *is_unknown) {
            self.session.environment.warn(format!(
                "`{}` does not report its {what}, so that budget cannot count its calls.",
                call.model
            ));
        }
    }
}
