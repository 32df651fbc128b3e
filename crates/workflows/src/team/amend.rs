//! `team resume --plan FILE`: replaces the plan of a team that has begun.

use std::path::Path;

use countersign_core::{Error, Result};
use serde_json::{Value, json};

use super::context::TeamContext;
use super::history::TeamHistory;
use super::objections::step_with_undecided_objection;
use super::plan::Plan;
use super::plan_gate::check_against_project;
use super::record::TeamEvent;
use super::resolved_plan::{ResolvedPlan, read_plan};
use super::threads::Slots;
use super::verifier_choice::choose_verifier;

/// The keys of a plan that an amendment may change. The others went into the team's shared base.
const AMENDABLE_KEYS: &[&str] = &[
    "steps",
    "reason",
    "why",
    "owner",
    "prohibited",
    "assumptions",
    "risks",
    "migration",
    "rollback",
    "local_only",
    "unclear",
    "slots",
    "max_step_retries",
    "max_repairs",
    "budget",
    "overhead",
];

/// Puts the plan in `file` through the plan gate, and records it if it differs from the team's.
pub(super) fn amend_plan(team: &mut TeamContext, file: &Path) -> Result<()> {
    let in_file = |error: Error| error.within(file.display());
    let (mut plan, _) = read_plan(team.session, file)?;
    let old = team.plan();
    if let Some(key) = changed_fixed_key(old, &plan) {
        let message = format!("`{key}` cannot change once a team has begun");
        let hint = "Put it back, or start another team with `countersign team run`.";
        return Err(in_file(Error::invalid(message, hint)));
    }
    if plan.budget.or(old.budget) != old.budget {
        let text = "The team keeps its budget. --max-cost, --max-tokens and --max-time change it.";
        team.session.environment.warn(text.into());
    }
    plan.slots = plan.slots.or(old.slots);
    plan.budget = old.budget;

    // The verifier stays the same, so this only checks that each model may take its step.
    let pinned = Plan { supervisor: Some(team.resolved.verifier.clone()), ..plan.clone() };
    choose_verifier(&pinned, &team.inventory, &team.resolved.shared.task.settings)
        .map_err(in_file)?;
    let plan_gate = check_against_project(&pinned, &team.stores).map_err(in_file)?;
    if json!(plan) == json!(old) {
        tracing::debug!("the amended plan is the same as the team's");
        return Ok(());
    }

    let undecided = step_with_undecided_objection(&TeamHistory(&team.lock_record()));
    if let Some(step) = undecided {
        let message = format!("what `{step}` has answered is not settled yet");
        return Err(Error::invalid(message, "Run `countersign team resume` without --plan first."));
    }
    let resolved = ResolvedPlan { plan, plan_gate, ..team.resolved.clone() };
    team.append(TeamEvent::Amended(Box::new(resolved.clone())))?;
    team.slots = Slots::new(resolved.slot_count());
    team.resolved = resolved;
    Ok(())
}

/// The first key that may not be amended and differs between the two plans.
fn changed_fixed_key(old: &Plan, new: &Plan) -> Option<String> {
    let before = fixed_keys(old);
    let after = fixed_keys(new);
    before.as_object()?.keys().find(|key| before[key] != after[key]).cloned()
}

/// The plan as JSON, with null for all that an amendment may change.
fn fixed_keys(plan: &Plan) -> Value {
    let mut keys = json!(plan);
    // The text of a criterion is fixed, but its check is not.
    keys["criteria"] = json!(plan.task().criteria);
    for key in AMENDABLE_KEYS {
        keys[key] = Value::Null;
    }
    keys
}
