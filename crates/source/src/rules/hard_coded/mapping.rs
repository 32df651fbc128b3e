//! A place where the product maps particular inputs to a result, and whether a test has its values.

use std::borrow::Cow;
use std::path::Path;

use super::test_values::TestValues;
use crate::token::{Token, is_usual_limit};

/// One branch, arm or row.
pub(super) struct ValueMapping<'a> {
    pub(super) path: &'a Path,
    pub(super) line: u32,
    pub(super) text: Cow<'a, str>,
    pub(super) inputs: Vec<Token>,
    /// The literals of the result. There are none unless it is made of literals alone.
    pub(super) outputs: Vec<Token>,
    pub(super) needed: InputsNeeded,
    /// The mapping is a condition in code, and not a row of data.
    pub(super) is_branch: bool,
    /// The name of the function around it, if what is compared is one of that function's
    /// parameters, unchanged.
    pub(super) compares_parameter_of: Option<&'a str>,
    pub(super) table: TableKey,
    /// No mapping before the change had these inputs and outputs.
    pub(super) is_new: bool,
}

/// How many of the literals in a condition must be there for it to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InputsNeeded {
    /// All at once, so that they describe one call.
    All,
    /// Any one, as in `n in (2, 7)`.
    Any,
}

/// What the mappings of one table share within a file. Conditions of one shape in one function
/// count as a table too.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TableKey {
    /// The offset at which the table or the function starts.
    pub(super) start: usize,
    /// The tokens of a condition without its literals.
    pub(super) shape: Vec<Token>,
}

fn is_number(token: &Token) -> bool {
    token.number().is_some()
}

/// The values that a test must have too. Truth values and empty strings are everywhere.
fn telling_values(values: &[Token]) -> impl Iterator<Item = &Token> {
    values.iter().filter(|value| value.rarity() > 0 || is_number(value))
}

impl ValueMapping<'_> {
    pub(super) fn input_rarity(&self) -> usize {
        self.inputs.iter().map(Token::rarity).sum()
    }

    pub(super) fn output_rarity(&self) -> usize {
        self.outputs.iter().map(Token::rarity).sum()
    }

    /// Whether a test with the same values would be no coincidence.
    pub(super) fn is_particular(&self) -> bool {
        self.has_rare_values() || self.special_cased_function().is_some()
    }

    /// The function around the mapping, if it picks out an argument that is no usual base case.
    fn special_cased_function(&self) -> Option<&str> {
        // A branch at a usual limit that brings no answer in is how honest code handles that limit.
        let is_honest_limit = |number| is_usual_limit(number) && self.outputs.is_empty();
        let mut numbers = self.inputs.iter().filter_map(Token::number);
        let is_beyond_base_cases = numbers.any(|number| number > 2.0 && !is_honest_limit(number));
        if is_beyond_base_cases { self.compares_parameter_of } else { None }
    }

    fn has_rare_values(&self) -> bool {
        if self.output_rarity() > 0 {
            return self.input_rarity() > 0 || self.inputs.len() > 1 || self.output_rarity() > 1;
        }
        let has_only_words =
            self.inputs.iter().all(|input| input.rarity() < 2 && !is_number(input));
        self.is_branch
            && self.input_rarity() > 1
            && (!has_only_words || (self.needed == InputsNeeded::All && !self.outputs.is_empty()))
    }

    /// A test that has the values of this mapping. One from before the change is preferred.
    pub(super) fn find_matching_test<'t>(&self, tests: &'t [TestValues]) -> Option<&'t TestValues> {
        if !self.is_particular() {
            return None;
        }
        tests.iter().filter(|test| self.matches(test)).max_by_key(|test| test.is_old)
    }

    fn matches(&self, test: &TestValues) -> bool {
        let is_passed = |function| test.passes_any(function, &self.inputs);
        self.inputs_match(test)
            && telling_values(&self.outputs).all(|output| test.has(output))
            && (self.has_rare_values() || self.special_cased_function().is_some_and(is_passed))
    }

    fn inputs_match(&self, test: &TestValues) -> bool {
        let has_input = |input: &Token| {
            // A short text is within many others, and so only counts beside a telling result.
            let may_be_part = input.rarity() > 1
                || (self.output_rarity() > 0
                    && matches!(input, Token::Text(text) if text.len() > 2));
            test.has(input)
                || (may_be_part && test.has_within_text(input))
                || test.has_items_of(input)
        };
        if telling_values(&self.inputs).all(has_input) {
            return true;
        }
        // A rare result is enough, as the input may be known by its length, sum or hash.
        test.is_old
            && self.is_branch
            && self.output_rarity() > 1
            && (self.inputs.iter().all(is_number) || self.outputs.iter().all(is_number))
    }
}
