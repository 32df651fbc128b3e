//! What the earlier reviews of a document mean for the next one.

use std::ops::Range;
use std::path::Path;

use countersign_ledger::Record;
use countersign_session::Session;

use super::document::Document;
use super::lens_reply::LocatedFinding;
use super::outcome::ReviewFinding;
use super::outline::{normalize_title, overlap};
use super::record::{Disposition, Review, reviews_in};

/// What the user has decided about the findings of a document's earlier reviews.
#[derive(Default)]
pub(super) struct EarlierReviews {
    /// The findings that were rejected or deferred, in any review.
    declined: Vec<ReviewFinding>,
    /// The findings whose fixes were written, in the latest review only.
    applied: Vec<ReviewFinding>,
    /// A note for each review that could not be opened.
    pub(super) notes: Vec<String>,
}

impl EarlierReviews {
    pub(super) fn load(session: &Session, document: &Path) -> Self {
        let mut earlier = Self::default();
        let mut is_latest = true;
        for dir in reviews_in(session, document) {
            let record = match Record::open(&dir, &session.keys) {
                Ok(record) => record,
                Err(error) => {
                    earlier.notes.push(format!("An earlier review was passed over: {error}."));
                    continue;
                }
            };
            let Some(review) = Review::of(record) else { continue };
            for finding in review.outcome.findings {
                match review.dispositions.get(&finding.id) {
                    Some(Disposition::Applied) if is_latest => earlier.applied.push(finding),
                    Some(Disposition::Rejected | Disposition::Deferred) => {
                        earlier.declined.push(finding);
                    }
                    Some(Disposition::Applied) | None => {}
                }
            }
            is_latest = false;
        }
        earlier
    }

    /// Lets declined findings be reported again, as `--afresh` asks.
    pub(super) fn forget_declined(&mut self) {
        self.declined.clear();
    }

    /// Removes from `findings` what the user has declined, and returns the titles of those. A
    /// finding stays if it has become graver, or if the text that it quoted has changed.
    pub(super) fn suppress_declined(
        &self,
        findings: &mut Vec<LocatedFinding>,
        document: &Document,
    ) -> Vec<String> {
        let mut titles = Vec::new();
        for old in &self.declined {
            let Some(places) = document.locate_all(&old.evidence, &old.section) else { continue };
            for repeat in findings.extract_if(.., |new| repeats(new, old, &places)) {
                titles.push(repeat.raw.title);
            }
        }
        titles.sort();
        titles.dedup();
        titles
    }

    /// The titles of the latest review's fixes that are gone from the document, or whose finding
    /// has come up again.
    pub(super) fn fixes_not_landed(
        &self,
        findings: &[ReviewFinding],
        document: &Document,
    ) -> Vec<String> {
        let has = |text: &str| document.text.contains(text);
        let identity = |finding: &ReviewFinding| {
            (normalize_title(&finding.title), normalize_title(&finding.section))
        };
        let mut titles = Vec::new();
        for old in &self.applied {
            // If the new text is a part of the old, finding it in the document proves nothing.
            let is_undone = old.edit.as_ref().is_some_and(|edit| {
                has(&edit.old) && (!has(&edit.new) || edit.old.contains(&edit.new))
            });
            if is_undone || findings.iter().any(|new| identity(new) == identity(old)) {
                titles.push(old.title.clone());
            }
        }
        titles
    }
}

/// Whether `new` says again what `old` did, whose quotations now stand at `old_places`.
fn repeats(new: &LocatedFinding, old: &ReviewFinding, old_places: &[Range<usize>]) -> bool {
    // The gravest severity sorts first.
    let is_graver = new.raw.severity < old.severity;
    if is_graver || !new.is_at(&old.section, old_places) {
        return false;
    }
    let is_reworded = old.reviewers.contains(&new.reviewer.name)
        && new.raw.finding_type == old.finding_type
        && each_overlaps(&new.places, old_places)
        && each_overlaps(old_places, &new.places);
    is_reworded || normalize_title(&new.raw.title) == normalize_title(&old.title)
}

/// Whether each of `places` overlaps one of `others`.
fn each_overlaps(places: &[Range<usize>], others: &[Range<usize>]) -> bool {
    places.iter().all(|place| others.iter().any(|other| overlap(place, other)))
}
