//! Finds Ollama and its models. It is no adapter of its own: `ollama:MODEL` stands for an `openai`
//! entry with Ollama's address.

use countersign_sandbox::Host;
use serde::Deserialize;

use crate::adapter_context::AdapterContext;
use crate::adapters::common::http::get_json;

pub(super) const SHORTHAND: &str = "ollama";

/// The `[ollama]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ollama {
    program: String,
    base_url: String,
    url_variable: String,
    /// The context with which Ollama loads a model that sets none.
    pub(super) context_tokens: usize,
}

impl Ollama {
    /// The address of Ollama's Chat Completions API. The user's variable may leave out the scheme
    /// and the port.
    pub(super) fn url(&self, host: &Host) -> String {
        let configured = host.var(&self.url_variable).map(|value| value.to_string_lossy());
        match configured.as_deref().map(|url| url.trim_end_matches('/')) {
            None => format!("{}/v1", self.base_url),
            Some(url) if url.contains("://") => format!("{url}/v1"),
            Some(address) if address.contains(':') => format!("http://{address}/v1"),
            Some(name) => {
                let usual_port = self.base_url.rsplit(':').next().unwrap_or_default();
                format!("http://{name}:{usual_port}/v1")
            }
        }
    }

    /// The shorthands of Ollama's chat models, if it is installed and running.
    pub(super) fn find_installed(
        &self,
        context: &AdapterContext,
        notes: &mut Vec<String>,
    ) -> Vec<String> {
        if context.find_program(&self.program).is_err() {
            return Vec::new();
        }
        let url = format!("{}/models", self.url(context.host));
        let Some(listing) = get_json(context.host, &url, "ollama") else {
            notes.push("Ollama is installed but not running, so its models are left out.".into());
            return Vec::new();
        };
        let models = listing["data"].as_array().into_iter().flatten();
        let names = models.filter_map(|model| model["id"].as_str());
        names
            .filter(|name| !name.contains("embed"))
            .map(|name| format!("{SHORTHAND}:{name}"))
            .collect()
    }
}
