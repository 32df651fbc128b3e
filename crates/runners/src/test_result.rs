//! One test's identity and result. Both are stored in ledgers.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A reader keeps this much of a test's message.
pub(crate) const MAX_MESSAGE_BYTES: usize = 2000;
/// How the name of a documentation example is marked.
pub(crate) const DOCTEST_MARK: &str = "(doctest)";

/// What became of a test. If one test has two outcomes, the later variant stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestOutcome {
    /// The test was collected, and has no result.
    #[default]
    NotRun,
    Skipped,
    ExpectedFailure,
    Passed,
    Failed,
}

impl TestOutcome {
    /// Whether the test ran, and could have failed.
    pub fn counts(self) -> bool {
        self >= Self::Passed
    }
}

/// The name of a test, which is the same in every copy and on both sides of a change.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct TestId {
    /// The test's file, package or target, from the artifact root. In JUnit it is its class.
    pub scope: String,
    /// Its groups and its own name, with `::` between them, and then perhaps its case. Empty
    /// for the scope as a whole, which can fail to load.
    pub name: String,
}

impl TestId {
    pub fn new(scope: impl Into<String>, name: impl Into<String>) -> Self {
        // Where it is stored, the first tab ends the scope.
        Self { scope: scope.into().replace('\t', " "), name: name.into() }
    }

    /// Whether the test is an example in documentation, and so is no function in the source.
    pub fn is_doctest(&self) -> bool {
        self.name.contains(DOCTEST_MARK)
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

/// What a runner has reported about one test.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestResult {
    pub outcome: TestOutcome,
    /// The name of the function that it is a case of, with its groups, where that is not its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// Where the runner says that it is written, from the artifact root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Why it failed, or why it was skipped.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Its program and arguments, if the build's files choose those for each test.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
}

impl From<TestOutcome> for TestResult {
    fn from(outcome: TestOutcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}
