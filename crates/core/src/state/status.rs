//! Where a run stands, why it is blocked, and the refusal of an event that comes out of turn.
//!
//! A blocker is not an edge of the graph. An outage, a hold or a limit leaves the run BLOCKED at
//! its node, so that `resume` can take the step again and no retry is used up. Only the graph, or
//! an `Aborted` event, ends a run for good.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RunState;
use crate::graph::NodeKind;
use crate::text::name;
use crate::{Code, Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum RunStatus {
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

impl RunState {
    /// The status that the user is shown. Any blocker makes it BLOCKED, whatever the node.
    pub fn status(&self) -> RunStatus {
        if !self.blockers().is_empty() {
            return RunStatus::Blocked;
        }
        match self.step() {
            NodeKind::Plan => RunStatus::Planning,
            NodeKind::Route if self.attempts.is_empty() => RunStatus::Planned,
            NodeKind::Work if self.open_attempt().is_some() => RunStatus::AwaitingWork,
            NodeKind::Work if self.revision.is_none() => RunStatus::Routed,
            NodeKind::Route | NodeKind::Work | NodeKind::Retry | NodeKind::Exclude => {
                RunStatus::Revise
            }
            NodeKind::Gates => RunStatus::PendingGates,
            NodeKind::Audit => RunStatus::PendingSupervisor,
            NodeKind::Pass if self.pass.is_some() && self.landing.is_some() => RunStatus::Pass,
            NodeKind::Pass => RunStatus::Landing,
            NodeKind::Blocked => RunStatus::Blocked,
        }
    }

    /// Every reason why the run is BLOCKED.
    pub fn blockers(&self) -> Vec<Error> {
        let mut blockers = Vec::new();
        blockers.extend(self.blocker());
        blockers.extend(self.flag_blocker());
        blockers.extend(self.cycle_blocker());
        blockers.extend(self.action_blockers());
        blockers
    }

    /// What keeps the run from taking its next step: a stall, or the reason why it has ended.
    pub fn blocker(&self) -> Option<Error> {
        if self.step() != NodeKind::Blocked {
            return self.stall.clone();
        }
        if let Some(cause) = &self.cause {
            return Some(cause.clone());
        }
        let message = format!("the graph ends the run at its node `{}`", self.node);
        Some(Error::new(Code::GraphEnded, message, "Every attempt is kept. Start a new run."))
    }

    /// The refusal of a step that the run is not ready for.
    ///
    /// The message names the run's status. Code that [`status`](Self::status) calls must therefore
    /// never get here, or the two would call each other for ever.
    pub fn illegal_step(&self, why: &str) -> Error {
        let message = format!("{why}: the run is {}", name(&self.status()));
        Error::new(Code::IllegalStep, message, "`countersign status` shows what can be done next.")
    }

    /// Refuses unless the run is at a node of the kind `step`.
    pub fn expect(&self, step: NodeKind) -> Result<()> {
        if self.step() == step {
            return Ok(());
        }
        Err(self.illegal_step(&format!("it is not the time for `{}`", name(&step))))
    }

    /// Refuses with `refusal` as the reason, unless `condition` is true.
    pub(super) fn ensure(&self, condition: bool, refusal: &str) -> Result<()> {
        if condition { Ok(()) } else { Err(self.illegal_step(refusal)) }
    }
}
