//! Vitest. It is given extra arguments that make it write a JSON report in Jest's format.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Vitest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::JavaScript),
    commands: &[&["vitest"]],
    settings_files: &["vitest.*.*", "vite.*.*"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[],
    missing_name_errors: &[
        "ReferenceError",
        "is not a function",
        "is not a constructor",
        "Cannot find module",
    ],
    variables: &[],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Vitest {
    fn id(&self) -> &'static str {
        "vitest"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: true,
            lists_tests_first: false,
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
        &[Script::Node(include_str!("preload.cjs"))]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::MayRepeat))
    }
}
