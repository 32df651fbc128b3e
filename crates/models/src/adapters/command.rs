//! The `command` adapter: one process of the user's that reads a packet as JSON and prints a reply.

use std::sync::Arc;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::input::over_limit;
use countersign_core::reply::extract;
use countersign_core::text::excerpt;
use countersign_core::usage::Usage;
use countersign_sandbox::{ANSWER_GRACE, Ending, Logins, Output, Policy};
use serde::Deserialize;
use serde_json::{Value, json};

use super::common::fault::reported_failure;
use super::common::json::{Lenient, Text, parse_or_default};
use super::common::user_program;
use crate::adapter::{Adapter, AdapterDefinition, ConfigKeys, Credentials, Route};
use crate::adapter_context::{AdapterContext, argv};
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::errors::{adapter_failed, ensure_in_time};
use crate::question::Packet;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: "command",
    data: include_str!("command.toml"),
    logins: Logins::NONE,
    agent_files: &[],
    load: |_| Ok(Arc::new(Command)),
};

/// How shells and language runtimes report that they could not start a process.
const FORK_ERRORS: &[&str] = &["fork", "operation not permitted", "eperm", "spawn"];

struct Command;

/// The fields that a command may add to its reply.
#[derive(Default, Deserialize)]
struct ReplyReceipt {
    served_model: Text,
    usage: Lenient<Usage>,
}

impl Adapter for Command {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys {
            required: &["argv"],
            optional: &["model", "effort", "api_key_env", "env", "read", "write", "image_edge"],
        }
    }

    fn traits(&self, _: &AdapterConfig) -> AdapterTraits {
        AdapterTraits {
            tools: Tools::None,
            model_source: ModelSource::Program,
            names_served_model: false,
            pictures: Pictures::Carried,
        }
    }

    fn route(&self, _: &AdapterContext, config: &AdapterConfig) -> Route {
        user_program::route(config)
    }

    fn key_variable<'a>(&'a self, config: &'a AdapterConfig) -> Option<&'a str> {
        config.api_key_env.as_deref()
    }

    fn own_credentials(&self, _: &AdapterContext, _: &AdapterConfig) -> Option<Credentials> {
        None
    }

    fn program(&self, config: &AdapterConfig) -> Option<String> {
        user_program::program(config)
    }

    fn obstacle(&self, context: &AdapterContext, config: &AdapterConfig) -> Option<String> {
        user_program::obstacle(context, config)
    }

    fn context_window(&self, _: &AdapterContext, config: &AdapterConfig) -> Option<ContextWindow> {
        ContextWindow::configured(config)
    }

    fn prompt_text(&self, packet: &Packet) -> Result<String> {
        Ok(json!(packet).to_string())
    }

    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let argv = argv(&request.model.adapter)?;
        let limit = context.limits.reply_bytes;
        let reply_key = request.packet.reply_key();
        let policy = Policy { single_process: true, ..Policy::default() };
        let process = user_program::process_in_copy(context, request, &argv, policy)?;
        let mut packet = json!(request.packet);
        for (index, picture) in request.attachments(receipt).iter().enumerate() {
            packet["pictures"][index]["data"] = picture.base64().into();
        }
        let output = process
            .input(format!("{packet}\n"))
            .keep(limit.div_ceil(2))
            .until(reply_watcher(reply_key, limit))
            .run()?;
        receipt.log_output(&output);
        ensure_in_time(&output)?;
        if output.stdout.total() > limit as u64 {
            return Err(over_limit("the reply", "reply_bytes", limit));
        }
        let stdout = output.stdout.text();
        if let Some(error) = reported_failure(&stdout) {
            return Err(error);
        }
        let reply = extract::<Value>(&stdout, reply_key).ok();
        ensure_finished(&argv[0], &output, reply.as_ref())?;
        if let Some(reply) = reply {
            let reported: ReplyReceipt = parse_or_default(&reply);
            receipt.add_served_model(&reported.served_model);
            receipt.usage = *reported.usage;
        }
        Ok(stdout)
    }
}

/// Watches the output, and returns the time left once it holds a whole reply or is over `limit`.
fn reply_watcher(
    reply_key: &'static str,
    limit: usize,
) -> impl FnMut(&[u8]) -> Option<Duration> + Send {
    let mut printed = Vec::new();
    move |piece| {
        printed.extend(piece);
        let could_end = matches!(piece.trim_ascii_end().last(), Some(b'}' | b'"' | b'`'));
        let has_reply = || extract::<Value>(&String::from_utf8_lossy(&printed), reply_key).is_ok();
        if printed.len() > limit || (could_end && has_reply()) { Some(ANSWER_GRACE) } else { None }
    }
}

/// Refuses a program that crashed, or that gave no `reply` because it could not start a child.
fn ensure_finished(program: &str, output: &Output, reply: Option<&Value>) -> Result<()> {
    let stderr = output.stderr.text();
    let tried_to_fork = FORK_ERRORS.iter().any(|words| stderr.to_lowercase().contains(words));
    let has_ended_well = matches!(output.ending, Ending::Exited(0) | Ending::Answered);
    if has_ended_well && (reply.is_some() || !tried_to_fork) {
        return Ok(());
    }
    let mut error =
        adapter_failed(format!("{program} {}: {}", output.ending, excerpt(&stderr, 1200)));
    if tried_to_fork {
        error.message += "\nA `command` adapter is one process, and cannot start a child process.";
        error.hint = "If `argv` names a launcher script or a shim (pyenv, asdf, npx), name the \
                      real interpreter instead, such as /usr/bin/python3. Threads work."
            .to_owned();
    }
    Err(error)
}
