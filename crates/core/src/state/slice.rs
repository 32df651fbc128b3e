//! A loop's slice is a PASS only once the loop has had all its reviews and has committed it.

use super::{State, Status};
use crate::graph::Step;
use crate::packet::{Audit, Decision};
use crate::text::{list, shorten};
use crate::verdict::{Pass, Verdict};
use crate::{Code, Error, ModelId, Oid, Result};

/// What is in the name of a branch on which a loop's commit waits for a person.
const HELD_BRANCH: &str = "-held/";

/// What has happened to a slice since its supervisor's PASS.
#[derive(Debug, Clone, Default)]
pub(super) struct SliceProgress {
    pub(super) second_audits: Vec<(ModelId, Audit)>,
    pub(super) hold_reason: Option<String>,
    pub(super) delivery: Option<(String, Oid)>,
}

impl State {
    /// The proof that the gates and the supervisor have passed the work, and that no other reviewer
    /// has turned it down. It lets a loop commit a slice, if only to a branch that waits for a
    /// person. For everything else there is [`pass`](Self::pass).
    pub fn supervisors_pass(&self) -> Option<&Pass> {
        if self.step() != Step::Pass || !self.unresolved().is_empty() || self.rejection().is_some()
        {
            return None;
        }
        self.pass.as_ref()
    }

    /// The commit that the loop has made of this slice.
    pub fn delivered_commit(&self) -> Option<&Oid> {
        self.slice.delivery.as_ref().map(|(_, commit)| commit)
    }

    pub(super) fn ensure_undelivered_pass(&self) -> Result<()> {
        let is_pass = if self.setup.is_slice {
            self.supervisors_pass().is_some()
        } else {
            self.status() == Status::Pass
        };
        self.ensure(is_pass, "there is no PASS")?;
        self.ensure(self.slice.delivery.is_none(), "the slice has been committed")
    }

    /// Why a slice that its supervisor has passed is no PASS, if it is none.
    pub(super) fn slice_blocker(&self) -> Option<Error> {
        if !self.setup.is_slice || self.step() != Step::Pass || self.pass.is_none() {
            return None;
        }
        if let Some(rejection) = self.rejection() {
            return Some(rejection);
        }
        let reason = self.reason_to_hold(self.passing_verdict()?);
        let Some((branch, _)) = &self.slice.delivery else {
            let reason =
                reason.as_deref().unwrap_or("the loop has yet to finish its reviews and commit it");
            let message = format!("the slice is held: {reason}");
            return Some(Error::new(Code::Held, message, "Run `countersign loop cycle`."));
        };
        Some(Error::new(
            Code::Held,
            format!("the slice is held for a person: {}", reason?),
            format!(
                "Merge the branch {branch} to accept it, or delete it to have the entry done again."
            ),
        ))
    }

    fn rejection(&self) -> Option<Error> {
        let mut audits = self.slice.second_audits.iter();
        let (model, audit) = audits.find(|(_, audit)| audit.verdict != Decision::Pass)?;
        let corrections = list(audit.findings.iter().map(|it| shorten(&it.correction, 300)), 5);
        let why = audit.named_blocker().unwrap_or(&corrections);
        Some(Error::new(
            Code::Rejected,
            format!("the second reviewer `{model}` has rejected the slice: {why}"),
            "Nothing was committed. `countersign loop cycle` takes the entry again.",
        ))
    }

    fn reason_to_hold(&self, verdict: &Verdict) -> Option<String> {
        let second_audits = self.slice.second_audits.iter().map(|(model, audit)| (model, audit));
        for (model, audit) in second_audits.chain([(&verdict.supervisor, &verdict.audit)]) {
            if let Some(warning) = audit.named_warning() {
                return Some(format!("`{model}` warns: {warning}"));
            }
        }
        // With verdicts of version 1, only the branch tells that a slice was held.
        if let Some((branch, _)) = &self.slice.delivery
            && verdict.is_version_1()
            && branch.contains(HELD_BRANCH)
        {
            return Some("no second vendor has reviewed it".to_owned());
        }
        self.slice.hold_reason.clone()
    }
}
