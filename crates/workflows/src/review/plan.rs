//! What a review will send and to whom. The plan is the first entry of the review's record, so its
//! field names are a stored format.

use std::path::PathBuf;

use countersign_core::registry::Model;
use countersign_core::{Digest, RunId};
use serde::{Deserialize, Serialize};

use super::intake::Intake;
use super::lens::Lens;

/// All that is fixed before anything is sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewPlan {
    /// The version of the record's format.
    pub v: u32,
    /// The review's id.
    pub review: RunId,
    pub document: PathBuf,
    /// The digest of the document's file.
    pub sha256: Digest,
    /// The length of the document's text.
    pub bytes: usize,
    #[serde(flatten)]
    pub intake: Intake,
    pub lead: Model,
    /// Who gets what is sent to the lead, in words.
    pub lead_recipient: String,
    /// The repository of which the lead's feasibility lens reads a copy.
    pub code: Option<PathBuf>,
    pub peer: Option<Peer>,
    pub no_peer_reason: Option<String>,
    /// The peer's jobs. There are none without a peer.
    pub shares: Vec<PeerShare>,
    /// The deadline for all of the peer's jobs.
    pub hard_secs: u64,
    /// How long a peer's program may be silent.
    pub idle_secs: u64,
    pub no_sandbox: bool,
    pub warnings: Vec<String>,
}

impl ReviewPlan {
    /// The document's file name, which is all that reviewers are told of its path.
    pub fn document_name(&self) -> String {
        self.document.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// The lens of one peer job, and how much of the document that job gets.
#[derive(Clone, Serialize, Deserialize)]
pub struct PeerShare {
    pub lens: Lens,
    pub bytes: usize,
}

/// The one peer of a review, and the one route by which it is reached.
#[derive(Clone, Serialize, Deserialize)]
pub struct Peer {
    /// The service that answers. Several routes may lead to one target.
    pub target: String,
    /// The name of a route in the vendors' data, or else the model's id.
    pub route: String,
    /// Who else gets the document on the way.
    pub intermediaries: Vec<String>,
    /// Who gets what is sent to the peer, in words.
    pub recipient: String,
    /// The peer's entry, with the model name and the effort that every job asks for.
    pub model: Model,
    /// The model that a job asks for only after the declared one was seen to be unavailable.
    pub model_override: Option<String>,
    /// How the family of the serving model can be known, in words.
    pub receipt_status: String,
}
