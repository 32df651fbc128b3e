//! Watches a cycle's run between its steps, and aborts it as soon as it breaks the loop's policy.

use countersign_core::graph::NodeKind;
use countersign_core::scope::Scope;
use countersign_core::text::list;
use countersign_core::{Code, Result};
use countersign_run::Run;

use super::context::LoopContext;
use super::evidence::{CycleEvidence, DimensionState, ExitReason, NOTHING_COMMITTED, Refusal};
use super::policy::LoopPolicy;
use super::unpushed::StartPoint;

/// Why `run` must not take its next step, if it must not.
pub(super) fn reason_to_abort(
    context: &LoopContext,
    run: &Run,
    start: &StartPoint,
    evidence: &mut CycleEvidence,
) -> Result<Option<Refusal>> {
    if let Some(switch) = context.active_kill_switches().into_iter().next() {
        return Ok(Some(switch));
    }
    if run.state().step() == NodeKind::Gates
        && let Some(refusal) = check_attempt(&context.policy, run, evidence)?
    {
        return Ok(Some(refusal));
    }
    Ok(start.objection_to(run))
}

/// Checks the latest attempt, before it is tested, against the protected paths and the rewrite
/// budget. Its size is noted in `evidence`.
fn check_attempt(
    policy: &LoopPolicy,
    run: &Run,
    evidence: &mut CycleEvidence,
) -> Result<Option<Refusal>> {
    let change = match run.change() {
        Ok(Some(change)) => change,
        Ok(None) => return Ok(None),
        Err(error) if error.code == Code::LimitExceeded => {
            return Ok(Some(ExitReason::BudgetExceeded.because(error.message, NOTHING_COMMITTED)));
        }
        Err(error) => return Err(error),
    };
    let files = change.list.len();
    let lines = change.lines();
    let is_within_budget = files <= policy.max_files && lines <= policy.max_lines;
    evidence.files_changed = files;
    evidence.lines_changed = lines;
    evidence.independence.rewrite_budget =
        if is_within_budget { DimensionState::Held } else { DimensionState::Failed };

    let scope = Scope::new(&[], &run.state().setup().task.settings.protect)?;
    let protected = change.list.iter().filter(|file| scope.protects(&file.path));
    let touched = list(protected.map(|file| file.path.display()), 10);
    if !touched.is_empty() {
        return Ok(Some(ExitReason::ProtectedPath.because(
            format!("the producer touched what is protected: {touched}"),
            format!("{NOTHING_COMMITTED} The entry is set aside for you."),
        )));
    }
    if !is_within_budget {
        let message = format!(
            "{lines} lines in {files} files changed, and the budget is {} lines in {} files",
            policy.max_lines, policy.max_files
        );
        let hint = format!("{NOTHING_COMMITTED} Split the entry.");
        return Ok(Some(ExitReason::BudgetExceeded.because(message, hint)));
    }
    Ok(None)
}
