//! Notices work that has changed since it was handed in.
//!
//! A gate report and a verdict are about one tree. If the files differ from that tree, a `Reread`
//! event voids both, and the gates run again.

use countersign_core::event::RunEvent;
use countersign_core::text::list;
use countersign_core::{Code, Error, Oid, Result};
use countersign_session::folders::COPY;
use countersign_workspace::{Git, Snapshot, refuse_unfinished_operation, snapshot_working_tree};

use crate::run::Run;
use crate::steps::left_out::record_left_out;

impl Run<'_> {
    /// Voids the attempt's gate report, and takes the work as it is now.
    pub(crate) fn reread(&mut self) -> Result<()> {
        let tree = take_work(self)?;
        record_reread(self, tree)
    }

    /// Voids the attempt's gate report if the work has changed since.
    pub(crate) fn reread_if_changed(&mut self) -> Result<()> {
        let tree = take_work(self)?;
        if self.state().attempt().is_some_and(|attempt| attempt.tree.as_ref() == Some(&tree)) {
            return Ok(());
        }
        record_reread(self, tree)
    }

    /// Voids the attempt's gate report if the work has changed, or its action needs a new dry run.
    pub(crate) fn reread_if_outdated(&mut self) -> Result<()> {
        if self.needs_new_dry_run() { self.reread() } else { self.reread_if_changed() }
    }
}

/// Refuses if the work is no longer the tree that the gates passed.
pub(super) fn ensure_unchanged(run: &Run) -> Result<()> {
    let tested = &run.state().verdict_inputs()?.report.subject.tree;
    let current = snapshot_work(run)?.tree;
    if *tested == current {
        return Ok(());
    }
    Err(Error::new(
        Code::ChangedAfterGates,
        format!("{} changed after the gates ran", list_changed_files(run, tested, &current)?),
        "`countersign verify` or `resume` tests the work as it is now.",
    ))
}

/// Snapshots the current attempt's work, and records which files the snapshot leaves out.
pub(super) fn take_work(run: &mut Run) -> Result<Oid> {
    let work = snapshot_work(run)?;
    record_left_out(run, work.left_out)?;
    Ok(work.tree)
}

/// Snapshots the current attempt's work, wherever its worker left it.
fn snapshot_work(run: &Run) -> Result<Snapshot> {
    let attempt = run.state().attempt();
    let attempt = attempt.ok_or_else(|| run.state().illegal_step("there is no work yet"))?;
    let copy = run.workspace.copy(COPY);
    let tree = if let Some(submission) = &run.setup.submission {
        submission.tree.clone()
    } else if attempt.worker.is_manual() {
        refuse_unfinished_operation(&Git::find(&run.workspace.host)?, &run.setup.source)?;
        return snapshot_working_tree(&run.workspace.store, &run.setup.base);
    } else if let Some(handed_in) = &attempt.tree
        && !copy.exists()
    {
        handed_in.clone()
    } else {
        copy.snapshot()?
    };
    Ok(Snapshot { tree, left_out: run.record.left_out().to_vec() })
}

fn record_reread(run: &mut Run, tree: Oid) -> Result<()> {
    let Some(attempt) = run.state().attempt() else { return Ok(()) };
    run.workspace.store.keep(attempt.number, &tree, &run.setup.base)?;
    if let Some(earlier) = &attempt.tree
        && *earlier != tree
    {
        let files = list_changed_files(run, earlier, &tree)?;
        let warning = format!("{files} changed, so what was decided before is void.");
        run.session.environment.warn(warning);
    }
    run.append(RunEvent::Reread { tree })
}

/// Names the first few files in which two trees differ, for a message.
fn list_changed_files(run: &Run, old: &Oid, new: &Oid) -> Result<String> {
    let changed = run.workspace.store.changed(old, new)?;
    Ok(list(changed.iter().map(|change| change.path.display()), 5))
}
