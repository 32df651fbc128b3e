//! The node kinds and fields of PHP.

use self::field::{arguments, body, condition, function, left, parameters, right};
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        anonymous_function, array_creation_expression, array_element_initializer, arrow_function,
        assignment_expression, attribute, augmented_assignment_expression, base_clause,
        binary_expression, case_statement, catch_clause, class_declaration, comment,
        compound_statement, conditional_expression, const_declaration, else_if_clause,
        encapsed_string, enum_declaration, expression_statement, final_modifier, float,
        function_call_expression, function_definition, heredoc, if_statement, integer,
        interface_declaration, match_conditional_expression, member_call_expression,
        method_declaration, name, namespace_definition, namespace_use_declaration, nowdoc,
        nullsafe_member_call_expression, parenthesized_expression, php_tag, property_declaration,
        property_promotion_parameter, return_statement, scoped_call_expression, string, text,
        throw_expression, trait_declaration, try_statement, variable_name;
    fields:
        arguments, attributes, body, condition, function, left, name, parameters, right;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[Dialect { endings: &["php"], parser: || tree_sitter_php::LANGUAGE_PHP.into() }],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[comment],
        // `text` is what a file prints outside its tags.
        strings: &[string, encapsed_string, heredoc, nowdoc, text],
        docstrings: &[],
        interpolations: &[variable_name],
        numbers: &[integer, float],
        functions: &[function_definition, method_declaration, anonymous_function, arrow_function],
        methods: &[method_declaration],
        method_owners: &[],
        function_holders: &[assignment_expression],
        parameter_names: &[name],
        classes: &[class_declaration, trait_declaration, enum_declaration, interface_declaration],
        implementations: &[],
        variables: &[],
        assignments: &[assignment_expression],
        bindings: &[assignment_expression, augmented_assignment_expression],
        blocks: &[compound_statement],
        statement_lists: &[],
        expression_statements: &[expression_statement],
        returns: &[return_statement],
        throws: &[throw_expression],
        parentheses: &[parenthesized_expression],
        comparisons: &[binary_expression],
        concatenations: &[binary_expression],
        lists: &[array_creation_expression],
        tuples: &[],
        pairs: &[array_element_initializer],
        rows: &[array_creation_expression],
        row_holders: &[array_element_initializer],
        case_tables: &[const_declaration, property_declaration],
        modules: &[],
        group_labels: &[name, base_clause, final_modifier],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters],
        receiver: &[],
        type_name: &[],
        called: &[function],
        arguments: &[arguments],
        condition: &[condition],
        consequence: &[body],
        bound_name: &[left],
        bound_value: &[right],
    },
};
