//! A scripted model server on loopback, for the HTTP adapters and the real clients.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::decoded;

#[derive(Clone)]
pub(crate) struct Heard {
    pub(crate) path: String,
    /// Every header, as `name: value` lines.
    pub(crate) headers: String,
    pub(crate) body: Value,
}

/// What the model does in one turn.
pub(crate) enum Turn {
    Say(String),
    /// Calls the tool of this name.
    Call(&'static str, Value),
    Fail(u16, &'static str),
    CutOff(String),
}

pub(crate) struct Server {
    pub(crate) url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Server {
    /// It speaks Chat Completions, Anthropic's Messages and OpenAI's Responses, by the path.
    /// Its receipts name the model `served-` and what was asked for.
    pub(crate) fn new(mut script: impl FnMut(&Heard) -> Turn + Send + 'static) -> Self {
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.server_addr()), heard: Arc::default() };
        let all = Arc::clone(&server.heard);
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let Ok(body) = serde_json::from_reader(request.as_reader()) else {
                    let _ = request.respond(Response::empty(404));
                    continue;
                };
                let headers =
                    request.headers().iter().map(|header| format!("{header}\n")).collect();
                let heard = Heard { path: request.url().to_owned(), headers, body };
                all.lock().unwrap().push(heard.clone());
                let model = format!("served-{}", heard.body["model"].as_str().unwrap_or_default());
                let (status, kind, body) = match script(&heard) {
                    Turn::Fail(status, why) => {
                        (status, "application/json", json!({"error": {"message": why}}).to_string())
                    }
                    turn if heard.path.contains("/messages") => {
                        (200, "text/event-stream", stream(messages(turn, &model)))
                    }
                    turn if heard.path.contains("/responses") => {
                        (200, "text/event-stream", stream(responses(turn)))
                    }
                    turn => (200, "application/json", completion(turn, &model).to_string()),
                };
                let kind = Header::from_bytes("Content-Type", kind).unwrap();
                let _ = request.respond(
                    Response::from_string(body).with_status_code(status).with_header(kind),
                );
            }
        });
        server
    }

    pub(crate) fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }
}

fn stream(events: Vec<Value>) -> String {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

fn completion(turn: Turn, model: &str) -> Value {
    let (text, finish_reason) = match turn {
        Turn::Say(text) => (text, "stop"),
        Turn::CutOff(text) => (text, "length"),
        _ => panic!("a bare model has no tools"),
    };
    let choice =
        json!({"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason});
    json!({"model": model, "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})
}

fn messages(turn: Turn, model: &str) -> Vec<Value> {
    let (block, delta, stop_reason) = match turn {
        Turn::Say(text) => (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Turn::Call(name, input) => (
            json!({"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        _ => panic!("not scripted for this protocol"),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    let message = json!({"id": "msg_1", "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage});
    vec![
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}

fn responses(turn: Turn) -> Vec<Value> {
    let item = match turn {
        Turn::Say(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Turn::Call(name, input) => {
            json!({"type": "function_call", "call_id": "call_1", "name": name, "arguments": input.to_string()})
        }
        _ => panic!("not scripted for this protocol"),
    };
    let usage = json!({"input_tokens": 100, "output_tokens": 10, "total_tokens": 110});
    vec![
        json!({"type": "response.created", "response": {"id": "resp_1"}}),
        json!({"type": "response.output_item.done", "item": item}),
        json!({"type": "response.completed", "response": {"id": "resp_1", "usage": usage}}),
    ]
}

impl Heard {
    /// The conversation, as JSON text.
    pub(crate) fn said(&self) -> String {
        self.body.get("messages").unwrap_or(&self.body["input"]).to_string()
    }

    pub(crate) fn is_audit(&self) -> bool {
        self.said().contains("You audit a change")
    }

    pub(crate) fn is_plan(&self) -> bool {
        self.said().contains("Write the plan and the acceptance criteria")
    }

    /// The pictures in the conversation, in any of the three protocols.
    pub(crate) fn pictures(&self) -> Vec<Vec<u8>> {
        let turns = self.body.get("messages").unwrap_or(&self.body["input"]).as_array().unwrap();
        let parts = turns.iter().filter_map(|turn| turn["content"].as_array()).flatten();
        let data = parts.filter_map(|part| {
            [&part["source"]["data"], &part["image_url"], &part["image_url"]["url"]]
                .into_iter()
                .find_map(Value::as_str)
        });
        data.map(|data| decoded(data.rsplit(',').next().unwrap())).collect()
    }

    /// A sound PASS, made from what the audit's prompt shows.
    pub(crate) fn pass(&self) -> Value {
        let said = self.said();
        let ids = (1..9).map(|n| format!("c{n}")).filter(|id| said.contains(&format!("- {id}: ")));
        let criteria: Vec<_> =
            ids.map(|id| json!({"id": id, "why": "The diff shows it.", "met": true})).collect();
        let gate = if said.contains("command:0:") { "command:0:" } else { "change:0:" };
        let reference = &said[said.find(gate).unwrap()..][..gate.len() + 64];
        json!({"criteria": criteria, "flags": [], "verdict": "PASS", "evidence_refs": [reference], "findings": [], "blocker": null})
    }
}
