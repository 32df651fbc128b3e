//! What a peer's job does: it asks one lens, in an empty folder, in a process of its own.
//!
//! A job has no supervision key, so it cannot write to the review's record. It leaves its calls in
//! its folder, and the review records them once the job has ended (see `peer_pass`).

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

use super::lens_reply::LensReply;
use super::questions::LensQuestion;

/// The binary's hidden command that calls [`PeerJob::run`].
pub const PEER_JOB_COMMAND: &str = "ask-peer";

/// All that one job needs, which it is given as JSON on its standard input.
#[derive(Serialize, Deserialize)]
pub struct PeerJob {
    pub(super) model: Model,
    pub(super) model_override: Option<String>,
    pub(super) review: RunId,
    pub(super) objective: String,
    pub(super) question: LensQuestion,
    /// The paths that the peer's program may not read.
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

    /// Asks the peer, and succeeds if the last call has a reply that can be read. If the declared
    /// model is unavailable and there is an override, that is asked next.
    pub fn run(mut self, environment: &Environment, vendors: &Vendors) -> Result<()> {
        let model_sandbox = ModelSandbox::new(environment, &self.hidden, self.no_sandbox)?;
        let dirs = model_sandbox.empty("peer")?;
        let mut calls = Vec::<CallResult>::new();
        let caller = Caller {
            host: &model_sandbox.host,
            sandbox: model_sandbox.sandbox,
            vendors,
            limits: &environment.limits,
        };
        loop {
            let idle = Some(Duration::from_secs(self.idle_secs));
            let packet = self.packet();
            let request = CallRequest { idle, ..CallRequest::new(&self.model, &packet, &dirs) };
            let asker = PlainAsker {
                session: None,
                parse: |text: &str| LensReply::parse(text).map(drop),
                record: |call| {
                    calls.push(call);
                    write_atomically(&self.receipts, document(&calls).as_bytes())
                },
            };
            let reply = ask_model(&caller, request, &self.retry_policy, asker)
                .map_err(AskError::into_error);
            if reply.as_ref().is_err_and(|error| error.code == Code::ModelUnavailable)
                && let Some(other) = self.model_override.take()
            {
                tracing::debug!("the declared model is unavailable, so the override is asked");
                self.question.model = Some(other.clone());
                self.model.adapter.model = Some(other);
            } else {
                return reply;
            }
        }
    }
}
