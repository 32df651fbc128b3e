//! `foreman`: examines, promotes and judges the model that watches campaigns.

use std::path::Path;

use countersign_batch::foreman::{Decision, Judgement, Standing, set_up_steps};
use countersign_core::registry::Model;
use countersign_core::{Code, ModelId, Result};

use super::campaign::{caller, choose_foreman, launch};
use super::foreman_summary::{describe_incident, describe_standing};
use crate::args::{BatchRunArgs, ForemanArgs, ForemanCommand, RejectIncidentArgs};
use crate::commands::support::signals::on_interrupt;
use crate::config::Config;
use crate::output::CommandOutput;
use crate::results::batch::{ForemanForgetResult, ForemanResult, ForemanSetupResult, IncidentView};
use crate::words::phrases::shell_quoted;

/// How many of the latest waiting incidents the summary describes.
const MAX_DESCRIBED_INCIDENTS: usize = 30;
/// The actions that are undone when the user rejects them.
const UNDOABLE_ACTIONS: [&str; 3] = ["cancel", "prune", "pause"];

pub(crate) fn execute(config: &Config, args: ForemanArgs) -> Result<CommandOutput> {
    let foremen = config.foremen();
    let id = args.model.as_ref();
    match args.command.unwrap_or(ForemanCommand::Status) {
        ForemanCommand::Status => status(config, &choose_foreman(config, id)?),
        ForemanCommand::Exam { no_sandbox } => {
            let model = choose_foreman(config, id)?;
            on_interrupt(config, || "Its standing is as it was.".into());
            let exam = foremen.examine(&model, no_sandbox)?;
            Ok(show(&model.id, &foremen.standing(&model)?).succeeds_if(exam.passed))
        }
        ForemanCommand::Promote { user } => promote(config, &choose_foreman(config, id)?, user),
        ForemanCommand::Demote => {
            let model = choose_foreman(config, id)?;
            Ok(show(&model.id, &foremen.demote(&model, caller())?))
        }
        ForemanCommand::Approve { incidents } => approve(config, &incidents),
        ForemanCommand::Reject(args) => reject(config, args),
        ForemanCommand::Forget { decision } => {
            foremen.forget(decision, caller())?;
            let summary = "It is out of later exams. Next: countersign foreman exam";
            Ok(CommandOutput::new(&ForemanForgetResult { forgotten: decision }, summary))
        }
        ForemanCommand::Setup { manifest, user } => setup(config, id, manifest.as_deref(), user),
    }
}

fn show(model: &ModelId, standing: &Standing) -> CommandOutput {
    CommandOutput::new(&ForemanResult::new(model, standing), describe_standing(model, standing))
}

fn status(config: &Config, model: &Model) -> Result<CommandOutput> {
    let foremen = config.foremen();
    let standing = foremen.standing(model)?;
    let mut waiting = foremen.incidents()?;
    waiting.retain(|(_, incident)| incident.model == model.id);

    let mut summary = describe_standing(&model.id, &standing);
    for (number, incident) in &waiting[waiting.len().saturating_sub(MAX_DESCRIBED_INCIDENTS)..] {
        summary += &describe_incident(*number, incident);
    }
    if !waiting.is_empty() {
        summary +=
            "\nJudge them with `countersign foreman approve N` or `countersign foreman reject N`.";
    }
    let mut result = ForemanResult::new(&model.id, &standing);
    let incidents = waiting.iter().map(|(number, incident)| IncidentView::new(*number, incident));
    result.incidents = Some(incidents.collect());
    Ok(CommandOutput::new(&result, summary))
}

fn promote(config: &Config, model: &Model, user: Option<String>) -> Result<CommandOutput> {
    let foremen = config.foremen();
    match foremen.promote(model, user, caller()) {
        Ok(standing) => Ok(show(&model.id, &standing)),
        Err(error) if error.code == Code::NotEarned => {
            let standing = foremen.standing(model)?;
            let mut result = ForemanResult::new(&model.id, &standing);
            result.refused = Some(&error);
            Ok(CommandOutput::new(&result, format!("Refused: {error}")).failed())
        }
        Err(error) => Err(error),
    }
}

fn approve(config: &Config, incidents: &[u64]) -> Result<CommandOutput> {
    let mut last_judged = None;
    for number in incidents {
        last_judged = Some(config.foremen().judge(*number, Judgement::Approve, caller())?);
    }
    let (incident, standing) = last_judged.expect("clap requires an incident");
    Ok(show(&incident.model, &standing))
}

fn reject(config: &Config, args: RejectIncidentArgs) -> Result<CommandOutput> {
    let RejectIncidentArgs { incident, instead, job, shard, variant, reason } = args;
    let instead =
        instead.map(|action| Decision { action, reason: String::new(), job, shard, variant });
    let (incident, standing) =
        config.foremen().judge(incident, Judgement::Reject { instead, reason }, caller())?;
    let action = incident.decision.action.as_str();
    let mut summary = String::new();
    if incident.was_carried_out() && UNDOABLE_ACTIONS.contains(&action) {
        summary += &format!(
            "Its {action} is undone, if it still stood. If the runner has left: countersign batch \
             run --dir {}\n",
            shell_quoted(&incident.campaign)
        );
    }
    summary += &describe_standing(&incident.model, &standing);
    Ok(CommandOutput::new(&ForemanResult::new(&incident.model, &standing), summary))
}

fn setup(
    config: &Config,
    id: Option<&ModelId>,
    manifest: Option<&Path>,
    user: String,
) -> Result<CommandOutput> {
    let launch = match manifest {
        Some(manifest) => Some(launch(config, manifest, &BatchRunArgs::default())?),
        None => None,
    };
    let model = choose_foreman(config, id)?;
    let script = set_up_steps(&config.session, &model, &user, launch.as_ref(), &config.here)?;
    let summary = format!("{script}# Then, as yourself: countersign foreman promote --user {user}");
    Ok(CommandOutput::new(&ForemanSetupResult { user, script }, summary))
}
