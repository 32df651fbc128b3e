//! A team that is not worth its cost becomes one worker and one verifier.

use countersign_core::{Error, Result};

use super::Team;
use super::order::SOLO;
use super::plan::{Reason, Step};
use super::record::{Collapse, Event, TeamHistory};
use super::schedule::Work;

impl Team<'_> {
    /// Why no further step is to begin, if none is.
    fn cause_to_collapse(&self) -> Option<String> {
        let plan = &self.charter.plan;
        let is_one =
            matches!(&plan.steps[..], [one] if one.builds() && one.alternatives.is_empty());
        if plan.reason() == Reason::None && !is_one {
            return Some("the plan has no reason for a team".into());
        }
        let refusal = plan
            .overhead
            .allows_more(TeamHistory(&self.book()).overhead())
            .err()
            .filter(|_| !is_one)?;
        Some(format!("for overhead, {refusal}"))
    }

    /// Whether the step is still to be taken as the plan has it.
    pub(super) fn is_on(&self, step: &Step) -> bool {
        let (collapse, has_begun) = {
            let book = self.book();
            (TeamHistory(&book).collapse(), TeamHistory(&book).has_begun(&step.id))
        };
        collapse.map_or_else(
            || has_begun || self.cause_to_collapse().is_none(),
            |it| it.kept.contains(&step.id),
        )
    }

    pub(super) fn collapse(&self, work: &mut Work) -> Result<()> {
        let (plan, known) = (&self.charter.plan, TeamHistory(&self.book()).collapse());
        if known.is_none() {
            let why = self.cause_to_collapse().unwrap_or_default();
            self.say("collapsed", format!("to one worker and one verifier: {why}"));
            self.record(Event::Collapsed(Collapse {
                why,
                kept: work.done.iter().cloned().collect(),
            }))?;
        }
        let left: Vec<_> = plan.builders().filter(|step| !work.done.contains(&step.id)).collect();
        work.stopped.clear();
        if plan.change.is_some() || (left.is_empty() && !work.outputs.is_empty()) {
            return Ok(());
        }
        let order = self.order_for_one(work, &left)?;
        let has_specialists = left.iter().any(|step| !step.capabilities.is_empty());
        if has_specialists && self.builders(&order).is_err() {
            return self.in_turn(work, left);
        }
        work.outputs.push(self.alone(order).map_err(|error| error.within(SOLO))?);
        work.done.extend(left.iter().map(|step| step.id.clone()));
        Ok(())
    }

    /// For steps that no one model can take together. Each starts from all that is finished.
    fn in_turn(&self, work: &mut Work, mut left: Vec<&Step>) -> Result<()> {
        let plan = &self.charter.plan;
        left.sort_by_key(|step| plan.before(step).len());
        for step in left {
            work.reviewed = work.outputs.len();
            let mut order = self.order_to_build(step, work)?;
            order.need.is_local = plan.has_local_part();
            let within = |error: Error| error.within(format!("step `{}`", step.id));
            work.outputs.push(self.alone(order).map_err(within)?);
            work.done.insert(step.id.clone());
        }
        Ok(())
    }
}
