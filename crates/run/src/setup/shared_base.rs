//! The one base that all of a team's runs start from. It is captured once, so the user can go on
//! working while the team does.

use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::contract::{Base, Containment, ProjectLocation, Submission};
use countersign_core::registry::Registry;
use countersign_core::task::{Task, TaskFile};
use countersign_session::Session;
use countersign_session::calls::sandbox;
use countersign_session::folders::store_dir;
use countersign_session::trust::Use;
use countersign_workspace::{Audience, Range};
use serde::{Deserialize, Serialize};

use crate::check::{CheckRequest, load_change};
use crate::setup::advice;
use crate::setup::base_snapshot::snapshot_for_models;
use crate::setup::resolve_task::resolve_task_here;

/// The project as a team found it, and the settings that all of the team's runs share.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedBase {
    /// The team's task, merged with the project's policy as the base has it.
    pub task: Task,
    pub source: ProjectLocation,
    pub base: Base,
    pub containment: Containment,
    /// The user's own change to that base, if there is one to verify.
    pub finished: Option<Submission>,
}

/// What [`capture_base`] is to capture.
pub struct SharedBaseRequest {
    pub task: TaskFile,
    /// The folder in which the command was run.
    pub here: PathBuf,
    /// The finished change. Without one, the base is the working tree.
    pub range: Option<Range>,
    /// The files to keep out of the base, unless git tracks them.
    pub left_out: Vec<PathBuf>,
    pub no_sandbox: bool,
}

/// Snapshots the project, and the finished change if there is one, into a new git store in `dir`.
pub fn capture_base(
    session: &Session,
    request: SharedBaseRequest,
    registry: &Registry,
    dir: &Path,
) -> Result<SharedBase> {
    let environment = &session.environment;
    let SharedBaseRequest { task, here, range, left_out, no_sandbox } = request;
    let containment = sandbox(&environment.host, no_sandbox)?.containment();
    let store = store_dir(dir);
    let mut shared = if let Some(range) = range {
        let request = CheckRequest {
            rival: None,
            task,
            here,
            range,
            waiver: None,
            acceptances: Vec::new(),
            use_cache: false,
            no_sandbox,
        };
        let change =
            load_change(environment, request, store, registry, &left_out, Audience::Models)?;
        // The team's store must hold the change itself, as the user's repository may lose it.
        let tree = &change.submission.tree;
        let commit = change.store.commit(tree, Some(&change.base.commit), "The change")?;
        change.store.copy_objects(&commit, &change.base)?;
        SharedBase {
            task: change.task,
            source: change.store.source().clone(),
            base: change.base,
            containment,
            finished: Some(change.submission),
        }
    } else {
        let (task, source) = resolve_task_here(environment, task, &here, registry, Use::COMMANDS)?;
        let (_, base) = snapshot_for_models(environment, store, &source, &task, &left_out)?;
        SharedBase { task, source, base, containment, finished: None }
    };
    // Acting on a team's result stays with the person.
    shared.task.settings.action = None;
    advice::refuse_shared_writes(registry, &shared.source, &shared.base)?;
    Ok(shared)
}
