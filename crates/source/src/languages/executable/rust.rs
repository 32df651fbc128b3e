//! The statements of Rust. The compiler's own regions then say which of their lines have code.

use self::kind::*;
use super::{Role, Rules};
use crate::grammar::declare_names;
use crate::syntax::Node;

declare_names! {
    kinds:
        attribute_item, block, const_item, enum_item, function_item, impl_item,
        inner_attribute_item, let_declaration, macro_rule, match_arm, static_item, struct_item,
        token_tree, trait_item, type_item, use_declaration;
    fields: value;
}

pub(super) static RULES: Rules = Rules { role, probes: None, declared: DECLARED };

fn role(node: Node, parent: Node) -> Role {
    let is_type = node.is_any(&[enum_item, struct_item, type_item]);
    let is_attribute = node.is_any(&[attribute_item, inner_attribute_item]);
    let only_names = node.is(use_declaration)
        || (node.is(let_declaration) && node.field(field::value).is_none());
    if is_type || is_attribute || only_names {
        return Role::Ignored;
    }
    if node.is_any(&[impl_item, trait_item, const_item, static_item]) {
        return Role::Declaration;
    }
    // A macro can define functions, whose regions are in the macro's own text.
    let is_macro_body = node.is(token_tree) && parent.is(macro_rule);
    if parent.is(block) || node.is_any(&[function_item, match_arm]) || is_macro_body {
        return Role::Statement;
    }
    Role::Part
}
