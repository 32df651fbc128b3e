//! The `ollama` adapter, for Ollama's own API. Unlike its copy of OpenAI's, that lets a request
//! choose the size of the context.

pub(super) mod model_details;
mod protocol;

use std::net::Ipv6Addr;
use std::sync::Arc;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, Pictures};
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::Map;

use self::model_details::ModelDetails;
use self::protocol::OllamaChat;
use super::common::chat::api::{ApiAdapter, ApiSettings, ChatApi, ServerContext};
use super::common::chat::protocol::Protocol;
use super::common::http::get_json;
use super::common::json::positive_size;
use crate::adapter::{Adapter, AdapterDefinition, ConfigKeys};
use crate::adapter_context::AdapterContext;
use crate::vendor_tables::VendorTables;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: Ollama::KIND,
    data: include_str!("ollama.toml"),
    logins: Logins { paths: &[".ollama/id_ed25519"], variables: &[], moved_by: &[] },
    agent_files: &[],
    load,
};

/// The `[ollama]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ollama {
    program: String,
    base_url: String,
    url_variable: String,
    /// The variable in which a user gives Ollama its default context.
    context_variable: String,
    /// The context that is asked for if nothing else sets one.
    context_tokens: usize,
}

fn load(tables: &mut VendorTables) -> Result<Arc<dyn Adapter>> {
    let api: Ollama = tables.take(Ollama::KIND)?;
    let settings = ApiSettings {
        base_url: api.base_url.clone(),
        key_variable: None,
        family: None,
        context_tokens: api.context_tokens,
        request: Map::new(),
    };
    Ok(Arc::new(ApiAdapter { api, settings }))
}

impl ChatApi for Ollama {
    const KIND: &'static str = "ollama";
    const KEYS: ConfigKeys = ConfigKeys {
        required: &["model"],
        optional: &["base_url", "api_key_env", "request", "max_steps", "idle_secs", "image_edge"],
    };
    const PROTOCOL: &'static dyn Protocol = &OllamaChat;
    const PICTURES: Pictures = Pictures::Carried;
    const NAMES_SERVED_MODEL: bool = true;

    /// Each request asks for the size that results from this, so the server has no say in it.
    fn server_context(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        _: &ApiSettings,
    ) -> ServerContext {
        let details = ModelDetails::ask(context, config);
        let requested =
            config.request.get("options").and_then(|options| positive_size(&options["num_ctx"]));
        let exported =
            context.host.var(&self.context_variable).and_then(|size| size.to_str()?.parse().ok());
        let default =
            requested.or(details.configured_tokens()).or(exported.filter(|size| *size > 0));
        let at_most = [requested, details.trained_tokens()].into_iter().flatten().min();
        ServerContext::Unknown {
            default: default.unwrap_or(self.context_tokens),
            at_most: at_most.unwrap_or(usize::MAX),
        }
    }

    fn default_url(&self, context: &AdapterContext, _: &ApiSettings) -> String {
        self.url(context)
    }

    fn drops_pictures(&self, context: &AdapterContext, config: &AdapterConfig) -> bool {
        ModelDetails::ask(context, config).lacks_vision()
    }

    /// The address is written out, so that a run keeps its recipient if the variable changes.
    fn shorthand(&self, context: &AdapterContext, _: &ApiSettings) -> AdapterConfig {
        AdapterConfig { base_url: Some(self.url(context)), ..AdapterConfig::new(Self::KIND, None) }
    }

    fn find_installed(&self, context: &AdapterContext, notes: &mut Vec<String>) -> Vec<String> {
        if context.find_program(&self.program).is_err() {
            return Vec::new();
        }
        let url = format!("{}/v1/models", self.url(context));
        let Some(listing) = get_json(context.host, &url, "ollama") else {
            notes.push("Ollama is installed but not running, so its models are left out.".into());
            return Vec::new();
        };
        let models = listing["data"].as_array().into_iter().flatten();
        let names = models.filter_map(|model| model["id"].as_str());
        names
            .filter(|name| !name.contains("embed"))
            .map(|name| format!("{}:{name}", Self::KIND))
            .collect()
    }
}

impl Ollama {
    fn url(&self, context: &AdapterContext) -> String {
        let Some(address) = context.host.var(&self.url_variable) else {
            return self.base_url.clone();
        };
        let usual_port = self.base_url.rsplit(':').next().unwrap_or_default();
        complete_url(&address.to_string_lossy(), usual_port)
    }
}

/// The URL for an `address` that may leave out the scheme, the host and the port. The server reads
/// the same variable, so it may also name every interface of this machine.
fn complete_url(address: &str, usual_port: &str) -> String {
    let address = address.trim().trim_end_matches('/');
    let url = if address.contains("://") {
        address.to_owned()
    } else if address.starts_with(':') && address.parse::<Ipv6Addr>().is_err() {
        format!("http://127.0.0.1{address}")
    } else if let Ok(host) = address.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        format!("http://[{host}]:{usual_port}")
    } else if address.contains(':') {
        format!("http://{address}")
    } else {
        format!("http://{address}:{usual_port}")
    };
    url.replacen("://0.0.0.0:", "://127.0.0.1:", 1).replacen("://[::]:", "://[::1]:", 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_usual_form_of_the_address_is_understood() {
        for (address, url) in [
            ("gpu", "http://gpu:11434"),
            ("gpu:81", "http://gpu:81"),
            ("https://gpu/", "https://gpu"),
            (":81", "http://127.0.0.1:81"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            ("http://0.0.0.0:81", "http://127.0.0.1:81"),
            ("::", "http://[::1]:11434"),
            ("[fd00::1]:81", "http://[fd00::1]:81"),
        ] {
            assert_eq!(complete_url(address, "11434"), url);
        }
    }
}
