//! Finds the working tree that a folder is in.

use std::path::{Path, PathBuf};

use countersign_core::contract::ProjectLocation;
use countersign_core::{Error, IoContext, Result};
use tracing::debug;

use super::Repository;
use crate::files::entries;
use crate::git::{Git, failure};

/// The folder with the repository's history, which a linked worktree shares.
pub fn history_dir(git: &Git, source: &ProjectLocation) -> Result<Option<PathBuf>> {
    if !source.in_git {
        return Ok(None);
    }
    Repository::at(git, &source.root).common_dir().map(Some)
}

/// The working tree that `dir` is in. A folder that is outside git, or that git ignores, is
/// a tree of its own.
pub fn locate(git: &Git, dir: &Path) -> Result<ProjectLocation> {
    let dir = dir.canonicalize().at("open the artifact root", dir)?;
    if !dir.is_dir() || dir.to_str().is_none() {
        let message = format!("{} is not a folder with a name in UTF-8", dir.display());
        return Err(Error::invalid(message, "Point `artifact_root` at the project's folder."));
    }
    if let Some(source) = enclosing_repository(git, &dir)? {
        return Ok(source);
    }
    if Repository::at(git, &dir).holds_home() && home_has_logins(git) {
        let message =
            format!("{} holds your home folder, which would be sent to models", dir.display());
        return Err(Error::invalid(message, "Run this in the project's own folder."));
    }
    Ok(ProjectLocation { root: dir, prefix: PathBuf::new(), in_git: false })
}

/// The repository to which `dir` belongs, if there is one.
fn enclosing_repository(git: &Git, dir: &Path) -> Result<Option<ProjectLocation>> {
    let top = git.user(dir).args(["rev-parse", "--show-toplevel"]).output()?;
    if !top.succeeded() {
        if top.stderr.text().contains("not a git repository") {
            return Ok(None);
        }
        return Err(failure("rev-parse", &top));
    }
    let root = PathBuf::from(top.stdout.text().trim_end_matches('\n'));
    let prefix = dir.strip_prefix(&root).unwrap_or(Path::new("")).to_owned();
    if root != dir {
        let repository = Repository::at(git, &root);
        let check_ignore =
            repository.command(["check-ignore", "-q", "-z", "--stdin"]).with_patterns();
        let check_ignore = check_ignore.input_paths([Path::new(".").join(&prefix)]);
        if repository.holds_home() || check_ignore.output()?.succeeded() {
            debug!(root = %root.display(), "not using this repository: it holds the home folder, or ignores the project");
            return Ok(None);
        }
    }
    Ok(Some(ProjectLocation { root, prefix, in_git: true }))
}

fn home_has_logins(git: &Git) -> bool {
    git.host().home().is_some_and(|home| entries(&home).any(|path| git.host().hides(&path)))
}
