//! `go test`. Go starts each package's test binary through a script of ours, which keeps its output.

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use crate::facts::{Abilities, DownloadFolder, LauncherError, RunnerFacts};
use crate::project::{Placement, Project};
use crate::runner::TestRunner;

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
    download_folder: Some(DownloadFolder { program: "go", variable: "GOMODCACHE", user_settings: |_| None }),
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
        if placement == Placement::Nested && project.has_file("", 1, |name| name.ends_with("_test.go")) {
            return Some("go test .".to_owned());
        }
        None
    }
}
