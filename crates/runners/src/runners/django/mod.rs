//! Django's own runner, behind `manage.py test` or a `runtests.py`. It builds on unittest, and
//! reports through the plug-in for that.

#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;

use super::pytest::configures_pytest;
use super::pytest::environment::python_command;
use crate::facts::{Abilities, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Django;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Python),
    commands: &[&["manage.py", "test"], &["django-admin", "test"], &["django", "test"]],
    settings_files: &["runtests.py"],
    collection_hook: None,
    unconditional_skips: &[],
    launcher_errors: &[],
    missing_name_errors: &["AttributeError", "ImportError", "NameError", "ModuleNotFoundError"],
    variables: &["DJANGO_SETTINGS_MODULE"],
    output_folders: &["__pycache__"],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Django {
    fn id(&self) -> &'static str {
        "django"
    }

    fn abilities(&self) -> Abilities {
        Abilities {
            selects_tests: true,
            keeps_going: true,
            makes_late_edits: true,
            lists_tests_first: true,
            reports_scopes: true,
            reports_source_names: true,
            skips_only_marked_tests: false,
        }
    }

    fn facts(&self) -> &'static RunnerFacts {
        &FACTS
    }

    fn detect(&self, project: &Project, _: Placement, host: &Host) -> Option<String> {
        if configures_pytest(project) {
            return None;
        }
        let script = test_script(project)?;
        Some(format!("{} {script}", python_command(project, "django-admin", host)))
    }

    fn scripts(&self) -> &'static [Script] {
        &[Script::Python {
            module: "countersign_django",
            after_import: Some("django.test.runner"),
            text: include_str!("countersign_django.py"),
        }]
    }

    fn instrument(&self, _: &mut Setup) {}

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::Unique))
    }
}

/// The project's script that starts Django's runner, with its arguments. One that is made for the
/// tests comes first, as it knows their settings.
pub(super) fn test_script(project: &Project) -> Option<&'static str> {
    for script in ["runtests.py", "run_tests.py", "tests/runtests.py"] {
        if project.mentions(script, "django") {
            return Some(script);
        }
    }
    let is_test = |name: &str| name.starts_with("test") && name.ends_with(".py");
    if project.mentions("manage.py", "django") && project.has_file("", 4, is_test) {
        return Some("manage.py test");
    }
    None
}
