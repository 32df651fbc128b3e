//! One base for several runs, as a team has. It is taken once, so the user can go on working.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign_core::adapter::AdapterConfig;
use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline, Containment, Setup, Source, Submission};
use countersign_core::graph::Graph;
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::task::{Task, TaskFile};
use countersign_core::team::Part;
use countersign_core::text::excerpt;
use countersign_core::{Code, Oid, Result, RunId};
use countersign_gates::baseline::{self, TriedCommand};
use countersign_gates::{Revision, hash_sources};
use countersign_sandbox::Ending;
use countersign_session::Session;
use countersign_session::calls::sandbox;
use countersign_session::folders::store_dir;
use countersign_session::scratch::Scratch;
use countersign_session::trust::Use;
use countersign_workspace::{
    Audience, Git, Range, Store, adopt_objects, advance_base, fork_store, send_tree,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::{CheckRequest, load_change, one_audit};
use crate::records::run_record::Journal;
use crate::run::Run;
use crate::setup::advice;
use crate::setup::base_snapshot::snapshot_for_models;
use crate::setup::resolve_task::resolve_task_here;
use crate::setup::start::begin_run;
use crate::workspace::RunWorkspace;

/// Stands for those who made work that is handed in finished.
const MAKERS: &str = "manual:team";
const POOL: &str = "pool.git";

#[derive(Clone, Serialize, Deserialize)]
pub struct SharedBase {
    /// With the project's policy, as the base has it.
    pub task: Task,
    pub source: Source,
    pub base: Base,
    pub containment: Containment,
    /// The user's own change to that base, if there is one to verify.
    pub finished: Option<Submission>,
}

pub struct SharedBaseRequest {
    pub task: TaskFile,
    pub here: PathBuf,
    /// The finished change. Without one, the base is the working tree.
    pub range: Option<Range>,
    pub left_out: Vec<PathBuf>,
    pub no_sandbox: bool,
}

pub enum Work {
    By(Box<Model>),
    Finished(Oid),
}

/// A run to start on a ground.
pub struct RunSpec {
    pub id: RunId,
    pub task: Task,
    /// The tree that it starts from.
    pub start: Oid,
    pub work: Work,
    pub supervisor: Model,
    pub part: Part,
}

/// How one command ended, in a copy of its own.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Trial {
    /// `None` if it could not run, or did not end in time.
    pub passed: Option<bool>,
    pub timed_out: bool,
    pub output: String,
}

/// A ground with its stores.
pub struct TeamStores<'a> {
    session: &'a Session,
    pub ground: SharedBase,
    /// It never changes, and each run's store is a fork of it.
    pristine: Store,
    /// It gets every run's work.
    pool: Mutex<Store>,
}

/// Makes the store in `dir`.
pub fn capture_base(
    session: &Session,
    request: SharedBaseRequest,
    registry: &Registry,
    dir: &Path,
) -> Result<SharedBase> {
    let (environment, SharedBaseRequest { task, here, range, left_out, no_sandbox }) =
        (&session.environment, request);
    let containment = sandbox(&environment.host, no_sandbox)?.containment();
    let (mut task, source, base, finished) = if let Some(range) = range {
        let request =
            CheckRequest { task, here, range, waiver: None, use_cache: false, no_sandbox };
        let taken = load_change(
            environment,
            request,
            store_dir(dir),
            registry,
            &left_out,
            Audience::Models,
        )?;
        let commit =
            taken.store.commit(&taken.submission.tree, Some(&taken.base.commit), "The change")?;
        taken.store.copy_objects(&commit, &taken.base)?;
        (taken.task, taken.store.source().clone(), taken.base, Some(taken.submission))
    } else {
        let (task, source) = resolve_task_here(environment, task, &here, registry, Use::COMMANDS)?;
        let (_, base) =
            snapshot_for_models(environment, store_dir(dir), &source, &task, &left_out)?;
        (task, source, base, None)
    };
    // Acting on the result stays with the person.
    task.terms.action = None;
    advice::refuse_shared_writes(registry, &source, &base)?;
    Ok(SharedBase { task, source, base, containment, finished })
}

impl<'a> TeamStores<'a> {
    /// `dir` is where the ground was laid.
    pub fn open(session: &'a Session, ground: SharedBase, dir: &Path) -> Result<Self> {
        let pristine = Store::open(
            Git::find(&session.environment.host)?,
            store_dir(dir),
            ground.source.clone(),
        );
        let pool = Mutex::new(fork_store(&pristine, dir.join(POOL))?);
        Ok(Self { session, ground, pristine, pool })
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A store at `dir` that knows of no work but `start`, which is its base, and `finished`.
    fn fork(&self, dir: PathBuf, start: &Oid, finished: Option<&Oid>) -> Result<(Store, Base)> {
        let (fork, base) = (fork_store(&self.pristine, dir)?, &self.ground.base);
        [start]
            .into_iter()
            .chain(finished)
            .try_for_each(|tree| send_tree(&self.store(), &fork, tree, base))?;
        advance_base(&fork, base, start).map(|base| (fork, base))
    }

    /// Makes a run's trees usable here, once it has stopped.
    pub fn adopt(&self, journal: &Journal) -> Result<()> {
        adopt_objects(&self.store(), &journal.store_dir())
    }

    pub fn start(&self, commission: RunSpec) -> Result<Run<'a>> {
        let RunSpec { id, task, start, work, supervisor, part } = commission;
        let (environment, ground) = (&self.session.environment, &self.ground);
        let (worker, graph, submission) = match work {
            Work::By(model) => (*model, Graph::default(), None),
            Work::Finished(tree) => {
                let built =
                    || Submission { tree, commit: None, waiver: None, findings: Vec::new() };
                let makers = Model::new(MAKERS.parse()?, None, AdapterConfig::manual());
                (makers, one_audit(), Some(ground.finished.clone().unwrap_or_else(built)))
            }
        };
        // With only these two, the run cannot hand the work to another model by itself.
        let cast = |model, role| Model { roles: Some(vec![role]), ..model };
        let (named_worker, pinned) = (Some(worker.id.clone()), supervisor.id.clone());
        let models = vec![cast(worker, Role::Worker), cast(supervisor, Role::Supervisor)];
        begin_run(self.session, id, |id, dir| {
            let (store, base) =
                self.fork(store_dir(dir), &start, submission.as_ref().map(|it| &it.tree))?;
            let warn = |text| environment.warn(text);
            Ok(Setup {
                run: id.clone(),
                sources: hash_sources(&store, &base.tree, &task.terms, &environment.limits, &warn)?,
                task,
                graph,
                registry: Registry { models },
                supervisor: pinned,
                named_worker,
                source: ground.source.clone(),
                base,
                containment: ground.containment.clone(),
                baseline: Baseline::default(),
                held_out: BTreeMap::new(),
                submission,
                is_slice: false,
                team: Some(Box::new(part)),
            })
        })
    }

    /// Runs `command` on `tree` as a gate would, in a copy that is then thrown away.
    pub fn try_command(&self, tree: &Oid, command: &CommandLine, limit: Duration) -> Result<Trial> {
        let (environment, ground) = (&self.session.environment, &self.ground);
        let scratch = Scratch::within(&environment.work_dir)?;
        let (store, base) = self.fork(scratch.store_dir(), tree, None)?;
        let (terms, copies) = (ground.task.terms.clone(), scratch.path().to_owned());
        let workspace = RunWorkspace::new(
            environment,
            store,
            terms,
            base.clone(),
            copies,
            ground.containment.backend,
        );
        environment.announce(command, "to settle a claim");
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let executor = workspace.executor(&announce)?;
        // A setup that fails says nothing about the command.
        baseline::set_up(&executor, Revision { tree, commit: &base.commit })?;
        match baseline::try_command(&executor, command, limit) {
            Ok(TriedCommand { output, could_run }) => Ok(Trial {
                passed: (could_run && matches!(output.ending, Ending::Exited(_)))
                    .then(|| output.succeeded()),
                timed_out: matches!(output.ending, Ending::TimedOut(_)),
                output: format!("it {}\n{}", output.ending, excerpt(&output.text(), 1500))
                    .trim_end()
                    .into(),
            }),
            Err(error) if error.code == Code::CommandCannotRun => {
                Ok(Trial { passed: None, timed_out: false, output: error.message })
            }
            Err(error) => Err(error),
        }
    }
}
