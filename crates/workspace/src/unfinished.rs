//! Recognises a working tree that is in the middle of something, such as a merge.

use std::collections::BTreeSet;
use std::fs;

use countersign_core::contract::Source;
use countersign_core::text::list;
use countersign_core::{Error, Result};

use crate::Git;
use crate::apply::interrupted_apply;
use crate::git::{fields, records};
use crate::source::Repository;

/// The git command that has stopped half way, by what it keeps in the git directory.
const FILES: [(&str, &str); 4] = [
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("rebase-merge", "rebase"),
    ("MERGE_HEAD", "merge"),
];
/// The same for refs, which not every repository keeps as files.
const REFS: [(&str, &str); 2] = [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

/// Refuses amid a merge, a rebase or the like, when the working tree is nobody's finished state.
pub fn refuse_unfinished_operation(git: &Git, source: &Source) -> Result<()> {
    if let Some(journal) = interrupted_apply(git, source)? {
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
    let repository = Repository { git, root: &source.root };
    if let Some(command) = repository.stopped_command()? {
        return Err(Error::invalid(
            format!("`git {command}` is in progress in {}", source.root.display()),
            format!(
                "Finish it with `git {command} --continue`, or drop it with `git {command} --abort`. \
                 Then try again."
            ),
        ));
    }
    let unmerged = git.user(&source.root).args(["ls-files", "-z", "--unmerged"]).run()?;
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

impl Repository<'_> {
    fn stopped_command(&self) -> Result<Option<&'static str>> {
        let dir = self.git_dir()?;
        for (file, command) in FILES {
            if dir.join(file).exists() {
                return Ok(Some(command));
            }
        }
        for (name, command) in REFS {
            if self.ask(&["rev-parse", "-q", "--verify", name])?.is_some() {
                return Ok(Some(command));
            }
        }
        // Between two commits of a series there is only the list of those still to do.
        let Ok(to_do) = fs::read(dir.join("sequencer/todo")) else { return Ok(None) };
        Ok(Some(if to_do.starts_with(b"revert") { "revert" } else { "cherry-pick" }))
    }
}
