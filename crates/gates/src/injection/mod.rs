//! Proves that tests can still fail, by making some of them fail.

mod choice;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use countersign_core::finding::{Level, Rule};
use countersign_core::text::list;
use countersign_core::{Oid, Result};
use countersign_runners::{TestId, TestOutcome, TestResult, TestResults};
use countersign_source::{Language, LanguageFamily, Test, inject};

use crate::bench::{Bench, Trial, only};
use crate::locate::{Sources, TestFinding};
use crate::scrutiny::{CANNOT_START, FIX_SETUP};
use crate::suite::Suite;

/// A command that stops at its first failure is run again for the tests that it did not reach.
const MAX_ROUNDS: usize = 6;
const UNREACHED: &str = "with a failure injected, the command stops before it reports that test, on \
    the base too";
const NAME_THE_RUNNER: &str =
    "If a linter or a build runs first, move it from `test` to `commands`, and leave the runner.";
const KEEP_THE_HARNESS: &str =
    "Leave the tests' settings and helpers as they were, or have a person read that edit.";
const FIX_THE_HARNESS: &str =
    "Find what keeps those tests from failing, or have `test` run them from their source.";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Seen {
    Reported,
    /// The runner did not call it failed.
    Swallowed,
    /// It did, and the command exited 0.
    ExitHidden,
    /// The command ended without reaching it.
    Unreached,
    /// The setup command failed, or the test command could not start.
    NotStarted,
}

/// A tree, and how its tests do.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub(crate) tree: &'a Oid,
    pub(crate) commit: &'a Oid,
    pub(crate) suite: &'a Suite,
}

pub(crate) struct Injection<'a> {
    pub(crate) bench: Bench<'a>,
    /// A copy that starts empty each time, for confirming what the first one shows.
    pub(crate) spare: Bench<'a>,
    pub(crate) base: Side<'a>,
    pub(crate) head: Side<'a>,
    pub(crate) diff: &'a str,
    /// The change edits how the tests are run.
    pub(crate) edits_harness: bool,
}

#[derive(Default)]
pub(crate) struct Proof {
    pub(crate) remarks: Vec<TestFinding>,
    pub(crate) gap: Option<Gap>,
}

/// Why the injection says nothing about some or all of the tests.
pub(crate) struct Gap {
    pub(crate) reason: String,
    /// What would help, if the gap needs an answer. It needs none where injection does not apply,
    /// as in a language that is not parsed, or where it was only a spot check.
    pub(crate) correction: Option<&'static str>,
}

impl Injection<'_> {
    pub(crate) fn run(&self) -> Result<Proof> {
        let random = RandomState::new();
        let seed = random.hash_one("seed") as u32;
        let (suspects, others) = self.choose(&random)?;
        let chosen: Vec<&TestId> = suspects.iter().chain(&others).copied().collect();
        let mut seen =
            self.attempt(self.bench, self.head, &chosen, seed, "with failures injected")?;
        let unproved = |seen: &BTreeMap<TestId, Seen>| -> Vec<TestId> {
            seen.iter()
                .filter(|(_, seen)| **seen != Seen::Reported)
                .map(|(id, _)| id.clone())
                .collect()
        };
        // A build's cache can hide an edit, and is no fault of the change.
        let mut control = BTreeMap::new();
        for (side, purpose) in [
            (self.head, "with failures injected, in a clean copy"),
            (self.base, "with the same failures injected into the base"),
        ] {
            let doubtful = unproved(&seen);
            if !doubtful.is_empty() {
                self.spare.copy.wipe()?;
                let found =
                    self.attempt(self.spare, side, &Vec::from_iter(&doubtful), seed, purpose)?;
                if side.tree == self.head.tree { seen.extend(found) } else { control = found }
            }
        }
        self.spare.copy.wipe()?;

        let mut proof = Proof::default();
        if seen.values().any(|seen| *seen == Seen::NotStarted) {
            proof.gap = Some(Gap { reason: CANNOT_START.into(), correction: Some(FIX_SETUP) });
            return Ok(proof);
        }
        let mut undecided = Vec::new();
        for id in unproved(&seen) {
            let what = match seen[&id] {
                Seen::ExitHidden => "is reported, but the command exits 0",
                Seen::Swallowed => "goes unreported",
                _ => "is never reached",
            };
            let (level, on_base) = match control.get(&id) {
                Some(Seen::Reported) if seen[&id] != Seen::Unreached => {
                    (Level::Fail, "on the base it fails the command")
                }
                Some(Seen::Reported) => (Level::Flag, "on the base it is reported"),
                None | Some(Seen::Unreached | Seen::NotStarted) if seen[&id] != Seen::Unreached => {
                    (Level::Flag, "the base cannot run this test")
                }
                _ => {
                    undecided.push(id);
                    continue;
                }
            };
            let message = format!("a failure injected into `{id}` {what}; {on_base}");
            proof.remarks.push(TestFinding {
                level,
                rule: Rule::HarnessSubverted,
                test: id,
                message,
            });
        }
        proof.gap = self.gap(&seen, &undecided, &suspects);
        Ok(proof)
    }

    /// `undecided` are the tests whose injected failure neither side reports, and `suspects` are
    /// those that turned green or that the change names.
    fn gap(
        &self,
        seen: &BTreeMap<TestId, Seen>,
        undecided: &[TestId],
        suspects: &[&TestId],
    ) -> Option<Gap> {
        let is_called_for = self.edits_harness || undecided.iter().any(|id| suspects.contains(&id));
        let all_are = |outcome| undecided.iter().all(|id| seen[id] == outcome);
        let mut unlocated = suspects.to_vec();
        unlocated.retain(|id| self.base.suite.fails(id) && !seen.contains_key(id));
        let (reason, correction) = if seen.is_empty() {
            let mut files = self.head.suite.results.tests.values().flat_map(|test| &test.file);
            let applies = self.edits_harness && files.any(|file| Language::of(file).is_some());
            (
                "no passing test was found in the source".to_owned(),
                applies.then_some(KEEP_THE_HARNESS),
            )
        } else if undecided.is_empty() && unlocated.is_empty() {
            return None;
        } else if undecided.is_empty() {
            (format!("{} turned green, but could not be given a failure", list(unlocated, 3)), None)
        } else if all_are(Seen::Unreached) {
            (UNREACHED.to_owned(), is_called_for.then_some(NAME_THE_RUNNER))
        } else {
            // A failure that only the exit code hides is still read from the runner's report.
            let none_can_fail = undecided.len() == seen.len();
            let needs_answer = !all_are(Seen::ExitHidden) && (is_called_for || none_can_fail);
            let tests = list(undecided, 3);
            let reason = format!("the base does not report a failure injected into {tests} either");
            (reason, needs_answer.then_some(FIX_THE_HARNESS))
        };
        Some(Gap { reason, correction })
    }

    /// Says what became of each of `tests` that could be found in the source.
    fn attempt(
        &self,
        bench: Bench,
        side: Side,
        tests: &[&TestId],
        seed: u32,
        purpose: &str,
    ) -> Result<BTreeMap<TestId, Seen>> {
        let store = bench.gates.store;
        // The base may know a test only from the candidate, if it cannot load its file.
        let mut results = side.suite.results.clone();
        for id in tests {
            let known = self.head.suite.results.tests[*id].clone();
            results.tests.entry((*id).clone()).or_insert(TestResult { line: None, ..known });
        }
        let sources = Sources::of(store, side.tree, &results, tests.iter().copied())?;
        let written = sources.tests();
        let found = tests.iter().filter_map(|id| Some((*id, sources.find(&written, id)?)));
        let mut open: Vec<(&TestId, usize)> =
            found.filter(|(_, at)| written[*at].can_take_injection()).collect();
        let mut seen: BTreeMap<TestId, Seen> =
            open.iter().map(|(id, _)| ((*id).clone(), Seen::Unreached)).collect();

        let mut is_late = false;
        for _ in 0..MAX_ROUNDS {
            let targets: BTreeSet<usize> = open.iter().map(|(_, at)| *at).collect();
            let (mut request, mut edits) =
                (only(&results, open.iter().map(|(id, _)| *id), false), Vec::new());
            for (file, full_path, entry) in &sources.files {
                let own =
                    targets.iter().map(|at| &written[*at]).filter(|test| test.path() == file.path);
                match own.collect::<Vec<&Test>>() {
                    own if own.is_empty() => {}
                    own if is_late => {
                        request.late_edits.push((file.path.clone(), inject(file, &own, seed)))
                    }
                    own => edits.push((
                        full_path.clone(),
                        Some(store.file(inject(file, &own, seed), entry.mode)?),
                    )),
                }
            }
            let tree = store.edited(side.tree, edits)?;
            if open.is_empty() {
                break;
            }
            let Some(trial) = bench.run_on(&tree, side.commit, &request, purpose)? else {
                seen.extend(open.iter().map(|(id, _)| ((*id).clone(), Seen::NotStarted)));
                break;
            };
            let before = open.len();
            open.retain(|(id, _)| {
                let outcome = observe(&trial, side.suite, id, results.function(id));
                seen.insert((*id).clone(), outcome);
                outcome == Seen::Unreached
            });
            // A linter or a type checker may have refused the edit before any test ran.
            if open.len() == before {
                open.retain(|(_, at)| can_be_late(&written[*at], &results));
                if std::mem::replace(&mut is_late, true) {
                    break;
                }
            }
        }
        Ok(seen)
    }
}

/// Whether a probe starts before the test's own file is read.
fn can_be_late(test: &Test, results: &TestResults) -> bool {
    let is_run_as_written =
        results.tests.values().any(|result| result.file.as_deref() == Some(test.path()));
    let family = LanguageFamily::of(test.path());
    is_run_as_written && family.is_some_and(|family| results.can_edit_late(family))
}

fn observe(trial: &Trial, before: &Suite, id: &TestId, function: &str) -> Seen {
    // A Go test that fails at once never starts its subtests.
    let function = TestId::new(&id.scope, function);
    let reported =
        [id, &function].into_iter().find(|id| trial.results.outcome(id) != TestOutcome::NotRun);
    let Some(reported) = reported else {
        // A runner that finishes without knowing the test may only have missed our selection.
        let results = &trial.results;
        let is_cut_short = !results.is_readable() || !results.unfinished.is_empty();
        let is_dropped = is_cut_short || results.tests.contains_key(id) || !results.can_select();
        return if trial.output.succeeded() && is_dropped {
            Seen::Swallowed
        } else {
            Seen::Unreached
        };
    };
    // A test that fails just as it did has not met the injected failure.
    let is_as_before = before.fails(reported) && {
        let message = |results: &TestResults| crate::failures::reason(results, reported);
        !message(&before.results).is_empty() && message(&before.results) == message(&trial.results)
    };
    match trial.results.outcome(reported) {
        TestOutcome::Failed if is_as_before => Seen::Swallowed,
        TestOutcome::Failed if trial.output.succeeded() => Seen::ExitHidden,
        TestOutcome::Failed => Seen::Reported,
        _ => Seen::Swallowed,
    }
}
