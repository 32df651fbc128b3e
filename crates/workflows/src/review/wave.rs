//! Sends a review out: the peer's jobs and the lead's lenses, all at once.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use countersign_core::registry::Model;
use countersign_core::text::{document, list};
use countersign_core::{BlobStore, Code, Error, Result, RunId, reply};
use countersign_ledger::{Record, RecordKind};
use countersign_models::{CallDirs, CallRequest, Packet, Question};
use countersign_report::markdown::{self, Layout};
use countersign_run::setup::held_out_above;
use countersign_session::calls::{
    AskError, CallResult, ModelSandbox, PlainAsker, RetryPolicy, ask_model,
};
use countersign_session::folders::return_logins;
use countersign_session::jobs::{JobState, JobStatus, Jobs, Order, own_program};
use countersign_session::records::{create_record, record_call};
use countersign_session::{Environment, Progress, new_id};

use super::history::History;
use super::lens::Lens;
use super::questions::{LensBody, ReconcileBody};
use super::reading::{Located, Reading};
use super::record::{Event, Review, ReviewStage};
use super::synthesis::{Reconciled, candidates, synthesise};
use super::tally::{Heard, Tally};
use super::{ERRAND_COMMAND, Peer, PeerJob, Prepared, disclosure, page};

const RECEIPTS: &str = "receipts.json";

/// Ends the peer jobs of a review that is given up.
pub fn reap_peers(environment: &Environment, review: &RunId) {
    let jobs = Jobs(environment);
    let is_ours =
        |job: &JobStatus| job.label.as_ref().is_some_and(|it| it.contains(review.as_str()));
    // Any that are left end at their own deadline.
    let _ = jobs.reap(&jobs.all().filter(is_ours).map(|job| job.id).collect::<Vec<_>>());
}

struct Wave<'a> {
    prepared: &'a Prepared<'a>,
    book: Record<ReviewStage>,
    model_sandbox: ModelSandbox,
    hidden: Vec<PathBuf>,
    retry_policy: RetryPolicy,
    notes: Vec<String>,
}

impl Prepared<'_> {
    pub fn run(self) -> Result<Review> {
        let (session, plan, environment) = (self.session, &self.plan, &self.session.environment);
        if let Some(why) = session.models().obstacle(&plan.lead) {
            let message = format!("the lead, `{}`, cannot be reached: {why}", plan.lead.id);
            return Err(Error::new(
                Code::ModelUnavailable,
                message,
                "Nothing was sent. Mend that, or name another with --lead.",
            ));
        }
        let own = self.project.as_ref().map_or(&plan.document, |project| &project.root);
        let hidden = vec![own.clone(), session.runs_dir.clone()];
        let model_sandbox = ModelSandbox::new(environment, &hidden, plan.no_sandbox)?;
        let history = History::of(session, &plan.document, self.afresh);
        let started = Event::ReviewStarted(Box::new(plan.clone()));
        let book = create_record(session, RecordKind::Review, &plan.review, &started)?;
        // Someone is waiting for this, so no quota is waited out for hours.
        let max_secs = session.retry_policy.max_secs.min(plan.hard_secs / 4);
        let retry_policy = RetryPolicy { max_secs, ..session.retry_policy.clone() };
        let notes = [&plan.warnings[..], &history.notes].concat();
        plan.warnings.iter().for_each(|text| environment.warn(text.clone()));
        let wave = Wave { prepared: &self, book, model_sandbox, hidden, retry_policy, notes };
        wave.run(&history).inspect_err(|_| reap_peers(environment, &plan.review))
    }

    fn objective(&self) -> String {
        format!("Review {}", self.plan.document_name())
    }

    fn packet(&self, question: &impl Question) -> Packet {
        Packet::new(&self.plan.review, self.objective(), question)
    }

    /// The lead and its peer twin get the same, but for the model that each is asked to be.
    fn lens_question(&self, lens: Lens, model: &Model, has_code: bool) -> LensBody {
        let (intake, secrets) = (&self.plan.intake, &self.session.environment.host.secrets);
        let slice = self.document.slice(intake.document_type, lens);
        LensBody {
            lens,
            is_slice: slice != self.document.text,
            document: secrets.redact(&slice),
            document_name: self.plan.document_name(),
            document_type: intake.document_type,
            origin: secrets.redact(&intake.origin),
            origin_is_validated: intake.origin_is_validated,
            has_code,
            model: model.adapter.model.clone(),
            effort: model.adapter.effort.clone(),
        }
    }
}

impl Wave<'_> {
    fn run(mut self, history: &History) -> Result<Review> {
        let Prepared { plan, document, .. } = self.prepared;
        let code = self.code()?;
        let jobs = plan.peer.as_ref().map_or(Ok(Vec::new()), |peer| self.start_peers(peer))?;
        let deadline = Instant::now() + Duration::from_secs(plan.hard_secs);
        let mut tally = Tally::new(self.prepared);
        self.ask_lead(code)?.into_iter().for_each(|heard| tally.add_lead(heard));
        for (job, heard) in self.collect_peers(&jobs, deadline)? {
            if let Some((file, reply)) = tally.add_peer(job, heard) {
                let sha256 = self.book.put("a peer's reply", reply.as_bytes())?;
                self.book.add(Event::PeerReplied { file, sha256 })?;
            }
        }
        let suppressed = history.suppress(&mut tally.found, document);
        let findings = synthesise(&tally.found, &self.reconcile(&tally.found)?, document);
        let not_landed = history.not_landed(&findings, document);
        let outcome = Box::new(tally.outcome(findings, suppressed, not_landed, self.notes));
        let report = markdown::render(&page(plan, &outcome, &BTreeMap::new()), Layout::Document);
        let report = self.book.put("the report", report.as_bytes())?;
        self.book.add(Event::Concluded { outcome, report })?;
        Ok(Review::of(self.book).expect("it has just been concluded"))
    }

    fn code(&mut self) -> Result<Option<CallDirs>> {
        let Prepared { session, plan, project, .. } = self.prepared;
        let Some(project) = project.as_ref().filter(|_| plan.code.is_some()) else {
            return Ok(None);
        };
        let held_out = held_out_above(&session.environment, project);
        match held_out.and_then(|held_out| self.model_sandbox.project(session, project, &held_out))
        {
            Err(error) if error.code != Code::KeyLeaked => {
                self.notes.push(format!("The feasibility lens had no code to read: {error}."));
                Ok(None)
            }
            copied => copied.map(Some),
        }
    }

    /// Gives those that started.
    fn start_peers(&mut self, peer: &Peer) -> Result<Vec<(Lens, RunId)>> {
        let Prepared { session, plan, here, .. } = self.prepared;
        let (jobs, mut started) = (Jobs(&session.environment), Vec::new());
        let (notice, audit_line) = disclosure(plan, peer);
        (session.environment.progress)(Progress::Disclosure { notice, audit_line });
        for lens in plan.shares.iter().map(|share| share.lens) {
            let id = new_id()?;
            let errand = PeerJob {
                model: peer.model.clone(),
                model_override: peer.model_override.clone(),
                review: plan.review.clone(),
                objective: self.prepared.objective(),
                question: self.prepared.lens_question(lens, &peer.model, false),
                hidden: self.hidden.clone(),
                no_sandbox: plan.no_sandbox,
                retry_policy: self.retry_policy.clone(),
                idle_secs: plan.idle_secs,
                receipts: jobs.dir(&id).join(RECEIPTS),
            };
            let order = Order {
                argv: vec![own_program()?.to_string_lossy().into_owned(), ERRAND_COMMAND.into()],
                workdir: here.clone(),
                label: Some(format!("review {}: {lens}", plan.review)),
                hard_secs: plan.hard_secs,
                idle_secs: None,
            };
            // On record before it leaves.
            self.book.put("a packet", document(&errand.packet()).as_bytes())?;
            self.book.add(Event::PeerStarted { lens, job: id.clone() })?;
            match jobs.start(Some(id), order, document(&errand).as_bytes()) {
                Ok(job) => started.push((lens, job.id)),
                Err(error) => {
                    self.notes.push(format!("The peer's {lens} job did not start: {error}."))
                }
            }
        }
        Ok(started)
    }

    fn ask_lead(&mut self, mut code: Option<CallDirs>) -> Result<Vec<Heard>> {
        let (prepared, book) = (self.prepared, &mut self.book);
        let (session, plan) = (prepared.session, &prepared.plan);
        let (lenses, mut asked) = (plan.intake.lenses(), Vec::new());
        let reads = code.as_ref().map_or("", |_| "; the feasibility lens can read this repository");
        let recipient = format!("{} ({}){reads}", plan.lead_recipient, list(&lenses, 9));
        for lens in &lenses {
            let code = code.take_if(|_| *lens == Lens::Feasibility);
            let packet =
                prepared.packet(&prepared.lens_question(*lens, &plan.lead, code.is_some()));
            asked.push((
                packet,
                code.map_or_else(|| self.model_sandbox.empty(&lens.to_string()), Ok)?,
            ));
        }
        let purpose = asked[0].0.purpose();
        (session.environment.progress)(Progress::Sending {
            model: &plan.lead.id,
            purpose,
            recipient,
        });
        let (caller, retry_policy) = (
            &session.caller(&self.model_sandbox.host, self.model_sandbox.sandbox),
            &self.retry_policy,
        );
        let (sender, exchanges) = mpsc::channel();
        thread::scope(|scope| {
            let calls = asked.iter().enumerate().map(|(index, (packet, place))| {
                let sender = sender.clone();
                let keep = move |exchange| {
                    // Nobody listens once a call could not be recorded.
                    let stop = |_| Error::new(Code::Io, "the review has stopped", "Try again.");
                    sender.send((index, exchange)).map_err(stop)
                };
                scope.spawn(move || {
                    let asker =
                        PlainAsker { session: Some(session), parse: Reading::parse, record: keep };
                    let request = CallRequest::new(&plan.lead, packet, place);
                    ask_model(caller, request, retry_policy, asker).map_err(AskError::into_error)
                })
            });
            let (calls, mut last) = (calls.collect::<Vec<_>>(), vec![None; lenses.len()]);
            drop(sender);
            for (index, exchange) in exchanges {
                last[index] = Some(record_call(
                    book,
                    session,
                    &lenses[index].to_string(),
                    exchange,
                    Event::Called,
                )?);
            }
            let heard = lenses.iter().zip(calls).zip(last).map(|((lens, call), last)| {
                let reading = call.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                Heard::new(*lens, last, reading)
            });
            Ok(heard.collect())
        })
    }

    fn collect_peers(
        &mut self,
        started: &[(Lens, RunId)],
        deadline: Instant,
    ) -> Result<Vec<(RunId, Heard)>> {
        let session = self.prepared.session;
        let (environment, mut heard) = (&session.environment, Vec::new());
        let (jobs, ids): (_, Vec<_>) =
            (Jobs(environment), started.iter().map(|(_, id)| id.clone()).collect());
        // A job whose folder is gone is no reason to lose the lead's findings.
        let _ = jobs.wait(&ids, deadline.saturating_duration_since(Instant::now()));
        let _ = jobs.reap(&ids);
        return_logins(&environment.work_dir, false)?;
        for (lens, id) in started {
            let receipts = fs::read(jobs.dir(id).join(RECEIPTS)).unwrap_or_default();
            let mut last = None;
            for exchange in serde_json::from_slice::<Vec<CallResult>>(&receipts).unwrap_or_default()
            {
                last = Some(record_call(
                    &mut self.book,
                    session,
                    &format!("{lens}, the peer"),
                    exchange,
                    Event::Called,
                )?);
            }
            let (state, detail) = match jobs.status(id) {
                Ok(job) => (job.end.state, job.end.detail),
                Err(error) => (JobState::DiedWithoutResult, Some(error.message)),
            };
            // The reply is the one on record. A job that fails has said why in its last call.
            let reading = match last.as_ref().map(|call| (&call.answer, &call.error)) {
                Some((Some(answer), _)) if matches!(state, JobState::Done | JobState::Failed) => {
                    Reading::parse(&String::from_utf8_lossy(&self.book.get(&answer.reply)?))
                }
                Some((_, Some(error))) if state == JobState::Failed => Err(error.clone()),
                _ => Err(reply::unreadable(
                    jobs.last_words(id)
                        .filter(|_| state == JobState::Failed)
                        .or(detail)
                        .unwrap_or_default(),
                )),
            };
            let mut one = Heard::new(*lens, last, reading);
            match state {
                JobState::NeverStarted => continue,
                JobState::Running => one.state = JobState::Timeout,
                JobState::Timeout | JobState::DiedWithoutResult => one.state = state,
                JobState::Done | JobState::Failed => {}
            }
            heard.push((id.clone(), one));
        }
        Ok(heard)
    }

    /// Without the lead's answers, only findings in one place merge.
    fn reconcile(&mut self, found: &[Located]) -> Result<Reconciled> {
        let Prepared { session, plan, document, .. } = self.prepared;
        let Some(findings) = candidates(found, document) else { return Ok(Reconciled::default()) };
        let (document, document_name) =
            (session.environment.host.secrets.redact(&document.text), plan.document_name());
        let packet = self.prepared.packet(&ReconcileBody { document, document_name, findings });
        let place = self.model_sandbox.empty("reconcile")?;
        let answers = self.model_sandbox.ask(
            session,
            CallRequest::new(&plan.lead, &packet, &place),
            &self.retry_policy,
            ReconcileBody::parse_reply,
            |it| record_call(&mut self.book, session, "reconcile", it, Event::Called).map(drop),
        );
        // A halt is no reason to lose the findings that are in hand.
        let answers = match answers {
            Err(AskError::Stopped(error)) if error.code != Code::Halted => return Err(error),
            answers => answers.map_err(AskError::into_error),
        };
        Ok(answers.unwrap_or_else(|error| {
            let lost = "so duplicates and contradictions may remain";
            self.notes.push(format!("The lead did not reconcile the findings, {lost}: {error}."));
            Reconciled::missing()
        }))
    }
}
