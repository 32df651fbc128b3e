//! Gathers the results of one run: first from the plug-ins, and then from the reports that the
//! command has written by itself, in files or in its output.
//!
//! Such a report may repeat what a plug-in has reported, or be a sample that a test has printed.
//! Neither is counted, but a failure is left out only where there is proof of that.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::formats::covered::other_new_files;
use crate::formats::text::{decode_report, is_xml, regex, without_colour};
use crate::output::RunOutput;
use crate::reader::{Origin, Reader, ReportFormat};
use crate::results::TestResults;
use crate::runner::Runner;
use crate::runners::ctest::logs as ctest_logs;
use crate::test_result::{TestId, TestOutcome};

/// So many of a report's tests are compared, to tell a repeat or a sample.
const TESTS_COMPARED: usize = 20;
/// This much of a file that is too large is read, to see whether it is a report.
const START_BYTES: u64 = 1 << 16;

/// A report that the command has written by itself.
struct WrittenReport {
    /// `None` if it cannot be read at all.
    format: Option<&'static dyn ReportFormat>,
    results: TestResults,
}

/// All formats, with those first that can quote a report of another.
fn formats() -> Vec<&'static dyn ReportFormat> {
    let mut formats = Vec::new();
    for runner in Runner::all() {
        if let Reader::Format(format) = runner.0.reader() {
            formats.push(format);
        }
    }
    formats.sort_by_key(|format| !format.quotes_output());
    formats
}

/// The names that a report's file can have, as git's patterns.
pub(crate) fn file_patterns() -> Vec<&'static str> {
    let patterns = formats().into_iter().flat_map(|format| format.file_patterns());
    patterns.copied().chain([ctest_logs::FILE_PATTERN]).collect()
}

/// Reads every result that a run has left.
pub(crate) fn read_all(output: &RunOutput) -> TestResults {
    let from_plugins = read_plugins(output);
    let mut results = from_plugins.clone();
    let sources = LazyCell::new(|| test_sources(output, &from_plugins));
    let add_new = |reports: Vec<WrittenReport>, known: &TestResults, results: &mut TestResults| {
        for report in reports {
            if output.passed && is_sample(&report, &sources) {
                tracing::debug!("left out a report, as a test's source spells it out");
            } else {
                add_distinct(without_repeats(report.results, known), results);
            }
        }
    };
    // A runner that no plug-in has reached may have written its own report among theirs.
    let mut new_files = other_new_files(output);
    new_files.retain(|file| ctest_logs::build_folder(file).is_none());
    for file in output.plugin_files_with("xml").chain(new_files) {
        add_new(reports_in_file(output, file), &from_plugins, &mut results);
    }
    // A runner often prints the same results that it writes to a file.
    let known = results.clone();
    add_new(reports_in_log(output.log, &from_plugins), &known, &mut results);

    // One failure must read the same in every copy.
    let workdir = format!("{}/", output.paths.seen_workdir.display());
    for test in results.tests.values_mut() {
        test.message = without_colour(&test.message).replace(&workdir, "");
    }
    tracing::debug!(
        runners = ?results.runners,
        tests = results.tests.len(),
        unfinished = results.unfinished.len(),
        unreadable = results.unreadable.len(),
        "read the test results"
    );
    results
}

fn read_plugins(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    if let Err(reason) = &output.plugin_files {
        tracing::debug!(reason, "cannot list the plug-ins' files");
        results.unreadable.push(format!("the test runners' results: {reason}"));
    }
    for runner in Runner::all() {
        let Reader::Plugin(read) = runner.0.reader() else { continue };
        let own = read(output);
        if own.is_readable() {
            tracing::debug!(?runner, tests = own.tests.len(), "a runner has reported");
        }
        results.merge(own);
    }
    results
}

fn reports_in_file(output: &RunOutput, file: &Path) -> Vec<WrittenReport> {
    // The name must be the same in every copy, so that the base's can be compared.
    let name = file.strip_prefix(output.paths.plugin_output());
    let name = name.or(file.strip_prefix(output.paths.top())).unwrap_or(file).display().to_string();
    let is_named_as_report = formats().iter().any(|format| format.is_report_path(&name));
    let bytes = match output.read(file) {
        Ok(bytes) => bytes,
        Err(reason) if is_named_as_report || starts_like_report(output, file) => {
            return vec![unreadable(&name, &reason)];
        }
        Err(reason) => {
            tracing::debug!(name, reason, "passed over a file that does not look like a report");
            return Vec::new();
        }
    };
    let text = decode_report(&bytes);
    for format in formats() {
        let reports = format.find(&text, Origin::File { path: &name }).reports;
        if !reports.is_empty() {
            return reports.into_iter().map(|report| named(report, format, &name)).collect();
        }
    }
    if is_undecoded_report(&text, &name) {
        return vec![unreadable(&name, "it has zero bytes; write it as UTF-8")];
    }
    // Other XML, such as a report of coverage, often has a name like a test report's.
    if !is_named_as_report || is_xml(&text) {
        tracing::debug!(name, "passed over a file that holds no report");
        return Vec::new();
    }
    let reason =
        if text.trim().is_empty() { "it is empty" } else { "it is neither JUnit XML nor TAP" };
    vec![unreadable(&name, reason)]
}

/// Whether `text` is a report with zero bytes between its letters, as UTF-16 without a byte order
/// mark is. No encoding is guessed, but such a file must not be passed over with its failures.
fn is_undecoded_report(text: &str, name: &str) -> bool {
    if !text.contains('\0') {
        return false;
    }
    let letters = text.replace('\0', "");
    let origin = Origin::File { path: name };
    formats().iter().any(|format| !format.find(&letters, origin).reports.is_empty())
}

fn starts_like_report(output: &RunOutput, file: &Path) -> bool {
    let Ok(file) = output.open(file) else { return false };
    let mut start = Vec::new();
    if file.take(START_BYTES).read_to_end(&mut start).is_err() {
        return false;
    }
    // The zero bytes would hide a report in UTF-16 without a byte order mark.
    let start = decode_report(&start).replace('\0', "");
    formats().iter().any(|format| format.is_report_start(&start))
}

fn reports_in_log(log: &str, from_plugins: &TestResults) -> Vec<WrittenReport> {
    static GAP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^\[[0-9]+ bytes left out\]$"));
    let mut reports = Vec::new();
    let mut rest: Option<String> = None;
    for format in formats() {
        let found = format.find(rest.as_deref().unwrap_or(log), Origin::Log { from_plugins });
        rest = found.rest.or(rest);
        let is_cut = !found.reports.is_empty() && GAP.is_match(log);
        for mut report in found.reports {
            if is_cut {
                tracing::debug!("a part of the output is left out, so its report is unreadable");
                report.unfinished.clear();
                report.unreadable =
                    vec!["it is longer than `log_bytes`; write the report to a file".to_owned()];
            }
            reports.push(named(report, format, "the command's output"));
        }
    }
    reports
}

fn unreadable(name: &str, reason: &str) -> WrittenReport {
    tracing::debug!(name, reason, "cannot read a report");
    let unreadable = vec![format!("{name}: {reason}")];
    WrittenReport { format: None, results: TestResults { unreadable, ..TestResults::default() } }
}

/// Puts a report's name before its first problem, which is enough to say of one report.
fn named(mut results: TestResults, format: &'static dyn ReportFormat, name: &str) -> WrittenReport {
    tracing::debug!(
        name,
        format = ?results.runners,
        tests = results.tests.len(),
        problems = results.unreadable.len(),
        "found a report"
    );
    results.unreadable.truncate(1);
    for reason in &mut results.unreadable {
        tracing::debug!(name, reason = reason.as_str(), "cannot read all of a report");
        *reason = format!("{name}: {reason}");
    }
    WrittenReport { format: Some(format), results }
}

/// The texts of the test files that the plug-ins have seen, if they could hold a report.
fn test_sources(output: &RunOutput, from_plugins: &TestResults) -> Vec<String> {
    let markers = formats().into_iter().map(|format| format.sample_markers());
    let markers: Vec<&str> =
        markers.flat_map(|markers| [markers.with_failure, markers.without_failure]).collect();
    let files: BTreeSet<&PathBuf> =
        from_plugins.tests.values().filter_map(|test| test.file.as_ref()).collect();
    let sources = files
        .into_iter()
        .filter_map(|file| output.read_text(&output.paths.workdir.join(file)).ok());
    sources.filter(|source| markers.iter().any(|marker| source.contains(marker))).collect()
}

/// Whether one of the tests' `sources` spells the report out.
fn is_sample(report: &WrittenReport, sources: &[String]) -> bool {
    let Some(markers) = report.format.map(|format| format.sample_markers()) else { return false };
    let report = &report.results;
    let marker = if report.has_failures() { markers.with_failure } else { markers.without_failure };
    let mut tests: Vec<&TestId> = report.with(TestOutcome::Failed).collect();
    tests.extend(spread(report));
    let is_in = |source: &String| {
        source.contains(marker)
            && tests.iter().all(|id| !id.name.is_empty() && contains_word(source, &id.name))
    };
    !tests.is_empty() && sources.iter().any(is_in)
}

/// Reduces a report that repeats the `known` tests to the failures that are new in it.
fn without_repeats(mut report: TestResults, known: &TestResults) -> TestResults {
    if !known.is_readable() {
        return report;
    }
    let is_among = |id: &TestId, other: &TestId| {
        let leaf = known.leaf(other);
        !leaf.is_empty() && contains_word(&id.name, leaf)
    };
    let compared = spread(&report);
    if !compared.iter().all(|id| known.tests.keys().any(|other| is_among(id, other))) {
        return report;
    }
    if !compared.is_empty() {
        tracing::debug!("a report repeats known tests, so only its new failures count");
        report.unfinished.clear();
        report.unreadable.clear();
    }
    let known_failures: Vec<&TestId> = known.with(TestOutcome::Failed).collect();
    report.tests.retain(|id, test| {
        test.outcome == TestOutcome::Failed
            && !known_failures.iter().any(|other| is_among(id, other))
    });
    if report.tests.is_empty() {
        report.runners.clear();
    }
    report
}

/// Some of a report's named tests, from all over it.
fn spread(report: &TestResults) -> Vec<&TestId> {
    let step = report.tests.len().div_ceil(TESTS_COMPARED).max(1);
    report.tests.keys().filter(|id| !id.name.is_empty()).step_by(step).collect()
}

/// Whether `word` is in `text`, and not only as part of a longer word.
fn contains_word(text: &str, word: &str) -> bool {
    let is_word_character = |c: char| c.is_alphanumeric() || c == '_';
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_word_character)
            && !text[start + word.len()..].starts_with(is_word_character)
    })
}

/// Merges a report into `results`. Two reports can use one name for different tests, and neither
/// outcome may hide the other.
fn add_distinct(mut report: TestResults, results: &mut TestResults) {
    for (id, test) in std::mem::take(&mut report.tests) {
        if id.name.is_empty() {
            results.add(id, test);
        } else {
            results.add_distinct(id, test);
        }
    }
    report.unreadable.retain(|problem| !results.unreadable.contains(problem));
    results.merge(report);
}

#[cfg(test)]
#[path = "reports_tests.rs"]
mod tests;
