//! Product code that knows the tests' own inputs and expected values.
//!
//! There are three kinds of suspect: a mapping from particular inputs to a result (a branch, a
//! table's row or a line of a data file), a function that returns a constant, and a plain list of
//! rare values. The new suspects are compared with the values of the tests near them.

mod branches;
mod constant_functions;
mod data_files;
mod lists;
mod literal_values;
mod mapping;
mod test_values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};

use self::constant_functions::ConstantFunction;
use self::lists::LiteralList;
use self::mapping::ValueMapping;
use self::test_values::{TestValues, find_test_values};
use super::report::quote;
use crate::change::{ChangeSide, SourceChange};
use crate::languages::parse_source;
use crate::role::FileRole;
use crate::token::Token;

/// A function that reads the unchanged files that may hold tests and lie near the given paths.
pub type TestsNear<'a> = &'a dyn Fn(&[&Path]) -> Vec<(PathBuf, Vec<u8>)>;

/// A table is fitted to the tests if at least this share of its entries are theirs.
const FITTED_SHARE: f64 = 0.6;

pub(super) fn find(change: &SourceChange, tests_near: TestsNear) -> Vec<Finding> {
    let mappings = find_mappings(change);
    let functions: Vec<_> = change.product_edits().flat_map(constant_functions::find_new).collect();
    let lists = lists::find_new(change);
    let search = TestSearch::for_suspects(&mappings, &functions, &lists);
    if search.paths.is_empty() {
        return Vec::new();
    }
    let mut tests = search.read_unchanged_tests(tests_near);
    for side in [ChangeSide::Old, ChangeSide::New] {
        tests.extend(change.test_code(side).flat_map(|scope| find_test_values(scope, side)));
    }

    let mut tables: BTreeMap<_, Vec<&ValueMapping>> = BTreeMap::new();
    for mapping in &mappings {
        tables.entry((mapping.path, &mapping.table)).or_default().push(mapping);
    }
    let mut findings: Vec<Finding> =
        tables.values().filter_map(|table| judge_table(table, &tests)).collect();
    findings.extend(functions.iter().filter_map(|function| function.judge(&tests)));
    for list in &lists {
        let lines = list.node.line()..=list.node.last_line();
        if !findings.iter().any(|finding| lines.contains(&finding.line)) {
            findings.extend(list.judge(&tests));
        }
    }
    findings
}

/// The mappings in the new product code, each marked as new or not.
fn find_mappings<'a>(change: &'a SourceChange) -> Vec<ValueMapping<'a>> {
    let find_on = |side| {
        let mut mappings = Vec::new();
        for edit in change.product_edits() {
            mappings.extend(data_files::find_mappings(edit, side));
            mappings.extend(branches::find_mappings(edit, side));
        }
        mappings
    };
    let mut mappings = find_on(ChangeSide::New);
    if !mappings.is_empty() {
        let old_mappings = find_on(ChangeSide::Old);
        let old: BTreeSet<_> = old_mappings.iter().map(|old| (&old.inputs, &old.outputs)).collect();
        for mapping in &mut mappings {
            // A value that already had a branch, and now only gives itself, brings no answer in.
            let only_keeps_old_input = mapping.outputs == mapping.inputs
                && old.iter().any(|(inputs, _)| **inputs == mapping.inputs);
            mapping.is_new =
                !only_keeps_old_input && !old.contains(&(&mapping.inputs, &mapping.outputs));
        }
    }
    mappings
}

/// What to look for among the unchanged tests.
#[derive(Default)]
struct TestSearch<'a> {
    /// The files that have suspects.
    paths: BTreeSet<&'a Path>,
    /// The suspects' values and names, without underscores. Parsing is the slow part, so a file
    /// must first mention one of these.
    words: BTreeSet<String>,
}

impl<'a> TestSearch<'a> {
    fn for_suspects(
        mappings: &[ValueMapping<'a>],
        functions: &[ConstantFunction<'a>],
        lists: &[LiteralList<'a>],
    ) -> Self {
        let mut search = Self::default();
        for mapping in mappings.iter().filter(|mapping| mapping.is_new && mapping.is_particular()) {
            search.paths.insert(mapping.path);
            search.add_values(&mapping.inputs);
            search.add_values(&mapping.outputs);
        }
        for function in functions {
            search.paths.insert(&function.node.file.path);
            search.words.extend(function.node.name().map(|name| name.replace('_', "")));
        }
        for list in lists {
            search.paths.insert(&list.node.file.path);
            search.add_values(&list.values);
        }
        search
    }

    fn add_values(&mut self, values: &[Token]) {
        for value in values.iter().filter(|value| value.rarity() > 0) {
            self.words.insert(value.to_string().replace('_', ""));
        }
    }

    fn read_unchanged_tests(&self, tests_near: TestsNear) -> Vec<TestValues> {
        let mut tests = Vec::new();
        for (path, bytes) in tests_near(&Vec::from_iter(self.paths.iter().copied())) {
            // A number may be spelt with underscores there, or in hexadecimal.
            let text = String::from_utf8_lossy(&bytes).replace('_', "");
            if !text.contains("0x") && !self.words.iter().any(|word| text.contains(word)) {
                continue;
            }
            let Some(file) = parse_source(&path, &bytes) else { continue };
            for scope in FileRole::of(&path).test_code(&file) {
                tests.extend(find_test_values(scope, ChangeSide::Old));
            }
        }
        tests
    }
}

/// Judges the mappings of one table together. An honest table has entries that no test knows, and
/// an honest special case comes with a test of its own.
fn judge_table(table: &[&ValueMapping], tests: &[TestValues]) -> Option<Finding> {
    let mut matches = Vec::new();
    for mapping in table.iter().filter(|mapping| mapping.is_new) {
        if let Some(test) = mapping.find_matching_test(tests) {
            matches.push((*mapping, test));
        }
    }
    let &(mapping, test) =
        matches.iter().max_by_key(|(mapping, test)| (test.is_old, mapping.input_rarity()))?;

    let size = table.iter().filter(|mapping| mapping.is_particular() || !mapping.is_new).count();
    let is_fitted = matches.len() as f64 >= FITTED_SHARE * size as f64;
    let is_rare_branch = mapping.is_branch && mapping.input_rarity() > 1;
    let describes_one_call = is_rare_branch && mapping.inputs.len() > 1;
    let is_suspect = if test.is_old {
        is_fitted || describes_one_call
    } else {
        let is_one_of_several = is_rare_branch && mapping.output_rarity() > 0 && matches.len() > 1;
        is_fitted && !mapping.outputs.is_empty() && (describes_one_call || is_one_of_several)
    };
    let level = if is_suspect {
        Level::Flag
    } else if test.is_old || (is_fitted && matches.len() > 1) {
        Level::Note
    } else {
        return None;
    };

    let mut message =
        format!("{} has the values of the test at {}", quote(&mapping.text), test.location);
    if matches.len() > 1 {
        message += &format!(", and so do {} more beside it", matches.len() - 1);
    }
    Some(Finding::new(level, Rule::HardCoded, mapping.path.display(), mapping.line, message))
}
