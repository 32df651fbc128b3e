//! What a peer's job does: one lens, in an empty folder, in a process of its own.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::registry::Model;
use countersign_core::text::document;
use countersign_core::{Code, Result, RunId};
use countersign_files::write_atomically;
use countersign_models::{CallRequest, Caller, Packet, Vendors};
use countersign_session::Environment;
use countersign_session::calls::{
    AskError, CallResult, ModelSandbox, PlainAsker, RetryPolicy, ask_model,
};
use serde::{Deserialize, Serialize};

use super::questions::LensBody;
use super::reading::Reading;

/// The binary's hidden command that calls [`PeerJob::run`].
pub const ERRAND_COMMAND: &str = "ask-peer";

#[derive(Serialize, Deserialize)]
pub struct PeerJob {
    pub(super) model: Model,
    pub(super) model_override: Option<String>,
    pub(super) review: RunId,
    pub(super) objective: String,
    pub(super) question: LensBody,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) no_sandbox: bool,
    pub(super) retry_policy: RetryPolicy,
    pub(super) idle_secs: u64,
    /// The file for its calls, which are recorded however the job ends.
    pub(super) receipts: PathBuf,
}

impl PeerJob {
    pub(super) fn packet(&self) -> Packet {
        Packet::new(&self.review, &self.objective, &self.question)
    }

    /// Succeeds if the last of its calls has a reply that can be read.
    pub fn run(mut self, environment: &Environment, vendors: &Vendors) -> Result<()> {
        let model_sandbox = ModelSandbox::new(environment, &self.hidden, self.no_sandbox)?;
        let (place, mut exchanges) = (model_sandbox.empty("peer")?, Vec::<CallResult>::new());
        let caller = Caller {
            host: &model_sandbox.host,
            sandbox: model_sandbox.sandbox,
            vendors,
            limits: &environment.limits,
        };
        loop {
            let idle = Some(Duration::from_secs(self.idle_secs));
            let packet = self.packet();
            let request = CallRequest { idle, ..CallRequest::new(&self.model, &packet, &place) };
            let asker = PlainAsker {
                session: None,
                parse: |text: &str| Reading::parse(text).map(drop),
                record: |call| {
                    exchanges.push(call);
                    write_atomically(&self.receipts, document(&exchanges).as_bytes())
                },
            };
            let reply = ask_model(&caller, request, &self.retry_policy, asker)
                .map_err(AskError::into_error);
            let is_unavailable = reply.as_ref().is_err_and(|it| it.code == Code::ModelUnavailable);
            let Some(other) = self.model_override.take().filter(|_| is_unavailable) else {
                return reply;
            };
            self.question.model = Some(other.clone());
            self.model.adapter.model = Some(other);
        }
    }
}
