//! JUnit XML, which any program may write to a file or print.

pub(crate) mod document;
mod element;
#[cfg(test)]
mod sample;
#[cfg(test)]
mod tests;

use std::sync::LazyLock;

use countersign_sandbox::Host;
use regex::Regex;

use crate::facts::{Abilities, RunnerFacts};
use crate::formats::text::regex;
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::{FoundReports, Origin, Reader, ReportFormat, SampleMarkers};
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Junit;

const FACTS: RunnerFacts = RunnerFacts {
    family: None,
    commands: &[],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[],
    missing_name_errors: &[],
    variables: &[],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Junit {
    fn id(&self) -> &'static str {
        "junit"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: false,
            keeps_going: false,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: false,
            reports_source_names: true,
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

impl ReportFormat for Junit {
    fn file_patterns(&self) -> &'static [&'static str] {
        &[":(icase)*.xml", ":(icase)*.junit", ":(icase)*.xunit"]
    }

    fn is_report_path(&self, path: &str) -> bool {
        // Runners give their reports such names, and other programs seldom do.
        static NAME: LazyLock<Regex> = LazyLock::new(|| {
            regex(r"(?i)[jx]unit|surefire-reports/|(?:^|/)(?:test-|pytest)|(?:report|result)s?\b")
        });
        NAME.is_match(path)
    }

    fn is_report_start(&self, start: &str) -> bool {
        start.contains("testsuite")
    }

    fn quotes_output(&self) -> bool {
        true
    }

    fn sample_markers(&self) -> SampleMarkers {
        SampleMarkers { without_failure: "<testsuite", with_failure: "<testsuite" }
    }

    fn find(&self, text: &str, _: Origin) -> FoundReports {
        let mut found = document::parse(text);
        for report in &mut found.reports {
            report.runners.insert(Runner(&Self));
        }
        found
    }
}
