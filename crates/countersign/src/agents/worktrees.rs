//! Follows an agent that moves to another git worktree of its project during a session.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use countersign_core::Oid;
use countersign_session::Environment;
use countersign_workspace::{Commits, Git, history_dir, locate};
use serde::Deserialize;

/// The folders that an agent has worked in, if its transcript names one on each line, as Claude Code's
/// does. The agent may have left a worktree again before it stops.
pub(super) fn folders_in_transcript(transcript: &Path) -> BTreeSet<PathBuf> {
    #[derive(Deserialize)]
    struct Line {
        cwd: PathBuf,
    }

    let mut folders = BTreeSet::new();
    if transcript.is_file()
        && let Ok(file) = File::open(transcript)
    {
        for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
            folders.extend(serde_json::from_slice(&line).map(|Line { cwd }| cwd));
        }
    }
    folders
}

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
