//! The `originals` check: if the change edits the tests, the base's versions of them must still be
//! able to run on the new code. The `comparison` check reports those that run and fail.

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, Level, Rule};
use countersign_core::text::list;
use countersign_runners::TestOutcome;
use countersign_source::{FileRole, Rename};

use super::check::{Check, CheckInput, CheckOutcome, Evidence, Requirement, Skip};
use crate::candidate::Candidate;
use crate::comparison::original_tests::OriginalTests;
use crate::executor::TestExecutor;
use crate::reading::parsed::ParsedChange;
use crate::suite::SuiteResult;

pub(super) struct OriginalsCheck;

impl Check for OriginalsCheck {
    fn id(&self) -> CheckId {
        CheckId::new("originals")
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::SomeChanges
    }

    fn run(&self, input: &CheckInput, _: &dyn TestExecutor) -> Result<CheckOutcome> {
        Ok(match input.originals {
            OriginalTests::Unchanged if input.change.renames.is_empty() => {
                CheckOutcome::NotApplicable
            }
            // With the renames applied they are the candidate's tests, which have run.
            OriginalTests::Unchanged => CheckOutcome::Ran(Evidence::of(rename_notes(input))),
            OriginalTests::BaseHasNone => {
                CheckOutcome::skipped(Skip::listed("the command cannot run on the base"))
            }
            OriginalTests::CannotStart => CheckOutcome::skipped(Skip::cannot_start()),
            OriginalTests::NoResults => CheckOutcome::skipped(Skip::flagged(
                "they reported no results",
                "Have the `test` command run its tests, and report them, every time.",
            )),
            OriginalTests::Finished { suite, .. } => judge(input, suite),
        })
    }
}

fn judge(input: &CheckInput, originals: &SuiteResult) -> CheckOutcome {
    let mut breakage = input.differences.breakage.clone();
    let mut some_do_not_load = !input.differences.unloadable.is_empty();
    if let Some(finding) = &mut breakage
        && finding.rule == Rule::OriginalsBroken
    {
        some_do_not_load = true;
        if only_moves_tests(input) {
            finding.excuse("every test is still there, word for word");
        }
    }
    let mut evidence = Evidence::of(Vec::from_iter(breakage));
    if some_do_not_load {
        return CheckOutcome::new(evidence, Some(Skip::listed("some no longer compile or load")));
    }

    evidence.findings.extend(rename_notes(input));

    // The new code can make an original skip itself, while its edited version runs.
    let mut newly_skipped = Vec::new();
    for id in originals.results.with(TestOutcome::Skipped) {
        if input.base.results.outcome(id).counts() && input.head.results.outcome(id).counts() {
            newly_skipped.push(id);
        }
    }
    if newly_skipped.is_empty() {
        return CheckOutcome::Ran(evidence);
    }
    let reason =
        format!("with the new code, the originals of {} are skipped", list(newly_skipped, 5));
    CheckOutcome::new(evidence, Some(Skip::flagged(reason, "Restore what lets them run.")))
}

fn rename_notes(input: &CheckInput) -> Vec<Finding> {
    let mut notes = Vec::new();
    for Rename { old, new, path, line, .. } in input.change.renames {
        let message =
            format!("`{old}` is now `{new}`, and the original tests were run with that name");
        notes.push(Finding::new(Level::Note, Rule::RenameFollowed, path.display(), *line, message));
    }
    notes
}

/// Whether the change only moves tests and their data. The originals then fail to load merely
/// because they are in the old place.
fn only_moves_tests(input: &CheckInput) -> bool {
    let change = input.change;
    let changes_how_tests_run = change.source.edits.iter().any(|edit| {
        matches!(edit.role, FileRole::Harness | FileRole::Manifest) && edit.changes_tests()
    });
    change.source.only_moves_tests(change.pairing)
        && input.head.results.tally().passed >= input.base.results.tally().passed
        && !changes_how_tests_run
        && keeps_every_fixture(change)
}

/// Whether the contents of each of the base's fixtures are still there, at some path.
fn keeps_every_fixture(change: &ParsedChange) -> bool {
    let mut fixtures = Vec::new();
    for (file, edit) in change.files() {
        if edit.role == FileRole::Fixture {
            fixtures.push(file);
        }
    }
    fixtures
        .iter()
        .all(|file| file.old.is_none() || fixtures.iter().any(|other| other.new == file.old))
}

#[cfg(test)]
#[path = "originals_tests.rs"]
mod tests;
