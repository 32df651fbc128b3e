//! The models that a user has authorised, and how to reach each.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::command::Words;
use crate::text::{self, list, nearest};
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
    pub adapter: Adapter,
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

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
    Grok,
    Cli,
    Command,
    Openai,
    Anthropic,
    Google,
    LlamaCpp,
    Manual,
}

impl Kind {
    /// The vendors' agent programs.
    pub const CLIENTS: [Self; 6] =
        [Self::Claude, Self::Codex, Self::Gemini, Self::Opencode, Self::Cursor, Self::Grok];
    pub const APIS: [Self; 3] = [Self::Openai, Self::Anthropic, Self::Google];

    /// Whether it works with tools of its own, and may well end its turn in prose.
    pub fn is_agent(self) -> bool {
        self == Self::Cli || Self::CLIENTS.contains(&self)
    }

    /// Whether it is a model with no tools, for which we read and write the files.
    pub fn is_chat_api(self) -> bool {
        self == Self::LlamaCpp || Self::APIS.contains(&self)
    }

    /// The keys that this kind needs, and the ones it takes besides.
    fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude | Self::Codex => {
                ("", "model effort program args base_url api_key_env env read write image_edge")
            }
            Self::Opencode => {
                ("", "model program args base_url api_key_env env read write image_edge")
            }
            Self::Gemini => ("", "model program args base_url api_key_env env read write"),
            Self::Cursor => ("", "model program args api_key_env env read write"),
            Self::Grok => ("", "model effort program args api_key_env env read write"),
            Self::Cli => ("argv", "model api_key_env env read write"),
            Self::Anthropic | Self::Google => {
                ("model", "base_url api_key_env request max_steps image_edge")
            }
            Self::Command => ("argv", "model effort api_key_env env read write image_edge"),
            Self::Openai => ("base_url model", "api_key_env request max_steps image_edge"),
            Self::LlamaCpp => {
                ("model", "mmproj program args env read request max_steps image_edge")
            }
            Self::Manual => ("", "model"),
        }
    }
}

/// How to reach a model. One flat table for every kind, so that an error can show its line;
/// [`Adapter::check`] says which keys go with which kind.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an adapter: a table with a `kind`")]
pub struct Adapter {
    pub kind: Kind,
    /// The model to ask for; for `llama-cpp`, the GGUF file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How hard it is asked to think, in its vendor's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argv: Option<Words>,
    /// The GGUF file with a vision model's projector.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mmproj: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key_env: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write: Vec<PathBuf>,
    /// Fields to add to each chat request.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub request: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_diff_bytes: Option<usize>,
    /// The side of the largest square that the model sees unshrunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_edge: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<u64>,
}

impl Adapter {
    pub fn new(kind: Kind, model: Option<String>) -> Self {
        Self {
            kind,
            model,
            effort: None,
            argv: None,
            program: None,
            args: Vec::new(),
            base_url: None,
            api_key_env: None,
            env: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            request: Map::new(),
            context_tokens: None,
            max_steps: None,
            max_diff_bytes: None,
            mmproj: None,
            image_edge: None,
            timeout_secs: None,
        }
    }

    /// The environment variables that this adapter asks for.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.env.iter().chain(&self.api_key_env)
    }

    pub fn check(&self) -> Result<()> {
        let kind = text::name(&self.kind);
        let (needed, optional) = self.kind.keys();
        let known = format!("{needed} {optional} context_tokens max_diff_bytes timeout_secs");
        let hint = format!("A `{kind}` adapter takes: {}.", list(known.split_whitespace(), 20));
        let Ok(Value::Object(given)) = serde_json::to_value(self) else {
            return Err(Error::invalid("the adapter holds a path that is not UTF-8", "Rename it."));
        };
        let words = self.argv.as_ref().map(Words::split).transpose()?.unwrap_or_default();
        if self.variables().chain(&words).chain(&self.args).any(|w| w.contains(KEY_VARIABLE)) {
            return Err(key_requested("the adapter"));
        }
        if let Some(key) = needed.split_whitespace().find(|key| !given.contains_key(*key)) {
            return Err(Error::invalid(format!("the adapter needs `{key}`"), hint));
        }
        for (key, value) in given.iter().filter(|(key, _)| *key != "kind") {
            if !known.split_whitespace().any(|known| known == key) {
                return Err(Error::invalid(format!("`{key}` does not go with `{kind}`"), hint));
            }
            if value.as_u64() == Some(0) || value.as_str() == Some("") {
                return Err(Error::invalid(format!("`{key}` is {value}"), "Give it a value."));
            }
        }
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !self.variables().all(is_name) {
            let message = "`env` and `api_key_env` take the names of variables, not their values";
            return Err(Error::invalid(message, "Export the value, and write its name here."));
        }
        match &self.base_url {
            Some(url) if !url.starts_with("http://") && !url.starts_with("https://") => {
                let message = format!("`base_url` is `{url}`, which is not an HTTP address");
                Err(Error::invalid(message, "Write it like http://127.0.0.1:8080/v1."))
            }
            _ => Ok(()),
        }
    }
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
    pub fn new(id: ModelId, family: Option<String>, adapter: Adapter) -> Self {
        let (underlying, roles, capabilities, available, cost, privacy) = Default::default();
        Self { id, family, underlying, roles, capabilities, available, cost, privacy, adapter }
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.roles.as_ref().is_none_or(|roles| roles.contains(&role))
    }

    /// Why it cannot be shown an image, if it cannot.
    pub fn no_vision_reason(&self) -> Option<&'static str> {
        if self.capabilities.as_ref().is_some_and(|all| !all.iter().any(|one| one == "vision")) {
            return Some("it lacks the capability `vision`");
        }
        // Gemini CLI leaves out an attached file without a word.
        if matches!(self.adapter.kind, Kind::Cli | Kind::Gemini | Kind::Cursor | Kind::Grok) {
            return Some("its adapter cannot carry pictures");
        }
        let lacks_projector = self.adapter.kind == Kind::LlamaCpp && self.adapter.mmproj.is_none();
        lacks_projector.then_some("its adapter has no `mmproj`, and so no vision")
    }

    pub fn is_manual(&self) -> bool {
        self.adapter.kind == Kind::Manual
    }
}

impl Registry {
    pub fn check(&self) -> Result<()> {
        let mut seen = BTreeSet::new();
        for model in &self.models {
            let id = &model.id;
            if !seen.insert(id) {
                return Err(Error::invalid(
                    format!("two models have the id `{id}`"),
                    "Rename one.",
                ));
            }
            let is_price = |dollars: f64| dollars.is_finite() && dollars >= 0.0;
            if model.cost.is_some_and(|cost| !is_price(cost.input) || !is_price(cost.output)) {
                let hint = "Give US dollars for a million tokens, 0 or more.";
                return Err(Error::invalid(format!("the cost of `{id}` is no price"), hint));
            }
            model.adapter.check().map_err(|error| error.within(format!("model `{id}`")))?;
        }
        Ok(())
    }

    pub fn get(&self, id: &ModelId) -> Result<&Model> {
        self.models.iter().find(|model| model.id == *id).ok_or_else(|| {
            let ids = || self.models.iter().map(|model| model.id.as_str());
            let known = match nearest(id.as_str(), ids()) {
                Some(near) => format!("Did you mean `{near}`? "),
                None if self.models.is_empty() => String::new(),
                None => format!("The registry has: {}. ", list(ids(), 12)),
            };
            let hint = format!(
                "{known}A client (claude, codex, gemini, opencode, cursor, grok), CLIENT:MODEL, \
                 anthropic:MODEL, openai:MODEL, google:MODEL, ollama:MODEL and manual need no \
                 registry; `countersign setup` writes one."
            );
            Error::invalid(format!("there is no model `{id}`"), hint)
        })
    }
}
