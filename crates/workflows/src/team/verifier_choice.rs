//! The part of the plan gate that concerns models: checks those that a plan names, and picks the
//! verifier.

use countersign_core::registry::{Model, Role};
use countersign_core::task::GateSettings;
use countersign_core::team::ServedModel;
use countersign_core::{ModelId, Result};

use super::inventory::{Inventory, ModelNeeds};
use super::plan::{Plan, Step};

/// Refuses a plan that names a model for what it can never do, and returns the team's verifier.
pub(super) fn choose_verifier(
    plan: &Plan,
    inventory: &Inventory,
    settings: &GateSettings,
) -> Result<ModelId> {
    let mut makers = Vec::new();
    for id in plan.authors().iter().chain(plan.builders().flat_map(Step::models)) {
        makers
            .push(ServedModel { model: inventory.registry().get(id)?.clone(), served: Vec::new() });
    }
    for step in &plan.steps {
        let needs = needs_of(plan, step);
        for id in step.models() {
            let checked = if step.builds() {
                inventory.require_builder(id, &needs)
            } else {
                inventory.require_checker(id, &needs, &makers)
            };
            checked.map_err(|error| step.locate(error))?;
        }
    }

    let needs = ModelNeeds {
        is_local: plan.has_local_part(),
        needs_vision: settings.images.is_some(),
        ..ModelNeeds::default()
    };
    if let Some(id) = &plan.supervisor {
        inventory
            .require_checker(id, &needs, &makers)
            .map_err(|error| error.within("the verifier"))?;
        return Ok(id.clone());
    }

    // The verifier never builds, so take the model that leaves a builder for the most steps.
    let mut builds: Vec<_> = plan.builders().map(|step| needs_of(plan, step)).collect();
    if plan.steps.is_empty() {
        builds.push(needs.clone());
    }
    let drawbacks = |model: &Model| {
        let unstaffed = builds.iter().filter(|needs| inventory.builders(needs, model).is_err());
        let has_a_step = plan.steps.iter().flat_map(Step::models).any(|id| *id == model.id);
        let is_weak = inventory.facts.has_failed_exam(model);
        (unstaffed.count(), is_weak, has_a_step, model.has_role(Role::Worker))
    };
    let mut candidates = inventory.checkers(&needs, &makers)?;
    // The sort is stable, so the inventory's ranking breaks a tie.
    candidates.sort_by_cached_key(|model| drawbacks(model));
    Ok(candidates[0].id.clone())
}

fn needs_of(plan: &Plan, step: &Step) -> ModelNeeds {
    ModelNeeds {
        capabilities: step.capabilities.clone(),
        is_local: plan.is_local(step),
        ..ModelNeeds::default()
    }
}
