//! Chooses a runner's executor and its number of slots.

use std::path::Path;

use countersign_core::{Error, Result};
use countersign_session::Environment;
use countersign_session::calls::ModelSandbox;

use crate::executor::{Executor, LocalExecutor, SlurmExecutor};
use crate::manifest::ExecutorKind;
use crate::plan::Work;
use crate::queue::Queue;
use crate::state::CampaignState;

const MAX_LOCAL_SLOTS: usize = 4096;
const DEFAULT_SLURM_SLOTS: usize = 1000;

/// The campaign's executor, and its number of slots: `requested_slots`, or else the last runner's,
/// the manifest's, or a default. The attempts that are still on a cluster are noted in `queue`.
pub(super) fn start_executor<'a>(
    environment: &'a Environment,
    state: &CampaignState,
    dir: &Path,
    requested_slots: Option<usize>,
    queue: &mut Queue,
) -> Result<(Box<dyn Executor + 'a>, usize)> {
    let plan = state.plan();
    let last_slots = if state.slots > 0 { Some(state.slots) } else { None };
    let slots = requested_slots.or(last_slots).or(plan.slots);
    match plan.executor {
        ExecutorKind::Local => {
            let has_tasks = plan.jobs.iter().any(|job| matches!(job.work, Work::Task(_)));
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let slots = slots.unwrap_or(if has_tasks { cores.min(2) } else { cores });
            if slots > MAX_LOCAL_SLOTS {
                return Err(Error::invalid(
                    format!("{slots} slots are over {MAX_LOCAL_SLOTS}"),
                    "Use fewer, or Slurm.",
                ));
            }
            let model_sandbox = ModelSandbox::new(environment, &[], !plan.contained)?;
            let executor = LocalExecutor::new(model_sandbox, slots, plan.slot_variables.clone());
            Ok((Box::new(executor), slots))
        }
        ExecutorKind::Slurm => {
            let slots = slots.unwrap_or(DEFAULT_SLURM_SLOTS);
            let executor = SlurmExecutor::attach(environment, dir, slots)?;
            for attempt in executor.open_attempts() {
                queue.mark_in_flight(attempt);
            }
            Ok((Box::new(executor), slots))
        }
    }
}

pub(super) fn start_message(state: &CampaignState, dir: &Path, slots: usize) -> String {
    let tally = state.tally();
    format!(
        "campaign {} in {}\n{} of {} shards are to run, on {slots} slots",
        state.plan().id,
        dir.display(),
        tally.remaining,
        tally.total
    )
}
