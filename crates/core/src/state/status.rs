//! Where a run stands, why it is blocked, and the refusal of an event that comes out of turn.
//!
//! A blocker is not an edge of the graph. An outage, a hold or a limit leaves the run BLOCKED at
//! its node, so that `resume` can take the step again and no retry is used up. Only the graph, or
//! an `Aborted` event, ends a run for good.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::State;
use crate::graph::Step;
use crate::text::name;
use crate::{Code, Error, Result};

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

impl State {
    /// The status that the user is shown. Any blocker makes it BLOCKED, whatever the node.
    pub fn status(&self) -> Status {
        if !self.blockers().is_empty() {
            return Status::Blocked;
        }
        match self.step() {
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
        if self.step() != Step::Blocked {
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
    pub fn illegal(&self, why: &str) -> Error {
        let message = format!("{why}: the run is {}", name(&self.status()));
        Error::new(Code::IllegalStep, message, "`countersign status` shows what can be done next.")
    }

    /// Refuses unless the run is at a node of the kind `step`.
    pub fn expect(&self, step: Step) -> Result<()> {
        if self.step() == step {
            return Ok(());
        }
        Err(self.illegal(&format!("it is not the time for `{}`", name(&step))))
    }

    /// Refuses with `refusal` as the reason, unless `condition` is true.
    pub(super) fn ensure(&self, condition: bool, refusal: &str) -> Result<()> {
        if condition { Ok(()) } else { Err(self.illegal(refusal)) }
    }
}
