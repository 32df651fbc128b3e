//! One call to a model, and its receipt.

use std::fs::File;
use std::time::{Duration, Instant};

use countersign_core::identity::{self, Call};
use countersign_core::packet::Packet;
use countersign_core::registry::{Kind, Model};
use countersign_core::text::document;
use countersign_core::{BlobStore, Digest, Result};
use countersign_ledger::leak;
use countersign_models::{Answer, CallRequest, Caller};
use serde::{Deserialize, Serialize};

use crate::calls::retry_policy::{Next, RetryPolicy, RetryState, sleep_until};
use crate::session::Session;

/// A call that has come back, and is not recorded yet.
#[derive(Serialize, Deserialize)]
pub struct CallResult {
    model: Model,
    pub packet: Packet,
    answer: Answer,
    millis: u64,
    waited_millis: u64,
}

impl CallResult {
    pub fn make(caller: &Caller, job: &CallRequest, waited: Duration) -> Self {
        let started = Instant::now();
        Self {
            answer: caller.call(job),
            millis: started.elapsed().as_millis() as u64,
            waited_millis: waited.as_millis() as u64,
            model: job.model.clone(),
            packet: job.packet.clone(),
        }
    }

    /// Stores what was said, and gives the receipt and the reply. The outer error is for what
    /// could not be stored.
    pub fn receipt(
        self,
        session: &Session,
        records: &dyn BlobStore,
        question: &Digest,
    ) -> Result<(Call, Result<String>)> {
        let Self { model, packet, answer, millis, waited_millis } = self;
        let said = answer.reply.as_ref().unwrap_or_else(|error| &error.message);
        let leaked = [said, &answer.transcript]
            .iter()
            .any(|text| session.environment.host.holds_key(text.as_bytes()));
        let reply = match leaked {
            true => Err(leak(&format!("what `{}` sent or was sent", model.id))),
            false => answer.reply,
        };
        let transcript = session.keys.key().redact(&answer.transcript);
        let stored = reply.as_ref().ok().map(|text| records.put("a reply", text.as_bytes()));
        let call = Call {
            model: model.id,
            purpose: packet.purpose(),
            adapter: model.adapter.kind,
            requested_model: model.adapter.model,
            served_models: answer.served_models,
            usage: answer.usage,
            millis,
            packet: records.put("a packet", document(&packet).as_bytes())?,
            transcript: records.put("a transcript", transcript.as_bytes())?,
            pictures: answer.pictures,
            error: reply.as_ref().err().cloned(),
            waited_millis,
            answer: (stored.transpose()?)
                .map(|reply| identity::Answer { question: question.clone(), reply }),
        };
        Ok((call, reply))
    }
}

/// Asks outside a run, as patiently as a run does. `accept` reads a reply, and `keep` gets each
/// call as it comes back. An error from `keep` ends the asking.
pub fn call_with_retries<T>(
    caller: &Caller,
    job: CallRequest,
    retry_policy: &RetryPolicy,
    accept: impl Fn(&str) -> Result<T>,
    mut keep: impl FnMut(CallResult) -> Result<()>,
) -> Result<T> {
    // Each call to a local model loads it anew, so they take turns.
    let adapter = &job.model.adapter;
    let file = adapter.model.as_ref().filter(|_| adapter.kind == Kind::LlamaCpp);
    let _turn = file.and_then(|file| File::open(file).ok()).filter(|file| file.lock().is_ok());
    let (mut packet, mut waits, mut waited) =
        (job.packet.clone(), RetryState::new(retry_policy), Duration::ZERO);
    loop {
        let exchange = CallResult::make(
            caller,
            &CallRequest { packet: &packet, ..job },
            std::mem::take(&mut waited),
        );
        let reply = exchange.answer.reply.clone();
        keep(exchange)?;
        let error = match reply.and_then(|text| accept(&text)) {
            Ok(accepted) => return Ok(accepted),
            Err(error) => error,
        };
        match waits.next(&error, Duration::MAX) {
            Next::WaitUntil(until) => waited = sleep_until(until),
            Next::AskAgain(rejected) => packet.rejected = rejected,
            Next::GiveUp(error) => return Err(error),
        }
    }
}
