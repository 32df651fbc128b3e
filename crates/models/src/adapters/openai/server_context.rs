//! Asks a self-hosted, OpenAI-compatible server how large a model's context is.

use countersign_core::adapter::AdapterConfig;
use serde_json::{Value, json};

use crate::adapter_context::AdapterContext;
use crate::adapters::common::chat::api::ServerContext;
use crate::adapters::common::http::{get_json, is_loopback, post_json};

/// What is assumed of a server that says nothing of its context.
const UNKNOWN: ServerContext = ServerContext::Unknown { default: 32_768, at_most: usize::MAX };

/// Asks in the ways of llama.cpp, Ollama and vLLM. `ollama_default` is the size that is assumed of
/// a model which Ollama has not loaded yet.
pub(super) fn ask_server(
    context: &AdapterContext,
    config: &AdapterConfig,
    ollama_default: usize,
) -> ServerContext {
    let Some(url) = &config.base_url else { return UNKNOWN };
    let Some(model) = &config.model else { return UNKNOWN };
    let is_self_hosted = url.starts_with("http://") || is_loopback(url);
    if !is_self_hosted {
        return UNKNOWN;
    }
    let key = match context.api_key(config.api_key_env.as_deref()) {
        Ok(Some(key)) => key,
        // If the key is missing, the call itself fails and says so.
        Ok(None) | Err(_) => "none".to_owned(),
    };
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
        let question = json!({"model": model});
        let shown = post_json(context.host, &format!("{root}/api/show"), &key, &question);
        return unloaded_ollama_context(&shown.unwrap_or_default(), ollama_default);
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
    size(&props["default_generation_settings"]["n_ctx"])
}

/// The context of a model that is not loaded, from the answer to Ollama's `/api/show`.
fn unloaded_ollama_context(shown: &Value, default: usize) -> ServerContext {
    let mut at_most = usize::MAX;
    for (key, value) in shown["model_info"].as_object().into_iter().flatten() {
        if key.ends_with(".context_length") {
            at_most = size(value).unwrap_or(at_most);
        }
    }
    for line in shown["parameters"].as_str().unwrap_or_default().lines() {
        if let Some(value) = line.trim().strip_prefix("num_ctx")
            && let Ok(tokens @ 1..) = value.trim().parse::<usize>()
        {
            return ServerContext::Exactly(tokens.min(at_most));
        }
    }
    ServerContext::Unknown { default, at_most }
}

/// The `size_key` of the entry of `models` whose `name_key` is `model`.
fn listed_size(models: &Value, name_key: &str, model: &str, size_key: &str) -> Option<usize> {
    let is_wanted =
        |name: &str| name.trim_end_matches(":latest") == model.trim_end_matches(":latest");
    let mut entries = models.as_array()?.iter();
    let entry = entries.find(|entry| entry[name_key].as_str().is_some_and(is_wanted))?;
    size(&entry[size_key])
}

/// A size in tokens, if `value` is a number above 0.
fn size(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok().filter(|tokens| *tokens > 0)
}
