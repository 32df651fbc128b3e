//! What the earlier reviews of a document mean for the next.

use std::path::Path;

use countersign_ledger::Record;
use countersign_session::Session;

use super::document::Document;
use super::outcome::Finding;
use super::outline::{overlap, words};
use super::reading::Located;
use super::record::{Fate, Review, reviews_in};

#[derive(Default)]
pub(super) struct History {
    declined: Vec<Finding>,
    /// By the latest review.
    applied: Vec<Finding>,
    pub(super) notes: Vec<String>,
}

impl History {
    pub(super) fn of(session: &Session, document: &Path, afresh: bool) -> Self {
        let (mut history, mut is_latest) = (Self::default(), true);
        for dir in reviews_in(session, document) {
            let opened = Record::open(&dir, &session.keys).map_err(|error| {
                history.notes.push(format!("An earlier review was passed over: {error}."));
            });
            let Some(Review { outcome, fates, .. }) = opened.ok().and_then(Review::of) else {
                continue;
            };
            for finding in outcome.findings {
                match fates.get(&finding.id) {
                    Some(Fate::Applied) => history.applied.extend(is_latest.then_some(finding)),
                    Some(_) => history.declined.extend((!afresh).then_some(finding)),
                    None => {}
                }
            }
            is_latest = false;
        }
        history
    }

    /// Takes out what the user has declined, unless it has become graver or its text has changed.
    /// Gives the titles.
    pub(super) fn suppress(&self, found: &mut Vec<Located>, document: &Document) -> Vec<String> {
        let mut titles = Vec::new();
        for old in &self.declined {
            let places =
                old.evidence.iter().map(|quotation| document.locate(quotation, &old.section));
            let Some(places) = places.collect::<Option<Vec<_>>>() else { continue };
            let is_again = |new: &mut Located| {
                let covers = |all: &[_], others: &[_]| {
                    others.iter().all(|it| all.iter().any(|one| overlap(one, it)))
                };
                let is_reworded = old.reviewers.contains(&new.reviewer.name)
                    && new.remark.finding_type == old.finding_type
                    && covers(&places, &new.places)
                    && covers(&new.places, &places);
                new.remark.severity >= old.severity
                    && new.coincides(&old.section, &places)
                    && (is_reworded || words(&new.remark.title) == words(&old.title))
            };
            titles.extend(found.extract_if(.., is_again).map(|new| new.remark.title));
        }
        titles.sort();
        titles.dedup();
        titles
    }

    pub(super) fn not_landed(&self, findings: &[Finding], document: &Document) -> Vec<String> {
        let has = |text: &str| document.text.contains(text);
        let is_undone = |old: &&Finding| {
            let is_missing = old.edit.as_ref().is_some_and(|edit| {
                has(&edit.old) && (!has(&edit.new) || edit.old.contains(&edit.new))
            });
            let key = |it: &Finding| (words(&it.title), words(&it.section));
            is_missing || findings.iter().any(|new| key(new) == key(old))
        };
        self.applied.iter().filter(is_undone).map(|old| old.title.clone()).collect()
    }
}
