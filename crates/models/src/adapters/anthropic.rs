//! The `anthropic` adapter, for Anthropic's Messages API.

use countersign_core::adapter::{AdapterConfig, Pictures};
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::{Value, json};

use super::common::chat::api::{ApiSettings, ChatApi, ServerContext};
use super::common::chat::protocol::{
    ChatRequest, Completion, EncodedPicture, Protocol, ReplyFormat, object_at, with_version,
};
use super::common::json::{Lenient, Optional, Text, parse_or_default, sum_known};
use crate::adapter::{AdapterDefinition, ConfigKeys};
use crate::adapter_context::AdapterContext;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: Anthropic::KIND,
    data: include_str!("anthropic.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load: |tables| Anthropic.load(tables),
};

/// The reasons for which a model stops when it has said all that it meant to.
const NATURAL_ENDS: &[&str] = &["end_turn", "stop_sequence"];

struct Anthropic;

#[derive(Default, Deserialize)]
struct Response {
    model: Text,
    content: Lenient<Vec<Lenient<ContentBlock>>>,
    stop_reason: Optional<String>,
    usage: Lenient<TokenCounts>,
}

#[derive(Default, Deserialize)]
struct ContentBlock {
    text: Optional<String>,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    input_tokens: Optional<u64>,
    cache_creation_input_tokens: Optional<u64>,
    cache_read_input_tokens: Optional<u64>,
    output_tokens: Optional<u64>,
}

impl ChatApi for Anthropic {
    const KIND: &'static str = "anthropic";
    const KEYS: ConfigKeys = ConfigKeys {
        required: &["model"],
        optional: &["base_url", "api_key_env", "request", "max_steps", "image_edge"],
    };
    const PROTOCOL: &'static dyn Protocol = &Self;
    const PICTURES: Pictures = Pictures::Carried;
    const NAMES_SERVED_MODEL: bool = true;

    fn server_context(
        &self,
        _: &AdapterContext,
        _: &AdapterConfig,
        settings: &ApiSettings,
    ) -> ServerContext {
        ServerContext::Unknown { default: settings.context_tokens, at_most: usize::MAX }
    }
}

impl Protocol for Anthropic {
    fn url(&self, base_url: &str, _: &str) -> String {
        format!("{}/messages", with_version(base_url, "v1"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = Vec::from_iter(key.map(|key| ("x-api-key", key.to_owned())));
        headers.push(("anthropic-version", "2023-06-01".to_owned()));
        headers
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["model"] = request.model.into();
        body["messages"] = request
            .messages
            .iter()
            .map(|message| message.to_role_and_content(write_picture))
            .collect();
        if let ReplyFormat::Json(schema) = request.format {
            object_at(body, "output_config")["format"] =
                json!({"type": "json_schema", "schema": schema});
        }
    }

    fn read_completion(&self, body: &Value) -> Completion {
        let response: Response = parse_or_default(body);
        let texts = response.content.0.into_iter().filter_map(|Lenient(block)| block.text.0);
        let tokens = response.usage;
        Completion {
            text: texts.reduce(|text, more| text + &more),
            cut_off: response
                .stop_reason
                .0
                .filter(|reason| !NATURAL_ENDS.contains(&reason.as_str())),
            served_model: response.model.0,
            input_tokens: sum_known(&[
                *tokens.input_tokens,
                *tokens.cache_creation_input_tokens,
                *tokens.cache_read_input_tokens,
            ]),
            output_tokens: *tokens.output_tokens,
        }
    }
}

fn write_picture(picture: &EncodedPicture) -> Value {
    let source =
        json!({"type": "base64", "media_type": picture.media_type, "data": picture.base64});
    json!({"type": "image", "source": source})
}
