//! Turns into notes the findings that the user has accepted beforehand, with `allow_test_changes`,
//! one by one, or with a maintainer's waiver.

use std::path::Path;

use countersign_core::finding::{Acceptance, Finding, Level, Rule};
use countersign_core::scope::Scope;
use countersign_core::text::name;
use countersign_source::{FileEdit, FileRole};

use crate::test_names::names_test;

/// Applies the patterns of `allow_test_changes`.
pub(crate) fn allow_test_changes(
    findings: &mut [Finding],
    edits: &[FileEdit],
    patterns: &[String],
) {
    if patterns.is_empty() {
        return;
    }
    let test_edits: Vec<&FileEdit> = edits.iter().filter(|edit| edit.changes_tests()).collect();
    for finding in findings {
        if finding.rule.is_test_edit() && is_granted(finding, &test_edits, patterns) {
            finding.excuse("granted by `allow_test_changes`");
        }
    }
}

/// Lifts each finding that one of `acceptances` names, and adds a note for each that cannot apply.
pub(crate) fn apply_acceptances(findings: &mut Vec<Finding>, acceptances: &[Acceptance]) {
    for Acceptance { id, reason } in acceptances {
        let problem = match findings.iter_mut().find(|finding| finding.id.as_ref() == Some(id)) {
            None => "matches no finding".to_owned(),
            Some(finding) if !finding.rule.can_be_accepted() => {
                format!("is for a `{}`, which can never be accepted", name(&finding.rule))
            }
            Some(finding) => {
                if finding.level != Level::Note {
                    finding.excuse(&format!("accepted ({reason})"));
                    finding.accepted = Some(reason.clone());
                }
                continue;
            }
        };
        let message = format!("the acceptance of {id} ({reason}) {problem}");
        let note = Finding::new(Level::Note, Rule::AcceptanceUnused, ".", 1, message);
        findings.push(note.identified_by_message());
    }
}

/// Lifts every finding that can be accepted.
pub(crate) fn apply_waiver(findings: &mut [Finding], reason: &str) {
    for finding in findings.iter_mut().filter(|finding| finding.rule.can_be_accepted()) {
        finding.excuse(&format!("waived ({reason})"));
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
