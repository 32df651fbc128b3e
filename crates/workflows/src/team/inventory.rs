//! What the user's models can do, and how they rank for a given kind of work.

use std::collections::BTreeMap;

use countersign_core::adapter::Tools;
use countersign_core::identity::{Identity, share_family};
use countersign_core::registry::{Model, Price, Privacy, Registry, Role};
use countersign_core::routing::{self, Facts, Record, Standing};
use countersign_core::team::ServedModel;
use countersign_core::text::{list, name};
use countersign_core::{Code, Error, ModelId, Result};
use countersign_run::setup::facts_with_records;
use countersign_session::Session;
use schemars::JsonSchema;
use serde::Serialize;

/// One model, as `team inventory` shows it.
#[derive(Clone, Serialize, JsonSchema)]
pub struct Member {
    pub id: ModelId,
    pub roles: Vec<Role>,
    /// A model that lists no capabilities is taken to have them all.
    pub capabilities: Option<Vec<String>>,
    pub tools: &'static str,
    /// A model whose privacy is not known counts as external.
    pub privacy: Option<Privacy>,
    /// Why the model cannot be used now.
    pub unavailable: Option<String>,
    /// How the model has done as a worker.
    pub record: Record,
    pub cost: Option<Price>,
}

impl Member {
    fn of(session: &Session, model: &Model, facts: &Facts) -> Self {
        let unavailable = if model.is_manual() {
            Some("a team has no manual step".to_owned())
        } else if model.available == Some(false) {
            Some("the registry says so".to_owned())
        } else {
            facts.unavailable.get(&model.id).cloned()
        };
        let tools = match model.adapter.traits.map(|traits| traits.tools) {
            Some(Tools::Own) => "its own tools and a shell",
            Some(Tools::Editor) => "no tools but our editor",
            Some(Tools::None) | None => "its own program, with no shell",
        };
        let all_roles = [Role::Worker, Role::Supervisor];
        Self {
            id: model.id.clone(),
            roles: all_roles.into_iter().filter(|role| model.has_role(*role)).collect(),
            capabilities: model.capabilities.clone(),
            tools,
            privacy: session.models().privacy(model),
            unavailable,
            record: facts.records.get(&model.id).copied().unwrap_or_default(),
            cost: model.cost,
        }
    }

    pub(super) fn is_local(&self) -> bool {
        self.privacy == Some(Privacy::Local)
    }

    /// Describes the model without its name, so that a planner cannot choose by one.
    pub fn in_words(&self) -> String {
        let Record { passed, attempts } = self.record;
        let mut parts = vec![
            list(self.roles.iter().map(name), 2),
            self.capabilities.as_ref().map_or("any capability".into(), |all| list(all, 20)),
            self.tools.to_owned(),
            self.privacy.map_or("privacy unknown".into(), |class| name(&class)),
            format!("passed {passed} of {attempts} attempts"),
        ];
        if let Some(price) = self.cost {
            parts.push(format!("${} in, ${} out a million tokens", price.input, price.output));
        }
        if let Some(why) = &self.unavailable {
            parts.push(format!("unavailable: {why}"));
        }
        parts.join("; ")
    }
}

/// What a step asks of the model that takes it.
#[derive(Clone, Default)]
pub(super) struct ModelNeeds {
    pub(super) capabilities: Vec<String>,
    pub(super) is_local: bool,
    pub(super) needs_vision: bool,
    /// The model that gets the step if it is able.
    pub(super) first_choice: Option<ModelId>,
    /// Whether the plan names the first choice, so that another model takes its place only if it
    /// is away.
    pub(super) is_named: bool,
    /// The models that may not take the step, each with the reason.
    pub(super) excluded: BTreeMap<ModelId, String>,
}

/// The models that a team may use.
pub struct Inventory {
    /// A member for each model of the registry, in the same order.
    pub members: Vec<Member>,
    registry: Registry,
    pub(super) facts: Facts,
}

impl Inventory {
    /// Finds out which models of `registry` are available, and how they have done in earlier runs.
    pub fn load(session: &Session, registry: &Registry) -> Self {
        let facts = facts_with_records(session, registry);
        let members = registry.models.iter().map(|model| Member::of(session, model, &facts));
        Self { members: members.collect(), registry: registry.clone(), facts }
    }

    pub(super) fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(super) fn member(&self, id: &ModelId) -> Option<&Member> {
        self.members.iter().find(|member| member.id == *id)
    }

    pub(super) fn is_local(&self, id: &ModelId) -> bool {
        self.member(id).is_some_and(Member::is_local)
    }

    /// The workers for `supervisor`, in the order in which a run would route them.
    pub(super) fn builders(&self, needs: &ModelNeeds, supervisor: &Model) -> Result<Vec<&Model>> {
        let Shortlist { able, mut refusals } = self.shortlist(Role::Worker, needs);
        let request = routing::Request {
            registry: &Registry { models: able.into_iter().cloned().collect() },
            capabilities: &[],
            needs_vision: false,
            named: None,
            rival: None,
            excluded: &BTreeMap::new(),
            facts: &self.facts,
        };
        let mut able = Vec::new();
        for candidate in request.route(supervisor, &Identity::of(supervisor)).candidates {
            match candidate.standing {
                Standing::Qualified => able.push(self.registry.get(&candidate.id)?),
                _ => refusals.push(format!("{}: {}", candidate.id, candidate.reason)),
            }
        }
        Shortlist { able, refusals }.into_ranking("build", needs)
    }

    /// The models that can check the work of `makers`: another family first, then the better
    /// auditor, then the cheaper. One that has failed its exam comes last.
    pub(super) fn checkers(
        &self,
        needs: &ModelNeeds,
        makers: &[ServedModel],
    ) -> Result<Vec<&Model>> {
        self.supervisors(needs, makers).into_ranking("check", needs)
    }

    /// The models that can propose a plan, the cheaper first.
    pub(super) fn planners(&self, needs: &ModelNeeds) -> Result<Vec<&Model>> {
        self.supervisors(needs, &[]).into_ranking("plan", needs)
    }

    /// Refuses a model that a plan names as a builder, if it can never meet `needs`.
    pub(super) fn require_builder(&self, id: &ModelId, needs: &ModelNeeds) -> Result<()> {
        let alone = self.only(id)?;
        let shortlist = alone.shortlist(Role::Worker, needs);
        shortlist.into_ranking("build", needs).map_err(as_invalid_input)?;
        Ok(())
    }

    /// Refuses a model that a plan names to check the work of `makers`, if it never can.
    pub(super) fn require_checker(
        &self,
        id: &ModelId,
        needs: &ModelNeeds,
        makers: &[ServedModel],
    ) -> Result<()> {
        self.only(id)?.checkers(needs, makers).map_err(as_invalid_input)?;
        Ok(())
    }

    /// An inventory of the model `id` alone, which counts as available unless it is manual. A model
    /// that is only away is no fault of the plan: it is replaced, or waited for.
    fn only(&self, id: &ModelId) -> Result<Self> {
        let model = self.registry.get(id).map_err(|error| Error {
            hint: format!("{} Name such a model with --with, to authorise it.", error.hint),
            ..error
        })?;
        let mut member = self.member(id).cloned();
        if !model.is_manual()
            && let Some(member) = &mut member
        {
            member.unavailable = None;
        }
        Ok(Self {
            members: Vec::from_iter(member),
            registry: Registry { models: vec![model.clone()] },
            facts: Facts::default(),
        })
    }

    /// The supervisors that are none of `makers`, in order of preference.
    fn supervisors(&self, needs: &ModelNeeds, makers: &[ServedModel]) -> Shortlist<'_> {
        let Shortlist { able: supervisors, mut refusals } = self.shortlist(Role::Supervisor, needs);
        let mut able = Vec::new();
        for model in supervisors {
            let identity = Identity::of(model);
            match makers.iter().find(|maker| maker.identity().same_as(&identity).is_some()) {
                Some(maker) => {
                    refusals.push(format!("{}: it is the builder `{}`", model.id, maker.model.id));
                }
                None => able.push(model),
            }
        }
        // A maker of unknown family counts as related.
        let related = |model: &Model| {
            makers.iter().filter(|maker| share_family(&maker.model, model) != Some(false)).count()
        };
        let price =
            |model: &Model| model.cost.map_or(f64::INFINITY, |cost| cost.input + cost.output);
        let merit = |model: &Model| {
            (self.facts.has_failed_exam(model), related(model), self.facts.auditor_rank(model))
        };
        able.sort_by(|a, b| merit(a).cmp(&merit(b)).then(price(a).total_cmp(&price(b))));
        Shortlist { able, refusals }
    }

    fn shortlist(&self, role: Role, needs: &ModelNeeds) -> Shortlist<'_> {
        let mut shortlist = Shortlist { able: Vec::new(), refusals: Vec::new() };
        for (model, member) in self.registry.models.iter().zip(&self.members) {
            match why_unable(model, member, role, needs) {
                Some(why) => shortlist.refusals.push(format!("{}: {why}", model.id)),
                None => shortlist.able.push(model),
            }
        }
        shortlist
    }
}

/// The models that can take some work, and a line for each of the others that says why it cannot.
struct Shortlist<'a> {
    able: Vec<&'a Model>,
    refusals: Vec<String>,
}

impl<'a> Shortlist<'a> {
    /// The able models with the first choice in front. If there is none, the error says that no
    /// model can `verb`.
    fn into_ranking(mut self, verb: &str, needs: &ModelNeeds) -> Result<Vec<&'a Model>> {
        if !self.able.is_empty() {
            self.able.sort_by_key(|model| Some(&model.id) != needs.first_choice.as_ref());
            return Ok(self.able);
        }
        let hint = if needs.is_local {
            "Local-only work takes local models. A registry entry says so with privacy = \"local\"."
        } else {
            "A team takes two models or more. `countersign team inventory` shows yours."
        };
        let reasons = if self.refusals.is_empty() {
            "there is no registry".to_owned()
        } else {
            self.refusals.join("; ")
        };
        Err(Error::new(Code::ModelUnavailable, format!("no model can {verb} ({reasons})"), hint))
    }
}

/// The first reason why `model` cannot take `role` with these needs.
fn why_unable(model: &Model, member: &Member, role: Role, needs: &ModelNeeds) -> Option<String> {
    if !model.has_role(role) {
        return Some(format!("it has no `{}` role", name(&role)));
    }
    if needs.is_local && !member.is_local() {
        return Some("it is not known to be local".to_owned());
    }
    if let Some(capabilities) = &model.capabilities
        && let Some(missing) = needs.capabilities.iter().find(|need| !capabilities.contains(need))
    {
        return Some(format!("it lacks the capability `{missing}`"));
    }
    if needs.needs_vision
        && let Some(why) = model.no_vision_reason()
    {
        return Some(why.to_owned());
    }
    if let Some(why) = needs.excluded.get(&model.id) {
        return Some(why.clone());
    }
    member.unavailable.as_ref().map(|why| format!("unavailable: {why}"))
}

fn as_invalid_input(error: Error) -> Error {
    Error { code: Code::InvalidInput, ..error }
}
