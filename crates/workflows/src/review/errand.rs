//! What a peer's job does: one lens, in an empty folder, in a process of its own.

use std::path::PathBuf;
use std::time::Duration;

use countersign_core::packet::{Body, Packet};
use countersign_core::registry::Model;
use countersign_core::text::document;
use countersign_core::{Code, Result};
use countersign_ledger::write_atomically;
use countersign_models::{Caller, Job, Vendors};
use countersign_run::{Desk, Exchange, Machine, Patience, consult};
use serde::{Deserialize, Serialize};

use super::reading::Reading;

/// The binary's hidden command that calls [`Errand::run`].
pub const ERRAND_COMMAND: &str = "ask-peer";

#[derive(Serialize, Deserialize)]
pub struct Errand {
    pub(super) model: Model,
    pub(super) model_override: Option<String>,
    pub(super) packet: Packet,
    pub(super) hidden: Vec<PathBuf>,
    pub(super) no_sandbox: bool,
    pub(super) patience: Patience,
    pub(super) idle_secs: u64,
    /// The file for its calls, which are recorded however the job ends.
    pub(super) receipts: PathBuf,
}

impl Errand {
    /// Succeeds if the last of its calls has a reply that can be read.
    pub fn run(mut self, machine: &Machine, vendors: &Vendors) -> Result<()> {
        let desk = Desk::new(machine, &self.hidden, self.no_sandbox)?;
        let (place, mut exchanges) = (desk.empty("peer")?, Vec::<Exchange>::new());
        let caller =
            Caller { host: &desk.host, sandbox: desk.sandbox, vendors, limits: &machine.limits };
        loop {
            let idle = Some(Duration::from_secs(self.idle_secs));
            let job = Job { idle, ..Job::new(&self.model, &self.packet, &place) };
            let accept = |text: &str| Reading::parse(text).map(drop);
            let reply = consult(&caller, job, &self.patience, accept, |exchange| {
                exchanges.push(exchange);
                write_atomically(&self.receipts, document(&exchanges).as_bytes())
            });
            let is_unavailable = reply.as_ref().is_err_and(|it| it.code == Code::ModelUnavailable);
            let Some(other) = self.model_override.take().filter(|_| is_unavailable) else {
                return reply;
            };
            if let Body::Lens(body) = &mut self.packet.body {
                body.model = Some(other.clone());
            }
            self.model.adapter.model = Some(other);
        }
    }
}
