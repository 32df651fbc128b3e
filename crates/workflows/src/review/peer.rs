//! Fixes the one peer and the one route of a review, before anything is sent.

use countersign_core::adapter::AdapterConfig;
use countersign_core::identity::{Identity, share_family};
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::{Error, ModelId, Result};
use countersign_models::{Caller, PeerRoute, find_model};
use countersign_sandbox::Host;
use serde::{Deserialize, Serialize};

const OVERRIDE: &str = "CROSS_MODEL_MODEL_OVERRIDE";
const OVERRIDE_TARGET: &str = "CROSS_MODEL_MODEL_OVERRIDE_TARGET";
const FIXED_ROUTE: &str = "CROSS_MODEL_FIXED_ROUTE";
const ALLOWLIST: &str = "CROSS_MODEL_PEERS";

#[derive(Clone, Serialize, Deserialize)]
pub struct Peer {
    pub target: String,
    pub route: String,
    /// Who else gets the document on the way.
    pub intermediaries: Vec<String>,
    pub recipient: String,
    /// With the model and the effort that every lens asks for.
    pub model: Model,
    /// Asked for only after `model` was seen to be unavailable.
    pub model_override: Option<String>,
    /// How its family can be known, in words.
    pub receipt_status: String,
}

pub(super) struct Choice<'a> {
    pub(super) models: &'a Caller<'a>,
    pub(super) registry: &'a Registry,
    pub(super) lead: &'a Model,
}

pub(super) fn setting<'a>(host: &'a Host, name: &str) -> Option<&'a str> {
    host.var(name)?.to_str().map(str::trim).filter(|value| !value.is_empty())
}

impl Choice<'_> {
    /// The inner error says why there is no peer.
    pub(super) fn peer(&self, named: Option<&ModelId>) -> Result<Result<Peer, String>> {
        let chosen = match named {
            Some(id) => {
                let peer = self.named(id)?;
                self.objection(&peer).map_or(Ok(peer), Err)
            }
            None => self.automatic(),
        };
        // There is no second choice.
        Ok(chosen.and_then(|peer| match self.models.obstacle(&peer.model) {
            Some(why) => Err(format!("`{}` cannot be reached: {why}", peer.model.id)),
            None => Ok(peer),
        }))
    }

    fn named(&self, id: &ModelId) -> Result<Peer> {
        let vendors = self.models.vendors;
        if self.registry.get(id).is_err()
            && let Some((name, route)) = vendors.routes.get_key_value(id.as_str())
        {
            let mut config = AdapterConfig::new(route.client.as_str(), None);
            vendors.set_traits(&mut config)?;
            let model = Model::new(id.clone(), route.family.clone(), config);
            return Ok(self.with_route(model, Some((name, route))));
        }
        Ok(self.with_route(find_model(self.models, self.registry, id)?, None))
    }

    /// An entry takes the route of its client, or else is a target and a route of its own.
    fn with_route(&self, mut model: Model, named: Option<(&String, &PeerRoute)>) -> Peer {
        let (models, adapter) = (self.models, &mut model.adapter);
        let routes = || models.vendors.routes.iter().filter(|(_, it)| it.client == adapter.kind);
        let by_model = || routes().find(|(_, it)| it.model.is_some() && it.model == adapter.model);
        let route = named.or_else(by_model).or_else(|| routes().find(|(_, it)| it.via.is_none()));
        if let Some((_, route)) = route.filter(|_| adapter.base_url.is_none()) {
            adapter.model = adapter.model.take().or(route.model.clone());
            adapter.effort = adapter.effort.take().or(route.effort.clone());
            model.family = route.family.clone().or(model.family);
        }
        model.family = model.family.or_else(|| models.vendors.default_family(&model.adapter));
        let gives_receipts = model.adapter.traits.is_some_and(|traits| traits.names_served_model);
        let receipt_status = match (models.sole_vendor(&model), gives_receipts) {
            (_, true) => "this route names the model that serves".into(),
            (Some(family), _) => {
                format!("no receipt of the model, but only {family} serves this route")
            }
            _ => "this route promises no receipt of the serving model".into(),
        };
        let own = || model.id.to_string();
        Peer {
            target: route.map_or_else(own, |(_, route)| route.target.clone()),
            route: route.map_or_else(own, |(name, _)| name.clone()),
            intermediaries: route.and_then(|(_, route)| route.via.clone()).into_iter().collect(),
            recipient: models.recipient(&model),
            model_override: None,
            receipt_status,
            model,
        }
    }

    /// The lead's harness, or else the agent that called us.
    fn harness(&self) -> Option<String> {
        let host = self.models.host;
        if let Some(named) = setting(host, "CROSS_MODEL_HOST_HARNESS") {
            return Some(named.to_lowercase());
        }
        let harnesses = || self.models.vendors.harnesses();
        let is_set = |name: &&str| setting(host, name).is_some_and(|value| value != "0");
        let (kind, _) = harnesses()
            .find(|(kind, _)| *kind == self.lead.adapter.kind.as_str())
            .or_else(|| harnesses().find(|(_, harness)| harness.variables.iter().any(is_set)))?;
        Some(kind.to_owned())
    }

    fn automatic(&self) -> Result<Peer, String> {
        let harness = self.harness();
        let hides_family = self
            .models
            .vendors
            .harnesses()
            .any(|(kind, known)| known.hides_family && Some(kind) == harness.as_deref());
        if self.lead.family.is_none() || hides_family || harness.as_deref() == Some("unknown") {
            return Err("the host's model family is unknown; name a peer with --peer".into());
        }
        let others = self.registry.models.iter().filter(|model| {
            model.id != self.lead.id
                && model.has_role(Role::Supervisor)
                && model.available != Some(false)
        });
        let mut peers: Vec<_> = others.map(|model| self.with_route(model.clone(), None)).collect();
        peers.sort_by_key(|peer| {
            let usual = self
                .models
                .vendors
                .routes
                .get(&peer.route)
                .and_then(|route| route.default_for.as_ref());
            usual.is_none() || usual.map(ToString::to_string) != harness
        });
        let mut objections = Vec::new();
        for peer in peers {
            let unknown = || format!("the family of `{}` is unknown", peer.model.id);
            match self.objection(&peer).or_else(|| peer.model.family.is_none().then(unknown)) {
                Some(objection) => objections.push(objection),
                None => return Ok(peer),
            }
        }
        objections
            .push("authorise a model of another family in your registry, or with --peer".into());
        Err(objections.join("; "))
    }

    fn objection(&self, peer: &Peer) -> Option<String> {
        let (host, id) = (self.models.host, &peer.model.id);
        let is_listed = |name: &str| {
            setting(host, ALLOWLIST).is_none_or(|all| all.split([',', ' ']).any(|one| one == name))
        };
        let is_allowed = (is_listed(&peer.target) || is_listed(id.as_str()))
            && peer.intermediaries.iter().all(|name| is_listed(name));
        if share_family(self.lead, &peer.model) == Some(true) {
            Some(format!("`{id}` is of the lead's family"))
        } else if let Some(why) = Identity::of(self.lead).same_as(&Identity::of(&peer.model)) {
            Some(format!("`{id}` is the lead: {why}"))
        } else if peer.model.is_manual() {
            Some(format!("`{id}` is a person"))
        } else if setting(host, FIXED_ROUTE).is_some_and(|fixed| fixed != peer.route) {
            Some(format!("{FIXED_ROUTE} is not `{}`, the route of `{id}`", peer.route))
        } else {
            (!is_allowed)
                .then(|| format!("{ALLOWLIST} does not list `{id}` and all who are on its route"))
        }
    }

    /// The override that may stand in for the peer's model, or why it is refused.
    pub(super) fn model_override(&self, peer: &Peer) -> Result<Option<String>, String> {
        let (host, adapter) = (self.models.host, &peer.model.adapter);
        let Some(wanted) = setting(host, OVERRIDE) else { return Ok(None) };
        // An intermediary puts its own name before the models of others.
        let family = |model: &str| {
            let own =
                peer.intermediaries.iter().find_map(|via| model.strip_prefix(&format!("{via}-")));
            self.models.vendors.family_from_name(own.unwrap_or(model))
        };
        let provider =
            |model: &str| model.rsplit_once('/').map(|(provider, _)| provider.to_owned());
        let declared = adapter.model.as_deref().unwrap_or_default();
        let why = if setting(host, OVERRIDE_TARGET) != Some(&peer.target) {
            format!("{OVERRIDE_TARGET} is not the target, `{}`", peer.target)
        } else if provider(wanted) != provider(declared) || adapter.is_model_file() {
            "it would be a new recipient".into()
        } else if wanted.starts_with('-')
            || family(wanted).is_none()
            || family(wanted) != family(declared)
        {
            "it is not of the declared model's family".into()
        } else {
            return Ok(Some(wanted.to_owned()));
        };
        Err(format!("The override `{wanted}` is refused: {why}."))
    }
}

/// A number of seconds from the environment.
pub(super) fn seconds(host: &Host, name: &str, default: u64) -> Result<u64> {
    let Some(text) = setting(host, name) else { return Ok(default) };
    text.parse::<u32>().ok().filter(|secs| *secs > 0).map(u64::from).ok_or_else(|| {
        Error::invalid(
            format!("{name} is `{text}`"),
            "Set it to a whole number of seconds, or unset it.",
        )
    })
}
