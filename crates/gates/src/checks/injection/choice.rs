//! Chooses the tests that get an injected failure.

use std::collections::BTreeSet;

use countersign_core::{Digest, Result};
use countersign_runners::{TestId, TestOutcome};
use countersign_workspace::{Changes, Diff, LineKind};

use crate::checks::check::CheckInput;
use crate::locate::TestSources;

const MAX_SUSPECTS: usize = 200;
/// However slow the suite is, this many random tests get a failure. An injected test fails before
/// its body runs, so it costs only its fixtures.
const MIN_RANDOM_TESTS: usize = 5;
const MAX_RANDOM_TESTS: usize = 40;
/// The random tests come from this many files or packages, since each costs time to load.
const MAX_RANDOM_SCOPES: usize = 4;
/// Some tests cannot take a failure, so this many are looked up in the source.
const MAX_RANDOM_CANDIDATES: usize = 160;
/// The random tests may take a tenth of the suite's time, or this long if that is more.
const MIN_BUDGET_MILLIS: u64 = 1000;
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
/// together. Those that also ran on the base come first, as only they can be compared with it.
fn shuffled_passing_tests<'a>(input: &CheckInput<'a>) -> Vec<&'a TestId> {
    let passed = input.head.results.with(TestOutcome::Passed);
    let mut tests: Vec<&TestId> =
        passed.filter(|id| !id.name.is_empty() && !id.is_doctest()).collect();
    let shuffle_key = |text: &str| Digest::of(format!("{}\t{text}", input.seed));
    tests.sort_by_cached_key(|id| {
        let is_new = !input.base.results.outcome(id).counts();
        (is_new, shuffle_key(&id.scope), shuffle_key(&id.name))
    });
    tests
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

/// The first `count` of `shuffled` that are found in the source and can take a failure.
fn take_random_tests<'a>(
    input: &CheckInput,
    shuffled: Vec<&'a TestId>,
    count: usize,
) -> Result<Vec<&'a TestId>> {
    let mut scopes = BTreeSet::new();
    let mut tests = Vec::new();
    for id in shuffled.into_iter().take(MAX_RANDOM_CANDIDATES) {
        scopes.insert(&id.scope);
        if scopes.len() > MAX_RANDOM_SCOPES {
            break;
        }
        tests.push(id);
    }
    let context = input.context;
    let tree = context.candidate.revision.tree;
    let sources = TestSources::load(context.store, tree, &input.head.results, &tests)?;
    let written = sources.tests();
    let can_fail = |id: &&TestId| {
        sources.find(&written, id).is_some_and(|position| written[position].can_take_injection())
    };
    Ok(tests.into_iter().filter(can_fail).take(count).collect())
}
