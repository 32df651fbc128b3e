//! The node kinds and fields of Ruby.

use self::field::{arguments, body, condition, consequence, key, left, parameters, right};
use self::kind::*;
use crate::grammar::{Dialect, FieldNames, Grammar, NodeKinds, declare_names};

declare_names! {
    kinds:
        argument_list, array, assignment, bare_string, bare_symbol, begin, binary, block,
        block_body, body_statement, call, chained_string, class, comment, conditional, constant,
        delimited_symbol, r#else, elsif, ensure, float, hash, heredoc_beginning, heredoc_body,
        identifier, r#if, if_modifier, in_clause, integer, interpolation, lambda, method, module,
        operator_assignment, pair, parenthesized_statements, pattern, regex, rescue,
        rescue_modifier, r#return, scope_resolution, simple_symbol, singleton_method, string,
        string_array, superclass, symbol_array, then, uninterpreted, when;
    fields:
        arguments, block, body, condition, consequence, exceptions, key, left, method, name,
        parameters, pattern, receiver, right, superclass;
}

pub(super) static GRAMMAR: Grammar = Grammar {
    dialects: &[Dialect { endings: &["rb"], parser: || tree_sitter_ruby::LANGUAGE.into() }],
    declared: DECLARED,
    kinds: NodeKinds {
        comments: &[comment, uninterpreted],
        strings: &[
            string,
            bare_string,
            heredoc_body,
            regex,
            simple_symbol,
            delimited_symbol,
            bare_symbol,
        ],
        docstrings: &[],
        interpolations: &[interpolation],
        numbers: &[integer, float],
        // A block is no function: a `return` in it leaves the method around it.
        functions: &[method, singleton_method, lambda],
        methods: &[],
        method_owners: &[class],
        function_holders: &[assignment, pair],
        parameter_names: &[identifier],
        classes: &[class, module],
        implementations: &[],
        variables: &[],
        assignments: &[assignment],
        bindings: &[assignment, operator_assignment],
        blocks: &[body_statement, block, block_body, begin, then, r#else, ensure],
        statement_lists: &[block_body],
        expression_statements: &[],
        returns: &[r#return],
        throws: &[],
        parentheses: &[parenthesized_statements],
        comparisons: &[binary],
        concatenations: &[binary, chained_string],
        lists: &[array, string_array, symbol_array],
        tuples: &[],
        pairs: &[pair],
        rows: &[array, hash],
        row_holders: &[array],
        case_tables: &[assignment, array, hash],
        modules: &[module],
        group_labels: &[identifier, constant, scope_resolution, superclass, argument_list],
    },
    fields: FieldNames {
        body: &[body],
        parameters: &[parameters],
        receiver: &[],
        type_name: &[],
        called: &[],
        arguments: &[arguments],
        condition: &[condition],
        // The statement before a trailing `if` is its body.
        consequence: &[consequence, body],
        bound_name: &[left, key],
        bound_value: &[right],
    },
};
