//! The node kinds and fields of Go.

use self::field::*;
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        assignment_statement, binary_expression, block, call_expression, comment, const_spec,
        expression_case, expression_statement, float_literal, func_literal, function_declaration,
        identifier, if_statement, import_declaration, int_literal, interpreted_string_literal,
        keyed_element, literal_element, literal_value, method_declaration, package_clause,
        parenthesized_expression, raw_string_literal, return_statement, rune_literal,
        short_var_declaration, statement_list, var_spec;
    fields:
        arguments, body, condition, consequence, function, initializer, left, name, parameters,
        receiver, right, r#type, value;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[Dialect { endings: &["go"], parser: || tree_sitter_go::LANGUAGE.into() }],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[comment],
        strings: &[interpreted_string_literal, raw_string_literal, rune_literal],
        docstrings: &[],
        interpolations: &[],
        numbers: &[int_literal, float_literal],
        functions: &[function_declaration, method_declaration, func_literal],
        methods: &[method_declaration],
        method_owners: &[],
        function_holders: &[],
        parameter_names: &[identifier],
        classes: &[],
        implementations: &[],
        variables: &[],
        assignments: &[],
        bindings: &[const_spec, var_spec, short_var_declaration, assignment_statement],
        blocks: &[block, statement_list],
        statement_lists: &[statement_list],
        expression_statements: &[expression_statement],
        returns: &[return_statement],
        throws: &[],
        parentheses: &[parenthesized_expression],
        comparisons: &[binary_expression],
        concatenations: &[binary_expression],
        lists: &[literal_value],
        tuples: &[],
        pairs: &[keyed_element],
        rows: &[literal_value],
        row_holders: &[literal_element, literal_value],
        case_tables: &[var_spec],
        modules: &[],
        group_labels: &[identifier],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters],
        receiver: &[receiver],
        type_name: &[r#type],
        called: &[function],
        arguments: &[arguments],
        condition: &[condition],
        consequence: &[consequence],
        bound_name: &[name, left],
        bound_value: &[value, right],
    },
};
