//! The statements of JavaScript and TypeScript.

use self::kind::*;
use super::{Role, Rules};
use crate::grammar::declare_names;
use crate::syntax::Node;

declare_names! {
    kinds:
        abstract_class_declaration, ambient_declaration, arrow_function, as_expression,
        catch_clause, class, class_declaration, enum_declaration, export_clause, export_statement,
        expression_statement, function_declaration, function_expression, function_signature,
        generator_function, generator_function_declaration, hash_bang_line, import_alias,
        import_statement, interface_declaration, internal_module, jsx_closing_element, jsx_text,
        lexical_declaration, method_definition, module, program, satisfies_expression,
        statement_block, string, switch_case, switch_default, type_alias_declaration,
        type_annotation, type_arguments, type_parameters, variable_declaration;
    fields: body, source, value;
}

pub(super) static RULES: Rules = Rules { role, probes: None, declared: DECLARED };

fn role(node: Node, parent: Node) -> Role {
    if is_type(node, parent)
        || only_names(node)
        || node.is_any(&[hash_bang_line, jsx_text, jsx_closing_element])
    {
        return Role::Ignored;
    }
    if node.is(arrow_function) {
        let has_block = node.field(field::body).is_some_and(|body| body.is(statement_block));
        return if has_block { Role::Declaration } else { Role::Statement };
    }
    let functions = [
        function_declaration,
        function_expression,
        generator_function,
        generator_function_declaration,
        method_definition,
    ];
    let holders = [class, class_declaration, abstract_class_declaration, internal_module, module];
    if node.is_any(&functions) || node.is_any(&holders) || node.is(catch_clause) {
        return Role::Declaration;
    }
    if node.is_any(&[switch_case, switch_default]) || parent.is_any(&[program, statement_block]) {
        return Role::Statement;
    }
    Role::Part
}

fn is_type(node: Node, parent: Node) -> bool {
    if parent.is_any(&[as_expression, satisfies_expression]) {
        return node.range().start > parent.range().start;
    }
    node.is_any(&[
        ambient_declaration,
        enum_declaration,
        function_signature,
        interface_declaration,
        type_alias_declaration,
        type_annotation,
        type_arguments,
        type_parameters,
    ])
}

/// Whether `node` imports or exports names, declares variables with no value, or is a directive.
fn only_names(node: Node) -> bool {
    if node.is(export_statement) {
        let lists_names = node.children().iter().any(|child| child.is(export_clause));
        return lists_names || node.field(field::source).is_some();
    }
    if node.is_any(&[lexical_declaration, variable_declaration]) {
        return node.children().iter().all(|variable| variable.field(field::value).is_none());
    }
    if node.is(expression_statement) {
        return node.children().iter().all(|child| child.is(string));
    }
    node.is_any(&[import_statement, import_alias])
}
