//! The statements of Python.

use self::kind::*;
use super::{Role, Rules};
use crate::grammar::declare_names;
use crate::syntax::Node;
use crate::text::last_segment;

declare_names! {
    kinds:
        assignment, block, case_clause, concatenated_string, decorated_definition, decorator,
        elif_clause, ellipsis, else_clause, except_clause, expression_statement, finally_clause,
        function_definition, class_definition, future_import_statement, global_statement,
        if_statement, line_continuation, module, nonlocal_statement, string, try_statement,
        type_alias_statement;
    fields: condition, right;
}

pub(super) static RULES: Rules = Rules { role, probes: None, declared: DECLARED };

fn role(node: Node, parent: Node) -> Role {
    let declares_names = [global_statement, nonlocal_statement, type_alias_statement];
    if node.is_any(&declares_names)
        || node.is_any(&[future_import_statement, line_continuation])
        || has_no_effect(node)
        || (node.is(block) && is_for_type_checker(parent))
    {
        return Role::Ignored;
    }
    if node.is_any(&[decorated_definition, try_statement, else_clause, finally_clause]) {
        return Role::Declaration;
    }
    // A bare `except:` has nothing to evaluate.
    if node.is(except_clause) && node.children().len() == 1 {
        return Role::Declaration;
    }
    let is_clause = node.is_any(&[elif_clause, except_clause, case_clause, decorator]);
    let is_definition = node.is_any(&[function_definition, class_definition]);
    if is_clause || is_definition || parent.is_any(&[module, block]) {
        return Role::Statement;
    }
    Role::Part
}

/// Whether `node` is a docstring, a `...`, or a name with a type and no value.
fn has_no_effect(node: Node) -> bool {
    if !node.is(expression_statement) {
        return false;
    }
    let [only] = node.children()[..] else { return false };
    only.is_any(&[string, concatenated_string, ellipsis])
        || (only.is(assignment) && only.field(field::right).is_none())
}

fn is_for_type_checker(node: Node) -> bool {
    let condition = node.field(field::condition).map(Node::text).unwrap_or_default();
    node.is(if_statement) && !condition.contains(' ') && last_segment(condition) == "TYPE_CHECKING"
}
