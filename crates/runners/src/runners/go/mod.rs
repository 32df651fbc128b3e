//! `go test`. Go starts each package's test binary through a script of ours, which keeps its output.

#[cfg(test)]
mod sample;
mod settings;
pub(crate) mod verbose;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, DownloadFolder, LauncherError, RunnerFacts};
use crate::formats::binary_run;
use crate::loaders::{Script, binary_wrapper};
use crate::output::RunOutput;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::results::TestResults;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Go;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Go),
    commands: &[&["go", "test"], &["gotestsum"]],
    settings_files: &["go.work"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[LauncherError::new("go", "does not contain main module")],
    missing_name_errors: &[],
    variables: &["GOFLAGS"],
    output_folders: &[],
    content_addressed_cache: Some("cache/go-build"),
    download_folder: Some(DownloadFolder {
        program: "go",
        variable: "GOMODCACHE",
        user_settings: |_| None,
    }),
};

impl TestRunner for Go {
    fn id(&self) -> &'static str {
        "go"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: false,
            lists_tests_first: false,
            reports_scopes: true,
            reports_source_names: true,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, project: &Project, placement: Placement, _: &Host) -> Option<String> {
        if project.has("go.mod") {
            return Some("go test ./...".to_owned());
        }
        if placement == Placement::Nested
            && project.has_file("", 1, |name| name.ends_with("_test.go"))
        {
            return Some("go test .".to_owned());
        }
        None
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::TestBinary(include_str!("binary.sh")), Script::Shim(include_str!("shim.sh"))]
    }

    fn instrument(&self, setup: &mut Setup) {
        setup.shim(&["go"]);
        // With `-count=1`, Go replays no earlier result.
        let flags = format!("-count=1 -exec={}", binary_wrapper(setup));
        setup.prepend_options("GOFLAGS", flags, settings::stored_flags(setup.host));
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(read)
    }
}

fn read(output: &RunOutput) -> TestResults {
    let mut results = TestResults::default();
    for package in
        binary_run::read_each(output, Runner(&Go), |run| verbose::parse(&run.scope, &run.output))
    {
        results.merge(package);
    }
    results
}
