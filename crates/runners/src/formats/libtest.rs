//! The output of a Rust test binary, which Cargo and nextest both start.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use countersign_core::text::shorten;
use regex::Regex;

use super::binary_run::BinaryRun;
use super::text::regex;
use crate::results::TestResults;
use crate::test_result::{DOCTEST_MARK, MAX_MESSAGE_BYTES, TestId, TestOutcome, TestResult};

/// A test's name, its mode, and the rest of its line. Output that is not captured can come before
/// the name, and between the name and the result.
static TEST_LINE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"test ((?:[^ ]+ - .*\(line [0-9]+\))|[^ ]+)( - [a-z ]+)? \.\.\. (.*)"));

/// Reads one run of a test binary, which may only have listed its tests.
pub(crate) fn parse_run(run: &BinaryRun) -> TestResults {
    if !run.arguments.starts_with("--list") {
        return parse(&run.scope, &run.output);
    }
    let mut results = TestResults::default();
    // nextest never starts an ignored test, and only its listing shows one.
    if run.arguments.contains("--ignored") {
        for name in run.output.lines().filter_map(|line| line.strip_suffix(": test")) {
            results.add(TestId::new(&run.scope, name), TestOutcome::Skipped.into());
        }
    }
    results
}

/// Reads what a binary prints as it runs the tests of `scope`.
pub(crate) fn parse(scope: &str, output: &str) -> TestResults {
    // Each failed test's output is quoted after the first heading, and their names after the last.
    let (progress, details) = output.split_once("\nfailures:\n").unwrap_or((output, ""));
    let progress = progress.split("\nsuccesses:\n").next().unwrap_or_default();
    let failed_names = details.rsplit("\nfailures:\n").next().unwrap_or_default();
    let failed_names: BTreeSet<&str> = failed_names.lines().map(str::trim).collect();
    let captured = details.rsplit("\n---- ").filter_map(|part| part.split_once(" stdout ----"));
    let captured: BTreeMap<&str, &str> = captured.collect();
    let uncaptured_message = LazyCell::new(|| failure_message(progress));
    let has_ended = output.lines().any(|line| line.starts_with("test result: "));

    let mut tests = Vec::new();
    for line in TEST_LINE.captures_iter(progress) {
        let name = &line[1];
        let status = &line[3];
        let (id, mut result) = identify(scope, name);
        if status == "FAILED" || failed_names.contains(name) {
            result.outcome = TestOutcome::Failed;
            result.message = match captured.get(name) {
                Some(printed) => failure_message(printed),
                None => uncaptured_message.clone(),
            };
        } else if let Some(reason) = skip_reason(line.get(2).map(|mode| mode.as_str()), status) {
            result.outcome = TestOutcome::Skipped;
            result.message = reason.to_owned();
        } else if status == "ok" || has_ended {
            result.outcome = TestOutcome::Passed;
        }
        tests.push((id, result));
    }

    // The examples of one item are numbered in the order of their lines, whichever ends first.
    tests.sort_by_key(|(_, result)| result.line);
    let mut results = TestResults::default();
    for (id, result) in tests {
        results.add_distinct(id, result);
    }
    let has_begun =
        output.lines().any(|line| line.starts_with("running ") && line.contains(" test"));
    if has_begun && !has_ended {
        results.unfinished.push(scope.to_owned());
    }
    results
}

/// Why a test has not run, or `None` if it has.
fn skip_reason<'a>(mode: Option<&str>, status: &'a str) -> Option<&'a str> {
    if let Some(reason) = status.strip_prefix("ignored, ") {
        Some(reason)
    } else if mode == Some(" - compile") {
        Some("an example that is only compiled")
    } else if status == "ignored" {
        Some("")
    } else {
        None
    }
}

/// A test's id, and its place if its name has that. A documentation test is named with its line,
/// which any edit above it would change, so the id leaves the line out.
fn identify(scope: &str, name: &str) -> (TestId, TestResult) {
    if let Some((file, rest)) = name.split_once(" - ")
        && let Some((item, line)) =
            rest.strip_suffix(')').and_then(|rest| rest.rsplit_once("(line "))
    {
        let place =
            TestResult { file: Some(file.into()), line: line.parse().ok(), ..Default::default() };
        return (TestId::new(file, format!("{item}{DOCTEST_MARK}")), place);
    }
    (TestId::new(scope, name), TestResult::default())
}

/// The first panic in what a test has printed, or else the start of that.
fn failure_message(printed: &str) -> String {
    let panic = printed.split_once(" panicked at ").map_or(printed, |(_, rest)| rest).trim();
    let end = ["\nnote: ", "\n\n"].iter().filter_map(|end| panic.find(end)).min();
    shorten(&panic[..end.unwrap_or(panic.len())], MAX_MESSAGE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_survive_noise_and_quoted_output() {
        let output = "\nrunning 4 tests\ntest a ... noise\nok\nxtest m::b - should panic ... ok\n\
            test c ... ignored, slow\ntest d ... FAILED\n\nfailures:\n\n---- d stdout ----\n\
            test inner ... ok\nthread 'd' panicked at a.rs:1:1:\nno\n\nfailures:\n    d\n\n\
            test result: FAILED. 2 passed";
        let results = parse("t", output);
        assert_eq!(
            results.listed(),
            ["t::a=Passed", "t::c=Skipped", "t::d=Failed", "t::m::b=Passed"]
        );
        assert_eq!(results.tests[&TestId::new("t", "d")].message, "a.rs:1:1:\nno");
    }

    #[test]
    fn a_tab_in_a_files_name_is_stored_and_read_as_the_same_test() {
        let (id, _) = identify("", "a\tb.rs - f (line 3)");
        assert_eq!(TestId::from(String::from(id.clone())), id);
    }

    #[test]
    fn an_exit_leaves_the_report_unfinished() {
        let listed = parse("t", "\nrunning 2 tests\ntest a ... ").listed();
        assert_eq!(listed, ["t::a=NotRun", "unfinished t"]);
    }
}
