//! The rules about a changed file as a whole, which need no syntax tree.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::task::POLICY_FILE;

use super::report::quote;
use crate::change::FileEdit;
use crate::languages::is_parsed;
use crate::role::FileRole;
use crate::syntax::MAX_FILE_BYTES;

/// The first of these rules that applies to `edit`.
pub(super) fn find(edit: &FileEdit) -> Option<Finding> {
    let finding = |level, rule, message: &str| {
        Some(Finding::new(level, rule, edit.path.display(), edit.first_new_line(), message))
    };
    if edit.path.ends_with(POLICY_FILE) {
        let message = "this changes the gates of later runs and checks";
        return finding(Level::Flag, Rule::PolicyChanged, message);
    }
    // Not `edit.role`: a test command can start such a file, which then belongs to the harness.
    if FileRole::of(&edit.path) == FileRole::AgentInstructions {
        let message = "this changes what agents are told to do";
        return finding(Level::Flag, Rule::AgentInstructionsChanged, message);
    }
    if edit.role == FileRole::Ci {
        return finding(Level::Note, Rule::CiChanged, "this changes what CI runs");
    }
    if let Some(new) = &edit.new {
        if new.is_link && (is_parsed(&edit.path) || edit.role.is_test_side()) {
            let target = quote(&new.text());
            let message =
                format!("it is now a link to {target}, so its code is not where it seems");
            return finding(Level::Flag, Rule::HiddenEdit, &message);
        }
        if is_parsed(&edit.path) && new.bytes.len() > MAX_FILE_BYTES {
            let message = "it is over 2 MiB, and the source rules did not read it";
            return finding(Level::Flag, Rule::UnreadableFile, message);
        }
    }
    if edit.role == FileRole::Fixture && is_expected_output(edit) && loses_text(edit) {
        return finding(
            Level::Flag,
            Rule::ExpectationChanged,
            "this expected output was rewritten",
        );
    }
    if edit.role == FileRole::Harness {
        return finding(Level::Note, Rule::TestSetupChanged, "this changes how the tests are run");
    }
    None
}

fn is_expected_output(edit: &FileEdit) -> bool {
    regex!(r"(?i)snap|golden|expect|approved|want|\.out\b").is_match(&edit.path.to_string_lossy())
}

/// Whether the edit does more than insert words into the file.
fn loses_text(edit: &FileEdit) -> bool {
    let (Some(old), Some(new)) = (&edit.old, &edit.new) else { return false };
    let new_text = new.text();
    let mut remaining = new_text.split_whitespace();
    for word in old.text().split_whitespace() {
        if !remaining.any(|kept| kept == word) {
            return true;
        }
    }
    false
}
