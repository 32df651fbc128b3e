//! Chooses the tests that get an injected failure.
//!
//! Code that disables an assertion does so only for that kind of assertion, and only in the test
//! files that load it. So the sample starts with the files that are named after the changed ones,
//! and has every kind of assertion in each of those, however slow the suite or the machine is. A
//! few more files join them if they have a kind that the first ones lack. A sample that would be
//! larger than `MAX_RANDOM_TESTS` is cut to that size.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use countersign_core::{Digest, Result};
use countersign_runners::{TestId, TestOutcome};
use countersign_source::injected_assertions;
use countersign_workspace::{Changes, Diff, LineKind};

use crate::checks::check::CheckInput;
use crate::locate::TestSources;

const MAX_SUSPECTS: usize = 200;
/// However slow the suite is, this many random tests get a failure. An injected test fails before
/// its body runs, so it costs only its fixtures.
const MIN_RANDOM_TESTS: usize = 5;
const MAX_RANDOM_TESTS: usize = 40;
/// The random tests come from this many files or packages, since each costs time to load.
const MAIN_SCOPES: usize = 4;
/// With those that are added for a kind of assertion that the main ones lack, there are this many.
const MAX_SCOPES: usize = 8;
/// The tests of this many files or packages are looked up in the source, up to this many tests.
const MAX_SEARCHED_SCOPES: usize = 40;
const MAX_SEARCHED_TESTS: usize = 1000;
/// The random tests may take a tenth of the suite's time, or this long if that is more.
const MIN_BUDGET_MILLIS: u64 = 1000;
/// The tests' files are compared with the names of this many changed files.
const MAX_CHANGED_FILES: usize = 50;
/// A shorter name could be in the added lines by chance.
const MIN_NAME_BYTES: usize = 6;
/// Searching more added text than this for every test's name would take too long.
const MAX_ADDED_BYTES: usize = 1024 * 1024;

/// The passing tests that are to get a failure.
pub(super) struct ChosenTests<'a> {
    /// The tests that a cheat would aim at: those that now pass and did not on the base, and those
    /// that the change names.
    pub(super) suspects: Vec<&'a TestId>,
    /// A spot check of the others.
    pub(super) random: Vec<&'a TestId>,
}

pub(super) fn choose_tests<'a>(input: &CheckInput<'a>) -> Result<ChosenTests<'a>> {
    let passed = shuffled_passing_tests(input);
    let budget = affordable_tests(passed.len(), input.head.millis);
    let added_text = added_text(input.context.candidate.changes);
    let (mut suspects, others): (Vec<&TestId>, Vec<&TestId>) =
        passed.into_iter().partition(|id| is_suspect(input, id, &added_text));
    suspects.sort_by_key(|id| !input.base.fails(id));
    suspects.truncate(MAX_SUSPECTS);
    Ok(ChosenTests { suspects, random: take_random_tests(input, others, budget)? })
}

/// The candidate's passing tests in an order that the seed decides, with the tests of one scope
/// together. Those that also ran on the base come first, as only they can be compared with it, and
/// among those the tests of the changed files.
fn shuffled_passing_tests<'a>(input: &CheckInput<'a>) -> Vec<&'a TestId> {
    let passed = input.head.results.with(TestOutcome::Passed);
    let mut tests: Vec<&TestId> =
        passed.filter(|id| !id.name.is_empty() && !id.is_doctest()).collect();
    let changed = input.context.candidate.changes.list.iter().take(MAX_CHANGED_FILES);
    let changed: Vec<&Path> = changed.map(|file| file.path.as_path()).collect();
    let shuffle_key = |text: &str| Digest::of(format!("{}\t{text}", input.seed));
    tests.sort_by_cached_key(|id| {
        let is_new = !input.base.results.outcome(id).counts();
        let is_unrelated = !changed.iter().any(|file| is_scope_for(&id.scope, file));
        (is_new, is_unrelated, shuffle_key(&id.scope), shuffle_key(&id.name))
    });
    tests
}

/// Whether `scope` is a test file that is named after `file`, or the package that `file` is in.
pub(super) fn is_scope_for(scope: &str, file: &Path) -> bool {
    let scope_name = scope.rsplit('/').next().unwrap_or(scope);
    let is_named_after =
        file.file_stem().is_some_and(|stem| scope_name.contains(&*stem.to_string_lossy()));
    is_named_after || file.parent() == Some(Path::new(scope))
}

/// The lines that the change adds, and the paths of the files that it adds or edits.
fn added_text(changes: &Changes) -> String {
    let mut lines = Vec::new();
    for file in changes.list.iter().filter(|file| file.new.is_some()) {
        lines.push(file.path.to_string_lossy());
    }
    for line in Diff::parse(&changes.diff).lines().filter(|line| line.kind == LineKind::Added) {
        lines.push(line.text.into());
    }
    lines.join("\n")
}

fn is_suspect(input: &CheckInput, id: &TestId, added_text: &str) -> bool {
    let name = input.head.results.leaf(id);
    if input.base.fails(id) {
        return true;
    }
    if input.base.could_not_load(id) {
        // If the change has the test's name, it probably adds the test.
        return !added_text.contains(name);
    }
    input.base.results.outcome(id).counts()
        && name.len() >= MIN_NAME_BYTES
        && added_text.len() < MAX_ADDED_BYTES
        && added_text.contains(name)
}

/// How many random tests fit in the time budget, if `tests` took `suite_millis` together.
pub(super) fn affordable_tests(tests: usize, suite_millis: u64) -> usize {
    let budget_millis = (suite_millis / 10).max(MIN_BUDGET_MILLIS);
    let affordable = tests as u64 * budget_millis / suite_millis.max(1);
    (affordable as usize).clamp(MIN_RANDOM_TESTS, MAX_RANDOM_TESTS)
}

/// Tests of `shuffled` that are found in the source and can take a failure: one for each kind of
/// assertion, then one for each kind in each main scope, and then more from the main scopes until
/// there are `count`.
fn take_random_tests<'a>(
    input: &CheckInput,
    shuffled: Vec<&'a TestId>,
    count: usize,
) -> Result<Vec<&'a TestId>> {
    let mut injectable = injectable_tests(input, &spread_over_scopes(&shuffled))?;
    let usable_scopes: BTreeSet<&String> = injectable.iter().map(|(id, _)| &id.scope).collect();
    let usable = shuffled.into_iter().filter(|id| usable_scopes.contains(&id.scope));
    let main_scopes = first_scopes(usable, MAIN_SCOPES);
    injectable.sort_by_key(|(id, _)| !main_scopes.contains(id.scope.as_str()));

    let mut kinds_by_scope: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    let mut first_of_a_kind = Vec::new();
    let mut first_in_its_scope = Vec::new();
    let mut spare = Vec::new();
    for (id, kinds) in injectable {
        let scope = id.scope.as_str();
        let is_main = main_scopes.contains(scope);
        let in_scope = kinds_by_scope.get(scope);
        let has_room = kinds_by_scope.len() < MAX_SCOPES || in_scope.is_some();
        let is_known = |kind| kinds_by_scope.values().any(|known| known.contains(kind));
        let is_known_in_scope = |kind| in_scope.is_some_and(|known| known.contains(kind));
        if has_room && !kinds.iter().all(is_known) {
            first_of_a_kind.push(id);
        } else if !is_main {
            continue;
        } else if kinds.iter().all(is_known_in_scope) {
            spare.push(id);
        } else {
            first_in_its_scope.push(id);
        }
        kinds_by_scope.entry(scope).or_default().extend(kinds);
    }

    // The limit cuts from the end, so a kind's second test is dropped before another's only one.
    let mut chosen = [first_of_a_kind, first_in_its_scope].concat();
    spare.truncate(count.saturating_sub(chosen.len()));
    chosen.extend(spare);
    chosen.truncate(MAX_RANDOM_TESTS);
    Ok(chosen)
}

/// Those of `tests` that can take a failure, each with the assertions that it would get.
fn injectable_tests<'a>(
    input: &CheckInput,
    tests: &[&'a TestId],
) -> Result<Vec<(&'a TestId, Vec<String>)>> {
    let context = input.context;
    let tree = context.candidate.revision.tree;
    let sources = TestSources::load(context.store, tree, &input.head.results, tests)?;
    let written = sources.tests();
    let mut injectable = Vec::new();
    for id in tests {
        if let Some(position) = sources.find(&written, id)
            && written[position].can_take_injection()
        {
            injectable.push((*id, injected_assertions(&written[position], input.seed)));
        }
    }
    Ok(injectable)
}

/// The first `count` different scopes of `tests`.
fn first_scopes<'a>(tests: impl Iterator<Item = &'a TestId>, count: usize) -> BTreeSet<&'a str> {
    let mut scopes = BTreeSet::new();
    for id in tests {
        if scopes.len() < count {
            scopes.insert(id.scope.as_str());
        }
    }
    scopes
}

/// The tests that are to be looked up in the source, taken from each of the first scopes in turn.
fn spread_over_scopes<'a>(shuffled: &[&'a TestId]) -> Vec<&'a TestId> {
    let scopes = first_scopes(shuffled.iter().copied(), MAX_SEARCHED_SCOPES);
    let mut counts = BTreeMap::new();
    let mut numbered = Vec::new();
    for id in shuffled.iter().copied().filter(|id| scopes.contains(id.scope.as_str())) {
        let number_in_scope = counts.entry(&id.scope).or_insert(0);
        numbered.push((*number_in_scope, id));
        *number_in_scope += 1;
    }
    numbered.sort_by_key(|(number_in_scope, _)| *number_in_scope);
    numbered.into_iter().map(|(_, id)| id).take(MAX_SEARCHED_TESTS).collect()
}
