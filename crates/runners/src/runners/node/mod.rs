//! Node.js's own runner, `node:test`, and the package managers that start any JavaScript runner.

use countersign_source::shell::invocations;
use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, LauncherError, RunnerFacts};
use crate::project::{Placement, Project};
use crate::runner::TestRunner;

pub(crate) struct NodeTest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::JavaScript),
    commands: &[&["node", "--test"]],
    settings_files: &["node.config.json"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[LauncherError::new("npm", "Missing script: "), LauncherError::new("npm", "Could not read package.json"), LauncherError::new("yarn", "error Command \"")],
    missing_name_errors: &["ReferenceError", "is not a function", "is not a constructor", "Cannot find module"],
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
        Some(format!("{} test", node_manager(project)?))
    }
}

fn node_manager(project: &Project) -> Option<&'static str> {
    let package: serde_json::Value = serde_json::from_str(&project.read_text("package.json")?).ok()?;
    // A test script such as the one that `npm init` writes only prints and exits.
    let calls = invocations(package["scripts"]["test"].as_str()?);
    let placeholders = ["echo", "printf", "true", "false", ":", "exit"];
    if calls.iter().all(|call| placeholders.contains(&call.words[0].as_str())) {
        return None;
    }
    let declared = package["packageManager"].as_str().unwrap_or_default();
    let managers =
        [("pnpm", "pnpm-lock.yaml"), ("yarn", "yarn.lock"), ("npm", "package-lock.json")];
    let by_name = managers.iter().find(|(name, _)| declared.starts_with(name));
    let by_lock = || managers.iter().find(|(_, lock)| project.has(lock));
    Some(by_name.or_else(by_lock).map_or("npm", |(name, _)| name))
}
