//! Perl's `prove`, which prints a line for each file in place of the file's TAP.

#[cfg(test)]
mod sample;

use std::sync::LazyLock;

use countersign_sandbox::Host;
use regex::Regex;

use super::tap::Tap;
use crate::facts::{Abilities, RunnerFacts};
use crate::formats::text::regex;
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::{FoundReports, Origin, Reader, ReportFormat, SampleMarkers};
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;
use crate::test_result::{TestId, TestOutcome, TestResult};

pub(crate) struct Prove;

const FACTS: RunnerFacts = RunnerFacts {
    family: None,
    commands: &[&["prove"]],
    settings_files: &[".proverc"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[],
    missing_name_errors: &[],
    variables: &[],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Prove {
    fn id(&self) -> &'static str {
        "prove"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: false,
            keeps_going: false,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: false,
            reports_source_names: false,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, _: &Project, _: Placement, _: &Host) -> Option<String> {
        None
    }

    fn scripts(&self) -> &'static [Script] {
        &[]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Format(&Self)
    }
}

impl ReportFormat for Prove {
    fn file_patterns(&self) -> &'static [&'static str] {
        &[]
    }

    fn is_report_path(&self, _: &str) -> bool {
        false
    }

    fn is_report_start(&self, _: &str) -> bool {
        false
    }

    fn quotes_output(&self) -> bool {
        false
    }

    fn sample_markers(&self) -> SampleMarkers {
        Tap.sample_markers()
    }

    fn find(&self, text: &str, origin: Origin) -> FoundReports {
        match origin {
            Origin::Log { .. } => FoundReports { reports: Vec::from_iter(parse(text)), rest: None },
            Origin::File { .. } => FoundReports::default(),
        }
    }
}

/// Reads the files that have passed or were skipped whole. A failing file does not say which of
/// its tests failed, so a run with one has no results here, and is judged by its exit code.
fn parse(log: &str) -> Option<TestResults> {
    static FILE: LazyLock<Regex> =
        LazyLock::new(|| regex(r"(?m)^(?:\[[0-9:]+\] )?([^ \n]+) \.\.+ (?:ok|skipped: (.*))"));
    if !log.contains("\nResult: ") || log.contains("\nResult: FAIL") {
        return None;
    }
    // These lines sum up TAP streams, and are stored as TAP's results.
    let mut results = TestResults { runners: [Runner(&Tap)].into(), ..TestResults::default() };
    for line in FILE.captures_iter(log) {
        let result = match line.get(2) {
            Some(reason) => {
                TestResult { message: reason.as_str().into(), ..TestOutcome::Skipped.into() }
            }
            None => TestOutcome::Passed.into(),
        };
        results.add_distinct(TestId::new("", &line[1]), result);
    }
    if results.tests.is_empty() { None } else { Some(results) }
}
