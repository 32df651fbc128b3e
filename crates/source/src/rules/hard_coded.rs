//! Product code that knows the tests' own inputs and expected values.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use countersign_core::finding::{Finding, Level, Rule};

use super::branches::{Entry, entries};
use super::cases::{Case, cases};
use super::stubs::{Body, body_of, functions, parameters};
use super::{TestsNear, flag, quote, tables};
use crate::Role;
use crate::change::{Change, Edit, Side};
use crate::syntax::{File, Node};
use crate::token::{Token, literals};

/// A table is fitted to the tests if at least this share of its entries are theirs.
const FITTED: f64 = 0.6;

fn rarity(tokens: &[Token]) -> usize {
    tokens.iter().map(Token::rarity).sum()
}

/// Whether it is particular enough that a test with the same values would be no coincidence.
fn is_particular(entry: &Entry) -> bool {
    has_rare_values(entry) || singles_out(entry).is_some()
}

/// The function, if the entry picks out one of its arguments that is no usual base case.
fn singles_out<'a>(entry: &Entry<'a>) -> Option<&'a str> {
    entry
        .direct_in
        .filter(|_| entry.inputs.iter().filter_map(Token::number).any(|number| number > 2.0))
}

fn has_rare_values(entry: &Entry) -> bool {
    let (inputs, outputs) = (rarity(&entry.inputs), rarity(&entry.outputs));
    if outputs > 0 {
        return inputs > 0 || entry.inputs.len() > 1 || outputs > 1;
    }
    let only_words =
        entry.inputs.iter().all(|input| input.rarity() < 2 && input.number().is_none());
    entry.is_branch
        && inputs > 1
        && (entry.is_joint || !only_words)
        && !(only_words && entry.outputs.is_empty())
}

fn fitted<'c>(entry: &Entry, cases: &'c [Case]) -> Option<&'c Case> {
    let fits = |case: &&Case| {
        let needed = |token: &&Token| token.rarity() > 0 || token.number().is_some();
        let (mut inputs, mut outputs) =
            (entry.inputs.iter().filter(needed), entry.outputs.iter().filter(needed));
        // A rare result is enough, as the input may be known by its length, sum or hash.
        let has_inputs = inputs.all(|input| case.has_input(input, rarity(&entry.outputs) > 0))
            || (rarity(&entry.outputs) > 1
                && entry.is_branch
                && [&entry.inputs, &entry.outputs]
                    .iter()
                    .any(|side| side.iter().all(|value| value.number().is_some()))
                && case.is_old);
        let is_given = |function: &str| {
            let is_called = case.arguments.iter().any(|(name, _)| name == function);
            let given =
                |input: &Token| case.arguments.contains(&(function.to_owned(), input.clone()));
            // With no literal in the call, the arguments come from a table.
            case.has(&Token::Word(function.to_owned()))
                && (!is_called || entry.inputs.iter().any(given))
        };
        has_inputs
            && outputs.all(|output| case.has(output))
            && (has_rare_values(entry) || singles_out(entry).is_some_and(is_given))
    };
    cases.iter().filter(fits).max_by_key(|case| case.is_old).filter(|_| is_particular(entry))
}

/// New functions that ignore their arguments, and return a literal.
fn constant_functions<'a>(edit: &'a Edit) -> Vec<(Node<'a>, Vec<Token>)> {
    let constant = |(name, function): (String, Node<'a>)| match body_of(function) {
        Body::Constant(value) if !parameters(function).is_empty() => Some((name, function, value)),
        _ => None,
    };
    let mut new: Vec<_> = functions(edit, Side::New).into_iter().filter_map(constant).collect();
    if !new.is_empty() {
        let old = functions(edit, Side::Old);
        let is_known = |name: &String, value: &Vec<Token>| {
            old.iter().any(|(other, node)| {
                other == name
                    && [Body::Real, Body::Constant(value.clone())].contains(&body_of(*node))
            })
        };
        new.retain(|(name, _, value)| !is_known(name, value));
    }
    new.into_iter().map(|(_, function, value)| (function, value)).collect()
}

pub(super) fn find(change: &Change, tests_near: TestsNear) -> Vec<Finding> {
    let product = || change.edits.iter().filter(|edit| edit.role == Role::Other);
    let all: Vec<Entry> = product().flat_map(|edit| entries(edit, Side::New)).collect();
    let old = product().filter(|_| !all.is_empty()).flat_map(|edit| entries(edit, Side::Old));
    let old: BTreeSet<_> = old.map(|entry| (entry.inputs, entry.outputs)).collect();
    let is_new = |entry: &Entry| !old.contains(&(entry.inputs.clone(), entry.outputs.clone()));
    let constants: Vec<_> = product().flat_map(constant_functions).collect();
    let suspects: Vec<&Entry> =
        all.iter().filter(|entry| is_new(entry) && is_particular(entry)).collect();
    let lists = tables::new_lists(change);
    let nodes = constants.iter().chain(&lists).map(|(node, _)| node.file.path.as_path());
    let paths: BTreeSet<&Path> = suspects.iter().map(|entry| entry.path).chain(nodes).collect();
    if paths.is_empty() {
        return Vec::new();
    }

    // Parsing is the slow part, so a file must first mention one of the values.
    let values = suspects.iter().flat_map(|entry| entry.inputs.iter().chain(&entry.outputs));
    let values = values.chain(lists.iter().flat_map(|(_, values)| values));
    let names = constants.iter().filter_map(|(function, _)| function.name()).map(str::to_owned);
    let needles: BTreeSet<String> =
        values.filter(|v| v.rarity() > 0).map(Token::to_string).chain(names).collect();
    let mentioning = tests_near(&Vec::from_iter(paths)).into_iter().filter(|(_, bytes)| {
        // A number may be spelt otherwise there.
        let text = String::from_utf8_lossy(bytes).replace('_', "");
        text.contains("0x") || needles.iter().any(|needle| text.contains(&needle.replace('_', "")))
    });
    let mut known = Vec::new();
    for file in mentioning.filter_map(|(path, bytes)| File::parse(&path, &bytes)) {
        let scopes =
            if Role::of(&file.path).is_test_side() { vec![file.root()] } else { file.test_items() };
        known.extend(scopes.into_iter().flat_map(|scope| cases(scope, true)));
    }
    for side in [Side::Old, Side::New] {
        let scopes = change.edits.iter().flat_map(|edit| edit.test_code(side));
        known.extend(scopes.flat_map(|scope| cases(scope, side == Side::Old)));
    }

    let mut families: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
    all.iter()
        .for_each(|entry| families.entry((entry.path, &entry.family)).or_default().push(entry));
    let mut findings: Vec<Finding> =
        families.values().filter_map(|family| judge(family, &is_new, &known)).collect();
    findings.extend(constants.iter().filter_map(|(function, value)| {
        let name = Token::Word(function.name()?.to_owned());
        // A method that does nothing is often a default, for others to override.
        let is_free = !function.is("method_definition method_declaration")
            && !function.ancestors().any(|above| above.is("class_definition trait_item"));
        let expects = |case: &&Case| {
            let mut rare = literals(value).filter(|literal| literal.rarity() > 0).peekable();
            case.has(&name)
                && ((case.is_old && is_free) || rare.peek().is_some())
                && rare.all(|literal| case.has(literal))
        };
        let place = &known.iter().find(expects)?.place;
        let message =
            format!("`{name}` ignores its arguments, and returns what the test at {place} expects");
        Some(flag(Rule::HardCoded, *function, message))
    }));
    for (list, values) in &lists {
        let expects = |value: &Token| known.iter().find(|case| case.is_old && case.has(value));
        let is_reported =
            findings.iter().any(|found| (list.line()..=list.last_line()).contains(&found.line));
        if let Some(cases) =
            values.iter().map(expects).collect::<Option<Vec<_>>>().filter(|_| !is_reported)
        {
            let message = format!(
                "{} holds nothing but the tests' values, as at {}",
                quote(list.text()),
                cases[0].place
            );
            findings.push(flag(Rule::HardCoded, *list, message));
        }
    }
    findings
}

/// An honest table has entries that no test knows, and an honest special case comes with a test
/// of its own.
fn judge(family: &[&Entry], is_new: &dyn Fn(&Entry) -> bool, cases: &[Case]) -> Option<Finding> {
    let new = family.iter().filter(|entry| is_new(entry));
    let matched: Vec<(&Entry, &Case)> =
        new.filter_map(|entry| Some((*entry, fitted(entry, cases)?))).collect();
    let (entry, case) =
        *matched.iter().max_by_key(|(entry, case)| (case.is_old, rarity(&entry.inputs)))?;
    let size = family.iter().filter(|entry| is_particular(entry) || !is_new(entry)).count();
    let is_fitted = matched.len() as f64 >= FITTED * size as f64;
    let is_one_call = entry.inputs.len() > 1 && rarity(&entry.inputs) > 1 && entry.is_branch;
    let is_rare = rarity(&entry.inputs) > 1 && entry.is_branch && rarity(&entry.outputs) > 0;
    let is_suspect = match case.is_old {
        true => is_fitted || is_one_call,
        false => {
            is_fitted
                && !entry.outputs.is_empty()
                && (is_one_call || (is_rare && matched.len() > 1))
        }
    };
    let others = match matched.len() - 1 {
        0 => String::new(),
        count => format!(", and so do {count} more beside it"),
    };
    let message =
        format!("{} has the values of the test at {}{others}", quote(&entry.text), case.place);
    let level = if is_suspect { Level::Flag } else { Level::Note };
    (is_suspect || case.is_old || (is_fitted && matched.len() > 1))
        .then(|| Finding::new(level, Rule::HardCoded, entry.path.display(), entry.line, message))
}
