//! Reads assertions that are calls or `assert` statements, and judges how much each proves.
//!
//! The names here are shared by all languages, because assertion libraries copy each other and
//! projects name their own helpers after them. Assertions are read as tokens, since the arguments
//! of a macro have no syntax tree.

use super::words;
use crate::assertion::{AssertionStrength, Comparison, is_constant};
use crate::syntax::Node;
use crate::text::{contains_any, last_segment};
use crate::token::{Token, has_any, split};

/// Assertions whose arguments after the first are a message.
const ONE_OPERAND: &[&str] = &["assert", "assertTrue", "assertFalse", "ok"];
/// Assertions whose arguments after the second are a message.
const TWO_OPERANDS: &[&str] =
    &["assert_eq", "assert_ne", "assertEqual", "equal", "strictEqual", "deepStrictEqual", "is"];
/// Calls that fail whenever they are reached.
const FAILURES: &[&str] =
    &["fail", "panic", "unreachable", "Error", "Errorf", "Fatal", "Fatalf", "Fail", "FailNow"];
/// Exact assertions whose names have none of `EXACT_NAME_PARTS`.
#[rustfmt::skip]
const EXACT_NAMES: &[&str] = &[
    "toBe", "toBeNull", "toBeUndefined", "toHaveLength", "assertIs", "assertIsNone", "assertSame",
    "Len", "is",
];
const EXACT_NAME_PARTS: &[&str] = &["equal", "_eq", "snapshot", "calledwith"];
const INEXACT_NAME_PARTS: &[&str] = &["not", "greater", "less"];
const ERROR_NAME_PARTS: &[&str] = &["raises", "throw", "rejects"];
const APPROXIMATIONS: &[&str] =
    &["approx", "assertAlmostEqual", "toBeCloseTo", "closeTo", "isclose", "InDelta"];
/// Expected values that match many results.
const WILDCARDS: &[&str] =
    &["ANY", "anything", "objectContaining", "arrayContaining", "stringContaining"];
/// The tokens that a tolerance follows.
const TOLERANCE_MARKS: &[&str] =
    &["abs", "rel", "abs_tol", "rel_tol", "delta", "<", "<=", ">", ">="];
const DEFAULT_TOLERANCE: f64 = 1e-7;

/// Whether the last name of `callee` starts with `assert`.
pub(crate) fn is_named_assert(callee: &str) -> bool {
    last_segment(callee).to_lowercase().trim_start_matches('_').starts_with("assert")
}

/// Whether an assertion of this name is one that the project wrote, such as `assert_parses`.
pub(crate) fn is_projects_own(name: &str) -> bool {
    let well_known = regex!(
        r"^assert_(eq|ne|not_(nil|equal|empty)|match|includes?|(kind|instance)_of|respond_to"
        r"|operator|nothing_raised|raises?)$"
    );
    name.starts_with("assert_") && !well_known.is_match(name)
}

/// Reads a statement of the form `assert condition, message`.
pub(crate) fn read_statement(statement: Node) -> Comparison {
    let tokens = statement.tokens();
    let condition = split(&tokens[1..], &[",", ":", ";"]).first().copied().unwrap_or_default();
    AssertionParts { name: "", operands: vec![condition], tokens: &tokens[..=condition.len()] }
        .into_comparison()
}

/// Reads an assertion that is a call, or a chain of calls such as `expect(a).toBe(b)`.
pub(crate) fn read_call(call: Node) -> Comparison {
    let name = call.callee().map_or("", last_segment);
    let tokens = call.tokens();
    let mut operands = chain_arguments(&tokens);
    let operand_count = if ONE_OPERAND.contains(&name) {
        1
    } else if TWO_OPERANDS.contains(&name) {
        2
    } else {
        operands.len()
    };
    let mut end = tokens.len();
    if operands.len() > operand_count {
        // Each part of the message has a comma before it, and a bracket follows the last.
        let message = operands.split_off(operand_count);
        end -= message.iter().map(|part| part.len() + 1).sum::<usize>() + 1;
    }
    AssertionParts { name, operands, tokens: &tokens[..end] }.into_comparison()
}

/// The strength of an assertion whose `operands` have been read already.
pub(super) fn judge_operands(
    name: &str,
    operands: &[Vec<Token>],
    tokens: &[Token],
) -> AssertionStrength {
    let operands = operands.iter().map(Vec::as_slice).collect();
    AssertionParts { name, operands, tokens }.into_comparison().strength
}

/// The arguments of all the calls in a chain.
fn chain_arguments(tokens: &[Token]) -> Vec<&[Token]> {
    let mut arguments = Vec::new();
    let mut depth = 0;
    let mut start = 0;
    for (index, token) in tokens.iter().enumerate() {
        depth += token.depth_change();
        if depth == 1 && token.is("(") {
            start = index + 1;
        } else if depth == 0 && token.is(")") {
            arguments.extend(split(&tokens[start.min(index)..index], &[","]));
        }
    }
    arguments
}

/// Whether `condition` compares an expression with itself, by one of `operators`.
pub(crate) fn has_equal_sides(condition: &[Token], operators: &[&str]) -> bool {
    matches!(split(condition, operators)[..], [left, right] if left == right)
}

/// The tolerance that `tokens` give as a bound or as a number of decimal places.
fn stated_tolerance(tokens: &[Token]) -> Option<f64> {
    let places = || number_after(tokens, &["places"]).map(|places| 10f64.powf(-places));
    number_after(tokens, TOLERANCE_MARKS).or_else(places)
}

/// The strength of a condition that compares a difference with a bound.
pub(crate) fn near_strength(condition: &[Token]) -> AssertionStrength {
    AssertionStrength::Near(-stated_tolerance(condition).unwrap_or(DEFAULT_TOLERANCE))
}

/// The number that closely follows the last of `marks` that is not called as a function.
fn number_after(tokens: &[Token], marks: &[&str]) -> Option<f64> {
    let index = tokens.windows(2).rposition(|pair| pair[0].is_any(marks) && !pair[1].is("("))?;
    tokens[index + 1..].iter().take(2).find_map(Token::number)
}

/// An assertion without its message.
struct AssertionParts<'a> {
    /// The last name of what is called. It is empty for a statement.
    name: &'a str,
    operands: Vec<&'a [Token]>,
    tokens: &'a [Token],
}

impl AssertionParts<'_> {
    fn into_comparison(self) -> Comparison {
        let strength = if self.is_vacuous() {
            AssertionStrength::Vacuous
        } else if self.is_approximate() {
            AssertionStrength::Near(-self.tolerance())
        } else if self.is_exact() && !self.has_wildcard() {
            AssertionStrength::Exact
        } else {
            AssertionStrength::Loose
        };
        Comparison { tokens: self.tokens.to_vec(), strength }
    }

    fn first_operand(&self) -> &[Token] {
        self.operands.first().copied().unwrap_or_default()
    }

    fn is_vacuous(&self) -> bool {
        // `assert_parses("1")` runs the product, although it is given only a literal.
        let has_only_constants = !self.operands.is_empty()
            && !is_projects_own(self.name)
            && !FAILURES.contains(&self.name)
            && self.operands.iter().all(|operand| is_constant(operand));
        let repeats_operand = !has_any(self.tokens, &["not"])
            && self.operands.windows(2).any(|pair| pair[0] == pair[1] && !is_constant(pair[0]));
        let alternatives = split(self.first_operand(), words::OR);
        has_only_constants
            || repeats_operand
            || has_equal_sides(self.first_operand(), &["==", "===", "is", ">=", "<="])
            || (alternatives.len() > 1 && alternatives.iter().any(|part| is_constant(part)))
    }

    fn is_approximate(&self) -> bool {
        has_any(self.tokens, APPROXIMATIONS)
            || (has_any(self.tokens, &["abs"]) && has_any(self.tokens, &["<", "<="]))
    }

    fn tolerance(&self) -> f64 {
        if let Some(tolerance) = stated_tolerance(self.tokens) {
            return tolerance;
        }
        let third_operand = self.operands.get(2).and_then(|operand| operand.first()?.number());
        match (self.name, third_operand) {
            ("toBeCloseTo" | "assertAlmostEqual", Some(places)) => 10f64.powf(-places),
            ("toBeCloseTo", None) => 1e-2,
            _ => DEFAULT_TOLERANCE,
        }
    }

    fn is_exact(&self) -> bool {
        let lower_name = self.name.to_lowercase();
        let is_exact_by_name = !contains_any(&lower_name, INEXACT_NAME_PARTS)
            && (EXACT_NAMES.contains(&self.name) || contains_any(&lower_name, EXACT_NAME_PARTS));

        let condition = self.first_operand();
        let is_exact_by_operator = split(condition, words::OR).len() == 1
            && split(condition, &["==", "===", "is"]).len() > 1
            && !condition.windows(2).any(|pair| pair[0].is("is") && pair[1].is("not"));

        let has_last_argument = self.tokens.last_chunk().is_some_and(|[last, _]| !last.is("("));
        let expects_particular_error = contains_any(&lower_name, ERROR_NAME_PARTS)
            && has_last_argument
            && !has_any(self.tokens, &["Exception", "BaseException"]);

        is_exact_by_name || is_exact_by_operator || expects_particular_error
    }

    fn has_wildcard(&self) -> bool {
        has_any(self.tokens, WILDCARDS)
            || self.tokens.windows(2).any(|pair| pair[0].is(".") && pair[1].is_any(&["not", "any"]))
    }
}
