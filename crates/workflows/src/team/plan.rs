//! A team's plan file: its contract, and its graph of steps.

use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_core::ModelId;
use countersign_core::budget::Budget;
use countersign_core::command::CommandLine;
use countersign_core::task::TaskFile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Plan {
    pub goal: String,
    pub reason: Option<Reason>,
    pub why: Option<String>,
    /// Who decides what the contract leaves open.
    pub owner: Option<String>,
    /// The verifier, who also supervises each step.
    pub supervisor: Option<ModelId>,
    pub criteria: Vec<Claim>,
    pub allow: Vec<String>,
    pub protect: Vec<String>,
    pub prohibited: Vec<String>,
    pub artifact_root: Option<PathBuf>,
    pub setup: Option<CommandLine>,
    pub test: Option<CommandLine>,
    pub commands: Option<Vec<CommandLine>>,
    pub required_files: Option<Vec<PathBuf>>,
    pub known_failures: Option<Vec<String>>,
    pub allow_test_changes: Option<Vec<String>>,
    pub assumptions: Vec<Claim>,
    pub risks: Vec<Claim>,
    pub migration: Option<String>,
    pub rollback: Option<String>,
    pub local_only: bool,
    pub unclear: Vec<Unclear>,
    pub slots: Option<usize>,
    pub max_worker_retries: Option<u32>,
    pub max_step_retries: Option<usize>,
    pub max_repairs: Option<usize>,
    pub budget: Budget,
    pub overhead: Budget,
    pub change: Option<Change>,
    pub steps: Vec<Step>,
}

/// Why a team is worth its cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    None,
    Review,
    Separable,
    Specialist,
    Dispute,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unclear {
    Cost,
    Privacy,
    Authority,
}

/// A sentence, perhaps with a command that exits 0 if all is well.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a string, or a table with `text` and `check`")]
pub enum Claim {
    Plain(String),
    Checked { text: String, check: Option<CommandLine> },
}

impl Claim {
    pub fn text(&self) -> &str {
        let (Self::Plain(text) | Self::Checked { text, .. }) = self;
        text
    }

    pub fn check(&self) -> Option<&CommandLine> {
        if let Self::Checked { check, .. } = self { check.as_ref() } else { None }
    }
}

/// A finished change, to be verified and not built.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Change {
    pub base: Option<String>,
    pub head: Option<String>,
    /// The models that made it, which may not check it.
    pub authors: Vec<ModelId>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Step {
    pub id: String,
    pub role: Role,
    pub model: Option<ModelId>,
    pub objective: String,
    pub allow: Vec<String>,
    pub after: Vec<String>,
    pub criteria: Vec<String>,
    pub capabilities: Vec<String>,
    pub inputs: Vec<PathBuf>,
    pub test: Option<CommandLine>,
    pub commands: Vec<CommandLine>,
    pub required_files: Vec<PathBuf>,
    pub local_only: bool,
    pub rubric: Vec<String>,
    pub alternatives: Vec<Alternative>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Builder,
    Reviewer,
    Breaker,
    Verifier,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Alternative {
    pub model: Option<ModelId>,
    pub approach: Option<String>,
}

impl Step {
    pub(super) fn builds(&self) -> bool {
        self.role == Role::Builder
    }

    pub(super) fn checks(&self) -> impl Iterator<Item = &CommandLine> {
        self.test.iter().chain(&self.commands)
    }

    pub(super) fn models(&self) -> impl Iterator<Item = &ModelId> {
        self.model.iter().chain(self.alternatives.iter().flat_map(|one| &one.model))
    }
}

impl Plan {
    pub(super) fn builders(&self) -> impl Iterator<Item = &Step> + Clone {
        self.steps.iter().filter(|step| step.builds())
    }

    /// The steps that `step` waits for, at any remove. In a circle it is among them.
    pub(super) fn before(&self, step: &Step) -> Vec<&Step> {
        let (mut seen, mut open) = (BTreeSet::new(), Vec::from_iter(&step.after));
        while let Some(id) = open.pop() {
            if seen.insert(id) {
                open.extend(self.steps.iter().filter(|it| it.id == *id).flat_map(|it| &it.after));
            }
        }
        self.steps.iter().filter(|it| seen.contains(&it.id)).collect()
    }

    pub(super) fn waits_for(&self, step: &Step, other: &Step) -> bool {
        self.before(step).iter().any(|it| it.id == other.id)
    }

    /// Whether anything that is local-only can come before a model that sees all of the work.
    pub(super) fn has_local_part(&self) -> bool {
        self.local_only || self.steps.iter().any(|step| step.local_only)
    }

    /// Reviewers see all that is finished, and so does whoever comes after them.
    pub(super) fn is_local(&self, step: &Step) -> bool {
        let mut upstream = self.before(step).into_iter().chain([step]);
        self.local_only || upstream.any(|it| it.local_only || !it.builds() && self.has_local_part())
    }

    /// The reason that it states, or the one that its shape shows.
    pub fn reason(&self) -> Reason {
        let has = |wanted: fn(&Step) -> bool| self.steps.iter().any(wanted);
        self.reason.unwrap_or(match () {
            () if has(|step| !step.alternatives.is_empty()) => Reason::Dispute,
            () if self.builders().count() > 1 => Reason::Separable,
            () if has(|step| !step.builds()) || self.change.is_some() => Reason::Review,
            () => Reason::None,
        })
    }

    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let claims = self.criteria.iter_mut().chain(&mut self.assumptions).chain(&mut self.risks);
        let claims = claims.map(|(Claim::Plain(text) | Claim::Checked { text, .. })| text);
        let steps = self.steps.iter_mut().flat_map(|step| {
            step.criteria.iter_mut().chain(&mut step.rubric).chain([&mut step.objective])
        });
        claims.chain(steps).chain(&mut self.prohibited).chain([&mut self.goal])
    }

    /// The part of the contract that a run's task has too.
    pub(super) fn task(&self) -> TaskFile {
        let some = |items: Vec<String>| (!items.is_empty()).then_some(items);
        TaskFile {
            objective: Some(self.goal.clone()),
            artifact_root: self.artifact_root.clone(),
            criteria: some(self.criteria.iter().map(|claim| claim.text().to_owned()).collect()),
            allow: some(self.allow.clone()),
            protect: self.protect.clone(),
            setup: self.setup.clone(),
            test: self.test.clone(),
            commands: self.commands.clone(),
            required_files: self.required_files.clone(),
            known_failures: self.known_failures.clone(),
            allow_test_changes: self.allow_test_changes.clone(),
            max_worker_retries: self.max_worker_retries,
            budget: self.budget,
            ..TaskFile::default()
        }
    }
}
