//! The output of a Rust test binary.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use countersign_core::text::shorten;
use regex::Regex;

use super::{Runner, TestId, TestOutcome, TestResult, TestResults};

/// Output that is not captured can come before it, and between it and its result.
static STARTED: LazyLock<Regex> = LazyLock::new(|| {
    let test = r"test ((?:[^ ]+ - .*\(line [0-9]+\))|[^ ]+)( - [a-z ]+)? \.\.\. (.*)";
    Regex::new(test).expect("the pattern compiles")
});

/// A documentation test is named with its line, which any edit above it would change.
fn identify(scope: &str, name: &str) -> (TestId, TestResult) {
    let doctest = name.split_once(" - ").and_then(|(file, rest)| {
        let (item, line) = rest.strip_suffix(')')?.rsplit_once("(line ")?;
        let result =
            TestResult { file: Some(file.into()), line: line.parse().ok(), ..Default::default() };
        Some((TestId::new(file, format!("{item}(doctest)")), result))
    });
    doctest.unwrap_or_else(|| (TestId::new(scope, name), TestResult::default()))
}

/// The first panic in what a test has printed, or else its start.
fn message(printed: &str) -> String {
    let said = printed.split_once(" panicked at ").map_or(printed, |(_, rest)| rest).trim();
    let ends = ["\nnote: ", "\n\n"].iter().filter_map(|end| said.find(end));
    shorten(&said[..ends.min().unwrap_or(said.len())], 2000)
}

pub(super) fn read(scope: &str, output: &str) -> TestResults {
    let (progress, details) = output.split_once("\nfailures:\n").unwrap_or((output, ""));
    let progress = progress.split("\nsuccesses:\n").next().unwrap_or_default();
    let has_ended = output.lines().any(|line| line.starts_with("test result: "));
    let failures = details.rsplit("\nfailures:\n").next().unwrap_or_default();
    let failures: BTreeSet<&str> = failures.lines().map(str::trim).collect();
    let printed = details.rsplit("\n---- ").filter_map(|part| part.split_once(" stdout ----"));
    let printed: BTreeMap<&str, &str> = printed.collect();
    let overall = LazyCell::new(|| message(progress));
    let mut tests: Vec<(TestId, TestResult)> = Vec::new();
    for found in STARTED.captures_iter(progress) {
        let (name, rest) = (&found[1], &found[3]);
        let is_only_compiled = found.get(2).is_some_and(|mode| mode.as_str() == " - compile");
        let (id, mut result) = identify(scope, name);
        result.outcome = match rest {
            _ if rest == "FAILED" || failures.contains(name) => TestOutcome::Failed,
            _ if is_only_compiled || rest == "ignored" || rest.starts_with("ignored, ") => {
                TestOutcome::Skipped
            }
            _ if rest == "ok" || has_ended => TestOutcome::Passed,
            _ => TestOutcome::NotRun,
        };
        if result.outcome == TestOutcome::Failed {
            result.message = printed.get(name).map_or_else(|| overall.clone(), |it| message(it));
        }
        if result.outcome == TestOutcome::Skipped {
            let other = if is_only_compiled { "an example that is only compiled" } else { "" };
            result.message = rest.strip_prefix("ignored, ").unwrap_or(other).to_owned();
        }
        tests.push((id, result));
    }
    tests.sort_by_key(|(_, result)| result.line);
    let mut results = TestResults::default();
    tests.into_iter().for_each(|(id, result)| results.add_distinct(id, result));
    let has_begun =
        output.lines().any(|line| line.starts_with("running ") && line.contains(" test"));
    results.unfinished.extend((has_begun && !has_ended).then(|| scope.to_owned()));
    results
}

/// nextest never starts an ignored test, and only its listing shows one.
pub(super) fn listed(scope: &str, output: &str, arguments: &str) -> TestResults {
    let mut results = TestResults::default();
    let names = output.lines().filter_map(|line| line.strip_suffix(": test"));
    for name in names.filter(|_| arguments.contains("--ignored")) {
        results.add(TestId::new(scope, name), TestOutcome::Skipped.into());
    }
    results
}

/// The documentation tests in Cargo's own output, and the others too if no probe has seen them.
pub(super) fn in_cargo_log(log: &str, is_probed: bool) -> TestResults {
    let is_heading = |line: &str| {
        let line = line.trim();
        line.starts_with("Doc-tests ") || (line.starts_with("Running ") && line.ends_with(')'))
    };
    let mut sections: Vec<(&str, String)> = Vec::new();
    for line in log.lines() {
        match sections.last_mut() {
            _ if is_heading(line) => sections.push((line.trim(), String::new())),
            Some((_, text)) => *text += &format!("{line}\n"),
            None => {}
        }
    }
    let mut results = TestResults::default();
    for (heading, text) in sections.iter().filter(|(_, text)| text.contains("\nrunning ")) {
        let binary = heading.rsplit('/').next().and_then(|name| name.rsplit_once('-'));
        let is_doc = heading.starts_with("Doc-tests ");
        if is_doc || !is_probed {
            // Merged and separate documentation tests have a summary each.
            for part in text.split_inclusive("; finished in ") {
                results.merge(read(
                    binary.filter(|_| !is_doc).map_or(*heading, |(target, _)| target),
                    part,
                ));
            }
            results.runners.insert(Runner(&crate::runners::cargo::Cargo));
        }
    }
    results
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
        let results = read("t", output);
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
        let listed = read("t", "\nrunning 2 tests\ntest a ... ").listed();
        assert_eq!(listed, ["t::a=NotRun", "unfinished t"]);
    }

    #[test]
    fn documentation_tests_are_named_without_their_lines() {
        let log = "   Doc-tests a\n\nrunning 2 tests\ntest src/lib.rs - f (line 9) - compile ... ok\n\
            test src/lib.rs - f (line 3) ... ok\n\ntest result: ok.";
        let expected = ["src/lib.rs::f (doctest)=Passed", "src/lib.rs::f (doctest) #2=Skipped"];
        assert_eq!(in_cargo_log(log, true).listed(), expected);
    }
}
