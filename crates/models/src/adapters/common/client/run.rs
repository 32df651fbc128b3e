//! Starts a client that has been set up, and reads its events.

use std::sync::{Arc, Mutex, PoisonError};

use countersign_core::Result;
use countersign_core::text::excerpt;

use super::ClientAdapter;
use super::invocation::Invocation;
use super::setup::ClientSetup;
use super::stream::EventStream;
use super::turn::Turn;
use crate::adapter_context::AdapterContext;
use crate::call::{CallRequest, Receipt};
use crate::errors::{adapter_failed, ensure_in_time};

impl ClientAdapter {
    pub(super) fn run(
        &self,
        context: &AdapterContext,
        request: &CallRequest,
        setup: &ClientSetup,
        receipt: &mut Receipt,
    ) -> Result<String> {
        let name = self.program_name(&request.model.adapter);
        let invocation =
            Invocation::new(request, context.sandbox, &self.settings, &setup.home, receipt)?;
        let process = context.process(request, &context.find_program(name)?, setup.policy())?;
        let mut process = setup.with_variables(process, request).args(&invocation.args);
        if self.client.reports_progress {
            process = process.idle(request.idle);
        }
        let turn = Turn::new(self.client.kind, request.packet.reply_key());
        let stream = EventStream::new((self.client.new_reader)(), turn, context.limits.reply_bytes);
        let stream = Arc::new(Mutex::new(stream));
        let watched_stream = Arc::clone(&stream);
        let report = request.reporter(receipt);
        let output = process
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
