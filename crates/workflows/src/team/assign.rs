//! Chooses the models for a work item: the inventory's ranking, under the rules of the team's plan.

use countersign_core::identity::Identity;
use countersign_core::registry::Model;
use countersign_core::team::ServedModel;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, Result};

use super::inventory::{Inventory, ModelNeeds};
use super::resolved_plan::ResolvedPlan;
use super::step_result::ServedModels;
use super::work_item::WorkItem;

/// Ranks a team's models for its work. No list that it returns is empty.
pub(super) struct Assigner<'a> {
    pub(super) resolved: &'a ResolvedPlan,
    pub(super) inventory: &'a Inventory,
    /// Whether the user has released the steps that the plan's `unclear` holds.
    pub(super) allows_external: bool,
}

impl<'a> Assigner<'a> {
    /// Those who may not check the work: `builders`, and the authors of a finished change.
    pub(super) fn makers(&self, builders: &ServedModels) -> Result<Vec<ServedModel>> {
        let mut all = builders.clone();
        for author in self.resolved.plan.authors() {
            all.entry(author.clone()).or_default();
        }
        let mut makers = Vec::new();
        for (id, served) in all {
            makers.push(ServedModel { model: self.resolved.registry.get(&id)?.clone(), served });
        }
        Ok(makers)
    }

    /// The models that can build, the best first. The verifier and the named reviewers never do,
    /// under any of their names.
    pub(super) fn builders(&self, needs: &ModelNeeds) -> Result<Vec<&'a Model>> {
        let registry = &self.resolved.registry;
        let mut needs = needs.clone();
        for step in self.resolved.plan.steps.iter().filter(|step| !step.builds()) {
            let Some(id) = &step.model else { continue };
            let reviewer = Identity::of(registry.get(id)?);
            for model in &registry.models {
                if Identity::of(model).same_as(&reviewer).is_some() {
                    needs.excluded.insert(model.id.clone(), "it reviews this work".to_owned());
                }
            }
        }
        let verifier = registry.get(&self.resolved.verifier)?;
        self.rank_unless_held(&needs, |needs| self.inventory.builders(needs, verifier))
    }

    /// The models that can check the work of `makers`, the best first.
    pub(super) fn checkers(
        &self,
        needs: &ModelNeeds,
        makers: &[ServedModel],
    ) -> Result<Vec<&'a Model>> {
        self.rank_unless_held(needs, |needs| self.inventory.checkers(needs, makers))
    }

    /// The supervisor of a run of `item`. For a check that is the step's own model, and for a
    /// builder it is the verifier, if that is able.
    pub(super) fn supervisor(&self, item: &WorkItem, makers: &[ServedModel]) -> Result<&'a Model> {
        let mut needs = item.needs.clone();
        needs.needs_vision = item.task.settings.images.is_some();
        if item.finished.is_none() {
            needs.capabilities.clear();
            needs.first_choice = Some(self.resolved.verifier.clone());
            needs.is_named = false;
        }
        Ok(self.checkers(&needs, makers)?[0])
    }

    /// Applies `rank`. While the plan has something `unclear`, only local models work, and a step
    /// that needs another is held.
    fn rank_unless_held(
        &self,
        needs: &ModelNeeds,
        rank: impl Fn(&ModelNeeds) -> Result<Vec<&'a Model>>,
    ) -> Result<Vec<&'a Model>> {
        let ranked = rank(needs)?;
        let unclear = &self.resolved.plan.unclear;
        if unclear.is_empty() || self.allows_external {
            return Ok(ranked);
        }
        let names_external_model = needs.is_named
            && needs.first_choice.as_ref().is_some_and(|id| !self.inventory.is_local(id));
        if !names_external_model
            && let Ok(local) = rank(&ModelNeeds { is_local: true, ..needs.clone() })
        {
            return Ok(local);
        }
        let message = format!(
            "it takes a model that is not local, and this is unclear: {}",
            list(unclear.iter().map(name), 3)
        );
        let hint = "Once that is settled, run `countersign team resume --allow-external`.";
        Err(Error::new(Code::HumanHold, message, hint))
    }
}
