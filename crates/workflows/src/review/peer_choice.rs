//! Chooses the one peer and the one route of a review, before anything is sent.
//!
//! There is no second choice: if the chosen peer cannot be reached, the review has none. So the
//! document never goes to a recipient that the user did not expect.

use countersign_core::adapter::AdapterConfig;
use countersign_core::identity::{Identity, share_family};
use countersign_core::registry::{Model, Registry, Role};
use countersign_core::{ModelId, Result};
use countersign_models::{Caller, PeerRoute, find_model};

use super::plan::Peer;
use super::variables::{self, ALLOWLIST, FIXED_ROUTE, HOST_HARNESS, OVERRIDE, OVERRIDE_TARGET};

/// A review's peer, or why it has none. A review goes on without one.
pub(super) enum PeerChoice {
    Chosen(Box<Peer>),
    Nobody(String),
}

/// What the choice of a peer depends on.
pub(super) struct PeerChooser<'a> {
    pub(super) models: &'a Caller<'a>,
    pub(super) registry: &'a Registry,
    pub(super) lead: &'a Model,
}

/// A route of the vendors' data, with its name.
type NamedRoute<'a> = (&'a String, &'a PeerRoute);

impl PeerChooser<'_> {
    /// Takes the peer that is `named`, or else one from the registry. Only a name that stands for
    /// nothing is an error.
    pub(super) fn choose(&self, named: Option<&ModelId>) -> Result<PeerChoice> {
        let choice = match named {
            Some(id) => {
                let peer = self.find_named(id)?;
                match self.objection(&peer) {
                    Some(objection) => PeerChoice::Nobody(objection),
                    None => PeerChoice::Chosen(Box::new(peer)),
                }
            }
            None => self.choose_from_registry(),
        };
        if let PeerChoice::Chosen(peer) = &choice
            && let Some(why) = self.models.obstacle(&peer.model)
        {
            return Ok(PeerChoice::Nobody(format!("`{}` cannot be reached: {why}", peer.model.id)));
        }
        Ok(choice)
    }

    /// Resolves `--peer`. An entry of the registry goes before a route of the same name.
    fn find_named(&self, id: &ModelId) -> Result<Peer> {
        let vendors = self.models.vendors;
        if self.registry.get(id).is_err()
            && let Some((name, route)) = vendors.routes.get_key_value(id.as_str())
        {
            let mut config = AdapterConfig::new(route.client.as_str(), None);
            vendors.set_traits(&mut config)?;
            let model = Model::new(id.clone(), route.family.clone(), config);
            return Ok(self.peer_on(model, Some((name, route))));
        }
        Ok(self.peer_for(find_model(self.models, self.registry, id)?))
    }

    /// Makes a peer of `model`, on its client's route for that model or else on the direct one.
    fn peer_for(&self, model: Model) -> Peer {
        let adapter = &model.adapter;
        let all_routes = &self.models.vendors.routes;
        let routes = || all_routes.iter().filter(|(_, route)| route.client == adapter.kind);
        let route = routes()
            .find(|(_, route)| route.model.is_some() && route.model == adapter.model)
            .or_else(|| routes().find(|(_, route)| route.via.is_none()));
        self.peer_on(model, route)
    }

    /// Makes a peer of `model` on `route`. With no route, it is a target and a route of its own.
    fn peer_on(&self, mut model: Model, route: Option<NamedRoute>) -> Peer {
        // A route's defaults say nothing about a server at another address.
        if let Some((_, route)) = route
            && model.adapter.base_url.is_none()
        {
            model.adapter.model = model.adapter.model.or(route.model.clone());
            model.adapter.effort = model.adapter.effort.or(route.effort.clone());
            model.family = route.family.clone().or(model.family);
        }
        if model.family.is_none() {
            model.family = self.models.vendors.default_family(&model.adapter);
        }
        let (target, route, via) = match route {
            Some((name, route)) => (route.target.clone(), name.clone(), route.via.clone()),
            None => (model.id.to_string(), model.id.to_string(), None),
        };
        Peer {
            target,
            route,
            intermediaries: Vec::from_iter(via),
            recipient: self.models.recipient(&model),
            model_override: None,
            receipt_status: self.receipt_status(&model),
            model,
        }
    }

    fn receipt_status(&self, model: &Model) -> String {
        if model.adapter.traits.is_some_and(|traits| traits.names_served_model) {
            "this route names the model that serves".into()
        } else if let Some(family) = self.models.sole_vendor(model) {
            format!("no receipt of the model, but only {family} serves this route")
        } else {
            "this route promises no receipt of the serving model".into()
        }
    }

    /// The agent program that hosts the review: the lead's client, or else the one that called us.
    fn host_harness(&self) -> Option<String> {
        let host = self.models.host;
        if let Some(named) = variables::text(host, HOST_HARNESS) {
            return Some(named.to_lowercase());
        }
        let harnesses = || self.models.vendors.harnesses();
        let is_set = |name: &&str| variables::text(host, name).is_some_and(|value| value != "0");
        let (kind, _) = harnesses()
            .find(|(kind, _)| *kind == self.lead.adapter.kind.as_str())
            .or_else(|| harnesses().find(|(_, harness)| harness.variables.iter().any(is_set)))?;
        Some(kind.to_owned())
    }

    /// Takes the first acceptable supervisor of another family, with the host's usual peer first.
    fn choose_from_registry(&self) -> PeerChoice {
        let vendors = self.models.vendors;
        let harness = self.host_harness();
        let hides_family = vendors
            .harnesses()
            .any(|(kind, known)| known.hides_family && Some(kind) == harness.as_deref());
        if self.lead.family.is_none() || hides_family || harness.as_deref() == Some("unknown") {
            let reason = "the host's model family is unknown; name a peer with --peer";
            return PeerChoice::Nobody(reason.into());
        }
        let others = self.registry.models.iter().filter(|model| {
            model.id != self.lead.id
                && model.has_role(Role::Supervisor)
                && model.available != Some(false)
        });
        let mut peers: Vec<_> = others.map(|model| self.peer_for(model.clone())).collect();
        let is_usual_for_host = |peer: &Peer| {
            let route = vendors.routes.get(&peer.route);
            let usual_host = route.and_then(|route| route.default_for.as_ref());
            usual_host.is_some_and(|host| Some(host.to_string()) == harness)
        };
        peers.sort_by_key(|peer| !is_usual_for_host(peer));

        let mut objections = Vec::new();
        for peer in peers {
            if let Some(objection) = self.objection(&peer) {
                objections.push(objection);
            } else if peer.model.family.is_none() {
                objections.push(format!("the family of `{}` is unknown", peer.model.id));
            } else {
                return PeerChoice::Chosen(Box::new(peer));
            }
        }
        objections
            .push("authorise a model of another family in your registry, or with --peer".into());
        PeerChoice::Nobody(objections.join("; "))
    }

    /// Why `peer` may not be this review's peer, if it may not.
    fn objection(&self, peer: &Peer) -> Option<String> {
        let id = &peer.model.id;
        let fixed_route = variables::text(self.models.host, FIXED_ROUTE);
        if share_family(self.lead, &peer.model) == Some(true) {
            Some(format!("`{id}` is of the lead's family"))
        } else if let Some(why) = Identity::of(self.lead).same_as(&Identity::of(&peer.model)) {
            Some(format!("`{id}` is the lead: {why}"))
        } else if peer.model.is_manual() {
            Some(format!("`{id}` is a person"))
        } else if fixed_route.is_some_and(|fixed| fixed != peer.route) {
            Some(format!("{FIXED_ROUTE} is not `{}`, the route of `{id}`", peer.route))
        } else if !self.is_allowed(peer) {
            Some(format!("{ALLOWLIST} does not list `{id}` and all who are on its route"))
        } else {
            None
        }
    }

    /// Whether the allowlist, if there is one, names `peer` and all of its intermediaries.
    fn is_allowed(&self, peer: &Peer) -> bool {
        let Some(allowlist) = variables::text(self.models.host, ALLOWLIST) else { return true };
        let is_listed = |name: &str| allowlist.split([',', ' ']).any(|listed| listed == name);
        (is_listed(&peer.target) || is_listed(peer.model.id.as_str()))
            && peer.intermediaries.iter().all(|name| is_listed(name))
    }

    /// The model that may stand in for the peer's, if the environment names one. The error is a
    /// warning that says why that model is refused.
    pub(super) fn model_override(&self, peer: &Peer) -> Result<Option<String>, String> {
        let host = self.models.host;
        let Some(wanted) = variables::text(host, OVERRIDE) else { return Ok(None) };
        let adapter = &peer.model.adapter;
        let declared = adapter.model.as_deref().unwrap_or_default();
        let wanted_family = self.family_of(wanted, peer);
        let why = if variables::text(host, OVERRIDE_TARGET) != Some(&peer.target) {
            format!("{OVERRIDE_TARGET} is not the target, `{}`", peer.target)
        } else if provider_of(wanted) != provider_of(declared) || adapter.is_model_file() {
            "it would be a new recipient".into()
        } else if wanted.starts_with('-')
            || wanted_family.is_none()
            || wanted_family != self.family_of(declared, peer)
        {
            "it is not of the declared model's family".into()
        } else {
            return Ok(Some(wanted.to_owned()));
        };
        Err(format!("The override `{wanted}` is refused: {why}."))
    }

    /// The family of the model called `name` on the route of `peer`.
    fn family_of(&self, name: &str, peer: &Peer) -> Option<String> {
        // An intermediary puts its own name before the models of others.
        let bare = peer.intermediaries.iter().find_map(|via| name.strip_prefix(&format!("{via}-")));
        self.models.vendors.family_from_name(bare.unwrap_or(name))
    }
}

/// The part of a name such as `provider/model` that says who serves it.
fn provider_of(model: &str) -> Option<&str> {
    model.rsplit_once('/').map(|(provider, _)| provider)
}
