//! cargo-nextest. It starts test binaries through the same script as Cargo, once for each test.

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, RunnerFacts};
use crate::project::{Placement, Project};
use crate::runner::TestRunner;

pub(crate) struct Nextest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Rust),
    commands: &[&["nextest"]],
    settings_files: &["nextest.toml"],
    collection_hook: None,
    unconditional_skips: &["#[ignore"],
    launcher_errors: &[],
    missing_name_errors: &[],
    variables: &["RUSTUP_TOOLCHAIN"],
    output_folders: &["target"],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Nextest {
    fn id(&self) -> &'static str {
        "nextest"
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

    fn detect(&self, _: &Project, _: Placement, _: &Host) -> Option<String> {
        None
    }
}
