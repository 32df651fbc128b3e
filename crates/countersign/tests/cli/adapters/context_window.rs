//! No prompt is longer than the model's context, and no reply to a truncated one counts.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::*;

const LONG_CHANGE: &str = "echo 190 > total.txt
    for ((n = 0; n < 600; n++)); do echo \"entry $n: 4815162342\"; done > long.txt";

/// An OpenAI-compatible server whose model passes every audit.
struct ModelServer {
    /// The text of each audit prompt.
    audits: Arc<Mutex<Vec<String>>>,
}

impl ModelServer {
    /// Registers it as the supervisor `s`. `page` answers the other paths, given whether an audit
    /// has come yet, and `reply_keys` are added to the reply to each audit.
    fn register(
        world: &World,
        adapter_keys: Value,
        page: impl Fn(&str, bool) -> Option<Value> + Send + 'static,
        reply_keys: Value,
    ) -> Self {
        let listener = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}/v1", listener.server_addr());
        let adapter =
            merged(json!({"kind": "openai", "base_url": url, "model": "m"}), adapter_keys);
        world.register(json!({"id": "s", "roles": ["supervisor"], "adapter": adapter}));
        let server = Self { audits: Arc::default() };
        let audits = Arc::clone(&server.audits);
        std::thread::spawn(move || {
            for mut request in listener.incoming_requests() {
                let path = request.url().to_owned();
                let mut audits = audits.lock().unwrap();
                let answer = if path.ends_with("/chat/completions") {
                    let body = serde_json::from_reader(request.as_reader()).unwrap();
                    let heard = Heard { path, headers: String::new(), body };
                    if heard.is_audit() {
                        audits.push(heard.body["messages"][0]["content"].as_str().unwrap().into());
                        Some(merged(completion(heard.pass()), reply_keys.clone()))
                    } else {
                        Some(completion(plan()))
                    }
                } else {
                    page(&path, !audits.is_empty())
                };
                let status = if answer.is_some() { 200 } else { 404 };
                let response = tiny_http::Response::from_string(json!(answer).to_string());
                let _ = request.respond(response.with_status_code(status));
            }
        });
        server
    }

    fn audits(&self) -> Vec<String> {
        self.audits.lock().unwrap().clone()
    }
}

fn completion(reply: Value) -> Value {
    json!({"choices": [{"message": {"content": reply.to_string()}, "finish_reason": "stop"}]})
}

fn no_pages(_: &str, _: bool) -> Option<Value> {
    None
}

/// However the server makes known that it has 4,096 tokens, the audit comes in parts that fit.
#[track_caller]
fn check_split(adapter_keys: Value, pages: Value) {
    let world = World::new();
    world.model("w", works(LONG_CHANGE));
    let page = move |path: &str, _| pages.get(path).cloned();
    let server = ModelServer::register(&world, adapter_keys, page, json!({}));
    world.run(json!({})).passed();
    let audits = server.audits();
    assert!(audits.iter().all(|prompt| prompt.len() < 4096 * 2), "{}", audits[0].len());
    let shown = audits.concat();
    assert!((0..600).all(|n| shown.contains(&format!("+entry {n}: 4815162342\n"))));
}

#[test]
fn an_audit_is_split_to_fit_the_configured_context_whatever_max_diff_bytes_says() {
    check_split(json!({"context_tokens": 4096, "max_diff_bytes": 1_000_000}), json!({}));
}

#[test]
fn a_server_is_asked_for_its_context() {
    let llama_cpp = json!({"/props": {"default_generation_settings": {"n_ctx": 4096}}});
    check_split(json!({"context_tokens": 100_000}), llama_cpp);
    let loaded = json!({"/api/ps": {"models": [{"name": "m:latest", "context_length": 4096}]}});
    check_split(json!({"context_tokens": 100_000}), loaded);
    let unloaded = json!({"/api/ps": {"models": []}, "/api/show": {"parameters": "num_ctx  4096"}});
    check_split(json!({"context_tokens": 100_000}), unloaded);
    check_split(json!({}), json!({"/api/ps": {"models": []}}));
    check_split(json!({}), json!({"/v1/models": {"data": [{"id": "m", "max_model_len": 4096}]}}));
}

#[test]
fn what_cannot_fit_is_never_sent() {
    let world = World::new();
    world.model("w", works(FIX));
    let server =
        ModelServer::register(&world, json!({"context_tokens": 1500}), no_pages, json!({}));
    world.run(json!({})).blocked("limit_exceeded").matches_snapshot();
    let long_task = json!({"objective": "Fix the total. ".repeat(500)});
    assert_eq!(world.run(long_task).blocked("limit_exceeded").json["node"], "plan");
    assert!(server.audits().is_empty());
}

#[test]
fn a_command_with_a_configured_context_is_held_to_it() {
    let world = World::new();
    let worker = world.model_with("w", json!({}), json!({"context_tokens": 100}), works(FIX));
    world.model("s", approves);
    world.run(json!({})).blocked("limit_exceeded").matches_snapshot();
    assert!(worker.packets("work").is_empty());
}

#[test]
fn a_reply_to_a_truncated_prompt_is_void() {
    for reply_keys in [
        json!({"truncated": true}),
        json!({"usage": {"prompt_tokens": 32_768}}),
        json!({"usage": {"prompt_tokens": 2048}}),
    ] {
        let world = World::new();
        world.model("w", works(LONG_CHANGE));
        ModelServer::register(&world, json!({}), no_pages, reply_keys);
        world.run(json!({})).blocked("limit_exceeded").says("truncated");
        world.assert_no_branch();
    }
}

#[test]
fn a_context_that_shows_only_once_the_model_is_loaded_voids_the_reply_and_resume_splits() {
    let world = World::new();
    world.model("w", works(LONG_CHANGE));
    let page = |path: &str, is_loaded: bool| match (path, is_loaded) {
        ("/api/ps", true) => Some(json!({"models": [{"name": "m", "context_length": 4096}]})),
        ("/api/ps", false) => Some(json!({"models": []})),
        _ => None,
    };
    let server = ModelServer::register(&world, json!({"context_tokens": 100_000}), page, json!({}));
    world.run(json!({})).blocked("limit_exceeded").matches_snapshot();
    world.line("resume").passed();
    assert!(server.audits().len() > 3);
}
