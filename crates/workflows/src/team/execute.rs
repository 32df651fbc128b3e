//! Gets one work item done: resumes its run, tries again, or gives it to another model.

use countersign_core::team::TeamRole;
use countersign_core::text::shorten;
use countersign_core::{BlobStore, Code, Result};
use countersign_ledger::LEDGER;
use countersign_run::Run;
use countersign_workspace::remove_tree;

use super::context::{TeamContext, budget_used_up};
use super::folder::run_dir;
use super::history::TeamHistory;
use super::record::TeamEvent;
use super::run_spec::next_run;
use super::step_result::{Patch, StepEnding, StepResult};
use super::threads::in_parallel;
use super::work_item::WorkItem;

const DEFAULT_STEP_RETRIES: usize = 1;

/// Executes `items` at once, each on a thread of its own. The results are in the same order. The
/// whole fails only if a thread cannot be started.
pub(super) fn execute_all(
    team: &TeamContext,
    items: Vec<WorkItem>,
) -> Result<Vec<Result<StepResult>>> {
    in_parallel(items, |item| execute(team, item))
}

/// Executes `item` on a thread of its own, so that its lines of progress bear its name.
pub(super) fn execute_alone(team: &TeamContext, item: WorkItem) -> Result<StepResult> {
    execute_all(team, vec![item])?.remove(0)
}

/// Runs `item` until it has a result that the team can go on from.
///
/// For a builder, that is only a PASS. The run of a reviewer or the verifier is also returned if
/// the work has failed its gates or was objected to, since the team can repair that.
pub(super) fn execute(team: &TeamContext, item: WorkItem) -> Result<StepResult> {
    if let Some(objection) = standing_objection(team, &item) {
        tracing::debug!(run = %objection.run, "the verifier has sent this tree back before");
        return Ok(objection);
    }
    team.slots.hold_one(|| run_until_done(team, item))
}

fn run_until_done(team: &TeamContext, mut item: WorkItem) -> Result<StepResult> {
    let mut result = match resume_latest_run(team, &item)? {
        Some(result) => result,
        None => start_run(team, &item, None)?,
    };
    loop {
        match result.status {
            StepEnding::Passed => return Ok(result),
            StepEnding::Stalled => {
                let error = result.error();
                if error.code == Code::BudgetExceeded {
                    return Err(budget_used_up());
                }
                let Some(absent) = &result.absent else { return Err(error) };
                item.needs.excluded.insert(absent.clone(), shorten(&error.message, 300));
                result = start_run(team, &item, Some(&result))?;
            }
            _ if may_try_again(team, &item, &result) => {
                team.announce("retry", result.error().message);
                result = start_run(team, &item, None)?;
            }
            StepEnding::GatesFailed | StepEnding::Objected if item.finished.is_some() => {
                return Ok(result);
            }
            _ => return Err(result.error()),
        }
    }
}

/// The verifier's earlier REVISE of the very tree that `item` has it check. No amendment of the
/// plan takes that back.
fn standing_objection(team: &TeamContext, item: &WorkItem) -> Option<StepResult> {
    if item.role != TeamRole::Verifier {
        return None;
    }
    let record = team.lock_record();
    for event in record.events().rev() {
        match event {
            // Before this, the verifier may only have upheld what the user has now overruled.
            TeamEvent::Directed(directions) if !directions.overrule.is_empty() => return None,
            TeamEvent::Stopped(result)
                if result.role == TeamRole::Verifier
                    && result.status == StepEnding::Objected
                    && result.tree == item.finished =>
            {
                return Some((**result).clone());
            }
            _ => {}
        }
    }
    None
}

/// Goes on with the latest run of `item` that got as far as having a ledger.
fn resume_latest_run(team: &TeamContext, item: &WorkItem) -> Result<Option<StepResult>> {
    let ids = TeamHistory(&team.lock_record()).runs_for(&item.digest());
    for id in ids.iter().rev() {
        let dir = run_dir(team.session, &team.dir(), id);
        // A run that has stopped once had a ledger, so the loss of it is an error below.
        let has_stopped = TeamHistory(&team.lock_record()).runs().contains_key(id);
        if !has_stopped && !dir.join(LEDGER).exists() {
            tracing::debug!(run = %id, "removing a run that was interrupted before it began");
            remove_tree(&dir)?;
            continue;
        }
        let mut run = Run::open(team.session, &dir)?;
        run.set_budget(team.budget_for(id))?;
        return drive(team, run).map(Some);
    }
    Ok(None)
}

/// Starts a new run of `item`. `stalled` is the run that it replaces, whose model is away.
fn start_run(
    team: &TeamContext,
    item: &WorkItem,
    stalled: Option<&StepResult>,
) -> Result<StepResult> {
    // With nobody to take its place, a resume goes on with the stalled run, so its error is shown.
    let spec =
        next_run(team, item, stalled).map_err(|error| stalled.map_or(error, StepResult::error))?;
    team.append(TeamEvent::RunStarting {
        work: item.digest(),
        step: item.name.clone(),
        run: spec.id.clone(),
    })?;
    drive(team, team.stores.start(spec)?)
}

/// Whether `item` gets a fresh run after `failed`.
///
/// A builder has a number of tries in each round. A check is repeated only after a resume, since
/// what stopped it may have been fixed, and never after a REVISE.
fn may_try_again(team: &TeamContext, item: &WorkItem, failed: &StepResult) -> bool {
    let record = team.lock_record();
    let history = TeamHistory(&record);
    if item.finished.is_none() {
        let ended = history.ended_runs_for(&item.digest());
        let tries = ended.iter().filter(|result| history.is_of_this_round(&result.run)).count();
        return tries <= team.plan().max_step_retries.unwrap_or(DEFAULT_STEP_RETRIES);
    }
    let latest_of_step = history.runs().into_values().rfind(|result| result.step == failed.step);
    failed.status != StepEnding::Objected
        && !history.is_of_this_round(&failed.run)
        && latest_of_step.is_some_and(|latest| latest.run == failed.run)
}

/// Drives `run` until it stops, and keeps its result and its work for the team.
fn drive(team: &TeamContext, mut run: Run) -> Result<StepResult> {
    run.drive()?;
    let mut result = StepResult::from_run(team.session, run.state())?;
    if result.role == TeamRole::Builder {
        team.stores.adopt(run.record())?;
    }
    if matches!(result.role, TeamRole::Builder | TeamRole::Verifier)
        && let Some(pass) = run.state().pass()
    {
        let diff = run.record().get(&run.state().verdict_inputs()?.report.change.diff_sha256)?;
        let name =
            format!("{}-{}.patch", result.step.replace(':', "-"), pass.subject().tree.short());
        let sha256 = team.lock_record().put("a patch", &diff)?;
        result.patch = Some(Patch { file: ["patches", &name].iter().collect(), sha256 });
    }
    let is_recorded = TeamHistory(&team.lock_record()).runs().get(&result.run) == Some(&&result);
    if !is_recorded {
        team.append(TeamEvent::Stopped(Box::new(result.clone())))?;
    }
    Ok(result)
}
