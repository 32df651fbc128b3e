//! How a model is reached, as far as the rules of a run need to know.
//!
//! This crate knows no vendor. It sees the name of an adapter's kind, the keys that the user has
//! given it, and the [`AdapterTraits`] that the adapter declares for those keys.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::command::Words;

// The name under which an adapter is listed, which is the `kind` of a registry's entry. This is no
// doc comment, as that would end up in the generated schemas.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Kind")]
pub struct AdapterKind(String);

impl AdapterKind {
    /// The kind that stands for a person. It is the only one that the rules of a run know by name.
    pub const MANUAL: &str = "manual";

    pub fn new(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for AdapterKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(&self.0)
    }
}

/// The properties of a configured adapter on which routing and verdicts depend. The type has no
/// default, so that every adapter has to state each of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdapterTraits {
    pub tools: Tools,
    pub model_source: ModelSource,
    /// Whether the receipt of a call names the model that served it. If not, an entry without a
    /// `model` could be any model of that kind of adapter.
    pub names_served_model: bool,
    pub pictures: Pictures,
}

impl AdapterTraits {
    /// The traits of the `manual` kind.
    pub const PERSON: Self = Self {
        tools: Tools::None,
        model_source: ModelSource::Person,
        names_served_model: false,
        pictures: Pictures::Carried,
    };
}

/// The tools with which a model reads and changes files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tools {
    /// It is an agent with tools and a shell of its own, and may well end its turn in prose.
    Own,
    /// It is a bare model, for which we read and write the files.
    Editor,
    /// We give it no tools, and it cannot start a process.
    None,
}

/// What decides which model answers, and so when two entries are one model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModelSource {
    /// A service serves the model that `model` names, or else its default.
    Service,
    /// `model` is the path of a file of weights, which each call loads anew on this machine.
    File,
    /// The program in `argv` is the model, unless `model` names one.
    Program,
    Person,
}

/// Whether the pictures of an audit reach the model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pictures {
    Carried,
    NotCarried,
    /// They would reach it if the entry had an `mmproj`.
    NoProjector,
}

/// How to reach a model. One flat table for every kind, so that an error can show its line;
/// each kind takes only some of the keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an adapter: a table with a `kind`")]
#[schemars(rename = "Adapter")]
pub struct AdapterConfig {
    pub kind: AdapterKind,
    /// The model to ask for; for `llama-cpp`, the GGUF file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// How hard it is asked to think, in its vendor's words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub argv: Option<Words>,
    /// For `acp`: the kind of client that `argv` starts, where that does not show in `argv`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<AdapterKind>,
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
    /// The ports of this machine that the program may connect to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<u16>,
    /// The only other hosts that it may reach, besides its own service. `*` is every public host.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Gives it the machine's whole network, with no proxy and no record of the hosts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
    /// The MCP servers of your own client that a worker gets, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mcp: Vec<String>,
    /// Fields to add to each chat request.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub request: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<u32>,
    /// How long a chat API may be silent once it has begun its response.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_secs: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_diff_bytes: Option<usize>,
    /// The side of the largest square that the model sees unshrunk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_edge: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_secs: Option<u64>,
    /// What the adapter says of this configuration. A user cannot write it and no digest covers
    /// it; records store it through [`crate::with_traits`].
    #[serde(skip)]
    pub traits: Option<AdapterTraits>,
}

impl AdapterConfig {
    /// A configuration with no other keys, whose traits are not known yet.
    pub fn new(kind: &str, model: Option<String>) -> Self {
        Self {
            kind: AdapterKind::new(kind),
            model,
            effort: None,
            argv: None,
            client: None,
            program: None,
            args: Vec::new(),
            base_url: None,
            api_key_env: None,
            env: Vec::new(),
            read: Vec::new(),
            write: Vec::new(),
            ports: Vec::new(),
            hosts: Vec::new(),
            network: false,
            mcp: Vec::new(),
            request: Map::new(),
            context_tokens: None,
            max_steps: None,
            idle_secs: None,
            max_diff_bytes: None,
            mmproj: None,
            image_edge: None,
            timeout_secs: None,
            traits: None,
        }
    }

    /// The configuration that stands for a person.
    pub fn manual() -> Self {
        Self { traits: Some(AdapterTraits::PERSON), ..Self::new(AdapterKind::MANUAL, None) }
    }

    /// The kind of the client or service that answers, whichever adapter leads to it.
    pub fn serving_kind(&self) -> &AdapterKind {
        self.client.as_ref().unwrap_or(&self.kind)
    }

    /// The environment variables that this adapter asks for.
    pub fn variables(&self) -> impl Iterator<Item = &String> {
        self.env.iter().chain(&self.api_key_env)
    }

    /// Whether the model is known to work with `tools`.
    pub fn has_tools(&self, tools: Tools) -> bool {
        self.traits.is_some_and(|traits| traits.tools == tools)
    }

    /// Whether `model` is known to be the path of a file of weights.
    pub fn is_model_file(&self) -> bool {
        self.traits.is_some_and(|traits| traits.model_source == ModelSource::File)
    }
}
