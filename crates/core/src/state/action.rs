//! The part of the state that decides whether an outside action may happen.

use super::State;
use crate::action::{Action, ActionOutcome, Authority, DryRun, Performance, Preconditions, Row};
use crate::graph::Step;
use crate::text::{list, shorten};
use crate::{Code, Error, Result};

#[derive(Debug, Clone, Default)]
pub(super) struct Clearance {
    pub(super) authority: Option<Authority>,
    pub(super) dry_run_expired: bool,
    pub(super) started: bool,
    pub(super) performance: Option<Performance>,
}

impl State {
    pub fn action(&self) -> Option<&Action> {
        self.setup.task.terms.action.as_ref()
    }

    /// The dry run of the content that has passed the gates, which also names that content.
    pub fn dry_run(&self) -> Option<&DryRun> {
        let is_current = matches!(self.step(), Step::Audit | Step::Pass);
        self.attempt().filter(|_| is_current)?.report.as_ref()?.document.dry_run.as_ref()
    }

    /// The authority that was given for the content as it stands.
    pub fn authority(&self) -> Option<&Authority> {
        let (given, dry_run) = (self.clearance.authority.as_ref()?, self.dry_run()?);
        (given.content_sha256 == dry_run.content_sha256).then_some(given)
    }

    /// `None` in a run that has no action.
    pub fn rows(&self) -> Option<Preconditions> {
        let row = |holds| if holds { Row::Satisfied } else { Row::Unresolved };
        let dry_run = self.dry_run();
        self.action().map(|_| Preconditions {
            authority: row(self.authority().is_some()),
            dry_run: row(dry_run.is_some_and(|run| run.passed) && !self.clearance.dry_run_expired),
            human_hold: row(dry_run.is_some() && self.open_holds().is_empty()),
            supervisor_audit: row(self.pass.is_some() && self.step() == Step::Pass),
        })
    }

    /// One blocker for each row that is unresolved, once there is content to decide on.
    pub(super) fn unresolved(&self) -> Vec<Error> {
        let (Some(action), Some(rows)) = (self.action(), self.rows()) else { return Vec::new() };
        if !matches!(self.step(), Step::Audit | Step::Pass) {
            return Vec::new();
        }
        let dry_run = match self.dry_run().filter(|run| !run.passed) {
            Some(failed) => format!("the dry run {}", shorten(&failed.text, 1500)),
            None => format!("the dry run is more than {} s old", action.dry_run_valid_secs),
        };
        let by_person = self.setup.supervisor().is_ok_and(|supervisor| supervisor.is_manual());
        let blockers = [
            Error::new(
                Code::NoAuthority,
                format!(
                    "nobody has authorised `{}` on `{}` with this content",
                    action.name, action.account
                ),
                "A person grants that with `countersign action authorize`.",
            ),
            Error::new(
                Code::NoDryRun,
                dry_run,
                "`countersign resume` repeats the dry run and the audit.",
            ),
            Error::new(
                Code::HumanHold,
                format!("a person must resolve: {}", list(self.open_holds(), 10)),
                "Run `countersign hold resolve HOLD`.",
            ),
            Error::new(
                Code::NoAudit,
                format!("`{}` has not passed the current evidence", self.setup.supervisor),
                if by_person { "Run `countersign sign`." } else { "Run `countersign audit`." },
            ),
        ];
        let rows = rows.named().into_iter().zip(blockers);
        let open = rows.filter(|((_, row), _)| *row == Row::Unresolved).map(|(_, blocker)| blocker);
        // An audit that waits only for a person's word on a flag has that for its blocker.
        let waits_for_flags = !self.open_flag_holds().is_empty();
        open.filter(|blocker| !(waits_for_flags && blocker.code == Code::NoAudit)).collect()
    }

    pub fn action_outcome(&self) -> ActionOutcome {
        match &self.clearance.performance {
            Some(performance) => performance.outcome,
            None if self.clearance.started => ActionOutcome::Unknown,
            None => ActionOutcome::NotStarted,
        }
    }

    pub fn performance(&self) -> Option<&Performance> {
        self.clearance.performance.as_ref()
    }

    /// Whether the run has an action that is still to come, so that its content can still change.
    pub fn awaits_action(&self) -> bool {
        self.action().is_some() && !self.clearance.started
    }

    /// Refuses unless there is content on which a person can decide.
    pub(super) fn content(&self) -> Result<(&Action, &DryRun)> {
        let action = self.action().ok_or_else(|| self.illegal("this run has no outside action"))?;
        self.ensure(!self.clearance.started, "the action has been started")?;
        let dry_run = self.dry_run();
        Ok((action, dry_run.ok_or_else(|| self.illegal("no content has passed the gates"))?))
    }

    pub(super) fn authorised(&mut self, given: &Authority) -> Result<()> {
        let (action, dry_run) = self.content()?;
        for (what, named, actual) in [
            ("action", given.action.as_str(), action.name.as_str()),
            ("account", &given.account, &action.account),
            ("content", given.content_sha256.as_str(), dry_run.content_sha256.as_str()),
        ] {
            if named != actual {
                return Err(Error::new(
                    Code::AuthorityRefused,
                    format!("the {what} is {actual:?}, not {:?}", shorten(named, 200)),
                    "Look at what the run would do now, and authorise exactly that.",
                ));
            }
        }
        self.clearance.authority = Some(given.clone());
        Ok(())
    }

    /// What a person decided was about the content as it was.
    pub(super) fn void_decisions(&mut self) {
        if self.action().is_some() {
            self.clearance.authority = None;
            self.resolved_holds.clear();
        }
    }
}
