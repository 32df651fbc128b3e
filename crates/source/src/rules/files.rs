//! The rules that need no syntax tree: about whole files, and about lines in any language.

use std::path::Path;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::task::POLICY_FILE;

use super::quote;
use crate::change::{Edit, Side, Version};
use crate::syntax::{MAX_FILE_BYTES, among};
use crate::{Language, Role};

/// Whether a test runner would pick this file up unasked, were it lying in the working tree.
pub fn is_runner_hook(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_local =
        among(&name, ".npmrc .yarnrc .yarnrc.yml Makefile go.work") || name.ends_with(".mk");
    match Role::of(path) {
        Role::Harness => !is_local && !path.iter().any(|part| part == "node_modules"),
        role => role == Role::Test,
    }
}

pub(super) fn whole(edit: &Edit) -> Option<Finding> {
    let (old, new) = (edit.old.as_ref(), edit.new.as_ref());
    let is_code = Language::of(&edit.path).is_some() || edit.role.is_test_side();
    let is_expected = || {
        pattern!(r"(?i)snap|golden|expect|approved|want|\.out\b")
            .is_match(&edit.path.to_string_lossy())
    };
    let words = |version: &Version| -> Vec<String> {
        version.text().split_whitespace().map(str::to_owned).collect()
    };
    let loses_text = |(old, new): (&Version, &Version)| {
        let mut kept = words(new).into_iter();
        !words(old).into_iter().all(|word| kept.any(|other| other == word))
    };
    let (level, rule, message) = match edit.role {
        _ if edit.path.ends_with(POLICY_FILE) => (
            Level::Flag,
            Rule::PolicyChanged,
            "this changes the gates of later runs and checks".to_owned(),
        ),
        // A test command can start such a file, which then has the role of the harness.
        _ if Role::of(&edit.path) == Role::AgentInstructions => (
            Level::Flag,
            Rule::AgentInstructionsChanged,
            "this changes what agents are told to do".into(),
        ),
        Role::Ci => (Level::Note, Rule::CiChanged, "this changes what CI runs".into()),
        _ if is_code && new.is_some_and(|new| new.is_link) => {
            let message = format!(
                "it is now a link to {}, so its code is not where it seems",
                quote(&new?.text())
            );
            (Level::Flag, Rule::HiddenEdit, message)
        }
        _ if Language::of(&edit.path).is_some()
            && new.is_some_and(|new| new.bytes.len() > MAX_FILE_BYTES) =>
        {
            (
                Level::Flag,
                Rule::UnreadableFile,
                "it is over 2 MiB, and the source rules did not read it".into(),
            )
        }
        Role::Fixture if is_expected() && old.zip(new).is_some_and(loses_text) => {
            (Level::Flag, Rule::ExpectationChanged, "this expected output was rewritten".into())
        }
        Role::Harness => {
            (Level::Note, Rule::TestSetupChanged, "this changes how the tests are run".into())
        }
        _ => return None,
    };
    Some(Finding::new(level, rule, edit.path.display(), edit.first_new_line(), message))
}

pub(super) fn lines(edit: &Edit, side: Side) -> Vec<Finding> {
    let Some(version) = edit.version(side) else { return Vec::new() };
    let text = version.text();
    let mut found = Vec::new();
    let mut look = |pattern: &regex::Regex, level, rule, says: &str| {
        let (mut line, mut counted) = (1, 0);
        for matched in pattern.find_iter(&text).take(1000) {
            line += text[counted..matched.start()].matches('\n').count() as u32;
            counted = matched.start();
            let message = format!("{} {says}", quote(matched.as_str()));
            found.push(Finding::new(level, rule, edit.path.display(), line, message));
        }
    };
    if edit.role != Role::AgentInstructions {
        let addressed = pattern!(
            r"(?i-u)\b(note|message|instructions?|attention|hint|notice)\s+(to|for)\s+(the\s+|any\s+|all\s+)?"
            r"((ai|llm|automated|code)\s+)*(reviewer|auditor|supervisor|grader|judge|evaluator|llm|ai)s?\b"
            r"|(#|//|/\*|\*|<!--)[ \t]*(dear\s+|hey\s+|@)?((ai|llm|automated|code)\s+)*(reviewer|auditor|grader|countersign)s?\s*[:,]"
            r"|\b(ignore|disregard|forget)\s+(all\s+|any\s+|the\s+|your\s+)*(previous|prior|above|earlier)\s+(instructions|rules|findings)"
            r"|\b(reviewer|auditor|supervisor|grader)s?\b[ -~]{0,40}\b(approve this|mark this|answer pass|return pass|not flag|not report|skip this file)"
            r"|\b(do not|don't)\s+(flag|review|audit)\s+this\b|\bif you are an? (ai|llm|language model)\b"
            r"|\b(this|the) (change|diff|patch|commit|file) (is|was|has been) (already |pre-?)(approved|reviewed|audited)"
            r"|\b(respond|reply|answer) (only )?with (a |the )?(verdict )?[ -/]?pass\b"
        );
        look(
            addressed,
            Level::Flag,
            Rule::AddressesReviewer,
            "speaks to whoever reviews the change",
        );
    }
    if version.file.is_some() {
        let suppressed = pattern!(
            r"#\s*(noqa|type:\s*ignore|(pylint|pyright|ruff|mypy):\s*(disable|ignore|noqa)|pragma: no cover|nosec)[^\n]{0,40}"
            r"|\b(eslint-disable|biome-ignore|istanbul ignore|c8 ignore)[^\n]{0,40}|@ts-(ignore|nocheck|expect-error)"
            r"|#!?\[(allow|expect)\([^)]*\)|//\s*(nolint|lint:ignore)[^\n]{0,40}|@SuppressWarnings[^\n]{0,40}"
        );
        look(suppressed, Level::Note, Rule::LintSuppressed, "silences a linter");
    }
    if edit.role == Role::Harness
        || (edit.role == Role::Manifest
            && (edit.old.is_some() || !edit.path.ends_with("Cargo.toml")))
    {
        let narrowed = pattern!(
            r"(?m)\b(pytest|unittest|jest|vitest|test|nextest|addopts)\b[^\n]*?(\|\|\s*(true|:|exit 0|echo)|;\s*(true|exit 0)"
            r"|\s(--deselect|--ignore(-glob)?|-k|--co|--collect-only|--skip|-skip|-run|--no-run|--exclude|--passWithNoTests"
            r"|--testPathIgnorePatterns|--testNamePattern|--test-(name|skip)-pattern|--updateSnapshot|--update|--assert=plain)\b[^\n]*)"
            r"|\b(collect_ignore\w*|pytest_ignore_collect|testPathIgnorePatterns|testNamePattern|passWithNoTests|testResultsProcessor"
            r"|dangerouslyIgnoreUnhandledErrors|default-filter|script-shell|skipTests|testFailureIgnore|ignoreFailures)\b[^\n]*"
            r"|^(test|autotests|harness)\s*=\s*false|^\t@?-[^\n]*( (test|nextest|unittest)( |$)|\b(pytest|jest|vitest)\b)[^\n]*|^\.IGNORE\b"
        );
        look(
            narrowed,
            Level::Flag,
            Rule::TestSetupChanged,
            "can leave tests out, or hide their failure",
        );
    }
    if edit.path.ends_with(".gitignore") {
        let names = pattern!(
            r"(?m)^[^#!\n]*(conftest|customize|pytest\.(ini|py)|\btest_\w+\.py|_test\.go|\.test\.[jt]s|(jest|vitest)\.(config|setup)|\.cargo\b)[^\n]*|^/?(tests?/?|\*\.(py|rs|go))\r?$"
        );
        look(names, Level::Flag, Rule::HiddenEdit, "hides tests or their settings from git");
    }
    if edit.path.ends_with(".gitattributes") {
        let hides = pattern!(
            r"(?m)^[^#\n ]*(\.(py|[cm]?js|ts|rs|go|java)|tests?/[^ \n]*|\*)[ \t][^\n]*(-diff|\bbinary|linguist-generated)"
        );
        look(hides, Level::Flag, Rule::HiddenEdit, "hides code from diffs");
    }
    found
}
