//! Sums up a team's progress and history as its outcome.

use std::time::Duration;

use countersign_core::flag::AcceptedFlag;
use countersign_core::text::name;
use countersign_core::{Code, Error};

use super::dispute::Ruling;
use super::history::TeamHistory;
use super::outcome::{StepStatus, StepSummary, TeamOutcome, TeamStatus};
use super::plan::{Role, Step};
use super::progress::TeamProgress;
use super::resolved_plan::ResolvedPlan;
use super::step_result::{StepEnding, StepResult};

/// The outcome of the current command. `stopped_by` is the error that stopped the whole team.
pub(super) fn conclude(
    resolved: &ResolvedPlan,
    history: &TeamHistory,
    progress: &TeamProgress,
    stopped_by: Option<Error>,
    elapsed: Duration,
) -> TeamOutcome {
    let plan = &resolved.plan;
    let base = &resolved.shared.base;
    let verifier_result = progress.verifier_result.as_ref();
    let landing = verifier_result
        .filter(|result| result.status == StepEnding::Passed)
        .and_then(|result| result.landing.as_ref());
    let status = if landing.is_some() {
        TeamStatus::Pass
    } else if progress.findings_for_author.is_empty() {
        TeamStatus::Blocked
    } else {
        TeamStatus::Revise
    };
    let stopped = progress.stopped.iter();
    let step_errors = stopped.map(|(id, error)| error.clone().within(format!("step `{id}`")));
    let steps: Vec<_> = plan.steps.iter().map(|step| summarize(step, history, progress)).collect();
    TeamOutcome {
        status,
        team: resolved.team.clone(),
        goal: plan.goal.clone(),
        owner: plan.owner.clone(),
        reason: plan.reason(),
        why: plan.why.clone(),
        collapsed: history.collapse(),
        branch: landing.map(|landing| landing.branch.clone()),
        commit: landing.map(|landing| landing.commit.clone()),
        left_out: base.left_out.clone(),
        uncommitted: if landing.is_some() { base.uncommitted.clone() } else { Vec::new() },
        verifier_run: verifier_result.map(|result| result.run.clone()),
        blockers: step_errors.chain(stopped_by).collect(),
        findings: progress.findings_for_author.clone(),
        accepted_flags: accepted_flags(progress),
        plan_gate: resolved.plan_gate.clone(),
        open_risks: open_risks(resolved, history, progress, &steps),
        steps,
        runs: history.runs().into_values().cloned().collect(),
        reassignments: history.reassignments().cloned().collect(),
        judgments: history.judgments().cloned().collect(),
        disagreements: progress.disputes.clone(),
        follow_ups: follow_ups(progress),
        spent: history.spent(None),
        overhead: history.overhead(),
        calls_of_unknown_cost: calls_of_unknown_cost(history),
        elapsed_millis: elapsed.as_millis() as u64,
    }
}

/// Sums up `step` by the run whose work the team has taken, or else by its latest run.
fn summarize(step: &Step, history: &TeamHistory, progress: &TeamProgress) -> StepSummary {
    let is_of_step = |result: &&StepResult| result.planned_step() == step.id;
    let output = progress.outputs.iter().find(is_of_step);
    let result = output.or_else(|| history.runs().into_values().rfind(is_of_step));
    let is_dropped = history.collapse().is_some_and(|collapse| !collapse.kept.contains(&step.id));
    let status = if is_dropped && output.is_none() {
        StepStatus::Skipped
    } else if progress.done.contains(&step.id) {
        StepStatus::Done
    } else {
        match progress.stopped.get(&step.id) {
            Some(error) if error.code == Code::HumanHold => StepStatus::Held,
            Some(_) => StepStatus::Stopped,
            None => StepStatus::Waiting,
        }
    };
    let model = match result {
        Some(result) if step.builds() => result.builders.keys().next().cloned(),
        Some(result) => Some(result.supervisor.clone()),
        None => None,
    };
    let run = result.map(|result| result.run.clone());
    StepSummary { id: step.id.clone(), role: step.role, status, model, run }
}

/// Everything that nothing has checked, or that was set aside.
fn open_risks(
    resolved: &ResolvedPlan,
    history: &TeamHistory,
    progress: &TeamProgress,
    steps: &[StepSummary],
) -> Vec<String> {
    let mut risks = Vec::new();
    for risk in &resolved.plan.risks {
        if risk.check().is_none() {
            risks.push(format!("not checked: {}", risk.text()));
        }
    }
    for assumption in resolved.unverified_assumptions() {
        risks.push(format!("assumed: {assumption}"));
    }
    if history.is_amended() {
        risks.push("the plan was amended after the team began".to_owned());
    }
    for step in steps {
        if step.status == StepStatus::Skipped && step.role != Role::Builder {
            risks.push(format!("the {} `{}` was skipped", name(&step.role), step.id));
        }
    }
    for dispute in &progress.disputes {
        if matches!(dispute.decision, Ruling::OpenRisk | Ruling::Overruled) {
            risks.push(dispute.in_words());
        }
    }
    risks
}

fn follow_ups(progress: &TeamProgress) -> Vec<String> {
    progress
        .disputes
        .iter()
        .filter(|dispute| dispute.decision == Ruling::FollowUp)
        .map(|dispute| format!("{}: {}", dispute.finding.artifact, dispute.finding.correction))
        .collect()
}

/// The flags accepted in the verifier's run and in the work that it checked, each listed once.
fn accepted_flags(progress: &TeamProgress) -> Vec<AcceptedFlag> {
    let mut flags: Vec<AcceptedFlag> = Vec::new();
    for result in progress.verifier_result.iter().chain(&progress.outputs) {
        for flag in &result.accepted_flags {
            let is_listed = flags.iter().any(|listed| {
                listed.rule == flag.rule && listed.place() == flag.place() && listed.by == flag.by
            });
            if !is_listed {
                flags.push(flag.clone());
            }
        }
    }
    flags
}

fn calls_of_unknown_cost(history: &TeamHistory) -> usize {
    let in_runs: usize = history.runs().values().map(|result| result.calls_of_unknown_cost).sum();
    in_runs + history.calls().filter(|call| call.usage.cost_usd.is_none()).count()
}
