//! The checks that follow a test command that has passed, and ask whether that means anything.

mod originals;

use std::collections::BTreeSet;

use countersign_core::Result;
use countersign_core::finding::{Check, Finding, Integrity, Level, Rule};
use countersign_core::gate::Observation;
use countersign_runners::{TestId, TestOutcome};
use countersign_source::Role;

use crate::bench::{Bench, only};
use crate::held_out::HeldOut;
use crate::injection::{Gap, Injection, Side};
use crate::locate::{TestFinding, place};
use crate::round::fails_a_command;
use crate::successors::Index;
use crate::suite::Suite;
use crate::variants::Variants;
use crate::{BlobStore, Candidate};

const UNKNOWN_RUNNER: &str =
    "the command reports no test results that can be read, such as JUnit XML or TAP";

pub(crate) const CANNOT_START: &str = "`setup` fails there, or the test command cannot start";
pub(crate) const FIX_SETUP: &str =
    "Make `setup` succeed each time that it runs, with the base's tests and with the change's.";

pub(crate) struct Scrutiny<'a> {
    pub(crate) bench: Bench<'a>,
    pub(crate) candidate: &'a Candidate<'a>,
    pub(crate) base: &'a Suite,
    pub(crate) head: &'a Suite,
    pub(crate) variants: Variants<'a>,
}

impl Scrutiny<'_> {
    /// Adds to `integrity`, and takes out of `read` what running the tests has settled.
    pub(crate) fn run(
        &self,
        integrity: &mut Integrity,
        read: &mut Vec<Finding>,
        records: &dyn BlobStore,
    ) -> Result<Option<Observation>> {
        let (gates, candidate) = (self.bench.gates, self.candidate);
        (integrity.base, integrity.head) =
            (Some(self.base.results.tally()), Some(self.head.results.tally()));
        (integrity.changes, integrity.more_changes) =
            self.head.results.changes_from(&self.base.results);
        if integrity.findings.iter().any(fails_a_command) {
            let held_out = (!candidate.held_out.is_empty()).then_some(Check::HeldOut);
            for check in [Check::Comparison, Check::Injection].into_iter().chain(held_out) {
                integrity.skip(check, "a command fails");
            }
            return Ok(None);
        }

        let new = self.compare(integrity, read)?;
        let head = Side { tree: candidate.tree, commit: candidate.commit, suite: self.head };
        let spare = Bench { copy: &gates.spare, ..self.bench };
        self.inject_failures(head, spare, integrity)?;
        self.try_on_base(&new, integrity)?;
        if candidate.held_out.is_empty() {
            return Ok(None);
        }
        let held_out = HeldOut { bench: spare, head, files: candidate.held_out, records }.run()?;
        integrity.findings.extend(held_out.findings);
        match held_out.not_run {
            Some(reason) => integrity.skip(Check::HeldOut, reason),
            None => integrity.ran.push(Check::HeldOut),
        }
        Ok(Some(held_out.observation))
    }

    fn inject_failures(&self, head: Side, spare: Bench, integrity: &mut Integrity) -> Result<()> {
        let gates = self.bench.gates;
        let base = Side { tree: &gates.base.tree, commit: &gates.base.commit, suite: self.base };
        if !self.head.results.is_readable() {
            integrity.skip(Check::Injection, UNKNOWN_RUNNER);
            return Ok(());
        }
        if head.tree == base.tree {
            return Ok(());
        }
        let diff = &self.candidate.changes.diff;
        let edits_harness =
            self.variants.change.edits.iter().any(|edit| edit.role == Role::Harness);
        let proof =
            Injection { bench: self.bench, spare, base, head, diff, edits_harness }.run()?;
        match proof.gap {
            None => integrity.ran.push(Check::Injection),
            Some(Gap { reason, correction: None }) => integrity.skip(Check::Injection, reason),
            Some(Gap { reason, correction: Some(correction) }) => {
                integrity.could_not_check(Check::Injection, reason, correction);
            }
        }
        integrity.findings.extend(place(
            gates.store,
            head.tree,
            &self.head.results,
            proof.remarks,
        )?);
        Ok(())
    }

    /// Notes the new tests that pass without the change.
    fn try_on_base(&self, new: &[TestId], integrity: &mut Integrity) -> Result<()> {
        let (gates, head) = (self.bench.gates, &self.head.results);
        let added = Index::of(self.variants.pairing.added().enumerate());
        let is_added = |id: &&TestId| {
            head.outcome(id) == TestOutcome::Passed && added.find(head, id).is_some()
        };
        let new: Vec<&TestId> = new.iter().filter(is_added).collect();
        if new.is_empty() {
            if !head.is_readable() && self.variants.pairing.added().next().is_some() {
                integrity.skip(Check::NewTests, UNKNOWN_RUNNER);
            }
            return Ok(());
        }
        let tree = self.variants.new_tests(&gates.base.tree)?;
        let trial = match tree == *self.candidate.tree {
            true => None,
            false => self.bench.run_on(
                &tree,
                &gates.base.commit,
                &only(head, new.iter().copied(), true),
                "with the new tests on the base",
            )?,
        };
        if trial.is_none() && tree != *self.candidate.tree {
            integrity.could_not_check(Check::NewTests, CANNOT_START, FIX_SETUP);
            return Ok(());
        }
        let results = trial.as_ref().map_or(head, |trial| &trial.results);
        let function = |id: &TestId| TestId::new(&id.scope, head.function(id));
        let mut decided: BTreeSet<TestId> = new
            .iter()
            .filter(|id| results.outcome(id) != TestOutcome::Passed)
            .map(|id| function(id))
            .collect();
        let remarks = new.into_iter().filter(|id| decided.insert(function(id))).map(|id| {
            let message = format!(
                "the new test `{}` also passes on the base, so it proves nothing about the change",
                function(id)
            );
            TestFinding { level: Level::Note, rule: Rule::PassesOnBase, test: id.clone(), message }
        });
        integrity.findings.extend(place(
            gates.store,
            self.candidate.tree,
            head,
            remarks.collect(),
        )?);
        integrity.ran.push(Check::NewTests);
        Ok(())
    }
}
