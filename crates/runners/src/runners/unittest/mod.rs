//! Python's unittest, whichever program drives it. Its result class is patched to report to us.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Unittest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Python),
    commands: &[&["unittest"]],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &["@unittest.skip("],
    launcher_errors: &[
        LauncherError::signed("python", ": No module named "),
        LauncherError::signed("python", ": can't open file "),
        LauncherError::new("unittest", "Start directory is not importable"),
    ],
    missing_name_errors: &["AttributeError", "ImportError", "NameError", "ModuleNotFoundError"],
    variables: &["VIRTUAL_ENV"],
    output_folders: &["__pycache__"],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Unittest {
    fn id(&self) -> &'static str {
        "unittest"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: true,
            lists_tests_first: true,
            reports_scopes: true,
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
        &[Script::Python {
            module: "countersign_unittest",
            after_import: Some("unittest"),
            text: include_str!("countersign_unittest.py"),
        }]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::Unique))
    }
}
