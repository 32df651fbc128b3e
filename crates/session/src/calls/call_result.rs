//! One call to a model, and its receipt.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use countersign_core::budget::Spent;
use countersign_core::identity::{Call, StoredReply};
use countersign_core::purpose::Purpose;
use countersign_core::registry::Model;
use countersign_core::text::document;
use countersign_core::{BlobStore, Digest, Result};
use countersign_ledger::leak;
use countersign_models::{CallOutcome, CallRequest, Caller};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::session::Session;

/// A call that has come back, and is not recorded yet.
#[derive(Serialize, Deserialize)]
pub struct CallResult {
    model: Model,
    purpose: Purpose,
    /// The packet as it was sent.
    pub packet: Value,
    answer: CallOutcome,
    millis: u64,
    waited_millis: u64,
}

impl CallResult {
    /// Makes one call. `waited` is the time since the fault of the call before.
    pub(super) fn make(caller: &Caller, request: &CallRequest, waited: Duration) -> Self {
        let started = Instant::now();
        Self {
            answer: caller.call(request),
            millis: started.elapsed().as_millis() as u64,
            waited_millis: waited.as_millis() as u64,
            model: request.model.clone(),
            purpose: request.packet.purpose(),
            packet: json!(request.packet),
        }
    }

    pub(super) fn reply(&self) -> &Result<String> {
        &self.answer.reply
    }

    /// What the call counts against a budget, including the wait before it.
    pub(super) fn spent(&self) -> Spent {
        let millis = self.millis.saturating_add(self.waited_millis);
        Spent { millis, ..Spent::default() }.and(self.answer.usage)
    }

    /// Stores what was said in `blobs`, and returns the call's receipt with the model's reply. A
    /// reply or a transcript that holds the key makes the call a failed one.
    pub fn receipt(
        self,
        session: &Session,
        blobs: &dyn BlobStore,
        question: &Digest,
    ) -> Result<(Call, Result<String>)> {
        let Self { model, purpose, packet, answer, millis, waited_millis } = self;
        let host = &session.environment.host;
        let text = answer.reply.as_ref().unwrap_or_else(|error| &error.message);
        let has_leaked =
            host.holds_key(text.as_bytes()) || host.holds_key(answer.transcript.as_bytes());
        let reply = if has_leaked {
            Err(leak(&format!("what `{}` sent or was sent", model.id)))
        } else {
            answer.reply
        };
        let transcript = session.keys.key().redact(&answer.transcript);
        let stored_reply = match &reply {
            Ok(text) => {
                let reply = blobs.put("a reply", text.as_bytes())?;
                Some(StoredReply { question: question.clone(), reply })
            }
            Err(_) => None,
        };
        let call = Call {
            model: model.id,
            purpose,
            adapter: model.adapter.kind,
            requested_model: model.adapter.model,
            served_models: answer.served_models,
            usage: answer.usage,
            millis,
            packet: blobs.put("a packet", document(&packet).as_bytes())?,
            transcript: blobs.put("a transcript", transcript.as_bytes())?,
            pictures: answer.pictures,
            hosts_reached: if has_leaked { Vec::new() } else { answer.hosts_reached },
            hosts_refused: if has_leaked { BTreeMap::new() } else { answer.hosts_refused },
            error: reply.as_ref().err().cloned(),
            waited_millis,
            answer: stored_reply,
        };
        Ok((call, reply))
    }
}
