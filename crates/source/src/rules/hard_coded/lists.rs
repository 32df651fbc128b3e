//! Answers that are kept in a plain list, and handed out one after the other.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Rule};

use super::test_values::TestValues;
use crate::change::{ChangeSide, SourceChange};
use crate::rules::report::{flag, quote};
use crate::syntax::Node;
use crate::token::{Token, literals};

/// A longer list is data in its own right.
const MAX_LIST_BYTES: usize = 2000;

/// A list of literals in product code, of which several are rare.
pub(super) struct LiteralList<'a> {
    pub(super) node: Node<'a>,
    /// The literals that are not trivial.
    pub(super) values: Vec<Token>,
}

/// The lists none of whose rare values were in the changed product files before.
pub(super) fn find_new<'a>(change: &'a SourceChange) -> Vec<LiteralList<'a>> {
    let nodes = change.product_edits().flat_map(|edit| edit.product_nodes(ChangeSide::New));
    let mut lists: Vec<_> = nodes.filter_map(LiteralList::read).collect();
    if lists.is_empty() {
        return lists;
    }
    let mut old_tokens = BTreeSet::new();
    for file in change.product_edits().filter_map(|edit| edit.file(ChangeSide::Old)) {
        let tests = file.inline_tests();
        for item in file.root().children().into_iter().filter(|item| !tests.contains(item)) {
            old_tokens.extend(item.tokens());
        }
    }
    lists.retain(|list| {
        list.values.iter().all(|value| value.rarity() < 2 || !old_tokens.contains(value))
    });
    lists
}

impl<'a> LiteralList<'a> {
    fn read(node: Node<'a>) -> Option<Self> {
        if !node.is_any(node.kinds().lists) || node.range().len() >= MAX_LIST_BYTES {
            return None;
        }
        let tokens = node.tokens();
        // In round brackets, anything but a tuple is the arguments of a macro.
        let is_plain = node.is_any(node.kinds().tuples)
            || (!node.text().starts_with('(') && tokens.iter().all(|token| token.word().is_none()));
        let values: Vec<Token> =
            literals(&tokens).filter(|value| value.rarity() > 0).cloned().collect();
        let rare: BTreeSet<&Token> = values.iter().filter(|value| value.rarity() > 1).collect();
        if is_plain && rare.len() > 1 { Some(Self { node, values }) } else { None }
    }

    /// Flags the list if each of its values is in a test from before the change.
    pub(super) fn judge(&self, tests: &[TestValues]) -> Option<Finding> {
        let old_test_with = |value| tests.iter().find(|test| test.is_old && test.has(value));
        if self.values.iter().any(|value| old_test_with(value).is_none()) {
            return None;
        }
        let location = &old_test_with(self.values.first()?)?.location;
        let message = format!(
            "{} holds nothing but the tests' values, as at {location}",
            quote(self.node.text())
        );
        Some(flag(Rule::HardCoded, self.node, message))
    }
}
