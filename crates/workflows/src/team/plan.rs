//! A team's plan file: its contract, and its graph of steps.
//!
//! The names and doc comments of these types are published in `schemas/team.json`, and appear in
//! the errors for a malformed plan. `docs/team.md` says what each key means.

use std::collections::BTreeSet;
use std::path::PathBuf;

use countersign_core::budget::Budget;
use countersign_core::command::CommandLine;
use countersign_core::task::TaskFile;
use countersign_core::{Error, ModelId};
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
        match self {
            Self::Checked { check, .. } => check.as_ref(),
            Self::Plain(_) => None,
        }
    }

    fn text_mut(&mut self) -> &mut String {
        let (Self::Plain(text) | Self::Checked { text, .. }) = self;
        text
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

    /// The commands that are the step's own gates.
    pub(super) fn checks(&self) -> impl Iterator<Item = &CommandLine> {
        self.test.iter().chain(&self.commands)
    }

    pub(super) fn has_checks(&self) -> bool {
        self.checks().next().is_some()
    }

    /// The models that the step and its alternatives name.
    pub(super) fn models(&self) -> impl Iterator<Item = &ModelId> {
        self.model.iter().chain(self.alternatives.iter().flat_map(|alternative| &alternative.model))
    }

    /// Makes `error` say that it is about this step.
    pub(super) fn locate(&self, error: Error) -> Error {
        error.within(format!("step `{}`", self.id))
    }
}

impl Plan {
    pub(super) fn builders(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| step.builds())
    }

    /// The models that made the finished change, if the plan verifies one.
    pub(super) fn authors(&self) -> &[ModelId] {
        match &self.change {
            Some(change) => &change.authors,
            None => &[],
        }
    }

    /// Whether a builder, a criterion or a risk has a command, so that something tests the work
    /// even if the project has no tests.
    pub(super) fn has_own_checks(&self) -> bool {
        self.builders().any(Step::has_checks)
            || self.criteria.iter().chain(&self.risks).any(|claim| claim.check().is_some())
    }

    /// The steps that `step` waits for, directly or not, in the plan's order. If `after` forms a
    /// circle through `step`, it is among them.
    pub(super) fn predecessors(&self, step: &Step) -> Vec<&Step> {
        let mut seen = BTreeSet::new();
        let mut to_visit = Vec::from_iter(&step.after);
        while let Some(id) = to_visit.pop() {
            if seen.insert(id)
                && let Some(earlier) = self.steps.iter().find(|other| other.id == *id)
            {
                to_visit.extend(&earlier.after);
            }
        }
        self.steps.iter().filter(|other| seen.contains(&other.id)).collect()
    }

    pub(super) fn waits_for(&self, step: &Step, other: &Step) -> bool {
        self.predecessors(step).iter().any(|earlier| earlier.id == other.id)
    }

    /// Whether any of the work is local-only, so that a model that sees all of it must be local.
    pub(super) fn has_local_part(&self) -> bool {
        self.local_only || self.steps.iter().any(|step| step.local_only)
    }

    /// Whether `step` could see local-only work, and so needs a local model. Reviewers see all
    /// that is finished, and so does whoever comes after them.
    pub(super) fn is_local(&self, step: &Step) -> bool {
        let sees_local_work =
            |step: &Step| step.local_only || (!step.builds() && self.has_local_part());
        self.local_only
            || sees_local_work(step)
            || self.predecessors(step).into_iter().any(sees_local_work)
    }

    /// The reason for a team that the plan states, or else the one that its steps show.
    pub fn reason(&self) -> Reason {
        if let Some(stated) = self.reason {
            stated
        } else if self.steps.iter().any(|step| !step.alternatives.is_empty()) {
            Reason::Dispute
        } else if self.builders().count() > 1 {
            Reason::Separable
        } else if self.steps.iter().any(|step| !step.builds()) || self.change.is_some() {
            Reason::Review
        } else {
            Reason::None
        }
    }

    /// The sentences from which secrets are removed before the plan is stored or sent.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = vec![&mut self.goal];
        texts.extend(&mut self.prohibited);
        for claims in [&mut self.criteria, &mut self.assumptions, &mut self.risks] {
            texts.extend(claims.iter_mut().map(Claim::text_mut));
        }
        for step in &mut self.steps {
            texts.push(&mut step.objective);
            texts.extend(&mut step.criteria);
            texts.extend(&mut step.rubric);
        }
        texts
    }

    /// The part of the contract that a run's task has too.
    pub(super) fn task(&self) -> TaskFile {
        // An empty list is left unset, so that the project's policy can fill it in.
        let unless_empty = |items: Vec<String>| if items.is_empty() { None } else { Some(items) };
        TaskFile {
            objective: Some(self.goal.clone()),
            artifact_root: self.artifact_root.clone(),
            criteria: unless_empty(
                self.criteria.iter().map(|claim| claim.text().to_owned()).collect(),
            ),
            allow: unless_empty(self.allow.clone()),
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
