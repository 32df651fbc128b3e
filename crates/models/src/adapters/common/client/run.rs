//! Runs a client for one call, and once more if its credential was refused and could be renewed.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use countersign_core::text::excerpt;
use countersign_core::usage::Usage;
use countersign_core::{Code, Error, Result};
use countersign_sandbox::Policy;

use super::ClientAdapter;
use super::account::Account;
use super::home::ClientHome;
use super::invocation::Invocation;
use super::stream::EventStream;
use super::turn::Turn;
use crate::adapter_context::AdapterContext;
use crate::adapters::common::json::sum_known;
use crate::call::{CallRequest, Receipt};
use crate::errors::{adapter_failed, ensure_in_time};

impl ClientAdapter {
    pub(super) fn run(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let program = context.find_program(self.program_name(&request.model.adapter))?;
        let start = Instant::now();
        let mut remaining = *request;
        let mut may_repeat = true;
        loop {
            let account = Account::find(context, &self.settings, &request.model.adapter)?;
            let advice = account.advice.clone();
            let home = ClientHome::prepare(request, &self.settings, account)?;
            receipt.secrets.extend(&home.secrets());
            let earlier = std::mem::take(&mut receipt.usage);
            let result = self.run_once(context, &remaining, &program, &home, receipt);
            receipt.usage = total(earlier, receipt.usage);

            let is_refused = matches!(&result, Err(error) if error.code == Code::Authentication);
            let renewal =
                if is_refused && may_repeat { home.renew_refused_credential() } else { Ok(false) };
            receipt.secrets.extend(&home.close()?);
            if !renewal? {
                return result.map_err(|error| with_advice(error, &advice));
            }
            request.ensure_within_budget(receipt)?;
            remaining.spent.millis = request.spent.millis + start.elapsed().as_millis() as u64;
            may_repeat = false;
        }
    }

    fn run_once(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        program: &Path,
        home: &ClientHome,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let settings = &self.settings;
        let name = self.program_name(&request.model.adapter);
        let invocation = Invocation::new(request, context.sandbox, settings, home, receipt)?;
        let mut read = home.readable();
        read.extend(self.installation(context.host, program));
        tracing::debug!(addresses = home.addresses().len(), "the client's home folder is ready");

        let policy = Policy { read, write: vec![home.path().to_owned()], ..Policy::default() };
        let mut process =
            context.process(request, program, policy)?.args(&invocation.args).envs(&settings.env);
        if let Some(folder) = process.variable("TMPDIR").map(ToOwned::to_owned) {
            process = process.envs(settings.temporary_variables.iter().map(|name| (name, &folder)));
        }
        if !request.is_work() {
            process = process.envs(&settings.review_env);
        }
        if self.client.reports_progress {
            process = process.idle(request.idle);
        }
        let turn = Turn::new(self.client.kind, request.packet.reply_key());
        let stream = EventStream::new((self.client.new_reader)(), turn, context.limits.reply_bytes);
        let stream = Arc::new(Mutex::new(stream));
        let watched_stream = Arc::clone(&stream);
        let report = request.reporter(receipt);
        let output = process
            .envs(request.dirs.variables.iter().cloned())
            .envs(home.variables())
            .input(invocation.stdin)
            .until(move |piece| {
                let mut stream = watched_stream.lock().unwrap_or_else(PoisonError::into_inner);
                let time_left = stream.feed(piece);
                if let Some(activity) = stream.take_activity() {
                    report(&activity);
                }
                time_left
            })
            .run()?;

        receipt.log("command", &format!("{name} {}", invocation.args.join(" ")));
        receipt.log_output(&output);
        let result = stream.lock().unwrap_or_else(PoisonError::into_inner).finish(&output, receipt);
        ensure_in_time(&output)?;
        // These clients exit 0 on some failures, so only their last event counts.
        result.unwrap_or_else(|| {
            let printed =
                excerpt(&format!("{}\n{}", output.stdout.text(), output.stderr.text()), 1200);
            let ending = &output.ending;
            Err(adapter_failed(format!("{name} {ending} without finishing its turn: {printed}")))
        })
    }
}

/// Makes the hint of a refused credential say how to get one on this system.
fn with_advice(error: Error, advice: &str) -> Error {
    if error.code != Code::Authentication || advice.is_empty() {
        return error;
    }
    Error { hint: format!("{advice} Then run `countersign resume`."), ..error }
}

fn total(one: Usage, other: Usage) -> Usage {
    Usage {
        input_tokens: sum_known(&[one.input_tokens, other.input_tokens]),
        output_tokens: sum_known(&[one.output_tokens, other.output_tokens]),
        cost_usd: one.cost_usd.into_iter().chain(other.cost_usd).reduce(|sum, cost| sum + cost),
    }
}
