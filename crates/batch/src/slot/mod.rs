//! A slot: a small process of ours inside the sandbox, which starts one job's shards in turn.
//!
//! The slot is contained, and not each shard: setting up a sandbox takes several times as long as a
//! short shard. So the slot starts its shards with a plain `posix_spawn` (`ShortProcess`), and the
//! shards of one slot share its sandbox.
//!
//! An executor writes [`SlotRequest`]s to the slot's standard input, and reads [`SlotEvent`]s from
//! its standard output, each as a line of JSON.

mod folder;
mod inputs;
mod log;
mod metrics;
mod serve;
mod spec;
mod spot_check;

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::serve::GRACE;
pub use self::serve::serve_slot;
pub(crate) use self::spec::SlotSpec;
use crate::event::{Attempt, ShardOutcome};
use crate::template::Template;

/// What a slot needs to run any shard of one job.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct JobCommand {
    job: String,
    argv: Vec<Template>,
    /// The job's output folder.
    out: PathBuf,
    timeout_secs: u64,
    log_bytes: usize,
}

/// One shard to run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShardSpec {
    pub(crate) attempt: Attempt,
    /// The shard's output folder, relative to the job's.
    pub(crate) folder: PathBuf,
    /// The name and value of each placeholder that does not depend on the slot.
    pub(crate) values: Vec<(String, String)>,
}

/// A message from an executor to a slot.
#[derive(Serialize, Deserialize)]
pub(crate) enum SlotRequest {
    /// Run a bundle of shards in turn. After a shard that fails or costs money, or once the bundle
    /// has taken a moment, the rest are returned, so that the runner can pause in time.
    Run(Vec<ShardSpec>),
    /// Stop this attempt, if it is the one that is running.
    Stop(Attempt),
}

/// A message from a slot. Each shard that it was given gets one `Ended` or one `Returned`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SlotEvent {
    /// The attempt has run for a second. Shorter ones are reported only when they end.
    Running(Attempt, Timestamp),
    Ended(Attempt, ShardOutcome),
    /// The attempt was stopped or never started, and has no result.
    Returned(Attempt),
}

impl SlotEvent {
    pub(crate) fn attempt(&self) -> &Attempt {
        let (Self::Running(attempt, _) | Self::Ended(attempt, _) | Self::Returned(attempt)) = self;
        attempt
    }

    /// Whether the slot is done with the attempt.
    pub(crate) fn is_last(&self) -> bool {
        !matches!(self, Self::Running(..))
    }
}

/// Serialises `value` as one line of JSON, with its newline.
pub(crate) fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(value).expect("our own types serialise");
    bytes.push(b'\n');
    bytes
}
