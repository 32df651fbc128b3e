//! The entries of a run's ledger. [`crate::state`] says when each may happen, and what it changes.
//!
//! A contract, a gate report or a verdict is stored both in its entry, since the state needs its
//! contents, and as a blob, whose bytes give it a digest that never changes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::action::{ActionResult, Authority};
use crate::adapter::AdapterConfig;
use crate::budget::Budget;
use crate::channel::Channel;
use crate::contract::{Contract, Setup};
use crate::flag::FlagAcceptance;
use crate::gate::GateReport;
use crate::identity::Call;
use crate::left_out::LeftOut;
use crate::packet::{Audit, WorkReply};
use crate::routing::Route;
use crate::verdict::Verdict;
use crate::{Digest, Error, ModelId, Oid};

/// A document with the digest of its file. The file's bytes are the blob of that digest, so
/// they stay the same when a later release adds a field to the type.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hashed<T> {
    pub sha256: Digest,
    pub document: T,
}

/// Something that has happened in a run. The names of variants and fields are the stored format.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum RunEvent {
    /// The first entry of every ledger.
    Started(Box<Setup>),
    /// A call to a model has ended, with a reply or an error.
    Called(Box<Call>),
    /// The contract was made.
    Planned(Box<Hashed<Contract>>),
    /// A worker was chosen, or none could be.
    Routed(Route),
    /// The rival has solved the task. It has no tree if it gave up or changed nothing.
    RivalWorked { tree: Option<Oid> },
    /// A work packet was written, and is about to be sent unless the worker is manual.
    Dispatched(Box<Dispatch>),
    /// The worker has handed in its work.
    Worked { tree: Oid, reply: WorkReply },
    /// The files that the work leaves out, if they are not those that the base left out.
    LeftOut { files: Vec<LeftOut> },
    /// The work was read again before a verdict, so the gates must run again.
    Reread { tree: Oid },
    /// The gates have run.
    Gated(Box<Hashed<GateReport>>),
    /// A person has resolved one of the task's holds.
    HoldResolved { hold: String, note: Option<String>, channel: Channel },
    /// The supervisor's verdict was accepted.
    Signed(Box<Hashed<Verdict>>),
    /// A person has accepted a flag that points at cheating.
    FlagAccepted(Box<FlagAcceptance>),
    /// A reply or a signature was not accepted.
    Refused(Error),
    /// The worker gets another attempt.
    Retried,
    /// The worker has no retries left.
    Exhausted,
    /// The worker will not be routed again in this run.
    Excluded { worker: ModelId, reason: String },
    /// The run cannot go on for now. It stays at its node, and the step can be tried again.
    Stalled(Error),
    /// A call met a temporary fault, and will be repeated at `until`, in seconds since 1970.
    Waiting { until: i64, cause: Error },
    /// A person has set these limits anew.
    Budgeted(Budget),
    /// What stalled a run after its verdict is out of the way.
    Resumed,
    /// The supervision key was found in a packet, a reply or an artifact.
    KeyLeaked { key_id: String, place: String },
    /// A PASS has got its commit and its attestation.
    Landed(Landing),
    /// The change was written to the user's working tree.
    Applied,
    /// A person, or the workflow that drives the run, has ended it for good.
    Aborted(Error),
    /// A second model has audited the work that has passed.
    Seconded { model: ModelId, audit: Box<Audit> },
    /// The loop leaves the decision on this cycle to a person.
    Held { reason: String },
    /// The signed tree was committed to a branch of the user's.
    Delivered { branch: String, commit: Oid },
    /// A person has allowed the outside action.
    Authorised(Authority),
    /// A person has withdrawn that authority.
    Revoked,
    /// The action's dry run has become too old.
    DryRunExpired,
    /// Recorded before the action's command starts. Without an end after it, the outcome is unknown.
    ActionStarted { channel: Channel },
    /// The action's command has ended.
    ActionEnded(ActionResult),
}

/// The record of a work packet, with which an attempt begins.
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
