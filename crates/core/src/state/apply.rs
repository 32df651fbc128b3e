//! The fold itself. Each event is checked against the state before it, so replaying a ledger
//! judges every step again.

use super::{State, Status};
use crate::contract::Setup;
use crate::event::Event;
use crate::graph::{Outcome, Step};
use crate::verdict::Verdict;
use crate::{Code, Error, Result};

impl State {
    pub fn start(setup: Setup) -> Result<Self> {
        setup.graph.check()?;
        setup.supervisor()?;
        Ok(Self {
            node: setup.graph.start.clone(),
            budget: setup.task.budget,
            flag_acceptances: setup
                .team
                .iter()
                .flat_map(|it| it.flag_acceptances.clone())
                .collect(),
            setup,
            path: Vec::new(),
            contract: None,
            route: None,
            worker: None,
            retries: Default::default(),
            excluded: Default::default(),
            attempts: Vec::new(),
            revision: None,
            calls: Vec::new(),
            answered: Vec::new(),
            gate_millis: 0,
            shown: Vec::new(),
            resolved_holds: Vec::new(),
            slice: Default::default(),
            clearance: Default::default(),
            cause: None,
            overrun: false,
            stall: None,
            leaked_keys: Vec::new(),
            pass: None,
            landing: None,
            applied: false,
        })
    }

    /// The state after `event`, or why the event cannot happen now.
    pub fn after(mut self, event: &Event) -> Result<Self> {
        let is_aside = matches!(
            event,
            Event::Called(_)
                | Event::Refused(_)
                | Event::LeftOut { .. }
                | Event::HoldResolved { .. }
                | Event::Authorised(_)
                | Event::Revoked
                | Event::DryRunExpired
        );
        if !is_aside {
            self.stall = None;
        }
        match event {
            Event::Started(_) => return Err(self.illegal("a run starts only once")),
            Event::Called(call) => {
                if call.model == self.setup.supervisor && call.error.is_none() {
                    self.shown.extend(call.pictures.iter().cloned());
                }
                self.answered.extend(call.answer.as_ref().map(|_| self.calls.len()));
                self.calls.push((**call).clone());
            }
            Event::Planned(contract) => {
                self.expect(Step::Plan)?;
                self.ensure(
                    contract.document.honours(&self.setup),
                    "the contract loosens the task",
                )?;
                self.contract = Some((**contract).clone());
                self.follow(Outcome::Planned, None);
            }
            Event::Routed(route) => self.routed(route)?,
            Event::Dispatched(dispatch) => self.dispatched(dispatch)?,
            Event::Worked { tree, reply } => self.worked(tree, reply)?,
            Event::LeftOut { .. } => {}
            Event::Reread { tree } => self.reread(tree)?,
            Event::Gated(report) => self.gated(report)?,
            Event::HoldResolved { hold, .. } => {
                if self.action().is_some() {
                    self.content()?;
                }
                self.ensure(self.open_holds().contains(&hold), "that hold is not open")?;
                self.resolved_holds.push(hold.clone());
                if self.stall.as_ref().is_some_and(|stall| stall.code == Code::HumanHold) {
                    self.stall = self.hold_blocker();
                }
            }
            Event::Signed(verdict) => self.signed(verdict)?,
            Event::FlagAccepted(acceptance) => self.flag_accepted(acceptance)?,
            Event::Refused(_) => drop(self.answered.pop_if(|at| *at + 1 == self.calls.len())),
            Event::Resumed | Event::Waiting { .. } => {}
            Event::Budgeted(budget) => self.budget = budget.or(self.budget),
            Event::Retried | Event::Exhausted => {
                self.expect(Step::Retry)?;
                let again = *event == Event::Retried;
                self.ensure(again == self.has_retries(), "the retries were miscounted")?;
                *self.retries.entry(self.worker()?.id.clone()).or_default() += u32::from(again);
                let cause = self.cause.take();
                self.follow(if again { Outcome::Again } else { Outcome::Exhausted }, cause);
            }
            Event::Excluded { worker, reason } => {
                self.expect(Step::Exclude)?;
                self.ensure(self.worker.as_ref() == Some(worker), "that is not the worker")?;
                self.excluded.insert(worker.clone(), reason.clone());
                self.worker = None;
                let cause = self.cause.take();
                self.follow(Outcome::Excluded, cause);
            }
            Event::Stalled(error) => self.stall = Some(error.clone()),
            Event::KeyLeaked { key_id, place } => {
                self.leaked_keys.push(key_id.clone());
                self.stall = Some(Error::new(
                    Code::KeyLeaked,
                    format!("the supervision key was found in {place}"),
                    "Replace it with `countersign key rotate`, then run `countersign resume`.",
                ));
            }
            Event::Landed(landing) => {
                let is_old = self.passing_verdict().is_some_and(Verdict::is_version_1);
                let pass = if is_old { self.supervisors_pass() } else { self.pass() };
                self.ensure(pass.is_some() && self.landing.is_none(), "nothing is to land")?;
                self.landing = Some(landing.clone());
            }
            Event::Aborted(cause) => {
                self.ensure(self.landing.is_none(), "a PASS cannot be aborted")?;
                (self.overrun, self.cause) = (true, Some(cause.clone()));
            }
            Event::Seconded { model, audit } => {
                self.ensure_undelivered_pass()?;
                self.slice.second_audits.push((model.clone(), (**audit).clone()));
            }
            Event::Held { reason } => {
                self.ensure_undelivered_pass()?;
                self.slice.hold_reason = Some(reason.clone());
            }
            Event::Delivered { branch, commit } => {
                self.ensure_undelivered_pass()?;
                self.slice.delivery = Some((branch.clone(), commit.clone()));
            }
            Event::Applied => {
                self.ensure(self.landing.is_some(), "only a PASS can be applied")?;
                self.applied = true;
            }
            Event::Authorised(given) => self.authorised(given)?,
            Event::Revoked => {
                self.ensure(!self.clearance.started, "the action has been started")?;
                self.ensure(self.clearance.authority.is_some(), "there is no authority to revoke")?;
                (self.clearance.authority, self.landing) = (None, None);
            }
            Event::DryRunExpired => {
                self.content()?;
                (self.clearance.dry_run_expired, self.landing) = (true, None);
            }
            Event::ActionStarted { .. } => {
                self.content()?;
                self.ensure(self.status() == Status::Pass, "only a PASS can be performed")?;
                self.clearance.started = true;
            }
            Event::ActionEnded(performance) => {
                let is_under_way = self.clearance.started && self.performance().is_none();
                self.ensure(is_under_way, "no action is under way")?;
                self.clearance.performance = Some(performance.clone());
            }
        }
        Ok(self)
    }

    pub(super) fn ensure(&self, holds: bool, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.illegal(otherwise)) }
    }
}
