//! Who takes an order.

use std::collections::BTreeMap;

use countersign_core::identity::Identity;
use countersign_core::registry::Model;
use countersign_core::team::Maker;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, ModelId, Result};

use super::Team;
use super::inventory::Need;
use super::order::WorkItem;
use super::record::TeamHistory;

impl Team<'_> {
    /// With the authors of a finished change.
    pub(super) fn makers(&self, builders: &BTreeMap<ModelId, Vec<String>>) -> Result<Vec<Maker>> {
        let mut all = builders.clone();
        for author in self.charter.plan.change.iter().flat_map(|change| &change.authors) {
            all.entry(author.clone()).or_default();
        }
        let maker =
            |(id, served)| Ok(Maker { model: self.charter.registry.get(&id)?.clone(), served });
        all.into_iter().map(maker).collect()
    }

    /// While something is unclear only local models work, and a step that takes another is held.
    fn unless_held<T>(
        &self,
        need: &Need,
        is_named: bool,
        choose: impl Fn(&Need) -> Result<T>,
    ) -> Result<T> {
        let (unclear, anyone) = (&self.charter.plan.unclear, choose(need)?);
        if unclear.is_empty() || TeamHistory(&self.book()).directions().any(|it| it.allow_external)
        {
            return Ok(anyone);
        }
        let is_outside =
            is_named && need.first_choice.as_ref().is_some_and(|id| !self.inventory.is_local(id));
        let local = choose(&Need { is_local: true, ..need.clone() }).ok().filter(|_| !is_outside);
        local.ok_or_else(|| {
            Error::new(
                Code::HumanHold,
                format!(
                    "it takes a model that is not local, and this is unclear: {}",
                    list(unclear.iter().map(name), 3)
                ),
                "Once that is settled, run `countersign team resume --allow-external`.",
            )
        })
    }

    /// Who can check the work of `makers`, the best first.
    pub(super) fn checkers(
        &self,
        need: &Need,
        is_named: bool,
        makers: &[Maker],
    ) -> Result<Vec<&Model>> {
        self.unless_held(need, is_named, |need| self.inventory.checkers(need, makers))
    }

    /// The verifier supervises each step, if it can.
    pub(super) fn supervisor(&self, order: &WorkItem, makers: &[Maker]) -> Result<&Model> {
        let needs_vision = order.task.terms.images.is_some();
        let need = Need { needs_vision, ..order.need.clone() };
        if order.finished.is_some() {
            return Ok(self.checkers(&need, order.is_named, makers)?[0]);
        }
        let first_choice = Some(self.charter.verifier.clone());
        Ok(self.checkers(
            &Need { capabilities: Vec::new(), first_choice, ..need },
            false,
            makers,
        )?[0])
    }

    /// Who can build, the best first. The verifier and the plan's reviewers never do.
    pub(super) fn builders(&self, order: &WorkItem) -> Result<Vec<&Model>> {
        let (registry, mut need) = (&self.charter.registry, order.need.clone());
        let reviewers =
            self.charter.plan.steps.iter().filter(|it| !it.builds()).flat_map(|it| &it.model);
        for reviewer in reviewers {
            let identity = Identity::of(registry.get(reviewer)?);
            let twins =
                registry.models.iter().filter(|it| Identity::of(it).same_as(&identity).is_some());
            need.barred.extend(twins.map(|it| (it.id.clone(), "it reviews this work".to_owned())));
        }
        let verifier = registry.get(&self.charter.verifier)?;
        self.unless_held(&need, order.is_named, |need| self.inventory.builders(need, verifier))
    }
}
