//! An open run, and what happens around each of its steps.
//!
//! A blocker is not an edge of the graph. An outage, a hold or a limit leaves the run BLOCKED at
//! its node, so that `resume` can take the step again and no revision is used up. [`Run::step`]
//! turns an error into such a stall. Only the graph, or an `Aborted` entry, ends a run for good.

use std::path::Path;
use std::rc::Rc;

use countersign_core::budget::Budget;
use countersign_core::contract::Setup;
use countersign_core::event::RunEvent;
use countersign_core::graph::NodeKind;
use countersign_core::registry::Model;
use countersign_core::run_kind::RunKind;
use countersign_core::state::{RunState, RunStatus};
use countersign_core::{Code, Error, Result};
use countersign_session::Session;

use crate::records::run_record::RunRecord;
use crate::workspace::{REVIEW, RunWorkspace};

/// A run that this process drives. It holds the run's lock, so no other command can add to it.
pub struct Run<'a> {
    pub(crate) session: &'a Session,
    pub(crate) record: RunRecord,
    // These two never change. They are shared, so that a step can use them while it appends.
    pub(crate) setup: Rc<Setup>,
    pub(crate) workspace: Rc<RunWorkspace>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(session: &'a Session, record: RunRecord) -> Result<Self> {
        let setup = Rc::new(record.state().setup().clone());
        let workspace = Rc::new(RunWorkspace::of_run(session, &setup, record.dir())?);
        Ok(Self { session, record, setup, workspace })
    }

    /// Opens the run in the folder `dir` to go on with it, and repairs what a crash may have left.
    pub fn open(session: &'a Session, dir: &Path) -> Result<Self> {
        let mut run = Self::new(session, RunRecord::open_locked(dir, &session.keys)?)?;
        run.workspace.store.clear_locks(&run.workspace.copies)?;
        // Half of the supervisor's copy may have been removed since it was last used.
        run.workspace.copy(REVIEW).mark_possibly_modified()?;
        run.abort_if_leaked_at_start()?;
        // A crash can tear a group of entries in two.
        if let Some(event) = run.state().automatic_event() {
            run.append(event)?;
        }
        Ok(run)
    }

    /// Adds the credentials that `worker` has come by since the run was opened to those that are kept
    /// out of the change and the logs.
    pub(crate) fn add_secrets_of(&mut self, worker: &Model) -> Result<()> {
        let secrets = self.session.models().secrets_after_call(worker)?;
        if !self.workspace.host.secrets.includes(&secrets) {
            let mut workspace = RunWorkspace::of_run(self.session, &self.setup, self.record.dir())?;
            workspace.host.secrets.extend(&self.workspace.host.secrets);
            workspace.host.secrets.extend(&secrets);
            self.workspace = Rc::new(workspace);
        }
        Ok(())
    }

    pub fn record(&self) -> &RunRecord {
        &self.record
    }

    pub fn state(&self) -> &RunState {
        self.record.state()
    }

    /// Whether the graph has reached one of its two ends.
    pub(crate) fn is_at_end(&self) -> bool {
        matches!(self.state().step(), NodeKind::Pass | NodeKind::Blocked)
    }

    /// Whether the key that is now in use has leaked in this run. If so, nothing may happen until
    /// the key is replaced.
    pub(crate) fn has_leaked_current_key(&self) -> bool {
        self.state().has_leaked(self.session.keys.key().id())
    }

    /// Appends `event` to the ledger, unless the run's state refuses it.
    pub(crate) fn append(&mut self, event: RunEvent) -> Result<()> {
        self.record.append(self.session, event)
    }

    /// Records that the key was found in `place`.
    pub(crate) fn record_leak(&mut self, place: String) -> Result<()> {
        self.append(RunEvent::KeyLeaked { key_id: self.session.keys.key().id().to_owned(), place })
    }

    /// Ends a run that found the key at its start. Such a run has neither tried its base nor taken
    /// its held-out tests, so no new key can let it go on.
    pub(crate) fn abort_if_leaked_at_start(&mut self) -> Result<()> {
        let second_event = self.record.entries().get(1).map(|entry| &entry.event);
        let Some(RunEvent::KeyLeaked { place, .. }) = second_event else { return Ok(()) };
        if self.state().step() == NodeKind::Blocked || self.state().landing().is_some() {
            return Ok(());
        }
        self.append(RunEvent::Aborted(Error::new(
            Code::KeyLeaked,
            format!("the supervision key was found in {place}"),
            "Take it out, replace it with `countersign key rotate`, and start a new run.",
        )))
    }

    /// Takes one step. If something stops it, the run is BLOCKED where it stands, and the step
    /// can be taken again later. Only a request that makes no sense now comes back as an error.
    pub(crate) fn step(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.has_leaked_current_key() {
            tracing::debug!("no step is taken until the leaked key is replaced");
            return Ok(());
        }
        if let Err(error) = self.check_halt().and_then(|()| step(self)) {
            let error = self.session.screen(error, "an error message");
            if error.code == Code::KeyLeaked {
                self.record_leak(error.message)?;
            } else if is_callers_fault(error.code) {
                return Err(error);
            } else {
                tracing::debug!(code = ?error.code, "the step has stalled");
                self.append(RunEvent::Stalled(error))?;
            }
        }
        if self.is_done_with_copies() {
            self.workspace.remove_copies();
        }
        Ok(())
    }

    /// Refuses if the user has halted work. A halt takes nothing back from a run that is over.
    fn check_halt(&self) -> Result<()> {
        if self.state().status() == RunStatus::Pass && !self.state().awaits_action() {
            return Ok(());
        }
        self.session.check_halt()
    }

    fn is_done_with_copies(&self) -> bool {
        let state = self.state();
        let waits_for_loop =
            self.setup.kind() == RunKind::LoopCycle && state.step() == NodeKind::Pass;
        state.step() == NodeKind::Blocked || state.status() == RunStatus::Pass || waits_for_loop
    }

    /// Replaces those of the run's limits that `budget` sets.
    pub fn set_budget(&mut self, budget: Budget) -> Result<()> {
        budget.check()?;
        if budget.is_unset() || self.is_at_end() {
            return Ok(());
        }
        self.step(|run| run.append(RunEvent::Budgeted(budget)))
    }
}

/// Whether an error is about the command that was given. Such an error does not block the run.
fn is_callers_fault(code: Code) -> bool {
    matches!(
        code,
        Code::IllegalStep
            | Code::VerdictRefused
            | Code::Usage
            | Code::Tampered
            | Code::InvalidKey
            | Code::KeyRequested
            | Code::RunBusy
            | Code::AuthorityRefused
    )
}
