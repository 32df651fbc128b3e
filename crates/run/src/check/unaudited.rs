//! The checks that call no model. They need no key, and leave no record.

use countersign_core::Result;
use countersign_core::contract::Baseline;
use countersign_core::registry::Registry;
use countersign_core::run_kind::GatePolicy;
use countersign_files::private_dir;
use countersign_gates::baseline::WithheldNeeds;
use countersign_gates::{
    BaseCache, Candidate, GateResults, Revision, Rival, Tree, run_gates, run_static_gates,
};
use countersign_session::Environment;
use countersign_session::calls::sandbox;
use countersign_session::scratch::Scratch;
use countersign_workspace::Audience;

use crate::check::load::{LoadedChange, load_change};
use crate::check::request::{CheckRequest, CheckedChange};
use crate::setup::advice::check_settings;
use crate::setup::held_out::freeze_held_out;
use crate::workspace::RunWorkspace;

/// Runs the gates on a finished change.
pub fn check_change(environment: &Environment, request: CheckRequest) -> Result<CheckedChange> {
    if request.range.quick {
        check_by_reading(environment, request)
    } else {
        check_by_testing(environment, request)
    }
}

/// `check --static`, which starts none of the project's commands.
fn check_by_reading(environment: &Environment, request: CheckRequest) -> Result<CheckedChange> {
    let scratch = Scratch::temporary()?;
    let loaded = load_for_gates(environment, request, &scratch)?;
    let LoadedChange { store, task, changes, base, base_files, submission } = &loaded;
    let integrity = run_static_gates(
        changes,
        &Tree::new(store, &base.tree, base_files),
        &task.settings,
        &GatePolicy::of_check(submission),
        &environment.host.secrets,
        &submission.findings,
    )?;
    Ok(CheckedChange { integrity, ..loaded.empty_result(None) })
}

/// The full check, which compares the tests' results on the change with those on its base.
fn check_by_testing(environment: &Environment, request: CheckRequest) -> Result<CheckedChange> {
    let sandbox = sandbox(&environment.host, request.no_sandbox)?;
    let backend = sandbox.containment().backend;
    let scratch = Scratch::within(&environment.work_dir)?;
    let use_cache = request.use_cache;
    let loaded = load_for_gates(environment, request, &scratch)?;
    let LoadedChange { store, task, base, submission, changes, .. } = &loaded;
    let settings = task.settings.clone();
    let copies = scratch.path().to_owned();
    let mut workspace =
        RunWorkspace::new(environment, store.clone(), settings, base.clone(), copies, backend);
    workspace.choose_ignored_files(environment)?;
    let files = store.files(&submission.tree)?;
    check_settings(environment, &task.settings, store, &files)?;
    let held_out = freeze_held_out(&workspace, &files, &environment.limits, &scratch)?;
    let commit = match &submission.commit {
        Some(commit) => commit.clone(),
        None => store.commit(&submission.tree, Some(&base.commit), "Uncommitted changes")?,
    };

    let announce = |command: &_, purpose: &_| environment.announce(command, purpose);
    let executor = workspace.executor(&announce)?;
    private_dir(&workspace.bases)?;
    let cache = BaseCache(&workspace.bases);
    let run_gates_against = |baseline: &Baseline| -> Result<GateResults> {
        let revision = Revision { tree: &submission.tree, commit: &commit };
        let policy = &GatePolicy::of_check(submission);
        let candidate = Candidate {
            held_out: &held_out,
            rival: submission.rival.as_ref().map_or(Rival::None, Rival::Solution),
            earlier_findings: &submission.findings,
            ..Candidate::new(revision, changes, baseline, policy)
        };
        let gates = run_gates(candidate, &executor, &environment.limits, &scratch)?;
        if let Some(next_base) = gates.as_baseline(baseline, &scratch)? {
            cache.put(&executor, &submission.tree, &next_base, &scratch);
        }
        Ok(gates)
    };
    let result = loaded.empty_result(Some(sandbox));
    if use_cache && let Some(baseline) = cache.get(&executor, &scratch)? {
        let gates = run_gates_against(&baseline)?;
        if !gates.needs_fresh_base {
            return Ok(CheckedChange { integrity: gates.integrity, base_cached: true, ..result });
        }
        tracing::debug!("a failure may not be the cached base's, so the base is tested again");
    }
    // No build output of the change may reach the base.
    executor.reused_copy.wipe()?;
    let baseline = workspace.measure_base(
        environment,
        Some(submission),
        None,
        WithheldNeeds::GoOn,
        &scratch,
    )?;
    if baseline.results.is_some() {
        cache.put(&executor, &base.tree, &baseline, &scratch);
    }
    Ok(CheckedChange { integrity: run_gates_against(&baseline)?.integrity, ..result })
}

/// Loads the change for a check that calls no model, and so leaves nothing out for one.
fn load_for_gates(
    environment: &Environment,
    request: CheckRequest,
    scratch: &Scratch,
) -> Result<LoadedChange> {
    let no_models = Registry::default();
    load_change(environment, request, scratch.store_dir(), &no_models, &[], Audience::ThisMachine)
}
