//! Runs the supervisor's acceptance tests on one tree: on the base when they are written, and then on
//! each candidate.
//!
//! They run in a fresh copy and are in no git tree, so that a worker can find nothing of them.

use std::collections::BTreeSet;
use std::path::Path;

use countersign_core::acceptance_tests::{AcceptanceFile, WrittenFile};
use countersign_core::contract::Baseline;
use countersign_core::text::excerpt;
use countersign_core::{BlobStore, Result};
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};
use countersign_source::{
    FileRole, LanguageFamily, SourceFile, SourceTest, language_family, parse_source,
};

use crate::candidate::Revision;
use crate::comparison::written_tests::WrittenTests;
use crate::executor::sandboxed::SandboxExecutor;
use crate::executor::{CopyKind, TestExecutor, TestRun, none_if_cannot_start};
use crate::proof_time::ProofTime;
use crate::suite::{SuiteResult, failure_reason};

/// How one acceptance test did, or a whole file if that shows no single tests.
pub(crate) struct TriedTest<'a> {
    pub(crate) name: String,
    pub(crate) file: &'a WrittenFile,
    pub(crate) outcome: TestOutcome,
    /// Why it failed, after a colon, and then its source if that was found.
    pub(crate) failure: String,
}

impl<'a> TriedTest<'a> {
    pub(crate) fn not_run(name: String, file: &'a WrittenFile) -> Self {
        Self { name, file, outcome: TestOutcome::NotRun, failure: String::new() }
    }

    pub(crate) fn is_whole_file(&self) -> bool {
        self.file.path.as_os_str() == self.name.as_str()
    }
}

/// What is needed to run acceptance tests on one tree.
pub(crate) struct AcceptanceRun<'a> {
    pub(crate) executor: &'a dyn TestExecutor,
    pub(crate) proof_time: &'a ProofTime,
    pub(crate) revision: Revision<'a>,
    /// How the tree's own tests do, without the acceptance tests.
    pub(crate) without: &'a SuiteResult,
}

impl AcceptanceRun<'_> {
    /// Returns a result for each test and at least one for each file, or `None` if nothing could run.
    pub(crate) fn run<'f>(
        &self,
        files: &'f [WrittenFile],
        purpose: &str,
    ) -> Result<Option<Vec<TriedTest<'f>>>> {
        let Some(tried) = self.run_together(files, purpose)? else { return Ok(None) };
        let whole_failures =
            tried.iter().filter(|test| test.is_whole_file() && test.outcome == TestOutcome::Failed);
        if whole_failures.count() < 2 {
            return Ok(Some(tried));
        }
        // One file that does not compile can keep the others from running.
        let mut tried = Vec::new();
        for file in files.chunks(1) {
            let Some(own) = self.run_together(file, purpose)? else { return Ok(None) };
            tried.extend(own);
        }
        Ok(Some(tried))
    }

    fn run_together<'f>(
        &self,
        files: &'f [WrittenFile],
        purpose: &str,
    ) -> Result<Option<Vec<TriedTest<'f>>>> {
        let run = self.proof_time.spend(self.selection(files), |request| {
            // The setup command has the network, so the files are added only after it has run.
            let Some(copy) = self.executor.prepare(CopyKind::Fresh, self.revision)? else {
                return Ok(None);
            };
            for file in files {
                copy.write_file(&file.path, file.content.as_bytes())?;
            }
            none_if_cannot_start(copy.run_tests(request, purpose))
        })?;
        Ok(run.map(|run| self.read_results(files, &run)))
    }

    /// Only the acceptance tests, if the runners know tests by their files. Otherwise all tests.
    fn selection(&self, files: &[WrittenFile]) -> RunRequest {
        let results = &self.without.results;
        let is_known_by_file = |file: &WrittenFile| {
            let family = language_family(&file.path);
            matches!(family, Some(LanguageFamily::Python | LanguageFamily::JavaScript))
                && results.tests.keys().any(|id| language_family(id.scope.as_ref()) == family)
        };
        if !results.can_select() || !files.iter().all(is_known_by_file) {
            return RunRequest::keep_going();
        }
        let only = files.iter().map(|file| TestId::new(file.path.to_string_lossy(), "")).collect();
        RunRequest { only: Some(only), skips_linters: true, ..RunRequest::keep_going() }
    }

    fn read_results<'f>(&self, files: &'f [WrittenFile], run: &TestRun) -> Vec<TriedTest<'f>> {
        let suite = SuiteResult::of_run_past_failures(run);
        let results = &suite.results;
        let mut tried = Vec::new();
        let mut taken = BTreeSet::new();
        for file in files {
            let source = parse_source(&file.path, file.content.as_bytes());
            let written: Vec<SourceTest> = source.iter().flat_map(SourceFile::tests).collect();
            let index = WrittenTests::new(&written);
            let count_before = tried.len();
            let mut unreported = BTreeSet::from_iter(0..written.len());
            for (id, result) in &results.tests {
                let position = index.find(results, id);
                let is_new = !self.without.results.tests.contains_key(id);
                let is_named_after_file = id.name.contains(&*file.path.to_string_lossy());
                let is_own = is_in_file(results, id, &file.path)
                    || (is_new && (position.is_some() || is_named_after_file || files.len() == 1));
                if id.name.is_empty() || !is_own || !taken.insert(id) {
                    continue;
                }
                let mut failure = failure_reason(results, id);
                if let Some(position) = position {
                    unreported.remove(&position);
                    failure += &format!("\n{}", excerpt(written[position].text(), 1200));
                }
                tried.push(TriedTest {
                    name: id.to_string(),
                    file,
                    outcome: result.outcome,
                    failure,
                });
            }
            if tried.len() == count_before {
                tried.push(self.whole_file(file, &suite, run));
            } else if tried.len() - count_before < written.len() {
                // A crash, or the project's settings, have kept some of the file's tests from running.
                for position in unreported {
                    tried.push(TriedTest::not_run(written[position].name.clone(), file));
                }
            }
        }
        tried
    }

    /// The result for a file of which no single test is reported.
    fn whole_file<'f>(
        &self,
        file: &'f WrittenFile,
        suite: &SuiteResult,
        run: &TestRun,
    ) -> TriedTest<'f> {
        let unloadable = suite.failing().find(|id| id.name.is_empty() && !self.without.fails(id));
        let (outcome, failure) = if let Some(id) = unloadable {
            (TestOutcome::Failed, failure_reason(&suite.results, id))
        } else if suite.has_other_failure && !self.without.has_other_failure {
            (TestOutcome::Failed, format!(":\n{}", excerpt(&run.output.text(), 1200)))
        } else {
            (TestOutcome::NotRun, String::new())
        };
        TriedTest { name: file.path.display().to_string(), file, outcome, failure }
    }
}

fn is_in_file(results: &TestResults, id: &TestId, path: &Path) -> bool {
    Path::new(&id.scope) == path || results.tests[id].file.as_deref() == Some(path)
}

/// Tries the `written` files on the base, and stores them. A file of which the test command runs
/// nothing is left out, and `warn` is told.
pub fn try_acceptance_tests(
    executor: &SandboxExecutor,
    baseline: &Baseline,
    written: &[WrittenFile],
    blobs: &dyn BlobStore,
    warn: &dyn Fn(String),
) -> Result<Vec<AcceptanceFile>> {
    let without = &SuiteResult::of_base(baseline, blobs)?;
    let proof_time = &ProofTime::new(executor.launcher.settings, baseline);
    let on_base =
        AcceptanceRun { executor, proof_time, revision: Revision::of_base(executor.base), without };
    let tried = on_base.run(written, "with the acceptance tests on the base");
    executor.remove_fresh_copy()?;
    let tried = tried?;

    let mut files = Vec::new();
    for file in written {
        let own = Vec::from_iter(tried.iter().flatten().filter(|test| test.file == file));
        // If the base's own tests do not even compile, that says nothing about the file.
        let could_have_run = tried.is_some() && !without.has_other_failure;
        if could_have_run && !own.iter().any(|test| test.outcome.counts()) {
            let path = file.path.display();
            warn(format!(
                "The test command runs nothing of the acceptance tests in {path}, so they are dropped."
            ));
            continue;
        }
        let failing = own.iter().filter(|test| test.outcome == TestOutcome::Failed);
        files.push(AcceptanceFile {
            path: file.path.clone(),
            sha256: blobs.put("the acceptance tests", file.content.as_bytes())?,
            failing_on_base: failing.map(|test| test.name.clone()).collect(),
        });
    }
    Ok(files)
}

/// Whether a file at `path` would be test code, and neither a runner's settings nor the product's.
pub fn is_test_file(path: &Path) -> bool {
    FileRole::of(path) == FileRole::Test
}
