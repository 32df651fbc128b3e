//! The node kinds and fields of JavaScript and TypeScript.

use self::field::*;
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        array, arrow_function, assignment_expression, assignment_pattern,
        augmented_assignment_expression, binary_expression, call_expression, catch_clause,
        class, class_declaration, comment, decorator, enum_assignment, export_statement,
        expression_statement, hash_bang_line, function_declaration, function_expression, generator_function_declaration, html_comment,
        identifier, if_statement, import_statement, lexical_declaration, method_definition, number,
        object, object_assignment_pattern, pair, parenthesized_expression, return_statement,
        shorthand_property_identifier_pattern, statement_block, string, switch_case,
        template_string, template_substitution, ternary_expression, throw_statement, try_statement,
        variable_declaration, variable_declarator;
    fields:
        arguments, body, condition, consequence, declaration, function, key, left, name, operator, parameter,
        parameters, right, r#type, value;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[
        Dialect {
            endings: &["js", "jsx", "mjs", "cjs"],
            parser: || tree_sitter_javascript::LANGUAGE.into(),
        },
        Dialect {
            endings: &["ts", "mts", "cts"],
            parser: || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        },
        Dialect { endings: &["tsx"], parser: || tree_sitter_typescript::LANGUAGE_TSX.into() },
    ],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[comment, html_comment],
        strings: &[string, template_string],
        docstrings: &[string],
        interpolations: &[template_substitution],
        numbers: &[number],
        functions: &[
            function_declaration,
            function_expression,
            arrow_function,
            method_definition,
            generator_function_declaration,
        ],
        methods: &[method_definition],
        method_owners: &[],
        function_holders: &[variable_declarator, assignment_expression, pair],
        parameter_names: &[identifier, shorthand_property_identifier_pattern],
        classes: &[class_declaration],
        implementations: &[],
        variables: &[variable_declarator],
        assignments: &[assignment_expression],
        bindings: &[
            variable_declarator,
            assignment_expression,
            augmented_assignment_expression,
            enum_assignment,
            assignment_pattern,
            object_assignment_pattern,
        ],
        blocks: &[statement_block],
        statement_lists: &[],
        expression_statements: &[expression_statement],
        returns: &[return_statement],
        throws: &[throw_statement],
        parentheses: &[parenthesized_expression],
        comparisons: &[binary_expression],
        concatenations: &[binary_expression],
        lists: &[array],
        tuples: &[],
        pairs: &[pair],
        rows: &[array, object],
        row_holders: &[array],
        case_tables: &[variable_declarator, array],
        modules: &[],
        group_labels: &[identifier, string],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters, parameter],
        receiver: &[],
        type_name: &[r#type],
        called: &[function],
        arguments: &[arguments],
        condition: &[condition],
        consequence: &[consequence],
        bound_name: &[name, left, key],
        bound_value: &[value, right],
    },
};
