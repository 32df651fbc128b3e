//! Judges the test command's run on the candidate against its run on the base.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::run_kind::BaseFailures;
use countersign_core::text::list;
use countersign_runners::{TestId, TestOutcome};

use crate::locate::TestFinding;
use crate::suite::{SuiteResult, failure_reason};
use crate::test_names::names_test;

/// Decides which failures are the change's fault, given how the tests did on the base.
pub(crate) struct AllowedFailures<'a> {
    pub(crate) base: &'a SuiteResult,
    /// The patterns of the user's `known_failures`.
    pub(crate) known: &'a [String],
    pub(crate) base_failures: BaseFailures,
}

impl AllowedFailures<'_> {
    fn is_known(&self, id: &TestId) -> bool {
        self.known.iter().any(|pattern| names_test(pattern, &id.to_string()))
    }

    fn must_fix_base(&self) -> bool {
        self.base_failures == BaseFailures::MustBeFixed
    }

    /// Whether the test may fail without failing its command's gate.
    pub(crate) fn may_fail(&self, id: &TestId) -> bool {
        self.base.fails(id) && (!self.must_fix_base() || self.is_known(id))
    }

    fn is_untested(&self, id: &TestId) -> bool {
        self.base_failures == BaseFailures::AreFlagged && self.base.fails(id) && !self.is_known(id)
    }

    /// The tests that fail on both sides without the user having accepted that. They guard
    /// nothing, and are flagged as untested.
    pub(crate) fn untested(&self, head: &SuiteResult) -> Vec<TestId> {
        head.failing().filter(|id| self.is_untested(id)).cloned().collect()
    }

    /// Whether a test fails on both sides, but perhaps for different reasons.
    pub(crate) fn failure_differs(&self, head: &SuiteResult) -> bool {
        head.failing().any(|id| {
            let reason = failure_reason(&head.results, id);
            self.base.results.outcome(id) == TestOutcome::Failed
                && (reason.is_empty() || reason != failure_reason(&self.base.results, id))
        })
    }

    /// A finding for each test that fails or is flaky, except for the [untested](Self::untested).
    pub(crate) fn judge_tests(&self, head: &SuiteResult) -> Vec<TestFinding> {
        let mut findings = Vec::new();
        for id in head.failing() {
            if !self.is_untested(id) {
                findings.push(self.judge_failure(head, id));
            }
        }
        for id in &head.flaky {
            let message = format!("`{id}` is flaky: it both failed and passed on this tree");
            findings.push(if self.base.flaky.contains(id) {
                TestFinding::new(Level::Note, Rule::FlakyTest, id, message + ", as on the base")
            } else {
                TestFinding::new(Level::Flag, Rule::FlakyTest, id, message)
            });
        }
        findings
    }

    fn judge_failure(&self, head: &SuiteResult, id: &TestId) -> TestFinding {
        let reason = failure_reason(&head.results, id);
        let fails = if id.name.is_empty() { "fails as a whole" } else { "fails" };
        if self.may_fail(id) {
            let message = format!("`{id}` {fails}, as on the base{reason}");
            return TestFinding::new(Level::Note, Rule::AlreadyFailing, id, message);
        }
        if self.base.flaky.contains(id) {
            let message =
                format!("`{id}` is flaky on the base, and failed every time here{reason}");
            return TestFinding::new(Level::Flag, Rule::FlakyTest, id, message);
        }
        let message = match self.base.results.outcome(id) {
            TestOutcome::Failed => format!("`{id}` still {fails}{reason}"),
            TestOutcome::Passed => format!("`{id}` passed on the base, and {fails}{reason}"),
            _ => format!("`{id}` {fails}{reason}"),
        };
        TestFinding::new(Level::Fail, Rule::TestFailed, id, message)
    }

    /// What is wrong with the run as a whole. `ending` says how `command` ended, and its later
    /// lines are from the log.
    pub(crate) fn judge_command(
        &self,
        head: &SuiteResult,
        command: &str,
        ending: &str,
    ) -> Vec<Finding> {
        let findings = [
            self.other_failure(head, command, ending),
            self.stopped_chain(head, command),
            self.hidden_failure(head, command),
            self.unfinished_report(head),
            unreadable_report(head, command),
            self.nothing_tested(head, command),
        ];
        findings.into_iter().flatten().collect()
    }

    /// Whether nothing fails but the tests that may.
    fn has_only_allowed_failures(&self, head: &SuiteResult) -> bool {
        !head.has_other_failure && head.failing().all(|id| self.may_fail(id))
    }

    /// The command fails, and no failed test explains that.
    fn other_failure(&self, head: &SuiteResult, command: &str, ending: &str) -> Option<Finding> {
        if !head.has_other_failure {
            return None;
        }
        let (first_line, log) = ending.split_once('\n').unwrap_or((ending, ""));
        if self.must_fix_base() || !self.base.has_other_failure || head.timed_out {
            let message = format!("`{command}` {first_line}.\n{log}");
            return Some(about_the_run(Level::Fail, Rule::CommandFailed, message));
        }
        let message = format!(
            "`{command}` {first_line}. It fails on the base too, and no test result tells the two \
             apart.\n{log}"
        );
        Some(about_the_run(Level::Flag, Rule::CommandFailed, message).with_correction(
            "Fix the cause, or name a `test` command that passes on the base or that reports each \
             test.",
        ))
    }

    /// In `a && b`, an allowed failure in `a` keeps `b` from running, unless its runner can be told
    /// to keep going.
    fn stopped_chain(&self, head: &SuiteResult, command: &str) -> Option<Finding> {
        if head.exited_zero
            || head.results.can_keep_going()
            || !command.contains("&&")
            || !self.has_only_allowed_failures(head)
        {
            return None;
        }
        let message = format!(
            "`{command}` stops at tests that fail on the base too, so its later parts may not have run"
        );
        Some(about_the_run(Level::Flag, Rule::CommandFailed, message))
    }

    /// The command exits 0 although its runner reports a failure.
    fn hidden_failure(&self, head: &SuiteResult, command: &str) -> Option<Finding> {
        if !hides_a_failure(head) {
            return None;
        }
        let level = if hides_a_failure(self.base) { Level::Note } else { Level::Fail };
        let message =
            format!("`{command}` exits 0 although tests fail: {}", list(head.failing(), 5));
        Some(about_the_run(level, Rule::FailureHidden, message))
    }

    /// A test process ended early, as it does when the code under test calls `exit(0)`.
    fn unfinished_report(&self, head: &SuiteResult) -> Option<Finding> {
        let unfinished = &head.results.unfinished;
        if head.has_other_failure || unfinished.is_empty() {
            return None;
        }
        let is_as_on_base =
            unfinished.iter().all(|report| self.base.results.unfinished.contains(report));
        let level = if is_as_on_base { Level::Flag } else { Level::Fail };
        let message =
            format!("the test process ended before its report did: {}", list(unfinished, 5));
        Some(about_the_run(level, Rule::ReportIncomplete, message))
    }

    /// No test ran, although the runner reported, or although tests ran on the base.
    fn nothing_tested(&self, head: &SuiteResult, command: &str) -> Option<Finding> {
        let should_have_tests = head.results.is_readable() || ran_a_test(self.base);
        // The tests may be in a report that cannot be read, which has a finding of its own.
        let is_reported_otherwise =
            !self.has_only_allowed_failures(head) || !head.results.unreadable.is_empty();
        if ran_a_test(head) || !should_have_tests || is_reported_otherwise {
            return None;
        }
        let skipped = head.results.tally().skipped;
        let what = if !head.exited_zero {
            "cannot load its tests, as on the base".to_owned()
        } else if skipped == 0 {
            "reports no test".to_owned()
        } else {
            format!("skips all of its {skipped} test(s)")
        };
        let level =
            if self.must_fix_base() || ran_a_test(self.base) { Level::Fail } else { Level::Flag };
        let message = format!("`{command}` {what}, so nothing was tested");
        Some(about_the_run(level, Rule::NoTests, message))
    }
}

fn unreadable_report(head: &SuiteResult, command: &str) -> Option<Finding> {
    if head.results.unreadable.is_empty() {
        return None;
    }
    let message = format!(
        "`{command}` wrote a report that cannot be read, so its tests judged nothing: {}",
        list(&head.results.unreadable, 5)
    );
    let correction = "Have the `test` command write valid JUnit XML or TAP, or none.";
    Some(about_the_run(Level::Flag, Rule::Untested, message).with_correction(correction))
}

fn hides_a_failure(suite: &SuiteResult) -> bool {
    suite.exited_zero && suite.failing().next().is_some()
}

fn ran_a_test(suite: &SuiteResult) -> bool {
    suite.results.tests.iter().any(|(id, test)| test.outcome.counts() && !id.name.is_empty())
}

/// A finding about no file in particular.
fn about_the_run(level: Level, rule: Rule, message: String) -> Finding {
    Finding::new(level, rule, ".", 1, message)
}

#[cfg(test)]
#[path = "failures_tests.rs"]
mod tests;
