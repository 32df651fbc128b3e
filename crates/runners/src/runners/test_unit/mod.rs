//! Ruby's test-unit. Its plug-in listens to the same events as the user's own runner.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::ruby_project;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct TestUnit;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Ruby),
    commands: &[&["test-unit"]],
    settings_files: &["test-unit.yml", ".test-unit"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[],
    missing_name_errors: ruby_project::MISSING_NAME_ERRORS,
    variables: &[],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for TestUnit {
    fn id(&self) -> &'static str {
        "test-unit"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: true,
            reports_source_names: true,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    /// [`ruby_project::test_command`] is for all of Ruby's runners, and minitest answers with it.
    fn detect(&self, _: &Project, _: Placement, _: &Host) -> Option<String> {
        None
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::Other { name: "preload.rb", text: include_str!("preload.rb") }]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::Unique))
    }
}
