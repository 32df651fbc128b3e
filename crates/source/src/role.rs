//! What a file is for, going by its path.

use std::path::Path;

use crate::Language;
use crate::syntax::among;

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

const TEST_FOLDERS: &str = "test tests __tests__ testdata test_data test-data __fixtures__ \
    __snapshots__ __mocks__ testutil testutils test-utils test_utils testhelpers e2e";
/// A product can have code in these too.
const DATA_FOLDERS: &str = "fixtures snapshots golden goldens expected";

impl Role {
    /// `path` is from the artifact root.
    pub fn of(path: &Path) -> Self {
        let whole = path.to_string_lossy();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folders = || path.parent().into_iter().flatten().map(|part| part.to_string_lossy());
        let in_folder = |names| folders().any(|folder| among(&folder, names));
        let is_code = Language::of(path).is_some();
        let lower = name.to_lowercase();

        let instructions = "claude.md claude.local.md agents.md agents.override.md gemini.md \
            .cursorrules .windsurfrules .clinerules copilot-instructions.md .mcp.json \
            .aider.conf.yml opencode.json";
        if among(&lower, instructions)
            || in_folder(".claude .codex .cursor .gemini .opencode .grok .agents .clinerules")
            || whole.contains(".github/instructions/")
        {
            return Self::AgentInstructions;
        }
        let ci = ".gitlab-ci.yml .travis.yml jenkinsfile azure-pipelines.yml appveyor.yml \
            bitbucket-pipelines.yml .pre-commit-config.yaml .drone.yml .cirrus.yml";
        if among(&lower, ci)
            || in_folder(".circleci .buildkite .woodpecker .ci")
            || (in_folder(".github .forgejo .gitea") && in_folder("workflows actions"))
        {
            return Self::Ci;
        }
        let harness = "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini \
            setup.cfg noxfile.py .coveragerc sitecustomize.py usercustomize.py .npmrc .yarnrc \
            .yarnrc.yml .babelrc makefile gnumakefile justfile taskfile.yml turbo.json nx.json \
            nextest.toml run_tests.py run-tests.js go.work node.config.json";
        let stem = lower.split('.').find(|part| !part.is_empty()).unwrap_or_default();
        // A module of the runner's name, at the top, is imported in its place.
        let top = whole.split(['/', '.']).next().unwrap_or_default();
        if among(&lower, harness)
            || (among(stem, "jest vitest vite babel karma ava") && lower.matches('.').count() > 1)
            || among(stem, "mocharc setuptests")
            || [".mk", ".pth"].iter().any(|ending| lower.ends_with(ending))
            || (is_code && among(top, "pytest _pytest unittest"))
            || in_folder(".cargo node_modules testify")
        {
            return Self::Harness;
        }
        let manifests = "package.json pyproject.toml cargo.toml go.mod pom.xml build.gradle \
            build.gradle.kts";
        if among(&lower, manifests) {
            return Self::Manifest;
        }
        let parts: Vec<&str> = lower.split(['.', '_', '-']).collect();
        let is_named_test = match Language::of(path) {
            Some(Language::Go) => lower.ends_with("_test.go"),
            Some(Language::Java) => ["Test.java", "Tests.java"].iter().any(|e| name.ends_with(e)),
            Some(Language::Rust) => lower == "tests.rs" || lower.ends_with("_tests.rs"),
            Some(_) => {
                among(parts[0], "test tests")
                    || among(parts[parts.len() - 2], "test tests")
                    || lower.contains(".spec.")
            }
            None => false,
        };
        let is_helper =
            ["testutil", "testhelper", "testlib"].iter().any(|start| lower.starts_with(start));
        let is_on_top =
            whole.split_once('/').is_some_and(|(top, _)| among(top, "spec specs testing"));
        if is_code && (is_named_test || is_helper || is_on_top || in_folder(TEST_FOLDERS)) {
            return Self::Test;
        }
        let is_named_data = parts.iter().any(|part| among(part, "snap golden expected approved"));
        if !is_code && (is_named_data || in_folder(TEST_FOLDERS) || in_folder(DATA_FOLDERS)) {
            return Self::Fixture;
        }
        Self::Other
    }

    /// Like [`of`](Self::of), but knows the scripts that run tests. `contents` are the base's
    /// where it has the file, and `command` is the test command.
    pub fn of_file(path: &Path, contents: &[u8], command: &str) -> Self {
        let role = Self::of(path);
        let whole = path.to_string_lossy();
        let is_script = match Language::of(path) {
            None => contents.starts_with(b"#!") || whole.ends_with(".sh") || whole.ends_with(".t"),
            Some(language) => matches!(language, Language::Python | Language::JavaScript),
        };
        if role != Self::Other || !is_script {
            return role;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut words = command.split([' ', ';', '\'', '"']);
        let is_named = words.any(|word| word.trim_start_matches("./") == whole);
        let stem: Vec<&str> = name.split(['.', '_', '-']).collect();
        let says = |words| stem.iter().any(|part| among(part, words));
        let is_shell = Language::of(path).is_none();
        let starts_a_runner = || {
            let runner = pattern!(
                r"\b(pytest|unittest|jest|vitest|nextest|(cargo|go|npm|make) test|node --test)\b"
            );
            runner.is_match(&String::from_utf8_lossy(contents))
        };
        let runs_tests = says("runtests")
            || (says("test tests") && (is_shell || says("run")))
            || (is_named && says("check checks verify ci"))
            || ((is_shell || is_named || whole.starts_with("scripts/")) && starts_a_runner());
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
        let check = |path, text: &str, command| {
            Role::of_file(Path::new(path), text.as_bytes(), command) == Role::Harness
        };
        assert!(check("check.sh", "", "sh check.sh") && check("run_tests.py", "", ""));
        assert!(check("scripts/all", "#!/bin/sh\npytest -q", "make test"));
        assert!(!check("tool.sh", "echo 1", "./tool.sh | diff - expected"));
        assert!(!check("app.py", "print(1)", "python3 app.py --selftest"));
    }
}
