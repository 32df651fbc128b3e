//! `cargo test`. Cargo starts each test binary through a script of ours, which keeps its output.

pub(crate) mod config;
pub(crate) mod log;
#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use self::config::cargo_home;
use crate::facts::{Abilities, DownloadFolder, LauncherError, RunnerFacts};
use crate::formats::{binary_run, libtest};
use crate::loaders::{Script, binary_wrapper};
use crate::output::RunOutput;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Cargo;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Rust),
    commands: &[&["cargo", "test"]],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &["#[ignore"],
    launcher_errors: &[
        LauncherError::new("cargo", "error: could not find `Cargo.toml`"),
        LauncherError::new("cargo", "error: no such command"),
        LauncherError::new("cargo", "but --offline was specified"),
        LauncherError::new("cargo", "you're using offline mode"),
    ],
    missing_name_errors: &[],
    variables: &["RUSTUP_TOOLCHAIN"],
    output_folders: &["target"],
    content_addressed_cache: None,
    download_folder: Some(DownloadFolder {
        program: "cargo",
        variable: "CARGO_HOME",
        user_settings: |host| Some(cargo_home(host)?.join("config.toml")),
    }),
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

    fn scripts(&self) -> &'static [Script] {
        &[Script::TestBinary(include_str!("binary.sh"))]
    }

    fn instrument(&self, setup: &mut Setup) {
        let folders = setup.paths.enclosing_folders().map(|folder| folder.join(".cargo"));
        if config::has_runner(folders.chain(cargo_home(setup.host))) {
            tracing::debug!("the project's own Cargo runner stays, so Cargo's output is read");
            return;
        }
        let wrapper = binary_wrapper(setup);
        let arch = std::env::consts::ARCH.to_uppercase();
        for system in ["UNKNOWN_LINUX_GNU", "UNKNOWN_LINUX_MUSL", "APPLE_DARWIN"] {
            setup.set(&format!("CARGO_TARGET_{arch}_{system}_RUNNER"), &wrapper);
        }
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(read)
    }
}

fn read(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    for binary in binary_run::read_each(output, Runner(&Cargo), libtest::parse_run) {
        results.merge(binary);
    }
    // Only Cargo's output has the documentation tests. It has the others too, for a project whose
    // binaries were not started through our script.
    let is_wrapped = results.is_readable() || output.plugin_files_with("nextest").next().is_some();
    for section in log::sections(output.log) {
        if section.is_doctests() || !is_wrapped {
            results.merge(section.parse());
            results.runners.insert(Runner(&Cargo));
        }
    }
    results
}
