//! AVA. Its plug-in follows the events that AVA's workers send to its main process.

#[cfg(test)]
mod sample;

use std::collections::BTreeSet;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use super::node::runner_without_script;
use crate::facts::{Abilities, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;
use crate::test_result::{TestId, TestOutcome};

pub(crate) struct Ava;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::JavaScript),
    commands: &[&["ava"]],
    settings_files: &["ava.config.*"],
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

impl TestRunner for Ava {
    fn id(&self) -> &'static str {
        "ava"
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
        let is_used = runner_without_script(project) == Some("ava");
        if is_used { Some("npx --no-install ava".to_owned()) } else { None }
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

/// Whether `stream` is what `ava --tap` prints of the results that the plug-in has reported. It has
/// the file before each title, and a line of its own for each failure outside the tests.
pub(super) fn is_own_tap(stream: &TestResults, from_plugins: &TestResults) -> bool {
    if !from_plugins.runners.contains(&Runner(&Ava)) {
        return false;
    }
    let titles: BTreeSet<&str> = from_plugins.tests.keys().map(|id| id.name.as_str()).collect();
    let is_known = |id: &TestId| {
        let name = stream.function(id);
        let mut endings = name.match_indices(" › ").map(|(at, mark)| &name[at + mark.len()..]);
        titles.contains(name) || endings.any(|ending| titles.contains(ending))
    };
    let is_accounted_for = |id: &TestId| match stream.outcome(id) {
        TestOutcome::Failed => from_plugins.has_failures(),
        _ => is_known(id),
    };
    stream.tests.keys().any(|id| !id.name.is_empty() && is_known(id))
        && stream.tests.keys().all(is_accounted_for)
}
