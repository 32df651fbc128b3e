//! The `new_tests` check: finds the fixed tests, which fail on the base's code and pass now. For that
//! it runs the tests that the change adds or edits on the base's code. A new one that passes there
//! too proves nothing about the change, which is worth a note.

use std::collections::BTreeSet;

use countersign_core::finding::{CheckId, Level, Rule};
use countersign_core::proof::Proof;
use countersign_core::{Oid, Result};
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};

use super::check::{Check, CheckInput, CheckOutcome, Evidence, NO_TEST_RESULTS, Requirement, Skip};
use crate::candidate::{Candidate, Revision};
use crate::comparison::tests_of_change::tests_of_change;
use crate::comparison::written_tests::WrittenTests;
use crate::executor::{CopyKind, TestExecutor, TestRun};
use crate::locate::{TestFinding, locate_findings};
use crate::retries::select_tests;
use crate::suite::SuiteResult;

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
        let head_tree = context.candidate.revision.tree;
        let tree = input.change.with_new_tests(context.base.tree)?;
        if !head.is_readable() {
            return judge_by_exit_code(input, executor, &tree);
        }
        let tests = tests_of_change(input)?;
        if tests.is_empty() {
            return Ok(CheckOutcome::NotApplicable);
        }

        let run_on_base;
        let on_base = if tree == *head_tree {
            // The change touches only tests, so they have run on the base's code already.
            input.head
        } else if tree == *context.base.tree {
            input.base
        } else {
            let request =
                RunRequest { keep_going: true, ..select_tests(head, tests.iter().copied()) };
            let Some(run) = run_on_base_code(input, executor, &tree, &request)? else {
                return Ok(CheckOutcome::skipped(Skip::cannot_start()));
            };
            run_on_base = SuiteResult::of_run_past_failures(&run);
            &run_on_base
        };

        let mut proof = Proof::default();
        for id in tests {
            // A test that is flaky on the base fails there by chance.
            if (on_base.fails(id) || on_base.could_not_load(id)) && !input.base.flaky.contains(id) {
                proof.fixed_tests.push(id.to_string());
            }
        }
        let notes = note_those_that_pass(&passing_new_tests(input), head, &on_base.results);
        let findings = locate_findings(context.store, head_tree, head, notes)?;
        Ok(CheckOutcome::Ran(Evidence { proof, ..Evidence::of(findings) }))
    }
}

/// `tree` is the base with the candidate's tests.
fn run_on_base_code(
    input: &CheckInput,
    executor: &dyn TestExecutor,
    tree: &Oid,
    request: &RunRequest,
) -> Result<Option<TestRun>> {
    let revision = Revision { tree, ..input.context.base };
    executor.run_tests_on(CopyKind::Reused, revision, request, "with the new tests on the base")
}

/// For a command that reports no single tests, and so counts as one test. `tree` is the base with
/// the candidate's tests.
fn judge_by_exit_code(
    input: &CheckInput,
    executor: &dyn TestExecutor,
    tree: &Oid,
) -> Result<CheckOutcome> {
    let context = input.context;
    let fails_on_base = if !input.head.exited_zero || tree == context.candidate.revision.tree {
        false
    } else if tree == context.base.tree {
        context.candidate.baseline.tests_passed == Some(false)
    } else {
        let request = RunRequest::keep_going();
        run_on_base_code(input, executor, tree, &request)?
            .is_some_and(|run| !run.output.succeeded())
    };
    let mut evidence = Evidence::default();
    if fails_on_base {
        evidence.proof.fixed_tests.extend(context.settings.test.iter().map(ToString::to_string));
        return Ok(CheckOutcome::Ran(evidence));
    }
    if input.change.pairing.added().next().is_some() {
        return Ok(CheckOutcome::skipped(Skip::listed(NO_TEST_RESULTS)));
    }
    Ok(CheckOutcome::NotApplicable)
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
