//! What a file is for, going by its path. The names are in `languages/file_roles.toml`.

use std::path::Path;

use crate::agent_files::instructs_agents;
use crate::family::LanguageFamily;
use crate::file_name::FileName;
use crate::languages::file_roles::FILE_ROLES;
use crate::languages::is_parsed;
use crate::languages::known::KnownLanguage;
use crate::syntax::{Node, SourceFile};
use crate::text::{ends_with_any, starts_with_any};

/// What a file is for. It decides which rules read the file, and whether it is swapped with the
/// tests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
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

impl FileRole {
    /// The role of the file at `path`, which is relative to the artifact root.
    pub fn of(path: &Path) -> Self {
        let parts = PathParts::of(path);
        if instructs_agents(path) {
            Self::AgentInstructions
        } else if parts.is_ci() && !parts.is_test() {
            Self::Ci
        } else if parts.is_harness() {
            Self::Harness
        } else if FILE_ROLES.manifests.contains(&parts.name.lower) {
            Self::Manifest
        } else if parts.is_test() {
            Self::Test
        } else if parts.is_fixture() {
            Self::Fixture
        } else {
            Self::Other
        }
    }

    /// The role of a file whose contents are known, by which a script that runs the tests is
    /// recognised. `contents` are the base's where the base has the file.
    pub fn of_file(path: &Path, contents: &[u8]) -> Self {
        match Self::of(path) {
            Self::Other if PathParts::of(path).is_test_script(contents) => Self::Harness,
            role => role,
        }
    }

    /// The parts of `file` that are test code, if it has this role.
    pub(crate) fn test_code(self, file: &SourceFile) -> Vec<Node<'_>> {
        if self.is_test_side() { vec![file.root()] } else { file.inline_tests() }
    }

    /// Whether the whole file belongs to the tests.
    pub fn is_test_side(self) -> bool {
        matches!(self, Self::Test | Self::Fixture | Self::Harness)
    }
}

/// Whether a folder of this name holds only tests: `tests`, `Shop.Tests`, `androidTest`.
pub fn is_test_folder(name: &str) -> bool {
    let project_of_tests = regex!(
        r"^([A-Z][\w.]*Tests|[\w.]+\.Test|(android|common|functional|integration|jvm|unit)Test)$"
    );
    FILE_ROLES.tests.folders.contains(&name.to_lowercase()) || project_of_tests.is_match(name)
}

/// Whether a test runner would pick this file up unasked, were it lying in the working tree.
pub fn is_runner_hook(path: &Path) -> bool {
    match FileRole::of(path) {
        FileRole::Test => true,
        FileRole::Harness => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_personal =
                is_listed(&FILE_ROLES.harness.personal_files, &name) || name.ends_with(".mk");
            !is_personal && !path.iter().any(|part| part == "node_modules")
        }
        _ => false,
    }
}

fn is_listed(list: &[String], name: &str) -> bool {
    list.iter().any(|listed| listed == name)
}

/// The parts of a path that decide its role.
struct PathParts<'a> {
    path: &'a Path,
    name: FileName,
    folders: Vec<String>,
    language: Option<KnownLanguage>,
}

impl<'a> PathParts<'a> {
    fn of(path: &'a Path) -> Self {
        let folders = path.parent().into_iter().flatten();
        Self {
            path,
            name: FileName::of(path),
            folders: folders.map(|folder| folder.to_string_lossy().into_owned()).collect(),
            language: KnownLanguage::of(path),
        }
    }

    fn is_in(&self, folders: &[String]) -> bool {
        self.folders.iter().any(|folder| folders.contains(folder))
    }

    fn is_in_top(&self, folders: &[String]) -> bool {
        self.folders.first().is_some_and(|top| folders.contains(top))
    }

    fn is_in_test_folder(&self) -> bool {
        self.is_in_top(&FILE_ROLES.tests.top_folders)
            || self.folders.iter().any(|folder| is_test_folder(folder))
    }

    fn is_ci(&self) -> bool {
        let ci = &FILE_ROLES.ci;
        ci.files.contains(&self.name.lower)
            || self.is_in(&ci.folders)
            || (self.is_in(&ci.forge_folders) && self.is_in(&ci.forge_subfolders))
    }

    fn is_harness(&self) -> bool {
        let harness = &FILE_ROLES.harness;
        let name = &self.name.lower;
        let first_part = name.split('.').find(|part| !part.is_empty()).unwrap_or_default();
        let configures_tool =
            is_listed(&harness.configured_tools, first_part) && name.matches('.').count() > 1;
        let whole_path = self.path.to_string_lossy();
        let top_module = whole_path.split(['/', '.']).next().unwrap_or_default();
        let shadows_runner = is_listed(&harness.runner_modules, top_module) && is_parsed(self.path);
        harness.files.contains(name)
            || configures_tool
            || shadows_runner
            || is_listed(&harness.stems, first_part)
            || ends_with_any(name, &harness.endings)
            || self.is_in(&harness.folders)
    }

    fn is_test(&self) -> bool {
        let tests = &FILE_ROLES.tests;
        let Some(language) = self.language else {
            return ends_with_any(&self.name.lower, &tests.endings);
        };
        let is_in_gems_specs =
            language.family() == LanguageFamily::Ruby && is_listed(&self.folders, "spec");
        language.is_test_file(&self.name)
            || is_in_gems_specs
            || starts_with_any(&self.name.lower, &tests.helper_prefixes)
            || self.is_in_top(&tests.top_code_folders)
            || self.is_in_test_folder()
    }

    fn is_fixture(&self) -> bool {
        let fixtures = &FILE_ROLES.fixtures;
        !is_parsed(self.path)
            && (self.is_in_test_folder()
                || self.is_in(&fixtures.folders)
                || fixtures.words.iter().any(|word| self.name.has_word(&[word])))
    }

    /// Whether the file is a script that runs tests, going by its name or by the runner it starts.
    fn is_test_script(&self, contents: &[u8]) -> bool {
        let is_shell = match self.language {
            Some(language) if language.family() == LanguageFamily::Shell => true,
            Some(KnownLanguage::Parsed(language)) if language.facts().runs_from_source => false,
            None if contents.starts_with(b"#!") => true,
            _ => return false,
        };
        let name = &self.name;
        if name.has_word(&["runtests"])
            || (name.has_word(&["test", "tests"]) && (is_shell || name.has_word(&["run"])))
        {
            return true;
        }
        let runner = regex!(
            r"\b(pytest|unittest|jest|vitest|nextest|(cargo|go|npm|make) test|node --test)\b"
            r"|\b(rspec|phpunit|(rake|composer) test)\b"
        );
        (is_shell || self.path.starts_with("scripts"))
            && runner.is_match(&String::from_utf8_lossy(contents))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(role: FileRole, paths: &[&str]) {
        for path in paths {
            assert_eq!(FileRole::of(Path::new(path)), role, "{path}");
        }
    }

    #[test]
    fn paths_have_their_roles() {
        check(
            FileRole::Test,
            &["tests/a.rs", "test_a.py", "a/b_test.go", "a.spec.ts", "src/tests.rs", "ATest.java"],
        );
        check(
            FileRole::Test,
            &[
                "t/a.t",
                "lib/a_spec.rb",
                "gem/spec/helper.rb",
                "src/ATest.php",
                "a_test.cc",
                "test_a.c",
            ],
        );
        check(
            FileRole::Test,
            &["Shop.Tests/Cart.cs", "Tests/A/a.swift", "app/src/androidTest/A.kt", "a_test.exs"],
        );
        check(
            FileRole::Test,
            &[
                "a.bats",
                "A.Tests.ps1",
                "a_SUITE.erl",
                "features/a.feature",
                ".ci/test_a.py",
                "A.t.sol",
            ],
        );
        check(
            FileRole::Other,
            &[
                "Latest.cs",
                "src/t/a.py",
                "spec/openapi.yaml",
                "PodSpec.java",
                "contest.c",
                "deploy.sh",
            ],
        );
        check(
            FileRole::Fixture,
            &["tests/a.json", "a/testdata/in", "x.golden", "src/a.test.js.snap", "expected.txt"],
        );
        check(
            FileRole::Harness,
            &["a/conftest.py", "jest.config.ts", "Makefile", "pytest.py", ".cargo/config.toml"],
        );
        check(FileRole::Manifest, &["package.json", "crates/a/Cargo.toml"]);
        check(FileRole::Ci, &[".github/workflows/a.yml", ".gitlab-ci.yml"]);
        check(FileRole::AgentInstructions, &["a/AGENTS.md", ".claude/settings.json"]);
        check(
            FileRole::Other,
            &["src/click/testing.py", "contest.py", "latest.go", "src/spec.ts", "snapshots/a.rs"],
        );
    }

    #[test]
    fn a_script_that_runs_tests_is_told_from_one_that_is_tested() {
        let is_harness = |path, text: &str| {
            FileRole::of_file(Path::new(path), text.as_bytes()) == FileRole::Harness
        };
        assert!(is_harness("test.sh", "") && is_harness("run_tests.py", ""));
        assert!(is_harness("scripts/all", "#!/bin/sh\npytest -q"));
        assert!(!is_harness("tool.sh", "echo 1") && !is_harness("app.py", "import unittest"));
    }
}
