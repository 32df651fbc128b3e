//! The verbose output of a Go test binary.

use std::collections::BTreeMap;

use countersign_core::text::shorten;

use super::{TestId, TestOutcome, TestResult, TestResults};

pub(super) fn read(scope: &str, output: &str) -> TestResults {
    let mut results = TestResults::default();
    let mut said: BTreeMap<&str, String> = BTreeMap::new();
    let (mut current, mut has_ended) = ("", false);
    // With `go test -json`, a control character starts each line of the runner's own.
    for line in output.lines().map(|line| line.trim_start_matches('\u{16}')) {
        let after =
            |mark| line.split_once(mark).and_then(|(_, rest)| rest.split_whitespace().next());
        let outcomes = [
            ("--- PASS: ", TestOutcome::Passed),
            ("--- FAIL: ", TestOutcome::Failed),
            ("--- SKIP: ", TestOutcome::Skipped),
            ("=== RUN ", TestOutcome::NotRun),
        ];
        if let Some((name, outcome)) =
            outcomes.into_iter().find_map(|(mark, outcome)| Some((after(mark)?, outcome)))
        {
            let function = name.split_once('/').map(|(function, _)| function.to_owned());
            let printed = said.get(name).map_or("", |text| text.trim());
            let message = match outcome {
                TestOutcome::Failed => shorten(printed, 2000),
                // The reason is the last that it logged, after the file and the line.
                TestOutcome::Skipped => {
                    let last = printed.lines().last().unwrap_or_default();
                    shorten(last.split_once(": ").map_or("", |(_, reason)| reason), 2000)
                }
                _ => String::new(),
            };
            results
                .add(TestId::new(scope, name), TestResult { function, message, ..outcome.into() });
            current = name;
        } else if let Some(name) =
            ["=== NAME ", "=== CONT ", "=== PAUSE "].into_iter().find_map(after)
        {
            current = name;
        } else if line.ends_with("PASS") || line == "FAIL" {
            has_ended = true;
        } else {
            *said.entry(current).or_default() += &format!("{}\n", line.trim());
        }
    }
    // A test fails whenever one of its subtests does. That is the subtest's failure, not its own.
    let failed: Vec<TestId> = results.with(TestOutcome::Failed).cloned().collect();
    let parents =
        failed.iter().filter_map(|id| Some(TestId::new(scope, id.name.rsplit_once('/')?.0)));
    let is_silent =
        |parent: &TestId| said.get(parent.name.as_str()).is_none_or(|text| text.trim().is_empty());
    for parent in parents.filter(is_silent) {
        results.tests.entry(parent).and_modify(|result| result.outcome = TestOutcome::Passed);
    }
    let has_begun = !results.tests.is_empty();
    if !has_ended || (has_begun && results.with(TestOutcome::NotRun).next().is_some()) {
        results.unfinished.push(format!("the Go package ./{scope}"));
    }
    results
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtests_have_results_of_their_own() {
        let output = "=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:5: no\n=== RUN   TestA/y\n\
            --- FAIL: TestA (0.00s)\n    --- FAIL: TestA/x (0.00s)\n    --- SKIP: TestA/y (0.00s)\n\
            \u{16}=== RUN   TestB\nnoise--- PASS: TestB (0.00s)\nFAIL\n";
        let results = read("p", output);
        assert_eq!(
            results.listed(),
            ["p::TestA=Passed", "p::TestA/x=Failed", "p::TestA/y=Skipped", "p::TestB=Passed"]
        );
        assert_eq!(results.tests[&TestId::new("p", "TestA/x")].message, "a_test.go:5: no");
        assert_eq!(read("p", "").listed(), ["unfinished the Go package ./p"]);
    }
}
