//! Reads how a cycle's run has ended, and puts that into the cycle's evidence.

use countersign_core::gate::{GateReport, GateType};
use countersign_core::graph::NodeKind;
use countersign_core::state::RunState;
use countersign_core::{Code, Result};
use countersign_run::Run;

use super::context::LoopContext;
use super::evidence::{CycleEvidence, DimensionState, ExitReason, NOTHING_COMMITTED, Vote};
use super::reviewers::{require_two_vendors, vote_of};

/// Fills in the oracle's result, the reviews, any refusal, and whether the commit is to be held.
/// If the run has passed and touches a one-way door, this asks the further reviewers.
pub(super) fn assess_run(
    context: &LoopContext,
    run: &mut Run,
    evidence: &mut CycleEvidence,
) -> Result<()> {
    let policy = &context.policy;
    let state = run.state();
    let report = state.attempt().and_then(|attempt| attempt.report.as_ref());
    let report = report.map(|report| &report.document);
    if let Some(report) = report {
        note_oracle_result(report, &policy.oracle.to_string(), evidence);
    }
    if let Some(verdict) = state.attempt().and_then(|attempt| attempt.verdict.as_ref()) {
        evidence.reviews.push(vote_of(state.setup().supervisor()?, &verdict.document.audit));
        evidence.independence.producer_reviewer = DimensionState::Held;
        evidence.independence.fresh_context = DimensionState::Held;
    }

    // A run that the guard has aborted is blocked too, but the guard has already said why.
    if let Some(blocker) = state.blocker()
        && evidence.exit_reason.is_none()
    {
        let reason = exit_reason_of_blocked(state, blocker.code);
        if reason == ExitReason::IndependenceUnreachable {
            evidence.independence.producer_reviewer = DimensionState::Unreachable;
        }
        evidence.refuse(reason.because(blocker.message, NOTHING_COMMITTED));
    } else if let Some(blocker) = state.flag_blocker() {
        let hint =
            format!("Nothing was committed. {} The next cycle goes on from there.", blocker.hint);
        evidence.refuse(ExitReason::HumanHold.because(blocker.message, hint));
    } else if state.supervisors_pass().is_some() {
        let mut files = report.iter().flat_map(|report| &report.change.files);
        evidence.independence.cross_vendor = DimensionState::NotRequired;
        if files.any(|file| policy.one_way_doors.protects(file.as_ref())) {
            require_two_vendors(context.session, run, evidence)?;
        }
    }

    let needs_a_person = evidence.reviews.iter().any(|review| review.vote == Vote::Warn)
        || evidence.independence.cross_vendor == DimensionState::Unreachable;
    let is_stopped =
        matches!(evidence.exit_reason, Some(ExitReason::ReviewFailed | ExitReason::HumanHold));
    evidence.held = needs_a_person && !is_stopped;
    Ok(())
}

fn note_oracle_result(report: &GateReport, oracle: &str, evidence: &mut CycleEvidence) {
    evidence.skipped_tests.clone_from(&report.integrity.skipped_tests);
    let last_run = report.evidence().filter(|(_, command)| command.artifact == oracle).last();
    evidence.oracle_exit = last_run.and_then(|(_, command)| command.exit_code);
}

/// The exit reason of a cycle whose run has stopped on a blocker with this `code`.
fn exit_reason_of_blocked(state: &RunState, code: Code) -> ExitReason {
    if code == Code::Halted {
        return ExitReason::HaltAll;
    }
    if code == Code::BudgetExceeded {
        return ExitReason::BudgetExceeded;
    }
    let is_one_model = state.attempt().is_some_and(|last| last.failed(GateType::RoleSeparation));
    if is_one_model || state.step() == NodeKind::Audit {
        return ExitReason::IndependenceUnreachable;
    }
    // The run has stopped amid a step, as it does when the producer cannot be reached.
    if !matches!(state.step(), NodeKind::Blocked | NodeKind::Route) {
        return ExitReason::PreflightFailed;
    }
    let last_with_progress =
        state.attempts().iter().rev().find(|attempt| !attempt.failed(GateType::Progress));
    if last_with_progress.is_some_and(|attempt| attempt.verdict.is_some()) {
        ExitReason::ReviewFailed
    } else {
        ExitReason::VerifyFailed
    }
}
