//! How far a team has come in the current command.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::Error;
use countersign_core::correction::Correction;

use super::dispute::Dispute;
use super::plan::{Plan, Step};
use super::step_result::StepResult;

/// The scheduler's state. It is never stored: a resume builds it again by going through the steps.
#[derive(Default)]
pub(super) struct TeamProgress {
    /// The builders' runs that have passed, each after those that it builds on.
    pub(super) outputs: Vec<StepResult>,
    /// How many of `outputs` every later builder starts from, whatever its `after` says. They are
    /// those that there were at the end of the last review.
    pub(super) shared_outputs: usize,
    /// The ids of the steps that are finished.
    pub(super) done: BTreeSet<String>,
    /// The ids of the steps that could not finish, each with the reason.
    pub(super) stopped: BTreeMap<String, Error>,
    pub(super) disputes: Vec<Dispute>,
    /// How many repairs have been started.
    pub(super) repairs: usize,
    /// What the author of a finished change must fix. A team never repairs such a change itself.
    pub(super) findings_for_author: Vec<Correction>,
    /// The verifier's latest run, whether or not it passed.
    pub(super) verifier_result: Option<StepResult>,
}

impl TeamProgress {
    /// Whether every builder of `plan` has finished.
    pub(super) fn is_all_built(&self, plan: &Plan) -> bool {
        plan.builders().all(|step| self.done.contains(&step.id))
    }

    pub(super) fn finished_builders<'p>(&self, plan: &'p Plan) -> Vec<&'p Step> {
        plan.builders().filter(|step| self.done.contains(&step.id)).collect()
    }

    /// Whether `step` has yet to be taken, and all that it waits for is finished.
    pub(super) fn is_ready(&self, step: &Step) -> bool {
        !self.done.contains(&step.id)
            && !self.stopped.contains_key(&step.id)
            && step.after.iter().all(|id| self.done.contains(id))
    }

    /// Whether a step has stopped, or the work has gone back to its author.
    pub(super) fn needs_the_user(&self) -> bool {
        !self.stopped.is_empty() || !self.findings_for_author.is_empty()
    }
}
