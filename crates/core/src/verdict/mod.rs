//! A supervisor's verdict, and the rules by which one is accepted.
//!
//! `judge` holds the rules that tie a verdict to the evidence, and is the only source of [`Pass`].
//! `audit` holds the rules for what the supervisor itself has said.

mod audit;
mod judge;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use self::audit::check_audit;
pub use self::judge::{Pass, VerdictInputs};
use crate::caveat::Caveat;
use crate::channel::Channel;
use crate::exam::ExamStatus;
use crate::gate::Subject;
use crate::packet::Audit;
use crate::proof::Proof;
use crate::reproduction::Reproduction;
use crate::visual::Viewing;
use crate::{Digest, ModelId};

/// The version of a new verdict. A stored one is judged by the rules of its own.
pub const VERDICT_VERSION: u32 = 2;

/// An audit, bound to what was audited. The ledger entry that holds it is its signature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The version of the rules by which the verdict is judged.
    pub v: u32,
    /// The gates' proof, in which the acceptance tests that this verdict withdraws are marked so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    #[serde(default)]
    pub supervisor_exam: ExamStatus,
    #[serde(flatten)]
    pub subject: Subject,
    pub gate_report_sha256: Digest,
    pub supervisor: ModelId,
    pub worker: ModelId,
    pub channel: Channel,
    #[serde(flatten)]
    pub audit: Audit,
    /// The size in bytes of each part in which the diff was audited.
    pub diff_parts: Vec<usize>,
    pub files_audited: Vec<String>,
    /// How the supervisor saw each image.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub viewed: Vec<Viewing>,
    /// The reproductions of its findings that have shown a fault. Later attempts must pass them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reproductions: Vec<Reproduction>,
    pub not_proved: Vec<Caveat>,
}

impl Verdict {
    /// In version 1, a model's answer cleared any flag, and a loop's cycle landed before its second
    /// review.
    pub(crate) fn is_version_1(&self) -> bool {
        self.v == 1
    }
}
