//! The node kinds and fields of C and C++. The grammar of C++ extends that of C.

use self::field::*;
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        assignment_expression, binary_expression, call_expression, case_statement, catch_clause,
        char_literal, class_specifier, comment, compound_statement, concatenated_string,
        condition_clause, conditional_expression, declaration, declaration_list,
        expression_statement, function_declarator, function_definition, identifier, if_statement,
        init_declarator, initializer_list, lambda_expression, namespace_definition, number_literal,
        parenthesized_declarator, parenthesized_expression, preproc_elif, preproc_else, preproc_if,
        preproc_include, raw_string_literal, reference_declarator, return_statement,
        string_literal, struct_specifier, throw_statement, try_statement, using_declaration;
    fields:
        arguments, body, condition, consequence, declarator, function, left, name, parameters,
        right, r#type, value;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[
        Dialect { endings: &["c"], parser: || tree_sitter_c::LANGUAGE.into() },
        // A header may be in either language, and little C is not C++ too.
        Dialect {
            endings: &["h", "cc", "cpp", "cxx", "hh", "hpp", "hxx"],
            parser: || tree_sitter_cpp::LANGUAGE.into(),
        },
    ],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[comment],
        strings: &[string_literal, raw_string_literal, char_literal],
        docstrings: &[],
        interpolations: &[],
        numbers: &[number_literal],
        functions: &[function_definition, lambda_expression],
        methods: &[],
        method_owners: &[class_specifier, struct_specifier],
        function_holders: &[init_declarator, assignment_expression],
        parameter_names: &[identifier],
        classes: &[class_specifier, struct_specifier],
        implementations: &[],
        variables: &[init_declarator],
        assignments: &[assignment_expression],
        bindings: &[init_declarator, assignment_expression],
        blocks: &[compound_statement],
        statement_lists: &[],
        expression_statements: &[expression_statement],
        returns: &[return_statement],
        throws: &[throw_statement],
        parentheses: &[parenthesized_expression, condition_clause],
        comparisons: &[binary_expression],
        concatenations: &[concatenated_string],
        lists: &[initializer_list],
        tuples: &[],
        pairs: &[],
        rows: &[initializer_list],
        row_holders: &[initializer_list],
        case_tables: &[declaration],
        modules: &[namespace_definition, declaration_list],
        group_labels: &[],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters, declarator],
        receiver: &[],
        type_name: &[r#type],
        called: &[function],
        arguments: &[arguments],
        condition: &[condition],
        consequence: &[consequence],
        bound_name: &[declarator, left],
        bound_value: &[value, right],
    },
};
