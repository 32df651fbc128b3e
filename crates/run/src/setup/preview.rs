//! Checks a request for a run, and pins its supervisor. This is all that `doctor` does of a run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::contract::ProjectLocation;
use countersign_core::graph::Graph;
use countersign_core::identity::Identity;
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::routing::{self, Route};
use countersign_core::task::{Task, TaskFile};
use countersign_core::{Code, Error, ModelId, Oid, Result};
use countersign_session::Session;
use countersign_session::trust::Use;

use crate::records::worker_records::routing_facts;
use crate::setup::resolve_task::resolve_task_here;

/// The run that the user asks for.
pub struct StartRequest {
    pub task: TaskFile,
    /// The folder that the command was given in.
    pub here: PathBuf,
    pub graph: Graph,
    pub registry: Registry,
    pub worker: Option<ModelId>,
    pub supervisor: Option<ModelId>,
    pub rival: Option<ModelId>,
    pub no_sandbox: bool,
    /// The backlog entry to work on, if the run is a cycle of a loop.
    pub loop_entry: Option<LoopEntry>,
}

/// What makes a run a cycle of a loop, which starts from a commit and not from the working tree.
pub struct LoopEntry {
    pub commit: Oid,
    /// A file of that commit, from the artifact root, with the contents that it is to have. The
    /// edit is in the base, so that it is tested and signed without being the worker's.
    pub edit: (PathBuf, String),
    /// Commands whose scripts the worker may not edit, besides the test command.
    pub guarded: Vec<CommandLine>,
}

/// A request for a run that has been checked. Nothing has been written or sent yet.
pub struct RunPreview {
    pub task: Task,
    pub source: ProjectLocation,
    pub supervisor: ModelId,
    /// Who would work, were the run routed now.
    pub route: Route,
    pub(super) graph: Graph,
    pub(super) registry: Registry,
    pub(super) worker: Option<ModelId>,
    pub rival: Option<ModelId>,
    pub(super) no_sandbox: bool,
    pub(super) loop_entry: Option<LoopEntry>,
}

/// Checks `request`, resolves its task against the project's policy, and chooses the supervisor.
pub fn preview_run(session: &Session, request: StartRequest) -> Result<RunPreview> {
    let StartRequest {
        task,
        here,
        graph,
        registry,
        worker,
        supervisor,
        rival,
        no_sandbox,
        loop_entry,
    } = request;
    graph.check()?;
    registry.check()?;
    if let Some(id) = &worker {
        registry.get(id)?;
    }
    let (task, source) = resolve_task_here(&session.environment, task, &here, &registry, Use::RUN)?;
    let routing = routing::Request {
        registry: &registry,
        capabilities: &task.capabilities,
        needs_vision: task.settings.images.is_some(),
        named: worker.as_ref(),
        rival: rival.as_ref().map(|id| usable_rival(session, &registry, id)).transpose()?,
        excluded: &BTreeMap::new(),
        facts: &routing_facts(session, &registry, None),
    };
    let pinned = routing.pin(supervisor.as_ref())?;
    let route = routing.route(pinned, &Identity::of(pinned));
    let supervisor = pinned.id.clone();
    Ok(RunPreview {
        task,
        source,
        supervisor,
        route,
        graph,
        registry,
        worker,
        rival,
        no_sandbox,
        loop_entry,
    })
}

/// The registry's entry for the rival. It is refused if that model cannot do a task by itself.
fn usable_rival<'a>(session: &Session, registry: &'a Registry, id: &ModelId) -> Result<&'a Model> {
    let model = registry.get(id)?;
    if model.is_manual() || !model.has_role(Role::Worker) {
        let hint = "Name a model that has the `worker` role. To compare with finished work, use \
                    `countersign check --rival REV`.";
        return Err(Error::invalid(format!("`{id}` cannot be the rival"), hint));
    }
    if let Some(why) = session.models().obstacle(model) {
        let hint = "Fix that or name another; `countersign doctor` checks every model.";
        return Err(Error::new(
            Code::ModelUnavailable,
            format!("the rival `{id}` is unavailable: {why}"),
            hint,
        ));
    }
    Ok(model)
}
