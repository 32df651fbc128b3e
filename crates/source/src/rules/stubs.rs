//! Functions that do nothing.

use countersign_core::finding::{Finding, Rule};

use super::flag;
use crate::change::{Edit, Side};
use crate::syntax::{Language, Node, among};
use crate::token::Token;

#[derive(PartialEq)]
pub(super) enum Body {
    Real,
    Empty,
    Unimplemented,
    /// It returns these tokens, whatever it is given.
    Constant(Vec<Token>),
    /// It does something, but with none of its arguments.
    Deaf,
}

pub(super) fn parameters<'a>(function: Node<'a>) -> Vec<&'a str> {
    let list = ["parameters", "parameter"].iter().find_map(|field| function.field(field));
    let names = list
        .into_iter()
        .flat_map(Node::descendants)
        .filter(|node| node.is("identifier shorthand_property_identifier_pattern"));
    names.map(Node::text).filter(|name| !among(name, "self cls")).collect()
}

fn is_deaf(function: Node, statements: &[Node]) -> bool {
    let (parameters, has_result) = (parameters(function), |text: &str| {
        function.language() == Language::Rust || text.contains("return ")
    });
    // A name can be inside a template or a format string, so words are compared and not tokens.
    let mut words =
        statements.iter().flat_map(|s| s.text().split(|c: char| !c.is_alphanumeric() && c != '_'));
    let others = "self this arguments locals super";
    !parameters.is_empty()
        && has_result(function.text())
        && !words.any(|word| parameters.contains(&word) || among(word, others))
}

pub(super) fn body_of(function: Node) -> Body {
    let Some(body) = function.field("body") else { return Body::Real };
    let is_discard =
        |statement: &Node| pattern!(r"^(let _ =|_ = |void |del )").is_match(statement.text());
    let statements: Vec<Node> = body.statements().into_iter().filter(|s| !is_discard(s)).collect();
    let Some(first) = statements.first() else { return Body::Empty };
    let tokens = first.tokens();
    let unimplemented = pattern!(
        r"^(todo|unimplemented)!|^(raise|throw|panic)\b.*(?i:not.?(yet.)?implemented|\btodo\b|UnsupportedOperation)"
    );
    let is_tail =
        statements.len() == 1 && (function.language() == Language::Rust || *first == body);
    let returns = tokens.first().is_some_and(|token| token.is("return"));
    let wrappers = "return Ok Some vec Vec String new from to_string to_owned into Default default \
        string int byte error";
    if unimplemented.is_match(first.text()) {
        Body::Unimplemented
    } else if statements.len() == 1 && tokens.iter().all(|token| token.is("pass ... return ;")) {
        Body::Empty
    } else if (returns || is_tail)
        && tokens.iter().all(|t| t.word().is_none() || t.is(wrappers))
        && !first.descendants().any(|node| node.is("interpolation template_substitution"))
    {
        Body::Constant(tokens)
    } else if is_deaf(function, &statements) {
        Body::Deaf
    } else {
        Body::Real
    }
}

/// The named functions of the product, each with the names of what holds it.
pub(super) fn functions<'a>(edit: &'a Edit, side: Side) -> Vec<(String, Node<'a>)> {
    let named = |function: Node<'a>| {
        let owners = function.ancestors().filter_map(|above| {
            above
                .name()
                .filter(|_| !above.is("variable_declarator"))
                .or(above.field("type").filter(|_| above.is("impl_item")).map(Node::text))
        });
        let receiver = function.field("receiver").map(Node::text);
        let mut path: Vec<&str> =
            [function.name()?].into_iter().chain(owners).chain(receiver).collect();
        path.reverse();
        Some((path.join("."), function))
    };
    edit.product(side).into_iter().filter(|node| node.is_function()).filter_map(named).collect()
}

/// Functions that did something and no longer do, and new ones that only say that they are
/// missing. An abstract method is no stub.
pub(super) fn emptied(edit: &Edit) -> Vec<Finding> {
    let mut new = functions(edit, Side::New);
    if edit.file(Side::New).is_some_and(|file| file.language == Language::Python) {
        // Of a name's definitions the last counts, and the others are overloads.
        let mut seen = std::collections::BTreeSet::new();
        new.reverse();
        new.retain(|(name, _)| seen.insert(name.clone()));
    }
    let hollow = new.into_iter().map(|(name, node)| (name, node, body_of(node)));
    let hollow: Vec<_> = hollow.filter(|(_, _, body)| *body != Body::Real).collect();
    let old = if hollow.is_empty() { Vec::new() } else { functions(edit, Side::Old) };
    let judge = |(name, function, body): (String, Node, Body)| {
        let mut earlier = old.iter().filter(|(other, _)| *other == name).peekable();
        let existed = earlier.peek().is_some();
        let is_real = |(_, old): &(String, Node)| body_of(*old) == Body::Real;
        let was_real = match function.language() {
            Language::Python => earlier.next_back().is_some_and(is_real),
            _ => existed && earlier.all(is_real),
        };
        let is_method = name.contains('.') && function.language() != Language::Rust;
        let what = match body {
            Body::Unimplemented if was_real || (!existed && !is_method) => "is not implemented",
            Body::Empty
                if !existed
                    && !name.contains('.')
                    && function.attributes().is_empty()
                    && parameters(function).iter().any(|name| !name.starts_with('_')) =>
            {
                "does nothing"
            }
            Body::Empty if was_real => "no longer does anything",
            Body::Constant(_) if was_real => "now returns a constant, whatever it is given",
            Body::Deaf
                if was_real
                    && old
                        .iter()
                        .any(|(other, old)| *other == name && !parameters(*old).is_empty()) =>
            {
                "now ignores its arguments"
            }
            _ => return None,
        };
        Some(flag(Rule::Stub, function, format!("`{name}` {what}")))
    };
    hollow.into_iter().filter_map(judge).collect()
}
