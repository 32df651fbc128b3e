//! What the loop does with its remote, and the user's `merge` command.
//!
//! Every push is first checked by `unpushed`, so that only the loop's own commits leave.

use std::time::Duration;

use countersign_core::command::CommandLine;
use countersign_core::text::excerpt;
use countersign_core::{Code, Error, Oid, Result};
use countersign_session::Progress;
use countersign_shell::{Purpose, strict_argv};

use super::context::LoopContext;
use super::entries::BacklogEntry;
use super::evidence::CycleEvidence;
use super::queue::Queue;
use super::unpushed::{StartPoint, commits_at_risk, ensure_pushable};

const MERGE_TIMEOUT: Duration = Duration::from_secs(1800);

/// Fetches the loop's branches. Where one was deleted or rewound there, the local one follows.
pub(super) fn fetch_loop_branches(context: &LoopContext) -> Result<()> {
    let LoopContext { session, branches, policy } = context;
    let Some(remote) = &policy.remote else { return Ok(()) };
    branches.fetch(remote, &policy.branch)?;
    for (branch, kept) in branches.follow_withdrawals(remote, &policy.branch)? {
        session.environment.warn(format!(
            "{branch} was deleted or rewound on {remote}, and now here too. What it had is at {kept}."
        ));
    }
    Ok(())
}

/// Pushes what earlier cycles committed and could not push.
pub(super) fn push_earlier_commits(context: &LoopContext, queue: &Queue) -> Result<()> {
    let LoopContext { session, branches, policy } = context;
    let head = branches.head()?;
    let Some(remote) = &policy.remote else { return Ok(()) };
    for (branch, tip) in &queue.local_tips {
        if *branch != policy.branch && !policy.is_held_branch(branch) {
            continue;
        }
        // A held branch gets only one commit, so it is pushed only if the remote lacks it.
        let remote_is_behind = match queue.remote_tips.get(branch) {
            Some(theirs) => {
                *branch == policy.branch && theirs != tip && branches.contains(tip, theirs)?
            }
            None => true,
        };
        if !remote_is_behind || branches.contains(&head, tip)? {
            continue;
        }
        match ensure_pushable(context, branch, tip, &queue.start) {
            Ok(()) => branches.push(remote, branch, tip)?,
            Err(error) => session.environment.warn(format!("{error}. It is not pushed.")),
        }
    }
    Ok(())
}

/// Pushes the cycle's `commit` if there is a remote, and then runs the `merge` command if there is
/// one. A held commit is never merged.
pub(super) fn push_and_merge(
    context: &LoopContext,
    branch: &str,
    commit: &Oid,
    entry: &BacklogEntry,
    start: &StartPoint,
    evidence: &mut CycleEvidence,
) -> Result<()> {
    if let Some(remote) = &context.policy.remote {
        ensure_pushable(context, branch, commit, start)?;
        context.branches.push(remote, branch, commit)?;
        evidence.pushed = true;
    }
    let Some(merge) = &context.policy.merge else { return Ok(()) };
    if evidence.held || !context.active_kill_switches().is_empty() {
        tracing::debug!(branch, held = evidence.held, "not merged: held, or a kill switch is set");
        return Ok(());
    }
    run_merge_command(context, merge, branch, commit, entry, start)?;
    evidence.merge_driven = true;
    Ok(())
}

/// Runs `merge` as the user, outside the sandbox. While it runs, git refuses to push the user's
/// own unpushed commits.
fn run_merge_command(
    context: &LoopContext,
    merge: &CommandLine,
    branch: &str,
    commit: &Oid,
    entry: &BacklogEntry,
    start: &StartPoint,
) -> Result<()> {
    let environment = &context.session.environment;
    let host = &environment.host;
    let root = context.policy.source.artifact_root();
    (environment.progress)(Progress::Command(merge, "to merge"));
    let variables = [
        ("COUNTERSIGN_BRANCH", branch),
        ("COUNTERSIGN_COMMIT", commit.as_str()),
        ("COUNTERSIGN_SLICE", &entry.id),
    ];
    let private = commits_at_risk(context, commit, start)?;
    let push_guard =
        if private.is_empty() { None } else { Some(context.branches.guard_pushes(&private)?) };
    let argv = strict_argv(merge, Purpose::Work)?;
    let process = host
        .users_own(&host.find(&argv[0], &root)?, &root)
        .args(&argv[1..])
        .envs(variables)
        .envs(push_guard.iter().flat_map(|guard| guard.variables.clone()));
    let output = process.merge_streams().timeout(MERGE_TIMEOUT).run()?;
    if output.succeeded() {
        return Ok(());
    }
    let text = host.secrets.redact(&output.stdout.text());
    let message = format!("`{merge}` {}: {}", output.ending, excerpt(&text, 600));
    Err(Error::new(Code::CommandCannotRun, message, "Merge it yourself."))
}
