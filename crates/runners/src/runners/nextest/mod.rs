//! cargo-nextest. It starts test binaries through the same script as Cargo, once for each test.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, RunnerFacts};
use crate::formats::{binary_run, libtest};
use crate::loaders::Script;
use crate::output::RunOutput;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;
use crate::test_result::TestOutcome;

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

    fn scripts(&self) -> &'static [Script] {
        &[Script::TestBinary(include_str!("binary.sh"))]
    }

    fn instrument(&self, setup: &mut Setup) {
        // The selected tests may belong to a later part of the command.
        if setup.request.only.is_some() {
            setup.set("NEXTEST_NO_TESTS", "pass");
        }
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(read)
    }
}

fn read(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    for mut attempt in binary_run::read_each(output, Runner(&Nextest), libtest::parse_run) {
        // nextest can retry a test until it passes, so a pass outranks a failure.
        for id in attempt.with(TestOutcome::Passed) {
            results.tests.remove(id);
        }
        attempt.tests.retain(|id, _| results.outcome(id) != TestOutcome::Passed);
        results.merge(attempt);
    }
    results
}
