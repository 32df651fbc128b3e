//! `doctor`: what a run would find, without starting one.

use std::path::Path;

use countersign_core::Result;
use countersign_core::text::name;
use countersign_sandbox::Sandbox;
use serde_json::json;

use super::start::request;
use crate::args::Start;
use crate::config::Config;
use crate::output::Outcome;
use crate::progress::routed;
use crate::summary::indented;

pub(super) fn doctor(config: &Config, args: Start) -> Result<Outcome> {
    let context = &config.context;
    let has_task = args.task.is_some() || args.objective.is_some();
    let names_models = args.worker.is_some() || args.supervisor.is_some();
    let mut request = request(config, args)?;
    context.machine.host.find("git", Path::new("/"))?;
    let (mut lines, mut blockers) = (Vec::new(), Vec::new());
    let mut add =
        |label: &str, text: &str| lines.push(format!("{label:>10}  {}", indented(text, 12)));

    add("graph", "every path to PASS has the gates and the audit, and every loop has a bound");
    add("key", &format!("{}, from the {}", context.keys.key().id(), name(&context.keys.source())));
    let sandbox = if request.no_sandbox { Ok(Sandbox::None) } else { Sandbox::detect() };
    let lacks_namespaces = matches!(sandbox, Ok(Sandbox::Landlock { namespaces: false, .. }));
    let containment = sandbox.map(Sandbox::containment).map_err(|error| blockers.push(error)).ok();
    if let Some(containment) = &containment {
        let gaps: String =
            containment.gaps.iter().map(|gap| format!("\nleft open: {gap}")).collect();
        let lack =
            "\nnamespaces are forbidden here, so tests get no loopback, /dev/shm or terminals";
        add(
            "sandbox",
            &(name(&containment.backend) + &gaps + if lacks_namespaces { lack } else { "" }),
        );
    }
    let mut models = Vec::new();
    for model in &request.registry.models {
        let switched_off =
            (model.available == Some(false)).then(|| "the registry says so".to_owned());
        let (problem, recipient) = (
            switched_off.or_else(|| context.models().obstacle(model)),
            context.models().recipient(model),
        );
        add(
            "model",
            &format!(
                "{}: {}",
                model.id,
                problem.as_ref().map_or(recipient.clone(), |why| format!("unavailable: {why}"))
            ),
        );
        models.push(json!({"id": model.id, "family": model.family, "available": problem.is_none(), "problem": problem, "recipient": recipient}));
    }

    let mut preview = json!(null);
    if !has_task {
        request.task.objective = Some("-".to_owned());
    }
    if has_task || names_models {
        let found = context.preview(request)?;
        // A setup command may be what installs the others.
        let terms = &found.task.terms;
        for command in terms.setup.iter().chain(terms.checks().filter(|_| terms.setup.is_none())) {
            context.machine.host.find(&command.argv()[0], &found.source.artifact_root())?;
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
    } else {
        context.machine.check_policy(&config.here, &request.registry)?;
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
        "key": {"id": context.keys.key().id(), "source": context.keys.source()},
        "models": models,
        "task": preview,
    });
    Ok(Outcome::new(blockers.is_empty(), &result, lines.join("\n")))
}
