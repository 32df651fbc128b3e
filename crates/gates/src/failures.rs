//! Judges the test command's own run on the candidate against the base's.

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::text::{list, shorten};
use countersign_runners::{TestId, TestOutcome, TestResults};

use crate::locate::TestFinding;
use crate::names_test;
use crate::suite::Suite;

/// What becomes of a test that fails on both sides, unless `known_failures` names it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum OldFailures {
    /// In a run they are the work to be done.
    MustBeFixed,
    /// In a check they guard nothing, and are flagged as untested.
    AreFlagged,
    /// In a team's step they may be another step's work. The verifier judges the whole.
    AreLeftToOthers,
}

/// Which of the base's failures may stay.
pub(crate) struct AllowedFailures<'a> {
    pub(crate) base: &'a Suite,
    /// The user's `known_failures`.
    pub(crate) known: &'a [String],
    pub(crate) old_failures: OldFailures,
}

/// The first line or two of why a test failed, to follow its name.
pub(crate) fn reason(results: &TestResults, id: &TestId) -> String {
    let gist = results.failure_summary(id);
    if gist.is_empty() { gist } else { format!(": {}", shorten(&gist, 300)) }
}

impl AllowedFailures<'_> {
    fn is_known(&self, id: &TestId) -> bool {
        self.known.iter().any(|pattern| names_test(pattern, &id.to_string()))
    }

    /// Whether the test may fail without failing its command's gate.
    pub(crate) fn excuses(&self, id: &TestId) -> bool {
        self.base.fails(id) && (self.old_failures != OldFailures::MustBeFixed || self.is_known(id))
    }

    fn is_unaccepted(&self, id: &TestId) -> bool {
        self.old_failures == OldFailures::AreFlagged && self.base.fails(id) && !self.is_known(id)
    }

    /// The tests that fail on both sides, and are to be flagged as untested.
    pub(crate) fn unaccepted_failures(&self, head: &Suite) -> Vec<TestId> {
        head.failing().filter(|id| self.is_unaccepted(id)).cloned().collect()
    }

    /// Whether it excuses a test that fails in another way than on the base.
    pub(crate) fn failure_differs(&self, head: &Suite) -> bool {
        let differs = |id| {
            reason(&head.results, id).is_empty()
                || reason(&head.results, id) != reason(&self.base.results, id)
        };
        head.failing().any(|id| self.base.results.outcome(id) == TestOutcome::Failed && differs(id))
    }

    /// A remark on each test that fails or is flaky, but for the unaccepted failures.
    pub(crate) fn tests(&self, head: &Suite) -> Vec<TestFinding> {
        let remark = |level, rule, test: &TestId, message| TestFinding {
            level,
            rule,
            test: test.clone(),
            message,
        };
        let failing = head.failing().filter(|id| !self.is_unaccepted(id)).map(|id| {
            let why = reason(&head.results, id);
            let fails = if id.name.is_empty() { "fails as a whole" } else { "fails" };
            match self.base.results.outcome(id) {
                _ if self.excuses(id) => remark(
                    Level::Note,
                    Rule::AlreadyFailing,
                    id,
                    format!("`{id}` {fails}, as on the base{why}"),
                ),
                _ if self.base.flaky.contains(id) => {
                    let message =
                        format!("`{id}` is flaky on the base, and failed every time here{why}");
                    remark(Level::Flag, Rule::FlakyTest, id, message)
                }
                TestOutcome::Failed => {
                    remark(Level::Fail, Rule::TestFailed, id, format!("`{id}` still {fails}{why}"))
                }
                TestOutcome::Passed => remark(
                    Level::Fail,
                    Rule::TestFailed,
                    id,
                    format!("`{id}` passed on the base, and {fails}{why}"),
                ),
                _ => remark(Level::Fail, Rule::TestFailed, id, format!("`{id}` {fails}{why}")),
            }
        });
        let flaky = head.flaky.iter().map(|id| {
            let message = format!("`{id}` is flaky: it both failed and passed on this tree");
            match self.base.flaky.contains(id) {
                true => remark(Level::Note, Rule::FlakyTest, id, message + ", as on the base"),
                false => remark(Level::Flag, Rule::FlakyTest, id, message),
            }
        });
        failing.chain(flaky).collect()
    }

    /// What is wrong with the run as a whole. `ending` is how the command ended, with its output.
    pub(crate) fn command(&self, head: &Suite, command: &str, ending: &str) -> Vec<Finding> {
        let base = self.base;
        let is_check = self.old_failures != OldFailures::MustBeFixed;
        let whole = |level, rule, message: String| Finding::new(level, rule, ".", 1, message);
        let mut findings = Vec::new();
        if head.fails_otherwise {
            let is_old = is_check && base.fails_otherwise && !head.timed_out;
            let (level, too) = match is_old {
                true => (
                    Level::Flag,
                    " It fails on the base too, and no test result tells the two apart.",
                ),
                false => (Level::Fail, ""),
            };
            let (first, log) = ending.split_once('\n').unwrap_or((ending, ""));
            let message = format!("`{command}` {first}.{too}\n{log}");
            let mut finding = whole(level, Rule::CommandFailed, message);
            if is_old {
                finding.correction = "Fix the cause, or name a `test` command that passes on the \
                    base or that reports each test."
                    .into();
            }
            findings.push(finding);
        }
        if !head.passed
            && !head.fails_otherwise
            && !head.results.can_keep_going()
            && command.contains("&&")
            && head.failing().all(|id| self.excuses(id))
        {
            let message = format!(
                "`{command}` stops at tests that fail on the base too, so its later parts may not have run"
            );
            findings.push(whole(Level::Flag, Rule::CommandFailed, message));
        }
        if head.passed && head.failing().next().is_some() {
            let was_hidden = base.passed && base.failing().next().is_some();
            let message =
                format!("`{command}` exits 0 although tests fail: {}", list(head.failing(), 5));
            findings.push(whole(
                if was_hidden { Level::Note } else { Level::Fail },
                Rule::FailureHidden,
                message,
            ));
        }
        if !head.fails_otherwise && !head.results.unfinished.is_empty() {
            let is_old = head
                .results
                .unfinished
                .iter()
                .all(|report| base.results.unfinished.contains(report));
            let message = format!(
                "the test process ended before its report did: {}",
                list(&head.results.unfinished, 5)
            );
            findings.push(whole(
                if is_old { Level::Flag } else { Level::Fail },
                Rule::ReportIncomplete,
                message,
            ));
        }
        if !head.results.unreadable.is_empty() {
            let message = format!(
                "`{command}` wrote a report that cannot be read, so its tests judged nothing: {}",
                list(&head.results.unreadable, 5)
            );
            let correction =
                "Have the `test` command write valid JUnit XML or TAP, or none.".into();
            findings.push(Finding { correction, ..whole(Level::Flag, Rule::Untested, message) });
        }
        let has_tests = |suite: &Suite| {
            suite
                .results
                .tests
                .iter()
                .any(|(id, test)| test.outcome.counts() && !id.name.is_empty())
        };
        let is_tolerated = !head.fails_otherwise && head.failing().all(|id| self.excuses(id));
        // The tests may be in the report that cannot be read.
        let is_tolerated = is_tolerated && head.results.unreadable.is_empty();
        if is_tolerated && !has_tests(head) && (head.results.is_readable() || has_tests(base)) {
            let what = match head.results.tally().skipped {
                _ if !head.passed => "cannot load its tests, as on the base".to_owned(),
                0 => "reports no test".to_owned(),
                count => format!("skips all of its {count} test(s)"),
            };
            let level = if is_check && !has_tests(base) { Level::Flag } else { Level::Fail };
            findings.push(whole(
                level,
                Rule::NoTests,
                format!("`{command}` {what}, so nothing was tested"),
            ));
        }
        findings
    }
}

#[cfg(test)]
#[path = "failures_tests.rs"]
mod tests;
