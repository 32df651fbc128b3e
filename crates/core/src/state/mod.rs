//! A run's state: a fold over its ledger's events, and the questions it can answer.

mod action;
#[cfg(test)]
mod any_events;
mod apply;
mod calls;
#[cfg(test)]
mod flag_tests;
mod flags;
mod slice;
mod steps;
#[cfg(test)]
mod stories;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::flags::Hold;
use crate::budget::Budget;
use crate::contract::{Contract, Setup};
use crate::event::{Event, Hashed, Landing};
use crate::flag::FlagAcceptance;
use crate::gate::{GateReport, GateType};
use crate::graph::{Outcome, Step};
use crate::identity::Call;
use crate::packet::{Decision, Revision, WorkReply};
use crate::registry::Model;
use crate::routing::Route;
use crate::verdict::{Pass, Verdict, VerdictInputs};
use crate::visual::Picture;
use crate::{Code, Error, ModelId, Oid, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    Planning,
    Planned,
    Routed,
    AwaitingWork,
    PendingGates,
    PendingSupervisor,
    Revise,
    /// PASS is signed, and its branch is not made yet.
    Landing,
    Pass,
    Blocked,
}

#[derive(Debug, Clone)]
pub struct Attempt {
    pub number: u32,
    /// The registry's entry, with the adapter that was really used.
    pub worker: Model,
    pub key_exposed: bool,
    pub edited_outside: bool,
    /// Its flags that point at cheating went back to the worker as findings.
    pub sent_back_for_flags: bool,
    pub tree: Option<Oid>,
    pub reply: Option<WorkReply>,
    pub report: Option<Hashed<GateReport>>,
    pub verdict: Option<Hashed<Verdict>>,
}

impl Attempt {
    pub fn is_revised(&self) -> bool {
        self.verdict.as_ref().is_some_and(|it| it.document.audit.verdict == Decision::Revise)
    }

    pub fn failed(&self, kind: GateType) -> bool {
        self.report.iter().flat_map(|filed| filed.document.failed()).any(|gate| gate.kind == kind)
    }
}

/// An edge that the run has taken.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Transition {
    pub from: String,
    pub outcome: Outcome,
    pub to: String,
}

#[derive(Debug, Clone)]
pub struct State {
    setup: Setup,
    node: String,
    path: Vec<Transition>,
    contract: Option<Hashed<Contract>>,
    route: Option<Route>,
    worker: Option<ModelId>,
    retries: BTreeMap<ModelId, u32>,
    excluded: BTreeMap<ModelId, String>,
    attempts: Vec<Attempt>,
    revision: Option<Revision>,
    calls: Vec<Call>,
    /// The places in `calls` of the replies that stand at this node.
    answered: Vec<usize>,
    budget: Budget,
    gate_millis: u64,
    /// The pictures of the audits since the last gate report.
    shown: Vec<Picture>,
    resolved_holds: Vec<String>,
    flag_acceptances: Vec<FlagAcceptance>,
    slice: slice::SliceProgress,
    clearance: action::Clearance,
    /// Why the run would be blocked if the last outcome leads to a `blocked` node.
    cause: Option<Error>,
    /// The run was aborted, or a node was entered more often than its `max_visits`.
    overrun: bool,
    stall: Option<Error>,
    leaked_keys: Vec<String>,
    pass: Option<Pass>,
    landing: Option<Landing>,
    applied: bool,
}

impl State {
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn node(&self) -> &str {
        &self.node
    }

    /// What is to happen at the current node.
    pub fn step(&self) -> Step {
        if self.overrun { Step::Blocked } else { self.setup.graph.nodes[&self.node].kind }
    }

    pub fn path(&self) -> &[Transition] {
        &self.path
    }

    pub fn contract(&self) -> Result<&Hashed<Contract>> {
        self.contract.as_ref().ok_or_else(|| self.illegal("there is no contract yet"))
    }

    pub fn route(&self) -> Option<&Route> {
        self.route.as_ref()
    }

    /// The registry's entry for the worker who is routed now.
    pub fn worker(&self) -> Result<&Model> {
        let id = self.worker.as_ref().ok_or_else(|| self.illegal("no worker is routed"))?;
        self.setup.registry.get(id)
    }

    pub fn excluded(&self) -> &BTreeMap<ModelId, String> {
        &self.excluded
    }

    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// The attempt whose packet is out and whose work is not in.
    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.attempt().filter(|attempt| attempt.tree.is_none())
    }

    /// Whether finished work can be taken again as it stands. A PASS is final, unless its action
    /// is still to come or a flag waits for a person. A slice must stay what its loop has measured.
    pub fn can_reread(&self) -> bool {
        match self.step() {
            Step::Gates | Step::Audit => true,
            Step::Pass if self.setup.is_slice => false,
            Step::Pass => {
                self.awaits_action()
                    || !self.open_flag_holds().is_empty()
                    || self.has_outdated_pass()
            }
            _ => false,
        }
    }

    /// The number that the next work packet bears.
    pub fn next_attempt(&self) -> u32 {
        self.attempt().map_or(1, |last| last.number + u32::from(last.tree.is_some()))
    }

    pub fn revision(&self) -> Option<&Revision> {
        self.revision.as_ref()
    }

    pub fn open_holds(&self) -> Vec<&String> {
        let holds = self.setup.task.terms.holds.iter();
        holds.filter(|hold| !self.resolved_holds.contains(hold)).collect()
    }

    /// Whether this key has leaked in the run, which then takes no step with it.
    pub fn has_leaked(&self, key_id: &str) -> bool {
        self.leaked_keys.iter().any(|id| id == key_id)
    }

    /// The proof of PASS, once the graph has led to a `pass` node with one, no row of an outside
    /// action is unresolved, and a loop's slice is neither held nor rejected.
    pub fn pass(&self) -> Option<&Pass> {
        if self.slice_blocker().is_some() { None } else { self.supervisors_pass() }
    }

    /// The branch and the attestation of a PASS. An old slice has landed even if it is none.
    pub fn landing(&self) -> Option<&Landing> {
        if self.slice_blocker().is_some() { None } else { self.landing.as_ref() }
    }

    pub fn applied(&self) -> bool {
        self.applied
    }

    /// The contract and the current gate report, which a verdict is judged against.
    pub fn case(&self) -> Result<VerdictInputs<'_>> {
        let report = self.attempt().and_then(|attempt| attempt.report.as_ref());
        let report =
            report.ok_or_else(|| self.illegal("the gates have not run on this attempt"))?;
        let contract = &self.contract()?.document;
        Ok(VerdictInputs {
            contract,
            report: &report.document,
            report_sha256: &report.sha256,
            shown: &self.shown,
            acceptances: &self.flag_acceptances,
        })
    }

    /// Every reason why the run is BLOCKED.
    pub fn blockers(&self) -> Vec<Error> {
        let blockers = [self.blocker(), self.flag_blocker(), self.slice_blocker()];
        blockers.into_iter().flatten().chain(self.unresolved()).collect()
    }

    /// What keeps the run from taking its next step.
    pub fn blocker(&self) -> Option<Error> {
        if self.step() != Step::Blocked {
            return self.stall.clone();
        }
        self.cause.clone().or_else(|| {
            let message = format!("the graph ends the run at its node `{}`", self.node);
            Some(Error::new(Code::GraphEnded, message, "Every attempt is kept. Start a new run."))
        })
    }

    pub fn status(&self) -> Status {
        match self.step() {
            _ if !self.blockers().is_empty() => Status::Blocked,
            Step::Plan => Status::Planning,
            Step::Route if self.attempts.is_empty() => Status::Planned,
            Step::Work if self.open_attempt().is_some() => Status::AwaitingWork,
            Step::Work if self.revision.is_none() => Status::Routed,
            Step::Route | Step::Work | Step::Retry | Step::Exclude => Status::Revise,
            Step::Gates => Status::PendingGates,
            Step::Audit => Status::PendingSupervisor,
            Step::Pass if self.pass.is_some() && self.landing.is_some() => Status::Pass,
            Step::Pass => Status::Landing,
            Step::Blocked => Status::Blocked,
        }
    }

    /// The event that follows by itself at a `retry` or `exclude` node.
    pub fn automatic(&self) -> Option<Event> {
        let worker = self.worker.clone()?;
        match self.step() {
            Step::Retry if self.has_retries() => Some(Event::Retried),
            Step::Retry => Some(Event::Exhausted),
            Step::Exclude => {
                let failed = self.attempts.iter().filter(|each| each.worker.id == worker).count();
                let reason = match &self.cause {
                    Some(cause) if cause.code == Code::SameModel => cause.message.clone(),
                    _ if self.attempt().is_some_and(|last| last.failed(GateType::Progress)) => {
                        format!("it made no progress in {failed} attempt(s)")
                    }
                    _ => format!("it did not pass in {failed} attempt(s)"),
                };
                Some(Event::Excluded { worker, reason })
            }
            _ => None,
        }
    }

    fn has_retries(&self) -> bool {
        let used = self.worker.as_ref().and_then(|worker| self.retries.get(worker));
        let stands_still = |attempt: &Attempt| {
            self.worker.as_ref() == Some(&attempt.worker.id) && attempt.failed(GateType::Progress)
        };
        let is_stuck =
            self.attempts.last_chunk::<2>().is_some_and(|last| last.iter().all(stands_still));
        !is_stuck && used.copied().unwrap_or(0) < self.setup.task.terms.max_worker_retries
    }

    /// The earlier attempt that had the current one's very tree, and was turned down. A person may
    /// hand the same work in again, after mending something around it.
    pub fn repeated_attempt(&self) -> Option<&Attempt> {
        let (last, earlier) =
            self.attempts.split_last().filter(|(last, _)| !last.worker.is_manual())?;
        earlier.iter().find(|attempt| {
            let has_findings =
                attempt.report.as_ref().is_some_and(|it| !it.document.findings().is_empty());
            attempt.tree == last.tree
                && (attempt.is_revised() || has_findings)
                && !attempt.failed(GateType::RoleSeparation)
        })
    }

    /// The refusal of a step that the run is not ready for.
    pub fn illegal(&self, why: &str) -> Error {
        let status = crate::text::name(&self.status());
        let message = format!("{why}: the run is {status}");
        Error::new(Code::IllegalStep, message, "`countersign status` shows what can be done next.")
    }

    /// Refuses unless the run is at a node of the kind `step`.
    pub fn expect(&self, step: Step) -> Result<()> {
        if self.step() == step {
            return Ok(());
        }
        Err(self.illegal(&format!("it is not the time for `{}`", crate::text::name(&step))))
    }
}
