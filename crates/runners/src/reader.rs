//! The two ways in which results reach us: through a plug-in of ours, or in a report that a
//! command writes by itself.

use crate::output::RunOutput;
use crate::results::TestResults;

/// How a runner's results are read.
pub(crate) enum Reader {
    /// Reads what the runner's plug-in has written. If the runner has not run, the results must
    /// name no runner. Whatever began and did not end, or cannot be read, they must list as such.
    Plugin(fn(&RunOutput) -> TestResults),
    /// Looks for reports in the command's output and in the files that it has written.
    Format(&'static dyn ReportFormat),
}

/// A format of reports that a command may write or print with no help from us.
pub(crate) trait ReportFormat {
    /// The names that its files can have, as git's patterns.
    fn file_patterns(&self) -> &'static [&'static str];

    /// Whether a file at this path is surely meant as a report. If it is not readable as one,
    /// that is then reported, and the file is not passed over.
    fn is_report_path(&self, path: &str) -> bool;

    /// Whether a file that begins with `start`, and is too large to read, is a report.
    fn is_report_start(&self, start: &str) -> bool;

    /// Whether a report can quote the tests' output, in which case it is taken out of a text
    /// before other formats are looked for.
    fn quotes_output(&self) -> bool;

    /// What a test's source must contain, if a report is only a sample that the test prints.
    fn sample_markers(&self) -> SampleMarkers;

    fn find(&self, text: &str, origin: Origin) -> FoundReports;
}

/// A part of every report of one format.
pub(crate) struct SampleMarkers {
    pub(crate) without_failure: &'static str,
    pub(crate) with_failure: &'static str,
}

/// Where a text comes from.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// The command's output, beside what the plug-ins have reported.
    Log { from_plugins: &'a TestResults },
    /// A file, with its path from the top of the copy.
    File { path: &'a str },
}

/// What a text holds of one format.
#[derive(Default)]
pub(crate) struct FoundReports {
    /// The results of each report. Their `unreadable` has the reasons, without the report's name.
    pub(crate) reports: Vec<TestResults>,
    /// The text outside those reports, for a format that [quotes output](ReportFormat::quotes_output).
    pub(crate) rest: Option<String>,
}
