//! Asks a self-hosted, OpenAI-compatible server how large a model's context is.

use countersign_core::adapter::AdapterConfig;
use serde_json::Value;

use crate::adapter_context::AdapterContext;
use crate::adapters::common::chat::api::ServerContext;
use crate::adapters::common::http::{get_json, is_loopback, lookup_key};
use crate::adapters::common::json::positive_size;
use crate::adapters::ollama::model_details::ModelDetails;

/// What is assumed of a server that says nothing of its context.
const UNKNOWN: ServerContext = ServerContext::Unknown { default: 32_768, at_most: usize::MAX };
/// The least context with which Ollama loads a model that sets none.
const OLLAMA_DEFAULT_TOKENS: usize = 4096;

/// The entry's address, if that is not a hosted service's.
fn self_hosted_url(config: &AdapterConfig) -> Option<&str> {
    config.base_url.as_deref().filter(|url| url.starts_with("http://") || is_loopback(url))
}

/// Whether the server is Ollama, and the model has no vision.
pub(super) fn drops_pictures(context: &AdapterContext, config: &AdapterConfig) -> bool {
    self_hosted_url(config).is_some() && ModelDetails::ask(context, config).lacks_vision()
}

/// Asks in the ways of llama.cpp, Ollama and vLLM.
pub(super) fn ask_server(context: &AdapterContext, config: &AdapterConfig) -> ServerContext {
    let Some(url) = self_hosted_url(config) else { return UNKNOWN };
    let Some(model) = &config.model else { return UNKNOWN };
    let key = lookup_key(context, config);
    let api = url.trim_end_matches('/');
    let root = api.trim_end_matches("/v1");
    let get = |url: String| get_json(context.host, &url, &key);

    if let Some(tokens) = get(format!("{root}/props")).as_ref().and_then(llama_cpp_context) {
        return ServerContext::Exactly(tokens);
    }
    let running = get(format!("{root}/api/ps")).unwrap_or_default();
    if running.get("models").is_some() {
        if let Some(tokens) = listed_size(&running["models"], "name", model, "context_length") {
            return ServerContext::Exactly(tokens);
        }
        let details = ModelDetails::ask(context, config);
        let at_most = details.trained_tokens().unwrap_or(usize::MAX);
        return match details.configured_tokens() {
            Some(tokens) => ServerContext::Exactly(tokens.min(at_most)),
            None => ServerContext::Unknown { default: OLLAMA_DEFAULT_TOKENS, at_most },
        };
    }
    let listing = get(format!("{api}/models")).unwrap_or_default();
    match listed_size(&listing["data"], "id", model, "max_model_len") {
        Some(tokens) => ServerContext::Exactly(tokens),
        None => {
            tracing::debug!(model, "the server does not say how large the context is");
            UNKNOWN
        }
    }
}

/// The context of one request, from the answer to llama.cpp's `/props`.
pub(crate) fn llama_cpp_context(props: &Value) -> Option<usize> {
    positive_size(&props["default_generation_settings"]["n_ctx"])
}

/// The `size_key` of the entry of `models` whose `name_key` is `model`.
fn listed_size(models: &Value, name_key: &str, model: &str, size_key: &str) -> Option<usize> {
    let is_wanted =
        |name: &str| name.trim_end_matches(":latest") == model.trim_end_matches(":latest");
    let mut entries = models.as_array()?.iter();
    let entry = entries.find(|entry| entry[name_key].as_str().is_some_and(is_wanted))?;
    positive_size(&entry[size_key])
}
