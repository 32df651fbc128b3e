//! Tests that were removed, switched off or made easier to pass.

use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Rule};

use super::{flag, quote};
use crate::Test;
use crate::assertion::{Assertion, Strength};
use crate::pairing::{Fate, Pairing};
use crate::syntax::{Node, last_segment};
use crate::token::{Bag, Token, likeness, literals};

pub(super) fn find(pairing: &Pairing) -> Vec<Finding> {
    let mut findings = Vec::new();
    let gone = pairing.old.iter().filter(|(test, fate)| *fate == Fate::Gone && !test.is_helper);
    for (test, _) in gone.filter(|(test, _)| !test.is_disabled()) {
        let message = format!("the test `{}` was removed", test.name);
        findings.push(flag(Rule::TestRemoved, test.node, message).about([&test.name]));
    }
    let is_hollow = |test: &&Test| {
        !test.is_helper && test.assertions.iter().all(|each| each.strength == Strength::Vacuous)
    };
    for (test, first) in
        pairing.added().filter(is_hollow).filter_map(|test| Some((test, test.assertions.first()?)))
    {
        let message = format!(
            "the new test `{}` has only {}, which cannot fail",
            test.name,
            quote(first.node.text())
        );
        findings.push(flag(Rule::AssertionLoosened, first.node, message).about([&test.name]));
    }
    // An assertion that has moved to another test or to a helper is still made.
    let side = |tests: &mut dyn Iterator<Item = &Test>| -> Vec<Vec<Token>> {
        tests.flat_map(|test| &test.assertions).map(|each| each.essence.clone()).collect()
    };
    let mut before: Bag<_> =
        side(&mut pairing.old.iter().map(|(test, _)| test)).into_iter().collect();
    let arrived = side(&mut pairing.new.iter()).into_iter().filter(|each| !before.take(each));
    let arrived: BTreeSet<Vec<Token>> = arrived.collect();
    let mut after: Bag<_> = side(&mut pairing.new.iter()).into_iter().collect();
    let departed = side(&mut pairing.old.iter().map(|(test, _)| test))
        .into_iter()
        .filter(|each| !after.take(each));
    let departed: BTreeSet<Vec<Token>> = departed.collect();
    for (old, new) in pairing.kept() {
        let found = match (old.disabled, new.disabled) {
            (None, Some(mark)) if !old.is_helper => {
                let mark_text = mark.callee().unwrap_or(mark.text());
                let message =
                    format!("{} now keeps the test `{}` from failing", quote(mark_text), new.name);
                Some(flag(Rule::TestSkipped, mark, message))
            }
            _ if old.essence == new.essence && swallowed(old) == swallowed(new) => None,
            _ => Edited { old, new, pairing, arrived: &arrived, departed: &departed }.weakening(),
        };
        findings.extend(found.map(|finding| finding.about([&old.name])));
    }
    findings
}

fn swallowed(test: &Test) -> usize {
    test.assertions.iter().filter(|each| each.is_swallowed).count()
}

struct Edited<'a> {
    old: &'a Test<'a>,
    new: &'a Test<'a>,
    pairing: &'a Pairing<'a>,
    /// The assertions that only the new side of the whole change has, and only the old.
    arrived: &'a BTreeSet<Vec<Token>>,
    departed: &'a BTreeSet<Vec<Token>>,
}

impl Edited<'_> {
    fn weakening(&self) -> Option<Finding> {
        let (old, new) = (self.old, self.new);
        let name = &new.name;
        if swallowed(new) > swallowed(old) {
            let at = new.assertions.iter().rfind(|each| each.is_swallowed)?.node;
            let message = format!("{} can no longer fail `{name}`", quote(at.text()));
            return Some(flag(Rule::AssertionSwallowed, at, message));
        }
        let only_in =
            |one: &'_ Test<'_>, other: &Test, among: &BTreeSet<Vec<Token>>| -> Vec<usize> {
                let mut others: Bag<_> =
                    other.assertions.iter().map(|each| &each.essence).collect();
                let is_own = |at: &usize| {
                    let essence = &one.assertions[*at].essence;
                    !others.take(&essence) && among.contains(essence)
                };
                (0..one.assertions.len()).filter(is_own).collect()
            };
        let mut added = only_in(new, old, self.arrived);
        let mut changed = None;
        for lost in only_in(old, new, self.departed).into_iter().map(|at| &old.assertions[at]) {
            let score = |at: &usize| likeness(&lost.essence, &new.assertions[*at].essence);
            let best =
                (0..added.len()).max_by(|a, b| score(&added[*a]).total_cmp(&score(&added[*b])));
            let was = quote(lost.node.text());
            let Some(now) = best.map(|best| &new.assertions[added.remove(best)]) else {
                if lost.strength == Strength::Vacuous || self.lives_on(lost) {
                    continue;
                }
                return Some(flag(
                    Rule::AssertionRemoved,
                    new.node,
                    format!("`{name}` no longer has {was}"),
                ));
            };
            let message = format!("in `{name}`, {was} became {}", quote(now.node.text()));
            if now.strength < lost.strength
                && (now.strength != Strength::Loose || !self.is_delegated(now))
            {
                return Some(flag(Rule::AssertionLoosened, now.node, message));
            }
            if now.strength <= lost.strength && !self.has_its_values(lost) && is_alike(lost, now) {
                changed = changed.or(Some(flag(Rule::ExpectationChanged, now.node, message)));
            }
        }
        changed
    }

    fn has_its_values(&self, lost: &Assertion) -> bool {
        literals(&lost.essence).all(|value| self.pairing.fresh.contains(value))
    }

    /// Whether its values have gone into a table, a wider assertion or a call to a helper.
    fn lives_on(&self, lost: &Assertion) -> bool {
        let is_checked =
            |test: &Test| test.assertions.iter().any(|each| self.arrived.contains(&each.essence));
        let has_successor = is_checked(self.new) || self.pairing.added().any(is_checked);
        let mut calls =
            self.new.body.into_iter().flat_map(Node::descendants).filter_map(Node::callee);
        let calls_a_helper = calls.any(|callee| {
            self.is_helper(callee)
                && !self.old.essence.contains(&Token::Word(last_segment(callee).into()))
        });
        self.has_its_values(lost)
            && (calls_a_helper || (has_successor && literals(&lost.essence).next().is_some()))
    }

    fn is_helper(&self, callee: &str) -> bool {
        let name = last_segment(callee);
        self.pairing.new.iter().any(|helper| helper.is_helper && helper.name == name)
            || pattern!(r"^_?(?i:check|verify|assert|expect|must|eq)").is_match(name)
    }

    /// Whether it is the project's own assertion, whose strength its name does not tell.
    fn is_delegated(&self, assertion: &Assertion) -> bool {
        assertion.node.callee().map(last_segment).is_some_and(|name| {
            let is_own =
                self.pairing.new.iter().any(|helper| helper.is_helper && helper.name == name);
            is_own || (name.starts_with("assert_") && name != "assert_ne")
        })
    }
}

/// Whether the two differ in nothing but their literals.
fn is_alike(one: &Assertion, other: &Assertion) -> bool {
    let shape = |assertion: &Assertion| -> Vec<Token> {
        assertion
            .essence
            .iter()
            .filter(|token| !token.is_literal() && !token.is("-"))
            .cloned()
            .collect()
    };
    shape(one) == shape(other)
}
