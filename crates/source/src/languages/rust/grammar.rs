//! The node kinds and fields of Rust.

use self::field::*;
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        array_expression, assignment_expression, attribute_item, binary_expression, block,
        block_comment, call_expression, char_literal, closure_expression, compound_assignment_expr,
        const_item, declaration_list, doc_comment, enum_item, expression_statement, float_literal,
        foreign_mod_item, function_item, function_signature_item, identifier, if_expression,
        impl_item, inner_attribute_item, integer_literal, let_declaration, line_comment,
        macro_definition, macro_invocation, match_arm, mod_item, parenthesized_expression,
        raw_string_literal, return_expression, static_item, string_literal, struct_item, token_tree,
        trait_item, tuple_expression, type_item, union_item, use_declaration;
    fields:
        arguments, body, condition, consequence, function, left, r#macro, name, parameters, pattern,
        right, r#type, value;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[Dialect { endings: &["rs"], parser: || tree_sitter_rust::LANGUAGE.into() }],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[line_comment, block_comment, doc_comment],
        strings: &[string_literal, raw_string_literal, char_literal],
        docstrings: &[],
        interpolations: &[],
        numbers: &[integer_literal, float_literal],
        functions: &[function_item, closure_expression],
        methods: &[],
        method_owners: &[trait_item],
        function_holders: &[assignment_expression],
        parameter_names: &[identifier],
        classes: &[],
        implementations: &[impl_item],
        variables: &[],
        assignments: &[assignment_expression],
        bindings: &[
            const_item,
            static_item,
            let_declaration,
            assignment_expression,
            compound_assignment_expr,
        ],
        blocks: &[block],
        statement_lists: &[],
        expression_statements: &[expression_statement],
        returns: &[return_expression],
        throws: &[],
        parentheses: &[parenthesized_expression],
        comparisons: &[binary_expression],
        concatenations: &[binary_expression, macro_invocation],
        lists: &[array_expression, token_tree],
        tuples: &[],
        pairs: &[],
        rows: &[tuple_expression],
        row_holders: &[array_expression],
        case_tables: &[const_item, static_item],
        modules: &[mod_item, declaration_list],
        group_labels: &[identifier, attribute_item],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters],
        receiver: &[],
        type_name: &[r#type],
        called: &[function],
        arguments: &[arguments],
        condition: &[condition],
        consequence: &[consequence],
        bound_name: &[name, left, pattern],
        bound_value: &[value, right],
    },
};
