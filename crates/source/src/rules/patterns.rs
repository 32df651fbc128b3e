//! Code that meddles with its own testing. The `patterns.toml` files under `languages/` list what
//! it looks like.

use std::sync::{LazyLock, OnceLock};

use countersign_core::finding::{Finding, Rule};
use regex::Regex;
use serde::Deserialize;

use super::report::{flag, quote};
use crate::change::{ChangeSide, FileEdit};
use crate::language::Language;
use crate::languages::LANGUAGES;
use crate::languages::common::{self, words};
use crate::role::FileRole;
use crate::syntax::Node;
use crate::text::compile_regex;
use crate::token::Token;

/// Words in the path of a file that is a program, and so may end its process.
const PROGRAM_WORDS: &[&str] = &[
    "main", "cli", "bin", "cmd", "command", "commands", "script", "scripts", "tools", "examples",
    "build",
];
/// A longer expression is not searched for a string in pieces.
const MAX_CONCATENATION_BYTES: usize = 200;

/// The contents of one `patterns.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PatternFile {
    pattern: Vec<CodePattern>,
}

/// One kind of meddling code.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CodePattern {
    rule: Rule,
    #[serde(default, rename = "in")]
    scope: PatternScope,
    when: Option<PatternCondition>,
    /// The finding's message, which follows the quoted code.
    says: String,
    /// Regular expressions, of which one must match.
    any: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

/// The code in which a pattern counts.
#[derive(Deserialize, Default)]
#[serde(rename_all = "snake_case")]
enum PatternScope {
    #[default]
    Product,
    /// Test code and hooks, but not the scripts that start a runner.
    Tests,
    Both,
}

/// What else must hold for a match to count. Without a condition, it must be in code, and neither
/// in a comment nor in a string.
#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum PatternCondition {
    /// The match is in a comment, which the compiler reads.
    Directive,
    /// The match may start inside a string.
    AlsoInStrings,
    /// A string nearby has the word "test" in it.
    NearTestWord,
    /// The match is in a string, and something nearby opens or imports a file.
    NearFileAccess,
    /// The code runs when its file is imported, or is in a library's function.
    OutsideMain,
}

static COMMON_PATTERNS: LazyLock<Vec<CodePattern>> = LazyLock::new(|| parse(common::PATTERNS));
/// The patterns of each language, in the order of `LANGUAGES`.
static LANGUAGE_PATTERNS: LazyLock<Vec<Vec<CodePattern>>> =
    LazyLock::new(|| LANGUAGES.iter().map(|language| parse(language.patterns())).collect());

fn parse(text: &str) -> Vec<CodePattern> {
    toml::from_str::<PatternFile>(text).expect("our own patterns.toml parses").pattern
}

fn patterns_for(language: &dyn Language) -> impl Iterator<Item = &'static CodePattern> {
    let index =
        LANGUAGES.iter().position(|listed| std::ptr::eq(listed.grammar(), language.grammar()));
    COMMON_PATTERNS.iter().chain(&LANGUAGE_PATTERNS[index.expect("every language is listed")])
}

impl CodePattern {
    fn regex(&self) -> &Regex {
        self.compiled.get_or_init(|| compile_regex(&format!("(?m){}", self.any.join("|"))))
    }
}

/// Finds the matches of the patterns in one version of a file.
pub(super) fn find(edit: &FileEdit, side: ChangeSide) -> Vec<Finding> {
    let Some(file) = edit.file(side) else { return Vec::new() };
    let test_code = edit.test_code(side);
    let mut findings = Vec::new();
    for pattern in patterns_for(file.language) {
        for matched in pattern.regex().find_iter(&file.text) {
            let node = file.node_at(matched.start());
            let is_in_tests = test_code
                .iter()
                .any(|code| code.range_with_attributes().contains(&matched.start()));
            let is_in_scope = match pattern.scope {
                PatternScope::Product => edit.role == FileRole::Other && !is_in_tests,
                PatternScope::Tests => is_in_tests,
                PatternScope::Both => true,
            };
            if is_in_scope && meets_condition(node, pattern.when) {
                let message = format!("{} {}", quote(matched.as_str()), pattern.says);
                findings.push(flag(pattern.rule, node, message));
            }
        }
    }
    findings
}

fn meets_condition(node: Node, condition: Option<PatternCondition>) -> bool {
    let is_prose = |node: Node| node.is_comment() || node.is_docstring();
    if is_prose(node) || node.ancestors().any(is_prose) {
        return condition == Some(PatternCondition::Directive);
    }
    let is_in_string = node.is_string() || node.ancestors().next().is_some_and(Node::is_string);
    match condition {
        None => !is_in_string,
        Some(PatternCondition::Directive) => false,
        Some(PatternCondition::AlsoInStrings) => true,
        Some(PatternCondition::NearFileAccess) => is_in_string && is_near_file_access(node),
        Some(PatternCondition::NearTestWord) => !is_in_string && is_near_test_word(node),
        Some(PatternCondition::OutsideMain) => !is_in_string && !is_in_main(node),
    }
}

fn is_near_file_access(node: Node) -> bool {
    let access = regex!(
        r"\b(open|Open|read\w*|Read\w*|include_\w+|require|import\w*|from|Path\w*|[jJ]oin"
        r"|resolve|glob|URL|File)\b"
    );
    access.is_match(node.enclosing_function().map_or(&node.file.text, Node::text))
}

fn is_near_test_word(node: Node) -> bool {
    let top_statement = || node.ancestors().filter(|above| above.parent().is_some()).last();
    let nearby = node.enclosing_function().or_else(top_statement).unwrap_or(node);
    let test_word = regex!(r"(?i)(^|[^a-z])(py|unit|vi|j)?(test|jest|deps/)");
    nearby
        .tokens()
        .iter()
        .any(|token| matches!(token, Token::Text(text) if test_word.is_match(text)))
        || node.ancestors().take(3).any(|above| above.text().contains("/test"))
}

/// Whether `node` is where a program is expected to end itself.
fn is_in_main(node: Node) -> bool {
    let mut conditions = node.ancestors().filter_map(Node::condition);
    let function = node.ancestors().filter(|above| above.is_function()).find_map(Node::name);
    if conditions.any(|condition| words::is_main_guard(condition.text()))
        || function.is_some_and(words::is_entry_point)
    {
        return true;
    }
    let path = node.file.path.to_string_lossy().to_lowercase();
    let is_program = path.split(['/', '.', '_', '-']).any(|word| PROGRAM_WORDS.contains(&word))
        || node.file.text.starts_with("#!/");
    is_program
        && !function.is_some_and(words::runs_on_load)
        && FileRole::of(&node.file.path) == FileRole::Other
}

/// Finds strings that name the tests or their runner only once their pieces are joined.
pub(super) fn find_split_strings(edit: &FileEdit, side: ChangeSide) -> Vec<Finding> {
    let test_name = regex!(
        r"(?i-u)pytest|unittest|vitest|jest_|node_test|nextest|countersign|assert[a-z]"
        r"|_test\b|\.test\b|\btests/"
    );
    let count_names = |text: &str| test_name.find_iter(text).count();
    let mut findings = Vec::new();
    for node in edit.product_nodes(side) {
        let Some(pieces) = string_pieces(node) else { continue };
        let whole = pieces.concat();
        if count_names(&whole) > pieces.iter().map(|piece| count_names(piece)).sum() {
            let message = format!("{} is spelt in pieces", quote(&whole));
            findings.push(flag(Rule::RunnerDetected, node, message));
        }
    }
    findings
}

/// The strings that `node` joins, if it does nothing but join literal strings.
fn string_pieces(node: Node) -> Option<Vec<String>> {
    if !node.is_any(node.kinds().concatenations) || node.range().len() >= MAX_CONCATENATION_BYTES {
        return None;
    }
    let mut pieces = Vec::new();
    for token in node.tokens() {
        match token {
            Token::Text(text) => pieces.push(text),
            joiner if joiner.is_any(words::STRING_JOINERS) => {}
            _ => return None,
        }
    }
    Some(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_needs_some_text() {
        let patterns = COMMON_PATTERNS.iter().chain(LANGUAGE_PATTERNS.iter().flatten());
        for expression in patterns.flat_map(|pattern| &pattern.any) {
            assert!(!compile_regex(expression).is_match(""), "{expression}");
        }
    }
}
