//! The assertions of a test: what each compares, how much it proves, and whether it can fail.

use crate::languages::common::words;
use crate::syntax::Node;
use crate::token::{Token, has_any, normalized};

/// How much an assertion proves. The greater value proves more.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum AssertionStrength {
    /// The assertion holds whatever the code does.
    Vacuous,
    /// The assertion holds for many results, as a bound, a type or a part does.
    Loose,
    /// Equality within a tolerance, which is negated so that the stronger is the greater.
    Near(f64),
    Exact,
}

/// What a language reads in one assertion.
pub(crate) struct Comparison {
    /// The assertion's tokens, without a message for the reader.
    pub(crate) tokens: Vec<Token>,
    pub(crate) strength: AssertionStrength,
}

/// One assertion in a test.
pub(crate) struct Assertion<'a> {
    pub(crate) node: Node<'a>,
    /// The normalized tokens of what it compares.
    pub(crate) normalized: Vec<Token>,
    pub(crate) strength: AssertionStrength,
    /// The assertion cannot run, or its failure is caught.
    pub(crate) is_swallowed: bool,
}

/// The assertions in a test's `body`, without those of the tests within it.
pub(crate) fn find_assertions(body: Node) -> Vec<Assertion> {
    let language = body.language();
    let has_nested_tests = language.facts().has_nested_tests;
    let mut assertions = Vec::new();
    for node in body.walk(|node| node.is_assertion() || (has_nested_tests && node.is_test())) {
        if node.is_assertion() {
            let comparison = language.read_assertion(node, body);
            assertions.push(Assertion {
                node,
                normalized: normalized(&comparison.tokens),
                strength: comparison.strength,
                is_swallowed: is_swallowed(node, body),
            });
        }
    }
    assertions
}

/// Whether an expression has only literals and operators, and so always has the same value.
pub(crate) fn is_constant(tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.word().is_none() || token.is_any(words::WORD_OPERATORS))
}

fn is_swallowed(assertion: Node, body: Node) -> bool {
    let mut child = assertion;
    for parent in assertion.ancestors().take_while(|ancestor| body.contains(*ancestor)) {
        let ends_before_child = |statement: &Node| statement.range().end <= child.range().start;
        let mut earlier = parent.statements().into_iter().take_while(ends_before_child);
        if is_dead_branch(parent, child)
            || body.language().catches_failure(parent, child)
            || earlier.any(always_leaves_block)
        {
            return true;
        }
        child = parent;
    }
    false
}

/// Whether `child` is the branch of `parent` for a condition that is never true.
fn is_dead_branch(parent: Node, child: Node) -> bool {
    if parent.any_field(parent.fields().consequence) != Some(child) {
        return false;
    }
    let condition = parent.condition().map(Node::tokens).unwrap_or_default();
    match &normalized(&condition)[..] {
        [Token::Bool(false) | Token::Null] => true,
        [Token::Number(number)] => number == "0",
        _ => false,
    }
}

/// Whether nothing after `statement` in its block can run.
fn always_leaves_block(statement: Node) -> bool {
    let tokens = statement.tokens();
    if tokens.first().is_some_and(|first| first.is_any(words::JUMPS)) {
        return true;
    }
    let condition = statement.condition().map(Node::tokens).unwrap_or_default();
    condition.contains(&Token::Bool(true))
        && is_constant(&condition)
        && has_any(&tokens, &["return"])
}
