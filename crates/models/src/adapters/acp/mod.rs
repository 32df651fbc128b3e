//! The `acp` adapter: any agent that speaks the Agent Client Protocol on its standard streams.
//!
//! The agent runs in the sandbox and uses its own tools there. We offer it no file system and no
//! terminal, since we would serve those from outside the sandbox.
//!
//! [`launch`] starts the agent, as a [`known_client`] if it is one. [`watchdog`] holds it to the
//! call's limits while [`session`] talks to it through [`transport`]. [`turn`] keeps what it has
//! reported, and [`failure`] words what went wrong.

mod failure;
mod known_client;
mod launch;
mod session;
mod transport;
mod turn;
mod watchdog;

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::contract::ProjectLocation;
use countersign_core::{Error, Result};
use countersign_sandbox::{Logins, Secrets};
use serde::Deserialize;

pub(super) use self::known_client::SessionExport;
use self::known_client::{KnownClient, KnownClientSettings};
use self::launch::Launch;
pub use self::watchdog::cancel_calls;
use super::common::user_program;
use crate::adapter::{Adapter, AdapterDefinition, ConfigKeys, Credentials, DefaultFamily, Route};
use crate::adapter_context::{AdapterContext, argv};
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::prompt::prompt;
use crate::question::Packet;
use crate::vendor_tables::{VendorTables, quoted_list};

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: "acp",
    data: include_str!("acp.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load,
};

/// The `[acp]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AcpSettings {
    launchers: Vec<String>,
    clients: BTreeMap<String, KnownClientSettings>,
}

struct Acp {
    launchers: Vec<String>,
    clients: Vec<KnownClient>,
}

fn load(tables: &mut VendorTables) -> Result<Arc<dyn Adapter>> {
    let AcpSettings { launchers, clients } = tables.take(ADAPTER.kind)?;
    Ok(Arc::new(Acp { launchers, clients: KnownClient::load_all(tables, clients)? }))
}

impl Acp {
    /// Whether `argv` starts its agent through a program such as `npx`.
    fn has_launcher(&self, argv: &[String]) -> bool {
        let name = argv.first().and_then(|program| program.rsplit('/').next());
        self.launchers.iter().any(|launcher| Some(launcher.as_str()) == name)
    }

    /// The client that the entry starts, if it is one that we know.
    fn known_client(&self, config: &AdapterConfig) -> Option<&KnownClient> {
        if let Some(kind) = &config.client {
            return self.clients.iter().find(|client| client.kind() == kind.as_str());
        }
        let argv = argv(config).ok()?;
        self.clients.iter().find(|client| client.is_started_by(&argv, self.has_launcher(&argv)))
    }

    /// The adapter of the entry's known client, with the entry as that adapter would have it.
    fn as_client(&self, config: &AdapterConfig) -> Option<(&dyn Adapter, AdapterConfig)> {
        let client = self.known_client(config)?;
        Some((&client.own, client.own_entry(config)))
    }
}

impl Adapter for Acp {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys {
            required: &["argv"],
            optional: &[
                "model",
                "client",
                "base_url",
                "api_key_env",
                "env",
                "read",
                "write",
                "mcp",
                "image_edge",
            ],
        }
    }

    fn complete(&self, config: &mut AdapterConfig) -> Result<()> {
        if let Some(client) = self.known_client(config) {
            return client.complete(config);
        }
        let kinds = quoted_list(&Vec::from_iter(self.clients.iter().map(KnownClient::kind)));
        if let Some(kind) = &config.client {
            let hint = format!("It can be one of {kinds}. Leave it out for any other agent.");
            return Err(Error::invalid(format!("`client` is `{kind}`, which is unknown"), hint));
        }
        if config.base_url.is_some() {
            let message = format!("`base_url` can be passed on only to these clients: {kinds}");
            return Err(Error::invalid(message, "Set the agent's address in `argv` or `env`."));
        }
        if !config.mcp.is_empty() {
            let message =
                format!("`mcp` can be read only from the settings of these clients: {kinds}");
            return Err(Error::invalid(message, "Set the servers up in the agent's own settings."));
        }
        Ok(())
    }

    fn traits(&self, config: &AdapterConfig) -> AdapterTraits {
        let is_known = self.known_client(config).is_some();
        AdapterTraits {
            tools: Tools::Own,
            model_source: if is_known { ModelSource::Service } else { ModelSource::Program },
            names_served_model: false,
            // A call with pictures fails if the agent does not say that it takes them.
            pictures: Pictures::Carried,
        }
    }

    fn route(&self, context: &AdapterContext, config: &AdapterConfig) -> Route {
        match self.as_client(config) {
            Some((adapter, entry)) => adapter.route(context, &entry),
            None => user_program::route(config),
        }
    }

    fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str> {
        config.api_key_env.as_deref()
    }

    fn own_credentials(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
    ) -> Option<Credentials> {
        let (adapter, entry) = self.as_client(config)?;
        adapter.own_credentials(context, &entry)
    }

    fn fetch_secrets(&self, context: &AdapterContext, config: &AdapterConfig) -> Result<Secrets> {
        match self.as_client(config) {
            Some((adapter, entry)) => adapter.fetch_secrets(context, &entry),
            None => Ok(Secrets::default()),
        }
    }

    fn check_project(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        project: &ProjectLocation,
    ) -> Result<()> {
        match self.as_client(config) {
            Some((adapter, entry)) => adapter.check_project(context, &entry, project),
            None => Ok(()),
        }
    }

    fn program(&self, config: &AdapterConfig) -> Option<String> {
        user_program::program(config)
    }

    fn obstacle(&self, context: &AdapterContext, config: &AdapterConfig) -> Option<String> {
        match self.as_client(config) {
            Some((adapter, entry)) => adapter.obstacle(context, &entry),
            None => user_program::obstacle(context, config),
        }
    }

    fn context_window(&self, _: &AdapterContext, config: &AdapterConfig) -> Option<ContextWindow> {
        ContextWindow::configured(config)
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        prompt(packet)
    }

    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let config = &request.model.adapter;
        let argv = argv(config)?;
        let Some(client) = self.known_client(config) else {
            return Launch::new(context, request, None)?.call(receipt);
        };
        let (entry, command) = (client.own_entry(config), client.plain_command(&argv));
        client.own.with_setup(
            context,
            request,
            &entry,
            &command,
            receipt,
            |request, setup, receipt| {
                Launch::new(context, request, Some((client, setup)))?.call(receipt)
            },
        )
    }

    fn version(&self, context: &AdapterContext, config: &AdapterConfig) -> Result<Option<String>> {
        // A launcher or a wrapper might do more than print the client's version.
        let argv = argv(config)?;
        match self.known_client(config).filter(|client| client.is_started_by(&argv, false)) {
            Some(client) => client.own.version(context, &client.own_entry(config)),
            None => Ok(None),
        }
    }

    fn default_family(&self, config: &AdapterConfig) -> DefaultFamily {
        match self.as_client(config) {
            Some((adapter, entry)) => adapter.default_family(&entry),
            None => DefaultFamily::Unknown,
        }
    }
}

#[cfg(test)]
mod tests;
