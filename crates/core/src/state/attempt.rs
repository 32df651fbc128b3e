//! One try of a worker at the task, and what the gates and the supervisor said about it.

use super::send_back::FlagKind;
use crate::Oid;
use crate::event::Hashed;
use crate::gate::{GateReport, GateType};
use crate::packet::{Decision, WorkReply};
use crate::registry::Model;
use crate::verdict::Verdict;

/// One try of a worker at the task. Its optional fields are filled in as the run goes on.
#[derive(Debug, Clone)]
pub struct Attempt {
    /// The attempt's place in the run, counted from 1 over all workers.
    pub number: u32,
    /// The registry's entry, with the adapter that was really used.
    pub worker: Model,
    /// Nothing contained the worker, and the key was in a file that it could have read.
    pub key_exposed: bool,
    /// The worker's copy changed after the worker had finished.
    pub edited_outside: bool,
    /// The kinds of flag for which the attempt went back to the worker.
    pub sent_back_for: Vec<FlagKind>,
    pub tree: Option<Oid>,
    pub reply: Option<WorkReply>,
    pub report: Option<Hashed<GateReport>>,
    pub verdict: Option<Hashed<Verdict>>,
}

impl Attempt {
    /// Whether the worker has yet to hand in its work.
    pub(super) fn is_open(&self) -> bool {
        self.tree.is_none()
    }

    /// Whether the supervisor's verdict was REVISE.
    pub fn is_revised(&self) -> bool {
        self.verdict
            .as_ref()
            .is_some_and(|verdict| verdict.document.audit.verdict == Decision::Revise)
    }

    /// Whether the gates have run, and one of this kind has failed.
    pub fn failed(&self, kind: GateType) -> bool {
        let Some(report) = &self.report else { return false };
        report.document.failed().any(|gate| gate.kind == kind)
    }

    /// Whether the gates have run, and found something that the worker must fix.
    pub(super) fn has_gate_findings(&self) -> bool {
        self.report.as_ref().is_some_and(|report| !report.document.findings().is_empty())
    }
}
