//! The `anthropic` adapter, for Anthropic's Messages API.

use countersign_core::adapter::{AdapterConfig, Pictures};
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::{Value, json};

use super::common::chat::api::{ApiSettings, ChatApi, ServerContext};
use super::common::chat::completion::{Completion, Progress};
use super::common::chat::protocol::{
    ChatRequest, EncodedPicture, Protocol, ReplyFormat, object_at, with_version,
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

/// An event of a stream, with the fields of every type of them.
#[derive(Default, Deserialize)]
struct Event {
    r#type: Text,
    message: Lenient<Response>,
    content_block: Lenient<ContentBlock>,
    delta: Lenient<Delta>,
    usage: Lenient<TokenCounts>,
}

#[derive(Default, Deserialize)]
struct Delta {
    text: Optional<String>,
    stop_reason: Optional<String>,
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
        optional: &["base_url", "api_key_env", "request", "max_steps", "idle_secs", "image_edge"],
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

    fn drops_pictures(&self, _: &AdapterContext, _: &AdapterConfig) -> bool {
        false
    }
}

impl Protocol for Anthropic {
    fn url(&self, base_url: &str, _: &ChatRequest) -> String {
        format!("{}/messages", with_version(base_url, "v1"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let mut headers = Vec::from_iter(key.map(|key| ("x-api-key", key.to_owned())));
        headers.push(("anthropic-version", "2023-06-01".to_owned()));
        headers
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["model"] = request.model.into();
        let mut messages = Vec::new();
        for (index, message) in request.messages.iter().enumerate() {
            let mut written = message.to_role_and_content("text", write_picture);
            // The task stays when old exchanges are dropped, so it is worth a mark of its own.
            let is_first_or_last = index == 0 || index + 1 == request.messages.len();
            if request.is_worth_caching && is_first_or_last && message.pictures.is_empty() {
                let cache = json!({"type": "ephemeral"});
                written["content"] =
                    json!([{"type": "text", "text": message.text, "cache_control": cache}]);
            }
            messages.push(written);
        }
        body["messages"] = messages.into();
        if request.is_streamed {
            body["stream"] = true.into();
        }
        if let ReplyFormat::Json(schema) = request.format {
            object_at(body, "output_config")["format"] =
                json!({"type": "json_schema", "schema": schema});
        }
    }

    fn read_reply(&self, body: &Value, completion: &mut Completion) {
        read_message(&parse_or_default(body), completion);
        completion.close_if_not_empty();
    }

    fn read_event(&self, event: &Value, completion: &mut Completion) {
        let event: Event = parse_or_default(event);
        if let Some(text) = event.content_block.text.as_ref().or(event.delta.text.as_ref()) {
            completion.append(text);
        }
        match event.r#type.as_str() {
            "message_start" => read_message(&event.message, completion),
            "message_delta" => {
                read_stop_reason(event.delta.stop_reason.as_deref(), completion);
                read_usage("", &event.usage, completion);
                if event.delta.stop_reason.is_some() {
                    completion.progress = Progress::AwaitsLastEvent;
                }
            }
            // A gateway may close a message that has lost its end.
            "message_stop" if completion.progress == Progress::AwaitsLastEvent => {
                completion.progress = Progress::Closed;
            }
            _ => {}
        }
    }

    fn token_limit_key(&self) -> &'static str {
        "`request.max_tokens`"
    }
}

fn read_message(message: &Response, completion: &mut Completion) {
    for text in message.content.iter().filter_map(|block| block.text.as_ref()) {
        completion.append(text);
    }
    read_stop_reason(message.stop_reason.as_deref(), completion);
    read_usage(&message.model, &message.usage, completion);
}

fn read_stop_reason(reason: Option<&str>, completion: &mut Completion) {
    if let Some(reason) = reason.filter(|reason| !NATURAL_ENDS.contains(reason)) {
        completion.stop_early(reason);
    }
}

fn read_usage(model: &str, tokens: &TokenCounts, completion: &mut Completion) {
    let input = sum_known(&[
        *tokens.input_tokens,
        *tokens.cache_creation_input_tokens,
        *tokens.cache_read_input_tokens,
    ]);
    completion.note_usage(model, input, *tokens.output_tokens);
}

fn write_picture(picture: &EncodedPicture) -> Value {
    let source =
        json!({"type": "base64", "media_type": picture.media_type, "data": picture.base64});
    json!({"type": "image", "source": source})
}
