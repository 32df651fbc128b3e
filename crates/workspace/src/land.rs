//! Puts a passed tree on a branch.

use countersign_core::contract::{Base, Source};
use countersign_core::event::Landing;
use countersign_core::verdict::Pass;
use countersign_core::{Code, Error, Oid, Result};

use crate::Store;
use crate::git::Call;

impl Store {
    /// In the repository that a run's branch is in: the user's, or outside git the store.
    fn branches<const N: usize>(&self, args: [&str; N]) -> Call {
        if self.source.in_git {
            self.git.user(&self.source.root).args(args)
        } else {
            self.git(args)
        }
    }

    fn is_checked_out(&self, name: &str) -> Result<bool> {
        let place = self.branches(["for-each-ref", "--format=%(worktreepath)", name]).run()?;
        Ok(!place.trim_ascii().is_empty())
    }

    /// The same store, keeping its branches to itself.
    pub fn without_user_branches(&self) -> Self {
        Self { source: Source { in_git: false, ..self.source.clone() }, ..self.clone() }
    }

    fn hand_over(&self, commit: &Oid, base: &Base) -> Result<()> {
        self.hand_over_objects()?;
        let known = base.head.iter().map(|head| format!("^{head}\n")).collect::<String>();
        let pack = self
            .git(["pack-objects", "-q", "--revs", "--stdout"])
            .input(format!("{commit}\n{known}"))
            .run()?;
        self.branches(["unpack-objects", "-q"]).input(pack).run().map(drop)
    }
}

/// Makes the branch `countersign/RUN`, with one commit on top of the base. After a crash
/// it can be called again. The branch is moved only from one of the run's `earlier` commits.
pub fn land(
    store: &Store,
    pass: &Pass,
    base: &Base,
    message: &str,
    earlier: &[&Oid],
) -> Result<Landing> {
    let subject = pass.subject();
    let branch = format!("countersign/{}", subject.run);
    let name = format!("refs/heads/{branch}");
    let commit = match store.git(["rev-parse", "-q", "--verify", "refs/heads/passed"]).answer()? {
        Some(earlier) if store.tree_of(&earlier.parse()?)? == subject.tree => earlier.parse()?,
        _ => store.commit(&subject.tree, Some(&base.commit), message)?,
    };
    store.git(["update-ref", "refs/heads/passed", commit.as_str()]).run()?;
    if store.source.in_git {
        store.hand_over(&commit, base)?;
    }
    match branch_tip(store, &branch)? {
        None => drop(store.branches(["update-ref", &name, commit.as_str(), ""]).run()?),
        Some(tip) if tip == commit => {}
        Some(tip) if earlier.contains(&&tip) && !store.is_checked_out(&name)? => {
            store.branches(["update-ref", &name, commit.as_str(), tip.as_str()]).run()?;
        }
        Some(_) => {
            let message = format!("the branch {branch} already exists, with other work on it");
            return Err(Error::new(
                Code::Conflict,
                message,
                "Rename it, then `countersign resume`.",
            ));
        }
    }
    Ok(Landing { branch, commit, attestation: None })
}

/// Moves `branch` from `tip` to one new commit of the passed tree, whose parent is the base's head.
pub fn deliver(
    store: &Store,
    pass: &Pass,
    base: &Base,
    branch: &str,
    tip: Option<&Oid>,
    message: &str,
) -> Result<Oid> {
    let name = format!("refs/heads/{branch}");
    if store.is_checked_out(&name)? {
        return Err(Error::new(
            Code::Conflict,
            format!("the branch {branch} is checked out"),
            "Switch to another branch.",
        ));
    }
    let commit = store.commit(&pass.subject().tree, base.head.as_ref(), message)?;
    store.hand_over(&commit, base)?;
    if let Some(repository) = store.repository() {
        repository.note_own_commit(&commit)?;
    }
    store
        .branches(["update-ref", &name, commit.as_str(), tip.map_or("", Oid::as_str)])
        .run()
        .map(|_| commit)
}

/// Where `branch` points now, if it exists.
pub fn branch_tip(store: &Store, branch: &str) -> Result<Option<Oid>> {
    let tip = store.branches(["rev-parse", "-q", "--verify", &format!("refs/heads/{branch}")]);
    tip.answer()?.map(|id| id.parse()).transpose()
}
