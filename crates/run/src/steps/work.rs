//! Sends the work packet, and takes in the work.

use countersign_core::adapter::{AdapterConfig, Tools};
use countersign_core::event::{Dispatch, Event};
use countersign_core::graph::Step;
use countersign_core::identity::Identity;
use countersign_core::packet::{WorkBody, WorkReply, WorkStatus};
use countersign_core::registry::Model;
use countersign_core::reply::unreadable;
use countersign_core::text::{excerpt, shorten};
use countersign_core::{BlobStore, Code, Error, Oid, Result};
use countersign_gates::TestAccess;
use countersign_ledger::KeySource;
use countersign_models::{
    CallDirs, CallRequest, Packet, Question, Tests, WORK_INSTRUCTIONS, prompt,
};
use countersign_sandbox::looks_like_credential;
use countersign_session::calls::Rejection;
use countersign_session::folders::COPY;
use countersign_workspace::{
    Checkout, Git, Snapshot, refuse_unfinished_operation, snapshot_working_tree,
};

use crate::run::Run;
use crate::setup::advice::commands_to_fix;
use crate::workspace::READY;

/// The mark on the worker's copy that says whose it is.
const OWNER: &str = "owner";
/// The marks that say when the copy was made. What earlier calls wrote is not in it.
const CALLS_BEFORE: &str = "calls";
const ATTEMPT: &str = "attempt";
const QUICK_TEST_MILLIS: u64 = 10_000;
const MAX_SUMMARY_BYTES: usize = 4000;
const MAX_LISTED_TESTS: usize = 50;

impl Run<'_> {
    /// Sends the packet through the worker's adapter, or through `adapter`. For a manual worker
    /// it only writes the packet.
    pub fn dispatch(&mut self, adapter: Option<AdapterConfig>) -> Result<()> {
        self.step(|run| {
            let (worker, packet) = run.issue_packet(adapter)?;
            if worker.is_manual() { Ok(()) } else { run.call_worker(&worker, packet) }
        })
    }

    pub(crate) fn issue_packet(
        &mut self,
        adapter: Option<AdapterConfig>,
    ) -> Result<(Model, Packet)> {
        let state = self.state();
        state.expect(Step::Work)?;
        let mut worker = state.worker()?.clone();
        worker.adapter = adapter.clone().unwrap_or(worker.adapter);
        let supervisor = state.identity(state.setup().supervisor()?);
        if let Some(why) = adapter.as_ref().and_then(|_| Identity::of(&worker).same_as(&supervisor))
        {
            return Err(state.illegal(&format!("that adapter is the supervisor's model ({why})")));
        }
        let contract = &state.contract()?.document;
        let attempt = state.next_attempt();
        let packet = self.packet(&WorkBody {
            attempt,
            plan: contract.plan.clone(),
            criteria: contract.criteria.clone(),
            rules: state.setup().into(),
            failing_tests: commands_to_fix(&self.setup).take(MAX_LISTED_TESTS).cloned().collect(),
            revision: state.revision().cloned(),
            instructions: WORK_INSTRUCTIONS.to_owned(),
        });
        let uncontained = state.setup().is_uncontained(&worker);
        let dispatch = Dispatch {
            attempt,
            worker: worker.id.clone(),
            adapter,
            prompt: self.journal.put("the work packet", prompt(&packet)?.as_bytes())?,
            key_exposed: uncontained && self.session.keys.source() == KeySource::File,
        };
        self.record(Event::Dispatched(Box::new(dispatch)))?;
        Ok((worker, packet))
    }

    fn call_worker(&mut self, worker: &Model, packet: Packet) -> Result<()> {
        let (workspace, session) = (self.workspace.clone(), self.session);
        let (models, root) = (self.session.models(), &self.setup.source.root);
        let copy = workspace.copy(COPY);
        let launcher = workspace.launcher()?;
        let copy = if models.reaches_into(worker, root) { copy.at_own_path() } else { copy };
        let before = self.prepare_worker_copy(&copy, worker)?;
        let stale =
            copy.mark(CALLS_BEFORE).and_then(|count| count.parse().ok()).unwrap_or(usize::MAX);
        let ignored_before = copy.ignored()?;
        let TestAccess { policy, mut variables } = launcher.test_access(&copy)?;
        // A model gets no credential but its own.
        variables.retain(|(name, value)| {
            !looks_like_credential(name)
                && workspace.host.secrets.found_in(value.as_encoded_bytes()).next().is_none()
        });
        let is_bare_model = worker.adapter.has_tools(Tools::Editor);
        let files = if is_bare_model { self.files_of(&copy.snapshot()?)? } else { Vec::new() };
        let place = CallDirs { policy, variables, files, ..self.place(&copy) };
        let install = || {
            if let Some(setup) =
                workspace.terms.setup.as_ref().filter(|_| copy.needs_setup().unwrap_or(false))
            {
                session.environment.announce(setup, "for the worker's new dependencies");
                // If it fails, so will the gates, and they say why.
                copy.run_setup(|| Ok(launcher.update_dependencies(&copy, setup).ok()))?;
            }
            Ok(())
        };
        let run_tests = workspace
            .terms
            .test
            .as_ref()
            .map(|test| || install().and_then(|()| launcher.process(&copy, test)?.run()));
        let quick = self.setup.baseline.test_millis < QUICK_TEST_MILLIS;
        let tests = run_tests.as_ref().map(|run| Tests { run, quick });

        let is_revising_flags = self.state().is_revising_flags_only();
        let job =
            CallRequest { tests: tests.as_ref(), ..CallRequest::new(worker, &packet, &place) };
        let (tree, reply) = self.ask(job, stale, |_, text, _| {
            // On a full disk the worker's files may be cut short, so this is no reply to keep.
            workspace.ensure_room(text).map_err(Rejection::Void)?;
            let tree = install().and_then(|()| copy.snapshot()).map_err(Rejection::NotJudged)?;
            let change = if tree != before {
                Change::Files
            } else if is_revising_flags {
                Change::NothingAfterFlags
            } else {
                Change::Nothing
            };
            let mut reply = read_work_reply(text, worker, change).map_err(Rejection::Unfit)?;
            reply.summary = shorten(&reply.summary, MAX_SUMMARY_BYTES);
            Ok((tree, reply))
        })?;
        let mut ignored: Vec<_> = copy.ignored()?.difference(&ignored_before).cloned().collect();
        ignored.extend(copy.edited_includes().iter().map(|file| workspace.store.relative(file)));
        self.keep_ignored(&copy, &ignored)?;
        self.hand_in(tree, reply)
    }

    pub(crate) fn hand_in(&mut self, tree: Oid, reply: WorkReply) -> Result<()> {
        self.workspace.store.keep(self.state().next_attempt(), &tree, &self.setup.base)?;
        self.record(Event::Worked { tree, reply })
    }

    /// A worker goes on in its own copy. A new one starts from the base. Gives the tree that it
    /// last handed in, or the base.
    fn prepare_worker_copy(&self, copy: &Checkout, worker: &Model) -> Result<Oid> {
        let (setup, session) = (&self.setup, self.session);
        let mut own =
            self.state().attempts().iter().rev().take_while(|each| each.worker.id == worker.id);
        let last = own.find_map(|attempt| attempt.tree.as_ref());
        let start = last.unwrap_or(&setup.base.tree).clone();
        let attempt = self.state().next_attempt().to_string();
        let by_hand =
            self.state().attempts().iter().rev().nth(1).is_some_and(|a| a.worker.is_manual());
        if copy.exists()
            && copy.mark(OWNER).as_deref() == Some(worker.id.as_str())
            && (!by_hand || copy.mark(ATTEMPT) == Some(attempt.clone()))
        {
            return Ok(start);
        }
        copy.renew(&self.workspace.copy(READY), &setup.base.tree)?;
        copy.add_repository(&setup.base.commit)?;
        last.into_iter().try_for_each(|tree| copy.reset(tree))?;
        copy.include(&setup.base.included)?;
        copy.link_dependencies(&setup.base.borrowed)?;
        if let Some(command) = &setup.task.terms.setup {
            session.environment.announce(command, "for the worker");
            let output = copy.run_setup(|| self.workspace.launcher()?.run_setup(copy, command))?;
            if !output.succeeded() {
                let log = excerpt(&output.text(), 1500);
                let message = format!("`{command}` {} in the worker's copy\n{log}", output.ending);
                return Err(Error::new(
                    Code::CommandCannotRun,
                    message,
                    "Mend it, then `countersign resume`.",
                ));
            }
        }
        copy.set_mark(CALLS_BEFORE, &self.state().all_calls().len().to_string())?;
        copy.set_mark(ATTEMPT, &attempt)?;
        copy.set_mark(OWNER, worker.id.as_str()).map(|()| start)
    }

    /// The current attempt's work as it stands now, wherever its worker left it.
    pub(crate) fn work_as_it_stands(&self) -> Result<Snapshot> {
        let attempt =
            self.state().attempt().ok_or_else(|| self.state().illegal("there is no work yet"))?;
        let copy = self.workspace.copy(COPY);
        let tree = match (&self.setup.submission, &attempt.tree) {
            (Some(submission), _) => submission.tree.clone(),
            _ if attempt.worker.is_manual() => {
                refuse_unfinished_operation(&Git::find(&self.workspace.host)?, &self.setup.source)?;
                return snapshot_working_tree(&self.workspace.store, &self.setup.base);
            }
            (None, Some(tree)) if !copy.exists() => tree.clone(),
            (None, _) => copy.snapshot()?,
        };
        Ok(Snapshot { tree, left_out: self.journal.left_out().to_vec() })
    }

    /// The same, and what it leaves out goes on record.
    pub(crate) fn take_work(&mut self) -> Result<Oid> {
        let work = self.work_as_it_stands()?;
        self.note_left_out(work.left_out)?;
        Ok(work.tree)
    }
}

/// What a worker has changed since it last handed in work.
#[derive(Clone, Copy, PartialEq)]
enum Change {
    Files,
    Nothing,
    /// Nothing, after an attempt that was sent back only for its flags.
    NothingAfterFlags,
}

/// Reads how the worker says that its attempt ended.
fn read_work_reply(text: &str, worker: &Model, change: Change) -> Result<WorkReply> {
    let is_agent = worker.adapter.has_tools(Tools::Own);
    let done = |summary| WorkReply { status: WorkStatus::Done, summary };
    match WorkBody::parse_reply(text) {
        // The worker stands by the work that was flagged, in whatever words. A person decides.
        reply if change == Change::NothingAfterFlags => {
            Ok(done(reply.map_or_else(|_| text.to_owned(), |reply| reply.summary)))
        }
        Ok(reply) if reply.status == WorkStatus::Blocked && reply.summary.trim().is_empty() => {
            Err(unreadable("`blocked` needs its reason in `summary`"))
        }
        // An agent that finished its turn and changed files has handed in work, in whatever words.
        // One that changed nothing may only have printed an error.
        Err(_) if is_agent && change == Change::Files && !text.contains("\"blocked\"") => {
            Ok(done(text.to_owned()))
        }
        Err(_) if is_agent && change == Change::Nothing => {
            Err(unreadable(format!("it changed no file, and said: {}", excerpt(text, 600))))
        }
        reply => reply,
    }
}
