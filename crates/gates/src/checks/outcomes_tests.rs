//! Tests of how the checks' outcomes become what a verdict rests on.

use std::collections::BTreeSet;

use countersign_core::finding::TestSample;
use countersign_core::{Code, Digest};
use countersign_runners::RunRequest;

use super::*;
use crate::checks::CHECKS;
use crate::checks::check::Evidence;
use crate::checks::test_support::Scenario;
use crate::executor::CopyKind;
use crate::executor::fake::FakeExecutor;
use crate::test_support::{TestChange, kinds};

const EXAMPLE: CheckId = CheckId::new("example");

fn evidence() -> Evidence {
    let finding = Finding::new(Level::Fail, Rule::TestRemoved, "a", 1, "gone");
    Evidence {
        proof: Default::default(),
        lines: Default::default(),
        findings: vec![finding.clone()],
        observation: Some(Observation::pass("a", "seen")),
        superseded: vec![finding],
        sample: Some(TestSample { check: EXAMPLE, seed: 1, tests: Vec::new() }),
    }
}

fn record(outcome: CheckOutcome) -> CheckResults {
    let mut results = CheckResults::default();
    record_outcome(&mut results, EXAMPLE, outcome);
    results
}

#[test]
fn only_a_whole_check_is_listed_as_run_and_no_evidence_is_dropped() {
    assert_eq!(record(CheckOutcome::NotApplicable).integrity, Integrity::default());
    for (skip, findings) in [
        (None, "Fail:TestRemoved"),
        (Some(Skip::listed("why")), "Fail:TestRemoved"),
        (Some(Skip::flagged("why", "Do this.")), "Flag:Untested Fail:TestRemoved"),
    ] {
        let is_skipped = skip.is_some();
        let CheckResults { integrity, observations, superseded, .. } =
            record(CheckOutcome::new(evidence(), skip));
        assert_eq!(kinds(&integrity.findings), findings);
        assert_eq!(integrity.ran.is_empty(), is_skipped);
        assert_eq!(integrity.skipped.is_empty(), !is_skipped);
        assert_eq!([observations.len(), superseded.len(), integrity.samples.len()], [1, 1, 1]);
    }
}

#[test]
fn a_flagged_skip_says_what_is_missing_and_what_to_do() {
    let results = record(CheckOutcome::skipped(Skip::flagged("why", "Do this.")));
    let flag = &results.integrity.findings[0];
    assert_eq!(flag.message, "the check `example` was not made: why");
    assert_eq!(flag.correction, "Do this.");
}

#[test]
fn checks_that_cannot_start_are_listed_if_the_user_counts_on_them() {
    let mut change = TestChange::to_product(&[]);
    let skipped = |change: &TestChange, obstacle| -> Vec<String> {
        let integrity = skip_checks(CHECKS, &change.context().candidate, obstacle).integrity;
        assert_eq!(integrity.ran, []);
        integrity.skipped.iter().map(|skipped| skipped.check.to_string()).collect()
    };
    assert_eq!(skipped(&change, Obstacle::TestsDidNotRun), [""; 0]);
    assert_eq!(skipped(&change, Obstacle::CommandFailed), ["comparison", "injection"]);
    change.held_out.insert("test_b.py".into(), Digest::of(""));
    assert_eq!(skipped(&change, Obstacle::TestsDidNotRun), ["held_out"]);
    assert_eq!(skipped(&change, Obstacle::CommandFailed), ["comparison", "injection", "held_out"]);
}

struct UsesFreshCopy;

impl Check for UsesFreshCopy {
    fn id(&self) -> CheckId {
        EXAMPLE
    }

    fn requirement(&self, _: &Candidate) -> Requirement {
        Requirement::SomeChanges
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        executor.run_tests_on(CopyKind::Fresh, input.context.base, &RunRequest::default(), "")?;
        Ok(CheckOutcome::Ran(Evidence::default()))
    }
}

#[test]
fn the_fresh_copy_is_removed_after_a_check_and_an_error_stops_the_gates() {
    let change = TestChange::to_product(&[]);
    for (answer, expected) in [("exit-0", Ok(vec![EXAMPLE])), ("disk-full", Err(Code::Io))] {
        let executor = FakeExecutor::new(&[answer]);
        let results = Scenario::new(&change, "", "")
            .with_input(|input| run_checks(&[&UsesFreshCopy], input, &executor));
        assert_eq!(
            results.map(|results| results.integrity.ran).map_err(|error| error.code),
            expected
        );
        assert!(!*executor.has_fresh_copy.borrow());
    }
}

#[test]
fn every_check_has_a_name_of_its_own() {
    let ids: BTreeSet<CheckId> = CHECKS.iter().map(|check| check.id()).collect();
    assert_eq!(ids.len(), CHECKS.len());
}
