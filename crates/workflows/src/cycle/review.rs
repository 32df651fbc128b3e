//! The reviewers' votes, and how independent they were.

use countersign_core::identity::share_family;
use countersign_core::packet::{Audit, Decision};
use countersign_core::registry::{Model, Role};
use countersign_core::text::list;
use countersign_core::{Code, Result};
use countersign_run::Run;

use super::evidence::{Review, Vote};
use super::{Dimension, Evidence, ExitReason, Loop};

pub(super) fn review(model: &Model, audit: &Audit) -> Review {
    let corrections = || list(audit.findings.iter().map(|finding| &finding.correction), 5);
    let (vote, reason) = match (audit.verdict, audit.named_warning()) {
        (Decision::Pass, None) => (Vote::Pass, None),
        (Decision::Pass, Some(warning)) => (Vote::Warn, Some(warning.to_owned())),
        _ => (Vote::Fail, Some(audit.named_blocker().map_or_else(corrections, String::from))),
    };
    Review { model: model.id.clone(), family: model.family.clone(), vote, reason }
}

impl Loop<'_> {
    /// For a one-way door, two reviewers must agree whose families differ from each other's and
    /// from the producer's. No reviewer is asked in the place of one that has failed to answer.
    pub(super) fn seek_two_vendors(&self, run: &mut Run, evidence: &mut Evidence) -> Result<()> {
        let setup = run.state().setup().clone();
        let (producer, first) = (run.state().worker()?.clone(), setup.supervisor()?);
        let differ = |a: &Model, b: &Model| share_family(a, b) == Some(false);
        let mut panel = Vec::from_iter(differ(first, &producer).then_some(first));
        for model in setup
            .registry
            .models
            .iter()
            .filter(|model| model.has_role(Role::Supervisor) && model.available != Some(false))
        {
            let is_new = differ(model, &producer) && panel.iter().all(|other| differ(model, other));
            if panel.len() < 2 && is_new && self.session.models().obstacle(model).is_none() {
                panel.push(model);
            }
        }
        evidence.independence.cross_vendor = Dimension::Unreachable;
        if panel.len() < 2 {
            let message = "the slice touches a one-way door, and there are not two reviewers whose families differ from each other's and the producer's";
            evidence.refuse(ExitReason::IndependenceUnreachable.because(
                message,
                "Review the branch yourself, or register a reviewer of another `family`.",
            ));
            return Ok(());
        }
        for model in panel.into_iter().filter(|model| model.id != first.id) {
            let review = match run.second_opinion(&model.id) {
                Ok(audit) => review(model, &audit),
                Err(error) if error.code == Code::KeyLeaked => {
                    return Err(error.within("the supervision key has leaked"));
                }
                Err(error) => {
                    evidence.refuse(
                        ExitReason::IndependenceUnreachable
                            .because(error.message, "Review the branch yourself."),
                    );
                    return Ok(());
                }
            };
            evidence.reviews.push(review.clone());
            if review.vote == Vote::Fail {
                evidence.independence.cross_vendor = Dimension::Failed;
                let message =
                    format!("`{}` does not agree: {}", model.id, review.reason.unwrap_or_default());
                evidence.refuse(ExitReason::ReviewFailed.because(
                    message,
                    "Nothing was committed. The attempt is in the run's folder.",
                ));
                return Ok(());
            }
        }
        evidence.independence.cross_vendor = Dimension::Held;
        Ok(())
    }
}
