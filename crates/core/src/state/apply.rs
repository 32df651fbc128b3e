//! The two ways in which a state comes about: from a run's setup, and from one more event.
//!
//! Each event has a handler whose name begins with `on_`. A handler checks the event against the
//! state before it, so replaying a ledger judges every step again.

use std::collections::BTreeMap;

use super::RunState;
use super::after_pass::{ActionProgress, CycleProgress};
use crate::contract::Setup;
use crate::event::{Landing, RunEvent};
use crate::flag::Flag;
use crate::verdict::Verdict;
use crate::{Code, Error, Result};

impl RunState {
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
            supervisor_flag: Flag::of_supervisor(&setup),
            setup,
            path: Vec::new(),
            cause: None,
            is_cut_short: false,
            stall: None,
            leaked_keys: Vec::new(),
            contract: None,
            rival_work: None,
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
    pub fn after(mut self, event: &RunEvent) -> Result<Self> {
        if ends_a_stall(event) {
            self.stall = None;
        }
        match event {
            RunEvent::Started(_) => return Err(self.illegal_step("a run starts only once")),

            RunEvent::Planned(contract) => self.on_planned(contract)?,
            RunEvent::Routed(route) => self.on_routed(route)?,
            RunEvent::RivalWorked { tree } => self.on_rival_worked(tree)?,
            RunEvent::Dispatched(dispatch) => self.on_dispatched(dispatch)?,
            RunEvent::Worked { tree, reply } => self.on_worked(tree, reply)?,
            RunEvent::Reread { tree } => self.on_reread(tree)?,
            RunEvent::Gated(report) => self.on_gated(report)?,
            RunEvent::Signed(verdict) => self.on_signed(verdict)?,
            RunEvent::Retried => self.on_retried()?,
            RunEvent::Exhausted => self.on_exhausted()?,
            RunEvent::Excluded { worker, reason } => self.on_excluded(worker, reason)?,

            RunEvent::Called(call) => self.on_called(call),
            RunEvent::Refused(_) => self.on_refused(),
            RunEvent::Budgeted(budget) => self.budget = budget.or(self.budget),

            RunEvent::HoldResolved { hold, .. } => self.on_hold_resolved(hold)?,
            RunEvent::FlagAccepted(acceptance) => self.on_flag_accepted(acceptance)?,

            RunEvent::Stalled(error) => self.stall = Some(error.clone()),
            RunEvent::KeyLeaked { key_id, place } => self.on_key_leaked(key_id, place),
            RunEvent::Aborted(cause) => self.on_aborted(cause)?,
            RunEvent::Landed(landing) => self.on_landed(landing)?,
            RunEvent::Applied => self.on_applied()?,

            RunEvent::Seconded { model, audit } => self.on_seconded(model, audit)?,
            RunEvent::Held { reason } => self.on_held(reason)?,
            RunEvent::Delivered { branch, commit } => self.on_delivered(branch, commit)?,

            RunEvent::Authorised(authority) => self.on_authorised(authority)?,
            RunEvent::Revoked => self.on_revoked()?,
            RunEvent::DryRunExpired => self.on_dry_run_expired()?,
            RunEvent::ActionStarted { .. } => self.on_action_started()?,
            RunEvent::ActionEnded(result) => self.on_action_ended(result)?,

            RunEvent::LeftOut { .. } | RunEvent::Resumed | RunEvent::Waiting { .. } => {}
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
fn ends_a_stall(event: &RunEvent) -> bool {
    !matches!(
        event,
        RunEvent::Called(_)
            | RunEvent::Refused(_)
            | RunEvent::LeftOut { .. }
            | RunEvent::HoldResolved { .. }
            | RunEvent::Authorised(_)
            | RunEvent::Revoked
            | RunEvent::DryRunExpired
    )
}
