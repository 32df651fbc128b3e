//! One piece of a team's work, as it is handed to runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::task::Task;
use countersign_core::team::TeamRole;
use countersign_core::{Digest, Oid};
use serde_json::Value;

use super::digests::WorkIdentity;
use super::inventory::ModelNeeds;
use super::step_result::{ServedModels, StepResult};

/// One piece of work, which may take several runs.
#[derive(Clone)]
pub(super) struct WorkItem {
    /// A step's id, `id.N` for its Nth alternative, or `team:...` for a step that the team adds.
    pub(super) name: String,
    pub(super) role: TeamRole,
    pub(super) task: Task,
    /// Whether the tests that fail on `start` must be fixed here, and not left to another step.
    pub(super) must_fix: bool,
    /// The commands that must exit 0 even if they fail on `start`.
    pub(super) must_pass: Vec<CommandLine>,
    /// The tree that is the base of the item's runs.
    pub(super) start: Oid,
    /// The tree to check. It is `None` for a builder.
    pub(super) finished: Option<Oid>,
    pub(super) needs: ModelNeeds,
    /// The runs whose work this item builds on, or checks.
    pub(super) earlier: Vec<StepResult>,
    /// The files to read first.
    pub(super) inputs: Vec<PathBuf>,
    /// For a repair, the findings to fix, as text.
    pub(super) to_fix: Option<String>,
    /// Who is to do the work and how, if an amendment has changed that. It is part of the digest,
    /// so that the work is done again.
    pub(super) amended_assignment: Option<Value>,
}

impl WorkItem {
    /// The digest by which a resumed team finds this item's runs.
    pub(super) fn digest(&self) -> Digest {
        let identity = WorkIdentity {
            name: &self.name,
            start: &self.start,
            finished: self.finished.as_ref(),
            objective: &self.task.objective,
            plan: self.task.plan.as_deref(),
            criteria: &self.task.criteria,
            settings: &self.task.settings,
            must_pass: &self.must_pass,
            amended_assignment: self.amended_assignment.as_ref(),
        };
        identity.digest()
    }
}

/// All the models that made the work of `results`.
pub(super) fn builders_of(results: &[StepResult]) -> ServedModels {
    let mut builders: ServedModels = BTreeMap::new();
    for (id, served) in results.iter().flat_map(|result| &result.builders) {
        add_missing(builders.entry(id.clone()).or_default(), served);
    }
    builders
}

/// Appends each of `more` that `all` does not have yet, in order.
pub(super) fn add_missing<'a, T: Clone + PartialEq + 'a>(
    all: &mut Vec<T>,
    more: impl IntoIterator<Item = &'a T>,
) {
    for value in more {
        if !all.contains(value) {
            all.push(value.clone());
        }
    }
}
