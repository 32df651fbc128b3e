//! Chooses the supervisor and the worker of a run. `docs/run.md` describes the order of preference.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exam::ExamStatus;
use crate::identity::{Identity, share_family};
use crate::registry::{Model, Registry, Role};
use crate::{Code, Error, ModelId, Result};

/// A worker's attempts in earlier runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    pub passed: u32,
    pub attempts: u32,
}

impl Record {
    /// The pass rate with one pass and one failure added, so that a newcomer stands at a half.
    pub fn score(self) -> f64 {
        f64::from(self.passed + 1) / f64::from(self.attempts + 2)
    }
}

/// What was found out about the models just now.
#[derive(Debug, Default)]
pub struct Facts {
    /// Why each model that cannot be reached cannot be.
    pub unavailable: BTreeMap<ModelId, String>,
    pub records: BTreeMap<ModelId, Record>,
    pub exams: BTreeMap<ModelId, ExamStatus>,
}

impl Facts {
    /// A number that is lower for a model that audits better.
    pub fn auditor_rank(&self, model: &Model) -> i32 {
        self.exams.get(&model.id).cloned().unwrap_or_default().rank()
    }

    pub fn has_failed_exam(&self, model: &Model) -> bool {
        self.exams.get(&model.id).is_some_and(ExamStatus::has_failed)
    }
}

/// All that the choice of a supervisor or a worker depends on.
pub struct Request<'a> {
    pub registry: &'a Registry,
    pub capabilities: &'a [String],
    /// The supervisor must be able to look at images.
    pub needs_vision: bool,
    /// The worker that the user named. No other is routed until that one is excluded.
    pub named: Option<&'a ModelId>,
    /// The model that solves the task too. Neither it nor its family works, and it does not supervise.
    pub rival: Option<&'a Model>,
    pub excluded: &'a BTreeMap<ModelId, String>,
    pub facts: &'a Facts,
}

/// The choice of a worker, with the reasons for and against every model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub worker: Option<ModelId>,
    /// Those who qualify, best first, then the others.
    pub candidates: Vec<Candidate>,
}

/// One model that was considered as the worker.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    pub id: ModelId,
    pub standing: Standing,
    pub reason: String,
}

/// Whether a candidate may work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Qualified,
    /// Qualifies in every other way, so trying later could help.
    Unavailable,
    Unqualified,
}

impl Route {
    /// The blocker for a route that found nobody.
    pub fn nobody(&self) -> Error {
        let reasons = self.candidates.iter().map(|each| format!("{}: {}", each.id, each.reason));
        Error::new(
            Code::NoWorker,
            format!("no worker qualifies ({})", reasons.collect::<Vec<_>>().join("; ")),
            "Make another model available, or name one with --worker in a new run.",
        )
    }
}

impl Request<'_> {
    /// Ranks the workers. `identity` is the supervisor's, with whatever its receipts have revealed.
    pub fn route(&self, supervisor: &Model, identity: &Identity) -> Route {
        let mut qualified = Vec::new();
        let mut others = Vec::new();
        for model in &self.registry.models {
            let (standing, reason) = if let Some(why) = self.objection(model, supervisor, identity)
            {
                (Standing::Unqualified, why)
            } else if let Some(why) = self.unavailable(model) {
                (Standing::Unavailable, why)
            } else {
                qualified.push(model);
                continue;
            };
            others.push(Candidate { id: model.id.clone(), standing, reason });
        }
        // The sort is stable, so the registry's order breaks ties.
        qualified.sort_by(|a, b| self.rank(a, b, supervisor));
        let worker = qualified.first().map(|model| model.id.clone());
        let qualified = qualified.into_iter().map(|model| Candidate {
            id: model.id.clone(),
            standing: Standing::Qualified,
            reason: self.merits(model, supervisor),
        });
        Route { worker, candidates: qualified.chain(others).collect() }
    }

    /// Picks the supervisor: the one named, or else the best auditor that leaves the best worker.
    pub fn pin(&self, named: Option<&ModelId>) -> Result<&Model> {
        match named {
            Some(id) => self.named_supervisor(id),
            None => self.best_supervisor(),
        }
    }

    fn named_supervisor(&self, id: &ModelId) -> Result<&Model> {
        let model = self.registry.get(id)?;
        if !model.has_role(Role::Supervisor) {
            let hint = "Name another supervisor, or add the role in the registry.";
            return Err(Error::invalid(format!("`{id}` has no `supervisor` role"), hint));
        }
        if self.is_rival(model) {
            let message =
                format!("`{id}` and the rival are one model, and a supervisor never works");
            return Err(Error::new(Code::SameModel, message, "Name a third model as the rival."));
        }
        if let Some(why) = self.no_vision_reason(model) {
            let hint = "Name a supervisor that has vision, or look yourself: --supervisor manual.";
            return Err(Error::invalid(format!("`{id}` cannot supervise images: {why}"), hint));
        }
        if let Some(why) = self.unavailable(model) {
            return Err(Error::new(
                Code::ModelUnavailable,
                format!("the supervisor `{id}` is {why}"),
                "Fix that or name another; `countersign doctor` checks every model.",
            ));
        }
        Ok(model)
    }

    fn best_supervisor(&self) -> Result<&Model> {
        let able = self.registry.models.iter().filter(|model| {
            model.has_role(Role::Supervisor)
                && self.unavailable(model).is_none()
                && self.no_vision_reason(model).is_none()
                && self.named != Some(&model.id)
                && !self.is_rival(model)
        });
        let best = able.min_by_key(|supervisor| {
            let worker = self.route(supervisor, &Identity::of(supervisor)).worker;
            let worker = worker.and_then(|id| self.registry.get(&id).ok());
            let family = worker.map(|worker| family_rank(worker, supervisor));
            (
                worker.is_none(),
                supervisor.is_manual(),
                self.facts.has_failed_exam(supervisor),
                family,
                self.facts.auditor_rank(supervisor),
                supervisor.has_role(Role::Worker),
            )
        });
        best.ok_or_else(|| {
            let absent = self.registry.models.iter().filter_map(|model| {
                let unavailable = self.facts.unavailable.get(&model.id).map(String::as_str);
                Some(format!("; {}: {}", model.id, unavailable.or(self.no_vision_reason(model))?))
            });
            Error::new(
                Code::ModelUnavailable,
                format!("no model is available to supervise{}", absent.collect::<String>()),
                "Name two, as in `--worker claude --supervisor codex`, or run `countersign setup`.",
            )
        })
    }

    fn is_rival(&self, model: &Model) -> bool {
        self.rival.is_some_and(|rival| Identity::of(rival).same_as(&Identity::of(model)).is_some())
    }

    fn no_vision_reason(&self, model: &Model) -> Option<&'static str> {
        if self.needs_vision { model.no_vision_reason() } else { None }
    }

    /// The reason why `model` may not work under this supervisor, if there is one.
    fn objection(&self, model: &Model, supervisor: &Model, identity: &Identity) -> Option<String> {
        let own = Identity::of(model);
        let lacks = |needed: &&String| !model.has_capability(needed);
        let mut twins = self.excluded.keys().filter_map(|id| self.registry.get(id).ok());
        if model.id == supervisor.id {
            Some("it is the supervisor".to_owned())
        } else if let Some(why) = self.excluded.get(&model.id) {
            Some(format!("excluded, as {why}"))
        } else if self.is_rival(model) {
            Some("it is the rival".to_owned())
        } else if self.rival.is_some_and(|rival| share_family(model, rival) == Some(true)) {
            Some("it is of the rival's family, and would make the same mistakes".to_owned())
        } else if !model.has_role(Role::Worker) {
            Some("it has no `worker` role".to_owned())
        } else if let Some(needed) = self.capabilities.iter().find(lacks) {
            Some(format!("it lacks the capability `{needed}`"))
        } else if let Some(why) = own.same_as(identity) {
            Some(format!("it is the same model as the supervisor: {why}"))
        } else if let Some(twin) = twins.find(|twin| own.same_as(&Identity::of(twin)).is_some()) {
            Some(format!("it is the same model as the excluded `{}`", twin.id))
        } else {
            let named = self.named.filter(|id| **id != model.id && !self.excluded.contains_key(id));
            named.map(|id| format!("`{id}` was named as the worker"))
        }
    }

    fn unavailable(&self, model: &Model) -> Option<String> {
        if model.available == Some(false) {
            return Some("unavailable: the registry says so".to_owned());
        }
        self.facts.unavailable.get(&model.id).map(|why| format!("unavailable: {why}"))
    }

    fn record(&self, model: &Model) -> Record {
        self.facts.records.get(&model.id).copied().unwrap_or_default()
    }

    /// Orders two qualified workers, the better one first.
    fn rank(&self, a: &Model, b: &Model, supervisor: &Model) -> Ordering {
        let price = |model: &Model| model.cost.map_or(f64::INFINITY, |c| c.input + c.output);
        (a.is_manual().cmp(&b.is_manual()))
            .then(family_rank(a, supervisor).cmp(&family_rank(b, supervisor)))
            .then(self.record(b).score().total_cmp(&self.record(a).score()))
            .then(price(a).total_cmp(&price(b)))
    }

    /// The facts that decided the rank of a qualified worker, in words.
    fn merits(&self, model: &Model, supervisor: &Model) -> String {
        let mut merits = Vec::new();
        if self.named == Some(&model.id) {
            merits.push("named as the worker".to_owned());
        }
        let family = match share_family(model, supervisor) {
            Some(false) => "another family than the supervisor's",
            Some(true) => "the supervisor's family",
            None => "family unknown",
        };
        merits.push(family.to_owned());
        if let Some(past) = self.facts.records.get(&model.id) {
            merits.push(format!("passed {} of {} earlier attempts", past.passed, past.attempts));
        }
        if let Some(cost) = model.cost {
            merits.push(format!("${} in, ${} out a million tokens", cost.input, cost.output));
        }
        merits.join(", ")
    }
}

/// Ranks a worker of another family than the supervisor's first, and one of the same family last.
fn family_rank(worker: &Model, supervisor: &Model) -> u8 {
    match share_family(worker, supervisor) {
        Some(false) => 0,
        None => 1,
        Some(true) => 2,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[derive(Default)]
    struct Case {
        named: Option<ModelId>,
        excluded: BTreeMap<ModelId, String>,
        facts: Facts,
    }

    fn id(name: &str) -> ModelId {
        name.parse().unwrap()
    }

    /// Pins `s` from among `models`, and gives the workers who qualify, best first.
    fn check(models: Value, case: &Case) -> Vec<String> {
        let mut models = models.as_array().unwrap().clone();
        models
            .push(json!({"id": "s", "family": "z", "roles": ["supervisor"], "underlying": "big"}));
        for model in &mut models {
            model["adapter"] = json!({"kind": "command", "model": model["id"]});
        }
        let registry = serde_json::from_value(json!({"models": models})).unwrap();
        let request = Request {
            needs_vision: false,
            registry: &registry,
            capabilities: &["code".to_owned()],
            named: case.named.as_ref(),
            rival: None,
            excluded: &case.excluded,
            facts: &case.facts,
        };
        let supervisor = request.pin(Some(&id("s"))).unwrap();
        let route = request.route(supervisor, &Identity::of(supervisor));
        let qualified = route.candidates.iter().filter(|c| c.standing == Standing::Qualified);
        let order: Vec<_> = qualified.map(|candidate| candidate.id.to_string()).collect();
        assert_eq!(route.worker.map(|id| id.to_string()).as_ref(), order.first());
        order
    }

    #[test]
    fn role_capability_availability_and_identity_disqualify() {
        let models = json!([
            {"id": "role", "roles": ["supervisor"]},
            {"id": "skill", "capabilities": ["vision"]},
            {"id": "off", "available": false},
            {"id": "down"},
            {"id": "alias", "underlying": "Big"},
            {"id": "kin", "family": "z"},
        ]);
        let mut case = Case::default();
        case.facts.unavailable.insert(id("down"), "not installed".into());
        assert_eq!(check(models, &case), ["kin"]);
    }

    #[test]
    fn family_then_record_then_cost_then_registry_order() {
        let cost = |dollars: u32| json!({"input": dollars, "output": dollars});
        let models = json!([
            {"id": "kin", "family": "z", "cost": cost(0)},
            {"id": "unknown", "cost": cost(0)},
            {"id": "unpriced", "family": "a"},
            {"id": "dear", "family": "a", "cost": cost(9)},
            {"id": "first", "family": "a", "cost": cost(1)},
            {"id": "also", "family": "a", "cost": cost(1)},
            {"id": "proven", "family": "a", "cost": cost(99)},
        ]);
        let mut case = Case::default();
        case.facts.records.insert(id("proven"), Record { passed: 3, attempts: 4 });
        case.facts.records.insert(id("kin"), Record { passed: 9, attempts: 9 });
        let order = ["proven", "first", "also", "dear", "unpriced", "unknown", "kin"];
        assert_eq!(check(models, &case), order);
    }

    #[test]
    fn a_named_worker_is_not_swapped_until_it_is_excluded() {
        let models = json!([
            {"id": "other"}, {"id": "w", "underlying": "m"}, {"id": "twin", "underlying": "m"},
        ]);
        let mut case = Case { named: Some(id("w")), ..Case::default() };
        assert_eq!(check(models.clone(), &case), ["w"]);
        case.facts.unavailable.insert(id("w"), "not installed".into());
        assert!(check(models.clone(), &case).is_empty());
        case.excluded.insert(id("w"), "it failed".into());
        assert_eq!(check(models, &case), ["other"]);
    }
}
