//! What `doctor` finds out about each model, and which of that would stop a run.

use countersign_core::registry::Model;
use countersign_core::{Code, Error, Result};
use countersign_models::Readiness;
use countersign_models::adapter::Credential;
use countersign_run::exam::exam_status;
use countersign_sandbox::Sandbox;
use countersign_session::Session;

use crate::results::setup::{ModelReadiness, TaskPreview};

pub(super) fn of_model(
    session: &Session,
    sandbox: Sandbox,
    model: &Model,
) -> Result<ModelReadiness> {
    let caller = session.caller(&session.environment.host, sandbox);
    let Readiness { problem, credential, advice, version } = if model.available == Some(false) {
        Readiness { problem: Some("the registry says so".into()), ..Readiness::default() }
    } else {
        caller.readiness(model)
    };
    let lacks_credential = credential == Some(Credential::None);
    Ok(ModelReadiness {
        exam: exam_status(session, model)?,
        id: model.id.clone(),
        family: model.family.clone(),
        available: problem.is_none(),
        ready: problem.is_none() && !lacks_credential,
        problem,
        recipient: caller.recipient(model),
        version,
        credential,
        advice: lacks_credential.then_some(advice),
    })
}

pub(super) fn describe(model: &ModelReadiness) -> String {
    if let Some(problem) = &model.problem {
        return format!("{}: unavailable: {problem}", model.id);
    }
    let mut text = format!("{}: {}", model.id, model.recipient);
    if let Some(version) = &model.version {
        text += &format!("; {version}");
    }
    text += match model.credential {
        Some(Credential::Login) => "; with your login",
        Some(Credential::Key) => "; with a key",
        Some(Credential::None) => "; but no login or key was found",
        Some(Credential::NotNeeded) | None => "",
    };
    text
}

/// A blocker for each model that a run could call and that has no credential. Routing passes over a
/// model that is unavailable, so such a model blocks only if `task` needs it or no model is ready.
pub(super) fn blockers(models: &[ModelReadiness], task: Option<&TaskPreview>) -> Vec<Error> {
    let mut blockers = Vec::new();
    let none_is_ready = !models.iter().any(|model| model.ready);
    for model in models.iter().filter(|model| !model.ready) {
        let is_needed = match task {
            Some(task) => {
                task.supervisor == model.id || task.route.worker.as_ref() == Some(&model.id)
            }
            None => model.available || none_is_ready,
        };
        if !is_needed {
            continue;
        }
        let id = &model.id;
        blockers.push(match (&model.advice, &model.problem) {
            (Some(advice), _) => {
                Error::new(Code::Authentication, format!("{id} has no login or key"), advice)
            }
            (None, problem) => {
                let message =
                    format!("{id} is unavailable: {}", problem.as_deref().unwrap_or_default());
                Error::new(Code::ModelUnavailable, message, "Mend that, or use another model.")
            }
        });
    }
    blockers
}
