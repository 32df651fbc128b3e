//! Turns a plan file into everything that a team fixes before it calls a model.

use std::path::{Path, PathBuf};

use countersign_core::budget::Budget;
use countersign_core::registry::Registry;
use countersign_core::task::{Grants, POLICY_FILE, TaskFile};
use countersign_core::{Error, ModelId, Result, RunId, with_traits};
use countersign_files::private_dir;
use countersign_models::read_stored_registry;
use countersign_run::setup::{
    SharedBase, SharedBaseRequest, TeamStores, capture_base, require_tests,
};
use countersign_session::Session;
use countersign_session::input::{read_input, resolve};
use countersign_workspace::Range;
use serde::{Deserialize, Serialize};

use super::inventory::Inventory;
use super::plan::Plan;
use super::plan_gate::{PlanGateRow, PlanTopic, check_against_project};
use super::plan_validation::validate_plan;
use super::verifier_choice::choose_verifier;

const DEFAULT_SLOTS: usize = 4;

/// What `team run` is given.
pub struct TeamRequest {
    /// The path of the plan file.
    pub plan: PathBuf,
    pub registry: Registry,
    /// The folder in which the command was run.
    pub here: PathBuf,
    /// The limits from the command line, which override the plan's.
    pub budget: Budget,
    /// The limits that apply where neither the command line nor the plan sets one.
    pub default_budget: Budget,
    pub grants: Grants,
    pub slots: Option<usize>,
    pub no_sandbox: bool,
    pub no_tests: bool,
}

/// A plan that has passed the plan gate, with its models and its base. The team's ledger stores it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ResolvedPlan {
    pub(super) team: RunId,
    pub(super) plan: Plan,
    #[serde(serialize_with = "with_traits::serialize", deserialize_with = "read_stored_registry")]
    pub(super) registry: Registry,
    pub(super) verifier: ModelId,
    #[serde(rename = "ground")]
    pub(super) shared: SharedBase,
    pub(super) plan_gate: Vec<PlanGateRow>,
}

impl ResolvedPlan {
    /// How many runs may work at once.
    pub(super) fn slot_count(&self) -> usize {
        // Each call to a model file loads it into memory anew.
        let has_model_file = self.registry.models.iter().any(|model| model.adapter.is_model_file());
        self.plan.slots.unwrap_or(if has_model_file { 1 } else { DEFAULT_SLOTS })
    }

    /// The texts of the plan's assumptions that have no check.
    pub(super) fn unverified_assumptions(&self) -> impl Iterator<Item = &str> {
        self.plan_gate
            .iter()
            .filter(|row| row.topic == PlanTopic::Assumption && !row.verified)
            .map(|row| row.text.as_str())
    }
}

/// Reads, redacts and validates a plan file. The path that comes with it is the file's folder.
pub(super) fn read_plan(session: &Session, file: &Path) -> Result<(Plan, PathBuf)> {
    let host = &session.environment.host;
    if !file.exists() && file.to_string_lossy().contains(' ') {
        let hint = "If that is a goal, `countersign team plan GOAL` proposes a plan for it.";
        return Err(Error::invalid(format!("there is no file {file:?}"), hint));
    }
    let (mut plan, folder): (Plan, PathBuf) = read_input(file, &session.environment.limits)?;
    for text in plan.texts_mut() {
        *text = host.secrets.redact(text);
    }
    plan.artifact_root = plan.artifact_root.map(|root| resolve(&root, &folder, host));
    let plan = validate_plan(plan).map_err(|error| error.within(file.display()))?;
    Ok((plan, folder))
}

/// Reads the plan, captures the team's base in `dir`, and puts the plan through the plan gate.
pub(super) fn resolve_plan(
    session: &Session,
    request: TeamRequest,
    inventory: &Inventory,
    team: RunId,
    dir: &Path,
) -> Result<ResolvedPlan> {
    let in_file = |error: Error| error.within(request.plan.display());
    let (mut plan, folder) = read_plan(session, &request.plan)?;
    plan.slots = request.slots.or(plan.slots);
    plan.budget = request.budget.or(plan.budget).or(request.default_budget);

    let base_request = base_request(&plan, &request);
    private_dir(dir)?;
    let shared = capture_base(session, base_request, &request.registry, dir)?;
    if shared.finished.as_ref().is_some_and(|change| change.tree == shared.base.tree) {
        let hint = "Name an earlier `base` under [change], or add a builder.";
        return Err(in_file(Error::invalid("there is no change to verify", hint)));
    }
    warn_of_unused_policy(session, &folder, &shared);
    if !plan.has_own_checks() {
        require_tests(&session.environment, &shared.task.settings, &shared.source)?;
    }

    let stores = TeamStores::open(session, shared.clone(), dir)?;
    let verifier = choose_verifier(&plan, inventory, &shared.task.settings).map_err(in_file)?;
    let plan_gate = check_against_project(&plan, &stores).map_err(in_file)?;
    Ok(ResolvedPlan { team, plan, registry: request.registry, verifier, shared, plan_gate })
}

fn base_request(plan: &Plan, request: &TeamRequest) -> SharedBaseRequest {
    let mut task = TaskFile { sandbox: request.grants.clone(), ..plan.task() };
    if request.no_tests {
        task.no_tests = Some(true);
    }
    let range = plan.change.clone().map(|change| Range {
        base: change.base,
        head: change.head,
        exact: false,
        quick: false,
    });
    SharedBaseRequest {
        task,
        here: request.here.clone(),
        range,
        // The plan file may hold what only a local model is to see.
        left_out: Vec::from_iter(request.plan.canonicalize()),
        no_sandbox: request.no_sandbox,
    }
}

/// Warns if there is a policy file beside the plan, but the project is another folder.
fn warn_of_unused_policy(session: &Session, plan_folder: &Path, shared: &SharedBase) {
    let policy = plan_folder.join(POLICY_FILE);
    let root = shared.source.artifact_root();
    if policy.exists() && plan_folder.canonicalize().is_ok_and(|folder| folder != root) {
        session.environment.warn(format!(
            "{} does not apply, as the project is {}. The plan's `artifact_root` can name another.",
            policy.display(),
            root.display()
        ));
    }
}
