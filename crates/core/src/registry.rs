//! The models that a user has authorised, and how to reach each.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::adapter::{AdapterConfig, AdapterKind, Pictures};
use crate::text::{list, nearest};
use crate::{Code, Error, KEY_VARIABLE, ModelId, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub models: Vec<Model>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub id: ModelId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// A name for the weights behind this entry. Entries that share it are one model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub underlying: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roles: Option<Vec<Role>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<Price>,
    /// Whether what it is sent stays with the user, where its adapter does not show that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub privacy: Option<Privacy>,
    pub adapter: AdapterConfig,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Worker,
    Supervisor,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Privacy {
    Local,
    External,
}

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

/// The refusal of something that asks for the supervision key.
pub fn key_requested(who: &str) -> Error {
    Error::new(
        Code::KeyRequested,
        format!("{who} asks for the supervision key ({KEY_VARIABLE}), which no process is given"),
        "Remove that setting. A model's own credential goes in a variable of its own.",
    )
}

impl Model {
    pub fn new(id: ModelId, family: Option<String>, adapter: AdapterConfig) -> Self {
        Self {
            id,
            family,
            underlying: None,
            roles: None,
            capabilities: None,
            available: None,
            cost: None,
            privacy: None,
            adapter,
        }
    }

    /// Whether the model may take `role`. An entry that lists no roles may take any.
    pub fn has_role(&self, role: Role) -> bool {
        self.roles.as_ref().is_none_or(|roles| roles.contains(&role))
    }

    /// Whether the model has the capability `name`. An entry that lists none is taken to have all.
    pub fn has_capability(&self, name: &str) -> bool {
        self.capabilities.as_ref().is_none_or(|listed| listed.iter().any(|each| each == name))
    }

    /// The reason why the model cannot be shown an image, or `None` if it can.
    pub fn no_vision_reason(&self) -> Option<&'static str> {
        if !self.has_capability("vision") {
            return Some("it lacks the capability `vision`");
        }
        match self.adapter.traits.map(|traits| traits.pictures) {
            Some(Pictures::Carried) => None,
            Some(Pictures::NoProjector) => Some("its adapter has no `mmproj`, and so no vision"),
            Some(Pictures::NotCarried) | None => Some("its adapter cannot carry pictures"),
        }
    }

    /// Whether the entry stands for a person.
    pub fn is_manual(&self) -> bool {
        self.adapter.kind.as_str() == AdapterKind::MANUAL
    }
}

impl Registry {
    /// Refuses repeated ids and impossible prices. The adapters check their own keys.
    pub fn check(&self) -> Result<()> {
        let mut seen = BTreeSet::new();
        for model in &self.models {
            let id = &model.id;
            if !seen.insert(id) {
                let message = format!("two models have the id `{id}`");
                return Err(Error::invalid(message, "Rename one."));
            }
            let is_price = |dollars: f64| dollars.is_finite() && dollars >= 0.0;
            if model.cost.is_some_and(|cost| !is_price(cost.input) || !is_price(cost.output)) {
                let hint = "Give US dollars for a million tokens, 0 or more.";
                return Err(Error::invalid(format!("the cost of `{id}` is no price"), hint));
            }
        }
        Ok(())
    }

    pub fn get(&self, id: &ModelId) -> Result<&Model> {
        let model = self.models.iter().find(|model| model.id == *id);
        model.ok_or_else(|| self.unknown_model(id, "`countersign setup` writes a registry."))
    }

    /// The error for an `id` that is not in the registry. Its hint suggests the ids that are, and
    /// ends with `advice`.
    pub fn unknown_model(&self, id: &ModelId, advice: &str) -> Error {
        let ids = || self.models.iter().map(|model| model.id.as_str());
        let known = match nearest(id.as_str(), ids()) {
            Some(near) => format!("Did you mean `{near}`? "),
            None if self.models.is_empty() => String::new(),
            None => format!("The registry has: {}. ", list(ids(), 12)),
        };
        Error::invalid(format!("there is no model `{id}`"), known + advice)
    }
}
