//! The `cli` adapter: any agent program that reads a prompt. Such a program has no last event, so all
//! that it prints is its reply.

use std::sync::Arc;
use std::time::Duration;

use countersign_core::Result;
use countersign_core::adapter::{AdapterConfig, AdapterTraits, ModelSource, Pictures, Tools};
use countersign_core::input::over_limit;
use countersign_core::text::excerpt;
use countersign_sandbox::{Ending, Logins, Policy};
use serde_json::Value;

use super::common::fault::reported_failure;
use super::common::user_program;
use crate::adapter::{Adapter, AdapterDefinition, ConfigKeys, Credentials, Route};
use crate::adapter_context::{AdapterContext, argv};
use crate::call::{CallRequest, Receipt};
use crate::context_window::ContextWindow;
use crate::errors::{adapter_failed, ensure_in_time};
use crate::prompt::prompt;
use crate::question::Packet;
use crate::vendor_tables::fill_args;

pub(super) const ADAPTER: AdapterDefinition = AdapterDefinition {
    kind: "cli",
    data: "",
    logins: Logins::NONE,
    agent_files: &[],
    load: |_| Ok(Arc::new(Cli)),
};

/// An agent may print its answer before it writes its edits, so it gets this long to end.
const GRACE_AFTER_ANSWER: Duration = Duration::from_secs(15);
/// How much of the end of the output is searched for the answer.
const TAIL_BYTES: usize = 1 << 16;

struct Cli;

impl Adapter for Cli {
    fn keys(&self) -> ConfigKeys {
        ConfigKeys {
            required: &["argv"],
            optional: &["model", "api_key_env", "env", "read", "write"],
        }
    }

    fn traits(&self, _: &AdapterConfig) -> AdapterTraits {
        AdapterTraits {
            tools: Tools::Own,
            model_source: ModelSource::Program,
            names_served_model: false,
            pictures: Pictures::NotCarried,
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
        prompt(packet)
    }

    fn call(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let config = &request.model.adapter;
        let limit = context.limits.reply_bytes;
        let prompt = prompt(request.packet)?;
        let argv =
            fill_args(&argv(config)?, &[("model", config.model.as_deref().unwrap_or_default())]);
        let output = user_program::process_in_copy(context, request, &argv, Policy::default())?
            .envs(request.dirs.variables.iter().cloned())
            .input(prompt.clone())
            .keep(limit.div_ceil(2))
            .until(answer_watcher(
                prompt.clone(),
                request.packet.reply_key(),
                request.reporter(receipt),
            ))
            .run()?;
        receipt.log_output(&output);
        ensure_in_time(&output)?;
        let stdout = output.stdout.text().replace(prompt.trim(), "");
        if let Some(error) = reported_failure(&stdout) {
            return Err(error);
        }
        if !matches!(output.ending, Ending::Exited(0) | Ending::Answered) {
            let printed = excerpt(&format!("{stdout}\n{}", output.stderr.text()), 1200);
            return Err(adapter_failed(format!("{} {}: {printed}", argv[0], output.ending)));
        }
        if !request.is_work() && output.stdout.total() > limit as u64 {
            return Err(over_limit("the reply", "reply_bytes", limit));
        }
        Ok(stdout)
    }
}

/// Watches the output, reports its last line, and returns the time left once that line is an answer.
///
/// The agent may think aloud or echo its prompt, so only an answer on a line of its own counts.
fn answer_watcher(
    prompt: String,
    reply_key: &'static str,
    report: impl Fn(&str) + Send,
) -> impl FnMut(&[u8]) -> Option<Duration> + Send {
    let mut tail = Vec::new();
    move |piece| {
        tail.extend(piece);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        let text = String::from_utf8_lossy(&tail);
        let last_line = text.trim_end().lines().last()?;
        if prompt.contains(last_line) {
            return None;
        }
        report(last_line);
        match serde_json::from_str::<Value>(last_line) {
            Ok(answer) if answer.get(reply_key).is_some() => Some(GRACE_AFTER_ANSWER),
            _ => None,
        }
    }
}
