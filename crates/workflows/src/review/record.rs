//! A review's record: its events, the order in which they may come, and how reviews are found.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use countersign_core::identity::Call;
use countersign_core::{Code, Digest, Error, FORMAT, Result, RunId};
use countersign_ledger::{
    Entry, Fold, Record, RecordKind, Storage, Validation, Views, newer_format,
};
use countersign_session::Session;
use serde::{Deserialize, Serialize};

use super::lens::Lens;
use super::outcome::ReviewOutcome;
use super::plan::ReviewPlan;

pub(super) const REPORT: &str = "report.md";

/// An entry of a review's ledger.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum ReviewEvent {
    ReviewStarted(Box<ReviewPlan>),
    PeerStarted {
        lens: Lens,
        job: RunId,
    },
    Called(Box<Call>),
    PeerReplied {
        file: PathBuf,
        sha256: Digest,
    },
    Concluded {
        outcome: Box<ReviewOutcome>,
        report: Digest,
    },
    Decided {
        #[serde(rename = "fates")]
        dispositions: BTreeMap<String, Disposition>,
        edit: Option<Rewrite>,
    },
}

/// What the user has done about a finding.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Disposition {
    Applied,
    Rejected,
    Deferred,
}

/// The blobs of the document before and after the user's decisions were written into it.
#[derive(Serialize, Deserialize)]
pub(super) struct Rewrite {
    pub(super) before: Digest,
    pub(super) after: Digest,
}

/// How far a review has come. It begins once, records its reviewers' calls, concludes once, and only then
/// takes the user's decisions.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) enum ReviewStage {
    #[default]
    NotStarted,
    UnderWay,
    Concluded,
}

impl Fold for ReviewStage {
    type Event = ReviewEvent;

    const STORAGE: Storage<Self> = Storage::Exclusive;

    fn apply(&mut self, entry: &Entry<ReviewEvent>) -> Result<()> {
        *self = match (*self, &entry.event) {
            (Self::NotStarted, ReviewEvent::ReviewStarted(plan)) if plan.v > FORMAT => {
                return Err(newer_format(plan.v));
            }
            (Self::NotStarted, ReviewEvent::ReviewStarted(_)) => Self::UnderWay,
            (
                Self::UnderWay,
                ReviewEvent::PeerStarted { .. }
                | ReviewEvent::Called(_)
                | ReviewEvent::PeerReplied { .. },
            ) => Self::UnderWay,
            (Self::UnderWay, ReviewEvent::Concluded { .. }) => Self::Concluded,
            (Self::Concluded, ReviewEvent::Decided { .. }) => Self::Concluded,
            (Self::NotStarted, _) => return Err(out_of_order("it does not begin a review")),
            (Self::UnderWay, _) => return Err(out_of_order("the review is still under way")),
            (Self::Concluded, _) => return Err(out_of_order("the review has ended")),
        };
        Ok(())
    }

    fn blobs(event: &ReviewEvent) -> Vec<Digest> {
        match event {
            ReviewEvent::Called(call) => call.blobs().cloned().collect(),
            ReviewEvent::Decided { edit: Some(edit), .. } => {
                vec![edit.before.clone(), edit.after.clone()]
            }
            _ => Vec::new(),
        }
    }

    fn update_views(event: &ReviewEvent, views: &mut Views) {
        match event {
            ReviewEvent::PeerReplied { file, sha256 } => views.show(file, sha256),
            ReviewEvent::Concluded { report, .. } => views.show(REPORT, report),
            _ => {}
        }
    }
}

fn out_of_order(message: &str) -> Error {
    Error::new(Code::IllegalStep, message, "Review the document again.")
}

/// A review that has come to an end, as its ledger has it.
pub struct Review {
    pub(super) record: Record<ReviewStage>,
    pub plan: ReviewPlan,
    pub outcome: ReviewOutcome,
    /// What the user has decided so far, by the id of the finding.
    pub dispositions: BTreeMap<String, Disposition>,
    /// The digest of the document as it was reviewed, or as this review last wrote it.
    pub(super) expected_digest: Digest,
}

/// The folders of the reviews of a document, or of those in a folder, the latest first.
pub fn reviews_in(session: &Session, place: &Path) -> impl Iterator<Item = PathBuf> {
    let headers = session.index().headers(RecordKind::Review);
    headers.filter(move |header| header.concerns(place)).map(|header| header.dir)
}

impl Review {
    /// The review in `record`, or `None` if it was interrupted.
    pub(super) fn of(record: Record<ReviewStage>) -> Option<Self> {
        let Some(ReviewEvent::ReviewStarted(plan)) = record.events().next() else { return None };
        let plan = (**plan).clone();
        let mut concluded = None;
        let mut dispositions = BTreeMap::new();
        let mut expected_digest = plan.sha256.clone();
        for event in record.events() {
            match event {
                ReviewEvent::Concluded { outcome, .. } => concluded = Some((**outcome).clone()),
                ReviewEvent::Decided { dispositions: decided, edit } => {
                    dispositions.extend(decided.clone());
                    if let Some(edit) = edit {
                        expected_digest = edit.after.clone();
                    }
                }
                _ => {}
            }
        }
        Some(Self { record, plan, outcome: concluded?, dispositions, expected_digest })
    }

    /// The latest review of `document` that came to an end, locked so that decisions can be added.
    pub fn latest(session: &Session, document: &Path) -> Result<Self> {
        for dir in reviews_in(session, &document.canonicalize().unwrap_or(document.to_owned())) {
            match Self::of(Record::open_locked(&dir, &session.keys)?) {
                Some(review) => return Ok(review),
                None => tracing::debug!(dir = %dir.display(), "passed over an interrupted review"),
            }
        }
        let message = format!("{} has not been reviewed yet", document.display());
        Err(Error::new(Code::NoSuchRun, message, "Review it first, without that option."))
    }

    pub fn dir(&self) -> &Path {
        self.record.dir()
    }

    pub fn report_file(&self) -> PathBuf {
        self.dir().join(REPORT)
    }
}

/// Validates a review's record, and returns the review too if it has ended.
pub fn validate(session: &Session, dir: &Path) -> Result<(Validation, Option<Review>)> {
    let (record, validation) = Record::validate(dir, &session.keys)?;
    Ok((validation, Review::of(record)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(mut stage: ReviewStage, event: ReviewEvent) -> Option<ReviewStage> {
        stage.apply(&Entry { seq: 2, at: jiff::Timestamp::UNIX_EPOCH, event }).ok()?;
        Some(stage)
    }

    #[test]
    fn replies_come_only_before_the_end_and_decisions_only_after_it() {
        use ReviewStage::*;
        let reply =
            || ReviewEvent::PeerReplied { file: "peer.json".into(), sha256: Digest::of("") };
        let decision = || ReviewEvent::Decided { dispositions: BTreeMap::new(), edit: None };
        let stages = [NotStarted, UnderWay, Concluded];
        assert_eq!(stages.map(|stage| after(stage, reply())), [None, Some(UnderWay), None]);
        assert_eq!(stages.map(|stage| after(stage, decision())), [None, None, Some(Concluded)]);
    }
}
