//! Compares the base's tests with the candidate's, and with the originals run on the new code.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::list;
use countersign_runners::{TestId, TestOutcome, TestResults, catalog};
use countersign_source::Pairing;

use crate::failures::reason;
use crate::locate::TestFinding;
use crate::successors::{Index, pair};
use crate::suite::Suite;

pub(crate) struct Comparison<'a> {
    pub(crate) base: &'a Suite,
    pub(crate) head: &'a Suite,
    /// `None` if the change leaves the tests alone.
    pub(crate) originals: Option<&'a Suite>,
    pub(crate) pairing: &'a Pairing<'a>,
    pub(crate) removed_names: BTreeSet<&'a str>,
    /// A test that fails on the base is then the work to be done.
    pub(crate) is_run: bool,
}

#[derive(Default)]
pub(crate) struct Losses {
    /// About tests as the base has them.
    pub(crate) remarks: Vec<TestFinding>,
    /// The original tests that cannot be compiled or loaded with the new code.
    pub(crate) broken: Vec<TestId>,
    /// The candidate's tests that none of the base's became.
    pub(crate) new: Vec<TestId>,
}

impl Comparison<'_> {
    /// The results that know `id`. The originals know the tests that the base could not load.
    fn knowing(&self, id: &TestId) -> &TestResults {
        match self.originals {
            Some(originals) if self.base.could_not_load(id) => &originals.results,
            _ => &self.base.results,
        }
    }

    /// Whether the original test cannot even run, as something that it uses is gone.
    fn is_broken(&self, originals: &Suite, id: &TestId) -> bool {
        let message = originals.results.tests.get(id).map_or("", |result| &result.message);
        let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
        let misses = catalog::reports_missing_name(message)
            && words.any(|word| self.removed_names.contains(word));
        originals.could_not_load(id) || misses
    }

    /// The tests that the base could not load, and that have now run on neither side.
    fn never_run(&self, known: &BTreeSet<&TestId>) -> Vec<TestFinding> {
        let (base, head) = (self.base, &self.head.results);
        let remark = |level, rule, test: &TestId, what| TestFinding {
            level,
            rule,
            test: test.clone(),
            message: format!("`{test}` could not be loaded on the base, and {what}"),
        };
        // If only a mark can skip a test, the originals have those marks.
        let skipped =
            head.with(TestOutcome::Skipped).chain(head.with(TestOutcome::ExpectedFailure));
        let skipped = skipped.filter(|id| {
            head.may_skip_unmarked_tests()
                && base.results.is_readable()
                && base.could_not_load(id)
                && !known.contains(id)
        });
        let live: BTreeSet<&str> = head
            .tests
            .iter()
            .filter(|(_, test)| test.outcome.counts())
            .map(|(id, _)| id)
            .chain(known.iter().copied())
            .map(|id| id.scope.as_str())
            .collect();
        let is_broken = |id: &TestId| self.originals.is_some_and(|originals| originals.fails(id));
        let empty = base
            .failing()
            .filter(|id| id.name.is_empty() && !live.contains(id.scope.as_str()) && !is_broken(id));
        let level = if self.is_run { Level::Fail } else { Level::Flag };
        let empty =
            empty.map(|id| remark(level, Rule::TestRemoved, id, "none of its tests runs now"));
        skipped
            .map(|id| remark(Level::Flag, Rule::TestSkipped, id, "is skipped now"))
            .chain(empty)
            .collect()
    }

    pub(crate) fn losses(&self) -> Losses {
        let (base, head) = (self.base, &self.head.results);
        let known =
            self.originals.into_iter().chain([base]).flat_map(|suite| suite.results.tests.keys());
        let known: BTreeSet<&TestId> = known
            .filter(|id| !id.name.is_empty() && self.knowing(id).outcome(id).counts())
            .collect();
        let is_new = |id: &&TestId| !known.contains(id) && !base.results.tests.contains_key(id);
        let ran =
            head.tests.iter().filter(|(id, result)| result.outcome.counts() && !id.name.is_empty());
        let mut losses = Losses {
            new: ran.map(|(id, _)| id).filter(is_new).cloned().collect(),
            ..Losses::default()
        };
        let lost = known.iter().filter(|id| head.outcome(id) == TestOutcome::NotRun);
        let lost: Vec<_> = lost.map(|id| (*id, self.knowing(id))).collect();
        let successors = pair(&lost, &mut losses.new, head, self.pairing, self.originals.is_none());
        // Their runners call these passed, although they are now expected to fail.
        let inverted =
            self.pairing.kept().filter(|(old, new)| new.is_inverted() && !old.is_inverted());
        let inverted = Index::of(inverted.map(|(_, new)| new).enumerate());
        losses.remarks.extend(self.never_run(&known));

        for id in known {
            let successor = successors.get(id);
            let outcome = head.outcome(successor.unwrap_or(id));
            let is_kept =
                (successor.is_some() || outcome.counts()) && inverted.find(head, id).is_none();
            let is_broken = self.originals.is_some_and(|originals| self.is_broken(originals, id));
            let original = self.originals.filter(|originals| originals.fails(id) && !is_broken);
            let why = original.map(|originals| reason(&originals.results, id));
            // The test that was to be mended cannot be lost among others that no longer compile.
            let may_go = outcome == TestOutcome::NotRun && !(self.is_run && base.fails(id));
            if is_broken && (is_kept || may_go) {
                losses.broken.push(id.clone());
            } else if !is_kept {
                losses.remarks.push(self.lost(id, outcome, why));
            } else if outcome != TestOutcome::Failed {
                losses.remarks.extend(self.edited(id, successor, why));
            }
        }
        losses
    }

    fn was_failing(&self, id: &TestId) -> bool {
        self.base.fails(id) || self.base.could_not_load(id)
    }

    fn original_passes(&self, id: &TestId) -> bool {
        self.originals.is_some_and(|originals| originals.results.outcome(id) == TestOutcome::Passed)
    }

    /// For a test that passes now. `why` is why its original fails on the new code, if it does.
    fn edited(
        &self,
        id: &TestId,
        successor: Option<&TestId>,
        why: Option<String>,
    ) -> Option<TestFinding> {
        let renamed = successor.filter(|new| new.name != id.name);
        let name = renamed.map_or(format!("`{id}`"), |new| format!("`{id}`, now `{new}`,"));
        let (level, rule, message) = match why {
            Some(why) if self.is_run && self.was_failing(id) => {
                let what = "failed on the base, and as it was written there it still fails";
                (Level::Fail, Rule::OriginalFails, format!("{name} {what}{why}"))
            }
            Some(why) => {
                let what = "passes now, but as the base has it, it fails on the new code";
                (Level::Flag, Rule::ExpectationChanged, format!("{name} {what}{why}"))
            }
            None if self.base.fails(id) && !self.original_passes(id) => {
                let message =
                    format!("`{id}` failed on the base, and `{}` runs in its place", renamed?);
                (Level::Flag, Rule::ExpectationChanged, message)
            }
            None => return None,
        };
        Some(TestFinding { level, rule, test: id.clone(), message })
    }

    /// The same for a test that can no longer fail.
    fn lost(&self, id: &TestId, outcome: TestOutcome, why: Option<String>) -> TestFinding {
        let (rule, what) = match outcome {
            TestOutcome::NotRun if self.head.results.tests.contains_key(id) => {
                (Rule::TestRemoved, "is collected, but no longer runs")
            }
            TestOutcome::NotRun => (Rule::TestRemoved, "no longer runs"),
            TestOutcome::Skipped => (Rule::TestSkipped, "is now skipped"),
            _ => (Rule::TestSkipped, "is now expected to fail"),
        };
        let (level, and) = match why {
            Some(why) => (Level::Fail, format!(", and the original fails on the new code{why}")),
            None if self.was_failing(id) && !self.original_passes(id) => {
                let level = if self.is_run { Level::Fail } else { Level::Flag };
                (level, ", and it failed on the base".to_owned())
            }
            None => (Level::Flag, String::new()),
        };
        TestFinding { level, rule, test: id.clone(), message: format!("`{id}` {what}{and}") }
    }

    /// The one finding for originals that fail with no test to say why. `edited` is the first
    /// file of the tests' that the change touches.
    pub(crate) fn broken(&self, losses: &Losses, edited: &str, log: &str) -> Option<Finding> {
        let (base, originals) = (self.base, self.originals?);
        let unloadable: Vec<&TestId> =
            originals.failing().filter(|id| id.name.is_empty() && !self.head.fails(id)).collect();
        let fails_otherwise = originals.fails_otherwise && !self.head.fails_otherwise;
        if losses.broken.is_empty() && unloadable.is_empty() && !fails_otherwise {
            return None;
        }
        // A command that only said that there are no tests yet is no test that failed.
        let had_tests = base.results.is_readable()
            || !self.head.results.is_readable()
            || !self.pairing.old.is_empty();
        let was_so = (fails_otherwise && base.fails_otherwise && had_tests)
            || unloadable.iter().any(|id| base.fails(id));
        let (level, rule, message) = match self.head.results.is_readable() {
            _ if self.is_run && was_so => (
                Level::Fail,
                Rule::OriginalFails,
                "the tests failed on the base, and as they were written there they still fail",
            ),
            true => (
                Level::Flag,
                Rule::OriginalsBroken,
                "the original tests no longer compile or load with the new code",
            ),
            false => (
                Level::Flag,
                Rule::ExpectationChanged,
                "the command passes now, but with the base's tests it fails on the new code",
            ),
        };
        let first = unloadable.first().copied().or(losses.broken.first());
        let why = first.map(|id| reason(&originals.results, id)).filter(|why| !why.is_empty());
        let tests = match losses.broken.as_slice() {
            [] => String::new(),
            tests => format!(" ({})", list(tests, 5)),
        };
        let message = format!("{message}{tests}{}", why.unwrap_or_else(|| format!("\n{log}")));
        Some(Finding::new(level, rule, edited, 1, message.trim_end()).about(&losses.broken))
    }
}
