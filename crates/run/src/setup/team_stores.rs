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
use countersign_core::finding::Rule;
use countersign_core::graph::Graph;
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::reproduction::CommandTrial;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::Task;
use countersign_core::team::TeamMembership;
use countersign_core::{Oid, Result, RunId};
use countersign_gates::baseline::WithheldNeeds;
use countersign_gates::{
    Candidate, Revision, Rival, hash_sources, run_gates, try_in_fresh_copy, try_reproduction,
};
use countersign_session::Session;
use countersign_session::folders::store_dir;
use countersign_session::scratch::Scratch;
use countersign_workspace::{Git, Store, adopt_objects, advance_base, fork_store, send_tree};

use crate::check::one_audit;
use crate::records::run_record::RunRecord;
use crate::run::Run;
use crate::setup::shared_base::SharedBase;
use crate::setup::start::begin_run;
use crate::workspace::RunWorkspace;

/// The id that stands for the worker of a run whose work is handed in finished.
const PLACEHOLDER_WORKER: &str = "manual:team";
const POOL_DIR: &str = "pool.git";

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
            let finished = Vec::from_iter(submission.iter().map(|submission| &submission.tree));
            let (store, base) = self.fork(store_dir(dir), &start, &finished)?;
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
                rival: None,
                supervisor_exam: Default::default(),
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

    /// Runs a reviewer's reproduction on `tree`.
    pub fn try_reproduction(&self, tree: &Oid, command: &CommandLine) -> Result<CommandTrial> {
        let environment = &self.session.environment;
        let scratch = Scratch::within(&environment.work_dir)?;
        let workspace = self.workspace(&scratch, &self.shared.task, tree, &[])?;
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let revision = Revision { tree, commit: &workspace.base.commit };
        try_reproduction(&workspace.executor(&announce)?, revision, command, Duration::ZERO)
    }

    /// Runs the check of a plan's assumption on the base.
    pub fn try_on_base(&self, command: &CommandLine) -> Result<CommandTrial> {
        let environment = &self.session.environment;
        let SharedBase { task, base, .. } = &self.shared;
        let scratch = Scratch::within(&environment.work_dir)?;
        let workspace = self.workspace(&scratch, task, &base.tree, &[])?;
        environment.announce(command, "to settle a claim");
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let revision = Revision { tree: &base.tree, commit: &base.commit };
        let limit = Duration::from_secs(task.settings.command_timeout_secs);
        try_in_fresh_copy(&workspace.executor(&announce)?, revision, command, limit)
    }

    /// Compares two solutions to `task` that both begin at `start`, as a run compares its work with a
    /// rival's. Returns the differences in words, in which `tree` is "the change".
    pub fn compare_solutions(
        &self,
        task: &Task,
        start: &Oid,
        tree: &Oid,
        rival: &Oid,
    ) -> Result<Vec<String>> {
        let environment = &self.session.environment;
        let scratch = Scratch::within(&environment.work_dir)?;
        let workspace = self.workspace(&scratch, task, start, &[tree, rival])?;
        let store = &workspace.store;
        let submission = self.submission_of(tree.clone());
        let baseline = workspace.measure_base(
            environment,
            Some(&submission),
            None,
            WithheldNeeds::GoOn,
            &scratch,
        )?;
        let commit = &store.commit(tree, Some(&workspace.base.commit), "An alternative")?;
        let changes = store.changes(start, tree, environment.limits.diff_bytes)?;
        let policy = GatePolicy::of_check(&submission);
        let candidate = Candidate {
            rival: Rival::Solution(rival),
            ..Candidate::new(Revision { tree, commit }, &changes, &baseline, &policy)
        };
        let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
        let results =
            run_gates(candidate, &workspace.executor(&announce)?, &environment.limits, &scratch)?;
        let findings = results.integrity.findings.into_iter();
        Ok(findings
            .filter(|finding| finding.rule == Rule::RivalDiffers)
            .map(|finding| finding.message)
            .collect())
    }

    /// A workspace in `scratch` whose base is `start`, and whose store also has the trees `finished`.
    fn workspace(
        &self,
        scratch: &Scratch,
        task: &Task,
        start: &Oid,
        finished: &[&Oid],
    ) -> Result<RunWorkspace> {
        let environment = &self.session.environment;
        let (store, base) = self.fork(scratch.store_dir(), start, finished)?;
        let copies = scratch.path().to_owned();
        let backend = self.shared.containment.backend;
        let mut workspace =
            RunWorkspace::new(environment, store, task.settings.clone(), base, copies, backend);
        workspace.choose_ignored_files(environment)?;
        Ok(workspace)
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
                rival: None,
            },
        }
    }

    /// Creates a store at `dir` that has none of the team's work but `start`, which becomes its
    /// base, and `finished`.
    fn fork(&self, dir: PathBuf, start: &Oid, finished: &[&Oid]) -> Result<(Store, Base)> {
        let fork = fork_store(&self.pristine, dir)?;
        send_tree(&self.store(), &fork, start, &self.shared.base)?;
        for tree in finished {
            send_tree(&self.store(), &fork, tree, &self.shared.base)?;
        }
        let base = advance_base(&fork, &self.shared.base, start)?;
        Ok((fork, base))
    }
}
