//! The checks that follow a test command that has passed, and ask whether that means anything.

use std::collections::BTreeSet;

use countersign_core::Result;
use countersign_core::finding::{Check, Finding, Integrity, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::text::excerpt;
use countersign_source::Role;

use crate::bench::{Bench, only};
use crate::injection::{Injection, Side};
use crate::locate::{Remark, place};
use crate::losses::Comparison;
use crate::probe::Steering;
use crate::results::{Outcome, Results, TestId};
use crate::successors::Index;
use crate::suite::Suite;
use crate::variants::Variants;
use crate::{Candidate, Records, held_out};

const UNKNOWN_RUNNER: &str =
    "the command reports no test results that can be read, such as JUnit XML or TAP";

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
        records: &dyn Records,
    ) -> Result<Option<Observation>> {
        let (gates, candidate) = (self.bench.gates, self.candidate);
        (integrity.base, integrity.head) =
            (Some(self.base.results.tally()), Some(self.head.results.tally()));
        let blocks = |found: &Finding| matches!(found.rule, Rule::TestFailed | Rule::CommandFailed);
        if integrity.at(Level::Fail).any(blocks) {
            let held_out = (!candidate.held_out.is_empty()).then_some(Check::HeldOut);
            for check in [Check::Comparison, Check::Injection].into_iter().chain(held_out) {
                integrity.skip(check, "a command fails");
            }
            return Ok(None);
        }

        let new = self.compare(integrity, read)?;
        let head = Side { tree: candidate.tree, commit: candidate.commit, suite: self.head };
        let base = Side { tree: &gates.base.tree, commit: &gates.base.commit, suite: self.base };
        let spare = Bench { copy: &gates.spare, ..self.bench };
        if !self.head.results.is_readable() {
            integrity.skip(Check::Injection, UNKNOWN_RUNNER);
        } else if head.tree != base.tree {
            let proof =
                Injection { bench: self.bench, spare, base, head, diff: &candidate.changes.diff }
                    .run()?;
            integrity
                .ran
                .extend((proof.is_proved || !proof.remarks.is_empty()).then_some(Check::Injection));
            proof.gap.into_iter().for_each(|gap| integrity.skip(Check::Injection, gap));
            integrity.findings.extend(place(
                gates.store,
                head.tree,
                &self.head.results,
                proof.remarks,
            )?);
        }
        self.try_on_base(&new, integrity)?;
        let mut seen = None;
        if !candidate.held_out.is_empty() {
            let (findings, observation) = held_out::run(spare, head, candidate.held_out, records)?;
            integrity.findings.extend(findings);
            integrity.ran.push(Check::HeldOut);
            seen = Some(observation);
        }
        if integrity.skipped.is_empty()
            && integrity.findings.iter().all(|found| found.level == Level::Note)
        {
            let settings = read.iter_mut().filter(|guess| guess.rule == Rule::TestSetupChanged);
            settings.for_each(|guess| guess.excuse("the same tests run, and can still fail"));
        }
        Ok(seen)
    }

    /// The base's tests on the new code, with the end of their output, if the change touches them.
    fn originals(&self, integrity: &mut Integrity) -> Result<Option<(Suite, String)>> {
        let Candidate { tree, commit, .. } = self.candidate;
        let originals = self.variants.originals(tree)?;
        if originals == **tree {
            return Ok(None);
        }
        if self.candidate.baseline.tests_passed.is_none() {
            integrity.skip(Check::Originals, "the command cannot run on the base");
            return Ok(None);
        }
        let steering = Steering::lenient();
        let run = || self.bench.run_on(&originals, commit, &steering, "with the original tests");
        let mut trial = run()?;
        // A build tool that thinks that nothing has changed runs nothing.
        if trial.as_ref().is_some_and(|t| t.output.succeeded() && !t.results.is_readable())
            && self.base.results.is_readable()
        {
            self.bench.copy.wipe()?;
            trial = run()?;
        }
        let Some(trial) = trial else {
            return Ok(Some((
                Suite { fails_otherwise: true, ..Suite::default() },
                "they cannot be set up or started".into(),
            )));
        };
        let mut suite = Suite::of(&trial);
        suite.fails_otherwise |= !suite.passed && suite.results.is_steerable();
        self.bench.steady(&mut suite, &steering, |id| !self.base.fails(id))?;
        Ok(Some((suite, excerpt(&trial.output.stdout.text(), 1000))))
    }

    /// Gives the tests that are new.
    fn compare(&self, integrity: &mut Integrity, read: &mut Vec<Finding>) -> Result<Vec<TestId>> {
        let (gates, Variants { change, pairing, .. }) = (self.bench.gates, &self.variants);
        let (originals, log) = self.originals(integrity)?.unzip();
        integrity.ran.extend(originals.as_ref().map(|_| Check::Originals));
        let comparison = Comparison {
            base: self.base,
            head: self.head,
            originals: originals.as_ref(),
            pairing,
            removed_names: change.removed_names(),
            is_run: self.candidate.submission.is_none(),
        };
        let mut losses = comparison.losses();
        let edited = || change.edits.iter().filter(|edit| edit.changes_tests());
        let first = edited()
            .min_by_key(|edit| edit.old.is_none())
            .map_or(".".into(), |edit| edit.path.display().to_string());
        let mut broken = comparison.broken(&losses, &first, &log.unwrap_or_default());
        let all_run = self.head.results.tally().passed >= self.base.results.tally().passed;
        let is_move = pairing.is_only_moved()
            && all_run
            && edited().all(|edit| edit.role != Role::Harness && edit.role != Role::Manifest)
            && self.moves_files_only();
        if let Some(broken) =
            broken.as_mut().filter(|broken| is_move && broken.rule == Rule::OriginalsBroken)
        {
            broken.excuse("every test is still there, word for word");
        }
        let mut known = self.base.results.clone();
        originals.iter().for_each(|suite| {
            suite.results.tests.iter().for_each(|(id, result)| {
                known.tests.entry(id.clone()).or_insert_with(|| result.clone());
            })
        });
        let mut found =
            place(gates.store, &gates.base.tree, &known, std::mem::take(&mut losses.remarks))?;
        found.extend(broken);

        match (
            self.base.results.is_readable()
                || originals.as_ref().is_some_and(|o| o.results.is_readable()),
            self.head.results.is_readable(),
        ) {
            (false, false) => integrity.skip(Check::Comparison, UNKNOWN_RUNNER),
            (false, true) => integrity.skip(Check::Comparison, "the base reports no test results"),
            _ if !self.head.passed && !self.head.results.is_steerable() => {
                integrity.skip(
                    Check::Comparison,
                    "the command may have stopped at a test that fails on the base too",
                );
            }
            _ => integrity.ran.insert(0, Check::Comparison),
        }
        if let Some(originals) = originals.as_ref().filter(|suite| suite.results.is_readable()) {
            drop_guesses(read, &found, &originals.results);
        }
        integrity.findings.extend(found);
        Ok(losses.new)
    }

    /// Whether the data that tests read is as it was, if perhaps elsewhere.
    fn moves_files_only(&self) -> bool {
        let changes = self.candidate.changes.list.iter().zip(&self.variants.change.edits);
        let fixtures: Vec<_> = changes
            .filter(|(_, edit)| edit.role == Role::Fixture)
            .map(|(change, _)| change)
            .collect();
        fixtures.iter().all(|change| {
            change.old.is_none() || fixtures.iter().any(|other| other.new == change.old)
        })
    }

    /// Notes the new tests that pass without the change.
    fn try_on_base(&self, new: &[TestId], integrity: &mut Integrity) -> Result<()> {
        let (gates, head) = (self.bench.gates, &self.head.results);
        let added = Index::of(self.variants.pairing.added().enumerate());
        let is_added =
            |id: &&TestId| head.outcome(id) == Outcome::Passed && added.find(head, id).is_some();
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
            integrity.skip(Check::NewTests, "they cannot be set up or started there");
            return Ok(());
        }
        let results = trial.as_ref().map_or(head, |trial| &trial.results);
        let function = |id: &TestId| TestId::new(&id.scope, head.function(id));
        let mut decided: BTreeSet<TestId> = new
            .iter()
            .filter(|id| results.outcome(id) != Outcome::Passed)
            .map(|id| function(id))
            .collect();
        let remarks = new.into_iter().filter(|id| decided.insert(function(id))).map(|id| {
            let message = format!(
                "the new test `{}` also passes on the base, so it proves nothing about the change",
                function(id)
            );
            Remark { level: Level::Note, rule: Rule::PassesOnBase, test: id.clone(), message }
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

/// Reading can only guess what an edit to the tests does. Where they have run, that is known.
fn drop_guesses(read: &mut Vec<Finding>, found: &[Finding], originals: &Results) {
    let ids = found.iter().flat_map(|finding| &finding.tests);
    let reported: BTreeSet<&str> = ids
        .flat_map(|id| {
            id.split("::").flat_map(|part| [part, part.split(['[', '/']).next().unwrap_or(part)])
        })
        .collect();
    let ran = originals.tests.iter().filter(|(_, test)| test.outcome.counts());
    let ran: BTreeSet<&str> = ran.map(|(id, _)| originals.leaf(id)).collect();
    read.retain(|guess| {
        let is_here = |other: &Finding| other.rule == guess.rule && other.place() == guess.place();
        let is_reported = guess.tests.iter().any(|name| reported.contains(name.as_str()))
            || found.iter().any(is_here);
        match guess.rule {
            Rule::TestRemoved | Rule::TestSkipped => !is_reported,
            Rule::ExpectationChanged => {
                !is_reported && !guess.tests.iter().all(|name| ran.contains(name.as_str()))
            }
            _ => true,
        }
    });
}
