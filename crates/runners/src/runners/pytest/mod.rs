//! pytest, which reports through a plug-in of ours, and the tools that start it: tox and nox.

pub(super) mod environment;
#[cfg(test)]
mod sample;

use countersign_sandbox::Host;
use countersign_source::LanguageFamily;
use countersign_workspace::PYTHON_MANIFESTS;

use self::environment::{pytest_command, pytest_in_own_environment};
use super::django;
use crate::facts::{Abilities, CollectionHook, LauncherError, RunnerFacts};
use crate::formats::events::{self, TestNames};
use crate::loaders::Script;
use crate::project::{Placement, Project};
use crate::reader::Reader;
use crate::runner::{Runner, TestRunner};
use crate::setup::Setup;

pub(crate) struct Pytest;

const FACTS: RunnerFacts = RunnerFacts {
    family: Some(LanguageFamily::Python),
    commands: &[&["pytest"], &["py.test"]],
    settings_files: &[
        "conftest.py",
        "pytest.{ini,toml}",
        ".pytest.{ini,toml}",
        "tox.ini",
        "setup.cfg",
    ],
    collection_hook: Some(CollectionHook {
        file: "conftest.py",
        variable: "collect_ignore",
        function: "pytest_ignore_collect",
    }),
    unconditional_skips: &["@pytest.mark.skip("],
    launcher_errors: &[
        LauncherError::new("pytest", "ERROR: usage: "),
        LauncherError::new("pytest", "ERROR: file or directory not found"),
    ],
    missing_name_errors: &["AttributeError", "ImportError", "NameError", "ModuleNotFoundError"],
    variables: &["VIRTUAL_ENV"],
    output_folders: &["__pycache__", ".pytest_cache"],
    content_addressed_cache: None,
    download_folder: None,
};

impl TestRunner for Pytest {
    fn id(&self) -> &'static str {
        "pytest"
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

    fn detect(&self, project: &Project, placement: Placement, host: &Host) -> Option<String> {
        if !uses_pytest(project) {
            return None;
        }
        let command = pytest_command(project, host);
        // Only a packaged project in the artifact root is put on the import path for every command.
        if placement == Placement::Nested {
            let is_src_layout = project.has_file("src", 2, |name| name.ends_with(".py"))
                && !project.has("src/__init__.py");
            let own_path = if is_src_layout { "src:." } else { "." };
            return Some(format!("PYTHONPATH={own_path}:$PYTHONPATH {command}"));
        }
        let is_packaged = PYTHON_MANIFESTS.iter().any(|name| project.has(name));
        // `python -m` puts the current folder on the import path by itself.
        let needs_path = command.starts_with("pytest") && !is_packaged;
        Some(if needs_path { format!("PYTHONPATH=. {command}") } else { command })
    }

    fn scripts(&self) -> &'static [Script] {
        &[
            Script::Python {
                module: "countersign_attach_pytest",
                after_import: Some("_pytest.config"),
                text: include_str!("countersign_attach_pytest.py"),
            },
            Script::Python {
                module: "countersign_pytest",
                after_import: None,
                text: include_str!("countersign_pytest.py"),
            },
            Script::Python {
                module: "countersign_tox",
                after_import: Some("tox.tox_env.api"),
                text: include_str!("countersign_tox.py"),
            },
            Script::Python {
                module: "countersign_nox",
                after_import: Some("nox.sessions"),
                text: include_str!("countersign_nox.py"),
            },
            Script::Python {
                module: "countersign_environments",
                after_import: None,
                text: include_str!("countersign_environments.py"),
            },
            Script::Shim(include_str!("shim.sh")),
        ]
    }

    fn instrument(&self, setup: &mut Setup) {
        setup.shim(&["pytest", "py.test", "coverage", "tox", "nox"]);
        // A pytest from which `PYTHONPATH` is kept writes a JUnit report.
        let report =
            format!("--junitxml={}", setup.paths.plugin_output().join("pytest.xml").display());
        let report = shlex::try_quote(&report).unwrap_or_default();
        setup
            .prepend_fallback_options("PYTEST_ADDOPTS", format!("{report} -o junit_family=xunit1"));
    }

    fn reader(&self) -> Reader {
        Reader::Plugin(|output| events::read(output, Runner(&Self), TestNames::Unique))
    }
}

/// Whether the project itself says that it uses pytest.
pub(super) fn configures_pytest(project: &Project) -> bool {
    let shared_settings = ["pyproject.toml", "setup.cfg", "tox.ini", "tox.toml", "noxfile.py"];
    ["pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py", "test/conftest.py"]
        .iter()
        .any(|name| project.has(name))
        || shared_settings.iter().any(|name| project.mentions(name, "pytest"))
}

fn uses_pytest(project: &Project) -> bool {
    configures_pytest(project)
        || (has_test_files(project) && django::test_script(project).is_none())
}

/// Whether nothing speaks for pytest but the names of some files.
pub(crate) fn is_only_guessed(project: &Project, host: &Host) -> bool {
    uses_pytest(project)
        && !configures_pytest(project)
        && pytest_in_own_environment(project, host).is_none()
}

fn has_test_files(project: &Project) -> bool {
    let is_test = |name: &str| {
        name == "conftest.py"
            || name.ends_with("_test.py")
            || (name.starts_with("test_") && name.ends_with(".py"))
    };
    project.has_file("", 1, is_test)
        || ["tests", "test"].iter().any(|folder| project.has_file(folder, 3, is_test))
}
