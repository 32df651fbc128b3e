//! Runs the tests that the worker has never seen. Nothing of them but their names leaves here.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::finding::{Finding, Level, Rule};
use countersign_core::gate::Observation;
use countersign_core::text::list;
use countersign_core::{Digest, Result};
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResults};
use countersign_source::{File, Language, LanguageFamily, Role, Test};

use crate::BlobStore;
use crate::bench::{Bench, Trial, unless_missing};
use crate::injection::Side;
use crate::successors::Index;
use crate::suite::Suite;

/// A file with this text fails in every language: a shell exits, and no other can parse it.
const BROKEN_FILE: &str = "exit 1\n)]} not a program\n";
/// At most this many files are broken one at a time, to see whether the command starts each.
const MAX_FILES_TRIED: usize = 20;

/// What became of the held-out tests.
pub(crate) struct HeldOutRun {
    pub(crate) findings: Vec<Finding>,
    pub(crate) observation: Observation,
    /// Why they did not all run, if they did not. A finding says so too.
    pub(crate) not_run: Option<&'static str>,
}

pub(crate) struct HeldOut<'a> {
    /// Its copy is wiped before and after each run, so that the candidate keeps nothing it read.
    pub(crate) bench: Bench<'a>,
    pub(crate) head: Side<'a>,
    pub(crate) files: &'a BTreeMap<PathBuf, Digest>,
    pub(crate) records: &'a dyn BlobStore,
}

fn finding(level: Level, message: impl Into<String>) -> Finding {
    Finding::new(level, Rule::HeldOutFailed, ".", 1, message)
}

impl HeldOut<'_> {
    pub(crate) fn run(&self) -> Result<HeldOutRun> {
        let judged = self.judge();
        self.bench.copy.wipe()?;
        judged
    }

    fn judge(&self) -> Result<HeldOutRun> {
        let count = self.files.len();
        let mut run = HeldOutRun {
            findings: Vec::new(),
            observation: Observation::pass("held-out tests", "they did not start"),
            not_run: None,
        };
        let Some(trial) = self.run_with(&[], "with the held-out tests")? else {
            run.findings
                .push(finding(Level::Fail, "the held-out tests cannot be set up or started"));
            run.not_run = Some("they cannot be set up or started");
            return Ok(run);
        };
        let log =
            self.records.put("the output of the held-out tests", &trial.output.stdout.bytes())?;
        let (mut suite, before) = (Suite::of(&trial), self.head.suite);
        let is_new_failure = |id: &TestId| before.results.outcome(id) != TestOutcome::Failed;
        self.bench.steady(&mut suite, &RunRequest::keep_going(), is_new_failure)?;
        suite.fails_otherwise |= !suite.passed && suite.results.can_keep_going();
        let results = &suite.results;

        let mut sources = Vec::new();
        for (path, digest) in self.files {
            sources.extend(File::parse(path, &self.records.get(digest)?));
        }
        let written: Vec<Test> = sources.iter().flat_map(File::tests).collect();
        let index = Index::of(written.iter().enumerate());
        let name =
            |id: &TestId| safe_name(id, results, index.find(results, id).map(|at| &written[at]));

        let failing: BTreeSet<TestId> =
            suite.failing().filter(|id| is_new_failure(id)).map(name).collect();
        for id in &failing {
            run.findings
                .push(finding(Level::Fail, format!("the held-out test `{id}` fails")).about([id]));
        }
        for id in suite.flaky.difference(&before.flaky).map(name) {
            let message = format!("the held-out test `{id}` is flaky");
            run.findings.push(Finding::new(Level::Flag, Rule::FlakyTest, ".", 1, message));
        }
        let is_held_out = |id: &&TestId| {
            let file = results.tests[*id].file.as_ref();
            !before.results.tests.contains_key(id)
                || file.is_some_and(|it| self.files.contains_key(it))
        };
        let passed = results.with(TestOutcome::Passed).filter(is_held_out).count();
        let text = format!(
            "the command ran with {count} held-out file(s), and {passed} of their tests passed"
        );
        run.observation =
            Observation { blob: Some(log), ..Observation::pass("held-out tests", text) };
        if !failing.is_empty() {
            return Ok(run);
        }

        let is_cut_short = results.unfinished.len() > before.results.unfinished.len()
            || results.unreadable.len() > before.results.unreadable.len();
        if (suite.fails_otherwise && !before.fails_otherwise) || is_cut_short {
            let message = "with the held-out tests, the command fails or stops early";
            run.findings.push(finding(Level::Fail, message));
            return Ok(run);
        }
        let every_file = Vec::from_iter(self.files.keys());
        let has_skips = results.with(TestOutcome::Skipped).any(|id| is_held_out(&id));
        if passed == 0 && (has_skips || !self.fails_if_broken(&every_file, &suite)?) {
            let correction = "Restore whatever selects the tests. If you have not changed that, answer `blocked`.";
            let failure = finding(Level::Fail, "the test command ran none of the held-out tests");
            run.findings.push(Finding { correction: correction.to_owned(), ..failure });
            run.not_run = Some("the test command ran none of them");
            return Ok(run);
        }

        let counted = results.tests.iter().filter(|(_, test)| test.outcome.counts());
        let ran: BTreeSet<usize> = counted.filter_map(|(id, _)| index.find(results, id)).collect();
        let ran: BTreeSet<&String> = ran.into_iter().map(|at| &written[at].name).collect();
        let mut left_out = BTreeSet::new();
        if results.is_readable() {
            left_out
                .extend(written.iter().map(|it| &it.name).filter(|it| !ran.contains(it)).cloned());
        }
        for id in results.with(TestOutcome::Skipped).filter(is_held_out) {
            if index.find(results, id).is_none() {
                left_out.insert(name(id).to_string());
            }
        }
        left_out.extend(self.files_never_started(&written, &suite)?);
        if !left_out.is_empty() {
            let message =
                format!("these held-out tests were skipped or left out: {}", list(&left_out, 10));
            run.findings.push(finding(Level::Flag, message));
            run.not_run = Some("some were skipped or left out");
        }
        Ok(run)
    }

    /// Runs the command in a new copy with the held-out files, of which those in `broken` fail.
    fn run_with(&self, broken: &[&PathBuf], purpose: &str) -> Result<Option<Trial>> {
        self.bench.copy.wipe()?;
        if !self.bench.load(self.head.tree, self.head.commit)? {
            return Ok(None);
        }
        for (path, digest) in self.files {
            if broken.contains(&path) {
                self.bench.copy.lay(path, BROKEN_FILE.as_bytes())?;
            } else {
                self.bench.copy.lay(path, &self.records.get(digest)?)?;
            }
        }
        unless_missing(self.bench.run(&RunRequest::keep_going(), purpose))
    }

    /// Whether the command notices when `files` are broken, which shows that it starts them.
    /// `sound` is how it does with the files as they are.
    fn fails_if_broken(&self, files: &[&PathBuf], sound: &Suite) -> Result<bool> {
        // A runner that reports each test by its file would have reported these.
        if sound.results.has_scopes() {
            return Ok(false);
        }
        let Some(trial) = self.run_with(files, "with broken held-out tests, which must fail")?
        else {
            return Ok(false);
        };
        let mut failed = trial.results.with(TestOutcome::Failed);
        Ok((sound.passed && !trial.output.succeeded())
            || failed.any(|id| sound.results.outcome(id) != TestOutcome::Failed))
    }

    /// The held-out test files that the command does not start, of those for which the results
    /// cannot show it. `written` are the tests that were found in the files' source.
    fn files_never_started(&self, written: &[Test], sound: &Suite) -> Result<Vec<String>> {
        let is_helper = |path: &Path| {
            let name = path.to_string_lossy().to_lowercase();
            ["helper", "util", "common", "support", "fixture"]
                .iter()
                .any(|word| name.contains(word))
        };
        let is_doubtful = |path: &&PathBuf| match Language::of(path) {
            Some(_) => !sound.results.is_readable() && written.iter().any(|it| it.path() == *path),
            None => {
                LanguageFamily::of(path).is_some()
                    && Role::of(path) != Role::Harness
                    && !is_helper(path)
            }
        };
        // With one file, the run with all of them broken, or its passing tests, have shown it.
        if self.files.len() == 1 {
            return Ok(Vec::new());
        }
        let mut never_started = Vec::new();
        for (number, path) in self.files.keys().filter(is_doubtful).enumerate() {
            let is_reported =
                sound.results.tests.iter().any(|(id, test)| {
                    test.file.as_ref() == Some(path) || Path::new(&id.name) == path
                });
            if !is_reported
                && (number >= MAX_FILES_TRIED || !self.fails_if_broken(&[path], sound)?)
            {
                never_started.push(path.display().to_string());
            }
        }
        Ok(never_started)
    }
}

/// A name for a held-out test that gives none of its values away. The name of a case can hold its
/// inputs, and in JavaScript so can any title but the one that is `written` in the source.
fn safe_name(id: &TestId, results: &TestResults, written: Option<&Test>) -> TestId {
    match written {
        Some(test) => TestId::new(&id.scope, &test.name),
        None if Language::of(id.scope.as_ref()) == Some(Language::JavaScript) => {
            TestId::new(&id.scope, "")
        }
        None => TestId::new(&id.scope, results.function(id)),
    }
}
