//! Runs the tests on the working tree as it stands, with no change to judge.

use std::path::Path;

use countersign_core::Result;
use countersign_core::registry::Registry;
use countersign_core::task::TaskFile;
use countersign_gates::baseline::WithheldNeeds;
use countersign_gates::{CheckoutComparison, compare_with_checkout};
use countersign_session::Environment;
use countersign_session::calls::sandbox;
use countersign_session::scratch::Scratch;
use countersign_session::trust::Use;
use countersign_workspace::{Git, locate};

use crate::setup::base_snapshot::snapshot_base;
use crate::setup::resolve_task::resolve_task;
use crate::workspace::RunWorkspace;

/// Whether the task's test command passes in a copy of the working tree.
pub fn tests_pass(
    environment: &Environment,
    task: TaskFile,
    here: &Path,
    no_sandbox: bool,
) -> Result<bool> {
    let scratch = Scratch::within(&environment.work_dir)?;
    let workspace = copy_working_tree(environment, task, here, no_sandbox, &scratch)?;
    let baseline =
        workspace.measure_base(environment, None, None, WithheldNeeds::GoOn, &scratch)?;
    Ok(baseline.tests_passed == Some(true))
}

/// Runs the task's test command in a copy, and then, with no sandbox, in the user's own checkout.
pub fn compare_copy_with_checkout(
    environment: &Environment,
    task: TaskFile,
    here: &Path,
    no_sandbox: bool,
) -> Result<CheckoutComparison> {
    let scratch = Scratch::within(&environment.work_dir)?;
    let workspace = copy_working_tree(environment, task, here, no_sandbox, &scratch)?;
    let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
    compare_with_checkout(&workspace.executor(&announce)?)
}

fn copy_working_tree(
    environment: &Environment,
    task: TaskFile,
    here: &Path,
    no_sandbox: bool,
    scratch: &Scratch,
) -> Result<RunWorkspace> {
    let git = Git::find(&environment.host)?;
    let backend = sandbox(&environment.host, no_sandbox)?.containment().backend;
    let source = locate(&git, here)?;
    let (task, source) =
        resolve_task(environment, task, source, None, &Registry::default(), Use::COMMANDS)?;
    let (store, snapshot) = snapshot_base(environment, scratch.store_dir(), &source, &task, &[])?;
    let copies = scratch.path().to_owned();
    let mut workspace =
        RunWorkspace::new(environment, store, task.settings, snapshot.base, copies, backend);
    workspace.choose_ignored_files(environment)?;
    Ok(workspace)
}
