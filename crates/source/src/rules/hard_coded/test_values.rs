//! The values that tests use.

use std::collections::BTreeSet;

use crate::change::ChangeSide;
use crate::syntax::Node;
use crate::token::Token;

/// The words and literals of one test, helper or table of cases.
pub(super) struct TestValues {
    /// The test's file and line, as `path:line`.
    pub(super) location: String,
    /// The test was there before the change, for the change to be fitted to.
    pub(super) is_old: bool,
    tokens: BTreeSet<Token>,
    /// Each function that the test calls, with each literal that it passes to it.
    literal_arguments: BTreeSet<(String, Token)>,
}

/// The values of each test, named function and table in `scope`.
pub(super) fn find_test_values(scope: Node, side: ChangeSide) -> Vec<TestValues> {
    let holds_values = |node: Node| {
        node.is_test() || node.is_any(node.kinds().case_tables) || node.is_named_function()
    };
    let mut found = Vec::new();
    for node in scope.outermost(holds_values) {
        let tokens = node.tokens();
        found.push(TestValues {
            location: format!("{}:{}", node.file.path.display(), node.line()),
            is_old: side == ChangeSide::Old,
            literal_arguments: literal_arguments(&tokens),
            tokens: node.attributes().into_iter().flat_map(Node::tokens).chain(tokens).collect(),
        });
    }
    found
}

/// Finds calls among tokens, since those within a macro have no syntax tree.
fn literal_arguments(tokens: &[Token]) -> BTreeSet<(String, Token)> {
    let mut found = BTreeSet::new();
    for (index, pair) in tokens.windows(2).enumerate() {
        if let Some(function) = pair[0].word()
            && pair[1].is("(")
        {
            let arguments =
                tokens[index + 2..].iter().take_while(|token| !token.is_any(&["(", ")"]));
            for literal in arguments.filter(|token| token.is_literal()) {
                found.insert((function.to_owned(), literal.clone()));
            }
        }
    }
    found
}

impl TestValues {
    pub(super) fn has(&self, token: &Token) -> bool {
        self.tokens.contains(token)
    }

    /// Whether `value` is a text that is a part of one of the test's, in upper or lower case.
    pub(super) fn has_within_text(&self, value: &Token) -> bool {
        let Token::Text(part) = value else { return false };
        let part = part.to_lowercase();
        self.tokens
            .iter()
            .any(|token| matches!(token, Token::Text(text) if text.to_lowercase().contains(&part)))
    }

    /// Whether `value` is a text such as `"12,30"`, which lists values of the test.
    pub(super) fn has_items_of(&self, value: &Token) -> bool {
        let Token::Text(text) = value else { return false };
        let separators = [',', '|', ':', ';', '[', ']', '"', ' '];
        let mut items = text.split(separators).filter(|item| !item.is_empty());
        value.rarity() > 0
            && items.all(|item| {
                self.has(&Token::Text(item.into())) || self.has(&Token::Number(item.into()))
            })
    }

    /// Whether the test may pass one of `values` to `function`. If it calls that function without
    /// any literal, the arguments come from a table and could be anything.
    pub(super) fn passes_any(&self, function: &str, values: &[Token]) -> bool {
        let calls = self.literal_arguments.iter().filter(|(name, _)| name == function);
        let passed: Vec<&Token> = calls.map(|(_, literal)| literal).collect();
        self.has(&Token::Word(function.to_owned()))
            && (passed.is_empty() || passed.iter().any(|literal| values.contains(literal)))
    }
}
