//! The state of a run, which is computed from the events in its ledger.
//!
//! [`RunState::start`] takes the first entry, and [`RunState::after`] each later one. `after` runs both
//! before an event is appended and whenever the ledger is opened, so a ledger that opens is one
//! in which every step was allowed.
//!
//! | Module | Covers |
//! |---|---|
//! | `apply` | the entry points, which hand each event to its handler |
//! | `steps` | the events that move a run along an edge of its graph |
//! | `retries` | giving a worker another attempt, or excluding it |
//! | `status` | the status and the blockers that a user is shown |
//! | `calls` | which models have answered, and what they cost |
//! | `holds` | the task's holds and the flags that wait for a person |
//! | `send_back` | returning work for flags that its worker may be able to remove |
//! | `proof` | the rival's work, and what earlier verdicts add to the gates |
//! | `action` | the preconditions of an outside action |
//! | `loop_cycle` | the further reviews and the commit of a loop's cycle |
//! | `after_pass` | the data that `action` and `loop_cycle` keep |

mod action;
mod after_pass;
mod apply;
mod attempt;
mod calls;
mod holds;
mod loop_cycle;
mod proof;
mod retries;
mod send_back;
mod status;
mod steps;

#[cfg(test)]
mod any_events;
#[cfg(test)]
mod flag_tests;
#[cfg(test)]
mod scenario_tests;
#[cfg(test)]
mod test_events;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use self::after_pass::{ActionProgress, CycleProgress};
pub use self::attempt::Attempt;
pub use self::holds::Hold;
pub use self::proof::RivalWork;
pub use self::status::RunStatus;
use crate::budget::Budget;
use crate::contract::{Contract, Setup};
use crate::event::{Hashed, Landing};
use crate::flag::{Flag, FlagAcceptance};
use crate::gate::GateType;
use crate::graph::{NodeKind, StepOutcome};
use crate::identity::Call;
use crate::packet::Revision;
use crate::registry::Model;
use crate::routing::Route;
use crate::run_kind::RunKind;
use crate::verdict::{Pass, VerdictInputs};
use crate::visual::Picture;
use crate::{Error, ModelId, Result};

/// An edge that the run has taken.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Transition {
    pub from: String,
    pub outcome: StepOutcome,
    pub to: String,
}

/// Everything that a run's ledger says so far. Only [`RunState::after`] changes it.
#[derive(Debug, Clone)]
pub struct RunState {
    setup: Setup,
    /// The name of the graph's node at which the run stands.
    node: String,
    path: Vec<Transition>,
    /// The latest failure. It is the blocker if the run ends before another edge replaces it.
    cause: Option<Error>,
    /// The run was aborted, or a node was entered more often than its `max_visits`.
    is_cut_short: bool,
    /// Why the run cannot go on for now. It stays at its node, and can be resumed.
    stall: Option<Error>,
    /// The ids of the keys that were found where they must not be.
    leaked_keys: Vec<String>,

    contract: Option<Hashed<Contract>>,
    /// It is `None` until the rival, if there is one, has had its turn.
    rival_work: Option<RivalWork>,
    route: Option<Route>,
    worker: Option<ModelId>,
    retries_used: BTreeMap<ModelId, u32>,
    /// The workers that get no more attempts, each with the reason.
    excluded: BTreeMap<ModelId, String>,
    attempts: Vec<Attempt>,
    /// The corrections that the worker is to make in its next attempt.
    revision: Option<Revision>,

    calls: Vec<Call>,
    /// The indices in `calls` of the replies that were given at this node and not refused.
    reusable_replies: Vec<usize>,
    /// The pictures that the supervisor has been sent since the last gate report.
    shown_pictures: Vec<Picture>,
    budget: Budget,
    /// The time that the gates have taken, over all attempts.
    gate_millis: u64,

    resolved_holds: Vec<String>,
    flag_acceptances: Vec<FlagAcceptance>,
    supervisor_flag: Option<Flag>,
    cycle_progress: CycleProgress,
    action_progress: ActionProgress,

    /// The proof that the current verdict yielded. [`RunState::pass`] adds further conditions.
    pass: Option<Pass>,
    landing: Option<Landing>,
    applied: bool,
}

impl RunState {
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The name of the graph's node at which the run stands.
    pub fn node(&self) -> &str {
        &self.node
    }

    /// What is to happen at the current node.
    pub fn step(&self) -> NodeKind {
        if self.is_cut_short { NodeKind::Blocked } else { self.setup.graph.nodes[&self.node].kind }
    }

    /// The edges that the run has taken, in order.
    pub fn path(&self) -> &[Transition] {
        &self.path
    }

    pub fn contract(&self) -> Result<&Hashed<Contract>> {
        self.contract.as_ref().ok_or_else(|| self.illegal_step("there is no contract yet"))
    }

    /// The latest choice of a worker, with the candidates that were considered.
    pub fn route(&self) -> Option<&Route> {
        self.route.as_ref()
    }

    /// The registry's entry for the worker who is routed now.
    pub fn worker(&self) -> Result<&Model> {
        let id = self.worker.as_ref().ok_or_else(|| self.illegal_step("no worker is routed"))?;
        self.setup.registry.get(id)
    }

    /// The workers that get no more attempts, each with the reason.
    pub fn excluded(&self) -> &BTreeMap<ModelId, String> {
        &self.excluded
    }

    pub fn attempts(&self) -> &[Attempt] {
        &self.attempts
    }

    /// The latest attempt, finished or not.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.attempts.last()
    }

    /// The attempt whose packet has been sent, and whose work has not come back.
    pub fn open_attempt(&self) -> Option<&Attempt> {
        self.attempt().filter(|attempt| attempt.is_open())
    }

    /// The attempt number for the next work packet. An open attempt is sent again under its own.
    pub fn next_attempt(&self) -> u32 {
        match self.attempt() {
            None => 1,
            Some(last) if last.is_open() => last.number,
            Some(last) => last.number + 1,
        }
    }

    /// The earlier attempt that had the same tree as the current one, and was turned down. A manual
    /// worker is exempt, as a person may hand in the same work after fixing something around it.
    pub fn repeated_attempt(&self) -> Option<&Attempt> {
        let (current, earlier) = self.attempts.split_last()?;
        if current.worker.is_manual() {
            return None;
        }
        earlier.iter().find(|attempt| {
            attempt.tree == current.tree
                && (attempt.is_revised() || attempt.has_gate_findings())
                && !attempt.failed(GateType::RoleSeparation)
        })
    }

    /// The corrections that the worker is to make in its next attempt.
    pub fn revision(&self) -> Option<&Revision> {
        self.revision.as_ref()
    }

    /// Whether the worker's copy may be read again, and judged as it now stands.
    ///
    /// A PASS is final, unless its action is still to come, a flag waits for a person, or it was
    /// given under older rules. A loop's cycle must always keep the tree that the loop measured.
    pub fn can_reread(&self) -> bool {
        match self.step() {
            NodeKind::Gates | NodeKind::Audit => true,
            NodeKind::Pass if self.setup.kind() == RunKind::LoopCycle => false,
            NodeKind::Pass => {
                self.awaits_action()
                    || !self.open_flag_holds().is_empty()
                    || self.has_outdated_pass()
            }
            _ => false,
        }
    }

    /// Whether this key has leaked in the run, which then takes no step with it.
    pub fn has_leaked(&self, key_id: &str) -> bool {
        self.leaked_keys.iter().any(|id| id == key_id)
    }

    /// The contract, the current gate report and all else that a verdict is judged against.
    pub fn verdict_inputs(&self) -> Result<VerdictInputs<'_>> {
        let Some(report) = self.attempt().and_then(|attempt| attempt.report.as_ref()) else {
            return Err(self.illegal_step("the gates have not run on this attempt"));
        };
        Ok(VerdictInputs {
            contract: &self.contract()?.document,
            report: &report.document,
            report_sha256: &report.sha256,
            shown: &self.shown_pictures,
            acceptances: &self.flag_acceptances,
            supervisor_flag: self.supervisor_flag.as_ref(),
        })
    }

    /// The proof of PASS. It exists once the graph has led to a `pass` node with one, an outside
    /// action has all its preconditions, and a loop's cycle is neither held nor rejected.
    pub fn pass(&self) -> Option<&Pass> {
        if self.cycle_blocker().is_some() { None } else { self.supervisors_pass() }
    }

    /// The branch and the attestation of a PASS. With a verdict of version 1, a loop's cycle landed
    /// before its other reviews, so that landing does not count while the cycle is blocked.
    pub fn landing(&self) -> Option<&Landing> {
        if self.cycle_blocker().is_some() { None } else { self.landing.as_ref() }
    }

    /// Whether the change has been written to the user's working tree.
    pub fn applied(&self) -> bool {
        self.applied
    }
}
