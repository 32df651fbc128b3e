//! The two ways in which a state comes about: from a run's setup, and from one more event.
//!
//! Each event has a handler whose name begins with `on_`. A handler checks the event against the
//! state before it, so replaying a ledger judges every step again.

use std::collections::BTreeMap;

use super::State;
use super::action::ActionProgress;
use super::loop_cycle::CycleProgress;
use crate::contract::Setup;
use crate::event::{Event, Landing};
use crate::verdict::Verdict;
use crate::{Code, Error, Result};

impl State {
    /// The state of a new run. It refuses an unsafe graph, and a supervisor that is not registered.
    pub fn start(setup: Setup) -> Result<Self> {
        setup.graph.check()?;
        setup.supervisor()?;
        let flag_acceptances = match &setup.team {
            Some(membership) => membership.flag_acceptances.clone(),
            None => Vec::new(),
        };
        Ok(Self {
            node: setup.graph.start.clone(),
            budget: setup.task.budget,
            flag_acceptances,
            setup,
            path: Vec::new(),
            cause: None,
            is_cut_short: false,
            stall: None,
            leaked_keys: Vec::new(),
            contract: None,
            route: None,
            worker: None,
            retries_used: BTreeMap::new(),
            excluded: BTreeMap::new(),
            attempts: Vec::new(),
            revision: None,
            calls: Vec::new(),
            reusable_replies: Vec::new(),
            shown_pictures: Vec::new(),
            gate_millis: 0,
            resolved_holds: Vec::new(),
            cycle_progress: CycleProgress::default(),
            action_progress: ActionProgress::default(),
            pass: None,
            landing: None,
            applied: false,
        })
    }

    /// The state after `event`, or why the event cannot happen now.
    pub fn after(mut self, event: &Event) -> Result<Self> {
        if ends_a_stall(event) {
            self.stall = None;
        }
        match event {
            Event::Started(_) => return Err(self.illegal("a run starts only once")),

            Event::Planned(contract) => self.on_planned(contract)?,
            Event::Routed(route) => self.on_routed(route)?,
            Event::Dispatched(dispatch) => self.on_dispatched(dispatch)?,
            Event::Worked { tree, reply } => self.on_worked(tree, reply)?,
            Event::Reread { tree } => self.on_reread(tree)?,
            Event::Gated(report) => self.on_gated(report)?,
            Event::Signed(verdict) => self.on_signed(verdict)?,
            Event::Retried => self.on_retried()?,
            Event::Exhausted => self.on_exhausted()?,
            Event::Excluded { worker, reason } => self.on_excluded(worker, reason)?,

            Event::Called(call) => self.on_called(call),
            Event::Refused(_) => self.on_refused(),
            Event::Budgeted(budget) => self.budget = budget.or(self.budget),

            Event::HoldResolved { hold, .. } => self.on_hold_resolved(hold)?,
            Event::FlagAccepted(acceptance) => self.on_flag_accepted(acceptance)?,

            Event::Stalled(error) => self.stall = Some(error.clone()),
            Event::KeyLeaked { key_id, place } => self.on_key_leaked(key_id, place),
            Event::Aborted(cause) => self.on_aborted(cause)?,
            Event::Landed(landing) => self.on_landed(landing)?,
            Event::Applied => self.on_applied()?,

            Event::Seconded { model, audit } => self.on_seconded(model, audit)?,
            Event::Held { reason } => self.on_held(reason)?,
            Event::Delivered { branch, commit } => self.on_delivered(branch, commit)?,

            Event::Authorised(authority) => self.on_authorised(authority)?,
            Event::Revoked => self.on_revoked()?,
            Event::DryRunExpired => self.on_dry_run_expired()?,
            Event::ActionStarted { .. } => self.on_action_started()?,
            Event::ActionEnded(result) => self.on_action_ended(result)?,

            Event::LeftOut { .. } | Event::Resumed | Event::Waiting { .. } => {}
        }
        Ok(self)
    }

    fn on_key_leaked(&mut self, key_id: &str, place: &str) {
        self.leaked_keys.push(key_id.to_owned());
        self.stall = Some(Error::new(
            Code::KeyLeaked,
            format!("the supervision key was found in {place}"),
            "Replace it with `countersign key rotate`, then run `countersign resume`.",
        ));
    }

    fn on_aborted(&mut self, cause: &Error) -> Result<()> {
        self.ensure(self.landing.is_none(), "a PASS cannot be aborted")?;
        self.is_cut_short = true;
        self.cause = Some(cause.clone());
        Ok(())
    }

    fn on_landed(&mut self, landing: &Landing) -> Result<()> {
        // With a verdict of version 1, a loop's cycle landed before its other reviews.
        let pass = if self.passing_verdict().is_some_and(Verdict::is_version_1) {
            self.supervisors_pass()
        } else {
            self.pass()
        };
        self.ensure(pass.is_some() && self.landing.is_none(), "nothing is to land")?;
        self.landing = Some(landing.clone());
        Ok(())
    }

    fn on_applied(&mut self) -> Result<()> {
        self.ensure(self.landing.is_some(), "only a PASS can be applied")?;
        self.applied = true;
        Ok(())
    }
}

/// Whether `event` shows that a stalled run has gone on. Receipts, notes and a person's decisions
/// do not, as they can be recorded while the run stands still.
fn ends_a_stall(event: &Event) -> bool {
    !matches!(
        event,
        Event::Called(_)
            | Event::Refused(_)
            | Event::LeftOut { .. }
            | Event::HoldResolved { .. }
            | Event::Authorised(_)
            | Event::Revoked
            | Event::DryRunExpired
    )
}
