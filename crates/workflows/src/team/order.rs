//! The task that each kind of step gets.

use std::collections::BTreeMap;

use countersign_core::command::CommandLine;
use countersign_core::task::{Profile, Task};
use countersign_core::team::TeamRole;
use countersign_core::text::list;
use countersign_core::{Digest, ModelId, Oid, Result};
use serde_json::{Value, json};

use super::Team;
use super::digests::WorkIdentity;
use super::dispute::Ruling;
use super::inventory::Need;
use super::plan::{Claim, Plan, Role, Step};
use super::ran::StepResult;
use super::record::{Event, entries};
use super::schedule::Work;

/// Steps of the team's own. No id in a plan has a colon.
pub(super) const VERIFIER: &str = "team:verifier";
pub(super) const SOLO: &str = "team:solo";
const REPAIR: &str = "team:repair";

/// One piece of work, which may take several runs.
#[derive(Clone)]
pub(super) struct WorkItem {
    pub(super) name: String,
    pub(super) duty: TeamRole,
    pub(super) task: Task,
    pub(super) must_mend: bool,
    /// Those of its commands that have no excuse in failing on the base.
    pub(super) must_pass: Vec<CommandLine>,
    pub(super) start: Oid,
    /// The work to check, for all but a builder.
    pub(super) finished: Option<Oid>,
    pub(super) need: Need,
    /// The plan names the first choice, so another takes its place only if it is away.
    pub(super) is_named: bool,
    /// The work that it builds on, or checks.
    pub(super) earlier: Vec<StepResult>,
    pub(super) inputs: Vec<std::path::PathBuf>,
    /// What is to be mended.
    pub(super) found: Option<String>,
    /// Who is to do it and how, if an amendment has changed that.
    pub(super) recast: Option<Value>,
}

impl WorkItem {
    pub(super) fn digest(&self) -> Digest {
        let identity = WorkIdentity {
            name: &self.name,
            start: &self.start,
            finished: self.finished.as_ref(),
            objective: &self.task.objective,
            plan: self.task.plan.as_deref(),
            criteria: &self.task.criteria,
            settings: &self.task.terms,
            must_pass: &self.must_pass,
            recast: self.recast.as_ref(),
        };
        identity.digest()
    }

    pub(super) fn builders(&self) -> BTreeMap<ModelId, Vec<String>> {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (id, served) in self.earlier.iter().flat_map(|ran| &ran.builders) {
            add(all.entry(id.clone()).or_default(), served);
        }
        all
    }
}

fn add<'a, T: Clone + PartialEq + 'a>(all: &mut Vec<T>, more: impl IntoIterator<Item = &'a T>) {
    for one in more {
        if !all.contains(one) {
            all.push(one.clone());
        }
    }
}

impl Team<'_> {
    /// Without what only the whole can satisfy, unless `is_whole`.
    fn order(
        &self,
        name: &str,
        duty: TeamRole,
        earlier: Vec<StepResult>,
        is_whole: bool,
    ) -> Result<WorkItem> {
        let (ground, mut task) = (&self.charter.ground, self.charter.ground.task.clone());
        let terms = &mut task.terms;
        if duty != TeamRole::Verifier {
            terms.holds.clear();
        }
        if !is_whole {
            (terms.required_files, terms.images, terms.claims, terms.sources) = Default::default();
            task.profile = Profile::Code;
        }
        (task.plan, task.plan_authors) = (None, Vec::new());
        if task.criteria.is_empty() {
            task.criteria.push(task.objective.clone());
        }
        let (tree, builds) = (self.combine(&earlier)?, duty == TeamRole::Builder);
        let need = Need {
            capabilities: if builds { task.capabilities.clone() } else { Vec::new() },
            is_local: self.charter.plan.has_local_part(),
            ..Need::default()
        };
        // The team has chosen by these, and the run would only ask again.
        task.capabilities.clear();
        Ok(WorkItem {
            name: name.to_owned(),
            duty,
            must_mend: is_whole && ground.finished.is_none(),
            must_pass: Vec::new(),
            task,
            start: if builds { tree.clone() } else { ground.base.tree.clone() },
            finished: (!builds).then_some(tree),
            need,
            is_named: false,
            earlier,
            inputs: Vec::new(),
            found: None,
            recast: self.recast(name),
        })
    }

    fn recast(&self, name: &str) -> Option<Value> {
        let assign = |plan: &Plan| match plan.steps.iter().find(|step| step.id == name) {
            Some(step) => {
                let (models, is_local) = (Vec::from_iter(step.models()), plan.is_local(step));
                Some(json!([step.role, models, step.capabilities, step.inputs, is_local]))
            }
            None => name.contains(':').then(|| json!(plan.has_local_part())),
        };
        let first = entries!(self.book(), Event::TeamStarted(it) | Event::Amended(it) => it)
            .find_map(|charter| assign(&charter.plan));
        assign(&self.charter.plan).filter(|now| Some(now) != first.as_ref())
    }

    fn assign(&self, order: &mut WorkItem, step: &Step) {
        if !step.capabilities.is_empty() {
            order.need.capabilities.clone_from(&step.capabilities);
        }
        order.need.is_local = self.charter.plan.is_local(step);
        (order.need.first_choice, order.is_named) = (step.model.clone(), step.model.is_some());
        order.inputs.clone_from(&step.inputs);
    }

    fn prohibitions(&self) -> impl Iterator<Item = String> {
        self.charter
            .plan
            .prohibited
            .iter()
            .map(|it| format!("The change keeps to this prohibition: {it}"))
    }

    /// All that these steps may change. It is the team's scope if one of them has none.
    fn scope_of<'s>(&self, steps: impl Iterator<Item = &'s Step> + Clone) -> Vec<String> {
        let mut scope = Vec::new();
        add(&mut scope, steps.clone().flat_map(|step| &step.allow));
        let is_open = scope.is_empty() || steps.clone().any(|step| step.allow.is_empty());
        if is_open { self.charter.ground.task.terms.allow.clone() } else { scope }
    }

    pub(super) fn order_to_build(&self, step: &Step, work: &Work) -> Result<WorkItem> {
        let plan = &self.charter.plan;
        let before: Vec<_> = plan.before(step).iter().map(|it| it.id.as_str()).collect();
        let earlier =
            work.outputs.iter().enumerate().filter(|(index, ran)| {
                *index < work.reviewed || before.contains(&ran.planned_step())
            });
        let (earlier, is_alone) =
            (earlier.map(|(_, ran)| ran.clone()), plan.builders().count() == 1);
        let mut order = self.order(&step.id, TeamRole::Builder, earlier.collect(), is_alone)?;
        self.assign(&mut order, step);
        let task = &mut order.task;
        task.objective.clone_from(&step.objective);
        let own = if step.criteria.is_empty() {
            std::slice::from_ref(&step.objective)
        } else {
            &step.criteria
        };
        task.criteria = own.iter().cloned().chain(self.prohibitions()).collect();
        task.terms.allow = self.scope_of([step].into_iter());
        add(&mut task.terms.required_files, &step.required_files);
        if step.checks().next().is_some() {
            (task.terms.test, task.terms.commands) = (step.test.clone(), step.commands.clone());
            order.must_mend = true;
        }
        Ok(order)
    }

    /// For a reviewer or a breaker.
    pub(super) fn order_to_check(&self, step: &Step, work: &Work) -> Result<WorkItem> {
        let duty = if step.role == Role::Breaker { TeamRole::Breaker } else { TeamRole::Reviewer };
        let (plan, is_whole) = (&self.charter.plan, work.is_whole(&self.charter.plan));
        let mut order = self.order(&step.id, duty, work.outputs.clone(), is_whole)?;
        self.assign(&mut order, step);
        let task = &mut order.task;
        if !is_whole {
            let built = plan.builders().filter(|it| work.done.contains(&it.id));
            task.criteria = built.map(|it| it.objective.clone()).collect();
        }
        task.criteria.extend(step.criteria.iter().cloned().chain(self.prohibitions()));
        task.plan = Some(step.objective.clone());
        Ok(order)
    }

    /// Adds what the reviews have left standing and, to the whole, all that the plan asks for.
    fn bind(&self, order: &mut WorkItem, work: &Work) {
        let (plan, WorkItem { task, must_pass, must_mend, .. }) = (&self.charter.plan, order);
        task.criteria.extend(self.prohibitions());
        for dispute in &work.disputes {
            let said = format!("{}: {}", dispute.finding.artifact, dispute.finding.evidence);
            add(must_pass, dispute.gate());
            task.criteria.extend(match (dispute.decision, dispute.gate()) {
                (Ruling::Upheld, None) => {
                    Some(format!("What this objection names is mended: {said}"))
                }
                (Ruling::Referred, _) => {
                    Some(format!("The criteria are met in spite of this objection: {said}"))
                }
                _ => None,
            });
        }
        if work.is_whole(plan) {
            add(must_pass, plan.criteria.iter().chain(&plan.risks).filter_map(Claim::check));
            add(&mut task.terms.required_files, plan.builders().flat_map(|it| &it.required_files));
        }
        // As the test, a command may fail where the base does, unless the order must mend that.
        // Even then it may have its known failures.
        let test = task.terms.test.clone().filter(|_| task.terms.known_failures.is_empty());
        let is_new = |it: &&CommandLine| Some(*it) != test.as_ref();
        add(&mut task.terms.commands, must_pass.iter().filter(|it| is_new(it) || !*must_mend));
        let own = plan.builders().flat_map(Step::checks).filter(|_| work.is_whole(plan));
        add(&mut task.terms.commands, own.filter(is_new));
    }

    pub(super) fn order_to_verify(&self, work: &Work) -> Result<WorkItem> {
        let mut order = self.order(VERIFIER, TeamRole::Verifier, work.outputs.clone(), true)?;
        order.need.first_choice = Some(self.charter.verifier.clone());
        order.is_named = self.charter.plan.supervisor.is_some();
        add(&mut order.task.criteria, self.charter.plan.builders().flat_map(|it| &it.criteria));
        self.bind(&mut order, work);
        // Nothing that the base has built may be used.
        order.task.terms.clean_run = order.task.terms.clean_run.filter(|is_forced| *is_forced);
        Ok(order)
    }

    /// One builder, which alone writes, mends `found` in the combined work.
    pub(super) fn order_to_repair(&self, work: &Work, found: String) -> Result<WorkItem> {
        let (plan, name) = (&self.charter.plan, format!("{REPAIR}-{}", work.repairs));
        let mut order =
            self.order(&name, TeamRole::Builder, work.outputs.clone(), work.is_whole(plan))?;
        let built = plan.builders().filter(|it| work.done.contains(&it.id));
        let last = built.clone().last();
        order.need.first_choice = last.and_then(|step| step.models().next().cloned());
        if last.is_some_and(|step| !step.capabilities.is_empty()) {
            order.need.capabilities.clear();
        }
        let task = &mut order.task;
        task.objective =
            format!("Mend what was found in the team's work on this goal: {}", plan.goal);
        task.criteria =
            vec!["What was found is mended, and no earlier step's work is undone".into()];
        task.terms.allow = self.scope_of(built);
        self.bind(&mut order, work);
        Ok(WorkItem { found: Some(found), ..order })
    }

    /// One builder takes all the steps that are `left`.
    pub(super) fn order_for_one(&self, work: &Work, left: &[&Step]) -> Result<WorkItem> {
        let mut order = self.order(SOLO, TeamRole::Builder, work.outputs.clone(), true)?;
        order.need.first_choice = left.iter().flat_map(|step| step.models()).next().cloned();
        let mut special = Vec::new();
        add(&mut special, left.iter().flat_map(|step| &step.capabilities));
        if !special.is_empty() {
            order.need.capabilities = special;
        }
        add(&mut order.inputs, left.iter().flat_map(|step| &step.inputs));
        let task = &mut order.task;
        task.plan = Some(list(left.iter().map(|step| &step.objective), usize::MAX));
        task.criteria
            .extend(left.iter().flat_map(|step| step.criteria.clone()).chain(self.prohibitions()));
        task.terms.allow = self.scope_of(self.charter.plan.builders());
        add(&mut task.terms.required_files, left.iter().flat_map(|step| &step.required_files));
        Ok(order)
    }
}
