//! The verbose output of a Go test binary.

use std::collections::BTreeMap;

use countersign_core::text::{excerpt, shorten};

use crate::results::TestResults;
use crate::test_result::{MAX_MESSAGE_BYTES, TestId, TestOutcome, TestResult};

/// What comes before a test's name on a line that gives its outcome.
const OUTCOME_MARKS: [(&str, TestOutcome); 4] = [
    ("--- PASS: ", TestOutcome::Passed),
    ("--- FAIL: ", TestOutcome::Failed),
    ("--- SKIP: ", TestOutcome::Skipped),
    ("=== RUN ", TestOutcome::NotRun),
];
/// What comes before a test's name on a line that says whose output follows.
const SWITCH_MARKS: [&str; 3] = ["=== NAME ", "=== CONT ", "=== PAUSE "];

/// Reads what the test binary of the package `scope` has printed.
pub(crate) fn parse(scope: &str, output: &str) -> TestResults {
    let mut results = TestResults::default();
    let mut printed: BTreeMap<&str, String> = BTreeMap::new();
    let mut current = "";
    let mut has_ended = false;
    // With `go test -json`, a control character starts each line of the runner's own.
    for line in output.lines().map(|line| line.trim_start_matches('\u{16}')) {
        let reported = OUTCOME_MARKS
            .iter()
            .find_map(|(mark, outcome)| Some((name_after(mark, line)?, *outcome)));
        if let Some((name, outcome)) = reported {
            let function = name.split_once('/').map(|(function, _)| function.to_owned());
            let message = message(outcome, printed.get(name).map_or("", |text| text.trim()));
            results
                .add(TestId::new(scope, name), TestResult { function, message, ..outcome.into() });
            current = name;
        } else if let Some(name) = SWITCH_MARKS.iter().find_map(|mark| name_after(mark, line)) {
            current = name;
        } else if line.ends_with("PASS") || line == "FAIL" {
            has_ended = true;
        } else {
            // A panic is printed after the result of the test that it has ended.
            if line.starts_with("panic: ")
                && let Some(test) = results.tests.get_mut(&TestId::new(scope, current))
                && test.outcome == TestOutcome::Failed
            {
                test.message = shorten(line, MAX_MESSAGE_BYTES);
            }
            *printed.entry(current).or_default() += &format!("{}\n", line.trim());
        }
    }
    pass_silent_parents(&mut results, &printed);
    if !has_ended || results.with(TestOutcome::NotRun).next().is_some() {
        results.unfinished.push(format!("the Go package ./{scope}"));
    }
    results
}

fn name_after<'a>(mark: &str, line: &'a str) -> Option<&'a str> {
    line.split_once(mark)?.1.split_whitespace().next()
}

/// Why a test has failed or was skipped, from what it has printed.
fn message(outcome: TestOutcome, printed: &str) -> String {
    let message = match outcome {
        // The cause is the last that it logged, so that must not be cut off.
        TestOutcome::Failed => return excerpt(printed, MAX_MESSAGE_BYTES),
        // The reason is the last that it logged, after the file and the line.
        TestOutcome::Skipped => {
            let last_line = printed.lines().last().unwrap_or_default();
            last_line.split_once(": ").map_or("", |(_, reason)| reason)
        }
        _ => "",
    };
    shorten(message, MAX_MESSAGE_BYTES)
}

/// Go fails a test whenever one of its subtests fails. Unless the test has logged something
/// itself, that is only the subtest's failure.
fn pass_silent_parents(results: &mut TestResults, printed: &BTreeMap<&str, String>) {
    let failed: Vec<TestId> = results.with(TestOutcome::Failed).cloned().collect();
    for id in failed {
        let Some((parent, _)) = id.name.rsplit_once('/') else { continue };
        let is_silent = printed.get(parent).is_none_or(|text| text.trim().is_empty());
        if is_silent && let Some(result) = results.tests.get_mut(&TestId::new(&id.scope, parent)) {
            result.outcome = TestOutcome::Passed;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtests_have_results_of_their_own() {
        let output = "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:5: no\n=== RUN   TestA/y\n\
            --- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x (0.00s)\n    --- SKIP: TestA/y (0.00s)\n\
            \u{16}=== RUN   TestB\nnoise--- PASS: TestB (0.00s)\nFAIL\n";
        let results = parse("p", output);
        assert_eq!(
            results.listed(),
            ["p::TestA=Passed", "p::TestA/x=Failed", "p::TestA/y=Skipped", "p::TestB=Passed"]
        );
        assert_eq!(results.tests[&TestId::new("p", "TestA/x")].message, "a_test.go:5: no");
        assert_eq!(parse("p", "").listed(), ["unfinished the Go package ./p"]);
    }

    #[test]
    fn a_panic_is_the_message_of_the_test_that_it_has_ended() {
        let output = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\npanic: no prices\n\ngoroutine 7:\n";
        assert_eq!(
            parse("p", output).tests[&TestId::new("p", "TestA")].message,
            "panic: no prices"
        );
    }
}
