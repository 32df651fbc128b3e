//! Turns a plan file into what a team goes by.

use std::path::{Path, PathBuf};

use countersign_core::registry::Registry;
use countersign_core::task::{POLICY_FILE, TaskFile};
use countersign_core::team::Maker;
use countersign_core::with_traits;
use countersign_core::{Error, ModelId, Result, RunId};
use countersign_files::private_dir;
use countersign_models::read_stored_registry;
use countersign_run::setup::{
    SharedBase, SharedBaseRequest, TeamStores, capture_base, require_tests,
};
use countersign_session::Session;
use countersign_session::input::{read_input, resolve};
use countersign_workspace::Range;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::fit::{self, Row};
use super::plan::Plan;
use super::record::Event;
use super::threads::Slots;
use super::{Inventory, Request, Team};

const SLOTS: usize = 4;
const AMENDABLE: &str = "steps reason why owner prohibited assumptions risks migration rollback \
    local_only unclear slots max_step_retries max_repairs budget overhead";

/// All that is settled before a model is called.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ResolvedPlan {
    pub(super) team: RunId,
    pub(super) plan: Plan,
    #[serde(serialize_with = "with_traits::serialize", deserialize_with = "read_stored_registry")]
    pub(super) registry: Registry,
    pub(super) verifier: ModelId,
    pub(super) ground: SharedBase,
    pub(super) plan_gate: Vec<Row>,
}

impl ResolvedPlan {
    pub(super) fn slots(&self) -> Slots {
        // Each call to such a model loads it into memory anew.
        let has_model_file = self.registry.models.iter().any(|model| model.adapter.is_model_file());
        Slots::new(self.plan.slots.unwrap_or(if has_model_file { 1 } else { SLOTS }))
    }
}

/// Gives the file's folder too.
fn read_plan(session: &Session, file: &Path) -> Result<(Plan, PathBuf)> {
    let (host, limits) = (&session.environment.host, &session.environment.limits);
    if !file.exists() && file.to_string_lossy().contains(' ') {
        let hint = "If that is a goal, `countersign team plan GOAL` proposes a plan for it.";
        return Err(Error::invalid(format!("there is no file {file:?}"), hint));
    }
    let (mut plan, folder): (Plan, PathBuf) = read_input(file, limits)?;
    plan.texts_mut().for_each(|text| *text = host.secrets.redact(text));
    plan.artifact_root = plan.artifact_root.map(|root| resolve(&root, &folder, host));
    Ok((plan.settled().map_err(|error| error.within(file.display()))?, folder))
}

pub(super) fn resolve_plan(
    session: &Session,
    request: Request,
    inventory: &Inventory,
    team: RunId,
    dir: &Path,
) -> Result<ResolvedPlan> {
    let Request {
        plan: file,
        registry,
        here,
        budgets: [given, default],
        grants,
        slots,
        no_sandbox,
        no_tests,
    } = request;
    let (mut plan, folder) = read_plan(session, &file)?;
    let within = |error: Error| error.within(file.display());
    (plan.slots, plan.budget) = (slots.or(plan.slots), given.or(plan.budget).or(default));
    let request = SharedBaseRequest {
        task: TaskFile { sandbox: grants, no_tests: no_tests.then_some(true), ..plan.task() },
        here,
        range: plan.change.clone().map(|it| Range {
            base: it.base,
            head: it.head,
            exact: false,
            quick: false,
        }),
        // It may hold what only a local model is to see.
        left_out: Vec::from_iter(file.canonicalize()),
        no_sandbox,
    };
    private_dir(dir)?;
    let ground = capture_base(session, request, &registry, dir)?;
    if ground.finished.as_ref().is_some_and(|change| change.tree == ground.base.tree) {
        return Err(within(Error::invalid(
            "there is no change to verify",
            "Name an earlier `base` under [change], or add a builder.",
        )));
    }
    let (policy, root) = (folder.join(POLICY_FILE), ground.source.artifact_root());
    if policy.exists() && folder.canonicalize().is_ok_and(|folder| folder != root) {
        session.environment.warn(format!(
            "{} does not apply, as the project is {}. The plan's `artifact_root` can name another.",
            policy.display(),
            root.display()
        ));
    }
    let has_own_checks = plan.builders().any(|step| step.checks().next().is_some())
        || plan.criteria.iter().chain(&plan.risks).any(|claim| claim.check().is_some());
    if !has_own_checks {
        require_tests(&session.environment, &ground.task.terms, &ground.source)?;
    }
    let stores = TeamStores::open(session, ground.clone(), dir)?;
    let (verifier, plan_gate) = pass_gate(&plan, &registry, inventory, &stores).map_err(within)?;
    Ok(ResolvedPlan { team, plan, registry, verifier, ground, plan_gate })
}

/// Gives the verifier too.
fn pass_gate(
    plan: &Plan,
    registry: &Registry,
    inventory: &Inventory,
    stores: &TeamStores,
) -> Result<(ModelId, Vec<Row>)> {
    let author = |id| Ok(Maker { model: registry.get(id)?.clone(), served: Vec::new() });
    let authors: Vec<_> =
        plan.change.iter().flat_map(|it| &it.authors).map(author).collect::<Result<_>>()?;
    let verifier = inventory.pin(plan, &authors, stores.ground.task.terms.images.is_some())?;
    Ok((verifier, fit::examine(plan, stores)?))
}

/// The plan without what an amendment may change. The ground was laid by the rest.
fn fixed(plan: &Plan) -> Value {
    let mut keys = json!(plan);
    keys["criteria"] = json!(plan.task().criteria);
    for key in AMENDABLE.split_whitespace() {
        keys[key].take();
    }
    keys
}

impl Team<'_> {
    /// Puts the plan in `file` in the place of the team's. A step that is the same stays done.
    pub fn amend(&mut self, file: &Path) -> Result<()> {
        if self.passed().is_some() {
            let hint = "Start another with `countersign team run`.";
            return Err(Error::invalid("this team has passed, and its plan is final", hint));
        }
        let ((mut plan, _), old) = (read_plan(self.session, file)?, &self.charter.plan);
        let within = |error: Error| error.within(file.display());
        let (before, after) = (fixed(old), fixed(&plan));
        let mut keys = before.as_object().into_iter().flat_map(Map::keys);
        if let Some(key) = keys.find(|key| before[key] != after[key]) {
            let message = format!("`{key}` cannot change once a team has begun");
            let hint = "Put it back, or start another team with `countersign team run`.";
            return Err(within(Error::invalid(message, hint)));
        }
        if plan.budget.or(old.budget) != old.budget {
            let text =
                "The team keeps its budget. --max-cost, --max-tokens and --max-time change it.";
            self.session.environment.warn(text.into());
        }
        (plan.slots, plan.budget) = (plan.slots.or(old.slots), old.budget);
        let pinned = Plan { supervisor: Some(self.charter.verifier.clone()), ..plan.clone() };
        let (_, plan_gate) =
            pass_gate(&pinned, &self.charter.registry, &self.inventory, &self.stores)
                .map_err(within)?;
        if json!(plan) != json!(old) {
            if let Some(step) = self.unsettled_step() {
                let message = format!("what `{step}` has answered is not settled yet");
                return Err(Error::invalid(
                    message,
                    "Run `countersign team resume` without --plan first.",
                ));
            }
            let charter = ResolvedPlan { plan, plan_gate, ..self.charter.clone() };
            self.record(Event::Amended(Box::new(charter.clone())))?;
            (self.slots, self.charter) = (charter.slots(), charter);
        }
        Ok(())
    }
}
