//! The `openai` adapter, for OpenAI's Chat Completions API and the many servers that copy it.

mod ollama;
pub(super) mod protocol;
pub(super) mod server_context;

use countersign_core::adapter::{AdapterConfig, Pictures};
use countersign_sandbox::Logins;

use self::ollama::Ollama;
use self::protocol::ChatCompletions;
use super::common::chat::api::{ApiSettings, ChatApi, ServerContext};
use super::common::chat::protocol::Protocol;
use crate::adapter::{AdapterDefinition, ConfigKeys, DefaultFamily, Shorthand};
use crate::adapter_context::AdapterContext;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: Openai::KIND,
    data: include_str!("openai.toml"),
    logins: Logins { paths: &[".ollama/id_ed25519"], variables: &[], moved_by: &[] },
    agent_files: &[],
    load: |tables| Openai { ollama: tables.take("ollama")? }.load(tables),
};

struct Openai {
    ollama: Ollama,
}

impl ChatApi for Openai {
    const KIND: &'static str = "openai";
    const KEYS: ConfigKeys = ConfigKeys {
        required: &["base_url", "model"],
        optional: &["api_key_env", "request", "max_steps", "image_edge"],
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
        server_context::ask_server(context, config, self.ollama.context_tokens)
    }

    fn shorthands(&self, context: &AdapterContext, settings: &ApiSettings) -> Vec<Shorthand> {
        let hosted = AdapterConfig {
            base_url: Some(settings.base_url.clone()),
            api_key_env: Some(settings.key_variable.clone()),
            context_tokens: Some(settings.context_tokens),
            ..AdapterConfig::new(Self::KIND, None)
        };
        let local = AdapterConfig {
            base_url: Some(self.ollama.url(context.host)),
            context_tokens: Some(self.ollama.context_tokens),
            ..AdapterConfig::new(Self::KIND, None)
        };
        let family = DefaultFamily::Known(settings.family.clone());
        vec![
            Shorthand { name: Self::KIND, config: hosted, family },
            Shorthand {
                name: ollama::SHORTHAND,
                config: local,
                family: DefaultFamily::FromModelName,
            },
        ]
    }

    fn find_installed(&self, context: &AdapterContext, notes: &mut Vec<String>) -> Vec<String> {
        self.ollama.find_installed(context, notes)
    }
}
