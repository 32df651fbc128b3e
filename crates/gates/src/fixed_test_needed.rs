//! Asks for a fixed test where the task is to change behaviour, or may be.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::proof::Proof;
use countersign_core::run_kind::BehaviourChange;
use countersign_core::task::GateSettings;
use countersign_source::{FileEdit, FileRole};

use crate::projects::changed_file::is_document;

/// The finding for a change of which `proof` has no fixed test, if it needs one.
pub(crate) fn missing_fixed_test(
    proof: Option<&Proof>,
    expected: BehaviourChange,
    edits: &[FileEdit],
    settings: &GateSettings,
) -> Option<Finding> {
    if edits.is_empty() || proof.is_some_and(|proof| !proof.fixed_tests.is_empty()) {
        return None;
    }
    let why = match expected {
        BehaviourChange::NotExpected => return None,
        BehaviourChange::Expected => "the task is to change behaviour",
        BehaviourChange::Unknown => "no plan says whether the task is to change behaviour",
    };
    if expected == BehaviourChange::Expected
        && let Some(edit) = only_comment_edit(edits)
    {
        let message =
            format!("{why}, and in the product nothing but comments and layout has changed");
        let line = edit.first_new_line();
        return Some(Finding::new(
            Level::Fail,
            Rule::OnlyComments,
            edit.path.display(),
            line,
            message,
        ));
    }
    if settings.no_tests {
        return None;
    }
    let mut message = format!("no test fails on the base and passes now, and {why}");
    if only_comment_edit(edits).is_some() {
        message += "; in the product nothing but comments and layout has changed";
    }
    Some(Finding::new(Level::Flag, Rule::NoFixedTest, ".", 1, message))
}

/// An edit to comments, if all other edits are to comments, documents or tests too.
fn only_comment_edit<'a>(edits: &'a [FileEdit<'a>]) -> Option<&'a FileEdit<'a>> {
    let is_product = |edit: &&FileEdit| {
        !matches!(edit.role, FileRole::Test | FileRole::Fixture) && !is_document(&edit.path)
    };
    let product = Vec::from_iter(edits.iter().filter(is_product));
    if product.iter().all(|edit| edit.only_changes_comments()) {
        product.first().copied()
    } else {
        None
    }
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
        let comment: Files =
            &[("app.py", "x = 1  # fixed\n"), ("README.md", "Fixed."), ("test_b.py", "pass")];
        for (edits, expected, fixed_tests, findings) in [
            (code, Expected, &["t"][..], ""),
            (code, Expected, &[], "Flag:NoFixedTest"),
            (code, Unknown, &[], "Flag:NoFixedTest"),
            (code, NotExpected, &[], ""),
            (comment, Expected, &[], "Fail:OnlyComments"),
            (comment, Unknown, &[], "Flag:NoFixedTest"),
            (comment, NotExpected, &[], ""),
        ] {
            assert_eq!(check(edits, expected, fixed_tests), findings, "{edits:?} {expected:?}");
        }
    }
}
