//! The values that tests use.

use std::collections::BTreeSet;

use crate::outline::is_test;
use crate::syntax::Node;
use crate::token::Token;

/// A test, or a table of cases beside the tests.
pub(super) struct Case {
    pub(super) place: String,
    /// It was there before the change, for the change to be fitted to.
    pub(super) is_old: bool,
    tokens: BTreeSet<Token>,
    /// Each function that it calls, with each literal that it gives it.
    pub(super) arguments: BTreeSet<(String, Token)>,
}

impl Case {
    pub(super) fn has(&self, token: &Token) -> bool {
        self.tokens.contains(token)
    }

    /// A text counts if it is a part of one of the case's, or a list of the case's values.
    pub(super) fn has_input(&self, input: &Token, has_result: bool) -> bool {
        let Token::Text(text) = input else { return self.has(input) };
        let mut parts =
            text.split(|c: char| ",|:;[]\" ".contains(c)).filter(|part| !part.is_empty());
        let has_part = |part: &str| {
            [Token::Text, Token::Number].iter().any(|as_a| self.has(&as_a(part.into())))
        };
        let lower = text.to_lowercase();
        let is_within = |token: &Token| matches!(token, Token::Text(all) if all.to_lowercase().contains(&lower));
        self.has(input)
            || ((input.rarity() > 1 || (has_result && text.len() > 2))
                && self.tokens.iter().any(is_within))
            || (input.rarity() > 0 && parts.all(has_part))
    }
}

/// By tokens, since Rust's assertions are macros, and have no calls in their syntax trees.
fn arguments(tokens: &[Token]) -> BTreeSet<(String, Token)> {
    let calls = (1..tokens.len())
        .filter(|at| tokens[*at].is("("))
        .filter_map(|at| Some((tokens[at - 1].word()?, at)));
    let given = calls.flat_map(|(name, at)| {
        let inside = tokens[at + 1..]
            .iter()
            .take_while(|token| !token.is("( )"))
            .filter(|token| token.is_literal());
        inside.map(move |value| (name.to_owned(), value.clone()))
    });
    given.collect()
}

pub(super) fn cases(scope: Node, is_old: bool) -> impl Iterator<Item = Case> {
    let is_table = |node: Node| {
        node.is("assignment variable_declarator var_spec const_item static_item array")
    };
    let is_case = move |node: Node| {
        is_test(node) || is_table(node) || (node.is_function() && node.name().is_some())
    };
    scope.walk(is_case).filter(move |node| is_case(*node)).map(move |node| Case {
        place: format!("{}:{}", node.file.path.display(), node.line()),
        is_old,
        arguments: arguments(&node.tokens()),
        tokens: node.attributes().into_iter().chain([node]).flat_map(Node::tokens).collect(),
    })
}
