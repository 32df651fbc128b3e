//! The `held_out` check: runs the tests that the worker has never seen.
//!
//! Nothing of those tests but their names may reach a finding, since findings go back to the
//! worker. They run in a fresh copy, so that the candidate's code keeps nothing that it has read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use countersign_core::Result;
use countersign_core::finding::{CheckId, Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::text::list;
use countersign_runners::{RunRequest, TestId, TestOutcome};
use countersign_source::{
    FileRole, SourceFile, SourceTest, is_parsed, language_facts, language_family, parse_source,
};

use super::check::{Check, CheckInput, CheckOutcome, Evidence, Requirement, Skip};
use crate::candidate::Candidate;
use crate::comparison::written_tests::WrittenTests;
use crate::executor::{CopyKind, TestCopy, TestExecutor, none_if_cannot_start};
use crate::retries::detect_flaky;
use crate::suite::SuiteResult;

/// What the gate report calls the subject of this check.
const SUBJECT: &str = "held-out tests";
/// A file with this text fails in every language: a shell exits, and no other can parse it.
const BROKEN_FILE: &[u8] = b"exit 1\n)]} not a program\n";
/// At most this many files are broken one at a time, to see whether the command starts each.
const MAX_FILES_TRIED: usize = 20;
/// A file with one of these in its path need not be started by the command.
const HELPER_WORDS: [&str; 5] = ["helper", "util", "common", "support", "fixture"];

pub(super) struct HeldOutCheck;

impl Check for HeldOutCheck {
    fn id(&self) -> CheckId {
        CheckId::new("held_out")
    }

    fn requirement(&self, candidate: &Candidate) -> Requirement {
        if candidate.held_out.is_empty() {
            Requirement::SomeChanges
        } else {
            Requirement::Requested
        }
    }

    fn run(&self, input: &CheckInput, executor: &dyn TestExecutor) -> Result<CheckOutcome> {
        let context = input.context;
        let files = context.candidate.held_out;
        if files.is_empty() {
            return Ok(CheckOutcome::NotApplicable);
        }
        let request = RunRequest::keep_going();
        let Some(copy) = prepare_copy(input, executor, &[])? else { return Ok(not_started()) };
        let Some(run) = none_if_cannot_start(copy.run_tests(&request, "with the held-out tests"))?
        else {
            return Ok(not_started());
        };
        let log = context.blobs.put("the output of the held-out tests", &run.output.log)?;
        let mut suite = SuiteResult::of_run_past_failures(&run);
        detect_flaky(&*copy, &mut suite, &request, |id| !failed_before(input, id))?;

        let mut sources = Vec::new();
        for (path, digest) in files {
            sources.extend(parse_source(path, &context.blobs.get(digest)?));
        }
        let written: Vec<SourceTest> = sources.iter().flat_map(SourceFile::tests).collect();
        let index = WrittenTests::new(&written);
        let held_out = HeldOutRun { input, executor, suite, written: &written, index };

        let (findings, skip) = held_out.judge()?;
        let text = format!(
            "the command ran with {} held-out file(s), and {} of their tests passed",
            files.len(),
            held_out.tests(TestOutcome::Passed).len()
        );
        let observation = Observation { blob: Some(log), ..Observation::pass(SUBJECT, text) };
        let evidence = Evidence { observation: Some(observation), ..Evidence::of(findings) };
        Ok(CheckOutcome::new(evidence, skip))
    }
}

/// Makes a fresh copy of the candidate with the held-out files, of which those in `broken` fail.
fn prepare_copy<'a>(
    input: &CheckInput,
    executor: &'a dyn TestExecutor,
    broken: &[&PathBuf],
) -> Result<Option<Box<dyn TestCopy + 'a>>> {
    let candidate = input.context.candidate;
    // The setup command has the network, so the files are added only after it has run.
    let Some(copy) = executor.prepare(CopyKind::Fresh, candidate.revision)? else {
        return Ok(None);
    };
    for (path, digest) in candidate.held_out {
        if broken.contains(&path) {
            copy.write_file(path, BROKEN_FILE)?;
        } else {
            copy.write_file(path, &input.context.blobs.get(digest)?)?;
        }
    }
    Ok(Some(copy))
}

fn not_started() -> CheckOutcome {
    let failure = finding(Level::Fail, "the held-out tests cannot be set up or started");
    let observation = Some(Observation::pass(SUBJECT, "they did not start"));
    let evidence = Evidence { observation, ..Evidence::of(vec![failure]) };
    CheckOutcome::new(evidence, Some(Skip::listed("they cannot be set up or started")))
}

fn finding(level: Level, message: impl Into<String>) -> Finding {
    Finding::new(level, Rule::HeldOutFailed, ".", 1, message)
}

/// Whether the test also fails without the held-out files, where its own gate has judged it.
fn failed_before(input: &CheckInput, id: &TestId) -> bool {
    input.head.results.outcome(id) == TestOutcome::Failed
}

/// A finished run of the test command with the held-out files.
struct HeldOutRun<'a> {
    input: &'a CheckInput<'a>,
    executor: &'a dyn TestExecutor,
    suite: SuiteResult,
    /// The tests that are written in the held-out files, as far as those can be parsed.
    written: &'a [SourceTest<'a>],
    index: WrittenTests<'a>,
}

impl HeldOutRun<'_> {
    /// Returns the findings, and a skip if some of the held-out tests did not run.
    fn judge(&self) -> Result<(Vec<Finding>, Option<Skip>)> {
        let mut findings = Vec::new();
        let new_failures = self.suite.failing().filter(|id| !failed_before(self.input, id));
        let failing: BTreeSet<TestId> = new_failures.map(|id| self.safe_name(id)).collect();
        for id in &failing {
            let message = format!("the held-out test `{id}` fails");
            findings.push(finding(Level::Fail, message).about([id]));
        }
        for id in self.suite.flaky.difference(&self.input.head.flaky) {
            let message = format!("the held-out test `{}` is flaky", self.safe_name(id));
            findings.push(Finding::new(Level::Flag, Rule::FlakyTest, ".", 1, message));
        }
        if !failing.is_empty() {
            return Ok((findings, None));
        }

        if self.fails_or_stops_early() {
            let message = "with the held-out tests, the command fails or stops early";
            findings.push(finding(Level::Fail, message));
            return Ok((findings, None));
        }
        if !self.ran_any()? {
            let failure = finding(Level::Fail, "the test command ran none of the held-out tests");
            findings.push(failure.with_correction(
                "Restore whatever selects the tests. If you have not changed that, answer `blocked`.",
            ));
            return Ok((findings, Some(Skip::listed("the test command ran none of them"))));
        }
        let mut left_out = self.tests_left_out();
        left_out.extend(self.files_never_started()?);
        if left_out.is_empty() {
            return Ok((findings, None));
        }
        let message =
            format!("these held-out tests were skipped or left out: {}", list(&left_out, 10));
        findings.push(finding(Level::Flag, message));
        Ok((findings, Some(Skip::listed("some were skipped or left out"))))
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.input.context.candidate.held_out.keys()
    }

    /// The reported tests with `outcome` that come from the held-out files. Such a file may replace
    /// one of the project's, so a test can be held out although the candidate reports it too.
    fn tests(&self, outcome: TestOutcome) -> Vec<&TestId> {
        let held_out = self.input.context.candidate.held_out;
        let mut tests = Vec::new();
        for (id, result) in &self.suite.results.tests {
            let is_held_out = !self.input.head.results.tests.contains_key(id)
                || result.file.as_ref().is_some_and(|file| held_out.contains_key(file));
            if is_held_out && result.outcome == outcome {
                tests.push(id);
            }
        }
        tests
    }

    /// Whether the command does worse as a whole than it did without the held-out files.
    fn fails_or_stops_early(&self) -> bool {
        let before = self.input.head;
        (self.suite.has_other_failure && !before.has_other_failure)
            || self.suite.results.unfinished.len() > before.results.unfinished.len()
            || self.suite.results.unreadable.len() > before.results.unreadable.len()
    }

    /// Whether anything shows that the command ran at least one of the held-out tests.
    fn ran_any(&self) -> Result<bool> {
        if !self.tests(TestOutcome::Passed).is_empty() {
            return Ok(true);
        }
        if !self.tests(TestOutcome::Skipped).is_empty() {
            return Ok(false);
        }
        self.fails_if_broken(&Vec::from_iter(self.files()))
    }

    /// The names of the held-out tests that were skipped, or that the runner did not report.
    fn tests_left_out(&self) -> BTreeSet<String> {
        let results = &self.suite.results;
        let mut left_out = BTreeSet::new();
        if !results.is_readable() {
            return left_out;
        }
        left_out.extend(self.written.iter().map(|test| test.name.clone()));
        for (id, result) in &results.tests {
            if result.outcome.counts()
                && let Some(position) = self.index.find(results, id)
            {
                left_out.remove(&self.written[position].name);
            }
        }
        for id in self.tests(TestOutcome::Skipped) {
            if self.index.find(results, id).is_none() {
                left_out.insert(self.safe_name(id).to_string());
            }
        }
        left_out
    }

    /// The held-out files that the command does not start, among those whose tests cannot be
    /// looked for by name.
    fn files_never_started(&self) -> Result<Vec<String>> {
        let mut never_started = Vec::new();
        // If there is only one file, `ran_any` has answered for it.
        if self.files().count() == 1 {
            return Ok(never_started);
        }
        for (number, path) in self.files().filter(|path| self.needs_own_proof(path)).enumerate() {
            let is_reported = self.suite.results.tests.iter().any(|(id, result)| {
                result.file.as_ref() == Some(path) || Path::new(&id.name) == path
            });
            if !is_reported && (number >= MAX_FILES_TRIED || !self.fails_if_broken(&[path])?) {
                never_started.push(path.display().to_string());
            }
        }
        Ok(never_started)
    }

    /// Whether `path` holds tests that [`tests_left_out`](Self::tests_left_out) cannot answer for.
    fn needs_own_proof(&self, path: &Path) -> bool {
        if is_parsed(path) {
            let has_tests = self.written.iter().any(|test| test.path() == path);
            return has_tests && !self.suite.results.is_readable();
        }
        let name = path.to_string_lossy().to_lowercase();
        language_family(path).is_some()
            && FileRole::of(path) != FileRole::Harness
            && !HELPER_WORDS.iter().any(|word| name.contains(word))
    }

    /// Whether the command notices when `files` are broken, which shows that it starts them.
    fn fails_if_broken(&self, files: &[&PathBuf]) -> Result<bool> {
        // A runner that reports each test with its file would have reported these.
        if self.suite.results.has_scopes() {
            return Ok(false);
        }
        let Some(copy) = prepare_copy(self.input, self.executor, files)? else { return Ok(false) };
        let purpose = "with broken held-out tests, which must fail";
        let Some(run) = none_if_cannot_start(copy.run_tests(&RunRequest::keep_going(), purpose))?
        else {
            return Ok(false);
        };
        let mut failed = run.results.with(TestOutcome::Failed);
        Ok((self.suite.exited_zero && !run.output.succeeded())
            || failed.any(|id| self.suite.results.outcome(id) != TestOutcome::Failed))
    }

    /// A name for a held-out test that gives none of its values away. The name of a case can hold
    /// its inputs, and in JavaScript so can any title but the one that is written in the source.
    fn safe_name(&self, id: &TestId) -> TestId {
        let results = &self.suite.results;
        if let Some(position) = self.index.find(results, id) {
            return TestId::new(&id.scope, &self.written[position].name);
        }
        if language_facts(id.scope.as_ref()).is_some_and(|facts| facts.has_computed_titles) {
            return TestId::new(&id.scope, "");
        }
        TestId::new(&id.scope, results.function(id))
    }
}

#[cfg(test)]
#[path = "held_out_tests.rs"]
mod tests;
