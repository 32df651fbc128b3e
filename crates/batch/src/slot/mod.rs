//! A slot: a small process of ours inside the sandbox, which starts one job's shards in turn.
//! Setting a sandbox up for each shard would take several times as long as a short shard.

mod folder;
mod inputs;
mod post;
mod serve;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::post::SlotSpec;
pub(crate) use self::serve::GRACE;
pub use self::serve::serve_slot;
use crate::event::{Attempt, Outcome};
use crate::template::Template;

/// The binary's hidden command that calls [`serve_slot`].
pub const SLOT_COMMAND: &str = "batch-slot";

/// What is the same for all of a job's shards.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Duty {
    job: String,
    argv: Vec<Template>,
    /// The job's output folder.
    out: PathBuf,
    timeout_secs: u64,
    log_bytes: usize,
}

/// One shard to run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) attempt: Attempt,
    /// Within the job's output folder.
    pub(crate) folder: PathBuf,
    /// Its own placeholders.
    pub(crate) values: Vec<(String, String)>,
}

/// A line to a slot.
#[derive(Serialize, Deserialize)]
pub(crate) enum Demand {
    /// In turn. After a failure or a cost, or once they have taken a moment, the rest are returned.
    Run(Vec<Order>),
    Stop(Attempt),
}

/// A line from a slot. Each order gets one `Ended` or one `Returned`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SlotEvent {
    Running(Attempt, Timestamp),
    Ended(Attempt, Outcome),
    Returned(Attempt),
}

impl SlotEvent {
    pub(crate) fn attempt(&self) -> &Attempt {
        let (Self::Running(attempt, _) | Self::Ended(attempt, _) | Self::Returned(attempt)) = self;
        attempt
    }

    pub(crate) fn is_last(&self) -> bool {
        !matches!(self, Self::Running(..))
    }
}

/// `value` on one line.
pub(crate) fn line(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("our own types serialise");
    bytes.push(b'\n');
    bytes
}
