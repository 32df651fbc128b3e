//! Reads the logs that CTest writes to `Testing/Temporary` in its build folder. Unlike its JUnit
//! report they need no option, and they have each test's command and whole output.
//!
//! `LastTest.log` calls a test passed if it was skipped or could not start. So the lists beside it,
//! `LastTestsFailed.log` and `LastTestsDisabled.log`, come first.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::message::failure_message;
use super::sources::Build;
use crate::formats::copied_reports::ReportFile;
use crate::formats::text::{regex, without_colour};
use crate::output::RunOutput;
use crate::results::TestResults;
use crate::test_result::{TestId, TestOutcome, TestResult};

/// The names of the logs, as a pattern for git.
pub(crate) const FILE_PATTERN: &str = "*Testing/Temporary/LastTest*.log";

/// What `LastTest.log` says about one test.
#[derive(Default)]
pub(super) struct LoggedTest<'a> {
    pub(super) name: &'a str,
    /// The program and its arguments. There are none if the test did not start.
    pub(super) command: Vec<&'a str>,
    pub(super) output: &'a str,
    /// The lines after the output, which begin with `Test Passed.` or `Test Fail Reason:`.
    pub(super) verdict: &'a str,
}

/// The build folder that `file` is a log of, if it is one.
pub(crate) fn build_folder(file: &Path) -> Option<&Path> {
    let is_log = file.file_name()?.to_string_lossy().starts_with("LastTest")
        && file.parent()?.ends_with("Testing/Temporary");
    if is_log { file.ancestors().nth(3) } else { None }
}

/// Adds the tests in the `logs` of one run.
pub(crate) fn add_tests(output: &RunOutput, logs: &[ReportFile], results: &mut TestResults) {
    let folders: BTreeSet<&Path> = logs.iter().filter_map(|log| build_folder(&log.path)).collect();
    for folder in &folders {
        // A build inside another is one that a test has made.
        if folders.iter().any(|outer| outer != folder && folder.starts_with(outer)) {
            continue;
        }
        let own_logs = logs.iter().filter(|log| build_folder(&log.path) == Some(folder));
        add_build(output, folder, own_logs, results);
    }
}

fn add_build<'a>(
    output: &RunOutput,
    folder: &Path,
    logs: impl Iterator<Item = &'a ReportFile>,
    results: &mut TestResults,
) {
    let mut tests = BTreeMap::new();
    let mut failed = BTreeSet::new();
    let mut skipped = BTreeSet::new();
    for log in logs {
        let name = log.path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("LastTestsFailed") {
            failed.extend(parse_list(&log.text));
        } else if name.starts_with("LastTestsDisabled") {
            skipped.extend(parse_list(&log.text));
        } else {
            // Of a test that is repeated, the last try counts.
            tests.extend(parse_log(&log.text));
        }
    }
    for key in failed.iter().chain(&skipped) {
        tests.entry(*key).or_insert_with(|| LoggedTest { name: key.1, ..LoggedTest::default() });
    }

    let mut build = Build::read(output, folder);
    for (key, test) in tests {
        let outcome = if failed.contains(&key) || test.verdict.starts_with("Test Fail") {
            TestOutcome::Failed
        } else if skipped.contains(&key) || test.command.is_empty() {
            TestOutcome::Skipped
        } else {
            TestOutcome::Passed
        };
        let mut result = TestResult::from(outcome);
        if outcome == TestOutcome::Failed {
            result.message = failure_message(&test, &without_colour(output.log));
        }
        result.command = test.command.iter().map(|word| without_own_paths(output, word)).collect();
        build.locate(&test, &mut result);
        results.add_distinct(TestId::new(&build.source_folder, test.name), result);
    }
}

/// `word` without the paths of the project and of its copy, which differ from one check to the next.
fn without_own_paths(output: &RunOutput, word: &str) -> String {
    let paths = output.paths;
    let top = paths.seen_workdir.ancestors().nth(paths.depth).unwrap_or(&paths.seen_workdir);
    word.replace(&*top.to_string_lossy(), ".").replace(&*paths.scratch.to_string_lossy(), "")
}

/// The number and the name of each test in a list.
fn parse_list(text: &str) -> impl Iterator<Item = (u32, &str)> {
    let entries = text.lines().filter_map(|line| line.split_once(':'));
    entries.filter_map(|(number, name)| Some((number.parse().ok()?, name)))
}

/// Each test in `LastTest.log`, after its number and its name.
fn parse_log(text: &str) -> impl Iterator<Item = ((u32, &str), LoggedTest<'_>)> {
    static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
        regex(concat!(
            r#"(?m)^([0-9]+)/[0-9]+ Test: (.*)\nCommand: "((?s:.*?))"\n(?s:.*?)^Output:\n-+\n"#,
            r#"((?s:.*?))<end of output>\nTest time = .*\n-+\n((?s:.*?))\n".*" end time: "#,
        ))
    });
    ENTRY.captures_iter(text).filter_map(|entry| {
        let (_, [number, name, command, output, verdict]) = entry.extract();
        let command = command.split("\" \"").filter(|word| !word.is_empty()).collect();
        Some(((number.parse().ok()?, name), LoggedTest { name, command, output, verdict }))
    })
}
