//! The JUnit and TAP reports that a command writes by itself, in files or in its output.
//!
//! Such a report may repeat what a probe has reported, or be a sample that a test has printed.
//! Neither is counted, but a failure is left out only where there is proof of that.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::report_text::{decode, regex};
use super::tap::Origin;
use super::{Reader, Runner, TestId, TestOutcome, TestResults, junit, tap};

/// The names that a report's file can have, as git's patterns.
pub(crate) const REPORT_PATTERNS: [&str; 6] = [
    ":(icase)*.xml",
    ":(icase)*.tap",
    ":(icase)*.junit",
    ":(icase)*.xunit",
    ":(icase)*.tap.txt",
    ":(icase)*.tap.log",
];
/// So many of a report's tests are compared, to tell a repeat or a sample.
const TESTS_COMPARED: usize = 20;
/// What the source of a test holds, if it prints a sample of a report.
const TAP_FAILURE: &str = "not ok";
const TAP_PLAN: &str = "1..";
const JUNIT_SUITE: &str = "<testsuite";

impl Reader<'_> {
    /// Adds the reports in `files` and `log` to `results`, which has what the probes reported.
    pub(super) fn add_written(
        &self,
        files: &[PathBuf],
        log: &str,
        passed: bool,
        results: &mut TestResults,
    ) {
        let probed = results.clone();
        let sources = LazyCell::new(|| self.test_sources(&probed));
        let add_new =
            |reports: Vec<TestResults>, known: &TestResults, results: &mut TestResults| {
                for report in reports {
                    if !(passed && is_sample(&report, &sources)) {
                        add_distinct(without_repeats(report, known), results);
                    }
                }
            };
        for file in files {
            add_new(self.reports_in_file(file), &probed, results);
        }
        // A runner often prints the same results that it writes to a file.
        let known = results.clone();
        add_new(reports_in_log(log, &probed), &known, results);
    }

    fn reports_in_file(&self, file: &Path) -> Vec<TestResults> {
        let top = self.workdir.ancestors().nth(self.depth).unwrap_or(self.workdir);
        // The name must be the same in every copy, so that the base's can be compared.
        let name = file.strip_prefix(self.out).or(file.strip_prefix(top)).unwrap_or(file);
        let name = name.display().to_string();
        let file_name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_tap_file = file_name.contains(".tap");
        let is_named_as_report = is_tap_file || is_report_name(&name);
        let text = match self.bytes(file) {
            Ok(bytes) => decode(&bytes),
            Err(reason) if is_named_as_report || self.begins_like_junit(file) => {
                return vec![unreadable(&name, &reason)];
            }
            Err(_) => return Vec::new(),
        };

        let mut reports = junit::read(&text).reports;
        let is_other_xml = text.trim_start().starts_with('<') && text.trim_end().ends_with('>');
        if reports.is_empty() && !is_other_xml {
            let origin = if is_tap_file { Origin::TapFile } else { Origin::Log };
            reports.extend(tap::read(&text, origin).into_iter().map(|stream| stream.results));
            if reports.is_empty() && is_named_as_report {
                let reason = match text.trim() {
                    "" => "it is empty",
                    _ => "it is neither JUnit XML nor TAP",
                };
                return vec![unreadable(&name, reason)];
            }
        }
        name_problems(&mut reports, &name);
        reports
    }

    fn begins_like_junit(&self, file: &Path) -> bool {
        let mut start = Vec::new();
        let is_read =
            self.open(file).is_ok_and(|file| file.take(1 << 16).read_to_end(&mut start).is_ok());
        is_read && decode(&start).contains("testsuite")
    }

    /// The files of the tests that the probes saw, if they could hold a report.
    fn test_sources(&self, probed: &TestResults) -> Vec<String> {
        let files: BTreeSet<&PathBuf> =
            probed.tests.values().filter_map(|test| test.file.as_ref()).collect();
        let sources = files.into_iter().filter_map(|file| self.text(&self.workdir.join(file)));
        let markers = [TAP_FAILURE, TAP_PLAN, JUNIT_SUITE];
        sources.filter(|source| markers.iter().any(|marker| source.contains(marker))).collect()
    }
}

/// Whether one of the tests' `sources` spells the report out.
fn is_sample(report: &TestResults, sources: &[String]) -> bool {
    let marker = match (
        report.runners.contains(&Runner(&crate::runners::tap::Tap)),
        report.has_failures(),
    ) {
        (true, true) => TAP_FAILURE,
        (true, false) => TAP_PLAN,
        (false, _) => JUNIT_SUITE,
    };
    let mut tests: Vec<&TestId> = report.with(TestOutcome::Failed).collect();
    tests.extend(spread(report));
    let is_in = |source: &String| {
        source.contains(marker)
            && tests.iter().all(|id| !id.name.is_empty() && contains_word(source, &id.name))
    };
    !tests.is_empty() && sources.iter().any(is_in)
}

/// Whether a path is one that runners give their reports, and other programs their XML seldom.
fn is_report_name(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        regex(r"(?i)[jx]unit|surefire-reports/|(?:^|/)(?:test-|pytest)|(?:report|result)s?\b")
    });
    NAME.is_match(path)
}

fn reports_in_log(log: &str, probed: &TestResults) -> Vec<TestResults> {
    static GAP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^\[[0-9]+ bytes left out\]$"));
    let junit::Found { mut reports, rest } = junit::read(log);
    for stream in tap::read(&rest, Origin::Log) {
        if !(stream.is_from_node
            && probed.runners.contains(&Runner(&crate::runners::node::NodeTest)))
        {
            reports.push(stream.results);
        }
    }
    reports.extend(super::prove::read(&rest));
    if GAP.is_match(log) {
        for report in &mut reports {
            report.unfinished.clear();
            report.unreadable =
                vec!["it is longer than `log_bytes`; write the report to a file".to_owned()];
        }
    }
    name_problems(&mut reports, "the command's output");
    reports
}

pub(super) fn unreadable(name: &str, reason: &str) -> TestResults {
    TestResults { unreadable: vec![format!("{name}: {reason}")], ..TestResults::default() }
}

fn name_problems(reports: &mut [TestResults], name: &str) {
    for report in reports {
        // The first problem is enough to say of one report.
        report.unreadable.truncate(1);
        for reason in &mut report.unreadable {
            *reason = format!("{name}: {reason}");
        }
    }
}

/// If the report's tests are those that are `known`, gives only the failures that are new.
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

/// Two reports can use one name for different tests, and neither outcome may hide the other.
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
#[path = "written_tests.rs"]
mod tests;
