//! A run that this process drives, and what its steps share.

use std::path::Path;
use std::rc::Rc;

use countersign_core::budget::Budget;
use countersign_core::contract::Setup;
use countersign_core::event::Event;
use countersign_core::graph::Step;
use countersign_core::routing::{self, Standing};
use countersign_core::state::{State, Status};
use countersign_core::{Code, Error, Result};
use countersign_session::Session;

use crate::records::journal::Journal;
use crate::setup::start::facts;
use crate::workspace::{REVIEW, RunWorkspace};

/// While this lives, no other command can add to the run.
pub struct Run<'a> {
    pub(crate) session: &'a Session,
    pub(crate) journal: Journal,
    pub(crate) setup: Rc<Setup>,
    pub(crate) workspace: Rc<RunWorkspace>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(session: &'a Session, journal: Journal) -> Result<Self> {
        let setup = Rc::new(journal.state().setup().clone());
        let workspace = RunWorkspace::of_run(session, &setup, journal.dir())?.into();
        Ok(Self { session, journal, setup, workspace })
    }

    pub fn open(session: &'a Session, dir: &Path) -> Result<Self> {
        let mut run = Self::new(session, Journal::open_locked(dir, &session.keys)?)?;
        run.workspace.store.clear_locks(&run.workspace.copies)?;
        // Half of it may have been removed since.
        run.workspace.copy(REVIEW).mark_possibly_modified()?;
        run.end_if_untried()?;
        // A crash can tear a group of entries in two.
        if let Some(event) = run.state().automatic() {
            run.record(event)?;
        }
        Ok(run)
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn state(&self) -> &State {
        self.journal.state()
    }

    pub(crate) fn record(&mut self, event: Event) -> Result<()> {
        self.journal.record(self.session, event)
    }

    pub(crate) fn record_leak(&mut self, place: String) -> Result<()> {
        self.record(Event::KeyLeaked { key_id: self.session.keys.key().id().to_owned(), place })
    }

    /// A run that found the key at its start has neither tried its base nor taken its held-out
    /// tests, so no new key can let it go on.
    pub(crate) fn end_if_untried(&mut self) -> Result<()> {
        let state = self.state();
        match self.journal.entries().get(1).map(|entry| &entry.event) {
            Some(Event::KeyLeaked { place, .. })
                if state.step() != Step::Blocked && state.landing().is_none() =>
            {
                self.record(Event::Aborted(Error::new(
                    Code::KeyLeaked,
                    format!("the supervision key was found in {place}"),
                    "Take it out, replace it with `countersign key rotate`, and start a new run.",
                )))
            }
            _ => Ok(()),
        }
    }

    /// Takes one step. If something stops it, the run is BLOCKED where it stands, and the step
    /// can be taken again later. Only a request that makes no sense now comes back as an error.
    pub(crate) fn step(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.state().has_leaked(self.session.keys.key().id()) {
            return Ok(());
        }
        // A halt takes nothing back from a run that is over.
        let is_over = self.state().status() == Status::Pass && !self.state().awaits_action();
        let outcome = (if is_over { Ok(()) } else { self.session.check_halt() })
            .and_then(|()| step(self))
            .map_err(|error| self.session.screen(error, "an error message"));
        match outcome {
            Ok(()) => {}
            Err(error) if error.code == Code::KeyLeaked => self.record_leak(error.message)?,
            Err(error) if is_callers_fault(error.code) => return Err(error),
            Err(error) => self.record(Event::Stalled(error))?,
        }
        let state = self.state();
        let is_with_the_loop = self.setup.is_slice && state.step() == Step::Pass;
        if state.step() == Step::Blocked || state.status() == Status::Pass || is_with_the_loop {
            // If some stay, nothing is lost.
            let _ = self.workspace.discard();
        }
        Ok(())
    }

    /// Replaces the limits that `budget` has.
    pub fn set_budget(&mut self, budget: Budget) -> Result<()> {
        budget.check()?;
        let has_ended = matches!(self.state().step(), Step::Pass | Step::Blocked);
        if budget.is_unset() || has_ended {
            Ok(())
        } else {
            self.step(|run| run.record(Event::Budgeted(budget)))
        }
    }

    /// Follows the graph until the run ends, is blocked, or needs a person.
    pub fn drive(&mut self) -> Result<()> {
        self.drive_under(|_| Ok(None))
    }

    /// The same, but `guard` looks at the run before each step, and may give a reason to abort it.
    pub fn drive_under(
        &mut self,
        mut guard: impl FnMut(&Self) -> Result<Option<Error>>,
    ) -> Result<()> {
        if self.state().can_reread() {
            self.step(|run| run.read_again(run.lacks_dry_run()))?;
        }
        loop {
            let is_over = matches!(self.state().step(), Step::Pass | Step::Blocked);
            if let Some(cause) = if is_over { None } else { guard(self)? } {
                self.record(Event::Aborted(cause))?;
                // If some copies stay, nothing is lost.
                let _ = self.workspace.discard();
            }
            let state = self.state();
            let before = self.journal.entries().len();
            match state.step() {
                Step::Plan => {
                    self.step(|run| run.ensure_a_worker().and_then(|()| run.make_plan(None)))?
                }
                Step::Route => self.route()?,
                Step::Work if state.setup().submission.is_some() => self.verify()?,
                Step::Work if state.open_attempt().is_some_and(|open| open.worker.is_manual()) => {
                    break;
                }
                Step::Work => self.dispatch(None)?,
                Step::Gates => self.step(Self::run_gates)?,
                Step::Audit if state.setup().supervisor()?.is_manual() => break,
                Step::Audit => self.audit()?,
                Step::Pass => self.step(Self::land_if_passed)?,
                _ => break,
            }
            if self.state().blocker().is_some() || self.journal.entries().len() == before {
                break;
            }
        }
        Ok(())
    }

    fn choose_worker(&self) -> Result<routing::Route> {
        let (state, setup) = (self.state(), self.state().setup());
        let request = routing::Request {
            registry: &setup.registry,
            capabilities: &setup.task.capabilities,
            needs_vision: setup.task.terms.images.is_some(),
            named: setup.named_worker.as_ref(),
            excluded: state.excluded(),
            facts: &facts(self.session, &setup.registry, Some(self.journal.dir())),
        };
        Ok(request.route(setup.supervisor()?, &state.identity(setup.supervisor()?)))
    }

    /// Spares the cost of a plan that nobody could carry out.
    fn ensure_a_worker(&self) -> Result<()> {
        let route = self.choose_worker()?;
        if route.worker.is_some() { Ok(()) } else { Err(route.nobody()) }
    }

    pub fn route(&mut self) -> Result<()> {
        self.step(|run| {
            run.state().expect(Step::Route)?;
            let route = run.choose_worker()?;
            let may_return =
                route.candidates.iter().any(|each| each.standing == Standing::Unavailable);
            if route.worker.is_none() && may_return {
                let hint = "Make that model available, then run `countersign resume`.".to_owned();
                return Err(Error { hint, ..route.nobody() });
            }
            run.record(Event::Routed(route))
        })
    }
}

fn is_callers_fault(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        IllegalStep
            | VerdictRefused
            | Usage
            | Tampered
            | InvalidKey
            | KeyRequested
            | RunBusy
            | AuthorityRefused
    )
}
