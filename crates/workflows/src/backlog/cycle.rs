//! One cycle: a supervised run on one entry of the backlog, and what becomes of its result.
//!
//! The entry's checkbox is ticked before the run starts, as a part of the run's base. So that edit
//! is tested and signed with the rest, and the committed tree is exactly the signed one. It also
//! lets the backlog stay protected from the producer.

use std::path::Path;

use countersign_core::text::list;
use countersign_core::{Code, Error, Result};
use countersign_run::Run;
use countersign_run::setup::{LoopEntry, StartRequest, start_run};
use jiff::Timestamp;

use super::context::LoopContext;
use super::entries::BacklogEntry;
use super::evidence::{CycleEvidence, DimensionState, ExitReason};
use super::lock::LoopLock;
use super::own_files::write_json;
use super::policy::LoopPolicy;
use super::preflight::{self, Readiness};
use super::queue::{self, Queue};
use super::unpushed::Freshness;
use super::{assessment, commit, guard, history, publish};

/// Runs one cycle, and writes its evidence file however it ends.
pub(super) fn run(context: &LoopContext, request: StartRequest) -> Result<CycleEvidence> {
    let started_at = Timestamp::now();
    let cycle_id = format!("{}-{}", started_at.strftime("%Y%m%dT%H%M%SZ"), std::process::id());
    let mut evidence =
        CycleEvidence { schema_version: 1, cycle_id, started_at, ..CycleEvidence::default() };
    // The lock is held until the evidence has been written.
    let lock = LoopLock::try_acquire(&context.policy.lock)?;
    let result = refuse_or_work(context, request, lock.as_ref(), &mut evidence);
    if let Err(error) = &result {
        evidence.refuse(ExitReason::PreflightFailed.because_of(error.clone()));
    }
    evidence.finished_at = Timestamp::now();
    write_json(&context.policy.evidence, &evidence)?;
    match result {
        // Trouble with git is an ordinary refusal, which the evidence now holds.
        Err(error) if !matches!(error.code, Code::Git | Code::Conflict) => Err(error),
        _ => Ok(evidence),
    }
}

/// Takes the next entry, unless there is a reason to refuse. `lock` is `None` if another cycle
/// holds it.
fn refuse_or_work(
    context: &LoopContext,
    request: StartRequest,
    lock: Option<&LoopLock>,
    evidence: &mut CycleEvidence,
) -> Result<()> {
    for refusal in preflight::repository_refusals(context)? {
        evidence.refuse(refusal);
    }
    if lock.is_none() {
        evidence.refuse(preflight::lock_refusal());
    }
    if !evidence.refusals.is_empty() {
        return Ok(());
    }

    publish::fetch_loop_branches(context)?;
    let queue = match queue::load(context, Freshness::AskRemote) {
        Ok(queue) => queue,
        Err(error) => {
            evidence.refuse(ExitReason::PreflightFailed.because_of(error));
            return Ok(());
        }
    };
    publish::push_earlier_commits(context, &queue)?;
    evidence.base_sha = Some(queue.commit.clone());
    evidence.skipped = queue.skipped.clone();
    let Some(entry) = &queue.next else {
        evidence.exit_reason = Some(ExitReason::BacklogEmpty);
        return Ok(());
    };
    evidence.slice_id = Some(entry.id.clone());

    if let Some(dir) = &queue.accepted_run {
        let run = reopen_accepted_run(context, dir, evidence)?;
        return conclude(context, run, entry, &queue, evidence);
    }
    let request = request_for_entry(request, &context.policy, entry, &queue);
    let mut run = match preflight::prepare_run(context, request)? {
        Readiness::Ready(preview) => start_run(context.session, *preview)?,
        Readiness::Refused(refusal) => {
            evidence.independence.producer_reviewer = DimensionState::Unreachable;
            evidence.refuse(refusal);
            return Ok(());
        }
    };
    evidence.run_dir = Some(run.record().dir().to_owned());
    run.drive_with_guard(|run| {
        let Some(refusal) = guard::reason_to_abort(context, run, &queue.start, evidence)? else {
            return Ok(None);
        };
        evidence.refuse(refusal.clone());
        Ok(Some(Error::new(Code::Aborted, refusal.message, refusal.hint)))
    })?;
    conclude(context, run, entry, &queue, evidence)
}

/// Opens an earlier cycle's run, whose flags a person has accepted since.
fn reopen_accepted_run<'a>(
    context: &LoopContext<'a>,
    dir: &Path,
    evidence: &mut CycleEvidence,
) -> Result<Run<'a>> {
    let run = Run::open(context.session, dir)?;
    evidence.run_dir = Some(dir.to_owned());
    evidence.base_sha.clone_from(&run.state().setup().base.head);
    if let Some(change) = run.change()? {
        evidence.files_changed = change.list.len();
        evidence.lines_changed = change.lines();
        evidence.independence.rewrite_budget = DimensionState::Held;
    }
    Ok(run)
}

/// Makes `entry` the task of `request`, on a base in which the entry is already ticked.
fn request_for_entry(
    mut request: StartRequest,
    policy: &LoopPolicy,
    entry: &BacklogEntry,
    queue: &Queue,
) -> StartRequest {
    let limits = format!(
        "Change at most {} lines in {} files. The backlog is ticked for you.",
        policy.max_lines, policy.max_files
    );
    request.task.objective = Some(entry.text.clone());
    request.task.plan =
        Some(format!("Do this one entry of the backlog, and nothing else. {limits}"));
    request.loop_entry = Some(LoopEntry {
        commit: queue.commit.clone(),
        edit: (policy.backlog.clone(), entry.ticked(&queue.backlog)),
        guarded: Vec::from_iter(policy.merge.clone()),
    });
    request
}

/// Gets the remaining reviews, commits what may be committed, and adds the cycle to the history.
fn conclude(
    context: &LoopContext,
    mut run: Run,
    entry: &BacklogEntry,
    queue: &Queue,
    evidence: &mut CycleEvidence,
) -> Result<()> {
    assessment::assess_run(context, &mut run, evidence)?;
    // The lack of a second vendor does not stop the commit, but sends it to a held branch.
    let may_commit =
        matches!(evidence.exit_reason, None | Some(ExitReason::IndependenceUnreachable));
    if may_commit && run.state().supervisors_pass().is_some() {
        let is_behind = run.state().setup().base.head.as_ref() != Some(&queue.commit);
        if evidence.independence.cross_vendor == DimensionState::Unreachable {
            run.hold_cycle(list(evidence.refusals.iter().map(|refusal| &refusal.message), 3))?;
        } else if is_behind {
            run.hold_cycle("the branch has moved on since it was tested".to_owned())?;
            evidence.held = true;
        }
        commit::commit_and_publish(context, &mut run, entry, queue, evidence)?;
    }
    history::add_cycle(context, entry, &run, evidence)
}
