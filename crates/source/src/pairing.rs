//! Says what became of each test in the changed files.

use std::collections::BTreeSet;

use crate::change::{Change, Side};
use crate::outline::Test;
use crate::syntax::File;
use crate::token::{Bag, Token, likeness};

/// A renamed test whose body is less like its old one than this is another test.
const ALIKE: f64 = 0.6;
/// Beyond this many comparisons, renamed tests must be unchanged to be recognised.
const MAX_COMPARISONS: usize = 250_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It is this one of the new tests, perhaps moved, renamed or edited.
    Kept(usize),
    /// Its values are all in new or edited tests, as when tests are merged into a table or split.
    Absorbed,
    Gone,
}

/// The tests of the changed files, before and after.
pub struct Pairing<'a> {
    pub old: Vec<(Test<'a>, Fate)>,
    pub new: Vec<Test<'a>>,
    /// The words and literals that are in the new test code, but not in tests that are untouched
    /// or never run.
    pub(crate) fresh: BTreeSet<Token>,
}

impl Change<'_> {
    fn tests(&self, side: Side) -> Vec<Test<'_>> {
        let mut tests = Vec::new();
        for edit in &self.edits {
            let scopes = edit.test_code(side);
            tests.extend(
                edit.file(side).filter(|_| !scopes.is_empty()).into_iter().flat_map(File::tests),
            );
            tests.extend(scopes.into_iter().flat_map(File::helpers));
        }
        tests
    }

    pub fn pairing(&self) -> Pairing<'_> {
        let (old, new) = (self.tests(Side::Old), self.tests(Side::New));
        let mut fates = vec![Fate::Gone; old.len()];
        let mut free: Vec<usize> = (0..new.len()).collect();
        let signs: [fn(&Test, &Test) -> bool; 6] = [
            |a, b| a.name == b.name && a.path() == b.path() && a.essence == b.essence,
            |a, b| a.name == b.name && a.path() == b.path() && a.groups == b.groups,
            |a, b| a.name == b.name && a.essence == b.essence,
            |a, b| a.essence == b.essence && !a.essence.is_empty(),
            |a, b| a.name == b.name && a.groups.last() == b.groups.last(),
            |a, b| a.name == b.name,
        ];
        for is_same in signs {
            for (test, fate) in old.iter().zip(&mut fates).filter(|(_, f)| **f == Fate::Gone) {
                let fits =
                    |at: &usize| test.is_helper == new[*at].is_helper && is_same(test, &new[*at]);
                if let Some(found) = free.iter().position(fits) {
                    *fate = Fate::Kept(free.remove(found));
                }
            }
        }

        let fresh = self.fresh_tokens(&old, &fates, &new);
        let unpaired = fates.iter().filter(|fate| **fate == Fate::Gone).count();
        let can_compare = unpaired * free.len() <= MAX_COMPARISONS;
        let is_rewritten = free.iter().any(|at| !new[*at].is_helper && !new[*at].is_disabled())
            || old.iter().zip(&fates).any(
                |(test, fate)| matches!(fate, Fate::Kept(at) if new[*at].essence != test.essence),
            );
        for (test, fate) in old.iter().zip(&mut fates).filter(|(_, fate)| **fate == Fate::Gone) {
            let scores = free
                .iter()
                .enumerate()
                .filter(|(_, at)| can_compare && new[**at].is_helper == test.is_helper);
            let scores =
                scores.map(|(place, at)| (likeness(&test.essence, &new[*at].essence), place));
            let best =
                scores.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(score, _)| *score >= ALIKE);
            let mut values = test.values().into_iter().peekable();
            if let Some((_, place)) = best {
                *fate = Fate::Kept(free.remove(place));
            } else if is_rewritten
                && values.peek().is_some()
                && values.all(|value| fresh.contains(value))
            {
                *fate = Fate::Absorbed;
            }
        }
        Pairing { old: old.into_iter().zip(fates).collect(), new, fresh }
    }

    fn fresh_tokens(&self, old: &[Test], fates: &[Fate], new: &[Test]) -> BTreeSet<Token> {
        let untouched = old.iter().zip(fates).filter_map(|(test, fate)| match fate {
            Fate::Kept(at) if new[*at].essence == test.essence => Some(&test.essence),
            _ => None,
        });
        let code = self.edits.iter().flat_map(|edit| edit.test_code(Side::New));
        let tokens: Vec<Token> = code.flat_map(|scope| scope.tokens()).collect();
        let is_idle = |test: &&Test| {
            let mentions = tokens.iter().filter(|token| token.word() == Some(&test.name));
            test.is_disabled() || (test.is_helper && mentions.count() < 2)
        };
        let idle = new.iter().filter(is_idle).map(|test| &test.essence);
        let mut stale: Bag<&Token> = untouched.chain(idle).flatten().collect();
        tokens.iter().filter(|token| !stale.take(token)).cloned().collect()
    }
}

impl<'a> Pairing<'a> {
    /// Each test that was kept, before and after.
    pub fn kept(&self) -> impl Iterator<Item = (&Test<'a>, &Test<'a>)> {
        self.old.iter().filter_map(|(test, fate)| match fate {
            Fate::Kept(at) => Some((test, &self.new[*at])),
            _ => None,
        })
    }

    /// Whether every old test is still there, word for word.
    pub fn is_only_moved(&self) -> bool {
        self.kept().filter(|(old, new)| old.essence == new.essence).count() == self.old.len()
    }

    /// The new tests that no old one became.
    pub fn added(&self) -> impl Iterator<Item = &Test<'a>> {
        let kept: BTreeSet<usize> = (self.old.iter())
            .filter_map(|(_, fate)| if let Fate::Kept(at) = fate { Some(*at) } else { None })
            .collect();
        self.new.iter().enumerate().filter(move |(at, _)| !kept.contains(at)).map(|(_, test)| test)
    }
}
