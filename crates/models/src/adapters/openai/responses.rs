//! The Responses protocol.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapters::common::chat::completion::{Completion, Progress};
use crate::adapters::common::chat::protocol::{
    ChatRequest, EncodedPicture, Protocol, ReplyFormat, object_at,
};
use crate::adapters::common::json::{Lenient, Optional, Text, parse_or_default};

pub(super) struct Responses;

#[derive(Default, Deserialize)]
struct Response {
    model: Text,
    status: Text,
    output: Lenient<Vec<Lenient<Item>>>,
    incomplete_details: Lenient<IncompleteDetails>,
    error: Lenient<Value>,
    max_output_tokens: Optional<u64>,
    usage: Lenient<TokenCounts>,
}

#[derive(Default, Deserialize)]
struct Item {
    r#type: Text,
    /// A message in the phase `commentary` comes before the answer, and is no part of it.
    phase: Text,
    content: Lenient<Vec<Lenient<Part>>>,
}

#[derive(Default, Deserialize)]
struct Part {
    text: Optional<String>,
    refusal: Text,
}

#[derive(Default, Deserialize)]
struct IncompleteDetails {
    reason: Optional<String>,
}

#[derive(Default, Deserialize)]
struct TokenCounts {
    input_tokens: Optional<u64>,
    output_tokens: Optional<u64>,
}

/// An event of a stream, with the fields of every type of them.
#[derive(Default, Deserialize)]
struct Event {
    r#type: Text,
    delta: Text,
    item: Lenient<Item>,
    response: Lenient<Response>,
}

impl Protocol for Responses {
    fn url(&self, base_url: &str, _: &ChatRequest) -> String {
        format!("{}/responses", base_url.trim_end_matches('/'))
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["model"] = request.model.into();
        body["input"] = request
            .messages
            .iter()
            .map(|message| message.to_role_and_content("input_text", write_picture))
            .collect();
        if let ReplyFormat::Json(schema) = request.format {
            object_at(body, "text")["format"] =
                json!({"type": "json_schema", "name": "reply", "strict": true, "schema": schema});
        }
        if request.is_streamed {
            body["stream"] = true.into();
        }
        // The service would otherwise keep the user's code.
        if body["store"].is_null() {
            body["store"] = false.into();
        }
        // With `auto`, it would drop a part of a long prompt without a word.
        if !body["truncation"].is_null() {
            body["truncation"] = "disabled".into();
        }
    }

    fn read_reply(&self, body: &Value, completion: &mut Completion) {
        let response: Response = parse_or_default(body);
        if !response.status.is_empty() || !response.output.is_empty() {
            read_end(&response, &response.status, completion);
        }
    }

    fn read_event(&self, value: &Value, completion: &mut Completion) {
        let event: Event = parse_or_default(value);
        match event.r#type.strip_prefix("response.").unwrap_or(&event.r#type) {
            "created" => completion.note_usage(&event.response.model, None, None),
            "output_item.added" => completion.is_in_commentary = event.item.is_commentary(),
            "output_text.delta" if completion.is_in_commentary => {}
            "output_text.delta" => completion.append(&event.delta),
            "refusal.delta" => completion.append_refusal(&event.delta),
            "output_item.done" if completion.is_empty() => read_item(&event.item, completion),
            status @ ("completed" | "incomplete" | "failed") => {
                read_end(&event.response, status, completion);
            }
            "error" => completion.error = Some(value.clone()),
            _ => {}
        }
    }

    fn token_limit_key(&self) -> &'static str {
        "`request.max_output_tokens`"
    }
}

/// Reads a response as it is at its end. `outcome` is the status that its event names.
fn read_end(response: &Response, outcome: &str, completion: &mut Completion) {
    // Its items repeat what was streamed, but some servers leave them out.
    let streamed = completion.text.take();
    for item in response.output.iter() {
        read_item(item, completion);
    }
    if response.output.is_empty() {
        completion.text = streamed;
    }
    completion.progress = Progress::Closed;
    let tokens = &response.usage;
    completion.note_usage(&response.model, *tokens.input_tokens, *tokens.output_tokens);
    if response.error.is_object() {
        completion.error = Some(response.error.clone());
    }
    for status in [outcome, &response.status] {
        match status {
            "" | "completed" => {}
            "failed" => completion.stop_early("error"),
            other => completion
                .stop_early(response.incomplete_details.reason.as_deref().unwrap_or(other)),
        }
    }
    // Some servers call a reply that has reached its limit completed.
    if response
        .max_output_tokens
        .is_some_and(|limit| limit > 0 && *tokens.output_tokens >= Some(limit))
    {
        completion.stop_early("max_output_tokens");
    }
}

impl Item {
    /// Whether it is something that the model says on the way to its answer.
    fn is_commentary(&self) -> bool {
        *self.phase == "commentary"
    }
}

fn read_item(item: &Item, completion: &mut Completion) {
    if *item.r#type != "message" || item.is_commentary() {
        return;
    }
    for part in item.content.iter() {
        if let Some(text) = &*part.text {
            completion.append(text);
        }
        completion.append_refusal(&part.refusal);
    }
}

fn write_picture(picture: &EncodedPicture) -> Value {
    json!({"type": "input_image", "image_url": picture.data_url(), "detail": "high"})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(phase: &str, text: &str) -> Value {
        json!({"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]})
    }

    #[test]
    fn streamed_commentary_is_no_answer() {
        let commentary = message("commentary", "PASS");
        let added = json!({"type": "response.output_item.added", "item": commentary});
        for (first, output) in [(&added, json!([])), (&json!({}), json!([commentary]))] {
            let delta = json!({"type": "response.output_text.delta", "delta": "PASS"});
            let end = json!({"type": "response.completed", "response": {"output": output}});
            let mut completion = Completion::default();
            for event in [first, &delta, &end] {
                Responses.read_event(event, &mut completion);
            }
            assert_eq!(completion.text, None, "{output}");
        }
    }

    fn read(body: Value) -> Completion {
        let mut completion = Completion::default();
        Responses.read_reply(&body, &mut completion);
        completion
    }

    #[test]
    fn reasoning_and_commentary_are_no_part_of_the_answer() {
        let reasoning = json!({"type": "reasoning", "content": [{"text": "PASS?"}]});
        let output = [reasoning, message("commentary", "PASS!"), message("final_answer", "REVISE")];
        let completion = read(json!({"status": "completed", "output": output, "error": null}));
        assert_eq!(completion.text.as_deref(), Some("REVISE"));
        assert!(completion.early_stop.is_none() && completion.error.is_none());
    }

    #[test]
    fn only_a_completed_response_within_its_limit_is_whole() {
        let output = [message("final_answer", "PASS")];
        for status in ["in_progress", "queued", "cancelled", "failed", "incomplete"] {
            assert!(
                read(json!({"status": status, "output": output})).early_stop.is_some(),
                "{status}"
            );
        }
        let usage = json!({"output_tokens": 3});
        let full = json!({"status": "completed", "output": output, "max_output_tokens": 3, "usage": usage});
        assert!(read(full).early_stop.is_some_and(|stop| stop.is_for_length()));
    }
}
