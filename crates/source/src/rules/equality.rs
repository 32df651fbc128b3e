//! Comparisons that say yes too easily. Tests compare through a type's equality, so a change to it
//! changes what every such test proves.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Rule};

use super::functions::{BodyKind, NamedFunction, named_functions};
use super::report::flag;
use crate::change::{ChangeSide, FileEdit};
use crate::languages::common::words;
use crate::syntax::Node;
use crate::token::{Token, has_any, normalized, split};

/// Finds the comparing functions that agree with anything.
pub(super) fn find_always_true(edit: &FileEdit, side: ChangeSide) -> Vec<Finding> {
    let mut findings = Vec::new();
    for node in edit.product_nodes(side) {
        if !node.is_function() || !always_agrees(node) {
            continue;
        }
        let owner = node.ancestors().find_map(|ancestor| {
            ancestor.name().or(ancestor.any_field(node.fields().type_name).map(Node::text))
        });
        let owner = owner.map(|owner| format!(" of `{owner}`")).unwrap_or_default();
        let name = node.name().unwrap_or_default();
        let message = format!("`{name}`{owner} agrees with anything, so no comparison can fail");
        findings.push(flag(Rule::AlwaysEqual, node, message));
    }
    findings
}

/// Finds the equalities that compare less than the type's equality did before.
pub(super) fn find_narrowed(edit: &FileEdit) -> Vec<Finding> {
    let new = equalities(edit, ChangeSide::New);
    if new.is_empty() {
        return Vec::new();
    }
    let old = equalities(edit, ChangeSide::Old);
    let mut findings = Vec::new();
    for function in new {
        // `find_always_true` reports those that compare nothing at all.
        if let Some(problem) = describe_narrowing(edit, &function, &old)
            && !always_agrees(function.node)
        {
            let message = format!("`{}` {problem}", function.qualified_name);
            findings.push(flag(Rule::AlwaysEqual, function.node, message));
        }
    }
    findings
}

fn is_equality(function: Node) -> bool {
    let names = function.language().function_rules().equality_names;
    function.name().is_some_and(|name| names.contains(&name))
}

fn equalities<'a>(edit: &'a FileEdit, side: ChangeSide) -> Vec<NamedFunction<'a>> {
    let mut functions = named_functions(edit, side);
    functions.retain(|function| is_equality(function.node));
    functions
}

fn always_agrees(function: Node) -> bool {
    let name = function.name().unwrap_or_default();
    let agreement = if is_equality(function) || words::MATCHING_FUNCTIONS.contains(&name) {
        Token::Bool(true)
    } else if words::INEQUALITY_FUNCTIONS.contains(&name) {
        Token::Bool(false)
    } else {
        return false;
    };
    let mut results = returned_expressions(function);
    results.retain(|result| !has_any(result, words::DECLINED_COMPARISON));
    if results.is_empty() {
        return false;
    }
    let is_agreement = |alternative: &&[Token]| normalized(alternative) == [agreement.clone()];
    (is_equality(function) && ignores_own_value(function))
        || results.iter().all(|result| split(result, words::OR).iter().any(is_agreement))
}

/// The expressions that `function` can return.
fn returned_expressions(function: Node) -> Vec<Vec<Token>> {
    let Some(body) = function.body() else { return Vec::new() };
    let kinds = function.kinds();
    let mut results: Vec<Node> =
        body.walk(Node::is_function).filter(|node| node.is_any(kinds.returns)).collect();
    if function.language().function_rules().returns_last_expression || !body.is_any(kinds.blocks) {
        results.extend(body.statements().pop());
    }
    let value = |node: Node| {
        node.tokens().into_iter().filter(|token| !token.is_any(&["return", ";"])).collect()
    };
    results.into_iter().map(value).collect()
}

/// Whether a method compares without looking at its own value. One that asks only for its own
/// class belongs to a type with one value.
fn ignores_own_value(method: Node) -> bool {
    let Some(self_name) = method.language().self_name(method) else { return false };
    let class = method.ancestors().find(|ancestor| ancestor.is_any(method.kinds().classes));
    let Some(class_name) = class.and_then(Node::name) else { return false };
    let body = method.body().map(Node::tokens).unwrap_or_default();
    !has_any(&body, &[self_name, class_name])
        && !has_any(&body, words::DELEGATING_OR_FAILING)
        && !matches!(BodyKind::of(method), BodyKind::Empty | BodyKind::Constant(_))
}

/// How `function` compares less than before, where `old` are the equalities of the old version.
fn describe_narrowing(
    edit: &FileEdit,
    function: &NamedFunction,
    old: &[NamedFunction],
) -> Option<&'static str> {
    let name = &function.qualified_name;
    let namesakes: Vec<_> = old.iter().filter(|old| old.qualified_name == *name).collect();
    if !namesakes.is_empty() {
        let read_now = members_read(function.node);
        let reads_less = namesakes.iter().all(|old| {
            let read_before = members_read(old.node);
            read_now.len() < read_before.len() && read_now.is_subset(&read_before)
        });
        return if reads_less { Some("compares less than it did") } else { None };
    }
    let owner = name.rsplit('.').nth(1).unwrap_or_default();
    let owner = owner.split('<').next().unwrap_or_default();
    let overrides = function.node.language().function_rules().written_equality_overrides_derived;
    if derives_equality(edit, ChangeSide::Old, owner)
        && (overrides || !derives_equality(edit, ChangeSide::New, owner))
    {
        return Some("replaces an equality that compared everything");
    }
    // A test compares such a value with a plain number, string or list, and takes it for one.
    let class =
        function.node.ancestors().find(|ancestor| ancestor.is_any(ancestor.kinds().classes));
    let extends_plain_value =
        regex!(r"^class\s+\w+\(\s*(int|float|str|list|tuple|dict|Decimal)\s*\)");
    if class.is_some_and(|class| extends_plain_value.is_match(class.text())) {
        return Some("gives a plain value an equality of its own");
    }
    None
}

/// The fields and methods that a function reads.
fn members_read(function: Node) -> BTreeSet<Token> {
    let tokens = function.tokens();
    tokens.windows(2).filter(|pair| pair[0].is(".")).map(|pair| pair[1].clone()).collect()
}

/// Whether the type `type_name` gets its equality from the language.
fn derives_equality(edit: &FileEdit, side: ChangeSide, type_name: &str) -> bool {
    let mut nodes = edit.product_nodes(side).into_iter();
    nodes.any(|node| node.language().derives_equality(node) && node.name() == Some(type_name))
}
