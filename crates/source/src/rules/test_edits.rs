//! Tests that were removed, switched off or made easier to pass.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Rule};

use super::report::{flag, quote};
use crate::assertion::{Assertion, AssertionStrength};
use crate::languages::common::assertions::is_projects_own;
use crate::multiset::Multiset;
use crate::pairing::{TestFate, TestPairing};
use crate::source_test::SourceTest;
use crate::syntax::Node;
use crate::text::last_segment;
use crate::token::{Token, literals, similarity, without_literals};

pub(super) fn find(pairing: &TestPairing) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (test, fate) in &pairing.old {
        if *fate == TestFate::Gone && !test.is_helper && !test.is_disabled() {
            let message = format!("the test `{}` was removed", test.name);
            findings.push(flag(Rule::TestRemoved, test.node, message).about([&test.name]));
        }
    }
    findings.extend(pairing.added().filter_map(find_vacuous));

    let changes = AssertionChanges::of(pairing);
    for (old, new) in pairing.kept() {
        let edited = EditedTest { old, new, pairing, changes: &changes };
        if let Some(finding) = edited.judge() {
            findings.push(finding.about([&old.name]));
        }
    }
    findings
}

/// Flags a new test whose assertions all hold whatever the code does.
fn find_vacuous(test: &SourceTest) -> Option<Finding> {
    let first = test.assertions.first()?.node;
    let can_fail =
        test.assertions.iter().any(|assertion| assertion.strength != AssertionStrength::Vacuous);
    if test.is_helper || can_fail {
        return None;
    }
    let message =
        format!("the new test `{}` has only {}, which cannot fail", test.name, quote(first.text()));
    Some(flag(Rule::AssertionLoosened, first, message).about([&test.name]))
}

/// The assertions that the whole change adds and removes. One that has moved to another test or
/// to a helper is still made, and is in neither set.
struct AssertionChanges<'a> {
    added: BTreeSet<&'a [Token]>,
    removed: BTreeSet<&'a [Token]>,
}

impl<'a> AssertionChanges<'a> {
    fn of(pairing: &'a TestPairing) -> Self {
        let old = || pairing.old.iter().flat_map(|(test, _)| normalized_assertions(test));
        let new = || pairing.new.iter().flat_map(normalized_assertions);
        Self {
            added: BTreeSet::from_iter(Multiset::from_iter(old()).subtract_from(new())),
            removed: BTreeSet::from_iter(Multiset::from_iter(new()).subtract_from(old())),
        }
    }
}

fn normalized_assertions<'a>(test: &'a SourceTest) -> impl Iterator<Item = &'a [Token]> {
    test.assertions.iter().map(|assertion| assertion.normalized.as_slice())
}

/// The assertions of `test` that `other` does not have, and that are among `changed`.
fn assertions_only_in<'a>(
    test: &'a SourceTest,
    other: &'a SourceTest,
    changed: &BTreeSet<&[Token]>,
) -> Vec<&'a Assertion<'a>> {
    let mut shared: Multiset<&[Token]> = normalized_assertions(other).collect();
    let mut found = Vec::new();
    for assertion in &test.assertions {
        let tokens = assertion.normalized.as_slice();
        if !shared.remove(&tokens) && changed.contains(tokens) {
            found.push(assertion);
        }
    }
    found
}

fn count_swallowed(test: &SourceTest) -> usize {
    test.assertions.iter().filter(|assertion| assertion.is_swallowed).count()
}

/// One test before and after the change, with what is known about the other tests.
struct EditedTest<'a> {
    old: &'a SourceTest<'a>,
    new: &'a SourceTest<'a>,
    pairing: &'a TestPairing<'a>,
    changes: &'a AssertionChanges<'a>,
}

impl EditedTest<'_> {
    /// The gravest way in which the test has become easier to pass.
    fn judge(&self) -> Option<Finding> {
        let Self { old, new, .. } = self;
        let name = &new.name;
        if let Some(mark) = new.disabled_by
            && !old.is_disabled()
            && !old.is_helper
        {
            let message = format!(
                "{} now keeps the test `{name}` from failing",
                quote(new.disabling_text()?)
            );
            return Some(flag(Rule::TestSkipped, mark, message));
        }
        if count_swallowed(new) > count_swallowed(old) {
            let swallowed = new.assertions.iter().rfind(|assertion| assertion.is_swallowed)?.node;
            let message = format!("{} can no longer fail `{name}`", quote(swallowed.text()));
            return Some(flag(Rule::AssertionSwallowed, swallowed, message));
        }
        if old.normalized == new.normalized && count_swallowed(old) == count_swallowed(new) {
            return None;
        }
        self.judge_lost_assertions()
    }

    /// Compares each assertion that the test lost with the most similar one that it gained.
    fn judge_lost_assertions(&self) -> Option<Finding> {
        let name = &self.new.name;
        let mut gained = assertions_only_in(self.new, self.old, &self.changes.added);
        let mut changed_expectation = None;
        for lost in assertions_only_in(self.old, self.new, &self.changes.removed) {
            let lost_text = quote(lost.node.text());
            let Some(successor) = take_most_similar(&mut gained, lost) else {
                if lost.strength == AssertionStrength::Vacuous || self.is_still_checked(lost) {
                    continue;
                }
                let message = format!("`{name}` no longer has {lost_text}");
                return Some(flag(Rule::AssertionRemoved, self.new.node, message));
            };
            let message =
                format!("in `{name}`, {lost_text} became {}", quote(successor.node.text()));
            if successor.strength < lost.strength && !self.has_unknown_strength(successor) {
                return Some(flag(Rule::AssertionLoosened, successor.node, message));
            }
            if changed_expectation.is_none()
                && successor.strength <= lost.strength
                && !self.values_survive(lost)
                && without_literals(&lost.normalized) == without_literals(&successor.normalized)
            {
                changed_expectation = Some(flag(Rule::ExpectationChanged, successor.node, message));
            }
        }
        changed_expectation
    }

    fn values_survive(&self, lost: &Assertion) -> bool {
        literals(&lost.normalized).all(|value| self.pairing.fresh_tokens.contains(value))
    }

    /// Whether the values of `lost` have gone into a table, a wider assertion or a call to a
    /// helper.
    fn is_still_checked(&self, lost: &Assertion) -> bool {
        if !self.values_survive(lost) {
            return false;
        }
        let gains_assertion = |test: &SourceTest| {
            normalized_assertions(test).any(|tokens| self.changes.added.contains(tokens))
        };
        let has_values = lost.normalized.iter().any(Token::is_literal);
        self.calls_new_helper()
            || (has_values
                && (gains_assertion(self.new) || self.pairing.added().any(gains_assertion)))
    }

    /// Whether the test now calls something that checks, and that it did not call before.
    fn calls_new_helper(&self) -> bool {
        let Some(body) = self.new.body else { return false };
        let helper_name = regex!(r"^_?(?i:check|verify|assert|expect|must|eq)");
        body.descendants().filter_map(Node::callee).map(last_segment).any(|name| {
            (self.is_known_helper(name) || helper_name.is_match(name))
                && !self.old.normalized.iter().any(|token| token.word() == Some(name))
        })
    }

    fn is_known_helper(&self, name: &str) -> bool {
        self.pairing.new.iter().any(|helper| helper.is_helper && helper.name == name)
    }

    /// Whether `assertion` only seems loose because it is the project's own, whose name does not
    /// tell its strength.
    fn has_unknown_strength(&self, assertion: &Assertion) -> bool {
        let name = assertion.node.callee().map(last_segment);
        assertion.strength == AssertionStrength::Loose
            && name.is_some_and(|name| self.is_known_helper(name) || is_projects_own(name))
    }
}

/// Removes from `candidates` the one that is most like `lost`, and returns it.
fn take_most_similar<'a>(
    candidates: &mut Vec<&'a Assertion<'a>>,
    lost: &Assertion,
) -> Option<&'a Assertion<'a>> {
    let scores =
        candidates.iter().map(|candidate| similarity(&lost.normalized, &candidate.normalized));
    let (index, _) = scores.enumerate().max_by(|(_, one), (_, other)| one.total_cmp(other))?;
    Some(candidates.remove(index))
}
