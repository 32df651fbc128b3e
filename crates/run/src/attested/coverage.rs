//! Checks that attestations cover all that a commit brings into its base branch.

use countersign_core::attestation::{Predicate, Statement};
use countersign_core::{Code, Error, Oid, Result};
use countersign_workspace::Commits;

/// The attestations that lead up to a commit: its own, and then each one whose result is where the
/// one before begins. `attestation_of` finds that of a tree.
pub(crate) struct Coverage<'a> {
    pub(crate) commits: &'a Commits,
    pub(crate) statement: &'a Statement,
    pub(crate) attestation_of: &'a dyn Fn(&Oid) -> Result<Option<Statement>>,
}

/// The branch to check against: the one that was named, or else the one that `check` would take.
pub(crate) fn base_branch(commits: &Commits, named: Option<&str>) -> Result<String> {
    if let Some(branch_name) = named {
        return Ok(branch_name.to_owned());
    }
    commits.default_branch()?.ok_or_else(|| {
        Error::invalid(
            "there is no branch to compare with, so the commit may bring changes that nobody audited",
            "Name the base with --base. In a shallow clone, fetch it first.",
        )
    })
}

impl Coverage<'_> {
    /// Refuses if `commit` brings anything unaudited into the named branch, or did when it
    /// was merged. Returns the earlier attestations that this relies on.
    pub(crate) fn check(&self, commit: &Oid, branch_name: &str) -> Result<Vec<Statement>> {
        let branch = self.commits.resolve(branch_name)?;
        let mut forks = self.commits.fork_points(branch_name, &branch, commit)?;
        if forks.contains(commit) {
            match self.commits.tip_before_merge(&branch, commit)? {
                Some(tip) => forks = self.commits.fork_points(branch_name, &tip, commit)?,
                None => return self.check_own_commit(commit, branch_name).map(|()| Vec::new()),
            }
        }
        let mut earlier: Vec<Statement> = Vec::new();
        for fork in forks {
            let tree = self.commits.tree_of(&fork)?;
            while !self.starts_at(&earlier, &tree) {
                let oldest = &earlier.last().unwrap_or(self.statement).predicate;
                match (self.attestation_of)(oldest.starting_tree())? {
                    Some(found) if !self.starts_at(&earlier, found.predicate.starting_tree()) => {
                        earlier.push(found);
                    }
                    _ => {
                        let but = format!(
                            "the commit leaves `{branch_name}` at {}, which has other files",
                            fork.short()
                        );
                        return Err(unaudited(oldest, &but));
                    }
                }
            }
        }
        Ok(earlier)
    }

    /// Whether one of the attestations that have been found so far begins at `tree`.
    fn starts_at(&self, earlier: &[Statement], tree: &Oid) -> bool {
        earlier
            .iter()
            .chain([self.statement])
            .any(|statement| statement.predicate.starting_tree() == tree)
    }

    /// Checks a commit that was made on the branch itself. The audit must have begun at a commit
    /// before it, and not at work that was uncommitted then.
    fn check_own_commit(&self, commit: &Oid, branch_name: &str) -> Result<()> {
        let predicate = &self.statement.predicate;
        for (ancestor, tree) in self.commits.ancestors(commit)? {
            let is_uncommitted_work =
                predicate.base_is_uncommitted && ancestor == predicate.base.commit;
            if tree == *predicate.starting_tree() && !is_uncommitted_work {
                return Ok(());
            }
        }
        Err(unaudited(
            predicate,
            &format!("`{branch_name}` had no commit with those files before this one"),
        ))
    }
}

fn unaudited(predicate: &Predicate, but: &str) -> Error {
    Error::new(
        Code::NotAttested,
        format!(
            "the audit covered the change from {}, but {but}. Whatever was uncommitted, untracked \
             or unmerged when the run began was not audited",
            predicate.base.commit.short()
        ),
        "Have the whole change audited with `countersign check --supervisor ID`, or name another \
         --base. In a shallow clone, run `git fetch --unshallow`.",
    )
}
