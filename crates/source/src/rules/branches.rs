//! Finds the places where product code maps particular values to particular results.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use super::stubs::parameters;
use super::tables;
use crate::change::{Edit, Side};
use crate::syntax::Node;
use crate::token::{Token, essence, literals, split};

/// One branch, arm or row.
pub(super) struct Entry<'a> {
    pub(super) path: &'a Path,
    pub(super) line: u32,
    pub(super) text: Cow<'a, str>,
    pub(super) inputs: Vec<Token>,
    /// Empty unless the result is made of literals alone.
    pub(super) outputs: Vec<Token>,
    /// All its inputs must be there at once, so that they describe one call.
    pub(super) is_joint: bool,
    pub(super) is_branch: bool,
    /// The function, if it is one of its parameters that is compared, as it was given.
    pub(super) direct_in: Option<&'a str>,
    /// Entries of one table, or conditions of one shape in one function, have the same family.
    pub(super) family: (usize, Vec<Token>),
}

const COMPARISONS: &str = "== === in is let matches equals Equal DeepEqual includes has contains \
    Contains startswith startsWith starts_with HasPrefix endswith endsWith ends_with HasSuffix \
    isclose eq abs Abs";
/// Words that a result made of literals can have.
const WRAPPERS: &str = "return break Ok Some Err String from to_string to_owned into vec \
    Decimal string int float64 print console log Promise resolve new";

/// The file's names for short literal values.
struct Constants(BTreeMap<String, Vec<Token>>);

impl Constants {
    fn of(nodes: &[Node]) -> Self {
        let kinds = "assignment variable_declarator const_item static_item let_declaration \
            const_spec var_spec short_var_declaration";
        let mut values: BTreeMap<String, Option<Vec<Token>>> = BTreeMap::new();
        for node in nodes.iter().filter(|node| node.is(kinds) || node.kind().contains("assignment"))
        {
            let name = ["name", "left", "pattern"].iter().find_map(|field| node.field(field));
            let value = ["value", "right"].iter().find_map(|field| node.field(field));
            let Some((name, value)) = name.zip(value) else { continue };
            let tokens = (value.range().len() < 200).then(|| value.tokens());
            let tokens = tokens.filter(|tokens| is_literal_only(tokens));
            // A name that is given a second value is a variable.
            values.entry(name.text().to_owned()).and_modify(|old| *old = None).or_insert(tokens);
        }
        Self(values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
    }

    fn tokens(
        &self,
        nodes: impl IntoIterator<Item = impl std::borrow::Borrow<Vec<Token>>>,
    ) -> Vec<Token> {
        let mut resolved = Vec::new();
        for tokens in nodes {
            for token in tokens.borrow() {
                let value = token.word().and_then(|name| self.0.get(name));
                resolved
                    .extend_from_slice(value.map_or(std::slice::from_ref(token), Vec::as_slice));
            }
        }
        resolved
    }
}

fn is_literal_only(tokens: &[Token]) -> bool {
    let is_plain = |(at, token): (usize, &Token)| {
        let next_is = |signs| tokens.get(at + 1).is_some_and(|next| next.is(signs));
        // A field's name, the name that is assigned, or a type that is being built.
        let is_type = token.word().is_some_and(|word| word.starts_with(char::is_uppercase));
        token.word().is_none()
            || token.is(WRAPPERS)
            || next_is(": =")
            || (is_type && next_is("{ ( ::"))
    };
    tokens.iter().any(Token::is_literal) && tokens.iter().enumerate().all(is_plain)
}

/// The literals that a condition compares for equality: no bounds, factors or subscripts.
fn compared(tokens: &[Token]) -> Vec<Token> {
    let mut in_subscript = 0;
    let mut is_operand = |at: usize| {
        let (before, token) = (at.checked_sub(1).map(|at| &tokens[at]), &tokens[at]);
        let is_indexed =
            before.is_some_and(|t| (t.word().is_some() && !t.is("in case and or")) || t.is(") ]"));
        if token.is("[") && (is_indexed || in_subscript > 0) {
            in_subscript += 1;
        } else if token.is("]") && in_subscript > 0 {
            in_subscript -= 1;
        }
        let arithmetic = "% * / // + < > <= >= .. ..= != !==";
        in_subscript == 0 && !before.into_iter().chain(tokens.get(at + 1)).any(|t| t.is(arithmetic))
    };
    let operands = tokens.iter().enumerate().filter(|(at, t)| is_operand(*at) && t.is_literal());
    operands.map(|(_, token)| token.clone()).collect()
}

/// The condition and the result of a branch or an arm.
fn branch(node: Node) -> Option<(Vec<Node>, Vec<Node>)> {
    let children = || node.children();
    if node.is("if_statement elif_clause if_expression ternary_expression") {
        let condition = node.field("condition")?;
        Some((vec![condition], vec![node.field("consequence")?]))
    } else if node.is("conditional_expression") {
        Some((vec![*children().get(1)?], vec![*children().first()?]))
    } else if node.is("case_clause") {
        let mut parts = children();
        let result = parts.pop()?;
        Some((parts, vec![result]))
    } else if node
        .is("switch_case match_arm expression_case switch_rule switch_block_statement_group")
    {
        let mut parts = children();
        (parts.len() > 1).then(|| (vec![parts.remove(0)], parts))
    } else {
        None
    }
}

/// The key and the value of a table's row.
fn row(node: Node) -> Option<(Vec<Node>, Vec<Node>)> {
    let is_listed = || {
        let lists = "list tuple array array_expression literal_element literal_value";
        node.parent().is_some_and(|parent| parent.is(lists))
    };
    let is_put = node.callee().is_some_and(|callee| {
        [".put", ".insert", ".set"].iter().any(|name| callee.ends_with(name))
    });
    let mut parts = if is_put { node.arguments() } else { node.children() };
    let is_row = node.is("pair keyed_element")
        || is_put
        || (node.is("tuple list array tuple_expression literal_value object dictionary")
            && is_listed());
    let value = parts.pop().filter(|_| is_row && !parts.is_empty())?;
    Some((parts, vec![value]))
}

/// The function around `node`, if `condition` compares nothing but its parameters.
fn direct_in<'a>(node: Node<'a>, condition: &[Token]) -> Option<&'a str> {
    let is_computed = condition.iter().any(|token| token.is("% * / // + & . .. ..="));
    let function = node.function().filter(|_| !is_computed)?;
    let parameters = parameters(function);
    let mut words =
        condition.iter().filter(|token| !token.is("in not and or case")).filter_map(Token::word);
    words.all(|word| parameters.contains(&word)).then(|| function.name())?
}

/// A comparison with one value outside any branch, as in `n % 4 == 0 and n != 1900`.
fn exception<'a>(edit: &'a Edit, node: Node<'a>, constants: &Constants) -> Option<Entry<'a>> {
    let is_comparison =
        node.is("comparison_operator binary_expression") && node.range().len() < 200;
    let tokens = constants.tokens(is_comparison.then(|| node.tokens()));
    let [left, right] = split(&tokens, "== === != !== in")[..] else { return None };
    let value = [left, right].into_iter().find(|side| is_literal_only(side))?;
    let is_negative = tokens.iter().any(|token| token.is("!= !=="));
    let in_branch = || {
        node.ancestors()
            .filter_map(branch)
            .any(|(given, _)| given.iter().any(|part| part.holds(node)))
    };
    let inputs: Vec<Token> = literals(value).cloned().collect();
    let is_exception = split(&tokens, "&& ||").len() == 1
        && inputs.iter().any(|input| input.number().is_some())
        && (is_negative || !in_branch());
    let (text, family) = (node.text().to_owned().into(), (node.range().start, Vec::new()));
    is_exception.then(|| Entry {
        path: &edit.path,
        line: node.line(),
        text,
        inputs,
        outputs: Vec::new(),
        is_joint: true,
        is_branch: true,
        direct_in: direct_in(node, &tokens),
        family,
    })
}

pub(super) fn entries<'a>(edit: &'a Edit, side: Side) -> Vec<Entry<'a>> {
    let nodes = edit.product(side);
    let constants = Constants::of(&nodes);
    let mut entries = tables::in_data_file(edit, side);
    for node in nodes {
        entries.extend(exception(edit, node, &constants));
        let as_branch = branch(node);
        let is_branch = as_branch.is_some();
        let Some((given, result)) = as_branch.or_else(|| row(node)) else { continue };
        if given.iter().any(|part| part.range().len() > 2000) {
            continue;
        }
        let condition = constants.tokens(given.iter().map(|part| part.tokens()));
        let is_if =
            node.kind().contains("if_") || node.kind().ends_with("_expression") && is_branch;
        if !condition.iter().any(Token::is_literal)
            || (is_if && !condition.iter().any(|t| t.is(COMPARISONS)))
        {
            continue;
        }
        let is_short = result.iter().all(|part| part.range().len() < 2000);
        let result = constants.tokens(result.iter().filter(|_| is_short).map(|part| part.tokens()));
        let outputs: Vec<Token> =
            literals(&result).filter(|_| is_literal_only(&result)).cloned().collect();
        if !is_branch && outputs.is_empty() {
            continue;
        }
        let holder =
            if is_if { node.function() } else { node.ancestors().find(|n| n.children().len() > 1) };
        let shape = essence(&condition)
            .into_iter()
            .filter(|token| is_if && !token.is_literal() && !token.is("-"));
        let family = (holder.map_or(0, |holder| holder.range().start), shape.collect::<Vec<_>>());
        let inner = match &condition[..] {
            [open, inner @ .., close]
                if is_if
                    && open.is("(")
                    && close.is(")")
                    && given[0].is("parenthesized_expression") =>
            {
                inner
            }
            whole => whole,
        };
        for alternative in split(inner, "or || |") {
            let is_joint = !alternative.iter().any(|token| token.is("in includes has contains |"))
                && !node.is("expression_case");
            let (inputs, direct_in) =
                (compared(alternative), direct_in(node, alternative).filter(|_| is_if));
            let cases = if is_joint {
                vec![inputs]
            } else {
                inputs.into_iter().map(|one| vec![one]).collect()
            };
            entries.extend(cases.into_iter().filter(|inputs| !inputs.is_empty()).map(|inputs| {
                Entry {
                    path: &edit.path,
                    line: node.line(),
                    text: node.text().into(),
                    inputs,
                    outputs: outputs.clone(),
                    is_joint,
                    is_branch,
                    direct_in,
                    family: family.clone(),
                }
            }));
        }
    }
    entries
}
