//! What the lead is shown of all reviewers' findings, and what it answers about them.
//!
//! The lead says which findings are the same or opposed, and writes the replacements that are
//! missing. That answer never counts as one more reviewer.

use countersign_core::reply::or_default;
use serde::{Deserialize, Serialize};

use super::document::Document;
use super::lens_reply::LocatedFinding;
use super::raw_finding::{Autofix, Confidence, Edit, RawFinding};

/// A finding that is put before the lead.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub(super) id: String,
    pub(super) reviewer: String,
    /// Whether the finding could be fixed, but has no usable replacement that the lead wrote.
    pub(super) needs_remedy: bool,
    #[serde(flatten)]
    pub(super) finding: RawFinding,
}

/// The lead's answers about the candidates. The default is for a review with nothing to ask.
#[derive(Default, PartialEq, Deserialize)]
pub(super) struct ReconcileReply {
    /// Whether the lead was asked, and gave no answer.
    #[serde(skip)]
    pub(super) is_missing: bool,
    /// The sets of candidates that one fix resolves, by id.
    #[serde(default, deserialize_with = "or_default")]
    pub(super) same: Vec<Vec<String>>,
    /// The sets of candidates that contradict each other, by id.
    #[serde(default, deserialize_with = "or_default")]
    pub(super) opposed: Vec<Vec<String>>,
    #[serde(deserialize_with = "or_default")]
    pub(super) remedies: Vec<Remedy>,
}

/// The lead's second look at one candidate.
#[derive(PartialEq, Deserialize)]
pub(super) struct Remedy {
    pub(super) id: String,
    pub(super) evidence_holds: bool,
    /// Whether the fix takes a decision that only the document's author can make.
    pub(super) needs_author: bool,
    pub(super) edit: Option<Edit>,
}

impl ReconcileReply {
    pub(super) fn missing() -> Self {
        Self { is_missing: true, ..Self::default() }
    }
}

/// The id by which the lead knows the finding at `index`.
pub(super) fn candidate_id(index: usize) -> String {
    format!("c{}", index + 1)
}

/// What to put before the lead, or `None` if there is nothing to merge and no fix worth a call.
pub(super) fn candidates(
    findings: &[LocatedFinding],
    document: &Document,
) -> Option<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        candidates.push(Candidate {
            id: candidate_id(index),
            reviewer: finding.reviewer.name.clone(),
            needs_remedy: needs_remedy(finding, document),
            finding: finding.raw.clone(),
        });
    }
    let is_worth_asking = match &candidates[..] {
        [] => false,
        [only] => only.needs_remedy && only.finding.confidence > Confidence::Advisory,
        _ => true,
    };
    if is_worth_asking { Some(candidates) } else { None }
}

fn needs_remedy(finding: &LocatedFinding, document: &Document) -> bool {
    let raw = &finding.raw;
    let could_be_fixed =
        raw.autofix_class != Autofix::Manual && (raw.suggested_fix.is_some() || raw.edit.is_some());
    let has_usable_edit = raw.edit.as_ref().is_some_and(|edit| document.target(edit).is_ok());
    could_be_fixed && !(finding.is_from_lead() && has_usable_edit)
}
