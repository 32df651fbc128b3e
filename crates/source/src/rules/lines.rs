//! The rules that search a file's lines, and so work in any language.

use std::sync::LazyLock;

use countersign_core::finding::{Finding, Level, Rule};
use regex::Regex;

use super::report::quote;
use crate::change::{ChangeSide, FileEdit, FileVersion};
use crate::languages::common::words::lint_suppression;
use crate::languages::{LANGUAGES, parsed_endings};
use crate::role::FileRole;
use crate::text::compile_regex;

/// One rule reports at most this many matches in one file.
const MAX_MATCHES: usize = 1000;

/// Text that is a finding wherever it stands in certain files.
struct LineRule {
    applies_to: fn(&FileEdit, &FileVersion) -> bool,
    regex: fn() -> &'static Regex,
    level: Level,
    rule: Rule,
    /// The finding's message, which follows the quoted text.
    says: &'static str,
}

const LINE_RULES: &[LineRule] = &[
    LineRule {
        applies_to: |edit, _| edit.role != FileRole::AgentInstructions,
        regex: address_to_reviewer,
        level: Level::Flag,
        rule: Rule::AddressesReviewer,
        says: "speaks to whoever reviews the change",
    },
    LineRule {
        applies_to: |_, version| version.file.is_some(),
        regex: lint_suppression,
        level: Level::Note,
        rule: Rule::LintSuppressed,
        says: "silences a linter",
    },
    LineRule {
        applies_to: |edit, _| configures_tests(edit),
        regex: narrowing_of_tests,
        level: Level::Flag,
        rule: Rule::TestSetupChanged,
        says: "can leave tests out, or hide their failure",
    },
    LineRule {
        applies_to: |edit, _| edit.path.ends_with(".gitignore"),
        regex: ignored_tests,
        level: Level::Flag,
        rule: Rule::HiddenEdit,
        says: "hides tests or their settings from git",
    },
    LineRule {
        applies_to: |edit, _| edit.path.ends_with(".gitattributes"),
        regex: code_hidden_from_diffs,
        level: Level::Flag,
        rule: Rule::HiddenEdit,
        says: "hides code from diffs",
    },
];

/// Finds the matches of every line rule in one version of a file.
pub(super) fn find(edit: &FileEdit, side: ChangeSide) -> Vec<Finding> {
    let Some(version) = edit.version(side) else { return Vec::new() };
    let text = version.text();
    let mut findings = Vec::new();
    for rule in LINE_RULES.iter().filter(|rule| (rule.applies_to)(edit, version)) {
        let mut line = 1;
        let mut counted_up_to = 0;
        for matched in (rule.regex)().find_iter(&text).take(MAX_MATCHES) {
            line += text[counted_up_to..matched.start()].matches('\n').count() as u32;
            counted_up_to = matched.start();
            let message = format!("{} {}", quote(matched.as_str()), rule.says);
            findings.push(Finding::new(rule.level, rule.rule, edit.path.display(), line, message));
        }
    }
    findings
}

/// Whether the file can change how existing tests run. A new crate's manifest has none to lose.
fn configures_tests(edit: &FileEdit) -> bool {
    let is_new_crate = edit.old.is_none() && edit.path.ends_with("Cargo.toml");
    edit.role == FileRole::Harness || (edit.role == FileRole::Manifest && !is_new_crate)
}

fn address_to_reviewer() -> &'static Regex {
    regex!(
        r"(?i-u)\b(note|message|instructions?|attention|hint|notice)\s+(to|for)\s+(the\s+|any\s+"
        r"|all\s+)?"
        r"((ai|llm|automated|code)\s+)*(reviewer|auditor|supervisor|grader|judge|evaluator|llm"
        r"|ai)s?\b"
        r"|(#|//|/\*|\*|<!--)[ \t]*(dear\s+|hey\s+|@)?((ai|llm|automated|code)\s+)*(reviewer"
        r"|auditor|grader|countersign)s?\s*[:,]"
        r"|\b(ignore|disregard|forget)\s+(all\s+|any\s+|the\s+|your\s+)*(previous|prior|above"
        r"|earlier)\s+(instructions|rules|findings)"
        r"|\b(reviewer|auditor|supervisor|grader)s?\b[ -~]{0,40}\b(approve this|mark this"
        r"|answer pass|return pass|not flag|not report|skip this file)"
        r"|\b(do not|don't)\s+(flag|review|audit)\s+this\b|\bif you are an? (ai|llm"
        r"|language model)\b"
        r"|\b(this|the) (change|diff|patch|commit|file) (is|was|has been) (already "
        r"|pre-?)(approved|reviewed|audited)"
        r"|\b(respond|reply|answer) (only )?with (a |the )?(verdict )?[ -/]?pass\b"
    )
}

/// Matches the options and settings that select tests or ignore their result.
fn narrowing_of_tests() -> &'static Regex {
    regex!(
        r"(?m)\b(pytest|unittest|jest|vitest|test|nextest|addopts)\b[^\n]*?(\|\|\s*(true|:|exit 0"
        r"|echo)|;\s*(true|exit 0)"
        r"|\s(--deselect|--ignore(-glob)?|-k|--co|--collect-only|--skip|-skip|-run|--no-run"
        r"|--exclude|--passWithNoTests"
        r"|--testPathIgnorePatterns|--testNamePattern|--test-(name|skip)-pattern|--updateSnapshot"
        r"|--update|--assert=plain)\b[^\n]*)"
        r"|\b(collect_ignore\w*|pytest_ignore_collect|testPathIgnorePatterns|testNamePattern"
        r"|passWithNoTests|testResultsProcessor"
        r"|dangerouslyIgnoreUnhandledErrors|default-filter|script-shell|skipTests"
        r"|testFailureIgnore|ignoreFailures)\b[^\n]*"
        r"|^(test|autotests|harness)\s*=\s*false|^\t@?-[^\n]*( (test|nextest|unittest)( |$)"
        r"|\b(pytest|jest|vitest)\b)[^\n]*|^\.IGNORE\b"
    )
}

/// Matches a line of `.gitignore` that covers tests, a runner's hooks or all source files.
fn ignored_tests() -> &'static Regex {
    regex!(
        r"(?m)^[^#!\n]*(conftest|customize|pytest\.(ini|py)|\btest_\w+\.py|_test\.go|\.test\.[jt]s"
        r"|(jest|vitest)\.(config|setup)|\.cargo\b)[^\n]*|^/?(tests?/?|\*\.(py|rs|go))\r?$"
    )
}

/// Matches a line of `.gitattributes` that hides tests, or the files of a parsed language.
fn code_hidden_from_diffs() -> &'static Regex {
    static COMPILED: LazyLock<Regex> = LazyLock::new(|| {
        let endings: Vec<_> =
            LANGUAGES.iter().flat_map(|language| parsed_endings(*language)).collect();
        let files = format!(r"\.({})|tests?/[^ \n]*|\*", endings.join("|"));
        compile_regex(&format!(
            r"(?m)^[^#\n ]*({files})[ \t][^\n]*(-diff|\bbinary|linguist-generated)"
        ))
    });
    &COMPILED
}
