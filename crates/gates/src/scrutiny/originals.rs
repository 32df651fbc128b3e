//! Runs the base's tests on the new code, and judges what became of each.

use std::collections::BTreeSet;

use countersign_core::Result;
use countersign_core::finding::{Check, Finding, Integrity, Rule};
use countersign_core::text::{excerpt, list};
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};
use countersign_source::Role;

use super::{CANNOT_START, FIX_SETUP, Scrutiny, UNKNOWN_RUNNER};
use crate::Candidate;
use crate::bench::Trial;
use crate::locate::place;
use crate::losses::{Comparison, Losses};
use crate::suite::Suite;
use crate::variants::Variants;

impl Scrutiny<'_> {
    /// The base's tests on the new code, with the end of their output, if the change touches them.
    fn originals(&self, integrity: &mut Integrity) -> Result<Option<(Suite, String)>> {
        let Candidate { tree, commit, .. } = self.candidate;
        let originals = self.variants.originals(tree)?;
        if originals == **tree {
            return Ok(None);
        }
        // A change that brings a project its first tests has no originals.
        let had_tests =
            !self.variants.pairing.old.is_empty()
                || self.variants.change.edits.iter().any(|edit| {
                    edit.old.is_some() && matches!(edit.role, Role::Test | Role::Fixture)
                });
        if self.candidate.baseline.tests_passed.is_none() && !had_tests {
            integrity.skip(Check::Originals, "the command cannot run on the base");
            return Ok(None);
        }
        let request = RunRequest::keep_going();
        let run = || self.bench.run_on(&originals, commit, &request, "with the original tests");
        let mut trial = run()?;
        // A build tool that thinks that nothing has changed runs nothing.
        let ran_nothing = |trial: &Trial| {
            trial.output.succeeded()
                && !trial.results.is_readable()
                && self.base.results.is_readable()
        };
        if trial.as_ref().is_some_and(ran_nothing) {
            self.bench.copy.wipe()?;
            trial = run()?;
        }
        let Some(trial) = trial else {
            integrity.could_not_check(Check::Originals, CANNOT_START, FIX_SETUP);
            return Ok(None);
        };
        if ran_nothing(&trial)
            || trial.results.unreadable.len() > self.head.results.unreadable.len()
        {
            let correction = "Have the `test` command run its tests, and report them, every time.";
            integrity.could_not_check(Check::Originals, "they reported no results", correction);
            return Ok(None);
        }
        let mut suite = Suite::of(&trial);
        suite.fails_otherwise |= !suite.passed && suite.results.can_keep_going();
        self.bench.steady(&mut suite, &request, |id| !self.base.fails(id))?;
        Ok(Some((suite, excerpt(&trial.output.stdout.text(), 1000))))
    }

    /// Gives the tests that are new.
    pub(super) fn compare(
        &self,
        integrity: &mut Integrity,
        read: &mut Vec<Finding>,
    ) -> Result<Vec<TestId>> {
        let (gates, Variants { change, pairing, .. }) = (self.bench.gates, &self.variants);
        let (originals, log) = self.originals(integrity)?.unzip();
        let comparison = Comparison {
            base: self.base,
            head: self.head,
            originals: originals.as_ref(),
            pairing,
            removed_names: change.removed_names(),
            is_run: self.candidate.submission.is_none() && !self.variants.restores_inputs,
        };
        let mut losses = comparison.losses();
        let edited = || change.edits.iter().filter(|edit| edit.changes_tests());
        let first = edited()
            .min_by_key(|edit| edit.old.is_none())
            .map_or(".".into(), |edit| edit.path.display().to_string());
        let mut broken = comparison.broken(&losses, &first, &log.unwrap_or_default());
        if let Some(originals) = &originals {
            self.record_originals(originals, &losses, broken.as_ref(), integrity);
        }
        let all_run = self.head.results.tally().passed >= self.base.results.tally().passed;
        let is_move = change.only_moves_tests(pairing)
            && all_run
            && edited().all(|edit| edit.role != Role::Harness && edit.role != Role::Manifest)
            && self.moves_files_only();
        if let Some(broken) =
            broken.as_mut().filter(|broken| is_move && broken.rule == Rule::OriginalsBroken)
        {
            broken.excuse("every test is still there, word for word");
        }
        let mut known = self.base.results.clone();
        for (id, result) in originals.iter().flat_map(|suite| &suite.results.tests) {
            known.tests.entry(id.clone()).or_insert_with(|| result.clone());
        }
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
            _ if !self.head.passed && !self.head.results.can_keep_going() => {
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

    /// Lists the originals as run only if they did. `broken` is the finding for those that fail
    /// with no test to say why, and is then the answer that this needs.
    fn record_originals(
        &self,
        originals: &Suite,
        losses: &Losses,
        broken: Option<&Finding>,
        integrity: &mut Integrity,
    ) {
        let skipped = originals.results.with(TestOutcome::Skipped).filter(|id| {
            self.base.results.outcome(id).counts() && self.head.results.outcome(id).counts()
        });
        let skipped = list(skipped, 5);
        if !losses.broken.is_empty() || broken.is_some_and(|it| it.rule == Rule::OriginalsBroken) {
            integrity.skip(Check::Originals, "some no longer compile or load");
        } else if !skipped.is_empty() {
            let reason = format!("with the new code, the originals of {skipped} are skipped");
            integrity.could_not_check(Check::Originals, reason, "Restore what lets them run.");
        } else {
            integrity.ran.push(Check::Originals);
        }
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
}

/// Reading can only guess what an edit to the tests does. Where they have run, that is known.
fn drop_guesses(read: &mut Vec<Finding>, found: &[Finding], originals: &TestResults) {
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
