//! The order of a team's work: builders at once where they can, then reviewers while nobody
//! writes, and last the verifier.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread;

use countersign_core::{ModelId, Result};

use super::collapse::{collapse, goes_as_planned};
use super::contest::run_contest;
use super::context::TeamContext;
use super::dispute::Ruling;
use super::execute::{execute, execute_all, execute_alone};
use super::objections::{decide_objections, restore_disputes};
use super::plan::Step;
use super::progress::TeamProgress;
use super::repair::repair;
use super::step_result::{StepEnding, StepResult};
use super::step_tasks::{VERIFIER_STEP, builder_item, review_item, verifier_item};
use super::threads::spawn;
use super::work_item::{WorkItem, builders_of};

/// Takes all of the plan's steps, and then the verifier's. An error stops the whole team; one that
/// stops only a step goes into `progress`.
pub(super) fn run_steps(team: &TeamContext, progress: &mut TeamProgress) -> Result<()> {
    let plan = team.plan();
    loop {
        run_builders(team, progress)?;
        let reviewers: Vec<&Step> = plan
            .steps
            .iter()
            .filter(|step| !step.builds() && progress.is_ready(step) && goes_as_planned(team, step))
            .collect();
        // Nothing is reviewed while a builder is stopped. A resume would bring another tree to
        // review, and lose what was repaired in this one.
        if reviewers.is_empty() || !progress.stopped.is_empty() {
            break;
        }
        run_reviewers(team, progress, &reviewers)?;
        if progress.needs_the_user() {
            return Ok(());
        }
    }
    let has_dropped_step =
        plan.steps.iter().any(|step| progress.is_ready(step) && !goes_as_planned(team, step));
    let has_only_a_goal = plan.steps.is_empty() && plan.change.is_none();
    if has_dropped_step || has_only_a_goal {
        collapse(team, progress)?;
    }
    restore_disputes(team, progress);
    run_verifier(team, progress)
}

/// Takes every builder's step that can be taken. One that fails stops only those after it.
fn run_builders(team: &TeamContext, progress: &mut TeamProgress) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    let mut running = BTreeSet::new();
    thread::scope(|scope| {
        loop {
            for step in team.plan().builders() {
                let can_start = running.len() < team.slots.count
                    && progress.is_ready(step)
                    && !running.contains(&step.id)
                    && goes_as_planned(team, step);
                if !can_start {
                    continue;
                }
                let item = builder_item(team, progress, step)?;
                let sender = sender.clone();
                spawn(scope, &step.id, move || {
                    // A panic is sent too, or this loop would wait for the step forever.
                    let result = catch_unwind(AssertUnwindSafe(|| build(team, step, item)));
                    if sender.send((step, result)).is_err() {
                        tracing::debug!(step = %step.id, "nothing waits for this step any more");
                    }
                })?;
                running.insert(&step.id);
            }
            if running.is_empty() {
                return Ok(());
            }
            let Ok((step, result)) = receiver.recv() else { return Ok(()) };
            running.remove(&step.id);
            match result.unwrap_or_else(|panic| resume_unwind(panic)) {
                Ok(output) => {
                    progress.outputs.push(output);
                    progress.done.insert(step.id.clone());
                }
                Err(error) => {
                    tracing::debug!(step = %step.id, code = ?error.code, "a builder has stopped");
                    progress.stopped.insert(step.id.clone(), error);
                }
            }
        }
    })
}

fn build(team: &TeamContext, step: &Step, item: WorkItem) -> Result<StepResult> {
    if step.alternatives.is_empty() { execute(team, item) } else { run_contest(team, step, &item) }
}

/// Has `steps` check all that is built, and repairs what is upheld of their objections.
fn run_reviewers(team: &TeamContext, progress: &mut TeamProgress, steps: &[&Step]) -> Result<()> {
    // A reviewer's run tests the combined work first, which is repaired until it passes the gates.
    let (items, results) = loop {
        let items = review_items(team, progress, steps)?;
        let results = execute_all(team, items.clone())?;
        match results.iter().flatten().find(|result| result.status == StepEnding::GatesFailed) {
            Some(failed) => repair(team, progress, failed.findings.clone())?,
            None => break (items, results),
        }
        if !progress.findings_for_author.is_empty() {
            return Ok(());
        }
    };

    let passed = results.iter().flatten().filter(|result| result.status == StepEnding::Passed);
    let passed_by: Vec<String> = passed.map(|result| result.step.clone()).collect();
    let mut upheld = Vec::new();
    for (item, result) in items.into_iter().zip(results) {
        match result {
            Ok(review) => {
                for dispute in decide_objections(team, &item, &review, &passed_by)? {
                    if dispute.decision == Ruling::Upheld {
                        upheld.push(dispute.as_finding());
                    }
                    progress.disputes.push(dispute);
                }
                progress.done.insert(item.name);
            }
            Err(error) => {
                tracing::debug!(step = %item.name, code = ?error.code, "a reviewer has stopped");
                progress.stopped.insert(item.name, error);
            }
        }
    }
    if !upheld.is_empty() && progress.stopped.is_empty() {
        repair(team, progress, upheld)?;
    }
    progress.shared_outputs = progress.outputs.len();
    Ok(())
}

/// The reviewers' work items. A step that names no model gets the one with the fewest steps so far.
fn review_items(
    team: &TeamContext,
    progress: &TeamProgress,
    steps: &[&Step],
) -> Result<Vec<WorkItem>> {
    let assigner = team.assigner();
    // A model is listed here once for each step that it has.
    let mut assigned: Vec<&ModelId> =
        team.plan().steps.iter().filter_map(|step| step.model.as_ref()).collect();
    assigned.push(&team.resolved.verifier);
    let mut items = Vec::new();
    for step in steps {
        let mut item = review_item(team, progress, step)?;
        if !item.needs.is_named {
            let makers = assigner.makers(&builders_of(&item.earlier))?;
            // If no model is able, the step says why when it is executed.
            let able = assigner.checkers(&item.needs, &makers).unwrap_or_default();
            let least_busy = able
                .into_iter()
                .min_by_key(|model| assigned.iter().filter(|id| ***id == model.id).count());
            if let Some(model) = least_busy {
                item.needs.first_choice = Some(model.id.clone());
                assigned.push(&model.id);
            }
        }
        items.push(item);
    }
    Ok(items)
}

/// Has the verifier audit the combined work, with a repair after each audit that does not pass.
fn run_verifier(team: &TeamContext, progress: &mut TeamProgress) -> Result<()> {
    while !progress.needs_the_user() {
        let item = verifier_item(team, progress)?;
        let result =
            execute_alone(team, item.clone()).map_err(|error| error.within(VERIFIER_STEP))?;
        progress.verifier_result = Some(result.clone());
        if result.status == StepEnding::Passed {
            break;
        }
        // Every finding of the verifier is repaired, and a reproduction that fails becomes a gate.
        let mut reproducible = result.clone();
        reproducible.findings.retain(|finding| finding.reproduction.is_some());
        progress.disputes.extend(decide_objections(team, &item, &reproducible, &[])?);
        repair(team, progress, result.findings)?;
    }
    Ok(())
}
