//! Node.js's own runner, `node:test`, and the package managers that start any JavaScript runner.

#[cfg(test)]
mod sample;

use std::path::Path;

use countersign_sandbox::Host;
use countersign_source::shell::invocations;
use countersign_source::{LanguageFamily, language_family};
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

    fn detect(&self, project: &Project, _: Placement, host: &Host) -> Option<String> {
        let manifest = read_manifest(project)?;
        if !has_test_script(&manifest) {
            return None;
        }
        match package_manager(project, &manifest) {
            // `bun test` would start Bun's own runner, and not the script.
            "bun" if host.find("bun", project.root).is_ok() => Some("bun run test".to_owned()),
            "bun" => Some("npm test".to_owned()),
            manager => Some(format!("{manager} test")),
        }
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
fn read_manifest(project: &Project) -> Option<Value> {
    let name = "package.json";
    parse_manifest(&project.root.join(name), &project.read_text(name)?)
}

/// Whether there is a test script that does more than print and exit, as `npm init` writes it.
/// Such a script is the project's test command, whichever runner it starts.
fn has_test_script(manifest: &Value) -> bool {
    let placeholders = ["echo", "printf", "true", "false", ":", "exit"];
    let script = manifest["scripts"]["test"].as_str().unwrap_or_default();
    invocations(script).iter().any(|call| !placeholders.contains(&call.words[0].as_str()))
}

/// The id of the runner that a package with no test script has tests for.
pub(super) fn runner_without_script(project: &Project) -> Option<&'static str> {
    let manifest = read_manifest(project)?;
    if has_test_script(&manifest) {
        return None;
    }
    let depends_on = |name: &str| {
        ["devDependencies", "dependencies"].iter().any(|list| manifest[list].get(name).is_some())
    };
    // Without settings, Mocha looks only in the folder `test`.
    let has_mocha_tests = || {
        manifest.get("mocha").is_some()
            || project.has_file("", 1, |name| name.starts_with(".mocharc"))
            || project.has_file("test", 1, is_javascript)
    };
    let has_ava_tests = || {
        manifest.get("ava").is_some()
            || project.has_file("", 1, |name| name == "test.js" || name.starts_with("ava.config."))
            || ["test", "tests"].iter().any(|folder| project.has_file(folder, 3, is_javascript))
            || has_named_tests(project)
    };
    let uses_bun = package_manager(project, &manifest) == "bun" || project.has("bunfig.toml");
    if depends_on("mocha") && has_mocha_tests() {
        Some("mocha")
    } else if depends_on("ava") && has_ava_tests() {
        Some("ava")
    } else if uses_bun && !depends_on("jest") && !depends_on("vitest") && has_named_tests(project) {
        Some("bun")
    } else {
        None
    }
}

fn is_javascript(name: &str) -> bool {
    [".js", ".cjs", ".mjs"].iter().any(|ending| name.ends_with(ending))
}

/// Whether the usual folders have a file such as `cart.test.ts`.
fn has_named_tests(project: &Project) -> bool {
    let is_test = |name: &str| {
        [".test.", ".spec.", "_test.", "_spec."].iter().any(|word| name.contains(word))
            && language_family(Path::new(name)) == Some(LanguageFamily::JavaScript)
    };
    let folders = ["src", "lib", "test", "tests", "__tests__"];
    project.has_file("", 1, is_test)
        || folders.iter().any(|folder| project.has_file(folder, 6, is_test))
}

/// The package manager that the manifest names, or else the one whose lock file the project has.
fn package_manager(project: &Project, manifest: &Value) -> &'static str {
    let managers = [
        ("pnpm", "pnpm-lock.yaml"),
        ("yarn", "yarn.lock"),
        ("npm", "package-lock.json"),
        ("bun", "bun.lock"),
        ("bun", "bun.lockb"),
    ];
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock_file = || managers.iter().find(|(_, lock_file)| project.has(lock_file));
    by_name.or_else(by_lock_file).map_or("npm", |(name, _)| name)
}
