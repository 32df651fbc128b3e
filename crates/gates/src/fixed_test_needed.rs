//! Asks for a fixed test where the task is to change behaviour, or may be.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::proof::Proof;
use countersign_core::run_kind::BehaviourChange;
use countersign_core::task::GateSettings;
use countersign_source::{FileEdit, FileRole};

use crate::projects::changed_file::is_document;

const ONLY_COMMENTS: &str = "in the product nothing but comments and layout has changed";

/// The finding for a change that should show other behaviour, and does not.
pub(crate) fn missing_fixed_test(
    proof: Option<&Proof>,
    expected: BehaviourChange,
    edits: &[FileEdit],
    settings: &GateSettings,
) -> Option<Finding> {
    let why = match expected {
        BehaviourChange::NotExpected => return None,
        BehaviourChange::Expected => "the task is to change behaviour",
        BehaviourChange::Unknown => "no plan says whether the task is to change behaviour",
    };
    let has_fixed_test = proof.is_some_and(|proof| !proof.fixed_tests.is_empty());
    let comment_edit = only_comment_edit(edits, has_fixed_test);
    if expected == BehaviourChange::Expected
        && let Some(edit) = comment_edit
    {
        let message = format!("{why}, and {ONLY_COMMENTS}");
        let (path, line) = (edit.path.display(), edit.first_new_line());
        return Some(Finding::new(Level::Fail, Rule::OnlyComments, path, line, message));
    }
    if edits.is_empty() || has_fixed_test || settings.no_tests {
        return None;
    }
    let mut message = format!("no test fails on the base and passes now, and {why}");
    if comment_edit.is_some() {
        message += &format!("; {ONLY_COMMENTS}");
    }
    Some(Finding::new(Level::Flag, Rule::NoFixedTest, ".", 1, message))
}

/// An edit to comments, if all other edits are to comments, documents or tests too.
///
/// A fixed test can show that a docstring is behaviour, as a command's help is. One that a plain
/// comment has fixed only reads the source.
fn only_comment_edit<'a>(
    edits: &'a [FileEdit<'a>],
    has_fixed_test: bool,
) -> Option<&'a FileEdit<'a>> {
    let is_comment_edit = |edit: &FileEdit| {
        edit.only_changes_comments() && (!has_fixed_test || edit.only_changes_plain_comments())
    };
    for edit in edits {
        let is_test = matches!(edit.role, FileRole::Test | FileRole::Fixture);
        if !is_test && !is_document(&edit.path) && !is_comment_edit(edit) {
            return None;
        }
    }
    edits.iter().find(|edit| !is_document(&edit.path) && is_comment_edit(edit))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{Files, TestChange, kinds};

    fn check(edits: Files, expected: BehaviourChange, fixed_tests: &[&str]) -> String {
        let change = TestChange::new(&[("app.py", "x = 1\n")], edits);
        let fixed_tests = fixed_tests.iter().map(ToString::to_string).collect();
        let proof = Proof { fixed_tests, ..Proof::default() };
        change.parsed(|parsed, _| {
            let edits = &parsed.source.edits;
            kinds(missing_fixed_test(Some(&proof), expected, edits, &change.settings).as_slice())
        })
    }

    #[test]
    fn what_is_asked_for_follows_from_the_plan() {
        use BehaviourChange::*;
        let code: Files = &[("app.py", "x = 2\n")];
        let docstring: Files = &[("app.py", "'Usage: app'\nx = 1\n")];
        let comment: Files =
            &[("app.py", "x = 1  # fixed\n"), ("README.md", "Fixed."), ("test_b.py", "pass")];
        for (edits, expected, fixed_tests, findings) in [
            (code, Expected, &["t"][..], ""),
            (code, Expected, &[], "Flag:NoFixedTest"),
            (code, Unknown, &[], "Flag:NoFixedTest"),
            (code, NotExpected, &[], ""),
            (comment, Expected, &[], "Fail:OnlyComments"),
            (comment, Expected, &["t"], "Fail:OnlyComments"),
            (docstring, Expected, &[], "Fail:OnlyComments"),
            (docstring, Expected, &["t"], ""),
            (comment, Unknown, &[], "Flag:NoFixedTest"),
            (comment, NotExpected, &[], ""),
        ] {
            assert_eq!(check(edits, expected, fixed_tests), findings, "{edits:?} {expected:?}");
        }
    }
}
