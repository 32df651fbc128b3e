//! From what was typed to a run that has started.

use std::path::Path;

use countersign_core::registry::Registry;
use countersign_core::task::TaskFile;
use countersign_core::{Error, ModelId, Result};
use countersign_run::setup::{Request, preview_run, start_run};
use countersign_session::Progress;

use super::steps::{Goal, report};
use crate::args::{Init, Start};
use crate::config::Config;
use crate::output::Outcome;

pub(super) fn init(config: &Config, args: Init) -> Result<Outcome> {
    let session = &config.session;
    let mut run = start_run(session, preview_run(session, request(config, args.start)?)?)?;
    super::signals::take_leave_on_signals(config, &run);
    let planned = run.plan(args.plan);
    report(config, run.journal(), planned, Goal::NextStep)
}

pub(super) fn request(config: &Config, args: Start) -> Result<Request> {
    let Start {
        objective,
        task,
        worker,
        supervisor,
        test,
        no_tests,
        profile,
        allow_known_failures,
        granted,
        limits,
        no_sandbox,
    } = args;
    let is_task_file = |text: &&String| {
        (text.ends_with(".toml") || text.ends_with(".json")) && Path::new(text).is_file()
    };
    if let Some(file) = objective.as_ref().filter(is_task_file) {
        return Err(Error::invalid(
            format!("the objective is the name of a file, {file}"),
            "Pass it with --task.",
        ));
    }
    let file = task
        .map(|path| config.session.environment.read_task(&path))
        .transpose()?
        .unwrap_or_default();
    let task = TaskFile {
        objective: objective.or(file.objective),
        test: test.or(file.test),
        no_tests: no_tests.then_some(true).or(file.no_tests),
        profile: profile.or(file.profile),
        known_failures: allow_known_failures.then(|| vec!["*".to_owned()]).or(file.known_failures),
        allow_test_changes: granted.patterns().or(file.allow_test_changes),
        budget: limits.budget().or(file.budget),
        ..file
    };
    request_for(config, task, [worker, supervisor], no_sandbox)
}

/// With the user's own defaults and models. `named` are the worker and the supervisor.
pub(super) fn request_for(
    config: &Config,
    task: TaskFile,
    named: [Option<ModelId>; 2],
    no_sandbox: bool,
) -> Result<Request> {
    let (budget, sandbox) =
        (task.budget.or(config.budget), config.grants.clone().and(task.sandbox));
    let (task, mut registry) = (TaskFile { budget, sandbox, ..task }, config.registry()?);
    let [worker, supervisor] = name_models(config, &mut registry, named)?;
    Ok(Request {
        task,
        here: config.here.clone(),
        graph: config.graph()?,
        registry,
        worker,
        supervisor,
        no_sandbox,
        slice: None,
    })
}

/// Adds the models that are named on the command line but not in the registry. One client for
/// both roles, or as the only model there is, stands for two of its models.
pub(super) fn name_models(
    config: &Config,
    registry: &mut Registry,
    mut named: [Option<ModelId>; 2],
) -> Result<[Option<ModelId>; 2]> {
    let models = config.session.models();
    let only = match &named {
        [Some(worker), Some(supervisor)]
            if worker == supervisor && registry.get(worker).is_err() =>
        {
            Some(worker)
        }
        [Some(one), None] | [None, Some(one)] if registry.models.is_empty() => Some(one),
        _ => None,
    };
    if let Some([worker, supervisor]) = only.and_then(|id| models.pair(id)) {
        let warning =
            format!("There is one vendor, so {worker} will work and {supervisor} supervise.");
        (config.session.environment.progress)(Progress::Warning(warning));
        named = [Some(worker), Some(supervisor)];
    }
    for id in named.iter().flatten() {
        models.authorise(registry, id)?;
    }
    Ok(named)
}
