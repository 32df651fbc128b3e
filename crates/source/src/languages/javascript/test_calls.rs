//! The calls that declare tests and suites, such as `it.each([1])('title', () => {})`.

use super::grammar::{field, kind};
use crate::syntax::{Node, Splice};
use crate::text::first_segment;
use crate::token::{Token, has_any};

const TEST_FUNCTIONS: &[&str] = &["test", "it", "xit", "xtest", "fit", "specify"];
const SUITE_FUNCTIONS: &[&str] = &["describe", "suite", "context", "xdescribe", "fdescribe"];
/// The members of a test function that still declare a test, unlike `test.extend`.
#[rustfmt::skip]
const MODIFIERS: &[&str] = &[
    "only", "skip", "todo", "each", "for", "concurrent", "failing", "fails", "sequential", "skipIf",
    "runIf", "serial", "if", "todoIf",
];
/// Stands for a computed part of a title, as in a template string.
const PLACEHOLDER: &str = "${}";
/// The options of a test or suite that skip it or expect it to fail.
const DISABLING_OPTIONS: &[&str] = &["skip", "todo", "fails", "expectFailure"];

pub(super) fn is_test(node: Node) -> bool {
    let Some(callee) = node.callee() else { return false };
    let modifier = callee.split_once('.').map(|(_, rest)| first_segment(rest));
    let is_test_function = TEST_FUNCTIONS.contains(&first_segment(callee))
        && modifier.is_none_or(|modifier| MODIFIERS.contains(&modifier));
    let is_subtest = callee == "t.test" && node.arguments().len() > 1;
    if !is_test_function && !is_subtest {
        return false;
    }
    // In `it.each(table)(title, body)`, the inner call only gives the table.
    let is_called_in_turn =
        node.parent().and_then(|call| call.field(field::function)) == Some(node);
    !is_called_in_turn && !node.arguments().is_empty()
}

pub(super) fn is_test_or_suite(node: Node) -> bool {
    node.callee().is_some_and(|callee| SUITE_FUNCTIONS.contains(&first_segment(callee)))
        || is_test(node)
}

/// The title of a test or suite. A part that is computed is a placeholder, which fits any text.
pub(super) fn title(call: Node) -> String {
    match call.arguments().first() {
        Some(first) if first.is_function() => first.name().unwrap_or("<anonymous>").to_owned(),
        Some(first) => title_text(*first),
        None => PLACEHOLDER.to_owned(),
    }
}

fn title_text(mut expression: Node) -> String {
    let literal = |part: Node| match &part.tokens()[..] {
        [Token::Text(text)] => text.clone(),
        _ => PLACEHOLDER.to_owned(),
    };
    let mut parts = Vec::new();
    while let Some((left, right)) = added_operands(expression) {
        parts.push(literal(right));
        expression = left;
    }
    parts.push(literal(expression));
    parts.reverse();
    parts.concat()
}

/// The two sides of `left + right`.
fn added_operands(node: Node) -> Option<(Node, Node)> {
    let is_sum = node.is(kind::binary_expression) && node.field(field::operator)?.text() == "+";
    if is_sum { node.field(field::left).zip(node.field(field::right)) } else { None }
}

/// The call itself if its name disables it, or else the options that do.
pub(super) fn disabling_mark(node: Node) -> Option<Node> {
    if !is_test_or_suite(node) {
        return None;
    }
    let disabling = regex!(r"^x|^\w+(\.\w+)*\.(skip|todo|failing|fails|skipIf|runIf|todoIf|if)\b");
    if disabling.is_match(node.callee()?) {
        return Some(node);
    }
    let mut arguments = node.arguments().into_iter();
    arguments
        .find(|options| options.is(kind::object) && has_any(&options.tokens(), DISABLING_OPTIONS))
}

/// The edit that adds `.skip` to a test, if its form takes that modifier.
pub(super) fn skip(call: Node) -> Option<Splice> {
    let callee = call.callee()?;
    let function = first_segment(callee);
    if callee.contains(".only") || !matches!(function, "test" | "it") {
        return None;
    }
    // These modifiers must come first.
    let with_modifiers = ["concurrent", "serial"].map(|modifier| format!("{function}.{modifier}"));
    let prefix = with_modifiers.iter().find(|prefix| callee.starts_with(*prefix));
    let prefix = prefix.map_or(function, String::as_str);
    Some(Splice::insert(call.range().start + prefix.len(), ".skip".to_owned()))
}
