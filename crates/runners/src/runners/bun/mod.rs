//! `bun test`. It has no way in for a plug-in that sees results, so `run.sh` starts it with the
//! arguments that make it write a JUnit report.

mod report;
#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use super::node::runner_without_script;
use crate::facts::{Abilities, RunnerFacts};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;
use crate::test_result::TestId;

/// A longer pattern might not fit in an environment variable.
const MAX_PATTERN_BYTES: usize = 60_000;

pub(crate) struct Bun;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::JavaScript),
    commands: &[&["bun", "test"]],
    settings_files: &["bunfig.toml"],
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

impl TestRunner for Bun {
    fn id(&self) -> &'static str {
        "bun"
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
        let is_used = runner_without_script(project) == Some("bun");
        if is_used { Some("bun test".to_owned()) } else { None }
    }

    fn scripts(&self) -> &'static [Script] {
        &[
            Script::Shim(include_str!("shim.sh")),
            Script::Other { name: "run.sh", text: include_str!("run.sh") },
            Script::Other { name: "restart.cjs", text: include_str!("restart.cjs") },
            Script::Other { name: "late_edits.cjs", text: include_str!("late_edits.cjs") },
        ]
    }

    fn instrument(&self, setup: &mut Setup) {
        setup.shim(&["bun"]);
        let restart = setup.folder().join("runners/bun/restart.cjs").display().to_string();
        // Bun splits its options at spaces, and has no way to quote one.
        if !restart.contains(char::is_whitespace) {
            setup.prepend_options("BUN_OPTIONS", format!("--preload={restart}"), None);
        }
        if let Some(pattern) = setup.request.only.as_deref().and_then(title_pattern) {
            setup.set("COUNTERSIGN_BUN_TITLES", &pattern);
        }
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| report::read(output, Runner(&Self)))
    }
}

/// A pattern for the titles of `tests`, or `None` if all tests have to run. Files are not left out,
/// as they share one process, in which any of them can change how the others assert.
fn title_pattern(tests: &[TestId]) -> Option<String> {
    let mut titles = Vec::new();
    for id in tests {
        let title = id.name.rsplit("::").next().filter(|title| !title.is_empty())?;
        titles.push(regex::escape(title));
    }
    let pattern = format!("(?:{})$", titles.join("|"));
    if pattern.len() > MAX_PATTERN_BYTES || pattern.contains('\0') { None } else { Some(pattern) }
}
