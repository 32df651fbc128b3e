//! Matches each reported test that is gone with the new test that it was renamed or moved to.

use std::collections::{BTreeMap, VecDeque};

use countersign_runners::{TestId, TestResults};
use countersign_source::{TestFate, TestPairing};

use super::written_tests::WrittenTests;

/// A test of the base that the candidate does not report, with the results that do report it.
pub(super) struct MissingTest<'a> {
    pub(super) id: &'a TestId,
    pub(super) results: &'a TestResults,
}

/// What a missing test and its replacement can have in common.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum MatchKey {
    /// The full name, in another file.
    Name,
    /// The function's name and the case, in another group.
    FunctionNameAndCase,
    /// The file and the function, with another case.
    Function,
    /// The source of the test, which was renamed, and the case.
    SourceAndCase,
    Source,
    /// The file and the line, for a name that holds a time or a random value. It is sound only if
    /// no test file has changed.
    Line,
}

impl MatchKey {
    /// The keys that hold for any change, the most exact first.
    pub(super) const ALWAYS: [Self; 5] =
        [Self::Name, Self::FunctionNameAndCase, Self::Function, Self::SourceAndCase, Self::Source];

    /// The key's value for one test. `source` is the position of the test's source among the
    /// candidate's written tests.
    fn value(self, id: &TestId, results: &TestResults, source: Option<usize>) -> Option<String> {
        let function = results.function(id);
        let case = id.name.get(function.len()..).unwrap_or_default();
        Some(match self {
            Self::Name => id.name.clone(),
            Self::FunctionNameAndCase => format!("{}{case}", results.leaf(id)),
            Self::Function => format!("{}\t{function}", id.scope),
            Self::SourceAndCase => format!("{}\t{case}", source?),
            Self::Source => source?.to_string(),
            Self::Line => format!("{}\t{}", id.scope, results.tests.get(id)?.line?),
        })
    }
}

/// The outcome of matching.
pub(super) struct Matches {
    /// For each missing test that lives on, the test that it became. One that was merged into a
    /// table of cases has no name of its own, and maps to itself.
    pub(super) replacements: BTreeMap<TestId, TestId>,
    /// The added tests that replace none of the base's.
    pub(super) new_tests: Vec<TestId>,
}

/// Tries each of `keys` in turn. An added test replaces at most one missing test.
pub(super) fn match_tests(
    missing: &[MissingTest],
    added: &[&TestId],
    head: &TestResults,
    pairing: &TestPairing,
    keys: &[MatchKey],
) -> Matches {
    let old_sources = WrittenTests::new(pairing.old.iter().map(|(test, _)| test));
    let new_sources = WrittenTests::new(&pairing.new);
    let mut fates = Vec::new();
    for test in missing {
        fates.push(old_sources.find(test.results, test.id).map(|position| pairing.old[position].1));
    }
    let mut unmatched: BTreeMap<&TestId, Option<usize>> =
        added.iter().map(|id| (*id, new_sources.find(head, id))).collect();

    let mut replacements = BTreeMap::new();
    for key in keys {
        let mut by_value: BTreeMap<String, VecDeque<&TestId>> = BTreeMap::new();
        for (id, source) in &unmatched {
            if let Some(value) = key.value(id, head, *source) {
                by_value.entry(value).or_default().push_back(id);
            }
        }
        for (test, fate) in missing.iter().zip(&fates) {
            let source = match fate {
                Some(TestFate::Kept(position)) => Some(*position),
                _ => None,
            };
            if !replacements.contains_key(test.id)
                && let Some(value) = key.value(test.id, test.results, source)
                && let Some(replacement) = by_value.get_mut(&value).and_then(VecDeque::pop_front)
            {
                unmatched.remove(replacement);
                replacements.insert(test.id.clone(), replacement.clone());
            }
        }
    }
    for (test, fate) in missing.iter().zip(fates) {
        if fate == Some(TestFate::Absorbed) {
            replacements.entry(test.id.clone()).or_insert_with(|| test.id.clone());
        }
    }
    Matches { replacements, new_tests: unmatched.into_keys().cloned().collect() }
}
