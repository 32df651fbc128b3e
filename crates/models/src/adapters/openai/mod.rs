//! The adapters for OpenAI's APIs and the many servers that copy them: `openai` for Chat
//! Completions, and `openai-responses` for Responses.

pub(super) mod protocol;
mod responses;
pub(super) mod server_context;

use countersign_core::adapter::{AdapterConfig, Pictures};
use countersign_sandbox::Logins;

use self::protocol::ChatCompletions;
use self::responses::Responses;
use super::common::chat::api::{ApiSettings, ChatApi, ServerContext};
use super::common::chat::protocol::Protocol;
use crate::adapter::{AdapterDefinition, ConfigKeys};
use crate::adapter_context::AdapterContext;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: Openai::KIND,
    data: include_str!("openai.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load: |tables| Openai.load(tables),
};

pub(super) const RESPONSES_ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: OpenaiResponses::KIND,
    data: include_str!("responses.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load: |tables| OpenaiResponses.load(tables),
};

struct Openai;

impl ChatApi for Openai {
    const KIND: &'static str = "openai";
    const KEYS: ConfigKeys = ConfigKeys {
        required: &["base_url", "model"],
        optional: &["api_key_env", "request", "max_steps", "idle_secs", "image_edge"],
    };
    const PROTOCOL: &'static dyn Protocol = &ChatCompletions;
    const PICTURES: Pictures = Pictures::Carried;
    const NAMES_SERVED_MODEL: bool = true;

    fn server_context(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        _: &ApiSettings,
    ) -> ServerContext {
        server_context::ask_server(context, config)
    }

    fn drops_pictures(&self, context: &AdapterContext, config: &AdapterConfig) -> bool {
        server_context::drops_pictures(context, config)
    }

    fn shorthand(&self, _: &AdapterContext, settings: &ApiSettings) -> AdapterConfig {
        AdapterConfig {
            base_url: Some(settings.base_url.clone()),
            api_key_env: settings.key_variable.clone(),
            context_tokens: Some(settings.context_tokens),
            ..AdapterConfig::new(Self::KIND, None)
        }
    }
}

struct OpenaiResponses;

impl ChatApi for OpenaiResponses {
    const KIND: &'static str = "openai-responses";
    const KEYS: ConfigKeys = ConfigKeys {
        required: &["model"],
        optional: &["base_url", "api_key_env", "request", "max_steps", "idle_secs", "image_edge"],
    };
    const PROTOCOL: &'static dyn Protocol = &Responses;
    const PICTURES: Pictures = Pictures::Carried;
    const NAMES_SERVED_MODEL: bool = true;

    fn server_context(
        &self,
        context: &AdapterContext,
        config: &AdapterConfig,
        settings: &ApiSettings,
    ) -> ServerContext {
        if config.base_url.as_ref() == Some(&settings.base_url) {
            return ServerContext::Unknown {
                default: settings.context_tokens,
                at_most: usize::MAX,
            };
        }
        server_context::ask_server(context, config)
    }

    fn drops_pictures(&self, context: &AdapterContext, config: &AdapterConfig) -> bool {
        server_context::drops_pictures(context, config)
    }
}
