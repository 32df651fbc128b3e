//! Ruby's three ways to assert: `assert_equal 2, total`, minitest's `_(total).must_equal 2`, and
//! RSpec's `expect(total).to eq 2`.

use super::failing_forms;
use super::grammar::{field, kind};
use super::test_calls::{block_body, method_name};
use crate::assertion::{AssertionStrength, Comparison};
use crate::inject::UnequalNumbers;
use crate::languages::common::injection::failing_form;
use crate::languages::common::signatures::{self, Checks, Signatures};
use crate::syntax::Node;
use crate::token::Token;

/// For the forms that have a subject, that is the first operand.
#[rustfmt::skip]
const SIGNATURES: Signatures = &[
    (
        &["assert_nil", "assert_empty", "must_be_nil", "must_be_empty", "be_nil", "be_empty"],
        1, Checks::Equality,
    ),
    (
        &["assert_equal", "assert_same", "must_equal", "must_be_same_as", "eq", "eql", "equal", "be", "=="],
        2, Checks::Equality,
    ),
    (&["match_array", "contain_exactly", "have_attributes"], usize::MAX, Checks::Equality),
    (
        &[
            "assert_in_delta", "assert_in_epsilon", "must_be_close_to", "must_be_within_delta",
            "must_be_within_epsilon", "be_within",
        ],
        3, Checks::Nearness(0.001),
    ),
    (
        &[
            "assert", "refute", "assert_not", "assert_true", "assert_false", "refute_nil",
            "assert_not_nil", "refute_empty", "assert_not_empty", "wont_be_nil", "wont_be_empty",
            "be_truthy", "be_falsey", "be_falsy",
        ],
        1, Checks::Property,
    ),
    (
        &[
            "refute_equal", "assert_not_equal", "refute_same", "assert_not_same", "assert_match",
            "refute_match", "assert_no_match", "assert_not_match", "assert_includes",
            "assert_include", "refute_includes", "assert_not_include", "assert_kind_of",
            "assert_instance_of", "assert_respond_to", "assert_predicate", "refute_predicate",
            "wont_equal", "must_match", "must_include", "must_be_kind_of", "be_a", "be_an",
        ],
        2, Checks::Property,
    ),
    (&["assert_operator"], 3, Checks::Property),
    (&["assert_raises", "assert_raise", "assert_throws", "must_raise"], 1, Checks::Effect),
    (
        &[
            "assert_raise_with_message", "assert_output", "must_output", "raise_error",
            "raise_exception", "output",
        ],
        2, Checks::Effect,
    ),
];

/// An assertion in any of the three ways.
struct Parts<'a> {
    /// The assertion's method, or RSpec's matcher.
    name: &'a str,
    operands: Vec<Node<'a>>,
    /// The code whose effect is checked.
    block: Option<Node<'a>>,
    is_negated: bool,
    is_expectation: bool,
}

pub(super) fn is_assertion(node: Node) -> bool {
    parts(node).is_some()
}

pub(super) fn read(assertion: Node, body: Node) -> Comparison {
    let parts = parts(assertion).expect("it is an assertion");
    let mut comparison = signatures::read(SIGNATURES, parts.name, &parts.operands, parts.block);
    if parts.is_expectation {
        // A matcher can be a chain, in which every link says what is expected.
        comparison.tokens = assertion.tokens();
    }
    if parts.is_negated && comparison.strength != AssertionStrength::Vacuous {
        comparison.strength = AssertionStrength::Loose;
    }
    comparison.tokens.extend(here_documents(assertion, body));
    comparison
}

/// A use of the same kind of assertion that cannot hold, if that kind is known.
pub(super) fn failing(assertion: Node, numbers: UnequalNumbers) -> Option<String> {
    let parts = parts(assertion)?;
    if parts.is_negated {
        failing_form(failing_forms::NEGATED, "not_to", numbers)
    } else if parts.is_expectation {
        failing_form(failing_forms::MATCHERS, parts.name, numbers)
    } else {
        failing_form(failing_forms::ASSERTIONS, parts.name, numbers)
    }
}

fn parts(node: Node) -> Option<Parts> {
    if node.is(kind::binary) {
        return operator_expectation(node);
    }
    let name = if node.is(kind::identifier) { node.callee()? } else { method_name(node)? };
    let receiver = node.field(field::receiver);
    let mut parts = Parts {
        name,
        operands: node.arguments(),
        block: block_body(node),
        is_negated: false,
        is_expectation: false,
    };
    if name.starts_with("assert") || name.starts_with("refute") || name == "flunk" {
        return Some(parts);
    }
    if name.starts_with("must_") || name.starts_with("wont_") {
        add_subject(&mut parts, receiver?);
        return Some(parts);
    }
    let is_expectation = match name {
        "to" | "not_to" | "to_not" => regex!(r"^(is_)?expect").is_match(receiver?.text()),
        // With a block, it declares a test.
        "should" | "should_not" => parts.block.is_none(),
        _ => false,
    };
    if !is_expectation {
        return None;
    }
    (parts.name, parts.operands) = matcher(*parts.operands.first()?);
    parts.is_negated = name.contains("not");
    parts.is_expectation = true;
    add_subject(&mut parts, receiver.unwrap_or(node));
    Some(parts)
}

/// RSpec's older `total.should == 2`.
fn operator_expectation(comparison: Node) -> Option<Parts> {
    let left = comparison.field(field::left)?;
    let right = comparison.field(field::right)?;
    let method = method_name(left).filter(|name| matches!(*name, "should" | "should_not"))?;
    Some(Parts {
        name: comparison.file.text[left.range().end..right.range().start].trim(),
        operands: vec![left.field(field::receiver)?, right],
        block: None,
        is_negated: method == "should_not",
        is_expectation: true,
    })
}

/// Adds what `receiver` wraps, as `expect(total)` and `_ { total }` do, or else `receiver` itself.
fn add_subject<'a>(parts: &mut Parts<'a>, receiver: Node<'a>) {
    if !matches!(method_name(receiver), Some("expect" | "_" | "value" | "proc" | "lambda")) {
        parts.operands.insert(0, receiver);
    } else if let Some(subject) = receiver.arguments().first() {
        parts.operands.insert(0, *subject);
    } else {
        parts.block = block_body(receiver);
    }
}

/// The name of the first matcher in a chain, and the chain's arguments from the last link back. So
/// those of `be_within(0.1).of(3)` are in the order of `assert_in_delta`.
fn matcher(chain: Node<'_>) -> (&str, Vec<Node<'_>>) {
    let mut arguments = Vec::new();
    let mut link = chain;
    loop {
        arguments.extend(link.arguments());
        match link.field(field::receiver) {
            Some(earlier) => link = earlier,
            None => break,
        }
    }
    match method_name(link).unwrap_or(link.text()) {
        "be" if arguments.is_empty() => ("be_truthy", arguments),
        name => (name, arguments),
    }
}

/// The texts of the here documents that `assertion` opens, which follow it in the test's `body`.
fn here_documents(assertion: Node, body: Node) -> Vec<Token> {
    let count = |kind| assertion.descendants().filter(|node| node.is(kind)).count();
    let missing = count(kind::heredoc_beginning).saturating_sub(count(kind::heredoc_body));
    if missing == 0 {
        return Vec::new();
    }
    // The text after a test's last statement is outside its body.
    let later =
        body.parent().unwrap_or(body).descendants().filter(|node| {
            node.is(kind::heredoc_body) && node.range().start >= assertion.range().end
        });
    later.take(missing).flat_map(Node::tokens).collect()
}
