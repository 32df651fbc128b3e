//! The Chat Completions protocol.

use serde::Deserialize;
use serde_json::{Value, json};

use super::responses::Responses;
use crate::adapters::common::chat::completion::{Completion, Progress};
use crate::adapters::common::chat::protocol::{
    ChatRequest, EncodedPicture, Protocol, ReplyFormat, object_at,
};
use crate::adapters::common::early_stop::is_natural_end;
use crate::adapters::common::json::{Lenient, Optional, Text, parse_or_default};

pub(crate) struct ChatCompletions;

#[derive(Default, Deserialize)]
struct Response {
    model: Text,
    choices: Lenient<Vec<Lenient<Choice>>>,
    usage: Lenient<TokenCounts>,
}

#[derive(Default, Deserialize)]
struct Choice {
    index: Lenient<u64>,
    message: Lenient<ChoiceMessage>,
    /// What an event of a stream adds to the message.
    delta: Lenient<ChoiceMessage>,
    finish_reason: Optional<String>,
}

#[derive(Default, Deserialize)]
struct ChoiceMessage {
    content: Optional<String>,
    refusal: Text,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    prompt_tokens: Optional<u64>,
    completion_tokens: Optional<u64>,
}

impl Protocol for ChatCompletions {
    fn url(&self, base_url: &str, _: &ChatRequest) -> String {
        format!("{}/chat/completions", base_url.trim_end_matches('/'))
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["model"] = request.model.into();
        body["messages"] = request
            .messages
            .iter()
            .map(|message| message.to_role_and_content("text", write_picture))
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
        if request.is_streamed {
            body["stream"] = true.into();
            object_at(body, "stream_options")["include_usage"] = true.into();
        }
        request.write_seed(body);
    }

    fn read_reply(&self, body: &Value, completion: &mut Completion) {
        read_response(body, |choice| &choice.message, completion);
        completion.close_if_not_empty();
    }

    fn read_event(&self, event: &Value, completion: &mut Completion) {
        read_response(event, |choice| &choice.delta, completion);
    }

    fn token_limit_key(&self) -> &'static str {
        "`request.max_tokens`"
    }

    fn alternative(&self) -> Option<&'static dyn Protocol> {
        Some(&Responses)
    }
}

/// Reads a reply or an event. `message_of` picks the field that has the text.
fn read_response(
    body: &Value,
    message_of: fn(&Choice) -> &ChoiceMessage,
    completion: &mut Completion,
) {
    let response: Response = parse_or_default(body);
    let tokens = &response.usage;
    completion.note_usage(&response.model, *tokens.prompt_tokens, *tokens.completion_tokens);
    let Some(choice) = response.choices.iter().find(|choice| *choice.index == 0) else { return };
    let message = message_of(choice);
    if let Some(text) = &*message.content {
        completion.append(text);
    }
    completion.append_refusal(&message.refusal);
    if let Some(reason) = choice.finish_reason.as_ref().filter(|reason| !reason.is_empty()) {
        completion.progress = Progress::Finished;
        if !is_natural_end(reason) {
            completion.stop_early(reason);
        }
    }
}

fn write_picture(picture: &EncodedPicture) -> Value {
    json!({"type": "image_url", "image_url": {"url": picture.data_url(), "detail": "high"}})
}
