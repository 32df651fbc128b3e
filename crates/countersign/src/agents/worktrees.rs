//! Follows an agent that moves to another git worktree of its project during a session.

use std::path::{Path, PathBuf};

use countersign_core::Oid;
use countersign_session::Environment;
use countersign_workspace::{Commits, Git, history_dir, locate};

/// The folder that stands for `dir` in the working tree that `other` is in, if the two belong to
/// one repository. It is `dir` itself if they are in the same working tree.
pub(super) fn same_folder_in_worktree(
    environment: &Environment,
    dir: &Path,
    other: &Path,
) -> Option<PathBuf> {
    let git = Git::find(&environment.host).ok()?;
    let (own, other) = (locate(&git, dir).ok()?, locate(&git, other).ok()?);
    if own.root == other.root {
        return Some(dir.to_owned());
    }
    let history = |location| history_dir(&git, location).ok()??.canonicalize().ok();
    if history(&own)? != history(&other)? {
        return None;
    }
    let folder: PathBuf = other.root.join(&own.prefix).components().collect();
    Some(if folder.is_dir() { folder } else { other.root })
}

/// The commit that `worktree` was at before the second `time`, or at which it was made if that was
/// later. The result is `None` if git keeps no log of its HEAD.
pub(super) fn head_at(environment: &Environment, worktree: &Path, time: i64) -> Option<Oid> {
    let commits = Commits::open(Git::find(&environment.host).ok()?, worktree).ok()?;
    commits.resolve(&format!("HEAD@{{{}}}", time - 1)).ok()
}
