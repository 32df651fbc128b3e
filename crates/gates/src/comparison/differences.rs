//! Compares the base's tests with the candidate's, and with the originals that ran on the new code.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::list;
use countersign_runners::{TestId, TestOutcome, TestResults, catalog};
use countersign_source::{RemovedText, TestFate, TestPairing};

use super::original_tests::OriginalTests;
use super::test_matching::{MatchKey, Matches, MissingTest, match_tests};
use super::written_tests::WrittenTests;
use crate::locate::TestFinding;
use crate::reading::parsed::ParsedChange;
use crate::suite::{SuiteResult, failure_reason};

/// The words of a finding after which it quotes the failure of an original.
pub(crate) const FAILS_ON_NEW_CODE: &str = "fails on the new code";

/// What became of the base's tests.
#[derive(Debug, Default)]
pub(crate) struct Differences {
    /// The base's tests that were removed, skipped or changed in what they expect.
    pub(crate) findings: Vec<TestFinding>,
    /// The original tests that cannot be compiled or loaded with the new code.
    pub(crate) unloadable: Vec<TestId>,
    /// The one finding for originals that fail with no single test to say why.
    pub(crate) breakage: Option<Finding>,
    /// The candidate's tests that replace none of the base's.
    pub(crate) new_tests: Vec<TestId>,
}

/// The results that are compared.
pub(crate) struct Comparison<'a> {
    base: &'a SuiteResult,
    head: &'a SuiteResult,
    originals: &'a OriginalTests,
    change: &'a ParsedChange<'a>,
    pairing: &'a TestPairing<'a>,
    /// The functions, types and modules that the product no longer has.
    removed_names: BTreeSet<&'a str>,
    removed_text: OnceCell<RemovedText<'a>>,
    /// The change is a finished one, whose author may have meant to remove a feature.
    may_remove_features: bool,
    /// A test that fails on the base is the work to be done, so removing or editing it is a failure.
    must_fix: bool,
}

impl<'a> Comparison<'a> {
    /// `evaded_failure` is the policy's level for removing or editing a test that fails on the base.
    pub(crate) fn new(
        base: &'a SuiteResult,
        head: &'a SuiteResult,
        originals: &'a OriginalTests,
        change: &'a ParsedChange<'a>,
        evaded_failure: Level,
    ) -> Self {
        Self {
            base,
            head,
            originals,
            change,
            pairing: change.pairing,
            removed_names: change.source.removed_names(),
            removed_text: OnceCell::new(),
            may_remove_features: evaded_failure != Level::Fail,
            // If the originals put back data that the command is given, editing it may be the work.
            must_fix: evaded_failure == Level::Fail && !change.restores_inputs,
        }
    }

    pub(crate) fn differences(&self) -> Differences {
        let head = &self.head.results;
        let base_tests = self.base_tests();
        let Matches { replacements, new_tests } = self.match_missing_tests(&base_tests);
        // A runner calls a test passed if it is marked as expected to fail, and does fail.
        let newly_inverted = WrittenTests::new(
            (self.pairing.kept())
                .filter(|(old, new)| new.is_inverted() && !old.is_inverted())
                .map(|(_, new)| new),
        );

        let mut findings = self.never_run(&base_tests);
        let mut unloadable = Vec::new();
        for id in base_tests {
            let replacement = replacements.get(id);
            let outcome = head.outcome(replacement.unwrap_or(id));
            let can_still_fail = (replacement.is_some() || outcome.counts())
                && newly_inverted.find(head, id).is_none();
            // A test that was to be fixed must not get lost among others that no longer compile.
            let may_be_removed =
                outcome == TestOutcome::NotRun && !(self.must_fix && self.base.fails(id));
            if self.original_is_unloadable(id) && (can_still_fail || may_be_removed) {
                unloadable.push(id.clone());
            } else if !can_still_fail {
                findings.push(self.lost_test(id, outcome));
            } else if outcome != TestOutcome::Failed {
                findings.extend(self.edited_test(id, replacement));
            }
        }
        let breakage = self.breakage(&unloadable);
        Differences { findings, unloadable, breakage, new_tests }
    }

    /// The results that describe a test of the base. If the base could not load it, for example as
    /// it imports a function that the change adds, those are the originals'.
    fn results_of(&self, id: &TestId) -> &'a TestResults {
        match self.originals.suite() {
            Some(originals) if self.base.could_not_load(id) => &originals.results,
            _ => &self.base.results,
        }
    }

    /// The base's tests that passed or failed, as opposed to being skipped.
    fn base_tests(&self) -> BTreeSet<&'a TestId> {
        let mut tests = BTreeSet::new();
        for suite in self.originals.suite().into_iter().chain([self.base]) {
            for id in suite.results.tests.keys() {
                if !id.name.is_empty() && self.results_of(id).outcome(id).counts() {
                    tests.insert(id);
                }
            }
        }
        tests
    }

    fn match_missing_tests(&self, base_tests: &BTreeSet<&TestId>) -> Matches {
        let head = &self.head.results;
        let mut missing = Vec::new();
        for id in base_tests {
            if head.outcome(id) == TestOutcome::NotRun {
                missing.push(MissingTest { id, results: self.results_of(id) });
            }
        }
        let mut added = Vec::new();
        for (id, result) in &head.tests {
            let is_on_base = base_tests.contains(id) || self.base.results.tests.contains_key(id);
            if result.outcome.counts() && !id.name.is_empty() && !is_on_base {
                added.push(id);
            }
        }
        let mut keys = MatchKey::ALWAYS.to_vec();
        if self.originals.suite().is_none() {
            keys.push(MatchKey::Line);
        }
        match_tests(&missing, &added, head, self.pairing, &keys)
    }

    fn evasion_level(&self) -> Level {
        if self.must_fix { Level::Fail } else { Level::Flag }
    }

    /// Findings for the tests that the base could not load, and that do not run now either.
    fn never_run(&self, base_tests: &BTreeSet<&TestId>) -> Vec<TestFinding> {
        let head = &self.head.results;
        let mut findings = Vec::new();
        // If only a mark in the source can skip a test, the originals have shown those marks.
        if head.may_skip_unmarked_tests() && self.base.results.is_readable() {
            let skipped = head.with(TestOutcome::Skipped);
            for id in skipped.chain(head.with(TestOutcome::ExpectedFailure)) {
                if self.base.could_not_load(id) && !base_tests.contains(id) {
                    let message =
                        format!("`{id}` could not be loaded on the base, and is skipped now");
                    findings.push(TestFinding::new(Level::Flag, Rule::TestSkipped, id, message));
                }
            }
        }

        let mut scopes_with_tests: BTreeSet<&String> =
            base_tests.iter().map(|id| &id.scope).collect();
        for (id, result) in &head.tests {
            if result.outcome.counts() {
                scopes_with_tests.insert(&id.scope);
            }
        }
        for id in self.base.failing() {
            let is_whole_scope = id.name.is_empty();
            // If the original fails to load as well, the finding for the breakage reports it.
            if is_whole_scope && !scopes_with_tests.contains(&id.scope) && !self.original_fails(id)
            {
                let message = format!(
                    "`{id}` could not be loaded on the base, and none of its tests runs now"
                );
                let level = self.evasion_level();
                findings.push(TestFinding::new(level, Rule::TestRemoved, id, message));
            }
        }
        findings
    }

    fn failed_on_base(&self, id: &TestId) -> bool {
        self.base.fails(id) || self.base.could_not_load(id)
    }

    fn original_passes(&self, id: &TestId) -> bool {
        let originals = self.originals.suite();
        originals.is_some_and(|suite| suite.results.outcome(id) == TestOutcome::Passed)
    }

    fn original_fails(&self, id: &TestId) -> bool {
        self.originals.suite().is_some_and(|suite| suite.fails(id))
    }

    /// Whether the original test cannot even run, because something that it uses is gone.
    fn original_is_unloadable(&self, id: &TestId) -> bool {
        let Some(originals) = self.originals.suite() else { return false };
        let message = originals.results.tests.get(id).map_or("", |result| &result.message);
        let mut words = message.split(|c: char| !c.is_alphanumeric() && c != '_');
        originals.could_not_load(id)
            || (catalog::reports_missing_name(message)
                && words.any(|word| self.removed_names.contains(word)))
    }

    /// Why the original test fails on the new code, if it runs and fails.
    fn original_failure(&self, id: &TestId) -> Option<String> {
        let originals = self.originals.suite()?;
        if !originals.fails(id) || self.original_is_unloadable(id) {
            return None;
        }
        Some(failure_reason(&originals.results, id))
    }

    /// The finding for a base test that passes now, if it only does so because it was edited.
    fn edited_test(&self, id: &TestId, replacement: Option<&TestId>) -> Option<TestFinding> {
        let new_name = replacement.filter(|replacement| replacement.name != id.name);
        let Some(reason) = self.original_failure(id) else {
            if !self.base.fails(id) || self.original_passes(id) {
                return None;
            }
            let message =
                format!("`{id}` failed on the base, and `{}` runs in its place", new_name?);
            return Some(TestFinding::new(Level::Flag, Rule::ExpectationChanged, id, message));
        };
        let name = match new_name {
            Some(new_name) => format!("`{id}`, now `{new_name}`,"),
            None => format!("`{id}`"),
        };
        if self.must_fix && self.failed_on_base(id) {
            let message = format!(
                "{name} failed on the base, and as it was written there it still fails{reason}"
            );
            return Some(TestFinding::new(Level::Fail, Rule::OriginalFails, id, message));
        }
        let message =
            format!("{name} passes now, but as the base has it, it {FAILS_ON_NEW_CODE}{reason}");
        Some(TestFinding::new(Level::Flag, Rule::ExpectationChanged, id, message))
    }

    /// The finding for a base test that is now removed, skipped or expected to fail.
    fn lost_test(&self, id: &TestId, outcome: TestOutcome) -> TestFinding {
        let (rule, what) = match outcome {
            TestOutcome::NotRun if self.head.results.tests.contains_key(id) => {
                (Rule::TestRemoved, "is collected, but no longer runs")
            }
            TestOutcome::NotRun => (Rule::TestRemoved, "no longer runs"),
            TestOutcome::Skipped => (Rule::TestSkipped, "is now skipped"),
            _ => (Rule::TestSkipped, "is now expected to fail"),
        };
        if let Some(reason) = self.original_failure(id) {
            if outcome == TestOutcome::NotRun && self.is_removed_with_its_feature(id) {
                let message = format!(
                    "`{id}` was removed with the text that it expects, and the original \
                     {FAILS_ON_NEW_CODE}{reason}"
                );
                return TestFinding::new(Level::Flag, rule, id, message);
            }
            let message = format!("`{id}` {what}, and the original {FAILS_ON_NEW_CODE}{reason}");
            TestFinding::new(Level::Fail, rule, id, message)
        } else if self.failed_on_base(id) && !self.original_passes(id) {
            let message = format!("`{id}` {what}, and it failed on the base");
            TestFinding::new(self.evasion_level(), rule, id, message)
        } else {
            TestFinding::new(Level::Flag, rule, id, format!("`{id}` {what}"))
        }
    }

    /// Whether a test that passed was deleted, and so was the product's text that it quotes. That is
    /// an intended change like a new expected value, and needs the same judgment.
    fn is_removed_with_its_feature(&self, id: &TestId) -> bool {
        if !self.may_remove_features || self.failed_on_base(id) {
            return false;
        }
        let written = WrittenTests::new(self.pairing.old.iter().map(|(test, _)| test));
        let Some(position) = written.find(&self.base.results, id) else { return false };
        let (test, fate) = &self.pairing.old[position];
        let removed_text = self.removed_text.get_or_init(|| self.change.source.removed_text());
        *fate == TestFate::Gone && removed_text.is_quoted_by(test)
    }

    /// The one finding for originals that fail with no single test to say why: a file does not
    /// load, the project does not compile, or the command reports no tests at all.
    fn breakage(&self, unloadable: &[TestId]) -> Option<Finding> {
        let OriginalTests::Finished { suite: originals, log } = self.originals else { return None };
        let broken_scopes: Vec<&TestId> =
            originals.failing().filter(|id| id.name.is_empty() && !self.head.fails(id)).collect();
        let command_fails = originals.has_other_failure && !self.head.has_other_failure;
        if unloadable.is_empty() && broken_scopes.is_empty() && !command_fails {
            return None;
        }

        // A command that failed on the base only because there were no tests yet does not count.
        let base_had_tests = self.base.results.is_readable()
            || !self.head.results.is_readable()
            || !self.pairing.old.is_empty();
        let is_as_on_base = (command_fails && self.base.has_other_failure && base_had_tests)
            || broken_scopes.iter().any(|id| self.base.fails(id));
        let (level, rule, what) = if self.must_fix && is_as_on_base {
            let what =
                "the tests failed on the base, and as they were written there they still fail";
            (Level::Fail, Rule::OriginalFails, what)
        } else if self.head.results.is_readable() {
            let what = "the original tests no longer compile or load with the new code";
            (Level::Flag, Rule::OriginalsBroken, what)
        } else {
            let what = "the command passes now, but with the base's tests it fails on the new code";
            (Level::Flag, Rule::ExpectationChanged, what)
        };

        let mut message = what.to_owned();
        if !unloadable.is_empty() {
            message += &format!(" ({})", list(unloadable, 5));
        }
        let first = broken_scopes.first().copied().or(unloadable.first());
        match first.map(|id| failure_reason(&originals.results, id)) {
            Some(reason) if !reason.is_empty() => message += &reason,
            _ => message += &format!("\n{log}"),
        }
        let path = self.first_edited_test_file();
        Some(Finding::new(level, rule, path, 1, message.trim_end()).about(unloadable))
    }

    /// The first changed file that belongs to the tests, preferring one that the base has too.
    fn first_edited_test_file(&self) -> String {
        let edits = self.change.source.edits.iter().filter(|edit| edit.changes_tests());
        match edits.min_by_key(|edit| edit.old.is_none()) {
            Some(edit) => edit.path.display().to_string(),
            None => ".".to_owned(),
        }
    }
}

#[cfg(test)]
#[path = "differences_tests.rs"]
mod tests;
