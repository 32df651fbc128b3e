//! Describes the next run of a work item: its models, its handoffs and its budget.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::flag::FlagAcceptance;
use countersign_core::registry::Model;
use countersign_core::task::Task;
use countersign_core::team::{TeamMembership, TeamRole};
use countersign_core::{ModelId, Oid, Result};
use countersign_run::setup::{RunSpec, RunWork};
use countersign_session::new_id;

use super::context::TeamContext;
use super::handoff::{checker_handoff, worker_handoff};
use super::history::TeamHistory;
use super::outcome::Reassignment;
use super::record::TeamEvent;
use super::step_result::{ServedModels, StepResult};
use super::work_item::{WorkItem, add_missing, builders_of};

/// Where a run's work comes from, and who has made or will make it.
struct WorkSource<'a> {
    work: RunWork,
    /// The model that is to build. It is `None` if the work is handed in finished.
    worker: Option<&'a Model>,
    builders: ServedModels,
}

/// Describes a new run of `item`. `stalled` is the run that it replaces, whose model is away.
pub(super) fn next_run(
    team: &TeamContext,
    item: &WorkItem,
    stalled: Option<&StepResult>,
) -> Result<RunSpec> {
    let assigner = team.assigner();
    let WorkSource { work, worker, builders } = work_source(team, item, stalled)?;
    let makers = assigner.makers(&builders)?;
    let supervisor = assigner.supervisor(item, &makers)?;
    let chosen = &worker.unwrap_or(supervisor).id;
    if let Some(expected) = expected_model(item, stalled)
        && expected != chosen
    {
        record_reassignment(team, item, expected, chosen)?;
    }

    let failures = TeamHistory(&team.lock_record()).ended_runs_for(&item.digest());
    let work_handoff = match worker {
        Some(worker) => Some(worker_handoff(team, item, worker, failures.last())?),
        None => None,
    };
    let part = TeamMembership {
        team: team.resolved.team.clone(),
        step: item.name.clone(),
        role: item.role,
        must_fix_base_failures: item.must_fix,
        must_pass: item.must_pass.clone(),
        rejected: rejected_trees(team, item, &failures),
        makers: if worker.is_some() { Vec::new() } else { makers },
        is_built_here: team.resolved.shared.finished.is_none(),
        work: work_handoff,
        audit: checker_handoff(team, item, supervisor)?,
        flag_acceptances: flag_acceptances(team, item),
    };
    let id = new_id()?;
    let task = Task { budget: team.require_budget_for(&id)?, ..item.task.clone() };
    Ok(RunSpec { id, task, start: item.start.clone(), work, supervisor: supervisor.clone(), part })
}

fn work_source<'a>(
    team: &'a TeamContext,
    item: &WorkItem,
    stalled: Option<&StepResult>,
) -> Result<WorkSource<'a>> {
    // Work that lacks only its audit is not done again.
    let unaudited = stalled.filter(|result| result.absent.as_ref() == Some(&result.supervisor));
    let finished = item.finished.as_ref().or(unaudited.and_then(|result| result.tree.as_ref()));
    if let Some(tree) = finished {
        let builders = match unaudited {
            Some(result) => result.builders.clone(),
            None => builders_of(&item.earlier),
        };
        return Ok(WorkSource { work: RunWork::Finished(tree.clone()), worker: None, builders });
    }
    let worker = team.assigner().builders(&item.needs)?[0];
    Ok(WorkSource {
        work: RunWork::By(Box::new(worker.clone())),
        worker: Some(worker),
        builders: BTreeMap::from([(worker.id.clone(), Vec::new())]),
    })
}

/// The model that the user expects to take `item`, so that any other must be announced.
fn expected_model<'a>(item: &'a WorkItem, stalled: Option<&'a StepResult>) -> Option<&'a ModelId> {
    if let Some(result) = stalled {
        result.absent.as_ref()
    } else if item.needs.is_named || item.role == TeamRole::Verifier {
        item.needs.first_choice.as_ref()
    } else {
        None
    }
}

/// Announces and records that `item` goes to another model.
pub(super) fn record_reassignment(
    team: &TeamContext,
    item: &WorkItem,
    from: &ModelId,
    to: &ModelId,
) -> Result<()> {
    let unavailable = team.inventory.member(from).and_then(|member| member.unavailable.as_ref());
    let why = match item.needs.excluded.get(from).or(unavailable) {
        Some(why) => why.clone(),
        None => "it may not take this step".to_owned(),
    };
    team.announce("reassigned", format!("from {from} to {to}: {why}"));
    let reassignment =
        Reassignment { step: item.name.clone(), from: from.clone(), to: to.clone(), why };
    team.append(TeamEvent::Reassigned(reassignment))
}

/// The trees that were sent back in `failures`, or before an amendment gave `item` to another model.
fn rejected_trees(team: &TeamContext, item: &WorkItem, failures: &[StepResult]) -> Vec<Oid> {
    let original = WorkItem { amended_assignment: None, ..item.clone() };
    let before_amendment = TeamHistory(&team.lock_record()).ended_runs_for(&original.digest());
    let trees: BTreeSet<&Oid> =
        failures.iter().chain(&before_amendment).flat_map(|result| &result.rejected).collect();
    trees.into_iter().cloned().collect()
}

/// What a person has accepted on the tree that `item` checks, so that they are not asked twice.
fn flag_acceptances(team: &TeamContext, item: &WorkItem) -> Vec<FlagAcceptance> {
    let record = team.lock_record();
    let mut acceptances = Vec::new();
    for result in TeamHistory(&record).runs().into_values() {
        let on_this_tree = result
            .flag_acceptances
            .iter()
            .filter(|acceptance| item.finished.as_ref() == Some(&acceptance.tree));
        add_missing(&mut acceptances, on_this_tree);
    }
    acceptances
}
