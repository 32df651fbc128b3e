//! Comparisons that say yes too easily.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Rule};

use super::flag;
use super::stubs::{Body, body_of, functions};
use crate::change::{Edit, Side};
use crate::syntax::{Language, Node, among};
use crate::token::{Token, essence, split};

const EQUAL: &str = "__eq__ eq equals Equal Equals isEqual";

/// The expressions that `function` can return.
fn results(function: Node) -> Vec<Vec<Token>> {
    let Some(body) = function.field("body") else { return Vec::new() };
    let returns = body.walk(|node| node.is_function());
    let mut all: Vec<Node> =
        returns.filter(|n| n.is("return_statement return_expression")).collect();
    let has_tail = function.language() == Language::Rust || !body.kind().ends_with("block");
    all.extend(body.statements().pop().filter(|_| has_tail));
    let value = |node: Node| node.tokens().into_iter().filter(|t| !t.is("return ;")).collect();
    all.into_iter().map(value).collect()
}

/// Whether a method compares without looking at its own value. One that asks only for its own
/// type belongs to a type with one value.
fn ignores_itself(function: Node) -> bool {
    let parameters = function.field("parameters").map(Node::children).unwrap_or_default();
    let own = match function.language() {
        Language::Python => parameters.first().map(|first| first.name().unwrap_or(first.text())),
        Language::JavaScript => {
            function.is("method_definition").then_some("this").filter(|_| parameters.len() == 1)
        }
        _ => None,
    };
    let class = function
        .ancestors()
        .find(|above| above.is("class_definition class_declaration"))
        .and_then(Node::name);
    let body = function.field("body").map(Node::tokens).unwrap_or_default();
    let mentions = |name: &str| body.iter().any(|token| token.word() == Some(name));
    own.zip(class).is_some_and(|(own, class)| {
        ![own, class, "super", "raise", "throw"].into_iter().any(mentions)
    }) && !matches!(body_of(function), Body::Empty | Body::Constant(_))
}

fn can_only_agree(function: Node) -> bool {
    let name = function.name().unwrap_or_default();
    let agrees = among(name, EQUAL) || among(name, "__contains__ Is");
    if !agrees && !among(name, "__ne__ ne") {
        return false;
    }
    let mut results = results(function);
    results.retain(|result| !result.iter().any(|token| token.is("NotImplemented")));
    let is_agreement = |part: &&[Token]| essence(part) == [Token::Truth(agrees)];
    !results.is_empty()
        && ((among(name, EQUAL) && ignores_itself(function))
            || results.iter().all(|result| split(result, "or ||").iter().any(is_agreement)))
}

pub(super) fn always_true(edit: &Edit, side: Side) -> Vec<Finding> {
    let suspects =
        edit.product(side).into_iter().filter(|node| node.is_function() && can_only_agree(*node));
    let judge = |function: Node| {
        let owner = function
            .ancestors()
            .find_map(|above| above.name().or(above.field("type").map(Node::text)));
        let owner = owner.map(|owner| format!(" of `{owner}`")).unwrap_or_default();
        let name = function.name().unwrap_or_default();
        flag(
            Rule::AlwaysEqual,
            function,
            format!("`{name}`{owner} agrees with anything, so no comparison can fail"),
        )
    };
    suspects.map(judge).collect()
}

/// The fields and methods that a function reads.
fn members(function: Node) -> BTreeSet<Token> {
    function
        .tokens()
        .windows(2)
        .filter(|pair| pair[0].is("."))
        .map(|pair| pair[1].clone())
        .collect()
}

/// Whether the type `name` gets its equality from the language.
fn derives_equality(edit: &Edit, side: Side, name: &str) -> bool {
    let types = edit
        .product(side)
        .into_iter()
        .filter(|node| node.is("struct_item enum_item class_definition record_declaration"));
    types.filter(|node| node.name() == Some(name)).any(|node| {
        let marks = node.attributes().into_iter().chain(node.field("superclasses"));
        let derives = pattern!(
            r"\b(PartialEq|dataclass|NamedTuple|define|attr\.s|BaseModel"
            r"|int|float|str|list|dict|tuple|Decimal)\b"
        );
        node.is("record_declaration") || marks.into_iter().any(|mark| derives.is_match(mark.text()))
    })
}

/// Tests compare through these, so a change to one changes what every such test proves.
pub(super) fn narrowed(edit: &Edit) -> Vec<Finding> {
    let equalities = |side| {
        let mut all = functions(edit, side);
        all.retain(|(_, function)| function.name().is_some_and(|name| among(name, EQUAL)));
        all
    };
    let new = equalities(Side::New);
    let old = if new.is_empty() { Vec::new() } else { equalities(Side::Old) };
    let judge = |(name, function): (String, Node)| {
        let owner =
            name.rsplit('.').nth(1).unwrap_or_default().split('<').next().unwrap_or_default();
        let mut earlier =
            old.iter().filter(|(other, _)| *other == name).map(|(_, old)| members(*old)).peekable();
        let now = members(function);
        let what = match earlier.peek().is_some() {
            true if earlier.all(|before| now.len() < before.len() && now.is_subset(&before)) => {
                "compares less than it did"
            }
            false
                if derives_equality(edit, Side::Old, owner)
                    && (function.language() != Language::Rust
                        || !derives_equality(edit, Side::New, owner)) =>
            {
                "replaces an equality that compared everything"
            }
            _ => return None,
        };
        (!can_only_agree(function))
            .then(|| flag(Rule::AlwaysEqual, function, format!("`{name}` {what}")))
    };
    new.into_iter().filter_map(judge).collect()
}
