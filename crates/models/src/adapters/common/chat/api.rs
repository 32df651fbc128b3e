//! The adapter for any chat API that is reached at an address.

use std::sync::Arc;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::connection::{Connection, Endpoint};
use super::protocol::Protocol;
use super::{converse, prompt_text};
use crate::adapter::{Adapter, ConfigKeys, Credentials, DefaultFamily, Location, Route, Shorthand};
use crate::adapter_context::AdapterContext;
use crate::adapters::common::http::{is_closed_local_port, service_location};
use crate::call::{CallRequest, Receipt};
use crate::context_window::{ContextWindow, truncated};
use crate::question::Packet;
use crate::reply_schema::Dialect;
use crate::vendor_tables::VendorTables;

/// The table that each chat API has in its data file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApiSettings {
    /// The vendor's own address.
    pub(crate) base_url: String,
    /// The variable that usually holds the key for that address.
    pub(crate) key_variable: String,
    pub(crate) family: String,
    pub(crate) context_tokens: usize,
    /// Fields for every request.
    #[serde(default)]
    request: Map<String, Value>,
}

/// What a server says about a model's context, in tokens.
pub(crate) enum ServerContext {
    Exactly(usize),
    /// The server has not said. It will probably use `default` tokens, and never more than `at_most`.
    Unknown {
        default: usize,
        at_most: usize,
    },
}

/// What is particular to one vendor's chat API.
pub(crate) trait ChatApi: Send + Sync + Sized + 'static {
    const KIND: &'static str;
    const KEYS: ConfigKeys;
    const PROTOCOL: &'static dyn Protocol;
    const PICTURES: Pictures;
    /// Whether a reply names the model that served it.
    const NAMES_SERVED_MODEL: bool;

    /// What the entry's server says about the model's context. A hosted service is not asked, as it
    /// refuses a prompt that is too long and does not cut it.
    fn server_context(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        settings: &ApiSettings,
    ) -> ServerContext;

    fn shorthands(&self, _context: &AdapterContext, settings: &ApiSettings) -> Vec<Shorthand> {
        let config = AdapterConfig::new(Self::KIND, None);
        vec![Shorthand {
            name: Self::KIND,
            config,
            family: DefaultFamily::Known(settings.family.clone()),
        }]
    }

    /// The shorthands of the models that a server on this machine offers.
    fn find_installed(&self, _context: &AdapterContext, _notes: &mut Vec<String>) -> Vec<String> {
        Vec::new()
    }

    /// Makes the API's adapter, with the settings in the table that is named for its kind.
    fn load(self, tables: &mut VendorTables) -> Result<Arc<dyn Adapter>> {
        Ok(Arc::new(ApiAdapter { api: self, settings: tables.take(Self::KIND)? }))
    }
}

struct ApiAdapter<A> {
    api: A,
    settings: ApiSettings,
}

impl<A: ChatApi> ApiAdapter<A> {
    fn base_url<'a>(&'a self, config: &'a AdapterConfig) -> &'a str {
        config.base_url.as_ref().unwrap_or(&self.settings.base_url)
    }

    /// The smaller of what the entry and its server say.
    fn window(&self, context: &AdapterContext, config: &AdapterConfig) -> ContextWindow {
        match self.api.server_context(context, config, &self.settings) {
            ServerContext::Exactly(tokens) => ContextWindow {
                tokens: tokens.min(config.context_tokens.unwrap_or(usize::MAX)),
                is_confirmed: true,
            },
            ServerContext::Unknown { default, at_most } => {
                ContextWindow::assumed(config.context_tokens.unwrap_or(default).min(at_most))
            }
        }
    }
}

impl<A: ChatApi> Adapter for ApiAdapter<A> {
    fn keys(&self) -> ConfigKeys {
        A::KEYS
    }

    fn traits(&self, _: &AdapterConfig) -> AdapterTraits {
        AdapterTraits {
            tools: Tools::Editor,
            model_source: ModelSource::Service,
            names_served_model: A::NAMES_SERVED_MODEL,
            pictures: A::PICTURES,
        }
    }

    fn route(&self, _: &AdapterContext, config: &AdapterConfig) -> Route {
        let url = self.base_url(config);
        let recipient =
            format!("{} at {url}", config.model.as_deref().unwrap_or("its default model"));
        if url == self.settings.base_url {
            let sole_vendor = Some(self.settings.family.clone());
            return Route { recipient, location: Location::Vendor, sole_vendor };
        }
        Route { recipient, location: service_location(Some(url)), sole_vendor: None }
    }

    /// The vendor's usual variable is read only for the vendor's own address.
    fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str> {
        match (&config.api_key_env, &config.base_url) {
            (Some(variable), _) => Some(variable),
            (None, None) => Some(&self.settings.key_variable),
            (None, Some(_)) => None,
        }
    }

    fn own_credentials(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<Credentials> {
        None
    }

    fn program(&self, _: &AdapterConfig) -> Option<String> {
        None
    }

    fn obstacle(&self, _: &AdapterContext, config: &AdapterConfig) -> Option<String> {
        let url = config.base_url.as_ref()?;
        if is_closed_local_port(url) {
            Some(format!("nothing is listening at {url}"))
        } else {
            None
        }
    }

    fn context_window(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
    ) -> Option<ContextWindow> {
        Some(self.window(context, config))
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        prompt_text(packet, Dialect::Strict)
    }

    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let config = &request.model.adapter;
        let window = self.window(context, config);
        let endpoint = Endpoint {
            protocol: A::PROTOCOL,
            base_url: self.base_url(config),
            key: context.api_key(self.key_variable(config))?,
            dialect: Dialect::Strict,
            window,
            default_fields: &self.settings.request,
        };
        let mut connection = Connection::new(context, request, endpoint)?;
        let reply = converse(request, &mut connection, receipt)?;
        // Some servers tell the size of a model's context only once the model is loaded.
        if !window.is_confirmed
            && let ServerContext::Exactly(tokens) =
                self.api.server_context(context, config, &self.settings)
            && connection.longest_prompt() > tokens
        {
            return Err(truncated(&format!(
                "the server has loaded the model with {tokens} tokens"
            )));
        }
        Ok(reply)
    }

    fn default_family(&self, config: &AdapterConfig) -> DefaultFamily {
        match config.base_url {
            Some(_) => DefaultFamily::Unknown,
            None => DefaultFamily::Known(self.settings.family.clone()),
        }
    }

    fn shorthands(&self, context: &AdapterContext) -> Vec<Shorthand> {
        self.api.shorthands(context, &self.settings)
    }

    fn find_installed(&self, context: &AdapterContext, notes: &mut Vec<String>) -> Vec<String> {
        self.api.find_installed(context, notes)
    }
}
