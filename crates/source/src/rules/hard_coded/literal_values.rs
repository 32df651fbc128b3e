//! Finds the literal values in an expression, also where a constant's name stands for them.

use std::collections::BTreeMap;

use crate::languages::common::words;
use crate::syntax::Node;
use crate::token::Token;

/// A name for a longer value is not replaced.
const MAX_CONSTANT_BYTES: usize = 200;
/// A literal beside one of these is a bound or a factor, and no value that is picked out.
const NOT_EQUALITY: &[&str] =
    &["%", "*", "/", "//", "+", "<", ">", "<=", ">=", "..", "..=", "!=", "!=="];

/// A file's names for short literal values. A name without a value is a variable.
pub(super) struct Constants<'a>(BTreeMap<&'a str, Option<Vec<Token>>>);

impl<'a> Constants<'a> {
    pub(super) fn find(nodes: &[Node<'a>]) -> Self {
        let mut values = BTreeMap::new();
        for node in nodes.iter().filter(|node| node.is_any(node.kinds().bindings)) {
            let Some(name) = node.any_field(node.fields().bound_name) else { continue };
            let Some(value) = node.any_field(node.fields().bound_value) else { continue };
            let is_reassigned = values.contains_key(name.text());
            if is_reassigned || value.range().len() >= MAX_CONSTANT_BYTES {
                values.insert(name.text(), None);
            } else {
                values.insert(
                    name.text(),
                    Some(value.tokens()).filter(|tokens| is_literal_only(tokens)),
                );
            }
        }
        Self(values)
    }

    /// The tokens of `nodes`, in which each constant is replaced by its value.
    pub(super) fn resolve(&self, nodes: &[Node]) -> Vec<Token> {
        let mut resolved = Vec::new();
        for token in nodes.iter().flat_map(|node| node.tokens()) {
            match token.word().and_then(|name| self.0.get(name)) {
                Some(Some(value)) => resolved.extend_from_slice(value),
                _ => resolved.push(token),
            }
        }
        resolved
    }
}

/// Whether an expression has a literal, and does nothing but wrap its literals in a value.
pub(super) fn is_literal_only(tokens: &[Token]) -> bool {
    for (index, token) in tokens.iter().enumerate() {
        let Some(word) = token.word() else { continue };
        let precedes = |symbols| tokens.get(index + 1).is_some_and(|next| next.is_any(symbols));
        let is_assigned_name = precedes(&[":", "="]);
        let is_constructor = word.starts_with(char::is_uppercase) && precedes(&["{", "(", "::"]);
        if !is_assigned_name && !is_constructor && !token.is_any(words::LITERAL_RESULT_WRAPPERS) {
            return false;
        }
    }
    tokens.iter().any(Token::is_literal)
}

/// The literals that a condition compares for equality: no bounds, factors or subscripts.
pub(super) fn compared_literals(condition: &[Token]) -> Vec<Token> {
    let mut found = Vec::new();
    let mut subscript_depth = 0;
    for (index, token) in condition.iter().enumerate() {
        let previous = condition[..index].last();
        if token.is("[") && (subscript_depth > 0 || previous.is_some_and(can_be_indexed)) {
            subscript_depth += 1;
        } else if token.is("]") && subscript_depth > 0 {
            subscript_depth -= 1;
        } else if token.is_literal() && subscript_depth == 0 {
            let mut neighbours = previous.into_iter().chain(condition.get(index + 1));
            if !neighbours.any(|neighbour| neighbour.is_any(NOT_EQUALITY)) {
                found.push(token.clone());
            }
        }
    }
    found
}

/// Whether a square bracket after `token` starts a subscript, and not a list.
fn can_be_indexed(token: &Token) -> bool {
    (token.word().is_some() && !token.is_any(&["in", "case", "and", "or"]))
        || token.is_any(&[")", "]"])
}
