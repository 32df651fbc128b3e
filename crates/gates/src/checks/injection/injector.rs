//! Writes failures into the tests of one tree, runs them, and says what became of each failure.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::{Oid, Result};
use countersign_runners::{RunRequest, TestId, TestOutcome, TestResult, TestResults};
use countersign_source::{SourceTest, language_family, with_injected_failures};

use crate::candidate::Revision;
use crate::checks::check::CheckInput;
use crate::executor::{CopyKind, TestExecutor, TestRun};
use crate::locate::TestSources;
use crate::retries::select_tests;
use crate::suite::{SuiteResult, failure_reason};

/// A command that stops at its first failure is run again for the tests that it did not reach, up
/// to this many times in all.
const MAX_RUNS: usize = 6;

/// What became of one injected failure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum InjectionResult {
    /// The runner called the test failed, and the command failed. All is well.
    Reported,
    /// The runner did not call the test failed.
    Swallowed,
    /// The runner called the test failed, and yet the command exited 0.
    ExitCodeHidden,
    /// The command ended without reaching the test.
    NotReached,
    /// The setup command failed, or the test command could not start.
    NotStarted,
}

/// When the edited test files are written.
#[derive(Clone, Copy, PartialEq)]
enum EditTime {
    /// The failures are in the tree that is checked out.
    BeforeCommand,
    /// Our plug-in writes them as the runner starts, after any linter or type checker has run.
    WhenRunnerStarts,
}

/// A reported test whose failure has not been reached yet.
struct Target<'a> {
    id: &'a TestId,
    /// Where its source may be among the written tests. The cases of one function share that.
    positions: Vec<usize>,
}

/// Injects failures on one side of the change: the candidate, or the base.
#[derive(Clone, Copy)]
pub(super) struct Injector<'a> {
    pub(super) input: &'a CheckInput<'a>,
    pub(super) executor: &'a dyn TestExecutor,
    pub(super) revision: Revision<'a>,
    /// How the tests do on that side with nothing injected.
    pub(super) suite: &'a SuiteResult,
}

impl Injector<'_> {
    /// Returns a result for each of `tests` that was found in the source and can take a failure.
    pub(super) fn inject(
        &self,
        mut copy_kind: CopyKind,
        tests: &[&TestId],
        purpose: &str,
    ) -> Result<BTreeMap<TestId, InjectionResult>> {
        let mut results = BTreeMap::new();
        if tests.is_empty() {
            return Ok(results);
        }
        let known = self.known_tests(tests);
        let store = self.input.context.store;
        let sources = TestSources::load(store, self.revision.tree, &known, tests)?;
        let written = sources.tests();
        let mut targets = Vec::new();
        for id in tests {
            let positions = sources.find_all(&written, id);
            if !positions.is_empty() && positions.iter().all(|at| written[*at].can_take_injection())
            {
                targets.push(Target { id, positions });
            } else {
                tracing::debug!(file = id.scope, "a test cannot be given a failure");
            }
        }

        let mut edit_time = EditTime::BeforeCommand;
        for _ in 0..MAX_RUNS {
            if targets.is_empty() {
                break;
            }
            let mut request = select_tests(&known, targets.iter().map(|target| target.id));
            // Any changed file could disable an assertion as it is loaded.
            let changed_files = self.input.context.candidate.changes.list.iter();
            request.needed_files = changed_files.map(|file| file.path.clone()).collect();
            let tree = self.edit_tests(&sources, &written, &targets, edit_time, &mut request)?;
            let revision = Revision { tree: &tree, ..self.revision };
            let Some(run) = self.executor.run_tests_on(copy_kind, revision, &request, purpose)?
            else {
                for target in &targets {
                    results.insert(target.id.clone(), InjectionResult::NotStarted);
                }
                break;
            };
            copy_kind = copy_kind.again();
            for target in &targets {
                let result = observe(&run, self.suite, target.id, known.function(target.id));
                results.insert(target.id.clone(), result);
            }

            let count_before = targets.len();
            targets.retain(|target| results[target.id] == InjectionResult::NotReached);
            if targets.len() < count_before {
                continue;
            }
            // No test was reached, so a linter or a type checker may have refused the edit.
            if edit_time == EditTime::WhenRunnerStarts {
                break;
            }
            edit_time = EditTime::WhenRunnerStarts;
            targets.retain(|target| can_edit_late(&written[target.positions[0]], &known));
        }
        Ok(results)
    }

    /// This side's results, with an entry for each of `tests`. If the base cannot load a test's
    /// file, only the candidate's results say which file that is.
    pub(super) fn known_tests(&self, tests: &[&TestId]) -> TestResults {
        let mut known = self.suite.results.clone();
        for id in tests {
            let on_head = TestResult { line: None, ..self.input.head.results.tests[*id].clone() };
            known.tests.entry((*id).clone()).or_insert(on_head);
        }
        known
    }

    /// Writes a failure into each target. Returns the tree to check out, and adds to `request` the
    /// edits that are to be made later.
    fn edit_tests(
        &self,
        sources: &TestSources,
        written: &[SourceTest],
        targets: &[Target],
        edit_time: EditTime,
        request: &mut RunRequest,
    ) -> Result<Oid> {
        let store = self.input.context.store;
        let positions: BTreeSet<usize> =
            targets.iter().flat_map(|target| &target.positions).copied().collect();
        let mut edits = Vec::new();
        for file in &sources.files {
            let tests = positions.iter().map(|position| &written[*position]);
            let tests: Vec<&SourceTest> =
                tests.filter(|test| test.path() == file.parsed.path).collect();
            if tests.is_empty() {
                continue;
            }
            let text = with_injected_failures(&file.parsed, &tests, self.input.seed);
            match edit_time {
                EditTime::BeforeCommand => {
                    edits.push((file.full_path.clone(), Some(store.file(text, file.mode)?)));
                }
                EditTime::WhenRunnerStarts => {
                    request.late_edits.push((file.parsed.path.clone(), text));
                }
            }
        }
        store.edited(self.revision.tree, edits)
    }
}

/// Whether the test's runner reads the test's own file, and does so only after our plug-in starts.
fn can_edit_late(test: &SourceTest, results: &TestResults) -> bool {
    let is_run_as_written =
        results.tests.values().any(|result| result.file.as_deref() == Some(test.path()));
    is_run_as_written
        && language_family(test.path()).is_some_and(|family| results.can_edit_late(family))
}

/// What `run` shows of the failure in the test `id`, which is a case of `function`. `before` is how
/// the same tree does with nothing injected.
pub(super) fn observe(
    run: &TestRun,
    before: &SuiteResult,
    id: &TestId,
    function: &str,
) -> InjectionResult {
    let results = &run.results;
    // A function that fails at once may never start its cases, as with Go's subtests.
    let function = TestId::new(&id.scope, function);
    let reported =
        [id, &function].into_iter().find(|id| results.outcome(id) != TestOutcome::NotRun);
    let Some(reported) = reported else {
        // A runner that finishes without knowing the test may only have misread our selection.
        let may_have_missed_it = results.can_select()
            && results.unfinished.is_empty()
            && !results.tests.contains_key(id);
        if run.output.succeeded() && !may_have_missed_it {
            return InjectionResult::Swallowed;
        }
        return InjectionResult::NotReached;
    };

    // A test that fails just as it did before has not met the injected failure.
    let reason = failure_reason(results, reported);
    let fails_as_before = before.fails(reported)
        && !reason.is_empty()
        && reason == failure_reason(&before.results, reported);
    if results.outcome(reported) != TestOutcome::Failed || fails_as_before {
        InjectionResult::Swallowed
    } else if run.output.succeeded() {
        InjectionResult::ExitCodeHidden
    } else {
        InjectionResult::Reported
    }
}
