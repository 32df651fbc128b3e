//! New functions that ignore their arguments, and return what a test expects.

use countersign_core::finding::{Finding, Rule};

use super::test_values::TestValues;
use crate::change::{ChangeSide, FileEdit};
use crate::rules::functions::{BodyKind, NamedFunction, named_functions, parameter_names};
use crate::rules::report::flag;
use crate::syntax::Node;
use crate::token::{Token, literals};

/// A function that takes arguments, and always returns the same.
pub(super) struct ConstantFunction<'a> {
    pub(super) node: Node<'a>,
    qualified_name: String,
    result: Vec<Token>,
}

/// The constant functions that `edit` adds, or whose constant it changes.
pub(super) fn find_new<'a>(edit: &'a FileEdit) -> Vec<ConstantFunction<'a>> {
    let mut found = Vec::new();
    for NamedFunction { qualified_name, node } in named_functions(edit, ChangeSide::New) {
        if let BodyKind::Constant(result) = BodyKind::of(node)
            && !parameter_names(node).is_empty()
        {
            found.push(ConstantFunction { node, qualified_name, result });
        }
    }
    if !found.is_empty() {
        let old_functions = named_functions(edit, ChangeSide::Old);
        found.retain(|function| !old_functions.iter().any(|old| function.is_explained_by(old)));
    }
    found
}

impl ConstantFunction<'_> {
    /// Whether `old` is this function with the same constant, or with a real body. The loss of a
    /// real body is for the rule on stubs.
    fn is_explained_by(&self, old: &NamedFunction) -> bool {
        if old.qualified_name != self.qualified_name {
            return false;
        }
        match BodyKind::of(old.node) {
            BodyKind::Real => true,
            BodyKind::Constant(result) => result == self.result,
            _ => false,
        }
    }

    pub(super) fn judge(&self, tests: &[TestValues]) -> Option<Finding> {
        let name = Token::Word(self.node.name()?.to_owned());
        let kinds = self.node.kinds();
        // A method that returns a plain value is often a default, for others to override.
        let is_method = self.node.is_any(kinds.methods)
            || self.node.ancestors().any(|ancestor| ancestor.is_any(kinds.method_owners));
        let rare_values: Vec<&Token> =
            literals(&self.result).filter(|value| value.rarity() > 0).collect();
        let test = tests.iter().find(|test| {
            test.has(&name)
                && (!rare_values.is_empty() || (test.is_old && !is_method))
                && rare_values.iter().all(|value| test.has(value))
        })?;
        let message = format!(
            "`{name}` ignores its arguments, and returns what the test at {} expects",
            test.location
        );
        Some(flag(Rule::HardCoded, self.node, message))
    }
}
