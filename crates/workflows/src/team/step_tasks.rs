//! Writes the work item for each kind of step: its task, its tree and what it needs of a model.
//!
//! The objectives and criteria written here go into each item's digest. A team that was begun by a
//! release with other words would do those steps again when it is resumed.

use countersign_core::Result;
use countersign_core::task::{Profile, Task};
use countersign_core::team::TeamRole;
use countersign_core::text::list;
use serde_json::{Value, json};

use super::combine::combine;
use super::context::TeamContext;
use super::dispute::Ruling;
use super::history::TeamHistory;
use super::inventory::ModelNeeds;
use super::plan::{Claim, Plan, Role, Step};
use super::progress::TeamProgress;
use super::step_result::StepResult;
use super::work_item::{WorkItem, add_missing};

// The names of the steps that a team adds. No id in a plan has a colon.
pub(super) const VERIFIER_STEP: &str = "team:verifier";
pub(super) const SOLO_STEP: &str = "team:solo";
const REPAIR_STEP: &str = "team:repair";

/// How much of the team's goal a work item is held to.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    /// Other steps have yet to add their work, so the goal's deliverables are not asked for.
    Part,
}

impl Extent {
    fn built_so_far(plan: &Plan, progress: &TeamProgress) -> Self {
        if progress.is_all_built(plan) { Self::Whole } else { Self::Part }
    }
}

/// The work of a builder's step.
pub(super) fn builder_item(
    team: &TeamContext,
    progress: &TeamProgress,
    step: &Step,
) -> Result<WorkItem> {
    let plan = team.plan();
    let predecessors = plan.predecessors(step);
    let mut earlier = Vec::new();
    for (index, output) in progress.outputs.iter().enumerate() {
        let is_awaited = predecessors.iter().any(|other| other.id == output.planned_step());
        if index < progress.shared_outputs || is_awaited {
            earlier.push(output.clone());
        }
    }
    let extent = if plan.builders().count() == 1 { Extent::Whole } else { Extent::Part };
    let mut item = new_item(team, &step.id, TeamRole::Builder, earlier, extent)?;
    apply_step(&mut item, plan, step);

    let task = &mut item.task;
    task.objective.clone_from(&step.objective);
    task.criteria =
        if step.criteria.is_empty() { vec![step.objective.clone()] } else { step.criteria.clone() };
    task.criteria.extend(prohibitions(plan));
    task.settings.allow = write_scope(team, &[step]);
    add_missing(&mut task.settings.required_files, &step.required_files);
    if step.has_checks() {
        task.settings.test.clone_from(&step.test);
        task.settings.commands.clone_from(&step.commands);
        item.must_fix = true;
    }
    Ok(item)
}

/// The work of a reviewer or a breaker, which checks all that is built so far.
pub(super) fn review_item(
    team: &TeamContext,
    progress: &TeamProgress,
    step: &Step,
) -> Result<WorkItem> {
    let plan = team.plan();
    let role = if step.role == Role::Breaker { TeamRole::Breaker } else { TeamRole::Reviewer };
    let extent = Extent::built_so_far(plan, progress);
    let mut item = new_item(team, &step.id, role, progress.outputs.clone(), extent)?;
    apply_step(&mut item, plan, step);

    let task = &mut item.task;
    if extent == Extent::Part {
        let built = progress.finished_builders(plan);
        task.criteria = built.iter().map(|builder| builder.objective.clone()).collect();
    }
    task.criteria.extend_from_slice(&step.criteria);
    task.criteria.extend(prohibitions(plan));
    task.plan = Some(step.objective.clone());
    Ok(item)
}

/// The verifier's audit of all of the work together.
pub(super) fn verifier_item(team: &TeamContext, progress: &TeamProgress) -> Result<WorkItem> {
    let plan = team.plan();
    let outputs = progress.outputs.clone();
    let mut item = new_item(team, VERIFIER_STEP, TeamRole::Verifier, outputs, Extent::Whole)?;
    item.needs.first_choice = Some(team.resolved.verifier.clone());
    item.needs.is_named = plan.supervisor.is_some();
    add_missing(&mut item.task.criteria, plan.builders().flat_map(|step| &step.criteria));
    add_team_requirements(&mut item, plan, progress);
    // Nothing that the base has built may be used, so the project cannot switch the clean run off.
    if item.task.settings.clean_run == Some(false) {
        item.task.settings.clean_run = None;
    }
    Ok(item)
}

/// The work of one builder that fixes `findings` in the combined work.
pub(super) fn repair_item(
    team: &TeamContext,
    progress: &TeamProgress,
    findings: String,
) -> Result<WorkItem> {
    let plan = team.plan();
    let name = format!("{REPAIR_STEP}-{}", progress.repairs);
    let extent = Extent::built_so_far(plan, progress);
    let mut item = new_item(team, &name, TeamRole::Builder, progress.outputs.clone(), extent)?;
    let built = progress.finished_builders(plan);
    if let Some(last) = built.last() {
        item.needs.first_choice = last.models().next().cloned();
        // A specialist was chosen by its step's capabilities, and may lack the team's.
        if !last.capabilities.is_empty() {
            item.needs.capabilities.clear();
        }
    }
    item.to_fix = Some(findings);

    let task = &mut item.task;
    task.objective = format!("Mend what was found in the team's work on this goal: {}", plan.goal);
    task.criteria = vec!["What was found is mended, and no earlier step's work is undone".into()];
    task.settings.allow = write_scope(team, &built);
    add_team_requirements(&mut item, plan, progress);
    Ok(item)
}

/// The work of one builder that takes all the `remaining` steps of a collapsed team.
pub(super) fn solo_item(
    team: &TeamContext,
    progress: &TeamProgress,
    remaining: &[&Step],
) -> Result<WorkItem> {
    let plan = team.plan();
    let outputs = progress.outputs.clone();
    let mut item = new_item(team, SOLO_STEP, TeamRole::Builder, outputs, Extent::Whole)?;
    item.needs.first_choice = remaining.iter().flat_map(|step| step.models()).next().cloned();
    let mut capabilities = Vec::new();
    for step in remaining {
        add_missing(&mut capabilities, &step.capabilities);
        add_missing(&mut item.inputs, &step.inputs);
        add_missing(&mut item.task.settings.required_files, &step.required_files);
        item.task.criteria.extend_from_slice(&step.criteria);
    }
    if !capabilities.is_empty() {
        item.needs.capabilities = capabilities;
    }
    item.task.criteria.extend(prohibitions(plan));
    item.task.plan = Some(list(remaining.iter().map(|step| &step.objective), usize::MAX));
    item.task.settings.allow = write_scope(team, &Vec::from_iter(plan.builders()));
    Ok(item)
}

/// A work item with the team's own task, on the combined work of `earlier`.
fn new_item(
    team: &TeamContext,
    name: &str,
    role: TeamRole,
    earlier: Vec<StepResult>,
    extent: Extent,
) -> Result<WorkItem> {
    let shared = &team.resolved.shared;
    let mut task = narrow_task(shared.task.clone(), role, extent);
    // The team chooses the model by the capabilities, so the run need not do so again.
    let capabilities = std::mem::take(&mut task.capabilities);
    let combined = combine(&team.stores, &earlier)?;
    let mut item = WorkItem {
        name: name.to_owned(),
        role,
        task,
        must_fix: extent == Extent::Whole && shared.finished.is_none(),
        must_pass: Vec::new(),
        start: shared.base.tree.clone(),
        finished: None,
        needs: ModelNeeds { is_local: team.plan().has_local_part(), ..ModelNeeds::default() },
        earlier,
        inputs: Vec::new(),
        to_fix: None,
        amended_assignment: amended_assignment(team, name),
    };
    if role == TeamRole::Builder {
        item.start = combined;
        item.needs.capabilities = capabilities;
    } else {
        item.finished = Some(combined);
    }
    Ok(item)
}

/// Takes out of the team's task what a step of this role and extent is not held to.
fn narrow_task(mut task: Task, role: TeamRole, extent: Extent) -> Task {
    if role != TeamRole::Verifier {
        task.settings.holds.clear();
    }
    if extent == Extent::Part {
        task.settings.required_files.clear();
        task.settings.images = None;
        task.settings.claims = None;
        task.settings.sources.clear();
        task.profile = Profile::Code;
    }
    task.plan = None;
    task.plan_authors.clear();
    if task.criteria.is_empty() {
        task.criteria.push(task.objective.clone());
    }
    task
}

/// The assignment of the step `name`, if it differs from that in the first plan that had the step.
fn amended_assignment(team: &TeamContext, name: &str) -> Option<Value> {
    let record = team.lock_record();
    let first = TeamHistory(&record).plans().find_map(|resolved| assignment(&resolved.plan, name));
    let current = assignment(team.plan(), name);
    if current == first { None } else { current }
}

/// What `plan` says of who takes the step `name`, or `None` if it has no such step.
fn assignment(plan: &Plan, name: &str) -> Option<Value> {
    if let Some(step) = plan.steps.iter().find(|step| step.id == name) {
        let models = Vec::from_iter(step.models());
        return Some(json!([
            step.role,
            models,
            step.capabilities,
            step.inputs,
            plan.is_local(step)
        ]));
    }
    let is_added_by_team = name.contains(':');
    if is_added_by_team { Some(json!(plan.has_local_part())) } else { None }
}

/// Copies what `step` says of its model and its inputs.
fn apply_step(item: &mut WorkItem, plan: &Plan, step: &Step) {
    if !step.capabilities.is_empty() {
        item.needs.capabilities.clone_from(&step.capabilities);
    }
    item.needs.is_local = plan.is_local(step);
    item.needs.first_choice.clone_from(&step.model);
    item.needs.is_named = step.model.is_some();
    item.inputs.clone_from(&step.inputs);
}

/// The plan's prohibitions, as criteria.
fn prohibitions(plan: &Plan) -> impl Iterator<Item = String> {
    plan.prohibited.iter().map(|text| format!("The change keeps to this prohibition: {text}"))
}

/// All that `steps` may change. That is the team's whole scope if one of them sets none.
fn write_scope(team: &TeamContext, steps: &[&Step]) -> Vec<String> {
    if steps.is_empty() || steps.iter().any(|step| step.allow.is_empty()) {
        return team.resolved.shared.task.settings.allow.clone();
    }
    let mut scope = Vec::new();
    add_missing(&mut scope, steps.iter().flat_map(|step| &step.allow));
    scope
}

/// Holds `item` to the prohibitions and the objections that stand. Once everything is built, it is
/// also held to every check and required file of the plan.
fn add_team_requirements(item: &mut WorkItem, plan: &Plan, progress: &TeamProgress) {
    let WorkItem { task, must_pass, must_fix, .. } = item;
    task.criteria.extend(prohibitions(plan));
    for dispute in &progress.disputes {
        let objection = format!("{}: {}", dispute.finding.artifact, dispute.finding.evidence);
        add_missing(must_pass, dispute.gate());
        if dispute.decision == Ruling::Upheld && dispute.gate().is_none() {
            task.criteria.push(format!("What this objection names is mended: {objection}"));
        } else if dispute.decision == Ruling::Referred {
            task.criteria
                .push(format!("The criteria are met in spite of this objection: {objection}"));
        }
    }
    let is_all_built = progress.is_all_built(plan);
    let settings = &mut task.settings;
    if is_all_built {
        add_missing(must_pass, plan.criteria.iter().chain(&plan.risks).filter_map(Claim::check));
        let files = plan.builders().flat_map(|step| &step.required_files);
        add_missing(&mut settings.required_files, files);
    }

    // A command that is also the test need not run twice, provided that the test has to exit 0.
    // The test does not have to if it has known failures, or may fail where the base does.
    let strict_test =
        if settings.known_failures.is_empty() { settings.test.as_ref() } else { None };
    for command in must_pass.iter() {
        if Some(command) != strict_test || !*must_fix {
            add_missing(&mut settings.commands, [command]);
        }
    }
    if is_all_built {
        let checks = plan.builders().flat_map(Step::checks);
        add_missing(&mut settings.commands, checks.filter(|check| Some(*check) != strict_test));
    }
}
