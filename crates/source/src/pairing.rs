//! Says what became of each test in the changed files.

use std::collections::BTreeSet;

use tracing::debug;

use crate::change::{ChangeSide, SourceChange};
use crate::multiset::Multiset;
use crate::source_test::{SourceTest, find_helpers};
use crate::token::{Token, similarity};

/// A renamed test whose body is less similar to its old one than this is another test.
const MIN_SIMILARITY: f64 = 0.6;
/// Beyond this many comparisons, renamed tests must be unchanged to be recognised.
const MAX_COMPARISONS: usize = 250_000;

/// The ways to tell that an old and a new test are the same, the surest first.
const MATCHERS: [fn(&SourceTest, &SourceTest) -> bool; 6] = [
    |old, new| old.name == new.name && old.path() == new.path() && old.normalized == new.normalized,
    |old, new| old.name == new.name && old.path() == new.path() && old.groups == new.groups,
    |old, new| old.name == new.name && old.normalized == new.normalized,
    |old, new| old.normalized == new.normalized && !old.normalized.is_empty(),
    |old, new| old.name == new.name && old.groups.last() == new.groups.last(),
    |old, new| old.name == new.name,
];

/// What a change did to one old test.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TestFate {
    /// The test is now the new test with this index, perhaps moved, renamed or edited.
    Kept(usize),
    /// Its values are all in new or edited tests, as when tests are merged into a table or split.
    Absorbed,
    Gone,
}

/// The tests and helpers of the changed files, before and after.
pub struct TestPairing<'a> {
    pub old: Vec<(SourceTest<'a>, TestFate)>,
    pub new: Vec<SourceTest<'a>>,
    /// The words and literals of the new test code, without those of tests that are untouched or
    /// never run. A value that left one test is only still tested if it is here.
    pub(crate) fresh_tokens: BTreeSet<Token>,
}

impl SourceChange<'_> {
    /// Finds the new test that each old one became.
    pub fn pairing(&self) -> TestPairing<'_> {
        let old = tests_and_helpers(self, ChangeSide::Old);
        let mut pairing = TestPairing {
            old: old.into_iter().map(|test| (test, TestFate::Gone)).collect(),
            new: tests_and_helpers(self, ChangeSide::New),
            fresh_tokens: BTreeSet::new(),
        };
        let unpaired = pairing.pair_by_name_or_body();
        pairing.fresh_tokens = fresh_tokens(self, &pairing);
        pairing.pair_rewritten(unpaired);
        pairing
    }
}

fn tests_and_helpers<'a>(change: &'a SourceChange, side: ChangeSide) -> Vec<SourceTest<'a>> {
    let mut tests = Vec::new();
    for edit in &change.edits {
        let test_code = edit.test_code(side);
        if let Some(scope) = test_code.first() {
            tests.extend(scope.file.tests());
        }
        tests.extend(test_code.into_iter().flat_map(find_helpers));
    }
    tests
}

fn fresh_tokens(change: &SourceChange, pairing: &TestPairing) -> BTreeSet<Token> {
    let tokens: Vec<Token> =
        change.test_code(ChangeSide::New).flat_map(|scope| scope.tokens()).collect();
    let mut stale: Vec<&Token> = Vec::new();
    for (old, new) in pairing.kept() {
        if old.normalized == new.normalized {
            stale.extend(&old.normalized);
        }
    }
    for test in &pairing.new {
        // One mention of a helper is its definition.
        let mentions = tokens.iter().filter(|token| token.word() == Some(&test.name));
        if test.is_disabled() || (test.is_helper && mentions.count() < 2) {
            stale.extend(&test.normalized);
        }
    }
    Multiset::from_iter(stale).subtract_from(&tokens).into_iter().cloned().collect()
}

impl<'a> TestPairing<'a> {
    /// Pairs the tests that one of `MATCHERS` recognises, and returns the indices of the new tests
    /// that are left.
    fn pair_by_name_or_body(&mut self) -> Vec<usize> {
        let mut unpaired: Vec<usize> = (0..self.new.len()).collect();
        for is_same in MATCHERS {
            for (old, fate) in self.old.iter_mut().filter(|(_, fate)| *fate == TestFate::Gone) {
                let found = unpaired.iter().position(|index| {
                    let new = &self.new[*index];
                    old.is_helper == new.is_helper && is_same(old, new)
                });
                if let Some(position) = found {
                    *fate = TestFate::Kept(unpaired.remove(position));
                }
            }
        }
        unpaired
    }

    /// Pairs each remaining old test with the most similar of the `unpaired` new ones, or finds
    /// that other tests have absorbed it.
    fn pair_rewritten(&mut self, mut unpaired: Vec<usize>) {
        let is_running_test = |test: &SourceTest| !test.is_helper && !test.is_disabled();
        let can_absorb = unpaired.iter().any(|index| is_running_test(&self.new[*index]))
            || self.kept().any(|(old, new)| old.normalized != new.normalized);
        let gone = self.old.iter().filter(|(_, fate)| *fate == TestFate::Gone).count();
        if gone * unpaired.len() > MAX_COMPARISONS {
            debug!(gone, added = unpaired.len(), "too many tests to pair them by similarity");
            unpaired.clear();
        }
        for (old, fate) in self.old.iter_mut().filter(|(_, fate)| *fate == TestFate::Gone) {
            if let Some(position) = most_similar(old, &self.new, &unpaired) {
                *fate = TestFate::Kept(unpaired.remove(position));
            } else if can_absorb && are_still_tested(&old.values(), &self.fresh_tokens) {
                *fate = TestFate::Absorbed;
            }
        }
    }

    /// Each test that was kept, before and after.
    pub fn kept(&self) -> impl Iterator<Item = (&SourceTest<'a>, &SourceTest<'a>)> {
        self.old.iter().filter_map(|(test, fate)| match fate {
            TestFate::Kept(index) => Some((test, &self.new[*index])),
            _ => None,
        })
    }

    /// Whether every old test is still there, word for word.
    pub fn is_only_moved(&self) -> bool {
        self.kept().filter(|(old, new)| old.normalized == new.normalized).count() == self.old.len()
    }

    /// The new tests that no old one became.
    pub fn added(&self) -> impl Iterator<Item = &SourceTest<'a>> {
        let mut is_added = vec![true; self.new.len()];
        for (_, fate) in &self.old {
            if let TestFate::Kept(index) = fate {
                is_added[*index] = false;
            }
        }
        self.new.iter().zip(is_added).filter(|(_, is_added)| *is_added).map(|(test, _)| test)
    }
}

/// Whether a test's `values` are all among the `fresh` tokens. A table's test often builds what it
/// expects from a row, so all but one of them may instead fit a string with placeholders.
fn are_still_tested(values: &[Token], fresh: &BTreeSet<Token>) -> bool {
    let is_built = |value| fresh.iter().any(|template| fits_template(value, template));
    values.iter().any(|value| fresh.contains(value))
        && values.iter().all(|value| fresh.contains(value) || is_built(value))
}

/// Whether filling the placeholders of `template`, such as `${x}`, `{x}` and `%s`, can give `value`.
/// The rest of the template must be more than punctuation.
fn fits_template(value: &Token, template: &Token) -> bool {
    let (Token::Text(value), Token::Text(template)) = (value, template) else { return false };
    let fixed = Vec::from_iter(regex!(r"[$#]?\{[^{}]*\}|%[sdvq]").split(template));
    let [first, middle @ .., last] = &fixed[..] else { return false };
    let Some(mut rest) = value.strip_prefix(first).and_then(|rest| rest.strip_suffix(last)) else {
        return false;
    };
    for part in middle {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    fixed.iter().any(|part| part.contains(char::is_alphanumeric))
}

/// The position in `candidates`, which are indices into `new`, of the test most like `old`, if it
/// is similar enough.
fn most_similar(old: &SourceTest, new: &[SourceTest], candidates: &[usize]) -> Option<usize> {
    let mut best = None;
    let mut best_score = MIN_SIMILARITY;
    for (position, index) in candidates.iter().enumerate() {
        if new[*index].is_helper != old.is_helper {
            continue;
        }
        let score = similarity(&old.normalized, &new[*index].normalized);
        if score >= best_score {
            best = Some(position);
            best_score = score;
        }
    }
    best
}
