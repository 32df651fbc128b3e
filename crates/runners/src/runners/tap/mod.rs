//! The Test Anything Protocol, which any program may write to a file or print.

mod lines;
mod nesting;
#[cfg(test)]
mod sample;
pub(crate) mod stream;
#[cfg(test)]
mod tests;

use countersign_sandbox::Host;

use self::stream::TextKind;
use super::ava;
use super::node::NodeTest;
use crate::facts::{Abilities, RunnerFacts};
use crate::formats::text::is_xml;
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::{FoundReports, Origin, Reader, ReportFormat, SampleMarkers};
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Tap;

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

impl TestRunner for Tap {
    fn id(&self) -> &'static str {
        "tap"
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

impl ReportFormat for Tap {
    fn file_patterns(&self) -> &'static [&'static str] {
        &[":(icase)*.tap", ":(icase)*.tap.txt", ":(icase)*.tap.log"]
    }

    fn is_report_path(&self, path: &str) -> bool {
        path.rsplit('/').next().unwrap_or(path).to_lowercase().contains(".tap")
    }

    fn is_report_start(&self, _: &str) -> bool {
        false
    }

    fn quotes_output(&self) -> bool {
        false
    }

    fn sample_markers(&self) -> SampleMarkers {
        SampleMarkers { without_failure: "1..", with_failure: "not ok" }
    }

    fn find(&self, text: &str, origin: Origin) -> FoundReports {
        let streams = match origin {
            Origin::File { .. } if is_xml(text) => Vec::new(),
            Origin::File { path } if self.is_report_path(path) => {
                stream::parse(text, TextKind::TapFile)
            }
            Origin::File { .. } => stream::parse(text, TextKind::Log),
            Origin::Log { from_plugins } => {
                let mut streams = stream::parse(text, TextKind::Log);
                // Node's runner prints TAP by default, with other names than its plug-in reports.
                if from_plugins.runners.contains(&Runner(&NodeTest)) {
                    streams.retain(|stream| !stream.is_from_node);
                }
                streams.retain(|stream| !ava::is_own_tap(&stream.results, from_plugins));
                streams
            }
        };
        let mut found = FoundReports::default();
        for mut stream in streams {
            stream.results.runners.insert(Runner(&Self));
            found.reports.push(stream.results);
        }
        found
    }
}
