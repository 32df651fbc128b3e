//! Snapshots the user's working tree as a base, into a git store of its own.

use std::path::PathBuf;

use countersign_core::contract::{Base, ProjectLocation};
use countersign_core::task::Task;
use countersign_core::{Result, text};
use countersign_session::{Environment, Progress};
use countersign_workspace::{Audience, BaseSnapshot, Git, Store, refuse_unfinished_operation};

/// Makes a store at `dir`, and snapshots the working tree into it, without the paths `left_out`.
pub(crate) fn snapshot_base(
    environment: &Environment,
    dir: PathBuf,
    source: &ProjectLocation,
    task: &Task,
    left_out: &[PathBuf],
) -> Result<(Store, BaseSnapshot)> {
    let store = Store::open(Git::find(&environment.host)?, dir, source.clone());
    let left_out = [&environment.own_dirs[..], &task.settings.held_out, left_out].concat();
    let mut snapshot = store.create(&left_out, Audience::Models)?;
    // A `setup` command installs the dependencies, so the user's own are not borrowed.
    if task.settings.setup.is_some() {
        snapshot.base.borrowed.clear();
    }
    Ok((store, snapshot))
}

/// Snapshots a base as [`snapshot_base`] does, and tells the user what the models will see of it.
pub(crate) fn snapshot_for_models(
    environment: &Environment,
    dir: PathBuf,
    source: &ProjectLocation,
    task: &Task,
    left_out: &[PathBuf],
) -> Result<(Store, Base)> {
    refuse_unfinished_operation(&Git::find(&environment.host)?, source)?;
    let (store, snapshot) = snapshot_base(environment, dir, source, task, left_out)?;
    environment.announce_left_out(&snapshot.base.left_out, source.in_git);
    if !snapshot.untracked.is_empty() {
        (environment.progress)(Progress::Untracked(&snapshot.untracked));
    }
    for warning in snapshot.warnings {
        environment.warn(warning);
    }
    if !snapshot.base.included.is_empty() {
        let files = text::list(snapshot.base.included.iter().map(|file| file.display()), 10);
        environment
            .warn(format!("By .worktreeinclude, the worker and the tests can read: {files}"));
    }
    Ok((store, snapshot.base))
}
