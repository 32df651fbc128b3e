//! A review's ledger, and what the earlier reviews of a document mean for the next.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::identity::Call;
use countersign_core::review::Lens;
use countersign_core::{Code, Digest, Error, Result, RunId};
use countersign_run::{Context, Logbook, Logged, all_in, first_event};
use serde::{Deserialize, Serialize};

use super::Plan;
use super::document::Document;
use super::outcome::{Finding, Outcome};
use super::outline::{overlap, words};
use super::reading::Located;

pub(super) const REPORT: &str = "report.md";

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Event {
    ReviewStarted(Box<Plan>),
    PeerStarted { lens: Lens, job: RunId },
    Called(Box<Call>),
    PeerReplied { file: PathBuf, sha256: Digest },
    Concluded { outcome: Box<Outcome>, report: Digest },
    Decided { fates: BTreeMap<String, Fate>, edit: Option<Rewrite> },
}

/// What the user has done about a finding.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Applied,
    Rejected,
    Deferred,
}

/// The blobs of the document.
#[derive(Serialize, Deserialize)]
pub(super) struct Rewrite {
    pub(super) before: Digest,
    pub(super) after: Digest,
}

impl Logged for Event {
    fn files(&self) -> Vec<(PathBuf, Digest)> {
        match self {
            Self::PeerReplied { file, sha256 } => vec![(file.clone(), sha256.clone())],
            Self::Concluded { report, .. } => vec![(REPORT.into(), report.clone())],
            _ => Vec::new(),
        }
    }

    fn blobs(&self) -> Vec<Digest> {
        match self {
            Self::Called(call) => call.blobs().cloned().collect(),
            Self::Decided { edit: Some(edit), .. } => vec![edit.before.clone(), edit.after.clone()],
            _ => Vec::new(),
        }
    }
}

/// A review that has come to an end, as its ledger has it.
pub struct Review {
    pub(super) book: Logbook<Event>,
    pub plan: Plan,
    pub outcome: Outcome,
    pub fates: BTreeMap<String, Fate>,
    /// The document as it was reviewed, or as this review last wrote it.
    pub(super) expected: Digest,
}

pub fn reviews_dir(context: &Context) -> PathBuf {
    context.runs_dir.join("reviews")
}

pub fn is_review(dir: &Path) -> bool {
    first_event(dir).is_some_and(|event| event["type"] == "review_started")
}

/// The reviews of a document, or of those in a folder, the latest first.
pub fn reviews_in(context: &Context, place: &Path) -> impl Iterator<Item = PathBuf> {
    all_in(&reviews_dir(context)).into_iter().filter(move |dir| {
        first_event(dir).is_some_and(|it| {
            it["document"].as_str().is_some_and(|it| Path::new(it).starts_with(place))
        })
    })
}

impl Review {
    /// `None` for one that was interrupted.
    pub(super) fn of(book: Logbook<Event>) -> Option<Self> {
        let Some(Event::ReviewStarted(plan)) = book.events().first() else { return None };
        let (mut concluded, mut fates, mut expected) = (None, BTreeMap::new(), &plan.sha256);
        for event in book.events() {
            match event {
                Event::Concluded { outcome, .. } => concluded = Some(outcome),
                Event::Decided { fates: more, edit } => {
                    fates.extend(more.clone());
                    expected = edit.as_ref().map_or(expected, |edit| &edit.after);
                }
                _ => {}
            }
        }
        let (plan, outcome, expected) =
            ((**plan).clone(), (**concluded?).clone(), expected.clone());
        Some(Self { book, plan, outcome, fates, expected })
    }

    pub fn latest(context: &Context, document: &Path) -> Result<Self> {
        for dir in reviews_in(context, &document.canonicalize().unwrap_or(document.to_owned())) {
            if let Some(review) = Self::of(Logbook::take(context, &dir)?) {
                return Ok(review);
            }
        }
        let message = format!("{} has not been reviewed yet", document.display());
        Err(Error::new(Code::NoSuchRun, message, "Review it first, without that option."))
    }

    pub fn dir(&self) -> &Path {
        self.book.dir()
    }

    pub fn report_file(&self) -> PathBuf {
        self.dir().join(REPORT)
    }
}

/// Checks a review's folder, and gives the review if it has ended.
pub fn validate(
    context: &Context,
    dir: &Path,
) -> Result<(countersign_run::Validation, Option<Review>)> {
    let book = Logbook::<Event>::open(context, dir)?;
    Ok((book.validate()?, Review::of(book)))
}

#[derive(Default)]
pub(super) struct History {
    declined: Vec<Finding>,
    /// By the latest review.
    applied: Vec<Finding>,
    pub(super) notes: Vec<String>,
}

impl History {
    pub(super) fn of(context: &Context, document: &Path, afresh: bool) -> Self {
        let (mut history, mut is_latest) = (Self::default(), true);
        for dir in reviews_in(context, document) {
            let opened = Logbook::open(context, &dir).map_err(|error| {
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
