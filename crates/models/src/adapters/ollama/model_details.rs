//! What Ollama's `/api/show` says of a model.

use countersign_core::adapter::AdapterConfig;
use serde_json::{Value, json};

use super::protocol::root_url;
use crate::adapter_context::AdapterContext;
use crate::adapters::common::http::{lookup_key, post_json};
use crate::adapters::common::json::positive_size;

/// The answer, which is null if the server has given none.
pub(crate) struct ModelDetails(Value);

impl ModelDetails {
    /// Asks the server at the entry's `base_url` about the entry's model.
    pub(crate) fn ask(context: &AdapterContext, config: &AdapterConfig) -> Self {
        let url = format!("{}/api/show", root_url(config.base_url.as_deref().unwrap_or_default()));
        let question = json!({"model": config.model});
        Self(
            post_json(context.host, &url, &lookup_key(context, config), &question)
                .unwrap_or_default(),
        )
    }

    /// The context that the model was trained with. Ollama gives it no more, whatever is asked for.
    pub(crate) fn trained_tokens(&self) -> Option<usize> {
        let info = &self.0["model_info"];
        let sizes = info.as_object()?.iter().filter(|(key, _)| key.ends_with(".context_length"));
        // An encoder of pictures may have a context too, under a longer key.
        positive_size(sizes.min_by_key(|(key, _)| key.len())?.1)
    }

    /// The `num_ctx` of the model's Modelfile.
    pub(crate) fn configured_tokens(&self) -> Option<usize> {
        let mut lines = self.0["parameters"].as_str()?.lines();
        let value = lines.find_map(|line| line.trim().strip_prefix("num_ctx"))?;
        value.trim().parse().ok().filter(|tokens| *tokens > 0)
    }

    pub(crate) fn lacks_vision(&self) -> bool {
        self.0["capabilities"].as_array().is_some_and(|all| !all.contains(&json!("vision")))
    }
}
