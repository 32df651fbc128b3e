//! Keeps the user's unpushed commits out of what the loop pushes.
//!
//! Pushing a branch publishes all of its ancestors. So a loop that has a remote builds only on the
//! part of HEAD that the remote already has, and checks each branch again before it is pushed.

use std::collections::BTreeMap;

use countersign_core::text::list;
use countersign_core::{Code, Error, Oid, Result};
use countersign_run::Run;

use super::context::LoopContext;
use super::evidence::{ExitReason, Refusal};
use super::policy::USUAL_BASES;

/// Where to learn what the remote has.
#[derive(Clone, Copy)]
pub(super) enum Freshness {
    AskRemote,
    LastFetch,
}

/// The user's commit that a cycle builds on.
pub(super) struct StartPoint {
    pub(super) commit: Oid,
    /// The tips of the remote's branches. There are none without a `remote`.
    published: Vec<Oid>,
    /// Whether HEAD has commits of the user's that the remote lacks, and so `commit` does too.
    pub(super) leaves_commits_out: bool,
}

impl StartPoint {
    /// Finds HEAD, or with a `remote` as much of it as the remote has. `loop_tips` are the loop's
    /// branches there.
    pub(super) fn find(
        context: &LoopContext,
        freshness: Freshness,
        loop_tips: &BTreeMap<String, Oid>,
    ) -> Result<Self> {
        let LoopContext { session, branches, policy } = context;
        let head = branches.head()?;
        let Some(remote) = &policy.remote else {
            return Ok(Self { commit: head, published: Vec::new(), leaves_commits_out: false });
        };
        let current = branches.current()?;
        let mut names = USUAL_BASES.to_vec();
        names.extend(policy.base.as_deref());
        names.extend(current.as_deref());
        let bases = match freshness {
            Freshness::AskRemote => branches.fetch_heads(remote, &names)?,
            Freshness::LastFetch => branches.known_heads(remote, &names)?,
        };
        let published: Vec<Oid> = bases.iter().chain(loop_tips.values()).cloned().collect();

        let mut shared = branches.shared_part(&head, &bases)?;
        if shared.is_none() {
            let loop_tip = Vec::from_iter(loop_tips.get(&policy.branch).cloned());
            shared = branches.shared_part(&head, &loop_tip)?;
        }
        let Some(commit) = shared else {
            let base = policy.base.as_deref().or(current.as_deref()).unwrap_or("main");
            return Err(Error::new(
                Code::Conflict,
                format!("{remote} has no commit of {base}, and the loop pushes none of yours"),
                format!("Run `git push {remote} {base}` first, or remove `remote` under [loop]."),
            ));
        };
        let unpushed = branches.private_commits(&head, &published)?.len();
        if unpushed > 0 {
            session.environment.warn(format!(
                "{unpushed} commit(s) of yours are not on {remote}, so the loop builds on {} without them.",
                commit.short()
            ));
        }
        Ok(Self { commit, published, leaves_commits_out: unpushed > 0 })
    }

    /// Objects if the oracle fails on the base of `run`, and commits were left out of that base.
    /// The overseer has tried the oracle only on HEAD, where it may pass thanks to those commits.
    pub(super) fn objection_to(&self, run: &Run) -> Option<Refusal> {
        let oracle_fails = run.state().setup().baseline.tests_passed == Some(false);
        if self.leaves_commits_out && oracle_fails {
            return Some(ExitReason::PreflightFailed.because(
                "the oracle fails without those of your commits that are not pushed",
                "Push them, and run the cycle again.",
            ));
        }
        None
    }
}

/// Refuses if pushing `branch` would publish a commit that the loop did not make.
pub(super) fn ensure_pushable(
    context: &LoopContext,
    branch: &str,
    tip: &Oid,
    start: &StartPoint,
) -> Result<()> {
    let Some(remote) = &context.policy.remote else { return Ok(()) };
    let private = context.branches.private_commits(tip, &start.published)?;
    if private.is_empty() {
        return Ok(());
    }
    Err(Error::new(
        Code::Conflict,
        format!(
            "{branch} has commits that are neither the loop's nor on {remote}: {}",
            list(private.iter().map(Oid::short), 5)
        ),
        format!(
            "Publish them with `git push {remote} {branch}`, or set them aside with \
             `git branch -m {branch} NAME`."
        ),
    ))
}

/// The user's commits that the `merge` command could push along with the loop's `commit`.
pub(super) fn commits_at_risk(
    context: &LoopContext,
    commit: &Oid,
    start: &StartPoint,
) -> Result<Vec<Oid>> {
    let branches = &context.branches;
    let published = match context.policy.remote {
        Some(_) => start.published.clone(),
        None => branches.all_known_heads()?,
    };
    let mut private = branches.private_commits(&branches.head()?, &published)?;
    private.extend(branches.private_commits(commit, &published)?);
    Ok(private)
}
