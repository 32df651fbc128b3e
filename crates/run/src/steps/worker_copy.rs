//! Prepares the private copy of the project that a worker edits.
//!
//! A worker goes on in its own copy from one attempt to the next, and so keeps its build output. A
//! new worker starts from the base. Marks beside the copy say whose it is and when it was made.

use countersign_core::command::CommandLine;
use countersign_core::event::RunEvent;
use countersign_core::registry::Model;
use countersign_core::state::RunState;
use countersign_core::text::excerpt;
use countersign_core::{Code, Error, Oid, Result};
use countersign_workspace::Checkout;

use crate::run::Run;
use crate::workspace::{READY, RunWorkspace};

/// The mark with the id of the copy's worker. It is set last, so a half-made copy has none.
const OWNER: &str = "owner";
/// The mark with the number of calls that the run had made when the copy was made.
const CALLS_BEFORE: &str = "calls";
/// The mark with the number of the attempt that the copy was made for.
const ATTEMPT: &str = "attempt";

/// Makes `copy` ready for `worker`. Returns the tree that it last handed in, or else the base.
pub(super) fn prepare_worker_copy(
    run: &Run,
    workspace: &RunWorkspace,
    copy: &Checkout,
    worker: &Model,
) -> Result<Oid> {
    let state = run.state();
    let base = &run.setup.base;
    let latest_first = state.attempts().iter().rev();
    let last_handed_in = latest_first
        .take_while(|attempt| attempt.worker.id == worker.id)
        .find_map(|attempt| attempt.tree.as_ref());

    if !copy.exists() && has_attempt_begun_before(run) {
        run.session.environment.warn(format!(
            "The copy of the interrupted attempt is not in {}, so the attempt starts over. If it \
             began on another machine, its edits are still there.",
            workspace.copies.display()
        ));
    }
    if !can_reuse(copy, worker, state) {
        tracing::debug!(worker = %worker.id, "making a new copy for the worker");
        copy.renew(&workspace.copy(READY), &base.tree)?;
        copy.add_repository(&base.commit)?;
        if let Some(tree) = last_handed_in {
            copy.reset(tree)?;
        }
        workspace.ignored_files.place_in(copy, base, last_handed_in.unwrap_or(&base.tree))?;
        copy.link_dependencies(&base.borrowed)?;
        if let Some(command) = &run.setup.task.settings.setup {
            run_setup_command(run, workspace, copy, command)?;
        }
        copy.set_mark(CALLS_BEFORE, &state.all_calls().len().to_string())?;
        copy.set_mark(ATTEMPT, &state.next_attempt().to_string())?;
        copy.set_mark(OWNER, worker.id.as_str())?;
    }
    Ok(last_handed_in.unwrap_or(&base.tree).clone())
}

/// How many of the run's calls are older than `copy`. What they wrote is not in it, so their
/// replies must not be used again. If that is unknown, all of them count.
pub(super) fn calls_before_copy(copy: &Checkout) -> usize {
    copy.mark(CALLS_BEFORE).and_then(|count| count.parse().ok()).unwrap_or(usize::MAX)
}

fn has_attempt_begun_before(run: &Run) -> bool {
    let attempt = run.state().next_attempt();
    let starts = run.record.entries().iter().filter(
        |entry| matches!(&entry.event, RunEvent::Dispatched(dispatch) if dispatch.attempt == attempt),
    );
    starts.count() > 1
}

fn can_reuse(copy: &Checkout, worker: &Model, state: &RunState) -> bool {
    if !copy.exists() || copy.mark(OWNER).as_deref() != Some(worker.id.as_str()) {
        return false;
    }
    // Work that was done by hand is in the user's checkout, so an older copy lacks it.
    let previous_attempt = state.attempts().iter().rev().nth(1);
    let follows_manual_work = previous_attempt.is_some_and(|attempt| attempt.worker.is_manual());
    !follows_manual_work || copy.mark(ATTEMPT) == Some(state.next_attempt().to_string())
}

fn run_setup_command(
    run: &Run,
    workspace: &RunWorkspace,
    copy: &Checkout,
    command: &CommandLine,
) -> Result<()> {
    run.session.environment.announce(command, "for the worker");
    let output = copy.run_setup(|| workspace.launcher()?.run_setup(copy, command))?;
    if output.succeeded() {
        return Ok(());
    }
    let log = excerpt(&output.text(), 1500);
    Err(Error::new(
        Code::CommandCannotRun,
        format!("`{command}` {} in the worker's copy\n{log}", output.ending),
        "Fix it, then `countersign resume`.",
    ))
}
