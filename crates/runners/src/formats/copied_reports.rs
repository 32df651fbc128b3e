//! The record that `loaders/copy_reports.sh` keeps of each start of a runner that writes its own
//! reports.
//!
//! The file `NAME.RUNNER` has the runner's arguments on its first line, then the path of each
//! report, and then the line `end`. The file `NAME.N.copy` is a copy of the Nth report.

use std::path::PathBuf;

use super::text::decode_report;
use crate::output::RunOutput;
use crate::results::TestResults;
use crate::runner::Runner;

/// One start of a runner.
pub(crate) struct RecordedStart {
    pub(crate) arguments: String,
    pub(crate) reports: Vec<ReportFile>,
}

/// A file that a runner has written.
pub(crate) struct ReportFile {
    /// Where the runner wrote it, from the artifact root.
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

/// Each start of `runner`. One that has not ended, or cannot be read, is noted in `results`.
pub(crate) fn read(
    output: &RunOutput,
    runner: Runner,
    results: &mut TestResults,
) -> Vec<RecordedStart> {
    let mut starts = Vec::new();
    for record in output.plugin_files_with(runner.id()) {
        let text = output.read_plugin_file(record, &mut results.unreadable);
        let mut lines: Vec<&str> = text.lines().collect();
        if lines.len() < 2 || lines.pop() != Some("end") {
            results.unfinished.push(runner.id().to_owned());
            continue;
        }
        let mut reports = Vec::new();
        for (number, path) in lines.iter().enumerate().skip(1) {
            let path = output.paths.relative(path);
            match output.read(&record.with_extension(format!("{number}.copy"))) {
                Ok(bytes) => {
                    let text = decode_report(&bytes).into_owned();
                    reports.push(ReportFile { path: path.into(), text });
                }
                Err(reason) => results.unreadable.push(format!("{path}: {reason}")),
            }
        }
        starts.push(RecordedStart { arguments: lines[0].to_owned(), reports });
    }
    starts
}
