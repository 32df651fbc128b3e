//! A team that is not worth its cost becomes one worker and one verifier.

use countersign_core::Result;

use super::context::TeamContext;
use super::execute::execute_alone;
use super::history::TeamHistory;
use super::outcome::Collapse;
use super::plan::{Reason, Step};
use super::progress::TeamProgress;
use super::record::TeamEvent;
use super::step_tasks::{SOLO_STEP, builder_item, solo_item};

/// Whether `step` is still to be taken as the plan has it. One that has begun may finish even if
/// the team is about to collapse.
pub(super) fn goes_as_planned(team: &TeamContext, step: &Step) -> bool {
    let recorded = TeamHistory(&team.lock_record()).collapse();
    if let Some(collapse) = recorded {
        return collapse.kept.contains(&step.id);
    }
    let has_begun = TeamHistory(&team.lock_record()).has_begun(&step.id);
    has_begun || reason_to_collapse(team).is_none()
}

/// Why no further step is to begin, if that is so.
fn reason_to_collapse(team: &TeamContext) -> Option<String> {
    let plan = team.plan();
    let has_one_worker =
        matches!(&plan.steps[..], [step] if step.builds() && step.alternatives.is_empty());
    if has_one_worker {
        return None;
    }
    if plan.reason() == Reason::None {
        return Some("the plan has no reason for a team".into());
    }
    let overhead = TeamHistory(&team.lock_record()).overhead();
    let refusal = plan.overhead.allows_more(overhead).err()?;
    Some(format!("for overhead, {refusal}"))
}

/// Records the collapse, and has one worker do all the builders' steps that are not finished.
pub(super) fn collapse(team: &TeamContext, progress: &mut TeamProgress) -> Result<()> {
    let plan = team.plan();
    let is_recorded = TeamHistory(&team.lock_record()).collapse().is_some();
    if !is_recorded {
        let why = reason_to_collapse(team).unwrap_or_default();
        team.announce("collapsed", format!("to one worker and one verifier: {why}"));
        let kept = progress.done.iter().cloned().collect();
        team.append(TeamEvent::Collapsed(Collapse { why, kept }))?;
    }
    let remaining: Vec<_> =
        plan.builders().filter(|step| !progress.done.contains(&step.id)).collect();
    progress.stopped.clear();
    if plan.change.is_some() || (remaining.is_empty() && !progress.outputs.is_empty()) {
        return Ok(());
    }

    let item = solo_item(team, progress, &remaining)?;
    let has_specialists = remaining.iter().any(|step| !step.capabilities.is_empty());
    if has_specialists && team.assigner().builders(&item.needs).is_err() {
        tracing::debug!("no one model can take the remaining steps, so they are built in turn");
        return build_in_turn(team, progress, remaining);
    }
    let output = execute_alone(team, item).map_err(|error| error.within(SOLO_STEP))?;
    progress.outputs.push(output);
    progress.done.extend(remaining.iter().map(|step| step.id.clone()));
    Ok(())
}

/// Builds `steps` one at a time, each on all that is finished.
fn build_in_turn(
    team: &TeamContext,
    progress: &mut TeamProgress,
    mut steps: Vec<&Step>,
) -> Result<()> {
    let plan = team.plan();
    // A step has more predecessors than any step that it waits for.
    steps.sort_by_key(|step| plan.predecessors(step).len());
    for step in steps {
        progress.shared_outputs = progress.outputs.len();
        let mut item = builder_item(team, progress, step)?;
        // The step now sees all earlier work, that of local-only steps included.
        item.needs.is_local = plan.has_local_part();
        let output = execute_alone(team, item).map_err(|error| step.locate(error))?;
        progress.outputs.push(output);
        progress.done.insert(step.id.clone());
    }
    Ok(())
}
