//! The reports of our own probes in Python and Node.js: one JSON event a line.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Reader, Runner, TestId, TestOutcome, TestResult, TestResults, jest};

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Start {
        runner: Runner,
    },
    Test {
        file: String,
        name: String,
        outcome: TestOutcome,
        source: Option<String>,
        line: Option<u32>,
        #[serde(default)]
        message: String,
    },
    /// The runner will write Jest's JSON to this file when it ends.
    Report {
        file: PathBuf,
    },
    End,
}

pub(super) fn read(reader: &Reader, text: &str) -> TestResults {
    let mut results = TestResults::default();
    let mut open: Option<Runner> = None;
    let mut last_file = String::new();
    let close = |results: &mut TestResults, open: Option<Runner>, file: &str| {
        let runner = open.map(|runner| countersign_core::text::name(&runner));
        let place = if file.is_empty() { String::new() } else { format!(" in {file}") };
        results.unfinished.extend(runner.map(|runner| runner + &place));
    };
    for line in text.lines() {
        let event = match serde_json::from_str(line) {
            Ok(event) => event,
            // A process that is killed leaves a part of a line, and its report unfinished.
            Err(error) if error.is_eof() => continue,
            Err(error) => {
                results.unreadable.push(format!("a result of the test runner: {error}"));
                continue;
            }
        };
        match event {
            Event::Start { runner } => {
                close(&mut results, open.replace(runner), &last_file);
                results.runners.insert(runner);
            }
            Event::Test { file, name, outcome, source, line, message } => {
                let id = TestId::new(reader.relative(&file), name);
                let is_node = results.runners.contains(&Runner(&crate::runners::node::NodeTest));
                let function =
                    id.name.split_once('[').filter(|_| !is_node).map(|(name, _)| name.to_owned());
                let file = Some(reader.relative(&source.unwrap_or(file)).into());
                let result = TestResult { outcome, function, file, line, message };
                if outcome != TestOutcome::NotRun {
                    last_file.clone_from(&id.scope);
                }
                if is_node && !id.name.is_empty() {
                    results.add_distinct(id, result)
                } else {
                    results.add(id, result)
                }
            }
            Event::Report { file } => {
                if let Some(report) = reader.text(&file).and_then(|text| jest::read(reader, &text))
                {
                    results.merge(report);
                    open = None;
                }
            }
            Event::End => open = None,
        }
    }
    close(&mut results, open, &last_file);
    results
}
