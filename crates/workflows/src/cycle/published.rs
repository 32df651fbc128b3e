//! Keeps the user's unpushed commits out of what the loop pushes.

use std::collections::BTreeMap;

use countersign_core::text::list;
use countersign_core::{Code, Error, Oid, Result};
use countersign_run::Run;

use super::preflight::USUAL_BASES;
use super::{ExitReason, Loop, Refusal};

/// Where to learn what the remote has.
#[derive(Clone, Copy)]
pub(super) enum Freshness {
    AskRemote,
    LastFetch,
}

/// The commit of the user's that a cycle builds on.
pub(super) struct Start {
    pub(super) commit: Oid,
    /// Commits that the remote has. Empty without a `remote`.
    pub(super) published: Vec<Oid>,
    /// HEAD has commits of the user's that `commit` lacks, as the remote does.
    pub(super) leaves_commits_out: bool,
}

impl Start {
    /// The overseer has tried the oracle on HEAD, where it may pass only thanks to those commits.
    pub(super) fn objection_to(&self, run: &Run) -> Option<Refusal> {
        let is_failing = run.state().setup().baseline.tests_passed == Some(false);
        (self.leaves_commits_out && is_failing).then(|| {
            ExitReason::PreflightFailed.because(
                "the oracle fails without those of your commits that are not pushed",
                "Push them, and run the cycle again.",
            )
        })
    }
}

impl Loop<'_> {
    /// HEAD, or with a `remote` as much of it as the remote has. `loop_tips` are the loop's
    /// branches there.
    pub(super) fn start(
        &self,
        freshness: Freshness,
        loop_tips: &BTreeMap<String, Oid>,
    ) -> Result<Start> {
        let (policy, branches, head) = (&self.policy, &self.branches, self.branches.head()?);
        let Some(remote) = &policy.remote else {
            return Ok(Start { commit: head, published: Vec::new(), leaves_commits_out: false });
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
            shared = branches
                .shared_part(&head, &Vec::from_iter(loop_tips.get(&policy.branch).cloned()))?;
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
            self.session.environment.warn(format!(
                "{unpushed} commit(s) of yours are not on {remote}, so the loop builds on {} without them.",
                commit.short()
            ));
        }
        Ok(Start { commit, published, leaves_commits_out: unpushed > 0 })
    }

    /// Refuses if pushing `branch` would publish a commit that the loop did not make.
    pub(super) fn ensure_pushable(&self, branch: &str, tip: &Oid, start: &Start) -> Result<()> {
        let Some(remote) = &self.policy.remote else { return Ok(()) };
        let private = self.branches.private_commits(tip, &start.published)?;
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
    pub(super) fn private_commits(&self, commit: &Oid, start: &Start) -> Result<Vec<Oid>> {
        let branches = &self.branches;
        let published = match self.policy.remote {
            Some(_) => start.published.clone(),
            None => branches.all_known_heads()?,
        };
        let mut private = branches.private_commits(&branches.head()?, &published)?;
        private.extend(branches.private_commits(commit, &published)?);
        Ok(private)
    }
}
