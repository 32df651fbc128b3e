//! A scripted model server on loopback, for the HTTP adapters and the real clients.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::{decoded, wire};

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
    /// With its `Retry-After`, and the `error` of its body.
    Limit(&'static str, Value),
    /// The model is stopped at its limit of tokens.
    CutOff(String),
    /// The stream ends before its last event.
    Broken,
    /// The model refuses, in these words.
    Refuse(String),
    /// The whole body of a response with the status 200.
    Raw(String),
}

pub(crate) struct Server {
    pub(crate) url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Server {
    /// It speaks Chat Completions, Responses, Messages, and Google's and Ollama's protocols, by the path.
    /// Its receipts name the model `served-` and what was asked for. Only `blind` has no vision.
    pub(crate) fn new(mut script: impl FnMut(&Heard) -> Turn + Send + 'static) -> Self {
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let server =
            Self { url: format!("http://{}", listener.server_addr()), heard: Arc::default() };
        let all = Arc::clone(&server.heard);
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let Ok(body) = serde_json::from_reader::<_, Value>(request.as_reader()) else {
                    let _ = request.respond(Response::empty(404));
                    continue;
                };
                if request.url().ends_with("/api/show") {
                    let sense = if body["model"] == "blind" { "completion" } else { "vision" };
                    let _ = request.respond(Response::from_string(
                        json!({"capabilities": [sense]}).to_string(),
                    ));
                    continue;
                }
                let headers =
                    request.headers().iter().map(|header| format!("{header}\n")).collect();
                let heard = Heard { path: request.url().to_owned(), headers, body };
                all.lock().unwrap().push(heard.clone());
                let (status, body, retry_after) = match script(&heard) {
                    Turn::Fail(status, why) => (
                        status,
                        json!({"error": {"message": why, "code": status}}).to_string(),
                        None,
                    ),
                    Turn::Limit(after, error) => (
                        429,
                        json!({"error": error}).to_string(),
                        Some(after).filter(|it| !it.is_empty()),
                    ),
                    Turn::Raw(body) => (200, body, None),
                    turn => (200, wire::reply(&heard, turn), None),
                };
                let kind =
                    if body.starts_with('{') { "application/json" } else { "text/event-stream" };
                let mut response = Response::from_string(body).with_status_code(status);
                for (name, value) in retry_after
                    .map(|after| ("Retry-After", after))
                    .into_iter()
                    .chain([("Content-Type", kind)])
                {
                    response.add_header(Header::from_bytes(name, value).unwrap());
                }
                let _ = request.respond(response);
            }
        });
        server
    }

    pub(crate) fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }
}

impl Heard {
    fn turns(&self) -> &Value {
        ["messages", "input", "contents"].into_iter().find_map(|key| self.body.get(key)).unwrap()
    }

    pub(crate) fn has_used_a_tool(&self) -> bool {
        ["tool_result", "function_call_output", "functionResponse", "tool_call_id"]
            .iter()
            .any(|sign| self.said().contains(sign))
    }

    /// The conversation, as JSON text.
    pub(crate) fn said(&self) -> String {
        self.turns().to_string()
    }

    pub(crate) fn is_audit(&self) -> bool {
        self.said().contains("You audit a change")
    }

    pub(crate) fn is_plan(&self) -> bool {
        self.said().contains("Write the plan and the acceptance criteria")
    }

    /// The pictures in the conversation, in any protocol.
    pub(crate) fn pictures(&self) -> Vec<Vec<u8>> {
        let turns = self.turns().as_array().unwrap();
        let parts = turns
            .iter()
            .filter_map(|turn| turn["content"].as_array().or(turn["parts"].as_array()))
            .flatten();
        let data = parts.filter_map(|part| {
            [
                &part["source"]["data"],
                &part["inlineData"]["data"],
                &part["image_url"],
                &part["image_url"]["url"],
            ]
            .into_iter()
            .find_map(Value::as_str)
        });
        let listed = turns.iter().filter_map(|turn| turn["images"].as_array()).flatten();
        let data = data.chain(listed.filter_map(Value::as_str));
        data.map(|data| decoded(data.rsplit(',').next().unwrap())).collect()
    }

    /// The body of the response in which the model takes `turn`.
    pub(crate) fn spell(&self, turn: Turn) -> String {
        wire::reply(self, turn)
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
