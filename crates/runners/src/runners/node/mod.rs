//! Node.js's own runner, `node:test`, and the package managers that start any JavaScript runner.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;
use countersign_source::shell::invocations;
use serde_json::Value;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::manifests::parse_manifest;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct NodeTest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::JavaScript),
    commands: &[&["node", "--test"]],
    settings_files: &["node.config.json"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[
        LauncherError::new("npm", "Missing script: "),
        LauncherError::new("npm", "Could not read package.json"),
        LauncherError::new("yarn", "error Command \""),
    ],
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

impl TestRunner for NodeTest {
    fn id(&self) -> &'static str {
        "node"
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
        let manifest = read_manifest(project)?;
        if !has_test_script(&manifest) {
            return None;
        }
        Some(format!("{} test", package_manager(project, &manifest)))
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::Node(include_str!("preload.cjs"))]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::MayRepeat))
    }
}

/// The project's `package.json`, if it has one that can be read.
pub(super) fn read_manifest(project: &Project) -> Option<Value> {
    let name = "package.json";
    parse_manifest(&project.root.join(name), &project.read_text(name)?)
}

/// Whether there is a test script that does more than print and exit, as `npm init` writes it.
/// Such a script is the project's test command, whichever runner it starts.
pub(super) fn has_test_script(manifest: &Value) -> bool {
    let placeholders = ["echo", "printf", "true", "false", ":", "exit"];
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    invocations(script).iter().any(|call| !placeholders.contains(&call.words[0].as_str()))
}

/// The package manager that the manifest names, or else the one whose lock file the project has.
fn package_manager(project: &Project, manifest: &Value) -> &'static str {
    let managers =
        [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"), ("npm", "package-lock.json")];
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock_file = || managers.iter().find(|(_, lock_file)| project.has(lock_file));
    by_name.or_else(by_lock_file).map_or("npm", |(name, _)| name)
}
