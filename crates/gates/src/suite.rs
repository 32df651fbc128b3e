//! The result of the test command on one tree.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use countersign_core::contract::Baseline;
use countersign_core::text::shorten;
use countersign_core::{BlobStore, Code, Digest, Error, Result};
use countersign_runners::{TestId, TestOutcome, TestResults};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::executor::TestRun;
use crate::pattern::regex;

/// A word that runners and scripts print for a test that they leave out.
pub(crate) static SKIP_WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i-u)skip|pending"));
static COUNT_OF_NO_SKIPS: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i-u)\b0 (skip|pending)|(skip[a-z]*|pending)[ :=]{1,2}0\b"));

/// How the tests do on one tree. It starts as one run of the test command, and the functions of
/// [`retries`](crate::retries) add what further runs show. The base's is stored with the run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SuiteResult {
    #[serde(rename = "passed")]
    pub(crate) exited_zero: bool,
    pub(crate) timed_out: bool,
    /// The command fails, and its failed tests do not account for that. It may have crashed, or
    /// failed to compile, or gone on to a linter that fails.
    #[serde(rename = "fails_otherwise")]
    pub(crate) has_other_failure: bool,
    pub(crate) results: TestResults,
    /// The tests that both failed and passed on this tree.
    pub(crate) flaky: BTreeSet<TestId>,
    pub(crate) millis: u64,
    /// The output says that something was skipped. It is not stored, as only a candidate's is used.
    #[serde(skip)]
    pub(crate) mentions_skips: bool,
}

impl SuiteResult {
    pub(crate) fn of(run: &TestRun) -> Self {
        let exited_zero = run.output.succeeded();
        let timed_out = run.output.timed_out();
        Self {
            exited_zero,
            timed_out,
            has_other_failure: timed_out || (!exited_zero && !run.results.has_failures()),
            results: run.results.clone(),
            flaky: BTreeSet::new(),
            millis: run.output.elapsed.as_millis() as u64,
            mentions_skips: mentions_skips(&run.output.text()),
        }
    }

    /// The result of a run whose runners were asked to keep going. Those that can do so exit 0
    /// despite failed tests, so any other exit code has another cause.
    pub(crate) fn of_run_past_failures(run: &TestRun) -> Self {
        let mut suite = Self::of(run);
        if !suite.exited_zero && suite.results.can_keep_going() {
            suite.has_other_failure = true;
        }
        suite
    }

    /// Stores this as the base's result.
    pub(crate) fn store(&self, blobs: &dyn BlobStore) -> Result<Digest> {
        blobs.put("the base's test results", serde_json::json!(self).to_string().as_bytes())
    }

    /// Loads the base's result. It is empty if the test command could not run on the base.
    pub(crate) fn of_base(baseline: &Baseline, blobs: &dyn BlobStore) -> Result<Self> {
        let Some(digest) = &baseline.results else { return Ok(Self::default()) };
        serde_json::from_slice(&blobs.get(digest)?).map_err(|error| {
            let message = format!("the base's test results cannot be read: {error}");
            Error::new(Code::Tampered, message, "Start again.")
        })
    }

    /// The tests that fail every time.
    pub(crate) fn failing(&self) -> impl Iterator<Item = &TestId> {
        self.results.with(TestOutcome::Failed).filter(|id| !self.flaky.contains(id))
    }

    /// Whether the test fails every time.
    pub(crate) fn fails(&self, id: &TestId) -> bool {
        self.results.outcome(id) == TestOutcome::Failed && !self.flaky.contains(id)
    }

    /// Whether the test did not run because its file or package, or the whole project, could not
    /// be loaded.
    pub(crate) fn could_not_load(&self, id: &TestId) -> bool {
        let whole_scope = TestId::new(&id.scope, "");
        self.results.outcome(id) == TestOutcome::NotRun
            && (self.has_other_failure || self.results.outcome(&whole_scope) == TestOutcome::Failed)
    }
}

/// Why a test failed, in a line that starts with a colon so that it can follow the test's name. It
/// is empty if the runner gave no reason.
pub(crate) fn failure_reason(results: &TestResults, id: &TestId) -> String {
    let summary = results.failure_summary(id);
    if summary.is_empty() { summary } else { format!(": {}", shorten(&summary, 300)) }
}

fn mentions_skips(output: &str) -> bool {
    SKIP_WORD.is_match(&COUNT_OF_NO_SKIPS.replace_all(output, ""))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_support::{MemoryBlobs, suite, test_id, test_run};

    #[test]
    fn a_count_of_no_skips_is_no_skip() {
        for output in ["1 passing\n2 pending", "SKIP: no database", "Tests: 3, Skipped: 10"] {
            assert!(mentions_skips(output), "{output}");
        }
        for output in ["3 passing", "5 runs, 0 failures, 0 skips", "Tests run: 3, Skipped: 0"] {
            assert!(!mentions_skips(output), "{output}");
        }
    }

    #[test]
    fn a_failure_that_no_test_explains_is_noticed() {
        for (run, ordinary, past_failures) in [
            ("pytest exit-0 a=ok", false, false),
            ("pytest a=ok", true, true),
            ("pytest a=fail", false, true),
            ("tap a=fail", false, false),
            ("tap timeout a=fail", true, true),
        ] {
            assert_eq!(SuiteResult::of(&test_run(run)).has_other_failure, ordinary, "{run}");
            let suite = SuiteResult::of_run_past_failures(&test_run(run));
            assert_eq!(suite.has_other_failure, past_failures, "{run}");
        }
    }

    #[test]
    fn a_test_could_not_load_only_if_something_larger_failed() {
        for (result, expected) in
            [("crash", true), ("=fail", true), ("exit-0 b=ok", false), ("crash a=ok", false)]
        {
            assert_eq!(suite(result).could_not_load(&test_id("a")), expected, "{result}");
        }
    }

    #[test]
    fn a_stored_result_keeps_its_field_names_and_a_damaged_one_is_refused() {
        let blobs = MemoryBlobs::default();
        let load = |digest| {
            SuiteResult::of_base(&Baseline { results: Some(digest), ..Baseline::default() }, &blobs)
        };
        let result = suite("pytest crash a=flaky");
        let digest = result.store(&blobs).unwrap();
        let stored: serde_json::Value =
            serde_json::from_slice(&blobs.get(&digest).unwrap()).unwrap();
        assert_eq!([&stored["passed"], &stored["fails_otherwise"]], [false, true]);
        assert_eq!(load(digest).unwrap(), result);
        assert_eq!(load(blobs.put("", b"{").unwrap()).unwrap_err().code, Code::Tampered);
    }
}
