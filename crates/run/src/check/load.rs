//! Loads a finished change: snapshots both sides into a store, and reads the policy from the base,
//! so that the change cannot loosen the rules that it is judged by.

use std::path::{Path, PathBuf};

use countersign_core::command::CommandLine;
use countersign_core::contract::{Base, Submission};
use countersign_core::finding::{Acceptance, Finding, Integrity, Level, Rule};
use countersign_core::left_out::LeftOut;
use countersign_core::registry::Registry;
use countersign_core::task::{Profile, Task};
use countersign_core::{Code, Error, Oid, Result};
use countersign_gates::{could_be_run, hidden_edits};
use countersign_runners::{Project, test_command};
use countersign_sandbox::Sandbox;
use countersign_session::trust::Use;
use countersign_session::{Environment, Progress};
use countersign_workspace::{
    Audience, Changes, Compared, Git, Listing, Store, is_source_code, locate,
    refuse_unfinished_operation, snapshot_range,
};

use crate::check::request::{CheckRequest, CheckedChange, Waiver};
use crate::setup::resolve_task::resolve_task;

const DEFAULT_OBJECTIVE: &str = "Make this change soundly, without weakening or evading the tests";

/// A finished change, with the task that its base's policy makes.
pub(crate) struct LoadedChange {
    pub(crate) store: Store,
    pub(crate) task: Task,
    pub(crate) base: Base,
    pub(super) base_files: Listing,
    pub(crate) submission: Submission,
    pub(super) changes: Changes,
}

impl LoadedChange {
    /// A result that describes this change, and has no findings yet. `sandbox` is `None` if no
    /// command is run.
    pub(super) fn empty_result(&self, sandbox: Option<Sandbox>) -> CheckedChange {
        let files = self.changes.list.iter().map(|change| change.path.display().to_string());
        let test = if sandbox.is_some() { self.task.settings.test.as_ref() } else { None };
        CheckedChange {
            base: self.base.commit.clone(),
            submission: self.submission.clone(),
            prefix: self.store.source().prefix.clone(),
            files: files.collect(),
            test: test.map(ToString::to_string),
            sandbox,
            left_out: self.base.left_out.clone(),
            base_cached: false,
            integrity: Integrity::default(),
        }
    }
}

/// Makes a store at `store_dir` that holds both sides of the change, without the paths `left_out`.
pub(crate) fn load_change(
    environment: &Environment,
    request: CheckRequest,
    store_dir: PathBuf,
    registry: &Registry,
    left_out: &[PathBuf],
    audience: Audience,
) -> Result<LoadedChange> {
    let CheckRequest { task: mut given, here, range, rival, waiver, acceptances, .. } = request;
    let git = Git::find(&environment.host)?;
    let source = locate(&git, given.artifact_root.as_deref().unwrap_or(&here))?;
    if audience == Audience::Models && range.head.is_none() {
        refuse_unfinished_operation(&git, &source)?;
    }
    let store = Store::open(git.clone(), store_dir.clone(), source.clone());
    let left_out = [&environment.own_dirs[..], &given.held_out, left_out].concat();
    let mut compared = snapshot_range(&store, &range, &left_out, audience, &could_be_run)?;

    given.objective.get_or_insert_with(|| DEFAULT_OBJECTIVE.to_owned());
    let uses = if range.quick { &[] } else { Use::COMMANDS };
    let (mut task, source) =
        resolve_task(environment, given, source, Some((&store, &compared)), registry, uses)?;
    drop_settings_for_workers(&mut task);
    if task.settings.test.is_none() && !range.quick {
        task.settings.test = detect_tests(environment, &store, &source.artifact_root(), &compared)?;
    }
    // A `setup` command installs the dependencies, so the user's own are not borrowed.
    if task.settings.setup.is_some() {
        compared.base.borrowed.clear();
    }
    // The store is opened again, since resolving the task may have moved the artifact root.
    let store = Store::open(git, store_dir, source);
    remove_held_out_tests(&store, &task.settings.held_out, &mut compared)?;

    announce_comparison(environment, &compared);
    let mut submission = submission_of(&store, &compared, waiver, acceptances, audience);
    if let Some(name) = &rival {
        submission.rival = Some(rival_tree(&store, name, &compared)?);
    }
    let Compared { base, base_files, tree, .. } = compared;
    let max_bytes = environment.limits.diff_bytes;
    let changes = if range.quick {
        store.contents(&base.tree, &tree, max_bytes)?
    } else {
        store.changes(&base.tree, &tree, max_bytes)?
    };
    if changes.list.is_empty() {
        let hint = "To judge commits that are already on this branch, name an earlier --base.";
        environment.warn(format!("Nothing has changed. {hint}"));
    }
    Ok(LoadedChange { store, task, base, base_files, submission, changes })
}

/// The tree of the commit `name`. It is refused if comparing with it could show nothing.
fn rival_tree(store: &Store, name: &str, compared: &Compared) -> Result<Oid> {
    let tree = store.tree_of_users_commit(name).map_err(|error| error.within("--rival"))?;
    for (same, what) in [(&compared.tree, "the change itself"), (&compared.base.tree, "the base")] {
        if tree == *same {
            let hint = "Name the commit or branch of another solution to the same task.";
            return Err(Error::invalid(
                format!("the rival `{name}` has the very files of {what}"),
                hint,
            ));
        }
    }
    Ok(tree)
}

/// Drops the settings that apply only to work that is still to be done.
fn drop_settings_for_workers(task: &mut Task) {
    task.settings.markers = Default::default();
    task.settings.holds = Default::default();
    task.settings.action = None;
    if task.profile == Profile::ExternalAction {
        task.profile = Profile::Code;
    }
}

/// The base's test command, or for a project's first tests the change's. `None` if the tests
/// are all in projects further down, which the gates find by what the change touches.
fn detect_tests(
    environment: &Environment,
    store: &Store,
    root: &Path,
    compared: &Compared,
) -> Result<Option<CommandLine>> {
    let host = &environment.host;
    let base = Project { root, tree: Some((store, &compared.base_files)) };
    if let Some(command) = test_command(&base, host) {
        return Ok(Some(command));
    }
    let head = Project { root, tree: Some((store, &store.listing(&compared.tree)?)) };
    let command = test_command(&head, host);
    if command.is_some() || base.has_tests_anywhere(host) || head.has_tests_anywhere(host) {
        return Ok(command);
    }
    Err(Error::new(
        Code::CommandCannotRun,
        format!("no test command was found for {}", root.display()),
        "Name it with --test, or pass --static to judge the change by reading alone.",
    ))
}

/// Takes the `held_out` tests out of a working tree's snapshot. Those that the policy names were
/// not known yet when the snapshot was made.
fn remove_held_out_tests(
    store: &Store,
    held_out: &[PathBuf],
    compared: &mut Compared,
) -> Result<()> {
    let is_held_out =
        |file: &Path| held_out.iter().any(|path| store.source().root.join(file).starts_with(path));
    compared.hidden.retain(|hidden| !is_held_out(&hidden.full_path));
    if compared.commit.is_none() && !held_out.is_empty() {
        compared.tree = store.without(&compared.tree, |file| {
            is_held_out(file) && compared.base_files.get(file).is_none()
        })?;
    }
    Ok(())
}

fn announce_comparison(environment: &Environment, compared: &Compared) {
    environment.announce_left_out(&compared.base.left_out, true);
    let branch =
        compared.base_name.trim_start_matches("refs/heads/").trim_start_matches("refs/remotes/");
    let base = compared.base.commit.short();
    let text = format!("{} with {base}, from {branch}", head_name(compared));
    (environment.progress)(Progress::Comparing(text));
}

fn head_name(compared: &Compared) -> &str {
    compared.commit.as_ref().map_or("your working tree", Oid::short)
}

/// The change as the gates get it, with what was found while loading it.
fn submission_of(
    store: &Store,
    compared: &Compared,
    waiver: Option<Waiver>,
    acceptances: Vec<Acceptance>,
    audience: Audience,
) -> Submission {
    let mut findings = hidden_edits(store, &compared.hidden);
    findings.extend(left_out_findings(&compared.base.left_out, audience));
    let waiver = match waiver {
        Some(waiver) if compared.commit.as_ref() == Some(&waiver.commit) => Some(waiver.reason),
        Some(stale) => {
            let head = head_name(compared);
            let message =
                format!("the waiver is for {}, and does not cover {head}", stale.commit.short());
            findings.push(Finding::new(Level::Note, Rule::WaiverStale, ".", 1, message));
            None
        }
        None => None,
    };
    Submission {
        tree: compared.tree.clone(),
        commit: compared.commit.clone(),
        waiver,
        acceptances,
        findings,
        rival: None,
    }
}

/// Findings for the parts of a finished change that the gates do not get to see.
fn left_out_findings(files: &[LeftOut], audience: Audience) -> Vec<Finding> {
    let mut findings = Vec::new();
    for file in files {
        let is_code = is_source_code(Path::new(&file.path));
        let level = if is_code && audience == Audience::Models {
            // A supervisor could accept a flag, although it has not seen the file.
            Level::Fail
        } else if is_code || file.reason.is_edit() {
            Level::Flag
        } else {
            continue;
        };
        let message = format!("it is left out, and was not tested: {}", file.reason.explanation());
        let correction =
            format!("{} Or check a commit, with --head.", file.reason.way_to_commit(true));
        let finding = Finding::new(level, Rule::HiddenEdit, &file.path, 1, message);
        findings.push(Finding { correction, ..finding });
    }
    findings
}
