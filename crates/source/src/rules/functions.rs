//! The functions of the product, and how much their bodies do. Several rules build on this.

use std::iter::successors;

use crate::change::{ChangeSide, FileEdit};
use crate::languages::common::words;
use crate::syntax::Node;
use crate::token::Token;

/// A function of the product that has a name.
pub(super) struct NamedFunction<'a> {
    /// The function's name after the names of what holds it, joined by dots: `Cart.total`.
    pub(super) qualified_name: String,
    pub(super) node: Node<'a>,
}

/// How much the body of a function does.
#[derive(PartialEq)]
pub(super) enum BodyKind {
    Real,
    Empty,
    /// The body only says that it is not written yet.
    Unimplemented,
    /// The body returns these tokens, whatever the function is given.
    Constant(Vec<Token>),
    /// The body does something, but with none of the function's arguments.
    IgnoresArguments,
}

/// The named functions in the product code of one version of a file.
pub(super) fn named_functions<'a>(edit: &'a FileEdit, side: ChangeSide) -> Vec<NamedFunction<'a>> {
    let mut functions = Vec::new();
    for node in edit.product_nodes(side).into_iter().filter(|node| node.is_function()) {
        let Some(name) = node.name() else { continue };
        let mut names = vec![name];
        names.extend(node.ancestors().filter_map(owner_name));
        names.extend(node.any_field(node.fields().receiver).map(Node::text));
        names.reverse();
        functions.push(NamedFunction { qualified_name: names.join("."), node });
    }
    functions
}

/// The name that `node` adds to the qualified names of the functions in it.
fn owner_name(node: Node<'_>) -> Option<&str> {
    if node.is_any(node.kinds().variables) {
        // The function in a variable has already taken the variable's name.
        None
    } else if node.is_any(node.kinds().implementations) {
        node.any_field(node.fields().type_name).map(Node::text)
    } else {
        node.name()
    }
}

/// The names of the parameters of `function`, without one such as `self`.
pub(super) fn parameter_names(function: Node<'_>) -> Vec<&str> {
    // In C, the parameters are not in the function itself, but in its declarator.
    let fields = function.fields().parameters;
    let nested = successors(function.any_field(fields), |node| node.any_field(fields));
    let Some(list) = nested.last() else { return Vec::new() };
    let names = list.descendants().filter(|node| node.is_any(node.kinds().parameter_names));
    names.map(Node::text).filter(|name| !words::SELF_PARAMETERS.contains(name)).collect()
}

impl BodyKind {
    pub(super) fn of(function: Node) -> Self {
        let Some(body) = function.body() else {
            // An empty method has no body in Ruby. Elsewhere, only an abstract one has none.
            let is_empty = function.tokens().last().is_some_and(|last| last.is("end"));
            return if is_empty { Self::Empty } else { Self::Real };
        };
        let rules = function.language().function_rules();
        let mut statements = body.statements();
        // A call does its work even if its result is discarded.
        statements.retain(|statement| {
            !words::is_discard(statement.text())
                || statement.descendants().any(|node| node.callee().is_some())
        });
        let Some(&first) = statements.first() else { return Self::Empty };
        let tokens = first.tokens();
        let is_only_statement = statements.len() == 1;
        let is_result = tokens.first().is_some_and(|token| token.is("return"))
            || (is_only_statement && (rules.returns_last_expression || first == body));

        if (rules.is_unimplemented)(first.text()) {
            Self::Unimplemented
        } else if is_only_statement
            && tokens.iter().all(|token| token.is_any(words::EMPTY_STATEMENT))
        {
            Self::Empty
        } else if is_result && has_fixed_value(first, &tokens) {
            Self::Constant(tokens)
        } else if ignores_arguments(function, &statements) {
            Self::IgnoresArguments
        } else {
            Self::Real
        }
    }
}

fn has_fixed_value(statement: Node, tokens: &[Token]) -> bool {
    tokens.iter().all(|token| token.word().is_none() || token.is_any(words::CONSTANT_BODY_WRAPPERS))
        && !statement.descendants().any(|node| node.is_any(node.kinds().interpolations))
}

fn ignores_arguments(function: Node, statements: &[Node]) -> bool {
    let parameters = parameter_names(function);
    let has_result = function.language().function_rules().returns_last_expression
        || function.text().contains("return ");
    // A name can be inside a template or a format string, so words are compared and not tokens.
    let is_separator = |c: char| !c.is_alphanumeric() && c != '_';
    let mut used = statements.iter().flat_map(|statement| statement.text().split(is_separator));
    !parameters.is_empty()
        && has_result
        && !used.any(|word| parameters.contains(&word) || words::IMPLICIT_INPUTS.contains(&word))
}
