//! The `new_tests` check: runs the tests that the change adds on the base's code. One that passes
//! there too proves nothing about the change, which is worth a note.

use std::collections::BTreeSet;

use countersign_core::Result;
use countersign_core::finding::{CheckId, Level, Rule};
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};

use super::check::{Check, CheckInput, CheckOutcome, Evidence, NO_TEST_RESULTS, Requirement, Skip};
use crate::candidate::{Candidate, Revision};
use crate::comparison::written_tests::WrittenTests;
use crate::executor::{CopyKind, TestExecutor};
use crate::locate::{TestFinding, locate_findings};
use crate::retries::select_tests;

pub(super) struct NewTestsCheck;

impl Check for NewTestsCheck {
    fn id(&self) -> CheckId {
        CheckId::new("new_tests")
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::SomeChanges
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let context = input.context;
        let head = &input.head.results;
        let new_tests = passing_new_tests(input);
        if new_tests.is_empty() {
            if !head.is_readable() && input.change.pairing.added().next().is_some() {
                return Ok(CheckOutcome::skipped(Skip::listed(NO_TEST_RESULTS)));
            }
            return Ok(CheckOutcome::NotApplicable);
        }

        let tree = input.change.with_new_tests(context.base.tree)?;
        let head_tree = context.candidate.revision.tree;
        let notes = if tree == *head_tree {
            // The change touches only tests, so they have run on the base's code already.
            note_those_that_pass(&new_tests, head, head)
        } else {
            let revision = Revision { tree: &tree, ..context.base };
            let request =
                RunRequest { keep_going: true, ..select_tests(head, new_tests.iter().copied()) };
            let purpose = "with the new tests on the base";
            let Some(run) = executor.run_tests_on(CopyKind::Reused, revision, &request, purpose)?
            else {
                return Ok(CheckOutcome::skipped(Skip::cannot_start()));
            };
            note_those_that_pass(&new_tests, head, &run.results)
        };
        let findings = locate_findings(context.store, head_tree, head, notes)?;
        Ok(CheckOutcome::Ran(Evidence::of(findings)))
    }
}

/// The tests that pass on the candidate, and whose source the change adds. A new case of an older
/// test is not among them.
fn passing_new_tests<'a>(input: &CheckInput<'a>) -> Vec<&'a TestId> {
    let head = &input.head.results;
    let added = WrittenTests::new(input.change.pairing.added());
    let mut passing = Vec::new();
    for id in &input.differences.new_tests {
        if head.outcome(id) == TestOutcome::Passed && added.find(head, id).is_some() {
            passing.push(id);
        }
    }
    passing
}

/// One note for each test function of which every new case passes `on_base`.
fn note_those_that_pass(
    new_tests: &[&TestId],
    head: &TestResults,
    on_base: &TestResults,
) -> Vec<TestFinding> {
    let function_of = |id: &TestId| TestId::new(&id.scope, head.function(id));
    let mut needs_the_change = BTreeSet::new();
    for id in new_tests {
        if on_base.outcome(id) != TestOutcome::Passed {
            needs_the_change.insert(function_of(id));
        }
    }
    let mut noted = BTreeSet::new();
    let mut notes = Vec::new();
    for id in new_tests {
        let function = function_of(id);
        if needs_the_change.contains(&function) || !noted.insert(function.clone()) {
            continue;
        }
        let message = format!(
            "the new test `{function}` also passes on the base, so it proves nothing about the change"
        );
        notes.push(TestFinding::new(Level::Note, Rule::PassesOnBase, id, message));
    }
    notes
}

#[cfg(test)]
#[path = "new_tests_tests.rs"]
mod tests;
