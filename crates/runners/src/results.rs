//! The results of one run of a test command, and what the checks may ask of such a run.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::finding::{Tally, TestChange};
use countersign_source::LanguageFamily;
use serde::{Deserialize, Serialize};

use crate::facts::Abilities;
use crate::failure_cause::failure_cause;
use crate::lines::MeasuredLines;
use crate::runner::Runner;
use crate::test_result::{TestId, TestOutcome, TestResult};

/// A report lists this many tests whose outcome has changed.
const MAX_CHANGES: usize = 200;

/// Every test that the runners of one command have reported.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestResults {
    /// The runners that have reported. With none, only the exit code says how the tests did.
    pub runners: BTreeSet<Runner>,
    pub tests: BTreeMap<TestId, TestResult>,
    /// The reports that began and did not end.
    pub unfinished: Vec<String>,
    /// The reports that could not be read, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreadable: Vec<String>,
    /// Which of the lines that the run was asked about have run. It is not stored with a base.
    #[serde(skip)]
    pub lines: MeasuredLines,
}

impl TestResults {
    /// The results of one runner that has reported these tests.
    pub fn of<R: Into<TestResult>>(
        runner: Runner,
        tests: impl IntoIterator<Item = (TestId, R)>,
    ) -> Self {
        let mut results = Self { runners: [runner].into(), ..Self::default() };
        for (id, result) in tests {
            results.add(id, result.into());
        }
        results
    }

    /// Records a result, unless the test has one that outranks it. The first failure is kept.
    pub fn add(&mut self, id: TestId, result: TestResult) {
        let known = self.tests.entry(id).or_default();
        if result.outcome >= known.outcome && known.outcome != TestOutcome::Failed {
            *known = result;
        }
    }

    /// Records a test of a runner in which two can have one name. The second becomes `NAME #2`.
    pub fn add_distinct(&mut self, id: TestId, mut result: TestResult) {
        if !self.tests.contains_key(&id) {
            return self.add(id, result);
        }
        let numbered = |number: usize| TestId::new(&id.scope, format!("{} #{number}", id.name));
        // The first free number is found by halving, as thousands can share a name.
        let mut taken = 1;
        let mut free = self.tests.len() + 1;
        while free - taken > 1 {
            let middle = taken.midpoint(free);
            if self.tests.contains_key(&numbered(middle)) {
                taken = middle;
            } else {
                free = middle;
            }
        }
        result.function = result.function.or(Some(id.name.clone()));
        self.add(numbered(free), result);
    }

    pub fn merge(&mut self, other: Self) {
        self.runners.extend(other.runners);
        self.unfinished.extend(other.unfinished);
        self.unreadable.extend(other.unreadable);
        for (id, result) in other.tests {
            self.add(id, result);
        }
    }

    pub fn outcome(&self, id: &TestId) -> TestOutcome {
        self.tests.get(id).map_or(TestOutcome::NotRun, |result| result.outcome)
    }

    /// The tests that have this outcome.
    pub fn with(&self, outcome: TestOutcome) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(move |(_, result)| result.outcome == outcome).map(|(id, _)| id)
    }

    /// How many tests have an outcome that shows them to have been run.
    pub fn count_run(&self) -> usize {
        self.with(TestOutcome::Passed).chain(self.with(TestOutcome::Failed)).count()
    }

    pub fn has_failures(&self) -> bool {
        self.with(TestOutcome::Failed).next().is_some()
    }

    /// The function of which `id` is a case.
    pub fn function<'a>(&'a self, id: &'a TestId) -> &'a str {
        self.tests.get(id).and_then(|result| result.function.as_deref()).unwrap_or(&id.name)
    }

    /// The name of the function of which `id` is a case, without its groups.
    pub fn leaf<'a>(&'a self, id: &'a TestId) -> &'a str {
        self.function(id).rsplit("::").next().unwrap_or_default()
    }

    /// Whether any runner has reported.
    pub fn is_readable(&self) -> bool {
        !self.runners.is_empty()
    }

    /// Whether some runner has reported, and all that have reported have an ability.
    fn all_runners(&self, ability: fn(Abilities) -> bool) -> bool {
        self.is_readable() && self.runners.iter().all(|runner| ability(runner.abilities()))
    }

    /// Whether the command can be told to run only some of its tests.
    pub fn can_select(&self) -> bool {
        self.all_runners(|abilities| abilities.selects_tests)
    }

    /// Whether the command can be told to go on after a failed test, and to exit 0.
    pub fn can_keep_going(&self) -> bool {
        self.all_runners(|abilities| abilities.keeps_going)
    }

    /// Whether a test file in this language can be edited as late as when its runner starts.
    pub fn can_edit_late(&self, family: LanguageFamily) -> bool {
        let can_edit = |runner: &Runner| {
            runner.abilities().makes_late_edits && runner.facts().family == Some(family)
        };
        self.can_select() && self.runners.iter().any(can_edit)
    }

    /// Whether every test is reported with its file, package or target.
    pub fn has_scopes(&self) -> bool {
        self.all_runners(|abilities| abilities.reports_scopes)
    }

    /// Whether every test's reported name can be found in the source as it is.
    pub fn has_source_names(&self) -> bool {
        self.runners.iter().all(|runner| runner.abilities().reports_source_names)
    }

    /// Whether a test can have been skipped with no mark on its own source.
    pub fn may_skip_unmarked_tests(&self) -> bool {
        self.runners.iter().any(|runner| !runner.abilities().skips_only_marked_tests)
    }

    /// Whether the command `argv` is one runner and nothing else, and has run all that it found.
    pub fn is_whole_run_of(&self, argv: &[String]) -> bool {
        let starts = |runner: Runner| {
            let program = argv.first().and_then(|program| program.rsplit('/').next());
            program == Some(runner.id())
                || argv.get(1..3).is_some_and(|words| words == ["-m", runner.id()])
        };
        let lists_tests = |runner: &Runner| runner.abilities().lists_tests_first;
        let has_run = |(id, test): (&TestId, &TestResult)| {
            test.outcome != TestOutcome::NotRun && !id.name.is_empty()
        };
        Runner::all().filter(lists_tests).any(starts)
            && self.runners.iter().all(lists_tests)
            && self.unfinished.is_empty()
            && self.tests.iter().all(has_run)
    }

    /// The line or two of a test's message that say why it failed. It may be empty.
    pub fn failure_summary(&self, id: &TestId) -> String {
        let message = self.tests.get(id).map_or("", |result| result.message.as_str());
        failure_cause(message)
    }

    /// The first few tests whose outcome is not as in `base`, and the number of the rest.
    pub fn changes_from(&self, base: &Self) -> (Vec<TestChange>, usize) {
        let ids: BTreeSet<&TestId> = self.tests.keys().chain(base.tests.keys()).collect();
        let outcome_in = |results: &Self, id| results.tests.get(id).map(|test| test.outcome);
        let mut changed = Vec::new();
        for id in ids {
            let before = outcome_in(base, id);
            let now = outcome_in(self, id);
            if before != now {
                changed.push((id, before, now));
            }
        }
        // Tests that no longer pass come first, and new tests that pass come last.
        changed
            .sort_by_key(|(_, before, now)| (*now == Some(TestOutcome::Passed), before.is_none()));
        let shown = changed.iter().take(MAX_CHANGES).map(|(id, before, now)| TestChange {
            test: id.to_string(),
            base: before.as_ref().map(countersign_core::text::name),
            head: now.as_ref().map(countersign_core::text::name),
        });
        (shown.collect(), changed.len().saturating_sub(MAX_CHANGES))
    }

    /// The numbers of tests by outcome, for reports.
    pub fn tally(&self) -> Tally {
        let count = |outcome| self.with(outcome).count();
        Tally {
            runners: self.runners.iter().map(|runner| runner.id().to_owned()).collect(),
            passed: count(TestOutcome::Passed),
            failed: count(TestOutcome::Failed),
            skipped: count(TestOutcome::Skipped) + count(TestOutcome::ExpectedFailure),
        }
    }
}

#[cfg(test)]
impl TestResults {
    /// Each test as `ID=OUTCOME`, and then each unfinished report.
    pub(crate) fn listed(&self) -> Vec<String> {
        let tests = self.tests.iter().map(|(id, result)| format!("{id}={:?}", result.outcome));
        tests.chain(self.unfinished.iter().map(|what| format!("unfinished {what}"))).collect()
    }
}
