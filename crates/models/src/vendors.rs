//! What is known of each vendor's client. The facts are in `vendors.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::agent_files::instructs_agents;
use countersign_core::registry::Kind;
use countersign_core::text::name;
use countersign_core::visual::ImageLimits;
use countersign_core::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Table;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Vendors {
    steering: Vec<String>,
    pub(crate) families: BTreeMap<String, String>,
    claude: Client,
    codex: Client,
    gemini: Client,
    opencode: Client,
    cursor: Client,
    grok: Client,
    openai: Api,
    anthropic: Api,
    google: Api,
    pub(crate) ollama: Ollama,
    pub(crate) llama_cpp: LlamaCpp,
    sight: BTreeMap<Kind, ImageLimits>,
    pub routes: BTreeMap<String, PeerRoute>,
    pub hooks: BTreeMap<String, Hooks>,
}

/// Where a client keeps its hooks, and what it calls them.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    pub home: PathBuf,
    pub home_variable: String,
    pub file: PathBuf,
    pub start: String,
    pub stop: String,
    /// Of its `timeout`.
    pub ticks_per_second: u64,
    /// What the user has to do before it runs.
    pub then: String,
}

/// A way to a review's peer, through a vendor's client.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PeerRoute {
    pub target: String,
    pub client: Kind,
    /// Who else gets the document on the way.
    pub via: Option<String>,
    pub family: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The harness for which this is the default peer.
    pub default_for: Option<Kind>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Client {
    pub(crate) program: String,
    /// Unset for a client that serves several vendors' models.
    pub(crate) family: Option<String>,
    pub(crate) service: String,
    pub(crate) pair: Option<[String; 2]>,
    pub(crate) args: Vec<String>,
    pub(crate) model_args: Vec<String>,
    pub(crate) effort_args: Vec<String>,
    pub(crate) work_args: Vec<String>,
    pub(crate) review_args: Vec<String>,
    /// Repeated for each picture if they have a `{file}`. Otherwise the input is a JSON message.
    pub(crate) picture_args: Vec<String>,
    pub(crate) contained_args: Vec<String>,
    pub(crate) uncontained_work_args: Vec<String>,
    pub(crate) uncontained_review_args: Vec<String>,
    /// It would take `@path` in a prompt for an order to put that file in.
    pub(crate) expands_at: bool,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) review_env: BTreeMap<String, String>,
    /// The user's variables that say where to connect.
    pub(crate) variables: Vec<String>,
    /// Where its login is, from the home folder, and the variable that moves that.
    pub(crate) home: PathBuf,
    pub(crate) home_variable: String,
    /// The same for its configuration, if that is elsewhere.
    pub(crate) config_home: Option<(PathBuf, String)>,
    /// More variables that need a folder of its own.
    pub(crate) state_variables: Vec<String>,
    pub(crate) login_file: PathBuf,
    /// A file of the client's in which the user may keep a key variable.
    pub(crate) env_file: Option<PathBuf>,
    /// Variables that hold a subscription's login, and so are always passed.
    pub(crate) login_variables: Vec<String>,
    /// Variables that hold an API key. The client is sure to read the first.
    pub(crate) key_variables: Vec<String>,
    /// Set if its models are named PROVIDER/MODEL. It has the providers whose key is not in
    /// PROVIDER_API_KEY.
    pub(crate) providers: Option<BTreeMap<String, Vec<String>>>,
    pub(crate) url_variable: Option<String>,
    /// The first that exists is read, and the first is written.
    pub(crate) config_files: Vec<PathBuf>,
    pub(crate) config_kept: Vec<String>,
    pub(crate) config: Value,
    pub(crate) review_config: Value,
    pub(crate) picture_config: Value,
    /// For an adapter that has a `base_url`.
    pub(crate) custom_config: Value,
    /// The settings that choose a login, and those that choose a key.
    pub(crate) login_config: Value,
    pub(crate) key_config: Value,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Api {
    pub(crate) base_url: String,
    pub(crate) key_variable: String,
    pub(crate) family: String,
    pub(crate) context_tokens: usize,
    #[serde(default)]
    pub(crate) request: serde_json::Map<String, Value>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ollama {
    pub(crate) program: String,
    pub(crate) base_url: String,
    pub(crate) url_variable: String,
    pub(crate) context_tokens: usize,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LlamaCpp {
    pub(crate) program: String,
    pub(crate) args: Vec<String>,
    pub(crate) mmproj_args: Vec<String>,
    pub(crate) key_variable: String,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) context_tokens: usize,
    pub(crate) devices: Vec<PathBuf>,
    pub(crate) request: serde_json::Map<String, Value>,
}

impl Vendors {
    /// The built-in facts, with the user's `overrides` laid over them.
    pub fn with(overrides: &Table) -> Result<Self> {
        let table: Table = include_str!("../vendors.toml").parse().expect("vendors.toml parses");
        let mut table = json!(table);
        overlay(&mut table, &json!(overrides));
        serde_json::from_value(table).map_err(|error| {
            let hint = "docs/models.md lists the keys of [vendors].";
            Error::invalid(format!("[vendors] in config.toml: {}", error.to_string().trim()), hint)
        })
    }

    pub(crate) fn client(&self, kind: Kind) -> Option<&Client> {
        match kind {
            Kind::Claude => Some(&self.claude),
            Kind::Codex => Some(&self.codex),
            Kind::Gemini => Some(&self.gemini),
            Kind::Opencode => Some(&self.opencode),
            Kind::Cursor => Some(&self.cursor),
            Kind::Grok => Some(&self.grok),
            _ => None,
        }
    }

    pub(crate) fn api(&self, kind: Kind) -> Option<&Api> {
        match kind {
            Kind::Openai => Some(&self.openai),
            Kind::Anthropic => Some(&self.anthropic),
            Kind::Google => Some(&self.google),
            _ => None,
        }
    }

    /// `Qwen2.5-coder:7b` is of the family `qwen`.
    pub fn family_from_name(&self, model: &str) -> Option<String> {
        let name = model.rsplit('/').next()?.to_lowercase();
        let word = name
            .split(|c: char| !c.is_ascii_alphabetic())
            .next()
            .filter(|word| !word.is_empty() && *word != "auto")?;
        Some(self.families.get(word).map_or(word, String::as_str).to_owned())
    }

    pub(crate) fn sight(&self, kind: Kind) -> Result<&ImageLimits> {
        let is_usable =
            |sight: &&ImageLimits| sight.per_call > 0 && sight.short_edge > 0 && sight.pixels > 0;
        self.sight.get(&kind).filter(is_usable).ok_or_else(|| {
            let message = format!("[vendors.sight.{}] lets no picture through", name(&kind));
            Error::invalid(message, "Correct it in your config.toml.")
        })
    }

    /// Whether an agent client or its runtime would take instructions or settings from `path`.
    pub fn steers_agents(&self, path: &Path) -> bool {
        let is_listed = |name: &String| path.iter().any(|part| part.eq_ignore_ascii_case(name));
        instructs_agents(path) || self.steering.iter().any(is_listed)
    }
}

pub(crate) fn overlay(base: &mut Value, over: &Value) {
    match (base, over) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(over)) => over
            .iter()
            .for_each(|(key, value)| overlay(base.entry(key).or_insert(Value::Null), value)),
        (base, _) => *base = over.clone(),
    }
}

/// Puts values in place of the arguments that are just a `{name}`.
pub(crate) fn fill<'a>(
    args: impl IntoIterator<Item = &'a String>,
    values: &[(&str, &str)],
) -> Vec<String> {
    let fill = |arg: &'a String| {
        let name = arg.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        let value = values.iter().find(|(known, _)| Some(*known) == name);
        value.map_or(arg.as_str(), |(_, value)| value).to_owned()
    };
    args.into_iter().map(fill).collect()
}

/// The same for the keys and values of `settings`.
pub(crate) fn fill_settings(settings: &Value, values: &[(&str, &str)]) -> Value {
    let filled = |text: &String| fill([text], values).concat();
    match settings {
        Value::String(text) => filled(text).into(),
        Value::Object(map) => {
            map.iter().map(|(key, value)| (filled(key), fill_settings(value, values))).collect()
        }
        other => other.clone(),
    }
}
