//! `team plan`: a planner proposes a plan file, and nothing is built.

use std::path::PathBuf;

use countersign_core::command::CommandLine;
use countersign_core::packet::{Purpose, or_default, shallowest};
use countersign_core::registry::{Model, Registry};
use countersign_core::reply::unreadable;
use countersign_core::task::TaskFile;
use countersign_core::text::{document, list, name};
use countersign_core::{Code, Error, ModelId, Result};
use countersign_ledger::RecordKind;
use countersign_models::reply_schema::{Dialect, object, one_of, or_null};
use countersign_models::{CallRequest, Packet, Question};
use countersign_run::setup::resolve_task_here;
use countersign_session::calls::ModelSandbox;
use countersign_session::records::{create_record, record_call};
use countersign_session::{Session, new_id};
use serde::{Deserialize, Serialize};

use super::Inventory;
use super::inventory::Need;
use super::plan::{Claim, Plan, Reason, Role, Step, Unclear};
use super::record::{Event, TeamState};

const MAX_LISTED_FILES: usize = 200;

pub struct Brief {
    pub goal: String,
    pub planner: Option<ModelId>,
    pub test: Option<CommandLine>,
    pub local_only: bool,
    pub registry: Registry,
    pub here: PathBuf,
    pub no_sandbox: bool,
}

pub struct Proposal {
    pub plan: Plan,
    /// With the planner's receipts.
    pub dir: PathBuf,
}

/// The question that asks for a plan of steps.
#[derive(Debug, Clone, PartialEq, Serialize)]
struct ProposeBody {
    /// What each model can do and how it has done, with no name.
    inventory: Vec<String>,
    test: Option<String>,
    files: Vec<String>,
    files_not_listed: usize,
}

impl Question for ProposeBody {
    type Reply = Reply;
    const PURPOSE: Purpose = Purpose::new("propose");
    const REPLY_KEY: &'static str = "steps";
    const PROMPT: &'static str = include_str!("../../prompts/propose.md");

    fn reply_schema(&self, dialect: Dialect) -> serde_json::Value {
        let texts = |min| dialect.list(dialect.text(160), min, 3);
        let step = object([
            ("id", dialect.text(20)),
            ("role", one_of(["builder", "reviewer", "breaker"])),
            ("objective", dialect.text(240)),
            ("allow", texts(0)),
            ("after", texts(0)),
            ("capabilities", dialect.list(dialect.text(20), 0, 0)),
        ]);
        object([
            ("why", dialect.text(240)),
            ("reason", one_of(["none", "review", "separable", "specialist", "dispute"])),
            ("criteria", texts(1)),
            ("assumptions", texts(0)),
            ("risks", texts(0)),
            ("migration", or_null(dialect.text(160))),
            ("rollback", or_null(dialect.text(160))),
            ("unclear", dialect.list(one_of(["cost", "privacy", "authority"]), 0, 3)),
            ("steps", dialect.list(step, 1, 4)),
        ])
    }
}

/// A planner can set no command and name no model: those are for the user.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Reply {
    why: Option<String>,
    reason: Option<Reason>,
    #[serde(deserialize_with = "or_default")]
    criteria: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    assumptions: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    risks: Vec<String>,
    migration: Option<String>,
    rollback: Option<String>,
    #[serde(deserialize_with = "or_default")]
    unclear: Vec<Unclear>,
    steps: Vec<Proposed>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Proposed {
    id: String,
    role: Role,
    objective: String,
    #[serde(deserialize_with = "or_default")]
    allow: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    after: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    capabilities: Vec<String>,
}

/// Builders whose scopes may overlap are put in order.
fn read_plan(text: &str, given: &Plan) -> Result<Plan> {
    let reply = ProposeBody::parse_reply(text)?;
    let claims = |texts: Vec<String>| {
        texts.into_iter().filter(|it| !it.trim().is_empty()).map(Claim::Plain).collect()
    };
    let as_id = |id: &String| id.split_whitespace().collect::<Vec<_>>().join("-");
    let steps = reply.steps.into_iter().map(|it| Step {
        id: as_id(&it.id),
        allow: if it.role == Role::Builder { it.allow } else { Vec::new() },
        role: it.role,
        objective: it.objective,
        after: it.after.iter().map(as_id).collect(),
        capabilities: it.capabilities,
        ..Step::default()
    });
    let mut plan = Plan {
        why: reply.why,
        reason: Some(reply.reason.ok_or_else(|| unreadable("the plan states no `reason`"))?),
        criteria: claims(reply.criteria),
        assumptions: claims(reply.assumptions),
        risks: claims(reply.risks),
        migration: reply.migration,
        rollback: reply.rollback,
        unclear: reply.unclear,
        steps: steps.collect(),
        ..given.clone()
    };
    if plan.builders().count() == 0 || plan.criteria.is_empty() {
        return Err(unreadable("the plan needs a builder and a criterion"));
    }
    // With no reason, all of it is checked but for the scopes.
    Plan { reason: Some(Reason::None), ..plan.clone() }
        .settled()
        .map_err(|error| unreadable(error.message))?;
    while let Some([first, second]) = plan.clash().map(|clash| clash.steps) {
        let id = plan.steps[first].id.clone();
        plan.steps[second].after.push(id);
    }
    plan.clone().settled().map(|_| plan).map_err(|error| unreadable(error.message))
}

fn choose<'a>(inventory: &'a Inventory, brief: &Brief) -> Result<&'a Model> {
    let mut need = Need { is_local: brief.local_only, ..Need::default() };
    if let Some(named) = &brief.planner {
        brief.registry.get(named)?;
        let others = brief.registry.models.iter().filter(|it| it.id != *named);
        need.barred = others.map(|it| (it.id.clone(), format!("`{named}` was named"))).collect();
    }
    Ok(inventory.planners(&need)?[0])
}

pub fn propose(session: &Session, brief: Brief) -> Result<Proposal> {
    let (environment, inventory) =
        (&session.environment, Inventory::take(session, &brief.registry));
    let (planner, goal) =
        (choose(&inventory, &brief)?, environment.host.secrets.redact(&brief.goal));
    if goal.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the goal is empty", "Say what is to be done."));
    }
    let task =
        TaskFile { objective: Some(goal.clone()), test: brief.test.clone(), ..TaskFile::default() };
    let (task, source) = resolve_task_here(environment, task, &brief.here, &brief.registry, &[])?;
    let hidden = [std::slice::from_ref(&source.root), &task.terms.held_out].concat();
    let model_sandbox = ModelSandbox::new(environment, &hidden, brief.no_sandbox)?;
    let place = model_sandbox.project(session, &source, &task.terms.held_out)?;
    let files = place.files.iter().filter_map(|it| it.strip_prefix(&source.prefix).ok());
    let (files, files_not_listed) = shallowest(files, MAX_LISTED_FILES);
    let usable = inventory
        .members
        .iter()
        .filter(|it| it.unavailable.is_none() && (!brief.local_only || inventory.is_local(&it.id)));
    let body = ProposeBody {
        inventory: usable.map(|member| member.in_words()).collect(),
        test: task.terms.test.as_ref().map(ToString::to_string),
        files_not_listed,
        files,
    };
    let id = new_id()?;
    let mut book = create_record::<TeamState>(
        session,
        RecordKind::Team,
        &id,
        &Event::TeamProposed { goal: goal.clone() },
    )?;
    let packet = Packet::new(&id, &goal, &body);
    let given =
        Plan { goal, test: brief.test.clone(), local_only: brief.local_only, ..Plan::default() };
    let plan = model_sandbox.ask(
        session,
        CallRequest::new(planner, &packet, &place),
        &session.retry_policy,
        |text| read_plan(text, &given),
        |exchange| record_call(&mut book, session, "the plan", exchange, Event::Called).map(drop),
    );
    let plan = plan.map_err(|failure| {
        failure.explain(|error| {
        let hint = format!(
            "Try again, name another --planner, or write the plan yourself. The replies are in {}.",
            book.dir().display()
        );
        Error { hint, ..error.within(format!("`{}` gave no usable plan", planner.id)) }
    })
    })?;
    Ok(Proposal { plan, dir: book.dir().to_owned() })
}

/// Takes out what says nothing.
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

impl Proposal {
    /// The plan's file.
    pub fn text(&self, as_json: bool) -> Result<String> {
        let unwritable =
            |error: toml::ser::Error| Error::invalid(error.to_string(), "Write the plan yourself.");
        let mut value = toml::Value::try_from(&self.plan).map_err(unwritable)?;
        prune(&mut value);
        if as_json {
            return Ok(document(&value));
        }
        let head = "# A model proposed this plan. Read it, edit it, and start it with `countersign team run`.";
        Ok(format!("{head}\n{}", toml::to_string_pretty(&value).map_err(unwritable)?))
    }

    pub fn in_words(&self) -> String {
        let plan = &self.plan;
        let decision = match plan.reason() {
            Reason::None => "No team is needed: one worker and one verifier will do.".to_owned(),
            reason => format!("A team, for the reason `{}`.", name(&reason)),
        };
        let steps = plan.steps.iter().map(|step| {
            let part = |label, items: &[String]| {
                if items.is_empty() {
                    String::new()
                } else {
                    format!("; {label} {}", list(items, 9))
                }
            };
            let role = name(&step.role);
            format!(
                "\n  {} ({role}{}{}): {}",
                step.id,
                part("writes", &step.allow),
                part("after", &step.after),
                step.objective
            )
        });
        format!(
            "{decision} {}{}",
            plan.why.as_deref().unwrap_or_default(),
            steps.collect::<String>()
        )
    }
}
