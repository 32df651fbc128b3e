//! Minitest, with its specs and the tests of Rails. Its plug-in sees each result before the user's
//! own reporters do.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::ruby_project;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Minitest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Ruby),
    commands: &[&["minitest"], &["rails", "test"]],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[
        LauncherError::new("rake", "Don't know how to build task"),
        LauncherError::new("rake", "No Rakefile found"),
        LauncherError::signed("bundle", ": command not found: "),
    ],
    missing_name_errors: ruby_project::MISSING_NAME_ERRORS,
    variables: &["RUBYOPT", "RUBYLIB", "GEM_HOME", "GEM_PATH", "BUNDLE_GEMFILE", "BUNDLE_WITHOUT"],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Minitest {
    fn id(&self) -> &'static str {
        "minitest"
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

    fn detect(&self, project: &Project, _: Placement, host: &Host) -> Option<String> {
        ruby_project::test_command(project, host)
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::Other { name: "preload.rb", text: include_str!("preload.rb") }]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::MayRepeat))
    }
}
