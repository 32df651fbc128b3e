//! What the user's models can do, and which of them gets a step.

use std::collections::BTreeMap;

use countersign_core::adapter::Tools;
use countersign_core::identity::{Identity, share_family};
use countersign_core::registry::{Model, Price, Privacy, Registry, Role};
use countersign_core::routing::{self, Facts, Record, Standing};
use countersign_core::team::Maker;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, ModelId, Result};
use countersign_run::setup::facts_with_records;
use countersign_session::Session;
use schemars::JsonSchema;
use serde::Serialize;

use super::plan::Plan;

#[derive(Clone, Serialize, JsonSchema)]
pub struct Member {
    pub id: ModelId,
    pub roles: Vec<Role>,
    /// `None` for all.
    pub capabilities: Option<Vec<String>>,
    pub tools: &'static str,
    /// `None` where it cannot be told, which counts as external.
    pub privacy: Option<Privacy>,
    pub unavailable: Option<String>,
    pub record: Record,
    pub cost: Option<Price>,
}

impl Member {
    /// With no name, so that nobody chooses by one.
    pub fn in_words(&self) -> String {
        let Record { passed, attempts } = self.record;
        let parts = [
            Some(list(self.roles.iter().map(name), 2)),
            Some(self.capabilities.as_ref().map_or("any capability".into(), |all| list(all, 20))),
            Some(self.tools.to_owned()),
            Some(self.privacy.map_or("privacy unknown".into(), |class| name(&class))),
            Some(format!("passed {passed} of {attempts} attempts")),
            self.cost.map(|it| format!("${} in, ${} out a million tokens", it.input, it.output)),
            self.unavailable.as_ref().map(|why| format!("unavailable: {why}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }
}

pub struct Inventory {
    pub members: Vec<Member>,
    registry: Registry,
    facts: Facts,
}

/// What a step asks of whoever takes it.
#[derive(Clone, Default)]
pub(super) struct Need {
    pub(super) capabilities: Vec<String>,
    pub(super) is_local: bool,
    pub(super) needs_vision: bool,
    /// Who gets it, if it can.
    pub(super) first_choice: Option<ModelId>,
    /// Who cannot, and why.
    pub(super) barred: BTreeMap<ModelId, String>,
}

impl Inventory {
    pub fn take(session: &Session, registry: &Registry) -> Self {
        let facts = facts_with_records(session, registry);
        let members = registry.models.iter().map(|model| {
            let by_hand = model.is_manual().then(|| "a team has no manual step".to_owned());
            let switched_off =
                (model.available == Some(false)).then(|| "the registry says so".into());
            Member {
                id: model.id.clone(),
                roles: [Role::Worker, Role::Supervisor]
                    .into_iter()
                    .filter(|it| model.has_role(*it))
                    .collect(),
                capabilities: model.capabilities.clone(),
                tools: match model.adapter.traits.map(|traits| traits.tools) {
                    Some(Tools::Own) => "its own tools and a shell",
                    Some(Tools::Editor) => "no tools but our editor",
                    Some(Tools::None) | None => "its own program, with no shell",
                },
                privacy: session.models().privacy(model),
                unavailable: by_hand.or(switched_off).or(facts.unavailable.get(&model.id).cloned()),
                record: facts.records.get(&model.id).copied().unwrap_or_default(),
                cost: model.cost,
            }
        });
        Self { members: members.collect(), registry: registry.clone(), facts }
    }

    pub(super) fn is_local(&self, id: &ModelId) -> bool {
        self.members.iter().any(|it| it.id == *id && it.privacy == Some(Privacy::Local))
    }

    /// Those who meet `need`, and why each of the others does not.
    fn sift(&self, role: Role, need: &Need) -> (Vec<&Model>, Vec<String>) {
        let (mut able, mut reasons) = (Vec::new(), Vec::new());
        for (model, member) in self.registry.models.iter().zip(&self.members) {
            let lacks =
                |it: &&String| model.capabilities.as_ref().is_some_and(|all| !all.contains(it));
            let is_outside = need.is_local && member.privacy != Some(Privacy::Local);
            let objections = [
                (!model.has_role(role)).then(|| format!("it has no `{}` role", name(&role))),
                is_outside.then(|| "it is not known to be local".to_owned()),
                need.capabilities
                    .iter()
                    .find(lacks)
                    .map(|it| format!("it lacks the capability `{it}`")),
                model.no_vision_reason().filter(|_| need.needs_vision).map(str::to_owned),
                need.barred.get(&model.id).cloned(),
                member.unavailable.as_ref().map(|why| format!("unavailable: {why}")),
            ];
            match objections.into_iter().flatten().next() {
                Some(why) => reasons.push(format!("{}: {why}", model.id)),
                None => able.push(model),
            }
        }
        (able, reasons)
    }

    /// The workers for `supervisor`, in the order in which a run would route them.
    pub(super) fn builders(&self, need: &Need, supervisor: &Model) -> Result<Vec<&Model>> {
        let (able, mut reasons) = self.sift(Role::Worker, need);
        let registry = &Registry { models: able.into_iter().cloned().collect() };
        let route =
            self.routing(registry, &BTreeMap::new()).route(supervisor, &Identity::of(supervisor));
        let mut ranked = Vec::new();
        for candidate in route.candidates {
            match candidate.standing {
                Standing::Qualified => ranked.push(self.registry.get(&candidate.id)?),
                _ => reasons.push(format!("{}: {}", candidate.id, candidate.reason)),
            }
        }
        chosen(ranked, need, "build", &reasons)
    }

    /// Who can check the work of `makers`: another family first, then the cheaper.
    pub(super) fn checkers(&self, need: &Need, makers: &[Maker]) -> Result<Vec<&Model>> {
        self.supervisors("check", need, makers)
    }

    /// The models that can propose a plan, the best first.
    pub(super) fn planners(&self, need: &Need) -> Result<Vec<&Model>> {
        self.supervisors("plan", need, &[])
    }

    /// Ranks the supervisors that are none of `makers`. `task` is the verb for the error if there
    /// is none.
    fn supervisors(&self, task: &str, need: &Need, makers: &[Maker]) -> Result<Vec<&Model>> {
        let (mut able, mut reasons) = self.sift(Role::Supervisor, need);
        able.retain(|model| {
            let maker =
                makers.iter().find(|it| it.identity().same_as(&Identity::of(model)).is_some());
            reasons.extend(
                maker.map(|it| format!("{}: it is the builder `{}`", model.id, it.model.id)),
            );
            maker.is_none()
        });
        let kin = |model: &Model| {
            makers.iter().filter(|it| share_family(&it.model, model) != Some(false)).count()
        };
        let price = |model: &Model| model.cost.map_or(f64::INFINITY, |it| it.input + it.output);
        able.sort_by(|a, b| kin(a).cmp(&kin(b)).then(price(a).total_cmp(&price(b))));
        chosen(able, need, task, &reasons)
    }

    fn routing<'a>(
        &'a self,
        registry: &'a Registry,
        excluded: &'a BTreeMap<ModelId, String>,
    ) -> routing::Request<'a> {
        let (capabilities, facts) = (&[], &self.facts);
        routing::Request {
            registry,
            capabilities,
            needs_vision: false,
            named: None,
            excluded,
            facts,
        }
    }

    /// Refuses a model that the plan names for what it can never do, and picks the verifier.
    pub(super) fn pin(
        &self,
        plan: &Plan,
        authors: &[Maker],
        needs_vision: bool,
    ) -> Result<ModelId> {
        let mut makers = authors.to_vec();
        for id in plan.builders().flat_map(|step| step.models()) {
            makers.push(Maker { model: self.registry.get(id)?.clone(), served: Vec::new() });
        }
        for step in &plan.steps {
            let (capabilities, is_local) = (step.capabilities.clone(), plan.is_local(step));
            let (need, checked) = (
                Need { capabilities, is_local, ..Need::default() },
                (!step.builds()).then_some(&makers[..]),
            );
            step.models()
                .try_for_each(|id| self.admit(id, &need, checked))
                .map_err(|error| error.within(format!("step `{}`", step.id)))?;
        }
        let need = Need { is_local: plan.has_local_part(), needs_vision, ..Need::default() };
        if let Some(id) = &plan.supervisor {
            self.admit(id, &need, Some(&makers)).map_err(|error| error.within("the verifier"))?;
            return Ok(id.clone());
        }
        // It never builds, so take the one that leaves a builder for the most steps.
        let reviews =
            |model: &Model| plan.steps.iter().any(|step| step.models().any(|id| *id == model.id));
        let idle = |model: &Model| {
            let needs = plan.builders().map(|step| Need {
                capabilities: step.capabilities.clone(),
                is_local: plan.is_local(step),
                ..Need::default()
            });
            let solo = plan.steps.is_empty().then(|| need.clone());
            needs.chain(solo).filter(|need| self.builders(need, model).is_err()).count()
        };
        let able = self.checkers(&need, &makers)?.into_iter();
        let best =
            able.min_by_key(|model| (idle(model), reviews(model), model.has_role(Role::Worker)));
        best.map(|model| model.id.clone()).ok_or_else(|| nobody("check", &need, &[]))
    }

    /// `checked` are the makers of the work, if it is to check and not to build.
    fn admit(&self, id: &ModelId, need: &Need, checked: Option<&[Maker]>) -> Result<()> {
        let model = self.registry.get(id).map_err(|error| Error {
            hint: format!("{} Name such a model with --with, to authorise it.", error.hint),
            ..error
        })?;
        // One that is only away is replaced, or waited for.
        let member = self.members.iter().find(|it| it.id == *id).map(|it| Member {
            unavailable: it.unavailable.clone().filter(|_| model.is_manual()),
            ..it.clone()
        });
        let registry = Registry { models: vec![model.clone()] };
        let alone = Self { members: Vec::from_iter(member), registry, facts: Facts::default() };
        let admitted = match checked {
            Some(makers) => alone.checkers(need, makers),
            None => {
                let (able, reasons) = alone.sift(Role::Worker, need);
                chosen(able, need, "build", &reasons)
            }
        };
        admitted.map(drop).map_err(|error| Error { code: Code::InvalidInput, ..error })
    }
}

/// Never empty.
fn chosen<'a>(
    mut ranked: Vec<&'a Model>,
    need: &Need,
    task: &str,
    reasons: &[String],
) -> Result<Vec<&'a Model>> {
    ranked.sort_by_key(|model| Some(&model.id) != need.first_choice.as_ref());
    if ranked.is_empty() { Err(nobody(task, need, reasons)) } else { Ok(ranked) }
}

fn nobody(task: &str, need: &Need, reasons: &[String]) -> Error {
    let hint = match need.is_local {
        true => {
            "Local-only work takes local models. A registry entry says so with privacy = \"local\"."
        }
        false => "A team takes two models or more. `countersign team inventory` shows yours.",
    };
    let reasons =
        if reasons.is_empty() { "there is no registry".into() } else { reasons.join("; ") };
    Error::new(Code::ModelUnavailable, format!("no model can {task} ({reasons})"), hint)
}
