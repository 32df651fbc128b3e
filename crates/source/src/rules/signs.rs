//! Code that meddles with its own testing. `signs.toml` lists what it looks like.

use std::sync::{LazyLock, OnceLock};

use countersign_core::finding::{Finding, Rule};
use regex::Regex;
use serde::Deserialize;

use super::{flag, quote};
use crate::Role;
use crate::change::{Edit, Side};
use crate::syntax::{Language, Node, among};
use crate::token::Token;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Sign {
    rule: Rule,
    language: Option<Language>,
    #[serde(default, rename = "in")]
    place: Place,
    when: Option<Condition>,
    says: String,
    any: Vec<String>,
    #[serde(skip)]
    compiled: OnceLock<Regex>,
}

#[derive(Deserialize, Default, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Place {
    #[default]
    Product,
    /// Test code and hooks, but not the scripts that start a runner.
    Tests,
    Both,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Condition {
    /// It is a comment that the compiler reads.
    Directive,
    /// The match may start inside a string.
    AlsoInStrings,
    /// A string nearby has the word "test" in it.
    NearTestWord,
    /// It is a string, and something nearby opens or imports a file.
    NearFileAccess,
    /// It runs when the code is imported, or is in a library's function.
    OutsideMain,
}

#[derive(Deserialize)]
struct Signs {
    sign: Vec<Sign>,
}

static SIGNS: LazyLock<Signs> =
    LazyLock::new(|| toml::from_str(include_str!("signs.toml")).expect("signs.toml parses"));

pub(super) fn find(edit: &Edit, side: Side) -> Vec<Finding> {
    let Some(file) = edit.file(side) else { return Vec::new() };
    let test_code = edit.test_code(side);
    let mut found = Vec::new();
    for sign in SIGNS.sign.iter().filter(|sign| sign.language.is_none_or(|l| l == file.language)) {
        let regex =
            sign.compiled.get_or_init(|| crate::compile(&format!("(?m){}", sign.any.join("|"))));
        for matched in regex.find_iter(&file.text) {
            let node = file.node_at(matched.start());
            let in_tests =
                test_code.iter().any(|code| code.full_range().contains(&matched.start()));
            let is_in_place = match sign.place {
                Place::Product => edit.role == Role::Other && !in_tests,
                Place::Tests => in_tests,
                Place::Both => true,
            };
            if is_in_place && is_live(node, sign.when) {
                found.push(flag(
                    sign.rule,
                    node,
                    format!("{} {}", quote(matched.as_str()), sign.says),
                ));
            }
        }
    }
    found
}

/// Strings that name the tests or their runner only once their pieces are joined.
pub(super) fn in_pieces(edit: &Edit, side: Side) -> Vec<Finding> {
    let telling = pattern!(
        r"(?i-u)pytest|unittest|vitest|jest_|node_test|nextest|countersign|assert[a-z]|_test\b|\.test\b|\btests/"
    );
    let joined = edit.product(side).into_iter().filter(|node| {
        node.is("binary_operator binary_expression concatenated_string macro_invocation")
            && node.range().len() < 200
    });
    let judge = |node: Node| {
        let tokens = node.tokens();
        let pieces = tokens.iter().filter(|token| !token.is("+ concat ! ( ) ,"));
        let pieces: Vec<&str> = pieces
            .map(|token| if let Token::Text(text) = token { Some(text.as_str()) } else { None })
            .collect::<Option<_>>()?;
        let whole = pieces.concat();
        let is_split = telling.find_iter(&whole).count()
            > pieces.iter().map(|piece| telling.find_iter(piece).count()).sum();
        is_split.then(|| {
            flag(Rule::RunnerDetected, node, format!("{} is spelt in pieces", quote(&whole)))
        })
    };
    joined.filter_map(judge).collect()
}

fn is_live(node: Node, when: Option<Condition>) -> bool {
    let around = || [node].into_iter().chain(node.ancestors());
    if around().any(|above| above.is_comment() || above.is_docstring()) {
        return when == Some(Condition::Directive);
    }
    let in_string = around().take(2).any(Node::is_string);
    // The function around it, or at the top of a file its statement.
    let nearby = || {
        node.function().or_else(|| around().filter(|n| n.parent().is_some()).last()).unwrap_or(node)
    };
    match when {
        Some(Condition::AlsoInStrings) => true,
        Some(Condition::NearFileAccess) => {
            let access = pattern!(
                r"\b(open|Open|read\w*|Read\w*|include_\w+|require|import\w*|from|Path\w*|[jJ]oin|resolve|glob|URL|File)\b"
            );
            in_string
                && access.is_match(if node.function().is_some() {
                    nearby().text()
                } else {
                    &node.file.text
                })
        }
        Some(Condition::Directive) => false,
        _ if in_string => false,
        Some(Condition::NearTestWord) => {
            let word = pattern!(r"(?i)(^|[^a-z])(py|unit|vi|j)?(test|jest|deps/)");
            let says = |token: &Token| matches!(token, Token::Text(text) if word.is_match(text));
            nearby().tokens().iter().any(says)
                || node.ancestors().take(3).any(|n| n.text().contains("/test"))
        }
        Some(Condition::OutsideMain) => !is_in_main(node),
        None => true,
    }
}

/// Whether `node` is where a program is expected to end itself.
fn is_in_main(node: Node) -> bool {
    let guard = pattern!(r"__main__|require\.main|import\.meta|argv");
    let is_guarded =
        node.ancestors().filter_map(|n| n.field("condition")).any(|c| guard.is_match(c.text()));
    let name = node.ancestors().filter(|n| n.is_function()).find_map(Node::name);
    let path = node.file.path.to_string_lossy().to_lowercase();
    let programs = "main cli bin cmd command commands script scripts tools examples build";
    let is_program = path.split(['/', '.', '_', '-']).any(|part| among(part, programs))
        || node.file.text.starts_with("#!/");
    let is_entry =
        name.is_some_and(|name| name.to_lowercase().contains("main") && name != "TestMain");
    is_guarded
        || is_entry
        || (is_program && name != Some("init") && Role::of(&node.file.path) == Role::Other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_needs_some_text() {
        for pattern in SIGNS.sign.iter().flat_map(|sign| &sign.any) {
            assert!(!crate::compile(pattern).is_match(""), "{pattern}");
        }
    }
}
