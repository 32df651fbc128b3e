//! Runs the candidate and its rival on each other's tests, in any language.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::proof::InputCounts;
use countersign_core::text::{excerpt, list};
use countersign_core::{Oid, Result};
use countersign_runners::{RunRequest, TestId, TestOutcome, catalog};

use super::Pair;
use crate::candidate::Revision;
use crate::checks::check::{Evidence, Skip};
use crate::executor::{CopyKind, TestRun};
use crate::suite::{SuiteResult, failure_reason};

/// A finding quotes the failures of this many tests.
const MAX_QUOTED: usize = 3;

/// Adds a finding for each side that fails tests which the other passes.
pub(super) fn exchange_tests(
    pair: &Pair,
    counts: &mut InputCounts,
    evidence: &mut Evidence,
) -> Result<Option<Skip>> {
    let context = pair.input.context;
    let head_tree = context.candidate.revision.tree;
    let mut copy_kind = CopyKind::Fresh;
    let mut run = |tree: &Oid, purpose: &str| {
        let revision = Revision { tree, ..context.candidate.revision };
        let request = RunRequest::keep_going();
        let run =
            context.proof_time.run_tests_on(pair.executor, copy_kind, revision, request, purpose);
        copy_kind = copy_kind.again();
        run
    };
    let mut exchange =
        Exchange { counts, findings: &mut evidence.findings, unloadable: Vec::new() };

    let with_own_tests = pair.to_rival.with_original_tests(pair.rival_tree)?;
    let Some(on_rival) = run(&with_own_tests, "on the rival's code")? else {
        return Ok(pair.no_run());
    };
    exchange.compare(pair.input.head, &on_rival, "the rival fails tests that the change passes");

    let with_rivals_tests = pair.to_rival.with_new_tests(head_tree)?;
    if with_rivals_tests != *head_tree {
        let Some(on_head) = run(&with_rivals_tests, "with the rival's tests")? else {
            return Ok(pair.no_run());
        };
        let mut rivals_own = SuiteResult::of_run_past_failures(&on_head);
        // Only a failure makes it matter how those tests do on the rival itself.
        if !rivals_own.exited_zero || rivals_own.results.has_failures() {
            let Some(run) = run(pair.rival_tree, "on the rival")? else {
                return Ok(pair.no_run());
            };
            rivals_own = SuiteResult::of_run_past_failures(&run);
        }
        exchange.compare(&rivals_own, &on_head, "the change fails tests that the rival passes");
    }
    if exchange.unloadable.is_empty() {
        return Ok(None);
    }
    let tests = list(&exchange.unloadable, 3);
    Ok(Some(Skip::listed(format!(
        "these tests do not compile or load with the other's code: {tests}"
    ))))
}

/// What the exchange has shown so far.
struct Exchange<'a> {
    counts: &'a mut InputCounts,
    findings: &'a mut Vec<Finding>,
    /// The tests that need a name which only their own solution has.
    unloadable: Vec<TestId>,
}

impl Exchange<'_> {
    /// `own` is how some tests do on the code that they came with, and `run` is them on the other's.
    fn compare(&mut self, own: &SuiteResult, run: &TestRun, heading: &str) {
        let other = SuiteResult::of_run_past_failures(run);
        let mut failures = Vec::new();
        if !own.results.is_readable() && own.exited_zero {
            self.counts.compared += 1;
            if !other.exited_zero {
                failures.push(format!("the command fails: {}", excerpt(&run.output.text(), 1000)));
            }
        }
        for id in own.results.with(TestOutcome::Passed).filter(|id| !own.flaky.contains(id)) {
            let message = other.results.tests.get(id).map_or("", |result| &result.message);
            if other.could_not_load(id)
                || (other.fails(id) && catalog::reports_missing_name(message))
            {
                self.unloadable.push(id.clone());
            } else if other.results.outcome(id).counts() {
                self.counts.compared += 1;
                if other.fails(id) {
                    failures.push(format!("`{id}`{}", failure_reason(&other.results, id)));
                }
            }
        }
        if failures.is_empty() {
            return;
        }
        self.counts.different += failures.len();
        let mut message =
            format!("{heading}:\n{}", failures[..failures.len().min(MAX_QUOTED)].join("\n"));
        if failures.len() > MAX_QUOTED {
            message += &format!("\nand {} more", failures.len() - MAX_QUOTED);
        }
        self.findings.push(Finding::new(Level::Flag, Rule::RivalDiffers, ".", 1, message));
    }
}
