//! The reviewers' votes, and the rule that a one-way door needs reviewers from two vendors.
//!
//! A one-way door is a path that the policy lists because a change to it is hard to take back.

use countersign_core::identity::share_family;
use countersign_core::packet::{Audit, Decision};
use countersign_core::registry::{Model, Role};
use countersign_core::text::list;
use countersign_core::{Code, Result};
use countersign_run::Run;
use countersign_run::exam::exam_status;
use countersign_session::Session;

use super::evidence::{
    CycleEvidence, DimensionState, ExitReason, NOTHING_COMMITTED, ReviewerVote, Vote,
};

/// How many reviewers must agree on a one-way door.
const PANEL_SIZE: usize = 2;

/// The vote that `model` has cast with `audit`.
pub(super) fn vote_of(model: &Model, audit: &Audit) -> ReviewerVote {
    let corrections = || list(audit.findings.iter().map(|finding| &finding.correction), 5);
    let (vote, reason) = match (audit.verdict, audit.named_warning()) {
        (Decision::Pass, None) => (Vote::Pass, None),
        (Decision::Pass, Some(warning)) => (Vote::Warn, Some(warning.to_owned())),
        _ => (Vote::Fail, Some(audit.named_blocker().map_or_else(corrections, String::from))),
    };
    ReviewerVote { model: model.id.clone(), family: model.family.clone(), vote, reason }
}

/// Asks for the reviews that a one-way door needs besides the run's own, and sets `cross_vendor`.
/// No reviewer is asked in the place of one that has failed to answer.
pub(super) fn require_two_vendors(
    session: &Session,
    run: &mut Run,
    evidence: &mut CycleEvidence,
) -> Result<()> {
    let setup = run.state().setup().clone();
    let producer = run.state().worker()?.clone();
    let first = setup.supervisor()?;
    let panel = choose_panel(session, &producer, first, &setup.registry.models);
    evidence.independence.cross_vendor = DimensionState::Unreachable;
    if panel.len() < PANEL_SIZE {
        evidence.refuse(ExitReason::IndependenceUnreachable.because(
            "the slice touches a one-way door, and there are not two reviewers whose families differ from each other's and the producer's",
            "Review the branch yourself, or register a reviewer of another `family`.",
        ));
        return Ok(());
    }
    for model in panel.into_iter().filter(|model| model.id != first.id) {
        let review = match run.second_opinion(&model.id) {
            Ok(audit) => vote_of(model, &audit),
            Err(error) if error.code == Code::KeyLeaked => {
                return Err(error.within("the supervision key has leaked"));
            }
            Err(error) => {
                let hint = "Review the branch yourself.";
                evidence.refuse(ExitReason::IndependenceUnreachable.because(error.message, hint));
                return Ok(());
            }
        };
        evidence.reviews.push(review.clone());
        if review.vote == Vote::Fail {
            evidence.independence.cross_vendor = DimensionState::Failed;
            let message =
                format!("`{}` does not agree: {}", model.id, review.reason.unwrap_or_default());
            evidence.refuse(ExitReason::ReviewFailed.because(message, NOTHING_COMMITTED));
            return Ok(());
        }
    }
    evidence.independence.cross_vendor = DimensionState::Held;
    Ok(())
}

/// Up to two reviewers whose families are known to differ from each other's and the producer's.
/// The run's `first` reviewer is one of them if it qualifies.
fn choose_panel<'a>(
    session: &Session,
    producer: &Model,
    first: &'a Model,
    registered: &'a [Model],
) -> Vec<&'a Model> {
    let differ = |one: &Model, other: &Model| share_family(one, other) == Some(false);
    let mut panel = Vec::new();
    if differ(first, producer) {
        panel.push(first);
    }
    for model in registered {
        let can_review = model.has_role(Role::Supervisor)
            && model.available != Some(false)
            && exam_status(session, model).is_ok_and(|exam| !exam.has_failed());
        let is_new_family =
            differ(model, producer) && panel.iter().all(|member| differ(model, member));
        if panel.len() < PANEL_SIZE
            && can_review
            && is_new_family
            && session.models().obstacle(model).is_none()
        {
            panel.push(model);
        }
    }
    panel
}
