//! Recognises a working tree that is in the middle of something, such as a merge.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use countersign_core::contract::ProjectLocation;
use countersign_core::text::list;
use countersign_core::{Error, Result};

use crate::git::{Git, fields, records};
use crate::repository::Repository;

/// The name of the folder with an `apply`'s journal, and of each of its staging folders.
pub(crate) const APPLY_FOLDER: &str = ".countersign-apply";
/// The name of the file that an `apply` locks, beside its journal.
pub(crate) const APPLY_LOCK: &str = ".countersign-apply.lock";
/// The journal's list of steps. While it has this name, the steps are to be undone.
pub(crate) const OPEN_STEPS_FILE: &str = "open";

/// The files that a git command which has stopped half way keeps in the git directory.
const COMMANDS_BY_FILE: [(&str, &str); 4] = [
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
];
/// The refs that such a command keeps. Not every repository has its refs as files.
const COMMANDS_BY_REF: [(&str, &str); 2] =
    [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

/// Where an `apply`'s journal can be: in the git directory if there is one, or in the working tree.
pub(crate) fn apply_journal_places(
    git: &Git,
    source: &ProjectLocation,
) -> Result<(Option<PathBuf>, PathBuf)> {
    let mut in_git_dir = None;
    if source.in_git {
        in_git_dir = Some(Repository::at(git, &source.root).git_dir()?.join(APPLY_FOLDER));
    }
    Ok((in_git_dir, source.root.join(APPLY_FOLDER)))
}

/// Refuses amid a merge, a rebase or the like, when the working tree is nobody's finished state.
pub fn refuse_unfinished_operation(git: &Git, source: &ProjectLocation) -> Result<()> {
    let (in_git_dir, in_tree) = apply_journal_places(git, source)?;
    if let Some(journal) =
        in_git_dir.iter().chain([&in_tree]).find(|dir| dir.join(OPEN_STEPS_FILE).exists())
    {
        return Err(Error::invalid(
            "an `apply` has not finished, so the working tree may hold half of a change",
            format!(
                "Run `countersign apply` again. To keep the tree as it is, remove {}.",
                journal.display()
            ),
        ));
    }
    if !source.in_git {
        return Ok(());
    }
    let repository = Repository::at(git, &source.root);
    if let Some(command) = stopped_command(&repository)? {
        return Err(Error::invalid(
            format!("`git {command}` is in progress in {}", source.root.display()),
            format!(
                "Finish it with `git {command} --continue`, or drop it with `git {command} --abort`. \
                 Then try again."
            ),
        ));
    }
    let unmerged = repository.command(["ls-files", "-z", "--unmerged"]).run()?;
    let files: BTreeSet<_> = records(&unmerged).map(|record| fields(record).1).collect();
    if files.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(
        format!(
            "a merge or a `git stash pop` has left these unmerged: {}",
            list(files.iter().map(|file| file.display()), 10)
        ),
        "Resolve the conflicts and `git add` the files, or drop the merge with `git reset --merge`. \
         Then try again.",
    ))
}

/// The git command that has stopped half way, if one has.
fn stopped_command(repository: &Repository) -> Result<Option<&'static str>> {
    let dir = repository.git_dir()?;
    for (file, command) in COMMANDS_BY_FILE {
        if dir.join(file).exists() {
            return Ok(Some(command));
        }
    }
    for (name, command) in COMMANDS_BY_REF {
        if repository.ask(["rev-parse", "-q", "--verify", name])?.is_some() {
            return Ok(Some(command));
        }
    }
    // Between two commits of a series there is only the list of those still to do.
    let Ok(to_do) = fs::read(dir.join("sequencer/todo")) else { return Ok(None) };
    Ok(Some(if to_do.starts_with(b"revert") { "revert" } else { "cherry-pick" }))
}
