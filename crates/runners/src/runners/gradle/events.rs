//! Reads what `init.gradle` has written: a file for each test task, with one JSON event a line.

use std::path::PathBuf;

use serde::Deserialize;

use super::Gradle;
use crate::jvm::TestClass;
use crate::output::RunOutput;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::test_result::TestOutcome;

/// The names under which Gradle reports a failure outside a class's tests, as in `@BeforeAll`.
const WHOLE_CLASS: [&str; 3] = ["classMethod", "initializationError", "executionError"];

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum TaskEvent {
    Start { task: String, module: String },
    Test { class: String, name: String, outcome: TestOutcome, message: String },
    End,
}

pub(super) fn read(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    let mut reports = Vec::new();
    for file in output.plugin_files_with("gradle") {
        reports.push(output.read_plugin_file(file, &mut results.unreadable));
    }
    // Each begins with its task's name. Two tasks that run one test must number it alike each time.
    reports.sort();
    for report in reports {
        add_task(output, &report, &mut results);
    }
    results
}

fn add_task(output: &RunOutput, report: &str, results: &mut TestResults) {
    let mut running_task = None;
    let mut folder = PathBuf::new();
    for line in report.lines() {
        match serde_json::from_str(line) {
            Ok(TaskEvent::Start { task, module }) => {
                results.runners.insert(Runner(&Gradle));
                running_task = Some(task);
                folder = output.paths.relative(&module).into();
            }
            Ok(TaskEvent::Test { class, name, outcome, message }) => {
                let name = if WHOLE_CLASS.contains(&name.as_str()) { "" } else { &name };
                let class = TestClass::find(output.paths, &folder, &class);
                class.add_test(name, outcome, &message, results);
            }
            Ok(TaskEvent::End) => running_task = None,
            // A process that is killed leaves a part of a line, and its task unfinished.
            Err(error) if error.is_eof() => {}
            Err(error) => results.unreadable.push(format!("a result of Gradle: {error}")),
        }
    }
    results.unfinished.extend(running_task.map(|task| format!("Gradle's task {task}")));
}
