//! The JSON report of Jest, which Vitest writes too.

use countersign_core::text::shorten;
use serde::Deserialize;

use super::{Reader, TestId, TestOutcome, TestResult, TestResults};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<Suite>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
    location: Option<Location>,
    /// It is marked with `test.failing`.
    #[serde(default)]
    failing: bool,
}

#[derive(Deserialize)]
struct Location {
    line: u32,
}

pub(super) fn read(reader: &Reader, text: &str) -> Option<TestResults> {
    let mut results = TestResults::default();
    for suite in serde_json::from_str::<Report>(text).ok()?.test_results {
        let scope = reader.relative(&suite.name);
        let result = |outcome, line, message: &str| {
            let (file, message) = (Some(scope.clone().into()), shorten(message, 2000));
            TestResult { outcome, function: None, file, line, message }
        };
        if suite.status == "failed"
            && suite.assertion_results.iter().all(|case| case.status != "failed")
        {
            let failure = result(TestOutcome::Failed, None, &suite.message.unwrap_or_default());
            results.add(TestId::new(&scope, ""), failure);
        }
        for case in suite.assertion_results {
            let outcome = match case.status.as_str() {
                "passed" if case.failing => TestOutcome::ExpectedFailure,
                "passed" => TestOutcome::Passed,
                "failed" => TestOutcome::Failed,
                _ => TestOutcome::Skipped,
            };
            let names =
                case.ancestor_titles.iter().filter(|title| !title.is_empty()).chain([&case.title]);
            let id = TestId::new(&scope, names.map(String::as_str).collect::<Vec<_>>().join("::"));
            let message = case.failure_messages.unwrap_or_default().join("\n");
            results.add_distinct(id, result(outcome, case.location.map(|at| at.line), &message));
        }
    }
    Some(results)
}
