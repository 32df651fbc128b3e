//! Turns into notes the findings that the user has accepted beforehand, with `allow_test_changes`
//! or with a maintainer's waiver.

use std::path::Path;

use countersign_core::finding::{Finding, Rule};
use countersign_core::scope::Scope;
use countersign_source::{FileEdit, FileRole};

use crate::test_names::names_test;

/// No waiver lifts these: the change is broken, or it would publish a secret.
const CANNOT_BE_WAIVED: [Rule; 4] =
    [Rule::TestFailed, Rule::CommandFailed, Rule::HeldOutFailed, Rule::CredentialAdded];

/// Applies the patterns of `allow_test_changes`, and then the `waiver`, which is its reason.
pub(crate) fn apply_waivers(
    findings: &mut [Finding],
    edits: &[FileEdit],
    allow_test_changes: &[String],
    waiver: Option<&str>,
) {
    if !allow_test_changes.is_empty() {
        let test_edits: Vec<&FileEdit> = edits.iter().filter(|edit| edit.changes_tests()).collect();
        for finding in findings.iter_mut() {
            if finding.rule.is_test_edit() && is_granted(finding, &test_edits, allow_test_changes) {
                finding.excuse("granted by `allow_test_changes`");
            }
        }
    }
    if let Some(reason) = waiver {
        for finding in findings {
            if !CANNOT_BE_WAIVED.contains(&finding.rule) {
                finding.excuse(&format!("waived ({reason})"));
            }
        }
    }
}

/// Whether `patterns` allow the edit that caused `finding`. `test_edits` are the change's edits to
/// tests, to their data and to how they run.
fn is_granted(finding: &Finding, test_edits: &[&FileEdit], patterns: &[String]) -> bool {
    // If no test was edited, the product's own code has made the test skip or vanish.
    if test_edits.is_empty() {
        return false;
    }
    let path = Path::new(&finding.path);
    if covers(patterns, path) && test_edits.iter().any(|edit| edit.path == path) {
        return true;
    }
    let is_named = |test: &String| {
        patterns.iter().any(|pattern| pattern.contains("::") && names_test(pattern, test))
    };
    if !finding.tests.is_empty() && finding.tests.iter().all(is_named) {
        return true;
    }
    // A helper, a fixture or a settings file can change what any test does.
    let edits_shared_file =
        test_edits.iter().any(|edit| edit.role != FileRole::Other && !edit.has_tests());
    edits_shared_file && test_edits.iter().all(|edit| covers(patterns, &edit.path))
}

/// Whether one of `patterns` matches `path`. A pattern that is not valid matches nothing.
fn covers(patterns: &[String], path: &Path) -> bool {
    patterns.iter().any(|pattern| {
        // Unlike other patterns, this one also reaches files outside the artifact root.
        pattern == "**"
            || Scope::new(std::slice::from_ref(pattern), &[]).is_ok_and(|scope| scope.allows(path))
    })
}

#[cfg(test)]
#[path = "waivers_tests.rs"]
mod tests;
