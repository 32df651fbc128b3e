//! Asks a self-hosted, OpenAI-compatible server how large a model's context is.

use countersign_core::registry::{Adapter, Kind};
use serde_json::{Value, json};

use super::http::{get_json, is_loopback, post_json};
use crate::caller::Caller;

/// What a server says about a model's context, in tokens.
pub(crate) enum ServerContext {
    Exactly(usize),
    /// Ollama will load the model with a size that it does not tell beforehand.
    OllamaDefault {
        at_most: usize,
    },
    Unknown,
}

/// Knows llama.cpp, Ollama and vLLM. Hosted services are not asked: they refuse a prompt that is
/// too long, and do not cut it.
pub(crate) fn ask_server_for_context(caller: &Caller, adapter: &Adapter) -> ServerContext {
    let (Kind::Openai, Some(url), Some(model)) = (adapter.kind, &adapter.base_url, &adapter.model)
    else {
        return ServerContext::Unknown;
    };
    let is_self_hosted =
        url.starts_with("http://") || url.parse().is_ok_and(|url| is_loopback(&url));
    if !is_self_hosted {
        return ServerContext::Unknown;
    }
    // If the key is missing, the call itself fails and says so.
    let key = caller.api_key(adapter).ok().flatten().unwrap_or_else(|| "none".to_owned());
    let api = url.trim_end_matches('/');
    let root = api.trim_end_matches("/v1");
    let get = |url: String| get_json(caller.host, &url, &key);

    if let Some(tokens) = get(format!("{root}/props")).as_ref().and_then(llama_cpp_context) {
        return ServerContext::Exactly(tokens);
    }
    let running = get(format!("{root}/api/ps")).unwrap_or_default();
    if running.get("models").is_some() {
        if let Some(tokens) = listed_size(&running["models"], "name", model, "context_length") {
            return ServerContext::Exactly(tokens);
        }
        let question = json!({"model": model});
        let shown = post_json(caller.host, &format!("{root}/api/show"), &key, &question);
        return unloaded_ollama_context(&shown.unwrap_or_default());
    }
    let listing = get(format!("{api}/models")).unwrap_or_default();
    match listed_size(&listing["data"], "id", model, "max_model_len") {
        Some(tokens) => ServerContext::Exactly(tokens),
        None => ServerContext::Unknown,
    }
}

/// The context of one request, from the answer to llama.cpp's `/props`.
pub(super) fn llama_cpp_context(props: &Value) -> Option<usize> {
    size(&props["default_generation_settings"]["n_ctx"])
}

/// From the answer to Ollama's `/api/show`.
fn unloaded_ollama_context(shown: &Value) -> ServerContext {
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
    ServerContext::OllamaDefault { at_most }
}

/// The `size_key` of the entry of `models` whose `name_key` is `model`.
fn listed_size(models: &Value, name_key: &str, model: &str, size_key: &str) -> Option<usize> {
    let is_wanted =
        |name: &str| name.trim_end_matches(":latest") == model.trim_end_matches(":latest");
    let mut entries = models.as_array()?.iter();
    let entry = entries.find(|entry| entry[name_key].as_str().is_some_and(is_wanted))?;
    size(&entry[size_key])
}

fn size(value: &Value) -> Option<usize> {
    usize::try_from(value.as_u64()?).ok().filter(|tokens| *tokens > 0)
}
