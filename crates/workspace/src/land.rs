//! Puts a passed tree on a branch.
//!
//! Both public ways to do so take a [`Pass`], which only a signed verdict yields. A branch is moved
//! only from a commit that we expect, and never while it is checked out.

use countersign_core::contract::Base;
use countersign_core::event::Landing;
use countersign_core::verdict::Pass;
use countersign_core::{Code, Error, Oid, Result};
use tracing::debug;

use crate::git::GitCommand;
use crate::store::Store;

/// The store's branch with the commit that was made of the passed tree.
const PASSED_REF: &str = "refs/heads/passed";

/// Makes the branch `countersign/RUN`, with one commit on top of the base. After a crash this can
/// be called again. The branch is moved only from one of the run's `earlier` commits.
pub fn land(
    store: &Store,
    pass: &Pass,
    base: &Base,
    message: &str,
    earlier: &[&Oid],
) -> Result<Landing> {
    let subject = pass.subject();
    let branch = format!("countersign/{}", subject.run);
    let commit = land_tree(store, &subject.tree, base, &branch, message, earlier)?;
    Ok(Landing { branch, commit, attestation: None })
}

fn land_tree(
    store: &Store,
    tree: &Oid,
    base: &Base,
    branch: &str,
    message: &str,
    earlier: &[&Oid],
) -> Result<Oid> {
    let commit = passed_commit(store, tree, base, message)?;
    if store.source.in_git {
        copy_to_user(store, &commit, base)?;
    }
    match branch_tip(store, branch)? {
        None => move_branch(store, branch, None, &commit)?,
        Some(tip) if tip == commit => debug!(branch, "the branch is at the passed commit already"),
        Some(tip) if earlier.contains(&&tip) && !is_checked_out(store, branch)? => {
            move_branch(store, branch, Some(&tip), &commit)?;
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
    Ok(commit)
}

/// The commit of `tree` on top of the base. It is made once, so that a second call after a crash
/// finds the branch at the same commit.
fn passed_commit(store: &Store, tree: &Oid, base: &Base, message: &str) -> Result<Oid> {
    if let Some(id) = store.git(["rev-parse", "-q", "--verify", PASSED_REF]).answer()? {
        let commit = id.parse()?;
        if store.tree_of(&commit)? == *tree {
            return Ok(commit);
        }
    }
    let commit = store.commit(tree, Some(&base.commit), message)?;
    store.set_ref(PASSED_REF, &commit)?;
    Ok(commit)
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
    deliver_tree(store, &pass.subject().tree, base, branch, tip, message)
}

fn deliver_tree(
    store: &Store,
    tree: &Oid,
    base: &Base,
    branch: &str,
    tip: Option<&Oid>,
    message: &str,
) -> Result<Oid> {
    if is_checked_out(store, branch)? {
        let message = format!("the branch {branch} is checked out");
        return Err(Error::new(Code::Conflict, message, "Switch to another branch."));
    }
    let commit = store.commit(tree, base.head.as_ref(), message)?;
    copy_to_user(store, &commit, base)?;
    if let Some(repository) = store.repository() {
        repository.note_loop_commit(&commit)?;
    }
    move_branch(store, branch, tip, &commit)?;
    Ok(commit)
}

/// Where `branch` points now, if it exists.
pub fn branch_tip(store: &Store, branch: &str) -> Result<Option<Oid>> {
    let command =
        branch_command(store, ["rev-parse", "-q", "--verify", &format!("refs/heads/{branch}")]);
    command.answer()?.map(|id| id.parse()).transpose()
}

/// A command in the repository that a run's branch is in: the user's, or outside git the store.
fn branch_command<const N: usize>(store: &Store, args: [&str; N]) -> GitCommand {
    match store.repository() {
        Some(repository) => repository.command(args),
        None => store.git(args),
    }
}

fn is_checked_out(store: &Store, branch: &str) -> Result<bool> {
    let name = format!("refs/heads/{branch}");
    let worktree =
        branch_command(store, ["for-each-ref", "--format=%(worktreepath)", &name]).run()?;
    Ok(!worktree.trim_ascii().is_empty())
}

/// Git refuses unless the branch is still at `from`, or does not exist if that is `None`.
fn move_branch(store: &Store, branch: &str, from: Option<&Oid>, to: &Oid) -> Result<()> {
    let name = format!("refs/heads/{branch}");
    branch_command(store, ["update-ref", &name, to.as_str(), from.map_or("", Oid::as_str)])
        .run()?;
    Ok(())
}

/// Copies the git and LFS objects that `commit` needs to the user's repository.
fn copy_to_user(store: &Store, commit: &Oid, base: &Base) -> Result<()> {
    store.lfs().copy_to_user()?;
    let mut revisions = format!("{commit}\n");
    if let Some(head) = &base.head {
        revisions += &format!("^{head}\n");
    }
    let pack = store.git(["pack-objects", "-q", "--revs", "--stdout"]).input(revisions).run()?;
    branch_command(store, ["unpack-objects", "-q"]).input(pack).run()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Project;

    #[test]
    fn landing_twice_makes_one_commit_and_leaves_the_users_files_alone() {
        let project = Project::with(&[("a", "old")]);
        let (store, base) = project.store();
        let tree = project.edit(&store, &base.tree, &[("a", "new")]);
        let commit = land_tree(&store, &tree, &base, "run", "First", &[]).unwrap();
        assert_eq!(land_tree(&store, &tree, &base, "run", "Second", &[]).unwrap(), commit);
        assert_eq!(project.git(&["show", "run:a"]), "new");
        assert_eq!(project.git(&["rev-parse", "run^"]), base.commit.as_str());
        assert_eq!(project.read("a"), "old");
        assert_eq!(project.git(&["status", "--porcelain"]), "");
    }

    #[test]
    fn a_branch_moves_only_from_an_earlier_landing_and_not_while_checked_out() {
        let project = Project::with(&[("a", "old")]);
        let (store, base) = project.store();
        let [first, second] =
            ["1", "2"].map(|text| project.edit(&store, &base.tree, &[("a", text)]));
        let earlier = land_tree(&store, &first, &base, "run", "Fix", &[]).unwrap();
        let land_second =
            |earlier: &[&Oid]| land_tree(&store, &second, &base, "run", "Fix", earlier);

        assert_eq!(land_second(&[]).unwrap_err().code, Code::Conflict);
        project.git(&["checkout", "-q", "run"]);
        assert_eq!(land_second(&[&earlier]).unwrap_err().code, Code::Conflict);
        assert_eq!(branch_tip(&store, "run").unwrap().as_ref(), Some(&earlier));
        project.git(&["checkout", "-q", "main"]);
        land_second(&[&earlier]).unwrap();
        assert_eq!(project.git(&["show", "run:a"]), "2");
    }

    #[test]
    fn delivery_refuses_a_branch_that_has_moved_or_is_checked_out() {
        let project = Project::with(&[("a", "old")]);
        let (store, base) = project.store();
        let tree = project.edit(&store, &base.tree, &[("a", "new")]);
        project.git(&["branch", "loop"]);
        let deliver = |branch, tip| deliver_tree(&store, &tree, &base, branch, tip, "Fix");

        assert_eq!(deliver("main", Some(&base.commit)).unwrap_err().code, Code::Conflict);
        assert_eq!(deliver("loop", None).unwrap_err().code, Code::Git);
        assert_eq!(project.git(&["show", "loop:a"]), "old");
        deliver("loop", Some(&base.commit)).unwrap();
        assert_eq!(project.git(&["show", "loop:a"]), "new");
    }
}
