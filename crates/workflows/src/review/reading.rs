//! What one reviewer said, and the first two steps of the synthesis: what of it stands.

use std::ops::Range;

use countersign_core::packet::or_default;
use countersign_core::{Result, reply};
use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use super::lens::Lens;
use super::outcome::Counts;
use super::outline::{overlap, words};
use super::remark::{Anchor, Autofix, Remark};

const LONGEST_TITLE: usize = 100;
const MOST_FINDINGS: usize = 200;
const MOST_QUOTATIONS: usize = 20;

#[derive(PartialEq, Deserialize)]
pub(super) struct Reading {
    pub(super) findings: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) residual_risks: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub(super) deferred_questions: Vec<Value>,
}

#[derive(Clone)]
pub(super) struct Reviewer {
    pub(super) name: String,
    pub(super) lens: Lens,
    pub(super) side: Side,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Lead,
    Peer { is_independent: bool },
}

/// A finding that stands, with the place of each of its quotations.
pub(super) struct Located {
    pub(super) reviewer: Reviewer,
    pub(super) remark: Remark,
    pub(super) places: Vec<Range<usize>>,
}

impl Located {
    pub(super) fn is_leads(&self) -> bool {
        self.reviewer.side == Side::Lead
    }

    /// The same section and overlapping quotations.
    pub(super) fn coincides(&self, section: &str, places: &[Range<usize>]) -> bool {
        self.places.iter().any(|ours| places.iter().any(|theirs| overlap(ours, theirs)))
            && words(&self.remark.section) == words(section)
    }
}

impl Reading {
    pub(super) const REPLY_KEY: &str = "findings";

    /// A reply without a `findings` array, or with only malformed findings, is a failure.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let reading: Self = reply::extract(text, Self::REPLY_KEY)?;
        if reading.findings.len() > MOST_FINDINGS {
            return Err(reply::unreadable(format!("it has over {MOST_FINDINGS} findings")));
        }
        // It has found something, so it must not count as a reviewer who found nothing.
        if !reading.findings.is_empty()
            && reading.findings.iter().all(|it| well_formed(it).is_none())
        {
            return Err(reply::unreadable(
                "none of its findings has the fields that were asked for",
            ));
        }
        Ok(reading)
    }

    /// No peer's finding is `safe_auto`.
    pub(super) fn lower(&mut self) {
        for class in self.findings.iter_mut().filter_map(|it| it.get_mut("autofix_class")) {
            if *class == "safe_auto" {
                *class = serde_json::json!(Autofix::GatedAuto);
            }
        }
    }

    pub(super) fn sift(&self, reviewer: &Reviewer, document: &Document) -> (Vec<Located>, Counts) {
        let (mut kept, mut counts) = (Vec::new(), Counts::default());
        for finding in &self.findings {
            let Some(remark) = well_formed(finding) else {
                counts.malformed += 1;
                continue;
            };
            let places = remark.evidence.iter().map(|it| document.locate(it, &remark.section));
            match places.collect::<Option<Vec<_>>>() {
                None => counts.not_in_document += 1,
                Some(_) if remark.confidence < Anchor::Advisory => counts.low_confidence += 1,
                Some(places) if places.iter().all(|it| document.is_deferred(it.start)) => {
                    counts.already_deferred += 1
                }
                Some(places) => kept.push(Located { reviewer: reviewer.clone(), remark, places }),
            }
        }
        counts.kept = kept.len();
        (kept, counts)
    }
}

fn well_formed(finding: &Value) -> Option<Remark> {
    let mut finding = finding.as_object()?.clone();
    // A finding stands without its replacement.
    let edit = finding.remove("edit").and_then(|edit| serde_json::from_value(edit).ok());
    let remark: Remark = serde_json::from_value(finding.into()).ok()?;
    let is_whole = (1..=LONGEST_TITLE).contains(&remark.title.trim().chars().count())
        && !remark.why_it_matters.trim().is_empty()
        && (1..=MOST_QUOTATIONS).contains(&remark.evidence.len());
    let suggested_fix = remark.suggested_fix.filter(|fix| !fix.trim().is_empty());
    is_whole.then_some(Remark { edit, suggested_fix, ..remark })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_with_only_malformed_findings_is_no_clean_bill() {
        assert!(Reading::parse(r#"{"findings": []}"#).is_ok());
        assert!(Reading::parse(r#"{"findings": [{"problem": "The plan loses data."}]}"#).is_err());
    }
}
