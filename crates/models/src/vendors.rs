//! The adapters that this process can use, and the vendors' data that is not one adapter's alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::adapter::{AdapterConfig, AdapterKind};
use countersign_core::visual::ImageLimits;
use countersign_core::{Error, Result};
use countersign_source::instructs_agents;
use serde::Deserialize;

use crate::adapter::{Adapter, DefaultFamily, Harness};
use crate::adapters::{ADAPTERS, adapter_kinds};
use crate::config_check::{check_config, unknown_kind};
use crate::network;
use crate::vendor_tables::{VendorTables, invalid_override};

/// The loaded adapters and their data, with the user's overrides.
#[derive(Clone)]
pub struct Vendors {
    adapters: Vec<(&'static str, Arc<dyn Adapter>)>,
    /// The names of the files that configure an agent or the runtime that starts it.
    agent_files: Vec<String>,
    /// The family that each first word of a model's name stands for.
    pub(crate) families: BTreeMap<String, String>,
    pub(crate) image_limits: BTreeMap<String, ImageLimits>,
    pub routes: BTreeMap<String, PeerRoute>,
    pub hooks: BTreeMap<String, Hooks>,
    pub mcp_clients: BTreeMap<String, McpClient>,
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
    /// The unit of a hook's `timeout`.
    pub ticks_per_second: u64,
    /// Whether the client can read its file if that has comments.
    #[serde(default)]
    pub allows_comments: bool,
    /// What the user has to do before the hook runs.
    pub then: String,
}

/// Where a client that withholds variables from its MCP servers keeps their entries.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpClient {
    pub home: PathBuf,
    pub home_variable: String,
    /// A TOML file, or one of JSON with comments.
    pub file: PathBuf,
    /// The key of the table of servers.
    pub servers: String,
    /// The key under which a server's entry names its variables: a list in TOML, and in JSON a table
    /// of references such as `$NAME`.
    pub variables: String,
}

/// A way to a review's peer, through a vendor's client.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PeerRoute {
    pub target: String,
    pub client: AdapterKind,
    /// Who else gets the document on the way.
    pub via: Option<String>,
    pub family: Option<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// The harness for which this is the default peer.
    pub default_for: Option<AdapterKind>,
}

impl Vendors {
    /// Loads every adapter of the list, with the user's `overrides` laid over its data.
    pub fn with(overrides: &toml::Table) -> Result<Self> {
        let mut data = vec![include_str!("../vendors.toml")];
        data.extend(ADAPTERS.iter().map(|definition| definition.data));
        let mut tables = VendorTables::merge(&data, overrides);
        let mut vendors = Self {
            adapters: Vec::new(),
            agent_files: tables.take("steering")?,
            families: tables.take("families")?,
            image_limits: tables.take("sight")?,
            routes: tables.take("routes")?,
            hooks: tables.take("hooks")?,
            mcp_clients: tables.take("mcp_clients")?,
        };
        for definition in ADAPTERS {
            vendors.adapters.push((definition.kind, (definition.load)(&mut tables)?));
            vendors.agent_files.extend(definition.agent_files.iter().map(ToString::to_string));
        }
        tables.ensure_all_taken()?;
        vendors.ensure_kinds_are_known()?;
        Ok(vendors)
    }

    fn ensure_kinds_are_known(&self) -> Result<()> {
        let mut named: Vec<&str> = self.image_limits.keys().map(String::as_str).collect();
        for route in self.routes.values() {
            named.push(route.client.as_str());
            named.extend(route.default_for.as_ref().map(AdapterKind::as_str));
        }
        let kinds = adapter_kinds();
        match named.into_iter().find(|kind| !kinds.contains(kind)) {
            Some(kind) => Err(invalid_override(&unknown_kind(kind, &kinds))),
            None => Ok(()),
        }
    }

    /// Adds an adapter that is not in the list, such as a test's. It replaces any of that `kind`.
    pub fn add_adapter(&mut self, kind: &'static str, adapter: Arc<dyn Adapter>) {
        self.adapters.retain(|(known, _)| *known != kind);
        self.adapters.push((kind, adapter));
    }

    /// Each adapter with its kind, in the order of the list.
    pub(crate) fn adapters(&self) -> impl Iterator<Item = (&'static str, &dyn Adapter)> {
        self.adapters.iter().map(|(kind, adapter)| (*kind, adapter.as_ref()))
    }

    /// The adapter that `config` names.
    pub(crate) fn adapter(&self, config: &AdapterConfig) -> Result<&dyn Adapter> {
        if let Some((_, adapter)) = self.adapters().find(|(kind, _)| *kind == config.kind.as_str())
        {
            return Ok(adapter);
        }
        let kinds: Vec<&str> = self.adapters().map(|(kind, _)| kind).collect();
        let message = format!("there is no adapter of the kind `{}`", config.kind);
        Err(Error::invalid(message, format!("The known kinds are: {}.", kinds.join(", "))))
    }

    /// Checks the keys of `config` against its adapter, and fills in its traits. Every configuration
    /// from outside goes through here before it is used.
    pub fn check(&self, config: &mut AdapterConfig) -> Result<()> {
        let adapter = self.adapter(config)?;
        let network_keys = if network::takes_grants(adapter, config) { network::KEYS } else { &[] };
        check_config(config, adapter.keys(), network_keys)?;
        adapter.complete(config)?;
        self.set_traits(config)
    }

    /// Fills in the traits that the adapter declares for `config`.
    pub fn set_traits(&self, config: &mut AdapterConfig) -> Result<()> {
        config.traits = Some(self.adapter(config)?.traits(config));
        Ok(())
    }

    /// The agent clients, each with its kind.
    pub fn harnesses(&self) -> impl Iterator<Item = (&'static str, Harness)> {
        self.adapters().filter_map(|(kind, adapter)| Some((kind, adapter.harness()?)))
    }

    /// The family of an entry that states none, if its adapter or its model's name shows it.
    pub fn default_family(&self, config: &AdapterConfig) -> Option<String> {
        self.resolve_family(self.adapter(config).ok()?.default_family(config), config)
    }

    pub(crate) fn resolve_family(
        &self,
        family: DefaultFamily,
        config: &AdapterConfig,
    ) -> Option<String> {
        match family {
            DefaultFamily::Known(family) => Some(family),
            DefaultFamily::FromModelName => self.family_from_name(config.model.as_ref()?),
            DefaultFamily::Unknown => None,
        }
    }

    /// The family that the first word of a model's name suggests: `Acme2.5-coder:7b` is of the
    /// family `acme`.
    pub fn family_from_name(&self, model: &str) -> Option<String> {
        let name = model.rsplit('/').next()?.to_lowercase();
        let word = name.split(|c: char| !c.is_ascii_alphabetic()).next()?;
        if word.is_empty() || word == "auto" {
            return None;
        }
        Some(self.families.get(word).map_or(word, String::as_str).to_owned())
    }

    /// Whether an agent client or its runtime would take instructions or settings from `path`.
    pub fn instructs_agents(&self, path: &Path) -> bool {
        let is_in_path = |name: &String| path.iter().any(|part| part.eq_ignore_ascii_case(name));
        instructs_agents(path) || self.agent_files.iter().any(is_in_path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(overrides: &str) -> String {
        Vendors::with(&overrides.parse().unwrap()).err().unwrap().message
    }

    #[test]
    fn a_misspelt_override_is_refused_with_the_known_names() {
        let kind = ADAPTERS[0].kind;
        let table = problem("nobody.args = []");
        assert!(table.contains("unknown field `nobody`") && table.contains(kind), "{table}");
        assert!(problem(&format!("{kind}.nothing = 1")).contains("unknown field `nothing`"));
        let route = problem("routes.new = { target = 'x', client = 'nobody' }");
        assert!(route.contains("unknown variant `nobody`") && route.contains(kind), "{route}");
    }

    #[test]
    fn an_adapter_that_carries_pictures_says_how_large() {
        let vendors = Vendors::with(&toml::Table::new()).unwrap();
        for (kind, adapter) in vendors.adapters() {
            let pictures = adapter.traits(&AdapterConfig::new(kind, None)).pictures;
            let needs_limits = pictures != countersign_core::adapter::Pictures::NotCarried
                && kind != AdapterKind::MANUAL;
            assert_eq!(vendors.image_limits.contains_key(kind), needs_limits, "{kind}");
            assert_eq!(adapter.keys().optional.contains(&"image_edge"), needs_limits, "{kind}");
        }
    }
}
