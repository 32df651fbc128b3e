//! The rival's turn: another model solves the same task, before the worker and in a copy of its own.
//!
//! Its work is never signed or landed. The gates only compare the worker's with it.

use countersign_core::Result;
use countersign_core::event::RunEvent;
use countersign_core::graph::NodeKind;
use countersign_core::packet::WorkStatus;

use crate::run::Run;
use crate::steps::work::{let_model_work, work_body};

/// The name of the rival's copy.
const RIVAL: &str = "rival";

/// Has the rival do the task, if the run has one that has not yet.
pub(super) fn let_rival_work(run: &mut Run) -> Result<()> {
    let setup = run.setup.clone();
    let Some(id) = setup.rival.as_ref().filter(|_| run.state().awaits_rival()) else {
        return Ok(());
    };
    run.state().expect(NodeKind::Work)?;
    let packet = run.packet(&work_body(run)?);
    let (tree, reply) = let_model_work(run, setup.registry.get(id)?, &packet, RIVAL)?;
    let is_solution = reply.status == WorkStatus::Done && tree != setup.base.tree;
    if is_solution {
        run.workspace.store.keep_rival(&tree, &setup.base)?;
    }
    run.append(RunEvent::RivalWorked { tree: is_solution.then_some(tree) })?;
    run.workspace.copy(RIVAL).wipe()
}
