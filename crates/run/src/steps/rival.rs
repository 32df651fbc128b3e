//! The rival's turn: another model solves the same task, before the worker and in a copy of its own.
//!
//! Its work is never signed or landed. The gates only compare the worker's with it. It is kept in a
//! git store of its own, since a worker can read every object of the run's store.

use countersign_core::Result;
use countersign_core::event::RunEvent;
use countersign_core::graph::NodeKind;
use countersign_core::packet::WorkStatus;
use countersign_workspace::fork_store;

use crate::run::Run;
use crate::steps::work::{let_model_work, work_body};
use crate::workspace::RunWorkspace;

/// The name of the rival's copy.
const RIVAL: &str = "rival";
/// The name of its store, in the run's folder.
const RIVAL_STORE: &str = "rival.git";

/// Has the rival do the task, if the run has one that has not yet.
pub(super) fn let_rival_work(run: &mut Run) -> Result<()> {
    let setup = run.setup.clone();
    let Some(id) = setup.rival.as_ref().filter(|_| run.state().awaits_rival()) else {
        return Ok(());
    };
    run.state().expect(NodeKind::Work)?;
    let packet = run.packet(&work_body(run)?);
    let workspace = workspace_with_rival(run)?;
    let (tree, reply) = let_model_work(run, &workspace, setup.registry.get(id)?, &packet, RIVAL)?;
    let is_solution = reply.status == WorkStatus::Done && tree != setup.base.tree;
    if is_solution {
        workspace.store.keep_rival(&tree, &setup.base)?;
    }
    run.append(RunEvent::RivalWorked { tree: is_solution.then_some(tree) })?;
    workspace.copy(RIVAL).wipe()
}

/// The run's workspace on the rival's store, which is given all that the run's own store has now.
pub(super) fn workspace_with_rival(run: &Run) -> Result<RunWorkspace> {
    let mut workspace = RunWorkspace::of_run(run.session, &run.setup, run.record.dir())?;
    workspace.host.secrets.extend(&run.workspace.host.secrets);
    workspace.store = fork_store(&run.workspace.store, run.record.dir().join(RIVAL_STORE))?;
    Ok(workspace)
}
