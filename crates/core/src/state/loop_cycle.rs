//! What follows the supervisor's PASS in a cycle of a backlog loop.
//!
//! A cycle is a PASS only once the loop has had all its reviews and has committed it. Until then a
//! second reviewer can reject it, or the loop can hold it for a person. Messages call the change
//! that a cycle makes a "slice".

use super::after_pass::Delivery;
use super::{RunState, RunStatus};
use crate::graph::NodeKind;
use crate::packet::{Audit, Decision};
use crate::run_kind::RunKind;
use crate::text::{list, shorten};
use crate::verdict::{Pass, Verdict};
use crate::{Code, Error, ModelId, Oid, Result};

/// A part of the name of every branch on which a loop's commit waits for a person.
const HELD_BRANCH_MARK: &str = "-held/";

impl RunState {
    /// The proof that the gates and the supervisor have passed the work, and that no other reviewer
    /// has turned it down. It lets a loop commit a cycle, if only to a branch that waits for a
    /// person. For everything else there is [`pass`](Self::pass).
    pub fn supervisors_pass(&self) -> Option<&Pass> {
        let stands = self.step() == NodeKind::Pass
            && self.action_blockers().is_empty()
            && self.rejection().is_none();
        if stands { self.pass.as_ref() } else { None }
    }

    /// The commit that the loop has made of this cycle.
    pub fn delivered_commit(&self) -> Option<&Oid> {
        self.cycle_progress.delivery.as_ref().map(|delivery| &delivery.commit)
    }

    pub(super) fn on_seconded(&mut self, model: &ModelId, audit: &Audit) -> Result<()> {
        self.ensure_undelivered_pass()?;
        self.cycle_progress.second_audits.push((model.clone(), audit.clone()));
        Ok(())
    }

    pub(super) fn on_held(&mut self, reason: &str) -> Result<()> {
        self.ensure_undelivered_pass()?;
        self.cycle_progress.hold_reason = Some(reason.to_owned());
        Ok(())
    }

    pub(super) fn on_delivered(&mut self, branch: &str, commit: &Oid) -> Result<()> {
        self.ensure_undelivered_pass()?;
        let delivery = Delivery { branch: branch.to_owned(), commit: commit.clone() };
        self.cycle_progress.delivery = Some(delivery);
        Ok(())
    }

    fn ensure_undelivered_pass(&self) -> Result<()> {
        let is_pass = if self.setup.kind() == RunKind::LoopCycle {
            self.supervisors_pass().is_some()
        } else {
            self.status() == RunStatus::Pass
        };
        self.ensure(is_pass, "there is no PASS")?;
        self.ensure(self.cycle_progress.delivery.is_none(), "the slice has been committed")
    }

    /// Why a cycle that its supervisor has passed is still no PASS.
    pub(super) fn cycle_blocker(&self) -> Option<Error> {
        let has_passed = self.step() == NodeKind::Pass && self.pass.is_some();
        if self.setup.kind() != RunKind::LoopCycle || !has_passed {
            return None;
        }
        if let Some(rejection) = self.rejection() {
            return Some(rejection);
        }
        let reason = self.reason_to_hold(self.passing_verdict()?);
        match (&self.cycle_progress.delivery, reason.as_deref()) {
            (None, reason) => {
                let reason =
                    reason.unwrap_or("the loop has yet to finish its reviews and commit it");
                let message = format!("the slice is held: {reason}");
                Some(Error::new(Code::Held, message, "Run `countersign loop cycle`."))
            }
            (Some(Delivery { branch, .. }), Some(reason)) => Some(Error::new(
                Code::Held,
                format!("the slice is held for a person: {reason}"),
                format!(
                    "Merge the branch {branch} to accept it, or delete it to have the entry done \
                     again."
                ),
            )),
            (Some(_), None) => None,
        }
    }

    /// The blocker for the first further review that was not a PASS.
    fn rejection(&self) -> Option<Error> {
        let audits = &self.cycle_progress.second_audits;
        let (model, audit) = audits.iter().find(|(_, audit)| audit.verdict != Decision::Pass)?;
        let corrections =
            list(audit.findings.iter().map(|finding| shorten(&finding.correction, 300)), 5);
        let why = audit.named_blocker().unwrap_or(&corrections);
        Some(Error::new(
            Code::Rejected,
            format!("the second reviewer `{model}` has rejected the slice: {why}"),
            "Nothing was committed. `countersign loop cycle` takes the entry again.",
        ))
    }

    /// Why a person must decide on the cycle: a reviewer's warning, or else the loop's own reason.
    fn reason_to_hold(&self, verdict: &Verdict) -> Option<String> {
        let progress = &self.cycle_progress;
        let second_audits = progress.second_audits.iter().map(|(model, audit)| (model, audit));
        for (model, audit) in second_audits.chain([(&verdict.supervisor, &verdict.audit)]) {
            if let Some(warning) = audit.named_warning() {
                return Some(format!("`{model}` warns: {warning}"));
            }
        }
        // With a verdict of version 1, only the branch's name tells that a cycle was held.
        if let Some(delivery) = &progress.delivery
            && verdict.is_version_1()
            && delivery.branch.contains(HELD_BRANCH_MARK)
        {
            return Some("no second vendor has reviewed it".to_owned());
        }
        progress.hold_reason.clone()
    }
}
