//! The JSON report of Jest, which Vitest writes too.

use countersign_core::text::shorten;
use serde::Deserialize;

use super::text::without_colour;
use crate::paths::CopyPaths;
use crate::results::TestResults;
use crate::test_result::{MAX_MESSAGE_BYTES, TestId, TestOutcome, TestResult};

/// Vitest reports a timeout by the stack of a placeholder error, which has none of its message.
const VITEST_TIMEOUT: &str = "Error: STACK_TRACE_ERROR";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    location: Option<JestLocation>,
    /// Whether the test is marked with `test.failing`.
    #[serde(default)]
    failing: bool,
}

#[derive(Deserialize)]
struct JestLocation {
    line: u32,
}

impl JestTest {
    fn name(&self) -> String {
        let groups = self.ancestor_titles.iter().filter(|title| !title.is_empty());
        groups.chain([&self.title]).map(String::as_str).collect::<Vec<_>>().join("::")
    }

    fn outcome(&self) -> TestOutcome {
        match self.status.as_str() {
            "passed" if self.failing => TestOutcome::ExpectedFailure,
            "passed" => TestOutcome::Passed,
            "failed" => TestOutcome::Failed,
            _ => TestOutcome::Skipped,
        }
    }
}

/// Reads a report. `None` if the text is not one.
pub(crate) fn parse(text: &str, paths: &CopyPaths) -> Option<TestResults> {
    let report: JestReport = match serde_json::from_str(text) {
        Ok(report) => report,
        Err(error) => {
            tracing::debug!(kind = ?error.classify(), line = error.line(), "no report of Jest's");
            return None;
        }
    };
    let mut results = TestResults::default();
    for file in report.test_results {
        let scope = paths.relative(&file.name);
        let result = |outcome, line, message: &str| TestResult {
            outcome,
            function: None,
            file: Some(scope.clone().into()),
            line,
            message: shorten(&without_colour(message), MAX_MESSAGE_BYTES),
            command: Vec::new(),
        };
        let has_failed_test = file.assertion_results.iter().any(|test| test.status == "failed");
        if file.status == "failed" && !has_failed_test {
            let failure = result(TestOutcome::Failed, None, &file.message.unwrap_or_default());
            results.add(TestId::new(&scope, ""), failure);
        }
        for test in file.assertion_results {
            let line = test.location.as_ref().map(|location| location.line);
            let message = test.failure_messages.as_deref().unwrap_or_default().join("\n");
            let message = message.replace(VITEST_TIMEOUT, "Error: the test or a hook timed out");
            let id = TestId::new(&scope, test.name());
            results.add_distinct(id, result(test.outcome(), line, &message));
        }
    }
    Some(results)
}
