//! Turns a reviewer's findings into disputes: runs their reproductions and records each decision.

use std::collections::BTreeMap;

use countersign_core::Result;
use countersign_core::command::CommandLine;
use countersign_core::correction::{Correction, ObjectionKind};
use countersign_core::reproduction::MAX_REPRODUCTIONS;
use countersign_core::team::TeamRole;

use super::context::TeamContext;
use super::digests::dispute_id;
use super::dispute::{Dispute, ObjectionFacts, ReasonedRuling, Ruling, rule_on};
use super::history::TeamHistory;
use super::progress::TeamProgress;
use super::record::TeamEvent;
use super::step_result::{StepEnding, StepResult, is_away};
use super::work_item::WorkItem;

/// Decides each finding of `review`, which is the run of `item`. A decision that is in the ledger
/// is not made again. `passed_by` names the steps that passed the same work.
pub(super) fn decide_objections(
    team: &TeamContext,
    item: &WorkItem,
    review: &StepResult,
    passed_by: &[String],
) -> Result<Vec<Dispute>> {
    let mut disputes: Vec<Dispute> = Vec::new();
    let mut experiments = 0;
    for finding in &review.findings {
        let id = dispute_id(&review.run, finding);
        if disputes.iter().any(|dispute| dispute.id == id) {
            continue;
        }
        // Recorded experiments count too, so that a resume does not raise the limit.
        let reproduction =
            if experiments < MAX_REPRODUCTIONS { finding.reproduction_command() } else { None };
        if reproduction.is_some() {
            experiments += 1;
        }
        let recorded =
            TeamHistory(&team.lock_record()).disputes().find(|dispute| dispute.id == id).cloned();
        let dispute = match recorded {
            Some(dispute) => dispute,
            None => {
                team.session.check_halt()?;
                let dispute = decide(team, item, review, finding, reproduction, passed_by)?;
                team.announce("settled", dispute.in_words());
                team.append(TeamEvent::ObjectionDecided(Box::new(dispute.clone())))?;
                dispute
            }
        };
        disputes.push(apply_overrules(dispute, &TeamHistory(&team.lock_record())));
    }
    Ok(disputes)
}

/// Runs `reproduction` on the reviewed work, and rules on `finding`.
fn decide(
    team: &TeamContext,
    item: &WorkItem,
    review: &StepResult,
    finding: &Correction,
    reproduction: Option<CommandLine>,
    passed_by: &[String],
) -> Result<Dispute> {
    let experiment = match (&reproduction, &review.tree) {
        (Some(command), Some(tree)) => Some(team.stores.try_reproduction(tree, command)?),
        _ => None,
    };
    let passed = experiment.as_ref().and_then(|trial| trial.passed);
    let ReasonedRuling { ruling, why, uncertain } = rule_on(&ObjectionFacts {
        kind: finding.kind,
        passed,
        timed_out: experiment.as_ref().is_some_and(|trial| trial.timed_out),
        names_a_criterion: names_a_criterion(finding, item.task.criteria.len()),
    });
    let implied_kind =
        if passed.is_some() { ObjectionKind::Fact } else { ObjectionKind::Requirement };
    // An upheld objection's command becomes a gate, which it may only if it has shown the fault.
    let keeps_reproduction = ruling != Ruling::Upheld || passed == Some(false);
    Ok(Dispute {
        id: dispute_id(&review.run, finding),
        step: review.step.clone(),
        model: review.supervisor.clone(),
        run: review.run.clone(),
        kind: finding.kind.unwrap_or(implied_kind),
        finding: finding.clone(),
        passed_by: passed_by.to_vec(),
        reproduction: if keeps_reproduction { reproduction } else { None },
        experiment,
        decision: ruling,
        why: why.to_owned(),
        uncertain: uncertain.map(String::from),
    })
}

/// Whether `finding` is about one of a contract's `count` criteria, whose ids are `c1`, `c2`, ...
fn names_a_criterion(finding: &Correction, count: usize) -> bool {
    let id = finding.gate.trim().to_lowercase();
    let Some(digits) = id.strip_prefix('c') else { return false };
    digits.parse::<usize>().is_ok_and(|number| (1..=count).contains(&number))
}

fn apply_overrules(mut dispute: Dispute, history: &TeamHistory) -> Dispute {
    if history.directions().any(|directions| directions.overrule.contains(&dispute.id)) {
        dispute.overrule();
    }
    dispute
}

/// Adds the recorded disputes that `progress` lacks. An objection stands even if a resume has not
/// passed through the review that raised it.
pub(super) fn restore_disputes(team: &TeamContext, progress: &mut TeamProgress) {
    let record = team.lock_record();
    let history = TeamHistory(&record);
    for dispute in history.disputes() {
        if !progress.disputes.iter().any(|known| known.id == dispute.id) {
            progress.disputes.push(apply_overrules(dispute.clone(), &history));
        }
    }
}

/// A step with an objection that only its own run holds so far, and that another plan would lose.
pub(super) fn step_with_undecided_objection(history: &TeamHistory) -> Option<String> {
    let decided: Vec<&String> = history.disputes().map(|dispute| &dispute.id).collect();
    let mut latest_of_step = BTreeMap::new();
    for result in history.runs().into_values() {
        latest_of_step.insert(&result.step, result);
    }
    for (step, result) in latest_of_step {
        let is_undecided = match (result.role, result.status) {
            // The verifier has begun to answer, or it would have been marked as absent.
            (TeamRole::Verifier, StepEnding::Stalled) => {
                result.absent.is_none() && is_away(result.error().code)
            }
            (TeamRole::Reviewer | TeamRole::Breaker, StepEnding::Objected) => result
                .findings
                .iter()
                .any(|finding| !decided.contains(&&dispute_id(&result.run, finding))),
            _ => false,
        };
        if is_undecided {
            return Some(step.clone());
        }
    }
    None
}
