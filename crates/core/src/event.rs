//! The entries of a run's ledger.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::{Authority, Performance};
use crate::adapter::AdapterConfig;
use crate::budget::Budget;
use crate::contract::{Contract, Setup};
use crate::flag::FlagAcceptance;
use crate::gate::GateReport;
use crate::identity::Call;
use crate::left_out::LeftOut;
use crate::packet::{Audit, WorkReply};
use crate::routing::Route;
use crate::verdict::{Channel, Verdict};
use crate::{Digest, Error, ModelId, Oid};

/// A document with the digest of its file. The file's bytes are the blob of that digest, so
/// they stay the same when a later release adds a field to the type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hashed<T> {
    pub sha256: Digest,
    pub document: T,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Started(Box<Setup>),
    Called(Box<Call>),
    Planned(Box<Hashed<Contract>>),
    Routed(Route),
    /// A work packet was written, and is about to be sent unless the worker is manual.
    Dispatched(Box<Dispatch>),
    Worked {
        tree: Oid,
        reply: WorkReply,
    },
    /// All that the work leaves out, where that is no longer what the base left out.
    LeftOut {
        files: Vec<LeftOut>,
    },
    /// The work was read again before a verdict, so the gates must run again.
    Reread {
        tree: Oid,
    },
    Gated(Box<Hashed<GateReport>>),
    HoldResolved {
        hold: String,
        note: Option<String>,
        channel: Channel,
    },
    Signed(Box<Hashed<Verdict>>),
    /// A person has accepted a flag that points at cheating.
    FlagAccepted(Box<FlagAcceptance>),
    /// A reply or a signature that was not accepted.
    Refused(Error),
    Retried,
    Exhausted,
    Excluded {
        worker: ModelId,
        reason: String,
    },
    /// The run cannot go on for now. It stays at its node, and the step can be tried again.
    Stalled(Error),
    /// A call met a fault that should pass, and will be made again then, in seconds since 1970.
    Waiting {
        until: i64,
        cause: Error,
    },
    /// A person has set these limits anew.
    Budgeted(Budget),
    /// What stalled a run after its verdict is out of the way.
    Resumed,
    KeyLeaked {
        key_id: String,
        place: String,
    },
    Landed(Landing),
    Applied,
    /// A person, or the workflow that drives the run, has ended it for good.
    Aborted(Error),
    /// Another model's audit of the work that has passed.
    Seconded {
        model: ModelId,
        audit: Box<Audit>,
    },
    /// The loop leaves the decision on this slice to a person.
    Held {
        reason: String,
    },
    /// The signed tree was committed to a branch of the user's.
    Delivered {
        branch: String,
        commit: Oid,
    },
    Authorised(Authority),
    Revoked,
    DryRunExpired,
    /// Recorded before the action's command starts. Without an end after it, the outcome is unknown.
    ActionStarted {
        channel: Channel,
    },
    ActionEnded(Performance),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dispatch {
    pub attempt: u32,
    pub worker: ModelId,
    /// The adapter from `--adapter-config`, where it stood in for the registry's.
    #[serde(default, with = "crate::with_traits")]
    pub adapter: Option<AdapterConfig>,
    /// The blob of `worker-packet.md`.
    pub prompt: Digest,
    /// Nothing contained the worker, and the key was in a file.
    pub key_exposed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Landing {
    pub branch: String,
    pub commit: Oid,
    /// The blob of `attestation.json`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attestation: Option<Digest>,
}
