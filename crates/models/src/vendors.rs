//! What is known of each vendor's client. The facts are in `vendors.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::registry::Kind;
use countersign_core::text::name;
use countersign_core::visual::Sight;
use countersign_core::{Error, Result};
use serde::Deserialize;
use toml::{Table, Value};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Vendors {
    steering: Vec<String>,
    claude: Client,
    codex: Client,
    pub(crate) ollama: Ollama,
    pub(crate) llama_cpp: LlamaCpp,
    sight: BTreeMap<Kind, Sight>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Client {
    pub(crate) program: String,
    pub(crate) family: String,
    pub(crate) service: String,
    pub(crate) pair: [String; 2],
    pub(crate) args: Vec<String>,
    pub(crate) model_args: Vec<String>,
    pub(crate) work_args: Vec<String>,
    pub(crate) review_args: Vec<String>,
    /// Repeated for each picture if they have a `{file}`. Otherwise the input is a JSON message.
    pub(crate) picture_args: Vec<String>,
    pub(crate) contained_args: Vec<String>,
    pub(crate) uncontained_work_args: Vec<String>,
    pub(crate) uncontained_review_args: Vec<String>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) home: PathBuf,
    pub(crate) home_variable: String,
    pub(crate) login_file: PathBuf,
    /// Variables that hold a subscription's login, and so are always passed.
    pub(crate) login_variables: Vec<String>,
    /// Variables that hold an API key. The client is sure to read the first.
    pub(crate) key_variables: Vec<String>,
    pub(crate) url_variable: Option<String>,
    pub(crate) config_file: Option<PathBuf>,
    pub(crate) config_kept: Vec<String>,
    pub(crate) config: Table,
    pub(crate) review_config: Table,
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
    pub(crate) context_tokens: usize,
    pub(crate) devices: Vec<PathBuf>,
    pub(crate) request: serde_json::Map<String, serde_json::Value>,
}

impl Vendors {
    /// The built-in facts, with the user's `overrides` laid over them.
    pub fn with(overrides: Table) -> Result<Self> {
        let mut table: Table =
            include_str!("../vendors.toml").parse().expect("vendors.toml parses");
        overlay(&mut table, overrides);
        table.try_into().map_err(|error: toml::de::Error| {
            let hint = "docs/models.md lists the keys of [vendors].";
            Error::invalid(format!("[vendors] in config.toml: {}", error.to_string().trim()), hint)
        })
    }

    pub(crate) fn client(&self, kind: Kind) -> Option<&Client> {
        match kind {
            Kind::Claude => Some(&self.claude),
            Kind::Codex => Some(&self.codex),
            _ => None,
        }
    }

    pub(crate) fn sight(&self, kind: Kind) -> Result<&Sight> {
        let is_usable =
            |sight: &&Sight| sight.per_call > 0 && sight.short_edge > 0 && sight.pixels > 0;
        self.sight.get(&kind).filter(is_usable).ok_or_else(|| {
            let message = format!("[vendors.sight.{}] lets no picture through", name(&kind));
            Error::invalid(message, "Correct it in your config.toml.")
        })
    }

    /// Whether an agent client would take instructions or settings from `path`.
    pub fn steers_agents(&self, path: &Path) -> bool {
        path.iter().any(|part| self.steering.iter().any(|name| part.eq_ignore_ascii_case(name)))
    }
}

pub(crate) fn overlay(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(over)) => overlay(inner, over),
            (_, value) => drop(base.insert(key, value)),
        }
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
