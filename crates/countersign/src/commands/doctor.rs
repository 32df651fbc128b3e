//! `doctor`: what a run would find, without starting one.

use std::path::Path;

use countersign_core::registry::Model;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, Result};
use countersign_models::{Credential, Readiness};
use countersign_run::setup::{nearest_settings, policy_in, preview_run, require_tests};
use countersign_sandbox::Sandbox;
use countersign_session::Session;
use serde_json::{Value, json};

use super::start::request;
use super::trial;
use crate::args::Start;
use crate::config::Config;
use crate::output::Outcome;
use crate::progress::routed;
use crate::summary::indented;

pub(super) fn doctor(config: &Config, args: Start) -> Result<Outcome> {
    let session = &config.session;
    let has_task = args.task.is_some() || args.objective.is_some();
    let names_models = args.worker.is_some() || args.supervisor.is_some();
    let mut request = request(config, args)?;
    session.environment.host.find("git", Path::new("/"))?;
    let (mut lines, mut blockers) = (Vec::new(), Vec::new());
    let mut add =
        |label: &str, text: &str| lines.push(format!("{label:>10}  {}", indented(text, 12)));

    add("graph", "every path to PASS has the gates and the audit, and every loop has a bound");
    add("key", &format!("{}, from the {}", session.keys.key().id(), name(&session.keys.source())));
    let surveyed = if request.no_sandbox {
        Ok((Sandbox::None, Vec::new()))
    } else {
        Sandbox::survey(&session.environment.host)
    };
    let (mut containment, mut sandbox) = (json!(null), Sandbox::None);
    match surveyed
        .and_then(|(found, passed_over)| Ok((found, describe(session, found, &passed_over)?)))
    {
        Ok((found, (facts, text))) => {
            add("sandbox", &text);
            (containment, sandbox) = (facts, found);
        }
        Err(error) if error.code == Code::InvalidInput => return Err(error),
        Err(error) => blockers.push(error),
    }
    let mut models = Vec::new();
    for model in &request.registry.models {
        let (facts, text) = examine(session, sandbox, model);
        add("model", &text);
        models.push(facts);
    }
    if let Some((command, dir)) = &config.notify {
        session
            .environment
            .host
            .find(&command.argv()[0], dir)
            .map_err(|error| error.within("`notify`"))?;
        add("notify", &command.to_string());
    }
    let mut preview = json!(null);
    if !has_task {
        request.task.objective = Some("-".to_owned());
    }
    let environment = &session.environment;
    let project = request.task.artifact_root.as_ref().unwrap_or(&config.here);
    let settings = nearest_settings(environment, project, None, &request.registry);
    let mut found = None;
    if has_task || names_models {
        match preview_run(session, request) {
            Err(error) if error.code == Code::Untrusted => blockers.push(error),
            preview => found = Some(preview?),
        }
    } else {
        policy_in(environment, &config.here, &request.registry)?;
    }
    // A folder that is no project has no settings.
    if let Ok(settings) = settings
        && !settings.settings.is_empty()
    {
        if environment.trust.trusts(&settings) {
            add("trusted", settings.lines().replace("\n  ", "\n").trim_start());
        } else if found.is_some() {
            add("untrusted", &format!("this task does without them{}", settings.lines()));
        } else if !blockers.iter().any(|blocker| blocker.code == Code::Untrusted) {
            blockers.push(settings.refusal());
        }
    }
    if let Some(found) = found {
        // A setup command may be what installs the others.
        let terms = &found.task.terms;
        for command in terms.setup.iter().chain(terms.checks().filter(|_| terms.setup.is_none())) {
            session.environment.host.find(&command.argv()[0], &found.source.artifact_root())?;
        }
        if has_task {
            blockers.extend(require_tests(&session.environment, terms, &found.source).err());
        }
        add("project", &found.source.artifact_root().display().to_string());
        add(
            "tests",
            &found.task.terms.test.as_ref().map_or("none found".to_owned(), ToString::to_string),
        );
        for (label, items) in
            [("allow", &terms.allow), ("protect", &terms.protect), ("holds", &terms.holds)]
        {
            if !items.is_empty() {
                add(label, &items.join(", "));
            }
        }
        add("supervisor", found.supervisor.as_str());
        add("routed", &routed(&found.route));
        blockers.extend(found.route.worker.is_none().then(|| found.route.nobody()));
        preview = json!({"artifact_root": found.source.artifact_root(), "test": found.task.terms.test, "supervisor": found.supervisor, "route": found.route});
    }
    if models.is_empty() {
        add(
            "model",
            "none yet: run `countersign setup`, or name two with --worker and --supervisor",
        );
    }
    blockers.iter().for_each(|blocker| add("blocked", &format!("{blocker}\n{}", blocker.hint)));
    let result = json!({
        "status": if blockers.is_empty() { "READY" } else { "BLOCKED" },
        "run_dir": null,
        "next": if models.is_empty() { vec!["setup"] } else { vec!["run", "init"] },
        "blockers": blockers,
        "sandbox": containment,
        "key": {"id": session.keys.key().id(), "source": session.keys.source()},
        "models": models,
        "task": preview,
    });
    Ok(Outcome::new(blockers.is_empty(), &result, lines.join("\n")))
}

fn describe(
    session: &Session,
    sandbox: Sandbox,
    passed_over: &[String],
) -> Result<(Value, String)> {
    let (containment, enforced) = (sandbox.containment(), trial::run(session, sandbox)?);
    let mut lines = vec![name(&containment.backend)];
    lines.extend(passed_over.iter().map(|why| format!("not {why}")));
    for (label, stopped) in [("tried, and stopped", true), ("tried, and NOT stopped", false)] {
        let attempts = list(
            enforced
                .iter()
                .filter(|(_, it)| **it == stopped)
                .map(|(what, _)| what.replace('_', " ")),
            10,
        );
        lines.extend((!attempts.is_empty()).then(|| format!("{label}: {attempts}")));
    }
    if sandbox != Sandbox::None && enforced.values().any(|stopped| !stopped) {
        return Err(Error::new(
            Code::NoSandbox,
            lines.join("\n"),
            "Try another back end, with COUNTERSIGN_SANDBOX.",
        ));
    }
    lines.extend(containment.gaps.iter().map(|gap| format!("left open: {gap}")));
    lines.extend(
        (!sandbox.has_loopback()).then(|| "tests get no loopback of their own here".to_owned()),
    );
    let facts = json!({"backend": containment.backend, "gaps": containment.gaps, "enforced": enforced, "passed_over": passed_over});
    Ok((facts, lines.join("\n")))
}

fn examine(session: &Session, sandbox: Sandbox, model: &Model) -> (Value, String) {
    let caller = session.caller(&session.environment.host, sandbox);
    let Readiness { problem, credential, version } = match model.available {
        Some(false) => Readiness {
            problem: Some("the registry says so".to_owned()),
            credential: None,
            version: None,
        },
        _ => caller.readiness(model),
    };
    let recipient = caller.recipient(model);
    let signed_in = credential.map(|found| match found {
        Credential::Login => "with your login",
        Credential::Key => "with a key",
        Credential::None => "but no login or key was found",
    });
    let text = match &problem {
        Some(why) => format!("unavailable: {why}"),
        None => [Some(recipient.as_str()), version.as_deref(), signed_in]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("; "),
    };
    let facts = json!({
    "id": model.id, "family": model.family, "available": problem.is_none(), "problem": problem,
    "ready": problem.is_none() && credential != Some(Credential::None),
    "recipient": recipient, "version": version, "credential": credential,
    });
    (facts, format!("{}: {text}", model.id))
}
