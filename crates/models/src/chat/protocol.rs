//! How each vendor's API spells a request and a reply.

use countersign_core::Result;
use countersign_core::registry::Kind;
use countersign_core::reply::unreadable;
use serde_json::{Map, Value, json};

use crate::job::Attachment;

pub(super) struct Message {
    is_users: bool,
    pub(super) content: String,
    /// Each with its media type, in base64.
    pictures: Vec<(String, String)>,
}

impl Message {
    pub(super) fn user(content: String) -> Self {
        Self { is_users: true, content, pictures: Vec::new() }
    }

    pub(super) fn assistant(content: String) -> Self {
        Self { is_users: false, ..Self::user(content) }
    }

    pub(super) fn with(self, pictures: &[Attachment]) -> Self {
        Self {
            pictures: pictures.iter().map(|it| (it.media_type.to_owned(), it.base64())).collect(),
            ..self
        }
    }
}

/// What the server is asked to hold a reply to.
pub(super) enum Shape {
    Json(Value),
    Grammar(String),
    Free,
}

pub(super) struct Completion {
    pub(super) text: Option<String>,
    /// Why the model was stopped before its end, if it was.
    cut_off: Option<String>,
    /// The server says that it dropped a part of the prompt.
    pub(super) is_truncated: bool,
    pub(super) served: String,
    pub(super) tokens: [Option<u64>; 2],
}

impl Completion {
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_none() && self.cut_off.is_none()
    }

    /// The text, unless the model was stopped before its end.
    pub(super) fn whole(self) -> Result<String> {
        match self.cut_off {
            Some(why) => Err(unreadable(format!("the reply was cut off (finish_reason: {why})"))),
            None => Ok(self.text.unwrap_or_default()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protocol {
    ChatCompletions,
    Messages,
    GenerateContent,
}

impl Protocol {
    pub(super) fn of(kind: Kind) -> Self {
        match kind {
            Kind::Anthropic => Self::Messages,
            Kind::Google => Self::GenerateContent,
            _ => Self::ChatCompletions,
        }
    }

    /// The base may be given with its version or without.
    pub(super) fn url(self, base: &str, model: &str) -> String {
        let base = base.trim_end_matches('/');
        let version = |usual| {
            if base.rsplit('/').next().is_some_and(|last| last.starts_with("v1")) {
                ""
            } else {
                usual
            }
        };
        match self {
            Self::ChatCompletions => format!("{base}/chat/completions"),
            Self::Messages => format!("{base}{}/messages", version("/v1")),
            Self::GenerateContent => format!(
                "{base}{}/models/{}:generateContent",
                version("/v1beta"),
                model.trim_start_matches("models/")
            ),
        }
    }

    pub(super) fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        let (name, scheme) = match self {
            Self::ChatCompletions => ("Authorization", "Bearer "),
            Self::Messages => ("x-api-key", ""),
            Self::GenerateContent => ("x-goog-api-key", ""),
        };
        let version =
            (self == Self::Messages).then(|| ("anthropic-version", "2023-06-01".to_owned()));
        key.map(|key| (name, format!("{scheme}{key}"))).into_iter().chain(version).collect()
    }

    pub(super) fn request(
        self,
        fields: &Map<String, Value>,
        model: &str,
        messages: &[Message],
        shape: &Shape,
    ) -> Value {
        let mut request = Value::Object(fields.clone());
        let messages: Value = messages.iter().map(|message| self.message(message)).collect();
        match self {
            Self::GenerateContent => request["contents"] = messages,
            _ => (request["model"], request["messages"]) = (json!(model), messages),
        }
        let mut set = |table: &str, key: &str, value: Value| {
            if !request[table].is_object() {
                request[table] = json!({});
            }
            request[table][key] = value;
        };
        match (shape, self) {
            (Shape::Json(schema), Self::ChatCompletions) => {
                set("response_format", "type", json!("json_schema"));
                set(
                    "response_format",
                    "json_schema",
                    json!({"name": "reply", "strict": true, "schema": schema}),
                );
            }
            (Shape::Json(schema), Self::Messages) => {
                set("output_config", "format", json!({"type": "json_schema", "schema": schema}))
            }
            (Shape::Json(schema), Self::GenerateContent) => {
                set("generationConfig", "responseMimeType", json!("application/json"));
                set("generationConfig", "responseJsonSchema", schema.clone());
            }
            (Shape::Grammar(grammar), _) => request["grammar"] = json!(grammar),
            (Shape::Free, _) => {}
        }
        request
    }

    fn message(self, Message { is_users, content, pictures }: &Message) -> Value {
        let pictures = pictures.iter().map(|(kind, data)| match self {
            Self::ChatCompletions => json!({"type": "image_url", "image_url": {"url": format!("data:{kind};base64,{data}"), "detail": "high"}}),
            Self::Messages => json!({"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}),
            Self::GenerateContent => json!({"inlineData": {"mimeType": kind, "data": data}}),
        });
        let role = |theirs| if *is_users { "user" } else { theirs };
        match self {
            Self::GenerateContent => {
                json!({"role": role("model"), "parts": Value::from_iter(pictures.chain([json!({"text": content})]))})
            }
            _ if pictures.len() == 0 => json!({"role": role("assistant"), "content": content}),
            _ => {
                json!({"role": role("assistant"), "content": Value::from_iter(pictures.chain([json!({"type": "text", "text": content})]))})
            }
        }
    }

    pub(super) fn completion(self, body: &Value) -> Completion {
        let sum = |usage: &Value, keys: &[&str]| {
            keys.iter().filter_map(|key| usage[key].as_u64()).reduce(u64::saturating_add)
        };
        let joined = |parts: &Value| {
            let said = parts.as_array()?.iter().filter(|part| part["thought"] != true);
            said.filter_map(|part| part["text"].as_str())
                .map(String::from)
                .reduce(|all, more| all + &more)
        };
        let (usage, choice, candidate) =
            (&body["usage"], &body["choices"][0], &body["candidates"][0]);
        let (text, cut_off, served, tokens) = match self {
            Self::ChatCompletions => (
                choice["message"]["content"].as_str().map(String::from),
                choice["finish_reason"].as_str().filter(|why| {
                    matches!(
                        *why,
                        "length"
                            | "model_length"
                            | "max_tokens"
                            | "content_filter"
                            | "error"
                            | "abort"
                    )
                }),
                &body["model"],
                [sum(usage, &["prompt_tokens"]), sum(usage, &["completion_tokens"])],
            ),
            Self::Messages => (
                joined(&body["content"]),
                body["stop_reason"]
                    .as_str()
                    .filter(|why| !matches!(*why, "end_turn" | "stop_sequence")),
                &body["model"],
                [
                    sum(
                        usage,
                        &["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"],
                    ),
                    sum(usage, &["output_tokens"]),
                ],
            ),
            Self::GenerateContent => (
                joined(&candidate["content"]["parts"]),
                candidate["finishReason"]
                    .as_str()
                    .or(body["promptFeedback"]["blockReason"].as_str())
                    .filter(|why| *why != "STOP"),
                &body["modelVersion"],
                [&["promptTokenCount"][..], &["candidatesTokenCount", "thoughtsTokenCount"]]
                    .map(|keys| sum(&body["usageMetadata"], keys)),
            ),
        };
        Completion {
            text,
            cut_off: cut_off.map(String::from),
            is_truncated: body["truncated"] == true || choice["truncated"] == true,
            served: served.as_str().unwrap_or_default().to_owned(),
            tokens,
        }
    }
}
