//! The protocol of Ollama's `/api/chat`, which streams JSON lines.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapters::common::chat::completion::{Completion, Progress};
use crate::adapters::common::chat::protocol::{
    ChatRequest, Message, Protocol, ReplyFormat, object_at,
};
use crate::adapters::common::json::{Lenient, Optional, Text, parse_or_default};

pub(super) struct OllamaChat;

#[derive(Default, Deserialize)]
struct Line {
    model: Text,
    message: Lenient<LineMessage>,
    done: Lenient<bool>,
    done_reason: Text,
    prompt_eval_count: Optional<u64>,
    eval_count: Optional<u64>,
}

#[derive(Default, Deserialize)]
struct LineMessage {
    content: Optional<String>,
}

/// The server's address, without the path of one of its APIs.
pub(super) fn root_url(base_url: &str) -> &str {
    base_url.trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/api")
}

impl Protocol for OllamaChat {
    fn url(&self, base_url: &str, _: &ChatRequest) -> String {
        format!("{}/api/chat", root_url(base_url))
    }

    fn write_request(&self, request: &ChatRequest, body: &mut Value) {
        body["model"] = request.model.into();
        body["messages"] = request.messages.iter().map(write_message).collect();
        body["stream"] = request.is_streamed.into();
        // By default, Ollama drops the start of what does not fit, before or during the reply.
        body["truncate"] = false.into();
        body["shift"] = false.into();
        if let ReplyFormat::Json(schema) = request.format {
            body["format"] = schema.clone();
        }
        let options = object_at(body, "options");
        options["num_ctx"] = request.context_tokens.into();
        request.write_seed(options);
    }

    /// A whole reply has the form of a stream's last line.
    fn read_reply(&self, body: &Value, completion: &mut Completion) {
        self.read_event(body, completion);
    }

    fn read_event(&self, event: &Value, completion: &mut Completion) {
        let line: Line = parse_or_default(event);
        if let Some(text) = &*line.message.content {
            completion.append(text);
        }
        completion.note_usage(&line.model, *line.prompt_eval_count, *line.eval_count);
        if *line.done {
            completion.progress = Progress::Closed;
            if !matches!(line.done_reason.as_str(), "" | "stop") {
                completion.stop_early(&line.done_reason);
            }
        }
    }

    fn token_limit_key(&self) -> &'static str {
        "`request.options.num_predict` or `context_tokens`"
    }
}

fn write_message(message: &Message) -> Value {
    let mut written = json!({"role": message.role(), "content": message.text});
    if !message.pictures.is_empty() {
        written["images"] =
            message.pictures.iter().map(|picture| picture.base64.as_str()).collect();
    }
    written
}
