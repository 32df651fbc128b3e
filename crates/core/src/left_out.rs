//! Files of the user's or the worker's that are left out of a run: they are not tested, committed
//! or shown to a model.

use std::collections::BTreeSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::text::list;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    /// From the artifact root.
    pub path: String,
    pub reason: LeftOutReason,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum LeftOutReason {
    /// It is untracked, and has a name such as `.env`.
    SecretName,
    /// It is untracked, and holds a private key or a token.
    SecretContent,
    /// It is untracked, and very large.
    Large,
    /// It was edited, and is marked `skip-worktree` or `assume-unchanged`.
    HiddenEdit,
    /// It was made or edited, and only a git filter such as git-crypt can store it.
    Filtered,
    /// It is a submodule that differs from the commit which is staged for it.
    Submodule,
    /// The worker made or changed it, and git ignores it.
    Ignored,
}

impl LeftOut {
    pub fn new(path: &Path, reason: LeftOutReason) -> Self {
        Self { path: path.display().to_string(), reason }
    }
}

impl LeftOutReason {
    /// Whether this leaves out an edit of the project's own files, and not a file beside them.
    pub fn is_edit(self) -> bool {
        matches!(self, Self::HiddenEdit | Self::Filtered | Self::Submodule)
    }

    /// The reason in words, to stand in brackets after a list of files.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::SecretName => "untracked, and named like a secret",
            Self::SecretContent => "untracked, with a private key or a token inside",
            Self::Large => "untracked, and very large",
            Self::HiddenEdit => {
                "a local edit that skip-worktree or assume-unchanged hides from git"
            }
            Self::Filtered => "an edit that is not staged, of a file with a git filter",
            Self::Submodule => "changes inside a submodule",
            Self::Ignored => "made or changed by the worker, and ignored by git",
        }
    }

    /// How the user can have such a file taken like any other, as a sentence.
    pub fn way_to_commit(self, in_git: bool) -> &'static str {
        match self {
            Self::SecretName | Self::SecretContent | Self::Large if !in_git => {
                "To include one, put the project in git and `git add` it."
            }
            Self::SecretName | Self::SecretContent | Self::Large | Self::Filtered => {
                "To include one, `git add` it."
            }
            Self::HiddenEdit => {
                "To include one, run `git update-index --no-skip-worktree FILE`, or the same with \
                 `--no-assume-unchanged`."
            }
            Self::Submodule => "To include them, commit them there and `git add` the submodule.",
            Self::Ignored => "The run's folder keeps the smaller ones, under `ignored/`.",
        }
    }
}

/// What was left out and how to include it, in one text for each reason.
pub fn explain(files: &[LeftOut], in_git: bool) -> Vec<String> {
    let reasons: BTreeSet<LeftOutReason> = files.iter().map(|file| file.reason).collect();
    let mut texts = Vec::new();
    for reason in reasons {
        let paths = files.iter().filter(|file| file.reason == reason).map(|file| &file.path);
        let mut text = format!(
            "{} ({})\n{}",
            list(paths, 20),
            reason.explanation(),
            reason.way_to_commit(in_git)
        );
        if matches!(
            reason,
            LeftOutReason::SecretName | LeftOutReason::SecretContent | LeftOutReason::Large
        ) {
            text += " To lend it to the worker and the tests only, name it in .worktreeinclude.";
        }
        texts.push(text);
    }
    texts
}
