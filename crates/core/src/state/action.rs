//! Whether a run's outside action, such as a deployment, may happen, and whether it has.
//!
//! An action needs four preconditions, each for the content as it now stands: a person's
//! authority, a fresh dry run, no open hold, and the supervisor's PASS. It starts at most once.

use super::{RunState, RunStatus};
use crate::action::{
    Action, ActionOutcome, ActionResult, Authority, DryRun, PreconditionState, Preconditions,
};
use crate::graph::NodeKind;
use crate::text::{list, shorten};
use crate::{Code, Error, Result};

impl RunState {
    pub fn action(&self) -> Option<&Action> {
        self.setup.task.settings.action.as_ref()
    }

    /// Whether the run has an action that is still to come, so that its content can still change.
    pub fn awaits_action(&self) -> bool {
        self.action().is_some() && !self.action_progress.has_started
    }

    /// The dry run of the content that has passed the gates, which also names that content.
    pub fn dry_run(&self) -> Option<&DryRun> {
        if !self.is_past_the_gates() {
            return None;
        }
        self.attempt()?.report.as_ref()?.document.dry_run.as_ref()
    }

    /// The authority that was given for the content as it stands.
    pub fn authority(&self) -> Option<&Authority> {
        let authority = self.action_progress.authority.as_ref()?;
        let is_current = authority.content_sha256 == self.dry_run()?.content_sha256;
        if is_current { Some(authority) } else { None }
    }

    /// Which of the action's preconditions are met. It is `None` in a run that has no action.
    pub fn preconditions(&self) -> Option<Preconditions> {
        self.action()?;
        let met_if = |condition| {
            if condition { PreconditionState::Satisfied } else { PreconditionState::Unresolved }
        };
        let dry_run = self.dry_run();
        let dry_run_passed = dry_run.is_some_and(|dry_run| dry_run.passed);
        Some(Preconditions {
            authority: met_if(self.authority().is_some()),
            dry_run: met_if(dry_run_passed && !self.action_progress.dry_run_expired),
            human_hold: met_if(dry_run.is_some() && self.open_holds().is_empty()),
            supervisor_audit: met_if(self.pass.is_some() && self.step() == NodeKind::Pass),
        })
    }

    pub fn action_outcome(&self) -> ActionOutcome {
        match &self.action_progress.result {
            Some(result) => result.outcome,
            None if self.action_progress.has_started => ActionOutcome::Unknown,
            None => ActionOutcome::NotStarted,
        }
    }

    /// How the action's command ended, if its end was recorded.
    pub fn action_result(&self) -> Option<&ActionResult> {
        self.action_progress.result.as_ref()
    }

    fn is_past_the_gates(&self) -> bool {
        matches!(self.step(), NodeKind::Audit | NodeKind::Pass)
    }

    /// One blocker for each precondition that is not met, once there is content to decide on.
    pub(super) fn action_blockers(&self) -> Vec<Error> {
        let mut blockers = Vec::new();
        let (Some(action), Some(preconditions)) = (self.action(), self.preconditions()) else {
            return blockers;
        };
        if !self.is_past_the_gates() {
            return blockers;
        }
        if preconditions.authority == PreconditionState::Unresolved {
            let Action { name, account, .. } = action;
            blockers.push(Error::new(
                Code::NoAuthority,
                format!("nobody has authorised `{name}` on `{account}` with this content"),
                "A person grants that with `countersign action authorize`.",
            ));
        }
        if preconditions.dry_run == PreconditionState::Unresolved {
            blockers.push(self.dry_run_blocker(action));
        }
        if preconditions.human_hold == PreconditionState::Unresolved {
            blockers.push(Error::new(
                Code::HumanHold,
                format!("a person must resolve: {}", list(self.open_holds(), 10)),
                "Run `countersign hold resolve HOLD`.",
            ));
        }
        // An audit that waits only for a person's word on a flag has that for its blocker.
        if preconditions.supervisor_audit == PreconditionState::Unresolved
            && self.open_flag_holds().is_empty()
        {
            blockers.push(self.audit_blocker());
        }
        blockers
    }

    fn dry_run_blocker(&self, action: &Action) -> Error {
        let message = match self.dry_run() {
            Some(dry_run) if !dry_run.passed => {
                format!("the dry run {}", shorten(&dry_run.text, 1500))
            }
            _ => format!("the dry run is more than {} s old", action.dry_run_valid_secs),
        };
        let hint = "`countersign resume` repeats the dry run and the audit.";
        Error::new(Code::NoDryRun, message, hint)
    }

    fn audit_blocker(&self) -> Error {
        let message = format!("`{}` has not passed the current evidence", self.setup.supervisor);
        let hint = if self.has_manual_supervisor() {
            "Run `countersign sign`."
        } else {
            "Run `countersign audit`."
        };
        Error::new(Code::NoAudit, message, hint)
    }

    /// The action and its dry run. It refuses unless there is content on which a person can still
    /// decide.
    pub(super) fn pending_action(&self) -> Result<(&Action, &DryRun)> {
        let Some(action) = self.action() else {
            return Err(self.illegal_step("this run has no outside action"));
        };
        self.ensure_action_not_started()?;
        let Some(dry_run) = self.dry_run() else {
            return Err(self.illegal_step("no content has passed the gates"));
        };
        Ok((action, dry_run))
    }

    fn ensure_action_not_started(&self) -> Result<()> {
        self.ensure(!self.action_progress.has_started, "the action has been started")
    }

    /// Drops the authority and reopens the holds, as they were decided for content that has changed.
    pub(super) fn forget_action_approvals(&mut self) {
        if self.action().is_some() {
            self.action_progress.authority = None;
            self.resolved_holds.clear();
        }
    }

    pub(super) fn on_authorised(&mut self, authority: &Authority) -> Result<()> {
        let (action, dry_run) = self.pending_action()?;
        for (what, named, actual) in [
            ("action", authority.action.as_str(), action.name.as_str()),
            ("account", authority.account.as_str(), action.account.as_str()),
            ("content", authority.content_sha256.as_str(), dry_run.content_sha256.as_str()),
        ] {
            if named != actual {
                return Err(Error::new(
                    Code::AuthorityRefused,
                    format!("the {what} is {actual:?}, not {:?}", shorten(named, 200)),
                    "Look at what the run would do now, and authorise exactly that.",
                ));
            }
        }
        self.action_progress.authority = Some(authority.clone());
        Ok(())
    }

    pub(super) fn on_revoked(&mut self) -> Result<()> {
        self.ensure_action_not_started()?;
        self.ensure(self.action_progress.authority.is_some(), "there is no authority to revoke")?;
        self.action_progress.authority = None;
        self.landing = None;
        Ok(())
    }

    pub(super) fn on_dry_run_expired(&mut self) -> Result<()> {
        self.pending_action()?;
        self.action_progress.dry_run_expired = true;
        self.landing = None;
        Ok(())
    }

    pub(super) fn on_action_started(&mut self) -> Result<()> {
        self.pending_action()?;
        self.ensure(self.status() == RunStatus::Pass, "only a PASS can be performed")?;
        self.action_progress.has_started = true;
        Ok(())
    }

    pub(super) fn on_action_ended(&mut self, result: &ActionResult) -> Result<()> {
        let is_under_way = self.action_progress.has_started && self.action_result().is_none();
        self.ensure(is_under_way, "no action is under way")?;
        self.action_progress.result = Some(result.clone());
        Ok(())
    }
}
