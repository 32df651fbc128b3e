//! Per-test results, from whichever runner.

mod events;
#[cfg(test)]
mod fuzz;
mod gotest;
mod jest;
mod junit;
mod libtest;
mod prove;
mod read;
mod report_text;
mod tap;
mod tap_lines;
mod written;

pub(crate) use report_text::regex;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use countersign_core::finding::{Tally, TestChange};
use serde::{Deserialize, Serialize};

pub(crate) use read::Reader;
pub(crate) use written::REPORT_PATTERNS;

const MAX_CHANGES: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Runner {
    Pytest,
    Unittest,
    Cargo,
    Nextest,
    Go,
    Node,
    Jest,
    Vitest,
    Junit,
    Tap,
}

/// Of two outcomes of one test, the greater stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// It was collected, and has no result.
    #[default]
    NotRun,
    Skipped,
    ExpectedFailure,
    Passed,
    Failed,
}

impl Outcome {
    /// Whether the test ran, and could have failed.
    pub(crate) fn counts(self) -> bool {
        self >= Self::Passed
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub(crate) struct TestId {
    /// From the artifact root: its file, Go package or Cargo target. Or its JUnit class.
    pub(crate) scope: String,
    /// Its groups and its own name, with `::` between them, and then perhaps its case. Empty
    /// for the scope as a whole, which can fail to load.
    pub(crate) name: String,
}

impl TestId {
    pub(crate) fn new(scope: impl Into<String>, name: impl Into<String>) -> Self {
        // Where it is stored, the first tab ends the scope.
        Self { scope: scope.into().replace('\t', " "), name: name.into() }
    }
}

impl From<TestId> for String {
    fn from(id: TestId) -> Self {
        format!("{}\t{}", id.scope, id.name)
    }
}

impl From<String> for TestId {
    fn from(text: String) -> Self {
        let (scope, name) = text.split_once('\t').unwrap_or((&text, ""));
        Self::new(scope, name)
    }
}

impl fmt::Display for TestId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joint = if self.scope.is_empty() || self.name.is_empty() { "" } else { "::" };
        write!(out, "{}{joint}{}", self.scope, self.name)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TestResult {
    pub(crate) outcome: Outcome,
    /// The name of the function that it is a case of, with its groups, where that is not its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) function: Option<String>,
    /// Where the runner says that it is written, from the artifact root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) line: Option<u32>,
    /// Why it failed, or why it was skipped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(crate) message: String,
}

impl From<Outcome> for TestResult {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Results {
    pub(crate) runners: BTreeSet<Runner>,
    pub(crate) tests: BTreeMap<TestId, TestResult>,
    /// The reports that began and did not end.
    pub(crate) unfinished: Vec<String>,
    /// The reports that could not be read, each with the reason.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unreadable: Vec<String>,
}

impl Results {
    pub(crate) fn add(&mut self, id: TestId, result: TestResult) {
        let known = self.tests.entry(id).or_default();
        if result.outcome >= known.outcome && known.outcome != Outcome::Failed {
            *known = result;
        }
    }

    /// For a runner in which two tests can have one name.
    pub(crate) fn add_distinct(&mut self, id: TestId, mut result: TestResult) {
        if !self.tests.contains_key(&id) {
            return self.add(id, result);
        }
        let numbered = |number: usize| TestId::new(&id.scope, format!("{} #{number}", id.name));
        // By halving, as thousands can share a name.
        let (mut taken, mut free) = (1, self.tests.len() + 1);
        while free - taken > 1 {
            let middle = taken.midpoint(free);
            if self.tests.contains_key(&numbered(middle)) { taken = middle } else { free = middle }
        }
        result.function = result.function.or(Some(id.name.clone()));
        self.add(numbered(free), result);
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.runners.extend(other.runners);
        self.unfinished.extend(other.unfinished);
        self.unreadable.extend(other.unreadable);
        other.tests.into_iter().for_each(|(id, result)| self.add(id, result));
    }

    pub(crate) fn outcome(&self, id: &TestId) -> Outcome {
        self.tests.get(id).map_or(Outcome::NotRun, |result| result.outcome)
    }

    pub(crate) fn with(&self, outcome: Outcome) -> impl Iterator<Item = &TestId> {
        self.tests.iter().filter(move |(_, result)| result.outcome == outcome).map(|(id, _)| id)
    }

    pub(crate) fn has_failures(&self) -> bool {
        self.with(Outcome::Failed).next().is_some()
    }

    /// The function of which `id` is a case.
    pub(crate) fn function<'a>(&'a self, id: &'a TestId) -> &'a str {
        self.tests.get(id).and_then(|result| result.function.as_deref()).unwrap_or(&id.name)
    }

    /// That function's own name, without its groups.
    pub(crate) fn leaf<'a>(&'a self, id: &'a TestId) -> &'a str {
        self.function(id).rsplit("::").next().unwrap_or_default()
    }

    pub(crate) fn is_readable(&self) -> bool {
        !self.runners.is_empty()
    }

    /// Whether its runners can be told to run some tests only, and to go on after a failure.
    pub(crate) fn is_steerable(&self) -> bool {
        self.is_readable() && self.runners.iter().all(|runner| *runner < Runner::Junit)
    }

    /// The first few tests whose outcome is not as in `base`, and the number of the rest.
    pub(crate) fn changes_from(&self, base: &Self) -> (Vec<TestChange>, usize) {
        let ids: BTreeSet<&TestId> = self.tests.keys().chain(base.tests.keys()).collect();
        let sides = ids
            .into_iter()
            .map(|id| (id, [base, self].map(|side| side.tests.get(id).map(|it| it.outcome))));
        let mut changed: Vec<_> = sides.filter(|(_, [before, now])| before != now).collect();
        changed.sort_by_key(|(_, [before, now])| (*now == Some(Outcome::Passed), before.is_none()));
        let shown = changed.iter().take(MAX_CHANGES).map(|(id, sides)| {
            let [base, head] = sides.map(|side| side.as_ref().map(countersign_core::text::name));
            TestChange { test: id.to_string(), base, head }
        });
        (shown.collect(), changed.len().saturating_sub(MAX_CHANGES))
    }

    pub(crate) fn tally(&self) -> Tally {
        let count = |outcome| self.with(outcome).count();
        Tally {
            runners: self.runners.iter().map(countersign_core::text::name).collect(),
            passed: count(Outcome::Passed),
            failed: count(Outcome::Failed),
            skipped: count(Outcome::Skipped) + count(Outcome::ExpectedFailure),
        }
    }
}

#[cfg(test)]
impl Results {
    /// Each test as `ID=OUTCOME`, and then each unfinished report.
    pub(crate) fn listed(&self) -> Vec<String> {
        let tests = self.tests.iter().map(|(id, result)| format!("{id}={:?}", result.outcome));
        tests.chain(self.unfinished.iter().map(|what| format!("unfinished {what}"))).collect()
    }
}
