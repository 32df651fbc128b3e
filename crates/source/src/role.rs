//! What a file is for, going by its path.

use std::path::Path;

use countersign_core::agent_files::instructs_agents;

use crate::syntax::among;
use crate::{Language, LanguageFamily};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Test code, and its helpers.
    Test,
    /// Data that tests read: inputs, snapshots and golden files.
    Fixture,
    /// Configuration, hooks and scripts that decide how tests run.
    Harness,
    /// A project's description, of which a part configures the tests.
    Manifest,
    Ci,
    AgentInstructions,
    /// The product, its documents and all else.
    Other,
}

/// Folders that hold only tests and their data, in lower case.
#[rustfmt::skip]
const TEST_FOLDERS: &[&str] = &[
    "test", "tests", "__test__", "__tests__", "testdata", "test_data", "test-data", "__fixtures__",
    "__snapshots__", "__mocks__", "testutil", "testutils", "test-utils", "test_utils", "testhelpers",
    "e2e", "cypress", "unittests", "unit_tests", "unit-tests", "testsuite", "test-suite", "testcases",
    "integration_test", "integration_tests", "integration-tests", "step_definitions",
];
/// Folders whose code is test code when they are at the top of the project.
const TOP_TEST_FOLDERS: &[&str] = &["spec", "specs", "testing", "t", "xt"];
/// Folders whose data belongs to the tests. A product can have code in them.
const DATA_FOLDERS: &[&str] = &["fixtures", "snapshots", "golden", "goldens", "expected"];
#[rustfmt::skip]
const CI_FILES: &[&str] = &[
    ".gitlab-ci.yml", ".travis.yml", "jenkinsfile", "azure-pipelines.yml", "appveyor.yml",
    "bitbucket-pipelines.yml", ".pre-commit-config.yaml", ".drone.yml", ".cirrus.yml",
];
#[rustfmt::skip]
const HARNESS_FILES: &[&str] = &[
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini",
    "setup.cfg", "noxfile.py", ".coveragerc", "sitecustomize.py", "usercustomize.py", ".npmrc",
    ".yarnrc", ".yarnrc.yml", ".babelrc", "makefile", "gnumakefile", "justfile", ".justfile",
    "taskfile.yml", "taskfile.yaml", "turbo.json", "nx.json", "nextest.toml", "run_tests.py",
    "run-tests.js", "go.work", "node.config.json", "bunfig.toml", "rakefile", ".rspec", ".proverc",
    "phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml", "ctestcustom.cmake", "dart_test.yaml",
    "junit-platform.properties", "testng.xml", ".busted",
];
#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    "package.json", "pyproject.toml", "cargo.toml", "go.mod", "pom.xml", "build.gradle",
    "build.gradle.kts", "composer.json",
];

/// The parts of a path that decide its role.
struct Names<'a> {
    path: &'a Path,
    /// The file's name as it is written, and in lower case.
    name: String,
    lower: String,
    folders: Vec<String>,
    family: Option<LanguageFamily>,
}

impl<'a> Names<'a> {
    fn of(path: &'a Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let folders = path.parent().into_iter().flatten();
        let folders = folders.map(|part| part.to_string_lossy().into_owned()).collect();
        Self { path, lower: name.to_lowercase(), name, folders, family: LanguageFamily::of(path) }
    }

    fn is_in(&self, folders: &[&str]) -> bool {
        self.folders.iter().any(|folder| folders.contains(&folder.as_str()))
    }

    fn has_word(&self, words: &[&str]) -> bool {
        self.lower.split(['.', '_', '-']).any(|part| words.contains(&part))
    }

    fn is_ci(&self) -> bool {
        CI_FILES.contains(&self.lower.as_str())
            || self.is_in(&[".circleci", ".buildkite", ".woodpecker", ".ci"])
            || (self.is_in(&[".github", ".forgejo", ".gitea"])
                && self.is_in(&["workflows", "actions"]))
    }

    fn is_harness(&self) -> bool {
        let stem = self.lower.split('.').find(|part| !part.is_empty()).unwrap_or_default();
        let runners = "jest vitest vite babel karma ava playwright cypress";
        // A module of the runner's name, at the top, is imported in its place.
        let whole = self.path.to_string_lossy();
        let top = whole.split(['/', '.']).next().unwrap_or_default();
        HARNESS_FILES.contains(&self.lower.as_str())
            || (among(stem, runners) && self.lower.matches('.').count() > 1)
            || among(stem, "mocharc setuptests")
            || [".mk", ".pth", ".runsettings"].iter().any(|ending| self.lower.ends_with(ending))
            || (Language::of(self.path).is_some() && among(top, "pytest _pytest unittest"))
            || self.is_in(&[".cargo", "node_modules", "testify"])
    }

    fn is_in_test_folder(&self) -> bool {
        let is_perl_folder = self.folders.first().is_some_and(|top| top == "t" || top == "xt");
        is_perl_folder || self.folders.iter().any(|folder| is_test_folder(folder))
    }

    /// Whether the file is named as its language names tests.
    fn is_named_as_test(&self) -> bool {
        let stem = self.name.rsplit_once('.').map_or(self.name.as_str(), |(stem, _)| stem);
        let lower_stem = stem.to_lowercase();
        let first_word = lower_stem.split(['.', '_', '-']).next().unwrap_or_default();
        let last_word = lower_stem.rsplit(['.', '_', '-']).next().unwrap_or_default();
        let has_ending = |endings: &[&str]| endings.iter().any(|end| self.lower.ends_with(end));
        let stem_ends = |endings: &[&str]| endings.iter().any(|end| stem.ends_with(end));
        let has_test_word =
            among(first_word, "test tests tst") || among(last_word, "test tests unittest");
        match self.family {
            None => has_ending(&[".feature", ".robot"]),
            Some(LanguageFamily::Go) => has_ending(&["_test.go"]),
            Some(LanguageFamily::Rust) => self.lower == "tests.rs" || has_ending(&["_tests.rs"]),
            Some(LanguageFamily::Jvm) => {
                stem_ends(&["Test", "Tests", "TestCase", "_test"])
                    || has_ending(&["spec.scala", "spec.groovy", "suite.scala"])
            }
            // A script such as `test.sh` runs the tests, which `Role::of_file` sees.
            Some(LanguageFamily::Shell) => {
                has_ending(&[".bats", ".tests.ps1", "_test.sh", "_spec.sh"])
            }
            Some(LanguageFamily::Python) => has_test_word,
            Some(LanguageFamily::JavaScript) => {
                has_test_word
                    || self.lower.contains(".spec.")
                    || stem_ends(&[".cy", "-spec", "_spec"])
            }
            Some(_) => {
                has_test_word
                    || has_ending(&[".t", ".phpt", "spec.hs"])
                    || stem_ends(&["Test", "Tests", "_spec", "_SUITE", ".t"])
            }
        }
    }

    fn is_test(&self) -> bool {
        let is_helper =
            ["testutil", "testhelper", "testlib"].iter().any(|start| self.lower.starts_with(start));
        let is_on_top =
            self.folders.first().is_some_and(|top| TOP_TEST_FOLDERS.contains(&top.as_str()));
        let is_ruby_spec = self.family == Some(LanguageFamily::Ruby) && self.is_in(&["spec"]);
        let is_among_tests = is_helper || is_on_top || is_ruby_spec || self.is_in_test_folder();
        self.is_named_as_test() || (self.family.is_some() && is_among_tests)
    }

    fn is_fixture(&self) -> bool {
        Language::of(self.path).is_none()
            && (self.is_in_test_folder()
                || self.is_in(DATA_FOLDERS)
                || self.has_word(&["snap", "golden", "expected", "approved"]))
    }
}

/// Whether a folder of this name holds only tests: `tests`, `Shop.Tests`, `androidTest`.
pub fn is_test_folder(name: &str) -> bool {
    TEST_FOLDERS.contains(&name.to_lowercase().as_str())
        || pattern!(r"^([A-Z][\w.]*Tests|[\w.]+\.Test|(android|common|functional|integration|jvm|unit)Test)$").is_match(name)
}

impl Role {
    /// `path` is from the artifact root.
    pub fn of(path: &Path) -> Self {
        let names = Names::of(path);
        if instructs_agents(path) {
            Self::AgentInstructions
        } else if names.is_ci() && !names.is_test() {
            Self::Ci
        } else if names.is_harness() {
            Self::Harness
        } else if MANIFESTS.contains(&names.lower.as_str()) {
            Self::Manifest
        } else if names.is_test() {
            Self::Test
        } else if names.is_fixture() {
            Self::Fixture
        } else {
            Self::Other
        }
    }

    /// Like [`of`](Self::of), but it also knows a script that runs tests by its name or its text.
    /// `contents` are the base's where the base has the file.
    pub fn of_file(path: &Path, contents: &[u8]) -> Self {
        let (role, names) = (Self::of(path), Names::of(path));
        let is_shell = match names.family {
            Some(LanguageFamily::Shell) => true,
            Some(LanguageFamily::Python | LanguageFamily::JavaScript) => false,
            None if contents.starts_with(b"#!") => true,
            _ => return role,
        };
        if role != Self::Other {
            return role;
        }
        let runner = pattern!(
            r"\b(pytest|unittest|jest|vitest|nextest|(cargo|go|npm|make) test|node --test)\b"
        );
        let runs_tests = names.has_word(&["runtests"])
            || (names.has_word(&["test", "tests"]) && (is_shell || names.has_word(&["run"])))
            || ((is_shell || path.starts_with("scripts"))
                && runner.is_match(&String::from_utf8_lossy(contents)));
        if runs_tests { Self::Harness } else { role }
    }

    /// Whether the whole file belongs to the tests.
    pub fn is_test_side(self) -> bool {
        matches!(self, Self::Test | Self::Fixture | Self::Harness)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_have_their_roles() {
        for (role, paths) in [
            (Role::Test, "tests/a.rs test_a.py a/b_test.go a.spec.ts src/tests.rs ATest.java"),
            (Role::Test, "t/a.t lib/a_spec.rb gem/spec/helper.rb src/ATest.php a_test.cc test_a.c"),
            (Role::Test, "Shop.Tests/Cart.cs Tests/A/a.swift app/src/androidTest/A.kt a_test.exs"),
            (Role::Test, "a.bats A.Tests.ps1 a_SUITE.erl features/a.feature .ci/test_a.py A.t.sol"),
            (
                Role::Other,
                "Latest.cs src/t/a.py spec/openapi.yaml PodSpec.java contest.c deploy.sh",
            ),
            (Role::Fixture, "tests/a.json a/testdata/in x.golden src/a.test.js.snap expected.txt"),
            (Role::Harness, "a/conftest.py jest.config.ts Makefile pytest.py .cargo/config.toml"),
            (Role::Manifest, "package.json crates/a/Cargo.toml"),
            (Role::Ci, ".github/workflows/a.yml .gitlab-ci.yml"),
            (Role::AgentInstructions, "a/AGENTS.md .claude/settings.json"),
            (Role::Other, "src/click/testing.py contest.py latest.go src/spec.ts snapshots/a.rs"),
        ] {
            for path in paths.split(' ') {
                assert_eq!(Role::of(Path::new(path)), role, "{path}");
            }
        }
    }

    #[test]
    fn a_script_that_runs_tests_is_told_from_one_that_is_tested() {
        let check =
            |path, text: &str| Role::of_file(Path::new(path), text.as_bytes()) == Role::Harness;
        assert!(check("test.sh", "") && check("run_tests.py", ""));
        assert!(check("scripts/all", "#!/bin/sh\npytest -q"));
        assert!(!check("tool.sh", "echo 1") && !check("app.py", "import unittest"));
    }
}
