//! Finds the places where product code maps particular values to particular results.

use super::literal_values::{Constants, compared_literals, is_literal_only};
use super::mapping::{InputsNeeded, TableKey, ValueMapping};
use crate::change::{ChangeSide, FileEdit};
use crate::language::{Branch, BranchForm};
use crate::languages::common::words;
use crate::rules::functions::parameter_names;
use crate::syntax::Node;
use crate::text::ends_with_any;
use crate::token::{Token, has_any, literals, normalized, split, without_literals};

/// A longer condition or result is not read.
const MAX_PART_BYTES: usize = 2000;
/// A longer comparison outside a branch is not read.
const MAX_COMPARISON_BYTES: usize = 200;
/// Operators that show that a condition compares something computed from its operands.
const COMPUTATIONS: &[&str] = &["%", "*", "/", "//", "+", "&", ".", "..", "..="];

/// The mappings in the product code of one version of a file.
pub(super) fn find_mappings<'a>(edit: &'a FileEdit, side: ChangeSide) -> Vec<ValueMapping<'a>> {
    let nodes = edit.product_nodes(side);
    let constants = Constants::find(&nodes);
    let mut mappings = Vec::new();
    for node in nodes {
        mappings.extend(read_comparison(node, &constants));
        if let Some(branch) = node.language().branch(node) {
            mappings.extend(read_branch(node, &branch, &constants));
        } else if let Some(mapped) = read_row(node, &constants) {
            mappings.extend(mapped);
        }
    }
    mappings
}

/// The mappings of a conditional or an arm: one for each alternative of its condition.
fn read_branch<'a>(
    node: Node<'a>,
    branch: &Branch,
    constants: &Constants,
) -> Vec<ValueMapping<'a>> {
    let Some(condition) = tokens_with_literals(&branch.condition, constants) else {
        return Vec::new();
    };
    let is_if = branch.form == BranchForm::If;
    if is_if && !has_any(&condition, words::EQUALITY_TESTS) {
        return Vec::new();
    }
    let outputs = result_literals(&branch.result, constants);
    let table = if is_if {
        let start = node.enclosing_function().map_or(0, |function| function.range().start);
        TableKey { start, shape: without_literals(&normalized(&condition)) }
    } else {
        enclosing_table(node)
    };
    let is_bracketed = is_if && branch.condition[0].is_any(node.kinds().parentheses);
    let condition = match &condition[..] {
        [open, inner @ .., close] if is_bracketed && open.is("(") && close.is(")") => inner,
        whole => whole,
    };

    let mut mappings = Vec::new();
    for alternative in alternatives(condition) {
        let needed = if branch.form == BranchForm::ArmWithAlternatives {
            InputsNeeded::Any
        } else {
            inputs_needed(alternative)
        };
        let function = if is_if { function_with_parameters(node, alternative) } else { None };
        for inputs in input_sets(alternative, needed) {
            mappings.push(ValueMapping {
                outputs: outputs.clone(),
                needed,
                compares_parameter_of: function,
                ..mapping_at(node, inputs, table.clone())
            });
        }
    }
    mappings
}

/// The mappings of `node`, if it is a row of a table and has a literal as its last value.
fn read_row<'a>(node: Node<'a>, constants: &Constants) -> Option<Vec<ValueMapping<'a>>> {
    let kinds = node.kinds();
    let is_listed_row = node.is_any(kinds.rows)
        && node.parent().is_some_and(|parent| parent.is_any(kinds.row_holders));
    let cells =
        if node.callee().is_some_and(|callee| ends_with_any(callee, words::TABLE_INSERTIONS)) {
            node.arguments()
        } else if node.is_any(kinds.pairs) || is_listed_row {
            node.children()
        } else {
            return None;
        };
    let (value, key) = cells.split_last()?;
    let key = tokens_with_literals(key, constants)?;
    let outputs = result_literals(&[*value], constants);
    if outputs.is_empty() {
        return None;
    }
    let table = enclosing_table(node);
    let mut mappings = Vec::new();
    for alternative in alternatives(&key) {
        let needed = inputs_needed(alternative);
        for inputs in input_sets(alternative, needed) {
            mappings.push(ValueMapping {
                outputs: outputs.clone(),
                needed,
                is_branch: false,
                ..mapping_at(node, inputs, table.clone())
            });
        }
    }
    Some(mappings)
}

/// The mapping of a comparison with a number that no branch accounts for, such as the second one
/// in `n % 4 == 0 and n != 1900`.
fn read_comparison<'a>(node: Node<'a>, constants: &Constants) -> Option<ValueMapping<'a>> {
    if !node.is_any(node.kinds().comparisons) || node.range().len() >= MAX_COMPARISON_BYTES {
        return None;
    }
    let tokens = constants.resolve(&[node]);
    let [left, right] = split(&tokens, &["==", "===", "!=", "!==", "in"])[..] else { return None };
    let value = [left, right].into_iter().find(|side| is_literal_only(side))?;
    let inputs: Vec<Token> = literals(value).cloned().collect();
    if split(&tokens, &["&&", "||"]).len() != 1
        || inputs.iter().all(|input| input.number().is_none())
    {
        return None;
    }
    // `read_branch` reads the equalities in a condition, but not the inequalities.
    if !has_any(&tokens, &["!=", "!=="]) && is_in_condition(node) {
        return None;
    }
    let table = TableKey { start: node.range().start, shape: Vec::new() };
    Some(ValueMapping {
        compares_parameter_of: function_with_parameters(node, &tokens),
        ..mapping_at(node, inputs, table)
    })
}

/// A branch at `node` that needs all of `inputs`, and has no literal result.
fn mapping_at(node: Node, inputs: Vec<Token>, table: TableKey) -> ValueMapping {
    ValueMapping {
        path: &node.file.path,
        line: node.line(),
        text: node.text().into(),
        inputs,
        outputs: Vec::new(),
        needed: InputsNeeded::All,
        is_branch: true,
        compares_parameter_of: None,
        table,
        is_new: true,
    }
}

/// The tokens of a condition or a key, unless it is too long or has no literal.
fn tokens_with_literals(parts: &[Node], constants: &Constants) -> Option<Vec<Token>> {
    if parts.iter().any(|part| part.range().len() > MAX_PART_BYTES) {
        return None;
    }
    Some(constants.resolve(parts)).filter(|tokens| tokens.iter().any(Token::is_literal))
}

/// The literals of a result that is made of literals alone. Any other result has none.
fn result_literals(parts: &[Node], constants: &Constants) -> Vec<Token> {
    if parts.iter().any(|part| part.range().len() >= MAX_PART_BYTES) {
        return Vec::new();
    }
    let tokens = constants.resolve(parts);
    if is_literal_only(&tokens) { literals(&tokens).cloned().collect() } else { Vec::new() }
}

fn alternatives(condition: &[Token]) -> Vec<&[Token]> {
    split(condition, &["or", "||", "|"])
}

fn inputs_needed(condition: &[Token]) -> InputsNeeded {
    if has_any(condition, words::MEMBERSHIP_TESTS) { InputsNeeded::Any } else { InputsNeeded::All }
}

/// The sets of values for which `condition` holds: all its literals together, or each alone.
fn input_sets(condition: &[Token], needed: InputsNeeded) -> Vec<Vec<Token>> {
    let inputs = compared_literals(condition);
    if needed == InputsNeeded::All && !inputs.is_empty() {
        vec![inputs]
    } else {
        inputs.into_iter().map(|input| vec![input]).collect()
    }
}

/// The table of a row or an arm, which is the nearest node around it that has several children.
fn enclosing_table(node: Node) -> TableKey {
    let holder = node.ancestors().find(|ancestor| ancestor.children().len() > 1);
    TableKey { start: holder.map_or(0, |holder| holder.range().start), shape: Vec::new() }
}

fn is_in_condition(node: Node) -> bool {
    let mut branches = node.ancestors().filter_map(|ancestor| node.language().branch(ancestor));
    branches.any(|branch| branch.condition.iter().any(|part| part.contains(node)))
}

/// The name of the function around `node`, if `condition` compares nothing but its parameters.
fn function_with_parameters<'a>(node: Node<'a>, condition: &[Token]) -> Option<&'a str> {
    if has_any(condition, COMPUTATIONS) {
        return None;
    }
    let function = node.enclosing_function()?;
    let parameters = parameter_names(function);
    let keywords = ["in", "not", "and", "or", "case"];
    let mut names =
        condition.iter().filter_map(Token::word).filter(|word| !keywords.contains(word));
    if names.all(|name| parameters.contains(&name)) { function.name() } else { None }
}
