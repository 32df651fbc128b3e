//! `doctor`: what a run would find, without starting one.

use countersign_core::registry::Role;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, Result};
use countersign_report::terminal::indented;
use countersign_run::setup::{
    RunPreview, StartRequest, nearest_settings, policy_in, preview_run, require_tests,
};
use countersign_sandbox::Sandbox;
use countersign_session::trust::ProjectSettings;
use countersign_session::{Environment, Session};
use countersign_workspace::{Git, GitVersion};

use super::{compare, readiness, sandbox_trial};
use crate::args::DoctorArgs;
use crate::commands::run::request::request_from_args;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::setup::{CurrentKey, DoctorResult, DoctorStatus, SandboxView, TaskPreview};
use crate::words::events::describe_route;

/// The lines of the summary so far, and what would stop a run.
#[derive(Default)]
struct Diagnosis {
    summary: String,
    blockers: Vec<Error>,
}

impl Diagnosis {
    fn add(&mut self, label: &str, text: &str) {
        self.summary += &format!("{label:>10}  {}\n", indented(text, 12));
    }
}

/// How much of a run the command line describes.
#[derive(Clone, Copy, PartialEq)]
enum Described {
    Task,
    OnlyModels,
    Nothing,
}

pub(crate) fn doctor(config: &Config, args: DoctorArgs) -> Result<CommandOutput> {
    let DoctorArgs { start: args, compare } = args;
    let session = &config.session;
    let host = &session.environment.host;
    let described = if args.task.is_some() || args.objective.is_some() {
        Described::Task
    } else if args.worker.is_some() || args.supervisor.is_some() {
        Described::OnlyModels
    } else {
        Described::Nothing
    };
    let request = request_from_args(config, args)?;
    let git_version = Git::find(host)?.version()?;

    let mut diagnosis = Diagnosis::default();
    diagnosis
        .add("graph", "every path to PASS has the gates and the audit, and every loop has a bound");
    let key = CurrentKey { id: session.keys.key().id().to_owned(), source: session.keys.source() };
    diagnosis.add("key", &format!("{}, from the {}", key.id, name(&key.source)));
    let git_version = git_version.map_or("of an unknown version".into(), |found| found.to_string());
    diagnosis.add("git", &format!("{git_version}; {} or later is needed", GitVersion::OLDEST));
    let (sandbox, sandbox_view) = check_sandbox(session, &request, &mut diagnosis)?;
    let mut models = Vec::new();
    for model in &request.registry.models {
        let readiness = readiness::of_model(session, sandbox, model)?;
        diagnosis.add("model", &readiness::describe(&readiness));
        if model.has_role(Role::Supervisor) && !model.is_manual() {
            diagnosis.add("as auditor", &readiness.exam.to_string());
        }
        models.push(readiness);
    }
    if !host.model_hosts.is_empty() {
        diagnosis.add(
            "hosts",
            &format!("models reach only their own service and {}", list(&host.model_hosts, 20)),
        );
    }
    if let Some(notify) = &config.notify {
        host.find(&notify.command.argv()[0], &notify.dir)
            .map_err(|error| error.within("`notify`"))?;
        diagnosis.add("notify", &notify.command.to_string());
    }
    let (task_file, no_sandbox) = (request.task.clone(), request.no_sandbox);
    let task = check_project(config, request, described, &mut diagnosis)?;
    diagnosis.blockers.extend(readiness::blockers(&models, task.as_ref()));
    let mut comparison = None;
    if compare {
        let found = compare::run(config, task_file, no_sandbox)?;
        for (label, text) in compare::describe(&found) {
            diagnosis.add(label, &text);
        }
        diagnosis.blockers.extend(compare::blocker(&found));
        comparison = Some(found);
    }
    if models.is_empty() {
        let advice =
            "none yet: run `countersign setup`, or name two with --worker and --supervisor";
        diagnosis.add("model", advice);
    }
    let blockers = std::mem::take(&mut diagnosis.blockers);
    for blocker in &blockers {
        diagnosis.add("blocked", &format!("{blocker}\n{}", blocker.hint));
    }
    let result = DoctorResult {
        status: if blockers.is_empty() { DoctorStatus::Ready } else { DoctorStatus::Blocked },
        run_dir: (),
        next: if models.is_empty() { &["setup"] } else { &["run", "init"] },
        blockers,
        sandbox: sandbox_view,
        key,
        models,
        task,
        comparison,
    };
    Ok(CommandOutput::new(&result, diagnosis.summary).succeeds_if(result.blockers.is_empty()))
}

/// Finds the sandbox and tries it. One that cannot be had, or does not hold, is a blocker.
fn check_sandbox(
    session: &Session,
    request: &StartRequest,
    diagnosis: &mut Diagnosis,
) -> Result<(Sandbox, Option<SandboxView>)> {
    match try_sandbox(session, request) {
        Ok((sandbox, view)) => {
            let mut text = describe_trial(&view);
            for gap in &view.gaps {
                text += &format!("\nleft open: {gap}");
            }
            diagnosis.add("sandbox", &text);
            if let Some(remedy) = &view.remedy {
                diagnosis.add("remedy", remedy);
            }
            Ok((sandbox, Some(view)))
        }
        Err(error) if error.code == Code::InvalidInput => Err(error),
        Err(error) => {
            diagnosis.blockers.push(error);
            Ok((Sandbox::None, None))
        }
    }
}

fn try_sandbox(session: &Session, request: &StartRequest) -> Result<(Sandbox, SandboxView)> {
    let (sandbox, passed_over) = if request.no_sandbox {
        (Sandbox::None, Vec::new())
    } else {
        Sandbox::survey(&session.environment.host)?
    };
    let containment = sandbox.containment();
    let view = SandboxView {
        backend: containment.backend,
        gaps: containment.gaps,
        enforced: sandbox_trial::run(session, sandbox)?,
        passed_over,
        remedy: sandbox.shortfall().map(|shortfall| shortfall.to_string()),
    };
    if sandbox != Sandbox::None && view.enforced.values().any(|stopped| !stopped) {
        let hint = "Try another back end, with COUNTERSIGN_SANDBOX.";
        return Err(Error::new(Code::NoSandbox, describe_trial(&view), hint));
    }
    Ok((sandbox, view))
}

fn describe_trial(view: &SandboxView) -> String {
    let mut text = name(&view.backend);
    for reason in &view.passed_over {
        text += &format!("\nnot {reason}");
    }
    let (stopped, allowed): (Vec<_>, Vec<_>) =
        view.enforced.iter().partition(|(_, was_stopped)| **was_stopped);
    for (label, attempts) in [("tried, and stopped", stopped), ("tried, and NOT stopped", allowed)]
    {
        if !attempts.is_empty() {
            let names = attempts.iter().map(|(what, _)| what.replace('_', " "));
            text += &format!("\n{label}: {}", list(names, 10));
        }
    }
    text
}

/// Checks the project's settings and, if a task or models are named, how a run would begin.
fn check_project(
    config: &Config,
    mut request: StartRequest,
    described: Described,
    diagnosis: &mut Diagnosis,
) -> Result<Option<TaskPreview>> {
    let environment = &config.session.environment;
    if described != Described::Task {
        request.task.objective = Some("-".to_owned());
    }
    let project = request.task.artifact_root.as_ref().unwrap_or(&config.here);
    let settings = nearest_settings(environment, project, None, &request.registry);
    let mut preview = None;
    if described == Described::Nothing {
        policy_in(environment, &config.here, &request.registry)?;
    } else {
        let registry = request.registry.clone();
        match preview_run(&config.session, request) {
            Ok(found) => {
                let models = config.session.models();
                for id in found.route.worker.iter().chain([&found.supervisor]) {
                    diagnosis
                        .blockers
                        .extend(models.check_project(registry.get(id)?, &found.source).err());
                }
                preview = Some(found);
            }
            Err(error) if error.code == Code::Untrusted => diagnosis.blockers.push(error),
            Err(error) => return Err(error),
        }
    }
    match settings {
        Ok(settings) => check_trust(environment, &settings, preview.as_ref(), diagnosis),
        Err(error) => tracing::debug!(code = ?error.code, "no project's settings are here"),
    }
    match preview {
        Some(preview) => Ok(Some(check_task(environment, preview, described, diagnosis)?)),
        None => Ok(None),
    }
}

fn check_trust(
    environment: &Environment,
    settings: &ProjectSettings,
    preview: Option<&RunPreview>,
    diagnosis: &mut Diagnosis,
) {
    if settings.settings.is_empty() {
        return;
    }
    if environment.trust.trusts(settings) {
        diagnosis.add("trusted", settings.lines().replace("\n  ", "\n").trim_start());
    } else if preview.is_some() {
        diagnosis.add("untrusted", &format!("this task does without them{}", settings.lines()));
    } else if !diagnosis.blockers.iter().any(|blocker| blocker.code == Code::Untrusted) {
        diagnosis.blockers.push(settings.refusal());
    }
}

fn check_task(
    environment: &Environment,
    preview: RunPreview,
    described: Described,
    diagnosis: &mut Diagnosis,
) -> Result<TaskPreview> {
    let settings = &preview.task.settings;
    let artifact_root = preview.source.artifact_root();
    // A setup command may be what installs the other programs.
    if let Some(setup) = &settings.setup {
        environment.host.find(&setup.argv()[0], &artifact_root)?;
    } else {
        for command in settings.checks() {
            environment.host.find(&command.argv()[0], &artifact_root)?;
        }
    }
    if described == Described::Task
        && let Err(error) = require_tests(environment, settings, &preview.source)
    {
        diagnosis.blockers.push(error);
    }
    diagnosis.add("project", &artifact_root.display().to_string());
    diagnosis
        .add("tests", &settings.test.as_ref().map_or("none found".into(), ToString::to_string));
    for (label, items) in
        [("allow", &settings.allow), ("protect", &settings.protect), ("holds", &settings.holds)]
    {
        if !items.is_empty() {
            diagnosis.add(label, &items.join(", "));
        }
    }
    diagnosis.add("supervisor", preview.supervisor.as_str());
    diagnosis.add("routed", &describe_route(&preview.route));
    if preview.route.worker.is_none() {
        diagnosis.blockers.push(preview.route.nobody());
    }
    Ok(TaskPreview {
        artifact_root,
        test: settings.test.clone(),
        supervisor: preview.supervisor,
        route: preview.route,
    })
}
