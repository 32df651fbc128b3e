//! The question that asks a planner for a plan, and how its reply becomes one.

use countersign_core::Result;
use countersign_core::purpose::Purpose;
use countersign_core::reply::{or_default, unreadable};
use countersign_models::Question;
use countersign_models::reply_schema::{Dialect, object, one_of, or_null};
use serde::{Deserialize, Serialize};

use super::plan::{Claim, Plan, Reason, Role, Step, Unclear};
use super::plan_validation::{find_scope_overlap, validate_plan};

/// The question that asks for a plan of steps.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct PlannerQuestion {
    /// What each model can do and how it has done, with no name.
    pub(super) inventory: Vec<String>,
    pub(super) test: Option<String>,
    pub(super) files: Vec<String>,
    pub(super) files_not_listed: usize,
}

impl Question for PlannerQuestion {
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

/// A planner's reply. It has no place for a command or a model, which only the user may name.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Reply {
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
    steps: Vec<ProposedStep>,
}

/// One step in a planner's reply. `expecting` is its name in the error for a malformed one.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, expecting = "struct Proposed")]
struct ProposedStep {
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

impl ProposedStep {
    /// Makes a step of it, with hyphens for the spaces in ids, and no scope unless it builds.
    fn into_step(self) -> Step {
        let hyphenate = |id: &String| id.split_whitespace().collect::<Vec<_>>().join("-");
        Step {
            id: hyphenate(&self.id),
            allow: if self.role == Role::Builder { self.allow } else { Vec::new() },
            role: self.role,
            objective: self.objective,
            after: self.after.iter().map(hyphenate).collect(),
            capabilities: self.capabilities,
            ..Step::default()
        }
    }
}

/// Adds a planner's reply to `given`, which has what the user said. Builders whose scopes may
/// overlap are put one after the other. A plan that the gate would refuse counts as unreadable.
pub(super) fn parse_plan(text: &str, given: &Plan) -> Result<Plan> {
    let reply = PlannerQuestion::parse_reply(text)?;
    let reason = reply.reason.ok_or_else(|| unreadable("the plan states no `reason`"))?;
    let mut plan = Plan {
        why: reply.why,
        reason: Some(reason),
        criteria: claims(reply.criteria),
        assumptions: claims(reply.assumptions),
        risks: claims(reply.risks),
        migration: reply.migration,
        rollback: reply.rollback,
        unclear: reply.unclear,
        steps: reply.steps.into_iter().map(ProposedStep::into_step).collect(),
        ..given.clone()
    };
    if plan.builders().count() == 0 || plan.criteria.is_empty() {
        return Err(unreadable("the plan needs a builder and a criterion"));
    }
    // With no reason for a team, everything is checked but the overlap of scopes.
    require_valid(Plan { reason: Some(Reason::None), ..plan.clone() })?;
    while let Some(overlap) = find_scope_overlap(&plan) {
        let first = plan.steps[overlap.first].id.clone();
        plan.steps[overlap.second].after.push(first);
    }
    require_valid(plan.clone())?;
    Ok(plan)
}

fn require_valid(plan: Plan) -> Result<()> {
    validate_plan(plan).map_err(|error| unreadable(error.message))?;
    Ok(())
}

fn claims(texts: Vec<String>) -> Vec<Claim> {
    texts.into_iter().filter(|text| !text.trim().is_empty()).map(Claim::Plain).collect()
}
