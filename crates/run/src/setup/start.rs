//! Sets a run up: pins the supervisor, takes the base and tries the commands on it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline, Setup, Source};
use countersign_core::graph::Graph;
use countersign_core::identity::Identity;
use countersign_core::registry::{Registry, Role};
use countersign_core::routing::{self, Facts, Route};
use countersign_core::scope::exactly;
use countersign_core::task::{Task, TaskFile};
use countersign_core::{Error, IoContext, ModelId, Oid, Result, RunId, text};
use countersign_files::private_dir;
use countersign_gates::{action_scripts, hash_sources, oracle_files, program_files};
use countersign_ledger::{BlobDir, lock};
use countersign_runners::{Project, test_command};
use countersign_session::calls::sandbox;
use countersign_session::folders::store_dir;
use countersign_session::trust::Use;
use countersign_session::{Environment, Progress, Session, new_id};
use countersign_workspace::{
    Audience, BaseSnapshot, Git, Store, both, locate, rebase_with_file,
    refuse_unfinished_operation, remove_tree,
};

use crate::records::journal::Journal;
use crate::records::worker_records::worker_records;
use crate::run::Run;
use crate::setup::advice;
use crate::setup::leaks::find_key;
use crate::setup::required_tests::require_tests;
use crate::setup::task::settle_task;
use crate::workspace::RunWorkspace;

/// What the user asks for.
pub struct Request {
    pub task: TaskFile,
    /// The folder that the command was given in.
    pub here: PathBuf,
    pub graph: Graph,
    pub registry: Registry,
    pub worker: Option<ModelId>,
    pub supervisor: Option<ModelId>,
    pub no_sandbox: bool,
    pub slice: Option<Slice>,
}

/// Makes the run a cycle of a loop, which starts from a commit and not from the working tree.
pub struct Slice {
    pub commit: Oid,
    /// A file of that commit, from the artifact root, with the contents that it is to have. The
    /// edit is in the base, so that it is tested and signed without being the worker's.
    pub edit: (PathBuf, String),
    /// Commands whose scripts the worker may not edit, besides the test command.
    pub guarded: Vec<CommandLine>,
}

/// A request that has been checked. Nothing has been written or sent yet.
pub struct Preview {
    pub task: Task,
    pub source: Source,
    pub supervisor: ModelId,
    /// Who would work, were the run routed now.
    pub route: Route,
    graph: Graph,
    registry: Registry,
    worker: Option<ModelId>,
    no_sandbox: bool,
    slice: Option<Slice>,
}

/// The task with the project's policy and its test command, and where the project is. It is
/// refused if one of `uses` needs a setting that the user has not trusted.
pub fn resolve_task_here(
    environment: &Environment,
    task: TaskFile,
    here: &Path,
    registry: &Registry,
    uses: &[Use],
) -> Result<(Task, Source)> {
    let host = &environment.host;
    let source = locate(&Git::find(host)?, task.artifact_root.as_deref().unwrap_or(here))?;
    let (mut task, source) = settle_task(environment, task, source, None, registry, uses)?;
    let detect = || test_command(&Project { root: &source.artifact_root(), tree: None }, host);
    task.terms.test = task.terms.test.or_else(detect);
    Ok((task, source))
}

/// The top of the git working tree that `dir` is in.
pub fn repository_of(environment: &Environment, dir: &Path) -> Result<PathBuf> {
    let source = locate(&Git::find(&environment.host)?, dir)?;
    let outside = || {
        Error::invalid(
            format!("{} is not in a git repository", dir.display()),
            "Run this in your project.",
        )
    };
    source.in_git.then_some(source.root).ok_or_else(outside)
}

/// Makes a store at `dir`, and takes the working tree as the base, but for `left_out`.
pub(crate) fn take_base(
    environment: &Environment,
    dir: PathBuf,
    source: &Source,
    task: &Task,
    left_out: &[PathBuf],
) -> Result<(Store, BaseSnapshot)> {
    let store = Store::open(Git::find(&environment.host)?, dir, source.clone());
    let mut opening = store.create(
        &[&environment.own_dirs[..], &task.terms.held_out, left_out].concat(),
        Audience::Models,
    )?;
    if task.terms.setup.is_some() {
        opening.base.borrowed.clear();
    }
    Ok((store, opening))
}

/// The same, for models: it tells the user what they will see.
pub(crate) fn snapshot_for_models(
    environment: &Environment,
    dir: PathBuf,
    source: &Source,
    task: &Task,
    left_out: &[PathBuf],
) -> Result<(Store, Base)> {
    refuse_unfinished_operation(&Git::find(&environment.host)?, source)?;
    let (store, opening) = take_base(environment, dir, source, task, left_out)?;
    environment.announce_left_out(&opening.base.left_out, source.in_git);
    if !opening.untracked.is_empty() {
        (environment.progress)(Progress::Untracked(&opening.untracked));
    }
    opening.warnings.into_iter().for_each(|text| environment.warn(text));
    if !opening.base.included.is_empty() {
        let files = text::list(opening.base.included.iter().map(|file| file.display()), 10);
        environment
            .warn(format!("By .worktreeinclude, the worker and the tests can read: {files}"));
    }
    Ok((store, opening.base))
}

/// Who can be reached and, where there is a choice, how each has done before.
pub(crate) fn facts(session: &Session, registry: &Registry, current: Option<&Path>) -> Facts {
    let models = session.models();
    let obstacles =
        registry.models.iter().filter_map(|m| Some((m.id.clone(), models.obstacle(m)?)));
    let workers = registry.models.iter().filter(|model| model.has_role(Role::Worker)).count();
    let records = if workers > 1 { worker_records(session, current) } else { BTreeMap::new() };
    Facts { unavailable: obstacles.collect(), records }
}

/// With each worker's record, even where there is no choice.
pub fn facts_with_records(session: &Session, registry: &Registry) -> Facts {
    let facts = facts(session, registry, None);
    if facts.records.is_empty() {
        Facts { records: worker_records(session, None), ..facts }
    } else {
        facts
    }
}

pub fn preview_run(session: &Session, request: Request) -> Result<Preview> {
    let Request { task, here, graph, registry, worker, supervisor, no_sandbox, slice } = request;
    graph.check()?;
    registry.check()?;
    worker.iter().try_for_each(|id| registry.get(id).map(drop))?;
    let (task, source) = resolve_task_here(&session.environment, task, &here, &registry, Use::RUN)?;
    let routing = routing::Request {
        registry: &registry,
        capabilities: &task.capabilities,
        needs_vision: task.terms.images.is_some(),
        named: worker.as_ref(),
        excluded: &BTreeMap::new(),
        facts: &facts(session, &registry, None),
    };
    let pinned = routing.pin(supervisor.as_ref())?;
    let (route, supervisor) = (routing.route(pinned, &Identity::of(pinned)), pinned.id.clone());
    Ok(Preview { task, source, supervisor, route, graph, registry, worker, no_sandbox, slice })
}

/// Makes the run's folder. On an error, nothing is left behind and no model was called.
pub fn start_run(session: &Session, preview: Preview) -> Result<Run<'_>> {
    require_tests(&session.environment, &preview.task.terms, &preview.source)?;
    begin_run(session, new_id()?, |id, dir| set_up(session, preview, id, dir))
}

/// `set_up` makes the store in the new run's folder, and gives the setup but for its baseline.
pub(crate) fn begin_run(
    session: &Session,
    id: RunId,
    set_up: impl FnOnce(&RunId, &Path) -> Result<Setup>,
) -> Result<Run<'_>> {
    session.check_halt()?;
    let dir = session.runs_dir.join(id.as_str());
    private_dir(&session.runs_dir)?;
    private_dir(&session.environment.work_dir)?;
    fs::create_dir(&dir).at("create", &dir)?;
    let started = lock(&dir).and_then(|lock| {
        crate::records::gc::label(&session.copies_of(&id), &dir)?;
        open_run(session, set_up(&id, &dir)?, &dir, lock)
    });
    let started =
        started.map_err(|error| session.screen(error, "a command printed the supervision key"));
    if started.is_err() {
        // The error that matters is the one in hand.
        let _ = remove_tree(&dir).and(remove_tree(&session.copies_of(&id)));
    }
    started
}

fn set_up(session: &Session, preview: Preview, id: &RunId, dir: &Path) -> Result<Setup> {
    let Preview {
        mut task, source, supervisor, graph, registry, worker, no_sandbox, slice, ..
    } = preview;

    let sandbox = sandbox(&session.environment.host, no_sandbox)?;
    let (store, mut base) =
        snapshot_for_models(&session.environment, store_dir(dir), &source, &task, &[])?;
    if let Some(Slice { commit, edit: (path, contents), guarded }) = &slice {
        base = rebase_with_file(&store, base, commit, path, contents)?;
        let mut scripts = program_files(&store, &base.tree, guarded)?;
        if let Some(oracle) = &task.terms.test {
            scripts.extend(oracle_files(&store, &base.tree, oracle)?);
        }
        task.terms.protect.extend(scripts.iter().map(|path| exactly(path)));
    }
    advice::refuse_shared_writes(&registry, &source, &base)?;
    for text in task.criteria.iter_mut().chain(&mut task.plan).chain([&mut task.objective]) {
        *text = session.environment.host.secrets.redact(text);
    }
    let warn = |text| session.environment.warn(text);
    let sources =
        hash_sources(&store, &base.tree, &task.terms, &session.environment.limits, &warn)?;
    let scripts = action_scripts(&store, &base.tree, &task.terms)?;
    task.terms.protect.extend(scripts.iter().map(|path| exactly(path)));
    Ok(Setup {
        run: id.clone(),
        task,
        graph,
        registry,
        supervisor,
        named_worker: worker,
        source,
        base,
        containment: sandbox.containment(),
        baseline: Baseline::default(),
        held_out: BTreeMap::new(),
        sources,
        submission: None,
        is_slice: slice.is_some(),
        team: None,
    })
}

fn open_run<'a>(session: &'a Session, mut setup: Setup, dir: &Path, lock: File) -> Result<Run<'a>> {
    let (environment, workspace) =
        (&session.environment, RunWorkspace::of_run(session, &setup, dir)?);
    let files = workspace.store.files(&setup.base.tree)?;
    let leaked = find_key(session, &mut setup, &files)?;
    if leaked.is_none() {
        let shelf = BlobDir(dir, session.keys.key());
        advice::review(&workspace.terms, &workspace.store, &files)?
            .into_iter()
            .for_each(|text| environment.warn(text));
        if setup.kind().judges_whole_work() {
            setup.held_out = workspace.freeze_held_out(&files, &environment.limits, &shelf)?;
        }
        let ((), baseline) = both(
            || workspace.prepare_for_models(session, &setup),
            || {
                workspace.measure_base(
                    environment,
                    setup.submission.as_ref(),
                    setup.team.as_deref(),
                    &shelf,
                )
            },
        );
        setup.baseline = baseline?;
        advice::review_known_failures(&setup).for_each(|text| environment.warn(text));
    }
    if setup.task.terms.action.is_some() {
        session.keys.expect_action(setup.run.as_str())?;
    }
    let journal = Journal::create(dir, &session.keys, setup, lock)?;
    (session.environment.progress)(Progress::Recorded(
        &journal.entries()[0].event,
        journal.state(),
    ));
    let mut run = Run::new(session, journal)?;
    if let Some(place) = leaked {
        run.record_leak(place).and_then(|()| run.end_if_untried())?;
    }
    Ok(run)
}
