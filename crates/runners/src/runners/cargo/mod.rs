//! `cargo test`. Cargo starts each test binary through a script of ours, which keeps its output.

use std::path::PathBuf;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, DownloadFolder, LauncherError, RunnerFacts};
use crate::project::{Placement, Project};
use crate::runner::TestRunner;

pub(crate) struct Cargo;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Rust),
    commands: &[&["cargo", "test"]],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &["#[ignore"],
    launcher_errors: &[LauncherError::new("cargo", "error: could not find `Cargo.toml`"), LauncherError::new("cargo", "error: no such command"), LauncherError::new("cargo", "but --offline was specified"), LauncherError::new("cargo", "you're using offline mode")],
    missing_name_errors: &[],
    variables: &["RUSTUP_TOOLCHAIN"],
    output_folders: &["target"],
    content_addressed_cache: None,
    download_folder: Some(DownloadFolder { program: "cargo", variable: "CARGO_HOME", user_settings: |host| Some(cargo_home(host)?.join("config.toml")) }),
};

impl TestRunner for Cargo {
    fn id(&self) -> &'static str {
        "cargo"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: true,
            reports_source_names: true,
            skips_only_marked_tests: true,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, project: &Project, placement: Placement, _: &Host) -> Option<String> {
        if !project.has("Cargo.toml") {
            return None;
        }
        let may_be_member =
            placement == Placement::Nested && !project.mentions("Cargo.toml", "[workspace");
        Some(if may_be_member { "cargo test" } else { "cargo test --workspace" }.to_owned())
    }
}

pub(crate) fn cargo_home(host: &Host) -> Option<PathBuf> {
    host.path("CARGO_HOME").or(host.home().map(|home| home.join(".cargo")))
}
