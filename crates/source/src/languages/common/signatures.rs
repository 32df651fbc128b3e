//! Reads assertions by a table of their names, for the libraries of Ruby and PHP. Their arguments
//! are taken from the syntax tree, as a call in Ruby needs no brackets.

use super::assertions::judge_operands;
use crate::assertion::{AssertionStrength, Comparison};
use crate::syntax::Node;
use crate::token::{Token, has_any};

/// Each row has the names of assertions, how many of their arguments come before the message for
/// the reader, and what they check.
pub(crate) type Signatures = &'static [(&'static [&'static str], usize, Checks)];

/// Classes that nearly every error belongs to.
const BROAD_ERRORS: &[&str] = &["Exception", "StandardError", "Throwable"];

/// What a kind of assertion checks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checks {
    Equality,
    /// Equality within the tolerance that is its third operand, or else within this one.
    Nearness(f64),
    /// A condition, a bound, a type or a part.
    Property,
    /// What the code raises or prints as it runs. Its operands only say what is expected.
    Effect,
}

/// Reads the assertion `name`. `block` is the code that it runs, if it is given any.
pub(crate) fn read(
    signatures: Signatures,
    name: &str,
    arguments: &[Node],
    block: Option<Node>,
) -> Comparison {
    let signature = signatures.iter().find(|(names, ..)| names.contains(&name));
    let count = signature.map_or(arguments.len(), |(_, count, _)| arguments.len().min(*count));
    let operands: Vec<Vec<Token>> = arguments[..count].iter().map(|node| operand(*node)).collect();
    let mut tokens = vec![Token::Word(name.to_owned())];
    tokens.extend(operands.concat());

    let strength = match signature.map(|(.., checks)| *checks) {
        Some(Checks::Equality) => judge_operands("equal", &operands, &tokens),
        Some(Checks::Nearness(default)) => {
            let tolerance = operands.get(2).and_then(|operand| operand.first()?.number());
            AssertionStrength::Near(-tolerance.unwrap_or(default))
        }
        Some(Checks::Property) if block.is_none() => judge_operands("", &operands, &tokens),
        Some(Checks::Effect) if count > 0 && !has_any(&tokens, BROAD_ERRORS) => {
            AssertionStrength::Exact
        }
        // An unknown assertion may run the product, although it is given only literals.
        _ => AssertionStrength::Loose,
    };
    tokens.extend(block.map(Node::tokens).unwrap_or_default());
    Comparison { tokens, strength }
}

/// The tokens of an argument, and of the code within its strings, which keeps it from being constant.
fn operand(argument: Node) -> Vec<Token> {
    let mut tokens = argument.tokens();
    for string in argument.outermost(Node::is_string) {
        for code in string.outermost(|node| node.is_any(node.kinds().interpolations)) {
            tokens.extend(code.tokens());
        }
    }
    tokens
}
