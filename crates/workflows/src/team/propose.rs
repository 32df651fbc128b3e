//! `team plan`: a planner proposes a plan file, and nothing is built.

use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::packet::shallowest;
use countersign_core::registry::{Model, Registry};
use countersign_core::task::TaskFile;
use countersign_core::text::{document, list, name};
use countersign_core::{Code, Error, ModelId, Result};
use countersign_ledger::RecordKind;
use countersign_models::{CallRequest, Packet};
use countersign_run::setup::resolve_task_here;
use countersign_session::calls::ModelSandbox;
use countersign_session::records::{create_record, record_call};
use countersign_session::{Session, new_id};

use super::inventory::{Inventory, Member, ModelNeeds};
use super::plan::{Plan, Reason};
use super::planner_question::{PlannerQuestion, parse_plan};
use super::record::{TeamEvent, TeamState};

const MAX_LISTED_FILES: usize = 200;

/// What `team plan` is given.
pub struct ProposalRequest {
    pub goal: String,
    /// The model to ask. Without one, the cheapest able supervisor is asked.
    pub planner: Option<ModelId>,
    pub test: Option<CommandLine>,
    pub local_only: bool,
    pub registry: Registry,
    /// The folder in which the command was run.
    pub here: PathBuf,
    pub no_sandbox: bool,
}

/// A plan that a planner has proposed.
pub struct Proposal {
    pub plan: Plan,
    /// The folder of the record that holds the planner's receipts.
    pub dir: PathBuf,
}

/// Asks a planner for a plan, and records the calls.
pub fn propose(session: &Session, request: ProposalRequest) -> Result<Proposal> {
    let environment = &session.environment;
    let inventory = Inventory::load(session, &request.registry);
    let planner = choose_planner(&inventory, &request)?;
    let goal = environment.host.secrets.redact(&request.goal);
    if goal.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the goal is empty", "Say what is to be done."));
    }
    let given = Plan {
        goal: goal.clone(),
        test: request.test.clone(),
        local_only: request.local_only,
        ..Plan::default()
    };
    let task = TaskFile {
        objective: Some(goal.clone()),
        test: request.test.clone(),
        ..TaskFile::default()
    };
    let (task, source) =
        resolve_task_here(environment, task, &request.here, &request.registry, &[])?;

    let hidden = [std::slice::from_ref(&source.root), &task.settings.held_out].concat();
    let model_sandbox = ModelSandbox::new(environment, &hidden, request.no_sandbox)?;
    let dirs = model_sandbox.project(session, &source, &task.settings.held_out)?;
    let in_project = dirs.files.iter().filter_map(|file| file.strip_prefix(&source.prefix).ok());
    let (files, files_not_listed) = shallowest(in_project, MAX_LISTED_FILES);
    let question = PlannerQuestion {
        inventory: describe_usable_models(&inventory, &request),
        test: task.settings.test.as_ref().map(ToString::to_string),
        files,
        files_not_listed,
    };

    let id = new_id()?;
    let first = TeamEvent::TeamProposed { goal: goal.clone() };
    let mut record = create_record::<TeamState>(session, RecordKind::Team, &id, &first)?;
    let dir = record.dir().to_owned();
    let packet = Packet::new(&id, &goal, &question);
    let answer = model_sandbox.ask(
        session,
        CallRequest::new(planner, &packet, &dirs),
        &session.retry_policy,
        |text| parse_plan(text, &given),
        |result| record_call(&mut record, session, "the plan", result, TeamEvent::Called).map(drop),
    );
    let no_usable_plan = |error: Error| {
        let hint = format!(
            "Try again, name another --planner, or write the plan yourself. The replies are in {}.",
            dir.display()
        );
        Error { hint, ..error.within(format!("`{}` gave no usable plan", planner.id)) }
    };
    let plan = answer.map_err(|failure| failure.explain(no_usable_plan))?;
    Ok(Proposal { plan, dir })
}

/// The model to ask. A planner that the user has named is never replaced by another.
fn choose_planner<'a>(inventory: &'a Inventory, request: &ProposalRequest) -> Result<&'a Model> {
    let mut needs = ModelNeeds { is_local: request.local_only, ..ModelNeeds::default() };
    if let Some(named) = &request.planner {
        request.registry.get(named)?;
        for other in request.registry.models.iter().filter(|model| model.id != *named) {
            needs.excluded.insert(other.id.clone(), format!("`{named}` was named"));
        }
    }
    Ok(inventory.planners(&needs)?[0])
}

fn describe_usable_models(inventory: &Inventory, request: &ProposalRequest) -> Vec<String> {
    inventory
        .members
        .iter()
        .filter(|member| member.unavailable.is_none() && (!request.local_only || member.is_local()))
        .map(Member::in_words)
        .collect()
}

impl Proposal {
    /// The text of a plan file in TOML.
    pub fn to_toml(&self) -> Result<String> {
        let head = "# A model proposed this plan. Read it, edit it, and start it with `countersign team run`.";
        let body = toml::to_string_pretty(&self.stated_keys()?).map_err(unwritable)?;
        Ok(format!("{head}\n{body}"))
    }

    /// The text of a plan file in JSON.
    pub fn to_json(&self) -> Result<String> {
        Ok(document(&self.stated_keys()?))
    }

    /// The plan without the keys that say nothing, so that the file is short enough to read.
    fn stated_keys(&self) -> Result<toml::Value> {
        let mut value = toml::Value::try_from(&self.plan).map_err(unwritable)?;
        prune(&mut value);
        Ok(value)
    }

    /// The planner's decision and a line for each step, for the terminal.
    pub fn in_words(&self) -> String {
        let decision = match self.plan.reason() {
            Reason::None => "No team is needed: one worker and one verifier will do.".to_owned(),
            reason => format!("A team, for the reason `{}`.", name(&reason)),
        };
        let mut text = format!("{decision} {}", self.plan.why.as_deref().unwrap_or_default());
        for step in &self.plan.steps {
            let mut details = name(&step.role);
            if !step.allow.is_empty() {
                details += &format!("; writes {}", list(&step.allow, 9));
            }
            if !step.after.is_empty() {
                details += &format!("; after {}", list(&step.after, 9));
            }
            text += &format!("\n  {} ({details}): {}", step.id, step.objective);
        }
        text
    }
}

fn unwritable(error: toml::ser::Error) -> Error {
    Error::invalid(error.to_string(), "Write the plan yourself.")
}

/// Removes each `false`, empty list and empty table in `value`, and returns whether to keep it.
fn prune(value: &mut toml::Value) -> bool {
    match value {
        toml::Value::Table(table) => {
            table.retain(|_, value| prune(value));
            !table.is_empty()
        }
        toml::Value::Array(items) => {
            items.retain_mut(prune);
            !items.is_empty()
        }
        other => other.as_bool() != Some(false),
    }
}
