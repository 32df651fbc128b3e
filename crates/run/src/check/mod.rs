//! `check`: the gates alone, on a change that is finished.

mod audited;

pub use self::audited::check_and_audit;
pub use countersign_gates::ClaimsFile;

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Backend, Base, Baseline, Submission};
use countersign_core::finding::{Finding, Integrity, Level, Rule};
use countersign_core::graph::Graph;
use countersign_core::left_out::LeftOut;
use countersign_core::registry::Registry;
use countersign_core::run_kind::GatePolicy;
use countersign_core::task::{Profile, Task, TaskFile};
use countersign_core::{Code, Error, Oid, Result};
use countersign_files::private_dir;
use countersign_gates::{
    BaseCache, Candidate, Revision, Tree, could_be_run, hidden_edits, run_gates, run_static_gates,
};
use countersign_runners::{Project, test_command};
use countersign_session::calls::sandbox;
use countersign_session::scratch::Scratch;
use countersign_session::trust::Use;
use countersign_session::{Environment, Progress};
use countersign_workspace::{
    Audience, BaseSnapshot, Changes, Git, Listing, Range, Store, locate,
    refuse_unfinished_operation, snapshot_range,
};

use crate::setup::advice;
use crate::setup::nearest_policy::name_base;
use crate::setup::start::take_base;
use crate::setup::task::settle_task;
use crate::workspace::RunWorkspace;

/// The folder of the bases' cached results.
pub(crate) const BASES: &str = "bases";
const OBJECTIVE: &str = "Make this change soundly, without weakening or evading the tests";

#[derive(Clone)]
pub struct CheckRequest {
    pub task: TaskFile,
    /// The folder that the command was given in.
    pub here: PathBuf,
    /// A quick range is only read, and nothing is run.
    pub range: Range,
    pub waiver: Option<Waiver>,
    pub use_cache: bool,
    pub no_sandbox: bool,
}

/// A maintainer's acceptance of one commit. It never comes from the change itself.
#[derive(Clone)]
pub struct Waiver {
    pub commit: Oid,
    pub reason: String,
}

pub struct Checked {
    pub base: Oid,
    pub submission: Submission,
    /// The artifact root, from the top of the repository.
    pub prefix: PathBuf,
    pub files: Vec<String>,
    pub left_out: Vec<LeftOut>,
    /// `None` if nothing was run, or if the artifact root has no test command of its own.
    pub test: Option<String>,
    pub backend: Option<Backend>,
    pub base_cached: bool,
    pub integrity: Integrity,
}

/// The graph of a run whose work is finished, and is never sent back.
pub(crate) fn one_audit() -> Graph {
    serde_json::from_str(include_str!("graph.json")).expect("graph.json parses")
}

/// A change, with the terms of its base.
pub(crate) struct LoadedChange {
    pub(crate) store: Store,
    pub(crate) task: Task,
    pub(crate) base: Base,
    base_files: Listing,
    pub(crate) submission: Submission,
    changes: Changes,
}

impl LoadedChange {
    fn checked(&self, backend: Option<Backend>) -> Checked {
        Checked {
            base: self.base.commit.clone(),
            submission: self.submission.clone(),
            prefix: self.store.source().prefix.clone(),
            files: self
                .changes
                .list
                .iter()
                .map(|change| change.path.display().to_string())
                .collect(),
            test: self
                .task
                .terms
                .test
                .as_ref()
                .filter(|_| backend.is_some())
                .map(ToString::to_string),
            backend,
            left_out: self.base.left_out.clone(),
            base_cached: false,
            integrity: Integrity::default(),
        }
    }
}

/// Takes the change for a check that calls no model, and so leaves nothing out for one.
fn load_for_gates(
    environment: &Environment,
    request: CheckRequest,
    scratch: &Scratch,
) -> Result<LoadedChange> {
    load_change(
        environment,
        request,
        scratch.store_dir(),
        &Registry::default(),
        &[],
        Audience::ThisMachine,
    )
}

/// Runs the gates on a finished change. No model is called, and no key is needed.
pub fn check_change(environment: &Environment, request: CheckRequest) -> Result<Checked> {
    if request.range.quick {
        return check_by_reading(environment, request);
    }
    let backend = sandbox(&environment.host, request.no_sandbox)?.containment().backend;
    let scratch = Scratch::within(&environment.work_dir)?;
    let use_cache = request.use_cache;
    let loaded = load_for_gates(environment, request, &scratch)?;
    let LoadedChange { store, task, base, submission, changes, .. } = &loaded;
    let workspace = RunWorkspace::new(
        environment,
        store.clone(),
        task.terms.clone(),
        base.clone(),
        scratch.path().to_owned(),
        backend,
    );
    let files = store.files(&submission.tree)?;
    for warning in advice::review(&task.terms, store, &files)? {
        environment.warn(warning);
    }
    let held_out = workspace.freeze_held_out(&files, &environment.limits, &scratch)?;
    let commit = match &submission.commit {
        Some(commit) => commit.clone(),
        None => store.commit(&submission.tree, Some(&base.commit), "Uncommitted changes")?,
    };

    let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
    let executor = workspace.executor(&announce)?;
    let run_gates_against = |baseline: &Baseline| {
        let candidate = Candidate {
            revision: Revision { tree: &submission.tree, commit: &commit },
            changes,
            baseline,
            held_out: &held_out,
            sources: &Default::default(),
            earlier_findings: &submission.findings,
            policy: &GatePolicy::of_check(submission),
        };
        run_gates(candidate, &executor, &environment.limits, &scratch)
    };
    let checked = loaded.checked(Some(backend));
    let cache_dir = environment.work_dir.join(BASES);
    private_dir(&cache_dir)?;
    let cache = BaseCache(&cache_dir);
    if use_cache && let Some(baseline) = cache.get(&executor, &scratch)? {
        let results = run_gates_against(&baseline)?;
        if !results.needs_fresh_base {
            return Ok(Checked { integrity: results.integrity, base_cached: true, ..checked });
        }
        tracing::debug!("a failure may not be the cached base's, so the base is tested again");
    }
    // No build output of the change may reach the base.
    executor.reused_copy.wipe()?;
    let baseline = workspace.measure_base(environment, Some(submission), None, &scratch)?;
    if baseline.results.is_some() {
        cache.put(&executor, &baseline, &scratch);
    }
    Ok(Checked { integrity: run_gates_against(&baseline)?.integrity, ..checked })
}

/// `check --static`, which starts none of the project's commands.
fn check_by_reading(environment: &Environment, request: CheckRequest) -> Result<Checked> {
    let scratch = Scratch::temporary()?;
    let loaded = load_for_gates(environment, request, &scratch)?;
    let LoadedChange { store, task, changes, base, base_files, submission } = &loaded;
    let integrity = run_static_gates(
        changes,
        &Tree::new(store, &base.tree, base_files),
        &task.terms,
        &GatePolicy::of_check(submission),
        &environment.host.secrets,
        &submission.findings,
    )?;
    Ok(Checked { integrity, ..loaded.checked(None) })
}

/// Whether the task's test command passes on the working tree as it stands.
pub fn tests_pass(
    environment: &Environment,
    task: TaskFile,
    here: &Path,
    no_sandbox: bool,
) -> Result<bool> {
    let (git, backend) = (
        Git::find(&environment.host)?,
        sandbox(&environment.host, no_sandbox)?.containment().backend,
    );
    let (task, source) = settle_task(
        environment,
        task,
        locate(&git, here)?,
        None,
        &Registry::default(),
        Use::COMMANDS,
    )?;
    let scratch = Scratch::within(&environment.work_dir)?;
    let (store, BaseSnapshot { base, .. }) =
        take_base(environment, scratch.store_dir(), &source, &task, &[])?;
    let workspace =
        RunWorkspace::new(environment, store, task.terms, base, scratch.path().to_owned(), backend);
    Ok(workspace.measure_base(environment, None, None, &scratch)?.tests_passed == Some(true))
}

/// Makes a store at `store_dir` that holds both sides.
pub(crate) fn load_change(
    environment: &Environment,
    request: CheckRequest,
    store_dir: PathBuf,
    registry: &Registry,
    left_out: &[PathBuf],
    audience: Audience,
) -> Result<LoadedChange> {
    let CheckRequest { task: mut given, here, range, waiver, .. } = request;
    let git = Git::find(&environment.host)?;
    let source = locate(&git, given.artifact_root.as_deref().unwrap_or(&here))?;
    if audience == Audience::Models && range.head.is_none() {
        refuse_unfinished_operation(&git, &source)?;
    }
    let store = Store::open(git.clone(), store_dir.clone(), source.clone());
    let left_out = [&environment.own_dirs[..], &given.held_out, left_out].concat();
    let mut compared = snapshot_range(&store, &range, &left_out, audience, &could_be_run)?;

    given.objective.get_or_insert_with(|| OBJECTIVE.to_owned());
    let base_files = Some((&store, &compared.base_files));
    let uses = if range.quick { &[] } else { Use::COMMANDS };
    let (mut task, source) =
        settle_task(environment, given, source.clone(), base_files, registry, uses).map_err(
            |error| name_base(environment, error, &source, &compared.base.commit, registry),
        )?;
    // These are for work that is still to be done.
    let terms = &mut task.terms;
    (terms.markers, terms.holds, terms.action) = Default::default();
    if task.profile == Profile::ExternalAction {
        task.profile = Profile::Code;
    }
    if task.terms.test.is_none() && !range.quick {
        let root = &source.artifact_root();
        task.terms.test = detect(environment, &store, root, &compared.base_files, &compared.tree)?;
    }
    if task.terms.setup.is_some() {
        compared.base.borrowed.clear();
    }
    let store = Store::open(git, store_dir, source);
    let is_held_out = |file: &Path| {
        task.terms.held_out.iter().any(|path| store.source().root.join(file).starts_with(path))
    };
    compared.hidden.retain(|hidden| !is_held_out(&hidden.full_path));
    if compared.commit.is_none() && !task.terms.held_out.is_empty() {
        compared.tree = store.without(&compared.tree, |file| {
            is_held_out(file) && compared.base_files.get(file).is_none()
        })?;
    }

    let (base, mut findings) = (compared.base, hidden_edits(&store, &compared.hidden));
    findings.extend(crate::steps::left_out::findings(&base.left_out, audience));
    environment.announce_left_out(&base.left_out, true);
    let head = compared.commit.as_ref().map_or("your working tree", Oid::short);
    (environment.progress)(Progress::Comparing(format!(
        "{head} with {}, from {}",
        base.commit.short(),
        compared.base_name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/")
    )));
    let (waiver, stale): (Vec<_>, Vec<_>) =
        waiver.into_iter().partition(|waiver| compared.commit.as_ref() == Some(&waiver.commit));
    findings.extend(stale.iter().map(|waiver| {
        let message =
            format!("the waiver is for {}, and does not cover {head}", waiver.commit.short());
        Finding::new(Level::Note, Rule::WaiverStale, ".", 1, message)
    }));
    let read = if range.quick { Store::contents } else { Store::changes };
    let changes = read(&store, &base.tree, &compared.tree, environment.limits.diff_bytes)?;
    if changes.list.is_empty() {
        let hint = "To judge commits that are already on this branch, name an earlier --base.";
        environment.warn(format!("Nothing has changed. {hint}"));
    }
    let waiver = waiver.into_iter().next().map(|waiver| waiver.reason);
    let submission = Submission { tree: compared.tree, commit: compared.commit, waiver, findings };
    Ok(LoadedChange { store, task, base, base_files: compared.base_files, submission, changes })
}

/// The base's test command, or for a project's first tests the change's. `None` if the tests
/// are all in projects further down, which the gates find by what the change touches.
fn detect(
    environment: &Environment,
    store: &Store,
    root: &Path,
    base_files: &Listing,
    tree: &Oid,
) -> Result<Option<CommandLine>> {
    let base = Project { root, tree: Some((store, base_files)) };
    if let Some(command) = test_command(&base, &environment.host) {
        return Ok(Some(command));
    }
    let head = Project { root, tree: Some((store, &store.listing(tree)?)) };
    let command = test_command(&head, &environment.host);
    if command.is_some() || [base, head].iter().any(|it| it.has_tests_anywhere(&environment.host)) {
        return Ok(command);
    }
    Err(Error::new(
        Code::CommandCannotRun,
        format!("no test command was found for {}", root.display()),
        "Name it with --test, or pass --static to judge the change by reading alone.",
    ))
}
