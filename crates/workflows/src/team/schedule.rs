//! The order of a team's work: builders at once where they can, then reviewers while nobody
//! writes, and last the verifier.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread;

use countersign_core::packet::Finding;
use countersign_core::text::{list, shorten};
use countersign_core::{Code, Error, Oid, Result};

use super::Team;
use super::dispute::{Dispute, Ruling};
use super::handoff::in_words;
use super::order::{VERIFIER, WorkItem};
use super::plan::{Plan, Step};
use super::ran::{Ending, StepResult};
use super::record::TeamHistory;
use super::threads::{at_once, spawn};

const MAX_REPAIRS: usize = 2;

/// How far the team has come.
#[derive(Default)]
pub(super) struct Work {
    /// The builders' runs that have passed, each after those that it builds on.
    pub(super) outputs: Vec<StepResult>,
    /// How many of them there were at the end of the last review. Later builders start from those.
    pub(super) reviewed: usize,
    pub(super) done: BTreeSet<String>,
    pub(super) stopped: BTreeMap<String, Error>,
    pub(super) disputes: Vec<Dispute>,
    pub(super) repairs: usize,
    /// What the author of a finished change must mend.
    pub(super) revision: Vec<Finding>,
    pub(super) verified: Option<StepResult>,
}

impl Work {
    pub(super) fn is_whole(&self, plan: &Plan) -> bool {
        plan.builders().all(|step| self.done.contains(&step.id))
    }

    fn can_begin(&self, step: &Step) -> bool {
        !self.done.contains(&step.id)
            && !self.stopped.contains_key(&step.id)
            && step.after.iter().all(|id| self.done.contains(id))
    }
}

impl Team<'_> {
    /// An error stops the whole team. One that stops only a step is in `work`.
    pub(super) fn schedule(&self, work: &mut Work) -> Result<()> {
        let plan = &self.charter.plan;
        loop {
            self.build(work)?;
            let ready =
                plan.steps.iter().filter(|it| !it.builds() && work.can_begin(it) && self.is_on(it));
            let checks: Vec<_> = ready.collect();
            // A resume would bring another tree to review, and lose what was mended in this one.
            if checks.is_empty() || !work.stopped.is_empty() {
                break;
            }
            self.review(work, &checks)?;
            if !work.revision.is_empty() || !work.stopped.is_empty() {
                return Ok(());
            }
        }
        if plan.steps.iter().any(|step| work.can_begin(step) && !self.is_on(step))
            || (plan.steps.is_empty() && plan.change.is_none())
        {
            self.collapse(work)?;
        }
        self.recall_disputes(work);
        while work.stopped.is_empty() && work.revision.is_empty() {
            let ran =
                self.alone(self.order_to_verify(work)?).map_err(|error| error.within(VERIFIER))?;
            work.verified = Some(ran.clone());
            if ran.status == Ending::Passed {
                break;
            }
            self.repair(work, ran.findings)?;
        }
        Ok(())
    }

    pub(super) fn alone(&self, order: WorkItem) -> Result<StepResult> {
        at_once(vec![order], |order| self.carry_out(order))?.remove(0)
    }

    /// Takes every builder's step that can be taken. One that fails stops only those after it.
    fn build(&self, work: &mut Work) -> Result<()> {
        let ((sender, results), mut running) = (mpsc::channel(), BTreeSet::new());
        thread::scope(|scope| {
            loop {
                for step in self.charter.plan.builders() {
                    if running.len() < self.slots.count
                        && work.can_begin(step)
                        && !running.contains(&step.id)
                        && self.is_on(step)
                    {
                        let (order, sender) = (self.order_to_build(step, work)?, sender.clone());
                        let build = move || match step.alternatives.is_empty() {
                            true => self.carry_out(order),
                            false => self.compete(step, &order),
                        };
                        spawn(scope, &step.id, move || {
                            drop(sender.send((step, catch_unwind(AssertUnwindSafe(build)))))
                        })?;
                        running.insert(&step.id);
                    }
                }
                let Some((step, result)) = running.first().and_then(|_| results.recv().ok()) else {
                    return Ok(());
                };
                running.remove(&step.id);
                match result.unwrap_or_else(|panic| resume_unwind(panic)) {
                    Ok(ran) => {
                        work.outputs.push(ran);
                        work.done.insert(step.id.clone());
                    }
                    Err(error) => drop(work.stopped.insert(step.id.clone(), error)),
                }
            }
        })
    }

    /// Has `steps` check all that is finished, and mends what stands.
    fn review(&self, work: &mut Work, steps: &[&Step]) -> Result<()> {
        let (orders, results) = loop {
            let orders = self.orders_to_check(work, steps)?;
            let results = at_once(orders.clone(), |order| self.carry_out(order))?;
            match results.iter().flatten().find(|ran| ran.status == Ending::GatesFailed) {
                Some(ran) => self.repair(work, ran.findings.clone())?,
                None => break (orders, results),
            }
            if !work.revision.is_empty() {
                return Ok(());
            }
        };
        let content = results.iter().flatten().filter(|ran| ran.status == Ending::Passed);
        let passed_by: Vec<_> = content.map(|ran| ran.step.clone()).collect();
        let mut upheld = Vec::new();
        for (order, result) in orders.into_iter().zip(results) {
            match result {
                Ok(ran) => {
                    let disputes = self.settle(&order, &ran, &passed_by)?;
                    upheld.extend(
                        disputes
                            .iter()
                            .filter(|it| it.decision == Ruling::Upheld)
                            .map(Dispute::as_finding),
                    );
                    work.disputes.extend(disputes);
                    work.done.insert(order.name);
                }
                Err(error) => drop(work.stopped.insert(order.name, error)),
            }
        }
        if !upheld.is_empty() && work.stopped.is_empty() {
            self.repair(work, upheld)?;
        }
        work.reviewed = work.outputs.len();
        Ok(())
    }

    /// A step that names no model gets the one with the least to check so far.
    fn orders_to_check(&self, work: &Work, steps: &[&Step]) -> Result<Vec<WorkItem>> {
        let named = self.charter.plan.steps.iter().flat_map(|step| step.model.clone());
        let mut busy: Vec<_> = named.chain([self.charter.verifier.clone()]).collect();
        let mut orders = Vec::new();
        for step in steps {
            let mut order = self.order_to_check(step, work)?;
            if !order.is_named {
                let able = self
                    .checkers(&order.need, false, &self.makers(&order.builders())?)
                    .unwrap_or_default();
                let idle = able
                    .into_iter()
                    .min_by_key(|model| busy.iter().filter(|id| **id == model.id).count());
                order.need.first_choice = idle.map(|model| model.id.clone());
                busy.extend(order.need.first_choice.clone());
            }
            orders.push(order);
        }
        Ok(orders)
    }

    /// Nobody else writes meanwhile. A finished change goes back to its author instead.
    fn repair(&self, work: &mut Work, findings: Vec<Finding>) -> Result<()> {
        let plan = &self.charter.plan;
        if plan.change.is_some() {
            work.revision = findings;
            return Ok(());
        }
        let what = list(
            findings.iter().map(|it| {
                format!(
                    "{}: {}",
                    it.artifact,
                    shorten(it.evidence.lines().next().unwrap_or_default(), 200)
                )
            }),
            3,
        );
        let has_objection =
            work.disputes.iter().any(|it| it.decision == Ruling::Upheld || it.gate().is_some());
        let stands = |error: Error| {
            let overrule =
                if has_objection { " With --overrule ID it sets an objection aside." } else { "" };
            Error {
                hint: error.hint.clone() + overrule,
                ..error.within(format!("this is not mended: {what}"))
            }
        };
        if work.repairs
            >= plan
                .max_repairs
                .unwrap_or(MAX_REPAIRS)
                .saturating_mul(TeamHistory(&self.book()).rounds())
        {
            let hint =
                "Every step's work is kept, and `countersign team resume` allows as many again.";
            return Err(stands(Error::new(Code::Conflict, "`max_repairs` is used up", hint)));
        }
        work.repairs += 1;
        self.say("repair", what.clone());
        let ran = self.alone(self.order_to_repair(work, in_words(&findings))?).map_err(stands)?;
        work.outputs.push(ran);
        Ok(())
    }

    /// Builds a tree from the base and these runs' changes. Each file that one changes must be as
    /// that run found it, so that nothing else is overwritten.
    pub(super) fn combine(&self, outputs: &[StepResult]) -> Result<Oid> {
        let (ground, store) = (&self.charter.ground, self.stores.store());
        let mut tree =
            ground.finished.as_ref().map_or(&ground.base.tree, |change| &change.tree).clone();
        for (ran, built) in outputs.iter().filter_map(|ran| Some((ran, ran.tree.as_ref()?))) {
            if ran.base_tree == tree {
                tree = built.clone();
                continue;
            }
            let changes = store.changed(&ran.base_tree, built)?;
            let next = store.edited(
                &tree,
                changes.iter().map(|it| (it.full_path.clone(), it.new.clone())).collect(),
            )?;
            if store.changed(&tree, &next)? != changes {
                let message =
                    format!("the step `{}` would overwrite the work of another", ran.step);
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    "Put the two in order with `after`. Both patches are kept.",
                ));
            }
            tree = next;
        }
        Ok(tree)
    }
}
