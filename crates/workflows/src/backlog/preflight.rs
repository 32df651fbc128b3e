//! Every reason to refuse a cycle. Nothing here calls a model or reaches the network.

use countersign_core::text::list;
use countersign_core::{Code, Result};
use countersign_run::setup::{RunPreview, StartRequest, preview_run};
use schemars::JsonSchema;
use serde::Serialize;

use super::context::LoopContext;
use super::evidence::ExitReason::{self, BacklogEmpty, IndependenceUnreachable, PreflightFailed};
use super::evidence::{Refusal, SkippedEntry};
use super::policy::USUAL_BASES;
use super::unpushed::Freshness;
use super::{lock, overseer_report, queue};

/// What a cycle would do if it started now.
#[derive(Serialize, JsonSchema)]
pub struct Preflight {
    /// Unset if a cycle would start.
    pub exit_reason: Option<ExitReason>,
    pub refusals: Vec<Refusal>,
    pub slice_id: Option<String>,
    pub skipped: Vec<SkippedEntry>,
}

/// Whether a cycle's run can start with the models at hand.
pub(super) enum Readiness {
    Ready(Box<RunPreview>),
    Refused(Refusal),
}

/// Collects every refusal, and finds the next entry. The models are checked only with a `request`.
pub(super) fn run(context: &LoopContext, request: Option<StartRequest>) -> Result<Preflight> {
    let mut refusals = repository_refusals(context)?;
    if lock::is_held(&context.policy.lock) {
        refusals.push(lock_refusal());
    }
    let (next, skipped) = match queue::load(context, Freshness::LastFetch) {
        Ok(queue) => (queue.next, queue.skipped),
        Err(error) => {
            refusals.push(PreflightFailed.because_of(error));
            (None, Vec::new())
        }
    };
    if let Some(mut request) = request {
        // A run needs an objective, but this one never starts.
        request.task.objective = Some("-".to_owned());
        if let Readiness::Refused(refusal) = prepare_run(context, request)? {
            refusals.push(refusal);
        }
    }
    let exit_reason = match refusals.first() {
        Some(first) => Some(first.exit_reason),
        None if next.is_none() => Some(BacklogEmpty),
        None => None,
    };
    Ok(Preflight { exit_reason, refusals, slice_id: next.map(|entry| entry.id), skipped })
}

pub(super) fn lock_refusal() -> Refusal {
    PreflightFailed.because("another cycle holds the lock", "Wait for it to end.")
}

/// The refusals that come from kill switches, the overseer's report and the state of git. Callers
/// add those about the lock, the backlog and the models.
pub(super) fn repository_refusals(context: &LoopContext) -> Result<Vec<Refusal>> {
    let LoopContext { session, branches, policy } = context;
    let mut refusals = context.active_kill_switches();
    let uncommitted = context.uncommitted_changes()?;
    refusals.extend(overseer_report::objection(&policy.overseer, &session.environment.limits));
    if let Err(error) = branches.refuse_unfinished_operation() {
        refusals.push(PreflightFailed.because_of(error));
    }
    if !uncommitted.is_empty() {
        let files = list(uncommitted.iter().map(|file| file.display()), 10);
        refusals.push(PreflightFailed.because(
            format!("the working tree is dirty: {files}"),
            "Commit or stash that, or give the loop a clone of its own.",
        ));
    }
    if branches.is_checked_out(&policy.branch)? {
        refusals.push(PreflightFailed.because(
            format!("the loop's branch {} is checked out", policy.branch),
            "Switch to the branch that it is to be merged into.",
        ));
    }
    refusals.extend(side_branch_refusal(context)?);
    if let Some(remote) = &policy.remote
        && !branches.has_remote(remote)?
    {
        refusals.push(PreflightFailed.because(
            format!("this repository has no remote `{remote}`"),
            "Add it with `git remote add`, or correct `remote` under [loop].",
        ));
    }
    Ok(refusals)
}

/// Refuses a HEAD that is not on the base branch. A cycle builds on HEAD and its commit may be
/// merged, which would take a side branch's commits along.
fn side_branch_refusal(context: &LoopContext) -> Result<Option<Refusal>> {
    let LoopContext { branches, policy, .. } = context;
    let current = branches.current()?.unwrap_or("HEAD".into());
    // That the loop's own branch is checked out has a refusal of its own.
    if current == policy.branch {
        return Ok(None);
    }
    let bases = policy.base.as_deref().map_or(USUAL_BASES.to_vec(), |base| vec![base]);
    // With no `base` and none of the usual branches, any branch will do but a held one.
    let is_fine_without_base = policy.base.is_none() && !policy.is_held_branch(&current);
    if branches.is_on(&bases)?.unwrap_or(is_fine_without_base) {
        return Ok(None);
    }
    let base = policy.base.as_deref().unwrap_or("the default branch");
    Ok(Some(PreflightFailed.because(
        format!("{current} has commits that are not on {base}"),
        "Switch to the branch that the loop builds on, or name that as `base` under [loop].",
    )))
}

/// Puts the policy into `request`, and finds a producer and a reviewer that are two models.
pub(super) fn prepare_run(context: &LoopContext, mut request: StartRequest) -> Result<Readiness> {
    let policy = &context.policy;
    request.task.artifact_root = Some(policy.source.artifact_root());
    request.task.test = Some(policy.oracle.clone());
    request.task.allow = Some(policy.allow.clone());
    request.task.protect = policy.protect.clone();
    request.task.known_failures = Some(Vec::new());
    // Nobody is there to do a person's part.
    request.registry.models.retain(|model| !model.is_manual());

    let hint = "A cycle needs two different models. Name them with --worker and --supervisor, or run `countersign setup`.";
    let preview = match preview_run(context.session, request) {
        Ok(preview) => preview,
        Err(error) if error.code == Code::ModelUnavailable => {
            return Ok(Readiness::Refused(IndependenceUnreachable.because(error.message, hint)));
        }
        Err(error) => return Err(error),
    };
    if preview.route.worker.is_none() {
        let message = preview.route.nobody().message;
        return Ok(Readiness::Refused(IndependenceUnreachable.because(message, hint)));
    }
    if !preview.task.settings.holds.is_empty() {
        return Ok(Readiness::Refused(PreflightFailed.because(
            "the policy has `holds` or an `action`, which only a person can resolve",
            "Move them to a task file.",
        )));
    }
    Ok(Readiness::Ready(Box::new(preview)))
}
