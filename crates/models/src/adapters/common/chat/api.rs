//! The adapter for any chat API that is reached at an address.

use std::sync::Arc;

use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::{Code, Error, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::connection::{Connection, Endpoint};
use super::protocol::Protocol;
use super::{converse, prompt_text};
use crate::adapter::{Adapter, ConfigKeys, Credentials, DefaultFamily, Location, Route, Shorthand};
use crate::adapter_context::AdapterContext;
use crate::adapters::common::http::{is_closed_local_port, proxy_for, service_location};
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
    pub(crate) key_variable: Option<String>,
    /// The family of every model at that address. A server that the user runs has none.
    pub(crate) family: Option<String>,
    pub(crate) context_tokens: usize,
    /// Fields for every request.
    #[serde(default)]
    pub(crate) request: Map<String, Value>,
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

    /// What the server at the entry's `base_url` says about the model's context. A hosted service is
    /// not asked, as it refuses a prompt that is too long and does not cut it.
    fn server_context(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        settings: &ApiSettings,
    ) -> ServerContext;

    /// The address of an entry that names none.
    fn default_url(&self, _context: &AdapterContext, settings: &ApiSettings) -> String {
        settings.base_url.clone()
    }

    /// Whether the server would drop the pictures of a prompt without an error.
    fn drops_pictures(&self, context: &AdapterContext, config: &AdapterConfig) -> bool;

    /// The entry that the API's kind stands for on the command line, without its model.
    fn shorthand(&self, _context: &AdapterContext, _settings: &ApiSettings) -> AdapterConfig {
        AdapterConfig::new(Self::KIND, None)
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

pub(crate) struct ApiAdapter<A> {
    pub(crate) api: A,
    pub(crate) settings: ApiSettings,
}

impl<A: ChatApi> ApiAdapter<A> {
    /// The entry, with the address that its requests go to.
    fn with_url(&self, context: &AdapterContext, config: &AdapterConfig) -> AdapterConfig {
        AdapterConfig { base_url: Some(self.base_url(context, config)), ..config.clone() }
    }

    fn base_url(&self, context: &AdapterContext, config: &AdapterConfig) -> String {
        config.base_url.clone().unwrap_or_else(|| self.api.default_url(context, &self.settings))
    }

    fn server_context(&self, context: &AdapterContext, config: &AdapterConfig) -> ServerContext {
        self.api.server_context(context, &self.with_url(context, config), &self.settings)
    }

    fn vendors_family(&self) -> DefaultFamily {
        self.settings.family.clone().map_or(DefaultFamily::FromModelName, DefaultFamily::Known)
    }

    /// The smaller of what the entry and its server say.
    fn window(&self, context: &AdapterContext, config: &AdapterConfig) -> ContextWindow {
        match self.server_context(context, config) {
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

    fn route(&self, context: &AdapterContext, config: &AdapterConfig) -> Route {
        let url = self.base_url(context, config);
        let recipient =
            format!("{} at {url}", config.model.as_deref().unwrap_or("its default model"));
        if url == self.settings.base_url && self.settings.family.is_some() {
            let sole_vendor = self.settings.family.clone();
            return Route { recipient, location: Location::Vendor, sole_vendor };
        }
        Route { recipient, location: service_location(Some(&url)), sole_vendor: None }
    }

    /// The vendor's usual variable is read only for the vendor's own address.
    fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str> {
        match (&config.api_key_env, &config.base_url) {
            (Some(variable), _) => Some(variable),
            (None, None) => self.settings.key_variable.as_deref(),
            (None, Some(_)) => None,
        }
    }

    fn own_credentials(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<Credentials> {
        None
    }

    fn program(&self, _: &AdapterConfig) -> Option<String> {
        None
    }

    fn obstacle(&self, context: &AdapterContext, config: &AdapterConfig) -> Option<String> {
        let url = self.base_url(context, config);
        if is_closed_local_port(&url) {
            return Some(format!("nothing is listening at {url}"));
        }
        let error = proxy_for(context.host, &url).err()?;
        Some(format!("{error}. {}", error.hint.trim_end_matches('.')))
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
        if !request.packet.pictures().is_empty()
            && self.api.drops_pictures(context, &self.with_url(context, config))
        {
            let message = "the model has no vision, and its server would drop the pictures";
            return Err(Error::new(
                Code::ModelUnavailable,
                message,
                "Start anew with a supervisor that has vision.",
            ));
        }
        let window = self.window(context, config);
        let endpoint = Endpoint {
            protocol: A::PROTOCOL,
            base_url: &self.base_url(context, config),
            key: context.api_key(self.key_variable(config))?,
            dialect: Dialect::Strict,
            window,
            default_fields: &self.settings.request,
            is_started_by_call: false,
        };
        let mut connection = Connection::new(context, request, endpoint)?;
        let reply = converse(request, &mut connection, receipt)?;
        // Some servers tell the size of a model's context only once the model is loaded.
        if !window.is_confirmed
            && let ServerContext::Exactly(tokens) = self.server_context(context, config)
            && connection.longest_prompt() > tokens
        {
            return Err(truncated(&format!(
                "the server has loaded the model with {tokens} tokens"
            )));
        }
        Ok(reply)
    }

    fn default_family(&self, config: &AdapterConfig) -> DefaultFamily {
        if config.base_url.is_some() && self.settings.family.is_some() {
            return DefaultFamily::Unknown;
        }
        self.vendors_family()
    }

    fn shorthands(&self, context: &AdapterContext) -> Vec<Shorthand> {
        let config = self.api.shorthand(context, &self.settings);
        vec![Shorthand { name: A::KIND, config, family: self.vendors_family() }]
    }

    fn find_installed(&self, context: &AdapterContext, notes: &mut Vec<String>) -> Vec<String> {
        self.api.find_installed(context, notes)
    }
}
