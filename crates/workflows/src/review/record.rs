//! A review's ledger.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::identity::Call;
use countersign_core::review::Lens;
use countersign_core::{Code, Digest, Error, Result, RunId};
use countersign_ledger::{all_in, first_event};
use countersign_session::Session;
use countersign_session::records::{Logbook, Logged};
use serde::{Deserialize, Serialize};

use super::Plan;
use super::outcome::Outcome;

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

pub fn reviews_dir(session: &Session) -> PathBuf {
    session.runs_dir.join("reviews")
}

pub fn is_review(dir: &Path) -> bool {
    first_event(dir).is_some_and(|event| event["type"] == "review_started")
}

/// The reviews of a document, or of those in a folder, the latest first.
pub fn reviews_in(session: &Session, place: &Path) -> impl Iterator<Item = PathBuf> {
    all_in(&reviews_dir(session)).into_iter().filter(move |dir| {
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

    pub fn latest(session: &Session, document: &Path) -> Result<Self> {
        for dir in reviews_in(session, &document.canonicalize().unwrap_or(document.to_owned())) {
            if let Some(review) = Self::of(Logbook::take(session, &dir)?) {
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
    session: &Session,
    dir: &Path,
) -> Result<(countersign_ledger::Validation, Option<Review>)> {
    let book = Logbook::<Event>::open(session, dir)?;
    Ok((book.validate()?, Review::of(book)))
}
