//! One reviewer's reply for one lens, and which of its findings stand.
//!
//! A reply is a model's text, so each finding is checked by itself: it must be well formed, and
//! all that it quotes must be in the document.

use std::ops::Range;

use countersign_core::reply::or_default;
use countersign_core::{Result, reply};
use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use super::lens::Lens;
use super::outcome::FindingCounts;
use super::outline::{normalize_title, overlap};
use super::raw_finding::{Autofix, Confidence, RawFinding};

const LONGEST_TITLE: usize = 100;
const MOST_FINDINGS: usize = 200;
const MOST_QUOTATIONS: usize = 20;

/// A reply whose items are still loose JSON, so that one malformed item does not lose the others.
#[derive(PartialEq, Deserialize)]
pub(super) struct LensReply {
    pub(super) findings: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) residual_risks: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) deferred_questions: Vec<Value>,
}

/// One model, reading through one lens.
#[derive(Clone)]
pub(super) struct Reviewer {
    pub(super) name: String,
    pub(super) lens: Lens,
    pub(super) side: Side,
}

/// Whether a reviewer is the lead or the peer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Lead,
    /// A peer is independent if its family and the lead's are both attested, and differ.
    Peer {
        is_independent: bool,
    },
}

/// A finding that stands, with the place in the document of each of its quotations.
pub(super) struct LocatedFinding {
    pub(super) reviewer: Reviewer,
    pub(super) raw: RawFinding,
    pub(super) places: Vec<Range<usize>>,
}

impl LocatedFinding {
    pub(super) fn is_from_lead(&self) -> bool {
        self.reviewer.side == Side::Lead
    }

    /// Whether the finding names `section`, and quotes something that overlaps one of `places`.
    pub(super) fn is_at(&self, section: &str, places: &[Range<usize>]) -> bool {
        self.places.iter().any(|ours| places.iter().any(|theirs| overlap(ours, theirs)))
            && normalize_title(&self.raw.section) == normalize_title(section)
    }
}

impl LensReply {
    pub(super) const REPLY_KEY: &str = "findings";

    /// Reads a reply. One without a `findings` array, or with only malformed findings, is an error.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let parsed: Self = reply::extract(text, Self::REPLY_KEY)?;
        let findings = &parsed.findings;
        if findings.len() > MOST_FINDINGS {
            return Err(reply::unreadable(format!("it has over {MOST_FINDINGS} findings")));
        }
        // This reviewer has found something, so it must not count as one who found nothing.
        if !findings.is_empty() && findings.iter().all(|json| parse_finding(json).is_none()) {
            let why = "none of its findings has the fields that were asked for";
            return Err(reply::unreadable(why));
        }
        Ok(parsed)
    }

    /// Makes each `safe_auto` finding `gated_auto`. No peer's word is enough to edit a document.
    pub(super) fn downgrade_safe_fixes(&mut self) {
        for finding in &mut self.findings {
            if let Some(class) = finding.get_mut("autofix_class")
                && *class == "safe_auto"
            {
                *class = serde_json::json!(Autofix::GatedAuto);
            }
        }
    }

    /// Returns the findings that stand, and counts the others by the reason why they do not.
    pub(super) fn check_findings(
        &self,
        reviewer: &Reviewer,
        document: &Document,
    ) -> (Vec<LocatedFinding>, FindingCounts) {
        let mut kept = Vec::new();
        let mut counts = FindingCounts::default();
        for json in &self.findings {
            let Some(raw) = parse_finding(json) else {
                counts.malformed += 1;
                continue;
            };
            let Some(places) = document.locate_all(&raw.evidence, &raw.section) else {
                counts.not_in_document += 1;
                continue;
            };
            if raw.confidence < Confidence::Advisory {
                counts.low_confidence += 1;
            } else if places.iter().all(|place| document.is_deferred(place.start)) {
                counts.already_deferred += 1;
            } else {
                kept.push(LocatedFinding { reviewer: reviewer.clone(), raw, places });
            }
        }
        counts.kept = kept.len();
        (kept, counts)
    }
}

/// Reads one finding, or returns `None` if it is malformed.
fn parse_finding(json: &Value) -> Option<RawFinding> {
    let mut fields = json.as_object()?.clone();
    // A finding stands even if its replacement is malformed, so that is read apart.
    let edit = fields.remove("edit").and_then(|edit| serde_json::from_value(edit).ok());
    let finding: RawFinding = serde_json::from_value(fields.into()).ok()?;
    let is_complete = (1..=LONGEST_TITLE).contains(&finding.title.trim().chars().count())
        && !finding.why_it_matters.trim().is_empty()
        && (1..=MOST_QUOTATIONS).contains(&finding.evidence.len());
    if !is_complete {
        return None;
    }
    let suggested_fix = finding.suggested_fix.filter(|fix| !fix.trim().is_empty());
    Some(RawFinding { edit, suggested_fix, ..finding })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_with_only_malformed_findings_is_no_clean_bill() {
        assert!(LensReply::parse(r#"{"findings": []}"#).is_ok());
        assert!(
            LensReply::parse(r#"{"findings": [{"problem": "The plan loses data."}]}"#).is_err()
        );
    }
}
