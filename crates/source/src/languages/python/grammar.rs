//! The node kinds and fields of Python.

use self::field::*;
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        assert_statement, assignment, augmented_assignment, binary_operator, block, call,
        case_clause, class_definition, comment, comparison_operator, concatenated_string,
        conditional_expression, decorator, dictionary, elif_clause, except_clause,
        expression_statement, float, function_definition, future_import_statement, identifier,
        if_statement, import_from_statement, import_statement, integer, interpolation, lambda, list,
        pair, parenthesized_expression, raise_statement, return_statement, string, try_statement,
        tuple, with_statement;
    fields:
        arguments, body, condition, consequence, function, key, left, name, parameters, right,
        superclasses, r#type;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[Dialect { endings: &["py"], parser: || tree_sitter_python::LANGUAGE.into() }],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[comment],
        strings: &[string],
        docstrings: &[string],
        interpolations: &[interpolation],
        numbers: &[integer, float],
        functions: &[function_definition, lambda],
        methods: &[],
        method_owners: &[class_definition],
        function_holders: &[assignment, pair],
        parameter_names: &[identifier],
        classes: &[class_definition],
        implementations: &[],
        variables: &[],
        assignments: &[assignment],
        bindings: &[assignment, augmented_assignment],
        blocks: &[block],
        statement_lists: &[],
        expression_statements: &[expression_statement],
        returns: &[return_statement],
        throws: &[raise_statement],
        parentheses: &[parenthesized_expression],
        comparisons: &[comparison_operator],
        concatenations: &[binary_operator, concatenated_string],
        lists: &[list, tuple],
        tuples: &[tuple],
        pairs: &[pair],
        rows: &[tuple, list, dictionary],
        row_holders: &[list, tuple],
        case_tables: &[assignment],
        modules: &[],
        group_labels: &[identifier, string],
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
        bound_name: &[left, key],
        bound_value: &[right],
    },
};
