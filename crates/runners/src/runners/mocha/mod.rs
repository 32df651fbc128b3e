//! Mocha. Its plug-in listens to the same events as the user's own reporter.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use super::node::runner_without_script;
use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Mocha;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::JavaScript),
    commands: &[&["mocha"], &["_mocha"]],
    settings_files: &[".mocharc", ".mocharc.*", "mocha.opts"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[LauncherError::new("mocha", "Error: No test files found")],
    missing_name_errors: &[
        "ReferenceError",
        "is not a function",
        "is not a constructor",
        "Cannot find module",
    ],
    variables: &["MOCHA_OPTIONS"],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Mocha {
    fn id(&self) -> &'static str {
        "mocha"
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

    fn detect(&self, project: &Project, _: Placement, _: &Host) -> Option<String> {
        let is_used = runner_without_script(project) == Some("mocha");
        if is_used { Some("npx --no-install mocha".to_owned()) } else { None }
    }

    fn scripts(&self) -> &'static [Script] {
        &[
            Script::Node(include_str!("preload.cjs")),
            Script::Other { name: "run.cjs", text: include_str!("run.cjs") },
        ]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::MayRepeat))
    }
}
