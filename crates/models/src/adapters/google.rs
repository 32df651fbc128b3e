//! The `google` adapter, for Google's Gemini API.

use countersign_core::adapter::{AdapterConfig, Pictures};
use countersign_sandbox::Logins;
use serde::Deserialize;
use serde_json::{Value, json};

use super::common::chat::api::{ApiSettings, ChatApi, ServerContext};
use super::common::chat::completion::{Completion, Progress};
use super::common::chat::protocol::{
    ChatRequest, Message, Protocol, ReplyFormat, Speaker, object_at, with_version,
};
use super::common::json::{Lenient, Optional, Text, parse_or_default, sum_known};
use crate::adapter::{AdapterDefinition, ConfigKeys};
use crate::adapter_context::AdapterContext;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: Google::KIND,
    data: include_str!("google.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load: |tables| Google.load(tables),
};

pub(super) struct Google;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Response {
    model_version: Text,
    candidates: Lenient<Vec<Lenient<Candidate>>>,
    prompt_feedback: Lenient<PromptFeedback>,
    usage_metadata: Lenient<TokenCounts>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    content: Lenient<Content>,
    finish_reason: Optional<String>,
}

#[derive(Default, Deserialize)]
struct Content {
    parts: Lenient<Vec<Lenient<Part>>>,
}

#[derive(Default, Deserialize)]
struct Part {
    text: Optional<String>,
    /// Whether the text is the model's thinking, which is no part of its reply.
    thought: Lenient<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PromptFeedback {
    block_reason: Optional<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TokenCounts {
    prompt_token_count: Optional<u64>,
    candidates_token_count: Optional<u64>,
    thoughts_token_count: Optional<u64>,
}

impl ChatApi for Google {
    const KIND: &'static str = "google";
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

impl Protocol for Google {
    fn url(&self, base_url: &str, request: &ChatRequest) -> String {
        let model = request.model.trim_start_matches("models/");
        let method =
            if request.is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
        format!("{}/models/{model}:{method}", with_version(base_url, "v1beta"))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("x-goog-api-key", key.to_owned())))
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["contents"] = request.messages.iter().map(write_message).collect();
        if let ReplyFormat::Json(schema) = request.format {
            let config = object_at(body, "generationConfig");
            config["responseMimeType"] = "application/json".into();
            config["responseJsonSchema"] = schema.clone();
        }
    }

    fn read_reply(&self, body: &Value, completion: &mut Completion) {
        // A piece of a stream looks like a whole reply, but for its reason to stop.
        self.read_event(body, completion);
    }

    fn read_event(&self, event: &Value, completion: &mut Completion) {
        let response: Response = parse_or_default(event);
        let Lenient(candidate) = response.candidates.0.into_iter().next().unwrap_or_default();
        let parts = candidate.content.parts.iter().filter(|part| !*part.thought);
        for text in parts.filter_map(|part| part.text.as_ref()) {
            completion.append(text);
        }
        let end = candidate.finish_reason.0.or(response.prompt_feedback.0.block_reason.0);
        if let Some(reason) = end.filter(|reason| !reason.is_empty()) {
            completion.progress = Progress::Finished;
            if reason != "STOP" {
                completion.stop_early(&reason);
            }
        }
        let tokens = response.usage_metadata;
        let output = sum_known(&[*tokens.candidates_token_count, *tokens.thoughts_token_count]);
        completion.note_usage(&response.model_version, *tokens.prompt_token_count, output);
    }

    fn token_limit_key(&self) -> &'static str {
        "`request.generationConfig.maxOutputTokens`"
    }
}

fn write_message(message: &Message) -> Value {
    let role = match message.speaker {
        Speaker::User => "user",
        Speaker::Model => "model",
    };
    let mut parts = Vec::new();
    for picture in &message.pictures {
        parts.push(json!({"inlineData": {"mimeType": picture.media_type, "data": picture.base64}}));
    }
    parts.push(json!({"text": message.text}));
    json!({"role": role, "parts": parts})
}
