//! The node kinds and fields of Java.

use self::field::*;
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        array_initializer, assert_statement, assignment_expression, binary_expression, block,
        block_comment, catch_clause, character_literal, class_declaration,
        decimal_floating_point_literal, decimal_integer_literal, expression_statement,
        hex_integer_literal, identifier, if_statement, import_declaration, lambda_expression,
        line_comment, method_declaration, method_invocation, modifiers, package_declaration,
        parenthesized_expression, record_declaration, return_statement, string_literal,
        switch_block_statement_group, switch_rule, ternary_expression, throw_statement,
        try_statement, variable_declarator;
    fields:
        arguments, body, condition, consequence, left, name, parameters, right, superclass, r#type,
        value;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[Dialect { endings: &["java"], parser: || tree_sitter_java::LANGUAGE.into() }],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[line_comment, block_comment],
        strings: &[string_literal, character_literal],
        docstrings: &[],
        interpolations: &[],
        numbers: &[decimal_integer_literal, hex_integer_literal, decimal_floating_point_literal],
        functions: &[method_declaration, lambda_expression],
        methods: &[method_declaration],
        method_owners: &[],
        function_holders: &[variable_declarator, assignment_expression],
        parameter_names: &[identifier],
        classes: &[class_declaration],
        implementations: &[],
        variables: &[variable_declarator],
        assignments: &[assignment_expression],
        bindings: &[variable_declarator, assignment_expression],
        blocks: &[block],
        statement_lists: &[],
        expression_statements: &[expression_statement],
        returns: &[return_statement],
        throws: &[throw_statement],
        parentheses: &[parenthesized_expression],
        comparisons: &[binary_expression],
        concatenations: &[binary_expression],
        lists: &[array_initializer],
        tuples: &[],
        pairs: &[],
        rows: &[],
        row_holders: &[],
        case_tables: &[variable_declarator],
        modules: &[],
        group_labels: &[identifier],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters],
        receiver: &[],
        type_name: &[r#type],
        called: &[],
        arguments: &[arguments],
        condition: &[condition],
        consequence: &[consequence],
        bound_name: &[name, left],
        bound_value: &[value, right],
    },
};
