//! The second half of the plan gate: whether a plan fits the project's files, and whether its
//! assumptions hold. `plan_validation` is the first half.

use std::path::PathBuf;

use countersign_core::scope::{Scope, overlap};
use countersign_core::task::GateSettings;
use countersign_core::text::list;
use countersign_core::{Error, Result};
use countersign_run::setup::TeamStores;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::{Claim, Plan, Step};

/// One thing that the plan gate looked at and did not refuse.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlanGateRow {
    pub topic: PlanTopic,
    /// What is not verified is marked in the report, and the team goes on.
    pub verified: bool,
    pub text: String,
}

/// The part of a plan that a row of the plan gate is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PlanTopic {
    Assumption,
    Criterion,
    Scope,
    Migration,
    Risk,
}

impl PlanGateRow {
    fn unverified(topic: PlanTopic, text: impl Into<String>) -> Self {
        Self { topic, verified: false, text: text.into() }
    }
}

/// Refuses a plan that does not fit the team's base, and otherwise lists what was verified and
/// what was not.
pub(super) fn check_against_project(plan: &Plan, stores: &TeamStores) -> Result<Vec<PlanGateRow>> {
    let shared = &stores.shared;
    let files: Vec<PathBuf> = {
        let store = stores.store();
        store.files(&shared.base.tree)?.iter().map(|file| store.relative(file)).collect()
    };
    let mut rows = Vec::new();
    for step in &plan.steps {
        let in_step = |error| step.locate(error);
        // A finished change may have added any file, and its plan has no builder.
        if shared.finished.is_none() {
            check_inputs(plan, step, &files).map_err(in_step)?;
        }
        if step.builds() {
            rows.push(check_scope(step, &shared.task.settings, &files).map_err(in_step)?);
        }
    }
    for assumption in &plan.assumptions {
        rows.push(check_assumption(assumption, stores)?);
    }
    rows.extend(plan.criteria.iter().map(|claim| claim_row(PlanTopic::Criterion, claim)));
    rows.extend(plan.risks.iter().map(|claim| claim_row(PlanTopic::Risk, claim)));
    if plan.criteria.is_empty() {
        let text = "none is stated, so the goal is the criterion";
        rows.push(PlanGateRow::unverified(PlanTopic::Criterion, text));
    }
    if plan.risks.is_empty() {
        rows.push(PlanGateRow::unverified(PlanTopic::Risk, "none is stated"));
    }
    let migration = plan.migration.as_deref().unwrap_or("none is stated");
    let rollback = plan.rollback.as_deref().unwrap_or("leave the branch unmerged");
    let text = format!("{migration}; to roll back: {rollback}");
    rows.push(PlanGateRow::unverified(PlanTopic::Migration, text));
    Ok(rows)
}

/// Refuses an input that is not among `files`, unless an earlier builder may write it.
fn check_inputs(plan: &Plan, step: &Step, files: &[PathBuf]) -> Result<()> {
    let mut earlier_scopes = Vec::new();
    for earlier in plan.predecessors(step) {
        if earlier.builds() {
            earlier_scopes.push(Scope::new(&earlier.allow, &[])?);
        }
    }
    for input in &step.inputs {
        let path = input.strip_prefix(".").unwrap_or(input);
        let exists = files.iter().any(|file| file.starts_with(path));
        if !exists && !earlier_scopes.iter().any(|scope| scope.allows(path)) {
            let message = format!(
                "its input `{}` is not there, and no step before it may write that",
                input.display()
            );
            let hint = "Check the path, from the artifact root. Ignored files are left out.";
            return Err(Error::invalid(message, hint));
        }
    }
    Ok(())
}

/// Refuses a builder's scope that reaches outside the team's. The row is verified if the scope has
/// a file in it.
fn check_scope(step: &Step, settings: &GateSettings, files: &[PathBuf]) -> Result<PlanGateRow> {
    let step_scope = Scope::new(&step.allow, &[])?;
    let team_scope = Scope::new(&settings.allow, &settings.protect)?;
    let refuse = |what: &dyn std::fmt::Display| {
        let message = format!("it may change `{what}`, which is outside the team's `allow`");
        Error::invalid(message, "Narrow the one, or widen the other.")
    };
    for pattern in &step.allow {
        if overlap(std::slice::from_ref(pattern), &settings.allow).is_none() {
            return Err(refuse(pattern));
        }
    }
    let mut count = 0;
    for file in files.iter().filter(|file| step_scope.allows(file)) {
        if team_scope.allows(file) {
            count += usize::from(!team_scope.protects(file));
        } else if !step.allow.is_empty() {
            return Err(refuse(&file.display()));
        }
    }
    let scope = if step.allow.is_empty() { "anything".into() } else { list(&step.allow, 9) };
    let text = format!("`{}` may change {scope}, which is {count} file(s) today", step.id);
    Ok(PlanGateRow { topic: PlanTopic::Scope, verified: count > 0, text })
}

/// Runs the assumption's check on the base, if it has one, and refuses the plan unless it passes.
fn check_assumption(assumption: &Claim, stores: &TeamStores) -> Result<PlanGateRow> {
    let text = assumption.text();
    let Some(check) = assumption.check() else {
        return Ok(PlanGateRow::unverified(PlanTopic::Assumption, text));
    };
    let trial = stores.try_on_base(check)?;
    if trial.passed != Some(true) {
        let message = format!("the assumption {text:?} does not hold: `{check}`: {}", trial.output);
        return Err(Error::invalid(message, "Fix the plan, or the project. No model was called."));
    }
    let text = format!("{text} (`{check}` passed)");
    Ok(PlanGateRow { topic: PlanTopic::Assumption, verified: true, text })
}

/// The row for a criterion or a risk, whose check runs only on the team's result.
fn claim_row(topic: PlanTopic, claim: &Claim) -> PlanGateRow {
    let how = match claim.check() {
        Some(check) => format!("`{check}` must pass"),
        None => "it has no check of its own".to_owned(),
    };
    let text = format!("{} ({how})", claim.text());
    PlanGateRow { topic, verified: claim.check().is_some(), text }
}
