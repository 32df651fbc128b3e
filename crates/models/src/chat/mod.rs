//! The adapters for a bare model behind a chat API: `openai`, `anthropic`, `google` and `llama-cpp`.

mod code_block;
mod editor;
mod glance;
mod http;
mod llama;
mod protocol;
mod server_context;
mod work;

use countersign_core::Result;
use countersign_core::packet::Body;
use countersign_core::registry::{Adapter, Kind};
use countersign_core::text::name;
use serde_json::json;

use self::editor::Editor;
use self::glance::ProjectOverview;
use self::http::Chat;
pub(crate) use self::http::{get_json, is_loopback};
use self::protocol::{Message, Shape};
pub(crate) use self::server_context::{ServerContext, ask_server_for_context};
use crate::caller::Caller;
use crate::context::truncated;
use crate::job::{CallRequest, Receipt};
use crate::prompt::render;
use crate::schema::{Dialect, reply_schema};

/// Assumed of an API that says nothing of its context.
const CONTEXT_TOKENS: usize = 32_768;

/// The size of the context by the adapter and the defaults alone, without asking the server.
pub(crate) fn context_tokens(caller: &Caller, adapter: &Adapter) -> usize {
    let local = (adapter.kind == Kind::LlamaCpp).then_some(caller.vendors.llama_cpp.context_tokens);
    let hosted = caller
        .vendors
        .api(adapter.kind)
        .filter(|_| adapter.kind != Kind::Openai)
        .map(|api| api.context_tokens);
    adapter.context_tokens.or(local).or(hosted).unwrap_or(CONTEXT_TOKENS)
}

pub(crate) fn base_url<'a>(caller: &'a Caller, adapter: &'a Adapter) -> &'a str {
    let usual = caller.vendors.api(adapter.kind).map(|api| &api.base_url);
    adapter.base_url.as_ref().or(usual).map_or("", String::as_str)
}

pub(crate) fn call(caller: &Caller, job: &CallRequest, notes: &mut Receipt) -> Result<String> {
    let adapter = &job.model.adapter;
    let mut window = caller.chat_context_window(job.model);
    let (chat, server) = if adapter.kind == Kind::LlamaCpp {
        let server = llama::Server::start(caller, job, notes)?;
        // The adapter's `args` can give one request less than was asked for.
        window.tokens = window.tokens.min(server.context_tokens.unwrap_or(usize::MAX));
        let chat = Chat::new(caller, job, &server.url, Some(server.key.clone()), window)?;
        (chat.with_defaults(&caller.vendors.llama_cpp.request), Some(server))
    } else {
        let key = caller.api_key(adapter)?;
        let chat = Chat::new(caller, job, base_url(caller, adapter), key, window)?;
        let defaults =
            caller.vendors.api(adapter.kind).map(|api| api.request.clone()).unwrap_or_default();
        (chat.with_defaults(&defaults), None)
    };
    let dialect = if server.is_some() { Dialect::Grammar } else { Dialect::Strict };
    let reply = if job.is_work() {
        work::run(job, &chat, dialect, notes)
    } else {
        let prompt = supervisors_prompt(job, window.tokens, dialect)?;
        notes.log("user", &prompt);
        chat.send(
            &[Message::user(prompt).with(&job.attachments(notes))],
            &Shape::Json(reply_schema(job.packet, dialect)),
            None,
            notes,
        )?
        .whole()
    };
    if let Some(server) = server {
        // The name in a reply is only a label; the file is the model.
        notes.served_models = vec![server.served.clone()];
        notes.usage.cost_usd = Some(0.0);
    }
    // Ollama tells the size of a model's context only once the model is loaded.
    if reply.is_ok()
        && !window.is_confirmed
        && let ServerContext::Exactly(tokens) = ask_server_for_context(caller, adapter)
        && chat.longest_prompt() > tokens
    {
        return Err(truncated(&format!("the server has loaded the model with {tokens} tokens")));
    }
    reply
}

/// The prompt is brief for a local model, which takes a minute to read 2,000 tokens.
fn supervisors_prompt(
    job: &CallRequest,
    context_tokens: usize,
    dialect: Dialect,
) -> Result<String> {
    let glance = match &job.packet.body {
        Body::Plan(body) => {
            let editor = Editor::new(job.place, &body.rules)?;
            Some(ProjectOverview::new(
                &editor,
                &job.place.files,
                &job.packet.objective,
                context_tokens,
            ))
        }
        _ => None,
    };
    let context = json!({"brief": dialect == Dialect::Grammar, "glance": glance});
    render(&name(&job.packet.purpose()), job.packet, context)
}
