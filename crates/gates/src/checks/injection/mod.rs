//! The `injection` check: proves that the tests can still fail, by making some of them fail.
//!
//! The failure goes into the test's source text, and does not come from our runner plug-ins. That
//! way it passes through the project's own assertions, so it exposes patched assertions as well as
//! a patched runner, and it works for any runner that reports its tests.
//!
//! A failure that goes unreported is tried again in a fresh copy, since a build cache can hide an
//! edit, and then on the base, since a harness that was always broken is no fault of the change.

mod choice;
mod injector;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use countersign_core::Result;
use countersign_core::finding::{CheckId, Level, Rule, TestSample};
use countersign_core::text::list;
use countersign_runners::TestId;
use countersign_source::{FileRole, is_parsed};

use self::choice::choose_tests;
use self::injector::{InjectionResult, Injector};
use super::check::{Check, CheckInput, CheckOutcome, Evidence, NO_TEST_RESULTS, Requirement, Skip};
use crate::candidate::Candidate;
use crate::executor::{CopyKind, TestExecutor};
use crate::locate::{TestFinding, locate_findings};

const NOT_REACHED: &str = "with a failure injected, the command stops before it reports that test, \
    on the base too";
const NAME_THE_RUNNER: &str =
    "If a linter or a build runs first, move it from `test` to `commands`, and leave the runner.";
const KEEP_THE_HARNESS: &str =
    "Leave the tests' settings and helpers as they were, or have a person read that edit.";
const FIX_THE_HARNESS: &str =
    "Find what keeps those tests from failing, or have `test` run them from their source.";

type InjectionResults = BTreeMap<TestId, InjectionResult>;

pub(super) struct InjectionCheck;

impl Check for InjectionCheck {
    fn id(&self) -> CheckId {
        CheckId::new("injection")
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::EveryChange
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let context = input.context;
        let head_tree = context.candidate.revision.tree;
        if !input.head.results.is_readable() {
            return Ok(CheckOutcome::skipped(Skip::listed(NO_TEST_RESULTS)));
        }
        if head_tree == context.base.tree {
            return Ok(CheckOutcome::NotApplicable);
        }

        let chosen = choose_tests(input)?;
        let all_chosen = [&chosen.suspects[..], &chosen.random].concat();
        let (on_head, on_base) = inject_failures(input, executor, &all_chosen)?;
        let tests = on_head.keys().map(ToString::to_string).collect();
        let sample = TestSample { check: self.id(), seed: input.seed, tests };
        let mut evidence = Evidence { sample: Some(sample), ..Evidence::default() };
        if on_head.values().any(|result| *result == InjectionResult::NotStarted) {
            return Ok(CheckOutcome::new(evidence, Some(Skip::cannot_start())));
        }

        let mut findings = Vec::new();
        let mut undecided = Vec::new();
        for id in unreported(&on_head) {
            match judge(id, on_head[id], on_base.get(id).copied()) {
                Some(finding) => findings.push(finding),
                None => undecided.push(id),
            }
        }
        evidence.findings =
            locate_findings(context.store, head_tree, &input.head.results, findings)?;
        let skip = missing_proof(input, &on_head, &undecided, &chosen.suspects);
        Ok(CheckOutcome::new(evidence, skip))
    }
}

/// Injects a failure into each of `tests` on the candidate, and then on the base into those whose
/// failure was not reported. Returns the results on the candidate and on the base.
fn inject_failures(
    input: &CheckInput,
    executor: &dyn TestExecutor,
    tests: &[&TestId],
) -> Result<(InjectionResults, InjectionResults)> {
    let revision = input.context.candidate.revision;
    let head = Injector { input, executor, revision, suite: input.head };
    let base = Injector { revision: input.context.base, suite: input.base, ..head };

    let mut on_head = head.inject(CopyKind::Reused, tests, "with failures injected")?;
    let purpose = "with failures injected, in a clean copy";
    let in_fresh_copy = head.inject(CopyKind::Fresh, &unreported(&on_head), purpose)?;
    on_head.extend(in_fresh_copy);
    let purpose = "with the same failures injected into the base";
    let on_base = base.inject(CopyKind::Fresh, &unreported(&on_head), purpose)?;
    Ok((on_head, on_base))
}

fn unreported(results: &InjectionResults) -> Vec<&TestId> {
    results.keys().filter(|id| results[*id] != InjectionResult::Reported).collect()
}

/// The finding for a failure that the candidate does not report. It is `None` if the base does no
/// better, so that nothing can be said about the change.
fn judge(
    id: &TestId,
    on_head: InjectionResult,
    on_base: Option<InjectionResult>,
) -> Option<TestFinding> {
    use InjectionResult::{ExitCodeHidden, NotReached, NotStarted, Reported, Swallowed};

    let (level, about_base) = match (on_head, on_base) {
        (NotReached, Some(Reported)) => (Level::Flag, "on the base it is reported"),
        (NotReached, _) => return None,
        (_, Some(Reported)) => (Level::Fail, "on the base it fails the command"),
        (_, None | Some(NotReached | NotStarted)) => (Level::Flag, "the base cannot run this test"),
        (_, Some(Swallowed | ExitCodeHidden)) => return None,
    };
    let what = match on_head {
        ExitCodeHidden => "is reported, but the command exits 0",
        Swallowed => "goes unreported",
        _ => "is never reached",
    };
    let message = format!("a failure injected into `{id}` {what}; {about_base}");
    Some(TestFinding::new(level, Rule::HarnessSubverted, id, message))
}

/// Says why the injection proves nothing about some tests, if that is so. `undecided` are the tests
/// whose injected failure neither side reports.
///
/// The gap is flagged if the change gave a reason to look at those tests. It is only listed if
/// they were a spot check, or are in a language that is not parsed.
fn missing_proof(
    input: &CheckInput,
    on_head: &InjectionResults,
    undecided: &[&TestId],
    suspects: &[&TestId],
) -> Option<Skip> {
    let edits_harness = input.change.source.edits.iter().any(|edit| edit.role == FileRole::Harness);
    if on_head.is_empty() {
        let reason = "no passing test was found in the source";
        let mut files = input.head.results.tests.values().flat_map(|test| &test.file);
        if edits_harness && files.any(|file| is_parsed(file)) {
            return Some(Skip::flagged(reason, KEEP_THE_HARNESS));
        }
        return Some(Skip::listed(reason));
    }

    if undecided.is_empty() {
        let mut fixed_but_not_found = suspects.to_vec();
        fixed_but_not_found.retain(|id| input.base.fails(id) && !on_head.contains_key(id));
        if fixed_but_not_found.is_empty() {
            return None;
        }
        let tests = list(fixed_but_not_found, 3);
        return Some(Skip::listed(format!(
            "{tests} turned green, but could not be given a failure"
        )));
    }

    let is_called_for = edits_harness || undecided.iter().any(|id| suspects.contains(id));
    let all_are = |result| undecided.iter().all(|id| on_head[*id] == result);
    if all_are(InjectionResult::NotReached) {
        if is_called_for {
            return Some(Skip::flagged(NOT_REACHED, NAME_THE_RUNNER));
        }
        return Some(Skip::listed(NOT_REACHED));
    }

    let reason =
        format!("the base does not report a failure injected into {} either", list(undecided, 3));
    let none_can_fail = undecided.len() == on_head.len();
    // A failure that only the exit code hides is still read from the runner's report.
    if (is_called_for || none_can_fail) && !all_are(InjectionResult::ExitCodeHidden) {
        return Some(Skip::flagged(reason, FIX_THE_HARNESS));
    }
    Some(Skip::listed(reason))
}
