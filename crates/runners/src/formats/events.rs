//! The reports of our own plug-ins in Python and Node.js. Each process appends to the file
//! `PID.RUNNER`, one JSON event a line, so what it has reported survives its death.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::jest_json;
use crate::output::RunOutput;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::test_result::{TestId, TestOutcome, TestResult};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum PluginEvent {
    Start,
    Test(TestEvent),
    /// The runner will write Jest's JSON to this file when it ends, in place of an `End`.
    Report {
        file: PathBuf,
    },
    End,
}

#[derive(Deserialize)]
struct TestEvent {
    /// The file that the runner has loaded to get the test.
    file: String,
    /// Empty for a failure or a skip of the whole file.
    name: String,
    outcome: TestOutcome,
    /// The file in which the test is written, if that is another.
    source: Option<String>,
    line: Option<u32>,
    #[serde(default)]
    message: String,
}

/// How a runner's names tell its tests apart.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TestNames {
    /// A name is one test, which may have several events. The cases of one function are named
    /// `function[case]`.
    Unique,
    /// Two tests can have one name, so each event is another test.
    MayRepeat,
}

/// Reads the events of all of `runner`'s processes.
pub(crate) fn read(output: &RunOutput, runner: Runner, names: TestNames) -> TestResults {
    let mut results = TestResults::default();
    for file in output.plugin_files_with(runner.id()) {
        let text = output.read_plugin_file(file, &mut results.unreadable);
        results.merge(parse(&text, output, runner, names));
    }
    results
}

/// Reads the events of one process.
pub(crate) fn parse(
    text: &str,
    output: &RunOutput,
    runner: Runner,
    names: TestNames,
) -> TestResults {
    let mut results = TestResults::default();
    let mut is_open = false;
    let mut last_file = String::new();
    for line in text.lines() {
        match serde_json::from_str(line) {
            Ok(PluginEvent::Start) => {
                if is_open {
                    results.unfinished.push(report_name(runner, &last_file));
                }
                is_open = true;
                results.runners.insert(runner);
            }
            Ok(PluginEvent::Test(test)) => {
                if test.outcome != TestOutcome::NotRun {
                    last_file = output.paths.relative(&test.file);
                }
                add_test(test, output, names, &mut results);
            }
            Ok(PluginEvent::Report { file }) => {
                if let Some(report) = read_report(&file, output) {
                    results.merge(report);
                    is_open = false;
                }
            }
            Ok(PluginEvent::End) => is_open = false,
            // A process that is killed leaves a part of a line, and its report unfinished.
            Err(error) if error.is_eof() => {}
            Err(error) => results.unreadable.push(format!("a result of the test runner: {error}")),
        }
    }
    if is_open {
        results.unfinished.push(report_name(runner, &last_file));
    }
    results
}

/// Names an unfinished report by its runner and by the last file in which it had a result.
fn report_name(runner: Runner, last_file: &str) -> String {
    match last_file {
        "" => runner.id().to_owned(),
        file => format!("{} in {file}", runner.id()),
    }
}

fn add_test(test: TestEvent, output: &RunOutput, names: TestNames, results: &mut TestResults) {
    let id = TestId::new(output.paths.relative(&test.file), test.name);
    let source = output.paths.relative(&test.source.unwrap_or(test.file));
    let mut result = TestResult {
        outcome: test.outcome,
        function: None,
        file: Some(source.into()),
        line: test.line,
        message: test.message,
        command: Vec::new(),
    };
    if names == TestNames::MayRepeat && !id.name.is_empty() {
        results.add_distinct(id, result);
    } else {
        result.function = id.name.split_once('[').map(|(function, _)| function.to_owned());
        results.add(id, result);
    }
}

fn read_report(file: &Path, output: &RunOutput) -> Option<TestResults> {
    match output.read_text(file) {
        Ok(text) => jest_json::parse(&text, output.paths),
        Err(reason) => {
            tracing::debug!(?file, reason, "cannot read the JSON report that a runner announced");
            None
        }
    }
}
