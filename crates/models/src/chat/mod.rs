//! The adapters for a bare model behind a chat API: `openai`, `anthropic`, `google` and `llama-cpp`.

mod code_block;
mod editor;
mod glance;
mod http;
mod llama;
mod protocol;
mod work;

use countersign_core::packet::Body;
use countersign_core::registry::{Adapter, Kind};
use countersign_core::text::name;
use countersign_core::{Code, Error, Result};
use serde_json::json;

use self::editor::Editor;
use self::glance::Glance;
use self::http::Chat;
pub(crate) use self::http::{get_json, is_loopback};
use self::protocol::{Message, Shape};
use crate::caller::Caller;
use crate::job::{Job, Notes};
use crate::prompt::render;
use crate::schema::{Dialect, reply_schema};

/// Assumed of an API that says nothing of its context.
const CONTEXT_TOKENS: usize = 32_768;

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

pub(crate) fn call(caller: &Caller, job: &Job, notes: &mut Notes) -> Result<String> {
    let adapter = &job.model.adapter;
    if matches!(job.packet.body, Body::Lens(_) | Body::Reconcile(_) | Body::Judge(_)) {
        ensure_fits(&crate::prompt(job.packet)?, context_tokens(caller, adapter))?;
    }
    let (chat, server) = if adapter.kind == Kind::LlamaCpp {
        let server = llama::Server::start(caller, job, notes)?;
        let chat = Chat::new(caller, job, &server.url, Some(server.key.clone()));
        (chat.with_defaults(&caller.vendors.llama_cpp.request), Some(server))
    } else {
        let chat = Chat::new(caller, job, base_url(caller, adapter), caller.api_key(adapter)?);
        let defaults =
            caller.vendors.api(adapter.kind).map(|api| api.request.clone()).unwrap_or_default();
        (chat.with_defaults(&defaults), None)
    };
    let dialect = if server.is_some() { Dialect::Grammar } else { Dialect::Strict };
    let reply = if job.is_work() {
        work::run(caller, job, &chat, dialect, notes)
    } else {
        let prompt = supervisors_prompt(caller, job, dialect)?;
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
    reply
}

/// Some servers cut a long prompt without a word, and half a document must not pass for all of it.
fn ensure_fits(prompt: &str, context: usize) -> Result<()> {
    let ascii = prompt.bytes().filter(u8::is_ascii).count();
    let tokens = ascii * 2 / 7 + (prompt.len() - ascii) / 3;
    if tokens < context {
        return Ok(());
    }
    Err(Error::new(
        Code::LimitExceeded,
        format!("the prompt has about {tokens} tokens, over its `context_tokens` ({context})"),
        "Raise the adapter's `context_tokens` if the model has more, or use another model.",
    ))
}

/// The prompt is brief for a local model, which takes a minute to read 2,000 tokens.
fn supervisors_prompt(caller: &Caller, job: &Job, dialect: Dialect) -> Result<String> {
    let glance = match &job.packet.body {
        Body::Plan(body) => {
            let context = context_tokens(caller, &job.model.adapter);
            let editor = Editor::new(job.place, &body.rules)?;
            Some(Glance::new(&editor, &job.place.files, &job.packet.objective, context))
        }
        _ => None,
    };
    let context = json!({"brief": dialect == Dialect::Grammar, "glance": glance});
    render(&name(&job.packet.purpose()), job.packet, context)
}
