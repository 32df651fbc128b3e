//! The Chat Completions protocol.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapters::common::chat::protocol::{
    ChatRequest, Completion, EncodedPicture, Protocol, ReplyFormat, object_at,
};
use crate::adapters::common::json::{Lenient, Optional, Text, parse_or_default};

/// The reasons, on any server, for which a model is stopped before its end.
const CUT_OFF_REASONS: &[&str] =
    &["length", "model_length", "max_tokens", "content_filter", "error", "abort"];
/// The temperature for a model that is set to 0 and has to sample all the same.
const SAMPLING_TEMPERATURE: f64 = 0.7;

pub(crate) struct ChatCompletions;

#[derive(Default, Deserialize)]
struct Response {
    model: Text,
    choices: Lenient<Vec<Lenient<Choice>>>,
    usage: Lenient<TokenCounts>,
}

#[derive(Default, Deserialize)]
struct Choice {
    message: Lenient<ChoiceMessage>,
    finish_reason: Optional<String>,
}

#[derive(Default, Deserialize)]
struct ChoiceMessage {
    content: Optional<String>,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    prompt_tokens: Optional<u64>,
    completion_tokens: Optional<u64>,
}

impl Protocol for ChatCompletions {
    fn url(&self, base_url: &str, _: &str) -> String {
        format!("{}/chat/completions", base_url.trim_end_matches('/'))
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("Authorization", format!("Bearer {key}"))))
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["model"] = request.model.into();
        body["messages"] = request
            .messages
            .iter()
            .map(|message| message.to_role_and_content(write_picture))
            .collect();
        match request.format {
            ReplyFormat::Json(schema) => {
                let format = object_at(body, "response_format");
                format["type"] = "json_schema".into();
                format["json_schema"] = json!({"name": "reply", "strict": true, "schema": schema});
            }
            ReplyFormat::Grammar(grammar) => body["grammar"] = json!(grammar),
            ReplyFormat::Free => {}
        }
        if let Some(seed) = request.seed
            && body.get("temperature").and_then(Value::as_f64) == Some(0.0)
        {
            body["temperature"] = SAMPLING_TEMPERATURE.into();
            body["seed"] = seed.into();
        }
    }

    fn read_completion(&self, body: &Value) -> Completion {
        let response: Response = parse_or_default(body);
        let Lenient(choice) = response.choices.0.into_iter().next().unwrap_or_default();
        Completion {
            text: choice.message.0.content.0,
            cut_off: choice
                .finish_reason
                .0
                .filter(|reason| CUT_OFF_REASONS.contains(&reason.as_str())),
            served_model: response.model.0,
            input_tokens: *response.usage.prompt_tokens,
            output_tokens: *response.usage.completion_tokens,
        }
    }
}

fn write_picture(picture: &EncodedPicture) -> Value {
    let url = format!("data:{};base64,{}", picture.media_type, picture.base64);
    json!({"type": "image_url", "image_url": {"url": url, "detail": "high"}})
}
