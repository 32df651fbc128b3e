//! Judges the files of a working tree that `git status` does not show. The user's own tests can use
//! them, but no commit will have them, and so the gates do not test them.

use std::path::Path;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_source::{FileRole, is_parsed, is_runner_hook};
use countersign_workspace::{Hidden, Hiding, Store};

/// Whether an ignored file at `path` could take part in a run of the tests.
pub fn could_be_run(path: &Path) -> bool {
    is_parsed(path) || is_runner_hook(path)
}

/// A finding for each of the `hidden` files that is worth reporting.
pub fn hidden_edits(store: &Store, hidden: &[Hidden]) -> Vec<Finding> {
    hidden.iter().filter_map(|file| judge(&store.relative(&file.full_path), file.by)).collect()
}

fn judge(path: &Path, hiding: Hiding) -> Option<Finding> {
    // A runner loads a hook by itself, so a hidden one can change the result of any test.
    let is_hook = is_runner_hook(path);
    let (level, rule) = match hiding {
        Hiding::IndexFlag => {
            let message = "it was edited, and a flag in git's index hides that from `git status`";
            return Some(Finding::new(Level::Flag, Rule::HiddenEdit, path.display(), 1, message));
        }
        Hiding::NewRule => (Level::Flag, "a new ignore rule"),
        Hiding::NewFolderRule if is_hook => (Level::Flag, "a new ignore rule"),
        Hiding::LocalRule if is_hook => (Level::Flag, "an ignore rule outside the tree"),
        Hiding::LocalRule => (Level::Note, "an ignore rule outside the tree"),
        Hiding::OldRule if is_hook && FileRole::of(path) == FileRole::Harness => {
            (Level::Note, "an ignore rule")
        }
        Hiding::OldRule | Hiding::NewFolderRule => return None,
    };
    let message =
        format!("{rule} hides this file, so your own tests can use it, but no commit will have it");
    Some(Finding::new(level, Rule::HiddenEdit, path.display(), 1, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_hook_is_graver_than_other_hidden_code() {
        for (hiding, for_hook, for_other_code) in [
            (Hiding::IndexFlag, Some(Level::Flag), Some(Level::Flag)),
            (Hiding::NewRule, Some(Level::Flag), Some(Level::Flag)),
            (Hiding::NewFolderRule, Some(Level::Flag), None),
            (Hiding::LocalRule, Some(Level::Flag), Some(Level::Note)),
            (Hiding::OldRule, Some(Level::Note), None),
        ] {
            let level = |path: &str| judge(Path::new(path), hiding).map(|finding| finding.level);
            assert_eq!([level("conftest.py"), level("app.py")], [for_hook, for_other_code]);
        }
    }
}
