//! What Perl's `prove` prints for each file, in place of the file's TAP.

use std::sync::LazyLock;

use regex::Regex;

use super::report_text::regex;
use super::{Runner, TestId, TestOutcome, TestResult, TestResults};

/// The files that passed or were skipped whole. A failing file does not say which of its tests
/// failed, so a run with one has no results here, and is judged by its exit code.
pub(super) fn read(log: &str) -> Option<TestResults> {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^(?:\[[0-9:]+\] )?([^ \n]+) \.\.+ (?:ok|skipped: (.*))"));
    if !log.contains("\nResult: ") || log.contains("\nResult: FAIL") {
        return None;
    }
    let mut results = TestResults {
        runners: [Runner(&crate::runners::tap::Tap)].into(),
        ..TestResults::default()
    };
    for found in FILE.captures_iter(log) {
        let result = match found.get(2) {
            Some(reason) => {
                TestResult { message: reason.as_str().into(), ..TestOutcome::Skipped.into() }
            }
            None => TestOutcome::Passed.into(),
        };
        results.add_distinct(TestId::new("", &found[1]), result);
    }
    (!results.tests.is_empty()).then_some(results)
}
