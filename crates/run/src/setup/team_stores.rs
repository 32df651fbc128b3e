//! The git stores of a team, and the runs and commands that are started from them.
//!
//! Each of a team's runs has a git store of its own, with the base and only the trees that it is
//! given. In a shared one, a builder could read a rival's work, or that of a local-only step.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign_core::adapter::AdapterConfig;
use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Baseline, Setup, Submission};
use countersign_core::graph::Graph;
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::task::Task;
use countersign_core::team::TeamMembership;
use countersign_core::text::excerpt;
use countersign_core::{Code, Oid, Result, RunId};
use countersign_gates::baseline::{self, TriedCommand};
use countersign_gates::{Revision, hash_sources};
use countersign_sandbox::Ending;
use countersign_session::Session;
use countersign_session::folders::store_dir;
use countersign_session::scratch::Scratch;
use countersign_workspace::{Git, Store, adopt_objects, advance_base, fork_store, send_tree};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::one_audit;
use crate::records::run_record::RunRecord;
use crate::run::Run;
use crate::setup::shared_base::SharedBase;
use crate::setup::start::begin_run;
use crate::workspace::RunWorkspace;

/// The id that stands for the worker of a run whose work is handed in finished.
const PLACEHOLDER_WORKER: &str = "manual:team";
const POOL_DIR: &str = "pool.git";
const MAX_OUTPUT_BYTES: usize = 1500;

/// Where the work of one of a team's runs comes from.
pub enum RunWork {
    /// This model does the work.
    By(Box<Model>),
    /// The work is this tree, which the run only tests and audits.
    Finished(Oid),
}

/// A run to start for a team.
pub struct RunSpec {
    pub id: RunId,
    pub task: Task,
    /// The tree that is the run's base.
    pub start: Oid,
    pub work: RunWork,
    pub supervisor: Model,
    pub part: TeamMembership,
}

/// How one command ended, in a copy of its own.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CommandTrial {
    /// Whether the command exited 0. It is `None` if the command could not run or did not exit.
    pub passed: Option<bool>,
    pub timed_out: bool,
    pub output: String,
}

impl CommandTrial {
    fn of(tried: TriedCommand) -> Self {
        let TriedCommand { output, could_run } = tried;
        let has_exited = could_run && matches!(output.ending, Ending::Exited(_));
        let text = format!("it {}\n{}", output.ending, excerpt(&output.text(), MAX_OUTPUT_BYTES));
        Self {
            passed: if has_exited { Some(output.succeeded()) } else { None },
            timed_out: matches!(output.ending, Ending::TimedOut(_)),
            output: text.trim_end().to_owned(),
        }
    }
}

/// The base that a team's runs share, and the git stores that hold it and their results.
pub struct TeamStores<'a> {
    session: &'a Session,
    pub shared: SharedBase,
    /// The store as it was captured. It never changes, and each run's store is a fork of it.
    pristine: Store,
    /// The store that collects every builder's work. No model can read it.
    pool: Mutex<Store>,
}

impl<'a> TeamStores<'a> {
    /// Opens the stores in `dir`, the folder into which `shared` was captured.
    pub fn open(session: &'a Session, shared: SharedBase, dir: &Path) -> Result<Self> {
        let git = Git::find(&session.environment.host)?;
        let pristine = Store::open(git, store_dir(dir), shared.source.clone());
        let pool = Mutex::new(fork_store(&pristine, dir.join(POOL_DIR))?);
        Ok(Self { session, shared, pristine, pool })
    }

    /// Locks the store that has all of the team's work.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the trees of a run that has stopped available in [`Self::store`].
    pub fn adopt(&self, record: &RunRecord) -> Result<()> {
        adopt_objects(&self.store(), &record.store_dir())
    }

    /// Creates a run with a store of its own. The caller drives it.
    pub fn start(&self, spec: RunSpec) -> Result<Run<'a>> {
        let RunSpec { id, task, start, work, supervisor, part } = spec;
        let environment = &self.session.environment;
        let (worker, graph, submission) = match work {
            RunWork::By(model) => (*model, Graph::default(), None),
            RunWork::Finished(tree) => {
                let worker = Model::new(PLACEHOLDER_WORKER.parse()?, None, AdapterConfig::manual());
                (worker, one_audit(), Some(self.submission_of(tree)))
            }
        };
        let worker_id = worker.id.clone();
        let supervisor_id = supervisor.id.clone();
        // With only these two, the run cannot hand the work to another model by itself.
        let models = vec![
            Model { roles: Some(vec![Role::Worker]), ..worker },
            Model { roles: Some(vec![Role::Supervisor]), ..supervisor },
        ];
        begin_run(self.session, id, |id, dir| {
            let finished = submission.as_ref().map(|submission| &submission.tree);
            let (store, base) = self.fork(store_dir(dir), &start, finished)?;
            let warn = |text| environment.warn(text);
            Ok(Setup {
                run: id.clone(),
                sources: hash_sources(
                    &store,
                    &base.tree,
                    &task.settings,
                    &environment.limits,
                    &warn,
                )?,
                task,
                graph,
                registry: Registry { models },
                supervisor: supervisor_id,
                named_worker: Some(worker_id),
                source: self.shared.source.clone(),
                base,
                containment: self.shared.containment.clone(),
                baseline: Baseline::default(),
                held_out: BTreeMap::new(),
                submission,
                is_loop_cycle: false,
                team: Some(Box::new(part)),
            })
        })
    }

    /// Runs `command` on `tree` as a gate would, in a copy that is then thrown away.
    pub fn try_command(
        &self,
        tree: &Oid,
        command: &CommandLine,
        limit: Duration,
    ) -> Result<CommandTrial> {
        let environment = &self.session.environment;
        let scratch = Scratch::within(&environment.work_dir)?;
        let (store, base) = self.fork(scratch.store_dir(), tree, None)?;
        let workspace = RunWorkspace::new(
            environment,
            store,
            self.shared.task.settings.clone(),
            base.clone(),
            scratch.path().to_owned(),
            self.shared.containment.backend,
        );
        environment.announce(command, "to settle a claim");
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let executor = workspace.executor(&announce)?;
        // A setup that fails says nothing about the command, so it is an error.
        baseline::set_up(&executor, Revision { tree, commit: &base.commit })?;
        match baseline::try_command(&executor, command, limit) {
            Ok(tried) => Ok(CommandTrial::of(tried)),
            Err(error) if error.code == Code::CommandCannotRun => {
                Ok(CommandTrial { passed: None, timed_out: false, output: error.message })
            }
            Err(error) => Err(error),
        }
    }

    /// The change to audit: the user's own if the team verifies one, and otherwise `tree`.
    fn submission_of(&self, tree: Oid) -> Submission {
        match &self.shared.finished {
            Some(change) => change.clone(),
            None => Submission {
                tree,
                commit: None,
                waiver: None,
                acceptances: Vec::new(),
                findings: Vec::new(),
            },
        }
    }

    /// Creates a store at `dir` that has none of the team's work but `start`, which becomes its
    /// base, and `finished`.
    fn fork(&self, dir: PathBuf, start: &Oid, finished: Option<&Oid>) -> Result<(Store, Base)> {
        let fork = fork_store(&self.pristine, dir)?;
        send_tree(&self.store(), &fork, start, &self.shared.base)?;
        if let Some(tree) = finished {
            send_tree(&self.store(), &fork, tree, &self.shared.base)?;
        }
        let base = advance_base(&fork, &self.shared.base, start)?;
        Ok((fork, base))
    }
}
