//! The loop that takes a run from one step to the next. `run` and `resume` both use it.

use countersign_core::event::RunEvent;
use countersign_core::graph::NodeKind;
use countersign_core::{Error, Result};

use crate::run::Run;

impl Run<'_> {
    /// Follows the graph until the run ends, is blocked, or needs a person.
    pub fn drive(&mut self) -> Result<()> {
        self.drive_with_guard(|_| Ok(None))
    }

    /// Follows the graph as [`Run::drive`] does. Before each step, `guard` looks at the run, and
    /// may return a reason to abort it.
    pub fn drive_with_guard(
        &mut self,
        mut guard: impl FnMut(&Self) -> Result<Option<Error>>,
    ) -> Result<()> {
        // The work may have been edited while no command was driving the run.
        if self.state().can_reread() {
            self.step(Self::reread_if_outdated)?;
        }
        loop {
            if !self.is_at_end()
                && let Some(cause) = guard(self)?
            {
                self.append(RunEvent::Aborted(cause))?;
                self.workspace.remove_copies();
            }
            let entries_before = self.record.entries().len();
            self.take_due_step()?;
            let has_moved = self.record.entries().len() > entries_before;
            if self.state().blocker().is_some() || !has_moved {
                return Ok(());
            }
        }
    }

    /// Takes the step that the graph calls for. It does nothing if that step is a person's.
    fn take_due_step(&mut self) -> Result<()> {
        let state = self.state();
        match state.step() {
            NodeKind::Plan => self.step(|run| {
                run.ensure_worker_exists()?;
                run.make_plan(None)
            }),
            NodeKind::Route => self.route(),
            // A change that came finished has only to be handed in.
            NodeKind::Work if self.setup.submission.is_some() => self.verify(),
            NodeKind::Work if state.open_attempt().is_some_and(|open| open.worker.is_manual()) => {
                Ok(())
            }
            NodeKind::Work => self.dispatch(None),
            NodeKind::Gates => self.step(Self::run_gates),
            NodeKind::Audit if self.setup.supervisor()?.is_manual() => Ok(()),
            NodeKind::Audit => self.audit(),
            NodeKind::Pass => self.step(Self::land_if_passed),
            _ => Ok(()),
        }
    }
}
