//! Turns what was typed, and the user's defaults, into the request for a run.

use std::path::Path;

use countersign_core::registry::Registry;
use countersign_core::task::TaskFile;
use countersign_core::{Error, ModelId, Result};
use countersign_models::{authorise, pair};
use countersign_run::setup::StartRequest;

use crate::args::StartArgs;
use crate::config::Config;

/// What the command line says of a run besides its task.
pub(crate) struct RunOptions {
    pub(crate) worker: Option<ModelId>,
    pub(crate) supervisor: Option<ModelId>,
    pub(crate) rival: Option<ModelId>,
    pub(crate) no_sandbox: bool,
}

/// Builds the request of `run`, `init` and `doctor`. Options outrank the task file.
pub(crate) fn request_from_args(config: &Config, args: StartArgs) -> Result<StartRequest> {
    if let Some(objective) = &args.objective
        && (objective.ends_with(".toml") || objective.ends_with(".json"))
        && Path::new(objective).is_file()
    {
        let message = format!("the objective is the name of a file, {objective}");
        return Err(Error::invalid(message, "Pass it with --task."));
    }
    let mut task = match &args.task {
        Some(path) => config.session.environment.read_task(path)?,
        None => TaskFile::default(),
    };
    task.objective = args.objective.or(task.objective);
    task.test = args.test.or(task.test);
    task.profile = args.profile.or(task.profile);
    task.allow_test_changes = args.test_changes.patterns().or(task.allow_test_changes);
    task.budget = args.limits.budget().or(task.budget);
    if args.no_tests {
        task.no_tests = Some(true);
    }
    if args.allow_known_failures {
        task.known_failures = Some(vec!["*".to_owned()]);
    }
    let options = RunOptions {
        worker: args.worker,
        supervisor: args.supervisor,
        rival: args.rival,
        no_sandbox: args.no_sandbox,
    };
    request_for_task(config, task, options)
}

/// Builds the request for a task, with the user's own defaults and models.
pub(crate) fn request_for_task(
    config: &Config,
    mut task: TaskFile,
    mut options: RunOptions,
) -> Result<StartRequest> {
    task.budget = task.budget.or(config.budget);
    task.sandbox = config.grants.clone().and(task.sandbox);
    let mut registry = config.registry()?;
    let models = config.session.models();
    if let Some(client) = only_client(&options, &registry)
        && let Some([worker, supervisor]) = pair(models.vendors, client)
    {
        let warning =
            format!("There is one vendor, so {worker} will work and {supervisor} supervise.");
        config.session.environment.warn(warning);
        options.worker = Some(worker);
        options.supervisor = Some(supervisor);
    }
    // Naming a model on the command line authorises it, even if the registry lacks it.
    for id in [&options.worker, &options.supervisor, &options.rival].into_iter().flatten() {
        authorise(&models, &mut registry, id)?;
    }
    Ok(StartRequest {
        task,
        here: config.here.clone(),
        graph: config.graph()?,
        registry,
        worker: options.worker,
        supervisor: options.supervisor,
        rival: options.rival,
        no_sandbox: options.no_sandbox,
        loop_entry: None,
    })
}

/// Finds a client that is named for both roles, or as the only model there is. Such a name stands
/// for two of the client's models.
fn only_client<'a>(options: &'a RunOptions, registry: &Registry) -> Option<&'a ModelId> {
    match (&options.worker, &options.supervisor) {
        (Some(worker), Some(supervisor))
            if worker == supervisor && registry.get(worker).is_err() =>
        {
            Some(worker)
        }
        (Some(only), None) | (None, Some(only)) if registry.models.is_empty() => Some(only),
        _ => None,
    }
}
