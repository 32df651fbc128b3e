//! The Test Anything Protocol, which any program may write to a file or print.

use countersign_sandbox::Host;


use crate::facts::{Abilities, RunnerFacts};
use crate::project::{Placement, Project};
use crate::runner::TestRunner;

pub(crate) struct Tap;

const FACTS: RunnerFacts = RunnerFacts {
    family: None,
    commands: &[],
    settings_files: &[],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[],
    missing_name_errors: &[],
    variables: &[],
    output_folders: &[],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Tap {
    fn id(&self) -> &'static str {
        "tap"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: false,
            keeps_going: false,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: false,
            reports_source_names: false,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, _: &Project, _: Placement, _: &Host) -> Option<String> {
        None
    }
}
