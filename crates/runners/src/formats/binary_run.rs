//! The record that `loaders/binary.sh` keeps of each test binary that it starts.
//!
//! The file `NAME.RUNNER` has the binary's scope, its arguments and its exit code, a line each.
//! The file `NAME.output` has what it printed.

use countersign_core::text::excerpt;

use crate::output::RunOutput;
use crate::results::TestResults;
use crate::runner::Runner;
use crate::test_result::{TestId, TestOutcome, TestResult};

/// One run of a test binary.
pub(crate) struct BinaryRun {
    /// Its package or target, from the artifact root.
    pub(crate) scope: String,
    pub(crate) arguments: String,
    pub(crate) output: String,
}

/// The results of each binary that `runner` has started, as `parse` reads them.
pub(crate) fn read_each(
    output: &RunOutput,
    runner: Runner,
    parse: fn(&BinaryRun) -> TestResults,
) -> impl Iterator<Item = TestResults> {
    output.plugin_files_with(runner.id()).map(move |file| {
        let mut unreadable = Vec::new();
        let header = output.read_plugin_file(file, &mut unreadable);
        let mut lines = header.lines();
        let run = BinaryRun {
            scope: output.paths.relative(lines.next().unwrap_or_default()),
            arguments: lines.next().unwrap_or_default().to_owned(),
            output: output.read_plugin_file(&file.with_extension("output"), &mut unreadable),
        };
        let mut results = parse(&run);
        let has_failed = lines.last().is_some_and(|exit_code| exit_code != "0");
        if has_failed && !results.has_failures() {
            add_crash(&run, &mut results);
        }
        results.runners.insert(runner);
        results.unreadable.extend(unreadable);
        results
    })
}

/// Blames a crash on the test that was running, if that is known, and else on the whole binary.
fn add_crash(run: &BinaryRun, results: &mut TestResults) {
    let running = results.with(TestOutcome::NotRun).last().cloned();
    let id = running.unwrap_or_else(|| TestId::new(&run.scope, ""));
    results
        .add(id, TestResult { message: excerpt(&run.output, 600), ..TestOutcome::Failed.into() });
}
